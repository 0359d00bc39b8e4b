"""AR(d): a linear regression of each value on the d values before it.

yₜ ~ Normal(w₀ + w₁ yₜ₋₁ + … + w_d yₜ₋d + v · zₜ, σ²),  given the first d values

zₜ holds whatever is known in advance: a trend, the season and exogenous inputs. The likelihood is
that of ``models/regression.py``, whose program serves here too. So the posterior is a regression's
as well, in which each row of X holds the lags and zₜ: see ``inference/conjugate/gaussian.py``.
"""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np

from conjugant.core.arguments import listing, whole
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Missing, Tensor
from conjugant.models.base import Model, Program
from conjugant.models.priors import LinearPrior, Prior, linear_prior
from conjugant.models.regression import Design, regression_program, require_weights
from conjugant.reading.frames import name_of
from conjugant.reading.time.lags import Points, Regressors
from conjugant.reading.time.series import Fit, Series, read_series, split_frame
from conjugant.reading.weighting import Weighting


def generate_series(Z: Array, lags: tuple[int, ...], intercept: bool, prior: LinearPrior) -> None:
    """The model run forwards from a history of zeros, for a row of Z at each time."""
    from numpyro.contrib.control_flow import scan

    sigma = jnp.sqrt(prior.sample_variance())
    w = prior.sample_weights(sigma)

    def step(past: Tensor, z: Tensor) -> tuple[Tensor, None]:
        x = jnp.concatenate([jnp.ones(int(intercept)), past[np.array(lags, int) - 1], z])
        value = numpyro.sample("series", dist.Normal(w @ x, sigma))
        return jnp.append(value, past)[:-1], None

    scan(step, jnp.zeros(max(lags, default=0)), Z)


@dataclass(frozen=True, eq=False, repr=False)
class AutoRegression(Model):
    """Weights ``w`` (intercept, lag 1, lag 2, ..., trend, seasons, exog) and a variance ``sigma2``.

    A NaN or a time left out is a gap: a value counts only if each of its lags has a value.

    Parameters
    ----------
    order
        The number of lags, or a list of chosen lags such as ``[1, 12]``.
    intercept
        Whether to add a constant.
    prior
        By default the reference prior, under which intervals equal the classical ones.
    trend
        Whether to add the time, which is 1 at the first row and rises by 1 each step.
    period
        The number of seasons, such as 12 for months. Each has its own level. The first row is in
        season 1, whose level is the intercept if there is one.

    Examples
    --------
    >>> import conjugant as cj
    >>> series = [1, 2, float("nan"), 8, 16, 32]
    >>> cj.exact(cj.AutoRegression(1, intercept=False), series).mle()["w"].round(6)
    array([2.])
    """

    order: int | tuple[int, ...]
    intercept: bool = True
    prior: Prior | None = None
    _: KW_ONLY
    trend: bool = False
    period: int | None = None

    posterior = "conjugant.inference.posteriors.autoregression.posterior:AutoRegressionPosterior"

    def __post_init__(self) -> None:
        self._set("order", _order(self.order))
        self._flag("intercept")
        self._flag("trend")
        if self.period is not None:
            self._set("period", whole(self.period, "period", 2))
        linear_prior(self.prior).require_numbers(slopes=True, noise=True)
        lags = self.order if isinstance(self.order, int) else len(self.order)
        require_weights(lags + self.trend + (self.period or 1))  # exog may yet bring the first
        require_room(
            self.regressors.reach, "The history of the longest lag", "Choose a shorter one"
        )

    @cached_property
    def regressors(self) -> Regressors:
        lags = tuple(range(1, self.order + 1)) if isinstance(self.order, int) else self.order
        return Regressors(lags, self.trend, self.period or 0)

    def read(
        self,
        series: Data = None,
        exog: Data = None,
        *,
        time: Data = None,
        freq: Data = None,
        weights: Data = None,
        precisions: Data = None,
        fractional: bool = False,
        missing: Missing = "raise",
        size: int | None = None,
        like: Fit | None = None,
    ) -> Series:
        """Read a series.

        Parameters
        ----------
        series
            The values, or a frame of them and of the columns that ``time`` and ``exog`` name.
        exog
            Other inputs, with a row for each value; or their names in the frame.
        time
            The time of each value, or its name in the frame. By default it is a pandas object's
            index. With no times, or ``False``, the rows are consecutive and the oldest is first.
        freq
            The step between times, as a pandas frequency or a number. By default it is guessed,
            unless the guess would leave many times with no row.
        weights, fractional
            How many times each value counts as a response, and whether that may be a fraction. As
            a lag it is unaffected.
        precisions
            The noise of each value has the variance σ² / its precision.
        missing
            With "drop", a value whose ``exog`` or weight is missing serves only as a lag, and one
            with no time is left out.
        size, like
            The number of values to generate, and the statistics of a fit whose columns to match.
        """
        weighting = Weighting(weights, precisions, fractional)
        rows = read_series(series, exog, time, freq, weighting, missing, size, like)
        require_weights(self.regressors.width(self.intercept) + self.intercept + rows.exog.shape[1])
        return rows

    def _outcome(self, /, *data: Data, **options: Data) -> str | None:
        """Of a frame, the column that neither ``time`` nor ``exog`` names."""
        given = dict(zip(("series", "exog"), data, strict=False)) | options
        return name_of(split_frame(*map(given.get, ("series", "exog", "time")))[0])

    def design(self, rows: Series) -> Design:
        """Each value beside its lags and other inputs, without those whose lags fall in a gap."""
        points = Points.of(rows, rows.positions(self.regressors.lags))
        (*parts, y), weights, complete = self.regressors.windows(points, self.intercept)
        if len(parts) > 1 or complete is not None:
            cells = len(y) * sum(part.shape[1] for part in parts)
            require_room(cells, "The table of lags", "Pass the posterior in place of the rows")
        X = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1, dtype=float)
        kept = slice(None) if complete is None else complete
        precisions = points.last_precisions(len(y))
        design = Design(X[kept], y[kept, 0], weights[kept])
        return design if precisions is None else design._replace(precisions=precisions[kept])

    def program(self, rows: Series) -> Program:
        if rows.values is None and rows.precisions is not None:
            raise DataError("A series is generated with equal precisions: leave precisions= out.")
        program = regression_program(self.design(rows), self.intercept, self.prior)
        if rows.values is not None or not (size := len(rows.weights)):
            return program
        if rows.positions(self.regressors.lags) is not None:
            raise DataError("A series is generated at consecutive times: leave no time out.")
        known = self.regressors.known(np.arange(size), rows.exog, self.intercept)
        Z = np.concatenate([np.zeros((size, 0)), *known], axis=1)
        settings = {"Z": Z, "lags": self.regressors.lags, "intercept": self.intercept}
        return Program(generate_series, {}, {**settings, "prior": program.settings["prior"]})


def _order(order: Data) -> int | tuple[int, ...]:
    """A number of lags, or sorted lags that are not just 1, 2, ..., d."""
    if isinstance(order, str) or not isinstance(order, Iterable):
        return whole(order, "order")
    lags = sorted(whole(lag, f"order[{i}]", 1) for i, lag in enumerate(order))
    if len(set(lags)) < len(lags):
        raise DataError(f"order has the lags {listing(lags)}: it must list each lag once.")
    return len(lags) if lags == list(range(1, len(lags) + 1)) else tuple(lags)
