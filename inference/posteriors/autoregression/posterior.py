"""The posterior of an autoregression: that of a regression of each value on its lags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from conjugant.core.arguments import whole
from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Seed
from conjugant.inference.distributions.univariate import EPSILON, quietly
from conjugant.inference.posterior import observed
from conjugant.inference.posteriors.autoregression.forecast import Forecast, Recursion
from conjugant.inference.posteriors.linear import DesignPosterior
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.stretch import Stretch, of_columns
from conjugant.models.autoregression import AutoRegression
from conjugant.models.regression import Design
from conjugant.reading.arrays import dense
from conjugant.reading.time.series import Series, read_exog

#: So few times may look uneven by chance, and are judged only once they are used or continued.
FEW_TIMES = 4
#: Residuals this small, against the spread of the series, are its rounding errors.
NOISELESS = 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class AutoRegressionPosterior(DesignPosterior):
    """``update``, ``merge`` and ``score`` take their argument to continue the series."""

    model: AutoRegression
    stats: Stretch

    has_columns: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.stats.clock.count > FEW_TIMES or self.stats.clock.declared:
            self.stats.clock.require_even()
        self.stats.moments  # noqa: B018, which raises if a batch was misread

    @classmethod
    def statistics(cls, model: AutoRegression, rows: Series) -> Stretch:
        observed(rows.values, rows.weights, "series")
        return Stretch.of(rows, model.terms)

    @cached_property
    def moments(self) -> Moments:
        moments, terms = self.stats.moments, self.stats.terms
        if not (terms.seasons and self.intercept):
            return moments
        return of_columns(moments, np.delete(np.arange(len(moments.mean)), terms.first_season))

    @property
    def columns(self) -> Sequence[Any]:
        columns: list[Any] = self.stats.terms.names(self.intercept)
        for name in self.stats.names or [f"x{j}" for j in range(self.stats.width)]:
            while name in columns:
                name = f"{name}_"
            columns.append(name)
        return columns

    def require_enough_data(self) -> None:
        self.stats.clock.require_even()
        super().require_enough_data()

    def design_of(self, *data: Any, **options: Any) -> Design:
        """The regression rows of a series, from its own start."""
        return self.model.design(self.read(*data, **options))

    def forecast(
        self, steps: int | None = None, exog: Any = None, *, draws: int = 10_000, seed: Seed = 0
    ) -> Forecast:
        """The values that follow the last row, with the uncertainty of the parameters.

        Steps whose lags are all observed are exact. The others come from ``draws`` paths, each
        with its own exact draw of the parameters. ``sample`` gives whole paths.

        Parameters
        ----------
        steps
            How many values. By default 1, or one for each row of ``exog``.
        exog
            The exogenous columns at those times, if the fit has any.

        Examples
        --------
        >>> import conjugant as cj
        >>> post = cj.exact(cj.AutoRegression(9), cj.datasets.sunspots())
        >>> post.forecast().summary().round(1)
              mean    sd  median  low  high
        2009  31.5  15.4    31.5  1.2  61.8
        """
        family, terms, draws = self.family, self.stats.terms, whole(draws, "draws", 2)
        steps, future = self._future(steps, exog)
        lags, (start, skip) = np.array(terms.lags, dtype=int), self._start()
        times, p = skip + steps, len(family.location)
        what = f"The paths through a gap of {skip:,} steps" if skip else "The simulated paths"
        require_room((times + terms.reach + p) * max(draws, p), what, "Lower steps or draws=")
        past = self._past(start, times)
        future = np.zeros((times, 0)) if future is None else future
        known = terms.known(start + np.arange(times), future, self.intercept)
        X = np.concatenate([np.zeros((times, len(lags))), *known], axis=1)
        inputs = np.column_stack([np.ones((times, int(self.intercept))), X])
        # A value is a polynomial in w, whose degree rises by 1 each time the shortest lag passes.
        degree = 1 + np.arange(skip, times) // (lags[0] if len(lags) else times)
        exact = np.arange(skip, times)[degree == 1]
        X[exact, : len(lags)] = past[len(past) + exact[:, None] - lags]
        weights = slice(int(self.intercept), self.intercept + len(lags))
        return Forecast(
            self.predictive(X[exact]),
            Recursion(family, lags, weights, past, inputs, skip),
            self._finite_moments() / degree,
            draws,
            int(np.random.default_rng(seed).integers(2**63)),
            labels=self.stats.clock.following(steps),
        )

    predict = forecast

    @quietly
    def prob_stationary(self, *, draws: int = 20_000, seed: Seed = 0) -> float:
        """The probability that every root of 1 − Σ w_lag z^lag lies outside the unit circle.

        It is exact for one lag, and otherwise the share of ``draws`` exact draws.

        Examples
        --------
        >>> import conjugant as cj
        >>> post = cj.exact(cj.AutoRegression(1), [1, 2, 4, 3, 5, 7, 6, 8])
        >>> float(post.prob_stationary().round(2))
        0.76
        """
        lags, first = np.array(self.stats.terms.lags, dtype=int), int(self.intercept)
        w, draws = self.marginal("w"), whole(draws, "draws", 1)
        if len(lags) < 2:
            return (w.cdf(1.0) - w.cdf(-1.0))[first] if len(lags) else np.float64(1)
        lags //= np.gcd.reduce(lags)
        require_room(draws * lags[-1], "The draws of every lag", "Lower draws=")
        weights = np.zeros((lags[-1], draws))
        weights[lags - 1] = self.sample(draws, seed)["w"][:, first : first + len(lags)].T
        return stationary(weights).mean()

    def _future(self, steps: int | None, exog: Any) -> tuple[int, Array | None]:
        if (column := read_exog(exog, self.stats)) is None:
            return whole(1 if steps is None else steps, "steps", 1), None
        steps = whole(len(column) if steps is None else steps, "steps", 1)
        if column.values.shape != (steps, self.stats.width):
            raise DataError(
                f"exog has shape {column.values.shape}: it must have shape "
                f"{steps, self.stats.width}, a row for each step."
            )
        if (absent := column.absent()) is not None:
            column.refuse_first(absent, "not be missing")
        return steps, dense(column.values)

    def _start(self) -> tuple[int, int]:
        """The position after the last value, and how many rows with no value follow it."""
        tail, end = self.stats.best.tail, self.stats.clock.length + 1
        start = int(tail.at()[-1]) + 1 if len(tail) else end
        if start < end and self.stats.width:
            raise DataError(
                f"The series ends in a gap of {end - start:,} steps, whose exog is not kept: end "
                "it at its last value, and pass the later rows of exog to forecast()."
            )
        return start, end - start

    def _past(self, start: int, times: int) -> Array:
        """The values before ``start``, with zeros for missing ones that no lag will reach."""
        clock, tail, terms = self.stats.clock, self.stats.best.tail, self.stats.terms
        past, at = np.full(terms.reach, np.nan), tail.at() - start + terms.reach
        past[at[at >= 0]] = tail.values[at >= 0]
        for lag in terms.lags if np.isnan(past).any() else ():
            if (absent := np.isnan(past[-lag:][:times])).any():
                if (position := start - lag + int(np.argmax(absent))) < 0:
                    raise DataError(
                        f"The forecast looks back over the last {terms.reach} steps, but the "
                        f"series has {start} up to its last value: add values with update()."
                    )
                time = clock.scale.show(clock.first + position * clock.known_step())
                raise DataError(
                    f"The forecast needs the value at {time}, which is missing. Add values with "
                    "update() until no lag reaches it, or end the series before that gap."
                )
        return np.nan_to_num(past)

    def _finite_moments(self) -> float:
        """The degrees of freedom of w; or infinity for a perfect fit, which is a point mass."""
        noise: Any = self.family.noise
        spread = np.hypot.reduce(self.moments.root[:, -1])
        size = np.sqrt(self.n) * abs(self.moments.mean[-1])
        perfect = np.sqrt(2 * noise.b) <= NOISELESS * spread + 16 * EPSILON * size
        return np.inf if perfect else 2 * noise.a


def stationary(weights: Array) -> Array:
    """For weights (lags, n), whether every partial autocorrelation is within (−1, 1).

    This is the Durbin-Levinson recursion run backwards, which needs no roots.
    """
    inside = np.ones(weights.shape[1], dtype=bool)
    while len(weights):
        inside &= np.abs(weights[-1]) < 1
        last = np.where(inside, weights[-1], 0)
        weights = (weights[:-1] + last * weights[-2::-1]) / (1 - last**2)
    return inside
