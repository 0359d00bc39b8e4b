"""AR(d): a linear regression of each value on the d values before it.

yₜ ~ Normal(w₀ + w₁ yₜ₋₁ + … + w_d yₜ₋d, σ²),  given the first d values
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conjugant.models.base import Model, Program
from conjugant.models.lazy import dist, jnp, numpyro
from conjugant.models.priors import LinearPrior, Prior, linear_prior
from conjugant.models.reading.arrays import whole
from conjugant.models.reading.columns import line_up, vector
from conjugant.models.regression import Design, regression_program, require_weights
from conjugant.models.types import Array


def generate_series(size: int, order: int, intercept: bool, prior: LinearPrior) -> None:
    """The model run forwards from a history of zeros."""
    from numpyro.contrib.control_flow import scan

    sigma = jnp.sqrt(prior.sample_variance())
    w = prior.sample_weights(sigma)

    def step(past: Array, _: None) -> tuple[Array, None]:
        mean = w[0] + past @ w[1:] if intercept else past @ w
        value = numpyro.sample("series", dist.Normal(mean, sigma))
        return jnp.append(value, past)[:order], None

    scan(step, jnp.zeros(order), None, length=size)


class Series(NamedTuple):
    """Values (times,) with NaN in the gaps, or None where they are to be generated."""

    values: Array | None
    weights: Array


@dataclass(frozen=True, eq=False, repr=False)
class AutoRegression(Model):
    """Weights ``w`` (intercept, lag 1, lag 2, ...) and a noise variance ``sigma2``.

    A NaN in the series is a gap: no window of lags that touches it is used.

    Examples
    --------
    >>> import conjugant as cj
    >>> series = [1, 2, float("nan"), 8, 16, 32]
    >>> cj.exact(cj.AutoRegression(1, intercept=False), series).mle()["w"].round(6)
    array([2.])
    """

    order: int
    intercept: bool = True
    prior: Prior | None = None

    def __post_init__(self) -> None:
        self._set("order", whole(self.order, "order"))
        self._flag("intercept")
        require_weights(self.order + self.intercept)
        linear_prior(self.prior)

    def read(self, series: Any = None, *, weights: Any = None, size: int | None = None) -> Series:
        """Read a series, oldest value first. A weight applies to the value's own window."""
        column = None if series is None else vector(series, "series", gaps=True)
        sheet = line_up({"series": column}, weights=weights, size=size)
        return Series(sheet.values("series"), sheet.weights)

    def design(self, series: Series) -> Design:
        """Each value beside its lags, as a view. Windows that touch a gap have weight zero."""
        d = self.order
        if series.values is None or len(series.values) <= d:
            return Design(np.zeros((0, d)), np.zeros(0), np.zeros(0))
        values, weights = series.values, series.weights[d:]
        if (gaps := np.isnan(values)).any():
            passed = np.append(0, np.cumsum(gaps))
            weights = weights * (passed[d + 1 :] == passed[: -d - 1])
            values = np.where(gaps, 0.0, values)
        windows = sliding_window_view(values, d + 1)[:, ::-1]
        return Design(windows[:, 1:], windows[:, 0], weights)

    def program(self, rows: Series) -> Program:
        program = regression_program(self.design(rows), self.intercept, self.prior)
        if rows.values is not None or not len(rows.weights):
            return program
        shape = {"size": len(rows.weights), "order": self.order, "intercept": self.intercept}
        return Program(generate_series, {}, {**shape, "prior": program.settings["prior"]})
