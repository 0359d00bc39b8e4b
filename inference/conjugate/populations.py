"""Populations of chances and of rates: their priors, and the evidence for a mean μ and an sd τ.

Given μ and τ, the population is the conjugate prior of every group, so that

    p(counts | μ, τ) = ∏ⱼ the evidence of group j's update

μ is held as t, its logit or its log. The scale of τ's prior is then 4 dμ/dt in both models.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.conjugate.dirichlet import Chances
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.gamma import Rates
from conjugant.inference.distributions.blockwise import in_blocks
from conjugant.inference.distributions.continuous import Beta, InverseGamma
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.links import Link, Log, Logit, Scaled
from conjugant.inference.distributions.special import log_rising
from conjugant.models.populations import SQUEEZE, greatest_sd_of_chances

#: Log-gammas of counts up to this keep enough digits when they cancel.
LARGE = 1e8
#: A τ below this share of its scale changes no evidence, and float64 could not resolve it.
LEAST_SPREAD = 1e-12

Member = Beta | Gamma
#: From t and τ (nodes,) to a log density (nodes,).
LogDensity = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Population(ABC):
    """The prior of μ and τ. A group's data are the two numbers that its update adds to a and b."""

    least_shape: float

    site: ClassVar[str]
    link: ClassVar[Link]
    member: ClassVar[type[Member]]
    #: The member whose density is constant.
    flat: ClassVar[Member]

    @abstractmethod
    def matching(self, mean: Array, sd: Array) -> Member:
        """The member of the family with this mean and sd."""

    @abstractmethod
    def update(self, prior: Member, first: Array, second: Array) -> Update[Chances | Rates]:
        """The conjugate update."""

    @abstractmethod
    def greatest(self, t: Array) -> Array:
        """The greatest τ."""

    @abstractmethod
    def log_prior_of_mean(self, t: Array) -> Array:
        """The log prior density of t."""

    @abstractmethod
    def sd_first(self, psi: Array) -> tuple[Array, Array, Array]:
        """t, τ and log |d(t, τ) / dψ|, in coordinates ψ (nodes, 2) whose first fixes τ."""

    @property
    @abstractmethod
    def link_of_sd(self) -> Link:
        """From that first coordinate to τ."""

    @abstractmethod
    def reciprocal(self, theta: Member) -> tuple[Array, Array]:
        """The mean and the sd of 1 / θ."""

    @abstractmethod
    def _log_evidence(self, first: Array, second: Array) -> Callable[[Member], Array]:
        """The sum of the groups' log evidences, for priors (nodes, 1). Equal terms are one."""

    @property
    def least_first_shape(self) -> float:
        """The least a of any population."""
        return self.least_shape

    def scale(self, t: Array) -> Array:
        return np.exp(self.link.log_slope(t))

    def given(self, t: Array, tau: Array) -> Member:
        """The population."""
        return self.matching(self.link.from_line(t), tau)

    def log_prior(self, t: Array, tau: Array) -> Array:
        """The log prior density of (t, τ). That of τ is a half-Cauchy's at x, times dx/dτ."""
        scale, greatest = 4 * self.scale(t), self.greatest(t)
        room = 1 - (SQUEEZE * tau / greatest) ** 2  # (τ / x)²
        area = scale * np.arctan(greatest / np.sqrt(1 - SQUEEZE**2) / scale)
        of_sd = -np.log1p((tau / scale) ** 2 / room) - np.log(area) - 1.5 * np.log(room)
        return self.log_prior_of_mean(t) + of_sd

    def log_joint(self, first: Array, second: Array) -> tuple[LogDensity, float]:
        """log p(t, τ, data), as a function and a constant to add to it."""
        first, second = first[first + second > 0], second[first + second > 0]
        if self._is_large(first, second):
            evidence, constant = self._by_bayes_rule(first, second)
        else:
            evidence, constant = self._log_evidence(first, second), 0.0

        def log_density(t: Array, tau: Array) -> Array:
            resolved = np.maximum(tau, LEAST_SPREAD * self.scale(t))
            return self.log_prior(t, tau) + evidence(self.given(t[:, None], resolved[:, None]))

        return lambda t, tau: in_blocks(log_density, len(first), t, tau), constant

    def _is_large(self, first: Array, second: Array) -> bool:
        return bool(first.max(initial=0) > LARGE)

    def _by_bayes_rule(
        self, first: Array, second: Array
    ) -> tuple[Callable[[Member], Array], float]:
        """evidence = likelihood × prior / posterior, at any θ. Near the mode no large terms cancel.

        The likelihood is the posterior under the flat prior, times that prior's evidence.
        """
        alone = self.update(self.flat, first, second)

        def evidence(prior: Member) -> Array:
            posterior = self.update(prior, first, second).posterior.distribution
            t = np.log(posterior.a / posterior.b)
            likelihood = alone.posterior.distribution._line_log_prob(t) - self.link.log_slope(t)
            return np.sum(likelihood + prior._line_log_prob(t) - posterior._line_log_prob(t), -1)

        return evidence, alone.log_evidence.sum()


