"""The posterior of an autoregression: that of a regression of each value on its lags."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugant.core.arguments import whole
from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Seed
from conjugant.inference.conjugate.family import Update
from conjugant.inference.distributions.univariate import EPSILON, quietly
from conjugant.inference.posteriors.autoregression.forecast import Forecast, Recursion
from conjugant.inference.posteriors.design import DesignPosterior, Weights
from conjugant.inference.posteriors.residuals import Fitted
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.stretch import Stretch, of_columns
from conjugant.models.autoregression import AutoRegression
from conjugant.models.base import observed
from conjugant.models.regression import Design
from conjugant.reading.arrays import dense
from conjugant.reading.time.clock import likeliest
from conjugant.reading.time.dates import IN_ORDER
from conjugant.reading.time.future import in_order_of
from conjugant.reading.time.lags import Points
from conjugant.reading.time.series import Series, read_exog
from conjugant.reading.weighting import one_precision

#: So few times may look uneven by chance, and are judged only once they are used or continued.
FEW_TIMES = 4
#: Residuals this small, against the spread of the series, are its rounding errors.
NOISELESS = 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class AutoRegressionPosterior(DesignPosterior):
    """``update``, ``merge`` and ``score`` take their argument to continue the series."""

    model: AutoRegression
    stats: Stretch

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stats.clock.count > FEW_TIMES or self.stats.clock.declared:
            self.stats.require_step()

    @classmethod
    def statistics(cls, model: AutoRegression, rows: Series) -> Stretch:
        observed(rows.values, rows.weights, "series")
        return Stretch.of(rows, model.regressors)

    def moments_of(self, stats: Stretch) -> Moments:
        moments, regressors = stats.moments, stats.regressors
        if not (regressors.seasons and self.intercept):
            return moments
        return of_columns(moments, np.delete(np.arange(len(moments.mean)), regressors.first_season))

    @property
    def columns(self) -> Sequence[Hashable]:
        columns: list[Hashable] = [*self.stats.regressors.names(self.intercept, self.stats.clock)]
        for name in self.stats.names or [f"x{j}" for j in range(self.stats.width)]:
            while name in columns:
                name = f"{name}_"
            columns.append(name)
        return columns

    def condition(self, prior: Weights, stats: Stretch) -> Update[Weights]:  # type: ignore[override]
        stats.require_step()
        return super().condition(prior, stats)

    def design_of(self, *data: Data, **options: Data) -> Design:
        """The regression rows of a series, from its own start."""
        return self.model.design(self.read(*data, **options))

    def _fitted(self, /, *data: Data, **options: Data) -> Fitted:
        """The values that have all their lags, under their times."""
        series, regressors = self.read(*data, **options), self.stats.regressors
        clock = series.timelines[likeliest([clock for clock, _ in series.timelines])][0]
        if (regressors.trend or regressors.seasons) and clock.first != self.stats.clock.first:
            raise DataError(
                "The trend and the seasons are counted from the first fitted time: pass the series "
                "from that time on. It may go on past the fitted rows."
            )
        rows = self.model.design(series)
        points = Points.of(series, series.positions(regressors.lags))
        _, weights, complete = regressors.windows(points, self.intercept)
        at = points.at(len(points) - len(weights))
        labels = clock.labels_at(at if complete is None else at[complete])
        return Fitted(rows, self._line_at(rows.X), labels)

    def forecast(
        self,
        steps: int | None = None,
        exog: Data = None,
        *,
        precisions: Data = None,
        draws: int = 10_000,
        seed: Seed = 0,
    ) -> Forecast:
        """The values that follow the last row, with the uncertainty of the parameters.

        Steps whose lags are all observed are exact. The others come from ``draws`` paths, each
        with its own exact draw of the parameters. ``sample`` gives whole paths.

        Parameters
        ----------
        steps
            How many values. By default 1, or one for each row of ``exog``.
        exog
            The exogenous columns at those times, if the fit has any. Rows that have times are
            matched by them.
        precisions
            That of the values to come, as one number, if the fitted values have precisions.

        Examples
        --------
        >>> import conjugant as cj
        >>> post = cj.exact(cj.AutoRegression(9), cj.datasets.sunspots())
        >>> post.forecast().summary().round(1)
              mean    sd  median  low  high
        year
        2009  31.5  15.4    31.5  1.2  61.8
        """
        family, regressors, draws = self.family, self.stats.regressors, whole(draws, "draws", 2)
        steps, future = self._future(steps, exog)
        noise = float(self.moments.noise_of(one_precision(precisions)))
        lags, (start, skip) = np.array(regressors.lags, dtype=int), self._start()
        times, p = skip + steps, len(family.location)
        what = f"The paths through a gap of {skip:,} steps" if skip else "The simulated paths"
        require_room((times + regressors.reach + p) * max(draws, p), what, "Lower steps or draws=")
        past, labels = self._past(start, times), self.stats.clock.following(steps)
        future = (
            np.zeros((times, 0))
            if future is None
            else future[in_order_of(labels, exog, self.stats)]
        )
        known = regressors.known(start + np.arange(times), future, self.intercept)
        X = np.concatenate([np.zeros((times, len(lags))), *known], axis=1)
        inputs = np.column_stack([np.ones((times, int(self.intercept))), X])
        # A value is a polynomial in w, whose degree rises by 1 each time the shortest lag passes.
        degree = 1 + np.arange(skip, times) // (lags[0] if len(lags) else times)
        exact = np.arange(skip, times)[degree == 1]
        X[exact, : len(lags)] = past[len(past) + exact[:, None] - lags]
        weights = slice(int(self.intercept), self.intercept + len(lags))
        return Forecast(
            self.predictive(X[exact], noise),
            Recursion(family, lags, weights, past, inputs, skip, noise),
            self._finite_moments() / degree,
            draws,
            int(np.random.default_rng(seed).integers(2**63)),
            labels=labels.rename(self.stats.time_name),
            name=self.names.outcome or "series",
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
        lags, first = np.array(self.stats.regressors.lags, dtype=int), int(self.intercept)
        w, draws = self.marginal("w"), whole(draws, "draws", 1)
        if len(lags) < 2:
            return (w.cdf(1.0) - w.cdf(-1.0))[first] if len(lags) else np.float64(1)
        lags //= np.gcd.reduce(lags)
        require_room(draws * lags[-1], "The draws of every lag", "Lower draws=")
        weights = np.zeros((lags[-1], draws))
        weights[lags - 1] = self.sample(draws, seed)["w"][:, first : first + len(lags)].T
        return stationary(weights).mean()

    def _future(self, steps: int | None, exog: Data) -> tuple[int, Array | None]:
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
        clock, tail, regressors = self.stats.clock, self.stats.best.tail, self.stats.regressors
        past, at = np.full(regressors.reach, np.nan), tail.at() - start + regressors.reach
        past[at[at >= 0]] = tail.values[at >= 0]
        for lag in regressors.lags if np.isnan(past).any() else ():
            if (absent := np.isnan(past[-lag:][:times])).any():
                if (position := start - lag + int(np.argmax(absent))) < 0:
                    raise DataError(
                        f"The forecast looks back over the last {regressors.reach} steps, but the "
                        f"series has {start} up to its last value: add values with update()."
                    )
                time = clock.scale.show(clock.time_at(position))
                raise DataError(
                    f"The forecast needs the value at {time}, which is missing. If the series "
                    "skips that time, fit it with a freq= that does too, such as pandas.offsets."
                    f"CustomBusinessDay(holidays=[...]), or {IN_ORDER}. If it is a gap, add values "
                    "with update() until no lag reaches it, or end the series before it."
                )
        return np.nan_to_num(past)

    def _finite_moments(self) -> float:
        """The degrees of freedom of w; or infinity for a perfect fit, which is a point mass."""
        noise: Any = self.family.noise
        spread = np.hypot.reduce(self.moments.root[:, -1])
        size = np.sqrt(self.moments.mass) * abs(self.moments.mean[-1])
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
