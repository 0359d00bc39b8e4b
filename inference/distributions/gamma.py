"""The Gamma family. Its update is shape + counts and rate + exposures."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.repeats import inverse_cdf
from conjugant.inference.distributions.univariate import Distribution


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(Distribution):
    """Shape ``a`` and rate ``b``."""

    a: Numbers
    b: Numbers

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def log_normaliser(self) -> Array:
        return InverseGamma(self.a, self.b).log_normaliser()

    def mode(self) -> Array:
        return self._full(np.maximum(self.a - 1, 0) / self.b)

    def _mean(self) -> Numbers:
        return self.a / self.b

    def _sd(self) -> Numbers:
        return np.sqrt(self.a) / self.b

    def _quantile(self, q: Array) -> Array:
        return inverse_cdf(special.gammaincinv, q, self.a) / self.b

    def _cdf(self, x: Array) -> Array:
        return special.gammainc(self.a, self.b * x)

    def _sf(self, x: Array) -> Array:
        return special.gammaincc(self.a, self.b * x)

    def _log_prob(self, x: Array) -> Array:
        return special.xlogy(self.a - 1, x) - self.b * x - self.log_normaliser()

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return rng.gamma(self.a, size=size) / self.b
