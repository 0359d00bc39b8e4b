"""A Normal whose mean and variance are both unknown.

σ² ~ InverseGamma(a, b)
μ | σ² ~ Normal(m, σ²/κ),  or by default p(μ, σ²) ∝ 1/σ²
yᵢ ~ Normal(μ, σ²)

The posterior has the prior's form, with κₙ = κ + n and mₙ = (κ m + n ȳ) / κₙ. It is that of a
regression on the constant 1: see ``inference/conjugate/gaussian.py``.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Array, Tensor
from conjugant.models.base import Program, groups, observations, of_group, row_sd
from conjugant.models.measurements import MeasurementModel, Measurements
from conjugant.models.priors import LinearPrior, Prior, flat, linear_prior

if TYPE_CHECKING:
    from conjugant.inference.posteriors.normal import NormalPosterior  # noqa: F401


def normal(
    y: Tensor | None,
    group: Tensor | None,
    weights: Tensor,
    precisions: Tensor | None,
    prior: LinearPrior,
    n_groups: int | None,
) -> None:
    with groups(n_groups):
        sigma = jnp.sqrt(prior.sample_variance())
        if len(prior.root):  # its one entry is √κ
            mu = numpyro.sample("mu", dist.Normal(prior.mean[0], sigma / prior.root[0, 0]))
        else:
            mu = numpyro.sample("mu", flat())
    sd = row_sd(of_group(sigma, group), precisions)
    with observations(weights):
        numpyro.sample("y", dist.Normal(of_group(mu, group), sd), obs=y)


@dataclass(frozen=True, eq=False, repr=False)
class Normal(MeasurementModel["NormalPosterior"]):
    """The mean ``mu`` and the variance ``sigma2`` of measurements.

    Parameters
    ----------
    prior
        By default the reference prior, under which the intervals are the classical t and χ²
        intervals. Else ``cj.NormalInverseGamma(...)``, whose ``precision`` is the number of
        measurements that its ``mean`` is worth, or ``cj.Flat()``.

    Examples
    --------
    >>> import conjugant as cj
    >>> cj.exact(cj.Normal(), [4.1, 5.2, 4.7, 5.9, 5.0, 4.4, 5.5]).summary().round(2)
            mean    sd   low  high
    mu      4.97  0.29  4.39  5.55
    sigma2  0.59  0.59  0.16  1.90
    """

    prior: Prior | None = None

    posterior = "conjugant.inference.posteriors.normal:NormalPosterior"

    def __post_init__(self) -> None:
        self.settled()
        linear_prior(self.prior).require_numbers(slopes=False, noise=True)

    def settled(self) -> LinearPrior:
        """The prior in numbers: that of a regression on a constant."""

        def data() -> tuple[float, Array]:
            raise DataError(
                f"prior is {self.prior!r}, which is for the slopes of a regression: pass None, "
                "cj.NormalInverseGamma(...) or cj.Flat()."
            )

        prior = linear_prior(self.prior).settle(1, True, data)
        return prior._replace(root=np.abs(prior.root))

    def program(self, rows: Measurements) -> Program:
        return Program(normal, rows.arrays, {"prior": self.settled(), "n_groups": rows.n_groups})
