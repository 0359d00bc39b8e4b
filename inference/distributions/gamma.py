"""The Gamma family. Its update is shape + counts and rate + exposures."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.links import FAR
from conjugant.inference.distributions.repeats import once_each
from conjugant.inference.distributions.roots import verified
from conjugant.inference.distributions.special import deviance, gamma_tail, log_peak
from conjugant.inference.distributions.univariate import Distribution


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(Distribution):
    """Shape ``a`` and rate ``b``."""

    a: Numbers
    b: Numbers

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def mode(self) -> Array:
        return self._full(np.maximum(self.a - 1, 0) / self.b)

    def _mean(self) -> Numbers:
        return self.a / self.b

    def _sd(self) -> Numbers:
        return np.sqrt(self.a) / self.b

    def _quantile(self, q: Array) -> Array:
        inverse = verified(special.gammaincinv, lambda a, x: gamma_tail(a, x, False), 0, np.inf)
        return once_each(inverse, q, self.a) / self.b

    def _cdf(self, x: Array) -> Array:
        return gamma_tail(self.a, self.b * x, upper=False)

    def _sf(self, x: Array) -> Array:
        return gamma_tail(self.a, self.b * x, upper=True)

    def _log_prob(self, x: Array) -> Array:
        inside = log_peak(self.a) - deviance(self.a, self.b * x) - np.log(x)
        return np.where(x == 0, special.xlogy(self.a - 1, 0) + np.log(self.b), inside)

    def _split(self, t: Array) -> tuple[Array, Array]:
        """b eᵗ, held above underflow, and how far the log of the tail falls past that."""
        log = t + np.log(self.b)
        near = np.where(np.abs(log) < FAR / 2, self.b * np.exp(t), np.exp(np.maximum(log, -FAR)))
        return near, self.a * np.minimum(log + FAR, 0)

    def _line_cdf(self, t: Array) -> Array:
        near, past = self._split(t)
        return gamma_tail(self.a, near, upper=False) * np.exp(past)

    def _line_sf(self, t: Array) -> Array:
        near, past = self._split(t)
        return gamma_tail(self.a, near, upper=True) * np.exp(past) - np.expm1(past)

    def _line_log_prob(self, t: Array) -> Array:
        near, past = self._split(t)
        return log_peak(self.a) - deviance(self.a, near) + past

    def _line_bulk(self) -> tuple[Array, Array]:
        return np.log(self.a / self.b), np.sqrt(special.zeta(2, self.a))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return rng.gamma(self.a, size=size) / self.b
