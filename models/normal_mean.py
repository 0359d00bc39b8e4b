"""The mean of a Normal whose standard deviation is known.

μ ~ Normal(μ₀, σ₀²),  flat as σ₀ → ∞
yᵢ ~ Normal(μ, σ²)

Precisions add, 1/σₙ² = 1/σ₀² + n/σ², and the posterior is Normal(σₙ² (μ₀/σ₀² + n ȳ/σ²), σₙ²). That
is a regression on the constant 1: see ``inference/conjugate/gaussian.py``.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from conjugant.core.lazy import dist, numpyro
from conjugant.core.types import Tensor
from conjugant.models.base import Program, groups, observations, of_group, row_sd
from conjugant.models.measurements import MeasurementModel, Measurements
from conjugant.models.priors import flat

if TYPE_CHECKING:
    from conjugant.inference.posteriors.normal_mean import NormalMeanPosterior  # noqa: F401


def normal_mean(
    y: Tensor | None,
    group: Tensor | None,
    weights: Tensor,
    precisions: Tensor | None,
    sigma: float,
    prior_mean: float,
    prior_sd: float | None,
    n_groups: int | None,
) -> None:
    with groups(n_groups):
        mu = numpyro.sample("mu", flat() if prior_sd is None else dist.Normal(prior_mean, prior_sd))
    with observations(weights):
        numpyro.sample("y", dist.Normal(of_group(mu, group), row_sd(sigma, precisions)), obs=y)


@dataclass(frozen=True, eq=False, repr=False)
class NormalMean(MeasurementModel["NormalMeanPosterior"]):
    """The mean ``mu`` of measurements whose standard deviation ``sigma`` is known.

    The prior is Normal(``prior_mean``, ``prior_sd``²), and flat by default.

    Examples
    --------
    >>> import conjugant as cj
    >>> cj.exact(cj.NormalMean(sigma=1, prior_sd=1), [1, 2, 3]).summary().round(2)
        mean   sd   low  high
    mu   1.5  0.5  0.52  2.48
    """

    sigma: float
    prior_mean: float = 0.0
    prior_sd: float = math.inf

    posterior = "conjugant.inference.posteriors.normal_mean:NormalMeanPosterior"
    hyperparameters = ("prior_mean", "prior_sd")

    def __post_init__(self) -> None:
        self._real("sigma", positive=True)
        self._real("prior_mean")
        self._real("prior_sd", positive=True, infinite=True)

    def program(self, rows: Measurements) -> Program:
        settings = {
            "sigma": self.sigma,
            "prior_mean": self.prior_mean,
            "prior_sd": None if math.isinf(self.prior_sd) else self.prior_sd,
            "n_groups": rows.n_groups,
        }
        return Program(normal_mean, rows.arrays, settings)
