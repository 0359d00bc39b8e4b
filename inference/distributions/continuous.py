"""The continuous distributions."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugant.core.types import Array, Data, Numbers
from conjugant.inference.distributions.repeats import betaln, inverse_cdf
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.reading.arrays import some


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Distribution):
    loc: Numbers
    scale: Numbers

    def _mean(self) -> Numbers:
        return self.loc

    def _sd(self) -> Numbers:
        return self.scale

    def _quantile(self, q: Array) -> Array:
        return self.loc + self.scale * special.ndtri(q)

    def _cdf(self, x: Array) -> Array:
        return special.ndtr((x - self.loc) / self.scale)

    def _sf(self, x: Array) -> Array:
        return special.ndtr((self.loc - x) / self.scale)

    def _log_prob(self, x: Array) -> Array:
        return -0.5 * ((x - self.loc) / self.scale) ** 2 - np.log(np.sqrt(2 * np.pi) * self.scale)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return rng.normal(self.loc, self.scale, size)


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(Distribution):
    """A scale of zero, from data that are fitted exactly, is a point mass."""

    df: Numbers
    loc: Numbers
    scale: Numbers

    def _mean(self) -> Numbers:
        if not some(self.df <= 1):
            return self.loc
        return np.where((self.df > 1) | (self.scale == 0), self.loc, np.nan)

    def _sd(self) -> Numbers:
        sd = self.scale * np.sqrt(self.df / (self.df - np.float64(2)))
        if not some(self.df <= 2):
            return sd
        return np.select([self.scale == 0, self.df > 2, self.df > 1], [0, sd, np.inf], np.nan)

    def _quantile(self, q: Array) -> Array:
        t = np.where(q == 0, -np.inf, inverse_cdf(special.stdtrit, q, self.df))
        return self.loc + np.where(self.scale == 0, 0, self.scale * t)

    def _cdf(self, x: Array) -> Array:
        below = special.stdtr(self.df, (x - self.loc) / self.scale)
        return np.where((self.scale == 0) & (x == self.loc), 1.0, below)

    def _sf(self, x: Array) -> Array:
        above = special.stdtr(self.df, (self.loc - x) / self.scale)
        return np.where((self.scale == 0) & (x == self.loc), 0.0, above)

    def _log_prob(self, x: Array) -> Array:
        kernel = -(self.df + 1) / 2 * np.log1p(((x - self.loc) / self.scale) ** 2 / self.df)
        density = kernel - special.betaln(self.df / 2, 0.5) - np.log(np.sqrt(self.df) * self.scale)
        if not some(point := self.scale == 0):
            return density
        return np.where(point, np.where(x == self.loc, np.inf, -np.inf), density)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df, size)


@dataclass(frozen=True, eq=False, repr=False)
class Beta(Distribution):
    a: Numbers
    b: Numbers

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def log_normaliser(self) -> Array:
        return betaln(self.a, self.b)

    def mode(self) -> Array:
        return dirichlet_mode(np.stack(np.broadcast_arrays(self.a, self.b), axis=-1))[..., 0][()]

    def _mean(self) -> Numbers:
        return self.a / (self.a + self.b)

    def _sd(self) -> Numbers:
        total = self.a + self.b
        return np.sqrt((self.a / total) * (self.b / total) / (total + 1))

    def _quantile(self, q: Array) -> Array:
        return np.where(self.b == 0, 1.0, inverse_cdf(special.betaincinv, q, self.a, self.b))

    def _cdf(self, x: Array) -> Array:
        return special.betainc(self.a, self.b, x)

    def _sf(self, x: Array) -> Array:
        return special.betaincc(self.a, self.b, x)

    def _log_prob(self, x: Array) -> Array:
        kernel = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        return kernel - self.log_normaliser()

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return rng.beta(self.a, self.b, size)


@quietly
def dirichlet_mode(alpha: Array) -> Array:
    """(α − 1) / Σ(α − 1) over the last axis.

    A cell with α < 1 is 0, where the density is unbounded. If all are, there is no one mode: nan.
    """
    excess = np.where(alpha >= 1, np.maximum(alpha - 1, 0), 0)
    excess = np.where(excess.any(axis=-1, keepdims=True), excess, alpha >= 1)
    return excess / excess.sum(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False, repr=False)
class InverseGamma(Distribution):
    """Shape ``a`` and scale ``b``. A scale of zero is a point mass at zero."""

    a: Numbers
    b: Numbers

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    @quietly
    def log_normaliser(self) -> Array:
        return special.gammaln(self.a) - self.a * np.log(self.b)

    def mode(self) -> Array:
        return self._full(self.b / (self.a + 1))

    def _mean(self) -> Numbers:
        return self._divided(self.b, self.a - np.float64(1))

    def _sd(self) -> Numbers:
        return self._divided(self._mean(), np.sqrt(self.a - 2))

    def _divided(self, value: Array, divisor: Array) -> Array:
        """A moment, which is infinite unless the divisor is positive or this is a point mass."""
        if not some(absent := ~(divisor > 0)):
            return value / divisor
        return np.select([self.b == 0, absent], [0, np.inf], value / divisor)

    def _quantile(self, q: Array) -> Array:
        return np.where(self.b == 0, 0, self.b / inverse_cdf(special.gammainccinv, q, self.a))

    def cdf(self, y: Data) -> Array:
        return np.where(self.b == 0, self._values(y) >= 0, super().cdf(y))[()]

    def sf(self, y: Data) -> Array:
        return np.where(self.b == 0, self._values(y) < 0, super().sf(y))[()]

    def _cdf(self, x: Array) -> Array:
        return special.gammaincc(self.a, self.b / x)

    def _sf(self, x: Array) -> Array:
        return special.gammainc(self.a, self.b / x)

    def _log_prob(self, x: Array) -> Array:
        kernel = -(self.a + 1) * np.log(x) - self.b / x
        return np.where(x == 0, -np.inf, kernel - self.log_normaliser())

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.b / rng.gamma(self.a, size=size)
