"""The continuous distributions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array, Data, Numbers
from conjugant.inference.distributions.links import FAR
from conjugant.inference.distributions.repeats import once_each
from conjugant.inference.distributions.roots import verified
from conjugant.inference.distributions.special import (
    SMALL,
    beta_cdf,
    beta_deviance,
    deviance,
    gamma_tail,
    log_beta,
    log_beta_peak,
    log_peak,
    log_rising,
    quietly,
)
from conjugant.inference.distributions.univariate import Distribution


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Distribution):
    loc: Numbers
    scale: Numbers

    def _centred(self) -> tuple[Numbers, Distribution]:
        return self.loc, Normal(np.zeros(self.shape), self.scale)

    def _minus(self, other: Self) -> Distribution:
        return Normal(self.loc - other.loc, np.hypot(self.scale, other.scale))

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

    def _centred(self) -> tuple[Numbers, Distribution]:
        return self.loc, StudentT(self.df, np.zeros(self.shape), self.scale)

    def _mean(self) -> Numbers:
        return np.where((self.df > 1) | (self.scale == 0), self.loc, np.nan)

    def _sd(self) -> Numbers:
        sd = self.scale * np.sqrt(self.df / (self.df - np.float64(2)))
        return np.select([self.scale == 0, self.df > 2, self.df > 1], [0, sd, np.inf], np.nan)

    def _quantile(self, q: Array) -> Array:
        t = once_each(verified(special.stdtrit, special.stdtr, -np.inf, np.inf), q, self.df)
        return self.loc + np.where(self.scale == 0, 0, self.scale * t)

    def _cdf(self, x: Array) -> Array:
        below = special.stdtr(self.df, (x - self.loc) / self.scale)
        return np.where((self.scale == 0) & (x == self.loc), 1.0, below)

    def _sf(self, x: Array) -> Array:
        above = special.stdtr(self.df, (self.loc - x) / self.scale)
        return np.where((self.scale == 0) & (x == self.loc), 0.0, above)

    def _log_prob(self, x: Array) -> Array:
        kernel = -(self.df + 1) / 2 * np.log1p(((x - self.loc) / self.scale) ** 2 / self.df)
        peak = log_rising(self.df / 2, 0.5) - np.log(np.sqrt(np.pi * self.df) * self.scale)
        return np.where(self.scale == 0, np.where(x == self.loc, np.inf, -np.inf), peak + kernel)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df, size)


@dataclass(frozen=True, eq=False, repr=False)
class Beta(Distribution):
    a: Numbers
    b: Numbers

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def mode(self) -> Array:
        return dirichlet_mode(np.stack(np.broadcast_arrays(self.a, self.b), axis=-1))[..., 0][()]

    def _mean(self) -> Numbers:
        return self.a / (self.a + self.b)

    def _sd(self) -> Numbers:
        total = self.a + self.b
        return np.sqrt((self.a / total) * (self.b / total) / (total + 1))

    def _quantile(self, q: Array) -> Array:
        inverse = verified(special.betaincinv, lambda a, b, x: beta_cdf(a, b, x, 1 - x), 0, 1)
        return np.where(self.b == 0, 1.0, once_each(inverse, q, self.a, self.b))

    def _cdf(self, x: Array) -> Array:
        return beta_cdf(self.a, self.b, x, 1 - x)

    def _sf(self, x: Array) -> Array:
        return beta_cdf(self.b, self.a, 1 - x, x)

    def _log_prob(self, x: Array) -> Array:
        a, b = self.a, self.b
        if np.max(a + b, initial=0) < 10 * SMALL:  # the plain formula is quicker, and exact enough
            return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - log_beta(a, b)
        inside = log_beta_peak(a, b) - beta_deviance(a, b, x, 1 - x) - np.log(x * (1 - x))
        ends = special.xlogy(np.where(x == 0, a, b) - 1, 0) + np.log(np.where(x == 0, b, a))
        return np.where((x == 0) | (x == 1), ends, inside)

    # Past ±FAR, θ or 1 − θ underflows, and the tail of the logit is a pure exponential.

    def _line_cdf(self, t: Array) -> Array:
        near = np.clip(t, -FAR, FAR)
        below = beta_cdf(self.a, self.b, special.expit(near), special.expit(-near))
        past = (1 - below) * -np.expm1(-self.b * np.maximum(t - FAR, 0))
        return below * np.exp(self.a * np.minimum(t + FAR, 0)) + past

    def _line_sf(self, t: Array) -> Array:
        return Beta(self.b, self.a)._line_cdf(-t)

    def _line_log_prob(self, t: Array) -> Array:
        a, b, near = self.a, self.b, np.clip(t, -FAR, FAR)
        fall = beta_deviance(a, b, special.expit(near), special.expit(-near))
        return log_beta_peak(a, b) - fall + np.where(t < 0, a, -b) * (t - near)

    def _line_bulk(self) -> tuple[Array, Array]:
        variance = special.zeta(2, self.a) + special.zeta(2, self.b)
        return np.log(self.a / self.b), np.sqrt(variance)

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

    def mode(self) -> Array:
        return self._full(self.b / (self.a + 1))

    def _mean(self) -> Numbers:
        return self._divided(self.b, self.a - np.float64(1))

    def _sd(self) -> Numbers:
        return self._divided(self._mean(), np.sqrt(self.a - 2))

    def _divided(self, value: Numbers, divisor: Numbers) -> Array:
        """A moment, which is infinite unless the divisor is positive or this is a point mass."""
        return np.where(self.b == 0, 0, np.where(divisor > 0, value / divisor, np.inf))

    def _quantile(self, q: Array) -> Array:
        inverse = verified(
            lambda a, q: 1 / special.gammainccinv(a, q),
            lambda a, x: gamma_tail(a, 1 / x, upper=True),
            0,
            np.inf,
        )
        return np.where(self.b == 0, 0, self.b * once_each(inverse, q, self.a))

    def cdf(self, y: Data) -> Array:
        return np.where(self.b == 0, self._values(y) >= 0, super().cdf(y))[()]

    def sf(self, y: Data) -> Array:
        return np.where(self.b == 0, self._values(y) < 0, super().sf(y))[()]

    def _cdf(self, x: Array) -> Array:
        return gamma_tail(self.a, self.b / x, upper=True)

    def _sf(self, x: Array) -> Array:
        return gamma_tail(self.a, self.b / x, upper=False)

    def _log_prob(self, x: Array) -> Array:
        logs = log_peak(self.a) - deviance(self.a, self.b / x) - np.log(x)
        return np.where(x == 0, -np.inf, logs)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.b / rng.gamma(self.a, size=size)