def _summed_rising(counts: Array) -> Callable[[Numbers], Array]:
    """a ↦ Σⱼ log Γ(a + countⱼ) / Γ(a)."""
    values, copies = np.unique(counts, return_counts=True)
    return lambda a: log_rising(a, values) @ copies


@dataclass(frozen=True, eq=False)
class BetaPopulation(Population):
    """A group's data are its heads and its tails."""

    site, link, member, flat = "theta", Logit(), Beta, Beta(1.0, 1.0)

    def matching(self, mean: Array, sd: Array) -> Beta:
        size = mean * (1 - mean) / sd**2 - 1
        return Beta(mean * size, (1 - mean) * size)

    def given(self, t: Array, tau: Array) -> Beta:
        size = self.scale(t) / tau / tau - 1  # from t, so that 1 − μ keeps its digits
        return Beta(special.expit(t) * size, special.expit(-t) * size)

    def update(self, prior: Member, first: Array, second: Array) -> Update[Chances]:
        return Chances(self.site, Beta(prior.a, prior.b)).update(first, second)

    def greatest(self, t: Array) -> Array:
        return greatest_sd_of_chances(self.scale(t), self.least_shape)

    @property
    def least_first_shape(self) -> float:
        return (np.sqrt(8) - 2) * self.least_shape  # at the greatest τ, where 1 − μ is √½

    def log_prior_of_mean(self, t: Array) -> Array:
        return self.link.log_slope(t) / 2 - np.log(np.pi)

    @property
    def link_of_sd(self) -> Link:
        return Scaled(Logit(), 0.0, float(self.greatest(np.zeros(()))))

    def sd_first(self, psi: Array) -> tuple[Array, Array, Array]:
        """μ lies between m and 1 − m, at both of which τ would be the greatest."""
        tau, least = self.link_of_sd.from_line(psi[:, 0]), self.least_shape
        half = tau * (1 - 2 * least) / 2
        scale = tau * (half + np.sqrt(half**2 + least))  # m (1 − m)
        width = np.sqrt(1 - 4 * scale)
        m = 2 * scale / (1 + width)
        mu, rest = m + width * special.expit([psi[:, 1], -psi[:, 1]])
        slopes = self.link_of_sd.log_slope(psi[:, 0]) + self.link.log_slope(psi[:, 1])
        return np.log(mu / rest), tau, slopes + np.log(width / mu / rest)

    def reciprocal(self, theta: Member) -> tuple[Array, Array]:
        a, b = np.asarray(theta.a), theta.b
        mean = (a + b - 1) / (a - 1)
        return mean, np.sqrt(mean * b / (a - 1) / (a - 2))

    def _is_large(self, first: Array, second: Array) -> bool:
        return super()._is_large(first + second, second)

    def _log_evidence(self, first: Array, second: Array) -> Callable[[Member], Array]:
        heads, tails, flips = map(_summed_rising, (first, second, first + second))
        return lambda prior: heads(prior.a) + tails(prior.b) - flips(prior.a + prior.b)


@dataclass(frozen=True, eq=False)
class GammaPopulation(Population):
    """A group's data are its count and its exposure."""

    prior_mean: float

    site, link, member, flat = "rate", Log(), Gamma, Gamma(1.0, 0.0)

    def matching(self, mean: Array, sd: Array) -> Gamma:
        shape = (mean / sd) ** 2
        return Gamma(shape, shape / mean)

    def update(self, prior: Member, first: Array, second: Array) -> Update[Rates]:
        return Rates(self.site, Gamma(prior.a, prior.b)).update(first, second)

    def greatest(self, t: Array) -> Array:
        return np.exp(t) / np.sqrt(self.least_shape)

    def log_prior_of_mean(self, t: Array) -> Array:
        if np.isinf(self.prior_mean):
            return t / 2
        return Gamma(0.5, 0.5 / self.prior_mean)._line_log_prob(t)

    @property
    def link_of_sd(self) -> Link:
        return Log()

    def sd_first(self, psi: Array) -> tuple[Array, Array, Array]:
        """μ lies above the m at which τ would be the greatest."""
        t = np.logaddexp(psi[:, 0] + np.log(self.least_shape) / 2, psi[:, 1])
        return t, np.exp(psi[:, 0]), psi[:, 0] + psi[:, 1] - t

    def reciprocal(self, theta: Member) -> tuple[Array, Array]:
        inverse = InverseGamma(theta.a, theta.b)
        return inverse.mean(), inverse.sd()

    def _log_evidence(self, first: Array, second: Array) -> Callable[[Member], Array]:
        """Σ log Γ(a + count) / Γ(a) − (a + count) log(1 + exposure / b) − count log b"""
        rising, total = _summed_rising(first), first.sum()
        exposures, which, copies = np.unique(second, return_inverse=True, return_counts=True)
        events = np.bincount(which, first)

        def evidence(prior: Member) -> Array:
            a, b, growth = np.ravel(prior.a), np.ravel(prior.b), np.log1p(exposures / prior.b)
            return rising(prior.a) - a * (growth @ copies) - growth @ events - total * np.log(b)

        return evidence
