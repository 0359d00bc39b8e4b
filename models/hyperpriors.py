"""Priors on how strongly the slopes of a regression are shrunk, where that is not known.

Each is a site of the program, and multiplies the prior variance of every slope by a factor t. For
the exact posterior it gives its density as that of φ, the log of the site.
"""

from typing import NamedTuple

import numpy as np

from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Array, Tensor


class ZellnerSiow(NamedTuple):
    """t = g ~ InverseGamma(1/2, ``typical``/2), under which the slopes are Cauchy."""

    typical: float

    @property
    def site(self) -> str:
        return "g"

    @property
    def spare(self) -> int:
        """How many rows more than weights can lie on a line, and leave the posterior proper."""
        return 0

    def sample_factor(self) -> Tensor:
        return jnp.asarray(numpyro.sample("g", dist.InverseGamma(0.5, self.typical / 2)))

    def log_factor(self, phi: Array) -> Array:
        return phi

    def log_prob(self, phi: Array) -> Array:
        ratio = np.log(self.typical / 2) - phi
        return ratio / 2 - np.exp(ratio) - np.log(np.pi) / 2

    def moments(self, rank: int) -> float:
        """The order from which g has no posterior moments: its tail is g^(−3/2 − rank/2)."""
        return (1 + rank) / 2


class UniformShare(NamedTuple):
    """t = 1/strength, where R² = p / (p + strength) is uniform, for p = ``typical`` columns.

    R² is the share of the variance that the columns are expected to explain. It is uniform when
    the log of the strength has a logistic distribution around log p.
    """

    typical: float

    @property
    def site(self) -> str:
        return "strength"

    @property
    def spare(self) -> int:
        return 1

    def sample_factor(self) -> Tensor:
        scale = dist.transforms.AffineTransform(0.0, self.typical, dist.constraints.positive)
        odds = [dist.transforms.ExpTransform(), scale]
        strength = numpyro.sample("strength", dist.TransformedDistribution(dist.Logistic(), odds))
        return 1 / jnp.asarray(strength)

    def log_factor(self, phi: Array) -> Array:
        return -phi

    def log_prob(self, phi: Array) -> Array:
        log_odds = phi - np.log(self.typical)
        return log_odds - 2 * np.logaddexp(0, log_odds)

    def moments(self, rank: int) -> float:
        """No data rule out slopes of 0 entirely, so the tail strength⁻² stays, and has no mean."""
        return 1


Hyperprior = ZellnerSiow | UniformShare
