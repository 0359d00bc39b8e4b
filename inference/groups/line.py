"""Marginals on the whole real line, where quadrature meets no boundary and no infinite density."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import special

from conjugant.core.types import Array
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.distributions.univariate import Distribution

D = TypeVar("D", bound=Distribution)

#: Beyond this logit, exp underflows, and a Beta's tail is a pure exponential.
FAR = 700.0


def parameters(distribution: Distribution) -> dict[str, Array]:
    """Each parameter by name, with an entry for each entry of the distribution."""
    names = (f.name for f in fields(distribution) if not f.kw_only)
    return {n: np.broadcast_to(getattr(distribution, n), distribution.shape) for n in names}


def entries(distribution: D, index: Any) -> D:
    """The distribution of the entries at ``index``."""
    chosen = {name: values[index] for name, values in parameters(distribution).items()}
    return replace(distribution, labels=None, **chosen)


def _logit_cdf(a: Array, b: Array, t: Array) -> Array:
    """P(logit θ ≤ t), from θ or from 1 − θ, whichever is the smaller and so keeps its digits."""
    a, b = np.where(t <= 0, a, b), np.where(t <= 0, b, a)
    x = np.broadcast_to(special.expit(-np.minimum(np.abs(t), FAR)), a.shape)
    tail = special.betainc(a, b, x)
    if np.any(beyond := np.maximum(np.abs(t) - FAR, 0)):
        tail = tail * np.exp(-a * beyond)
    cdf = np.where(t <= 0, tail, 1 - tail)
    if np.any(lost := (t > 0) & (cdf < 1e-3) & (beyond == 0)):
        cdf[lost] = special.betaincc(a[lost], b[lost], x[lost])
    return cdf


def _lower_quantile(a: Array, b: Array, q: Array) -> Array:
    far = (np.log(q) + np.log(a) + special.betaln(a, b)) / a
    return np.where(far < -FAR, far, special.logit(special.betaincinv(a, b, q)))


@dataclass(frozen=True, eq=False, repr=False)
class LogitBeta(Distribution):
    """log(θ / (1 − θ)) for θ ~ Beta(a, b). It tells apart values of θ that round to 0 or to 1."""

    a: Array
    b: Array

    def _mean(self) -> Array:
        return special.digamma(self.a) - special.digamma(self.b)

    def _sd(self) -> Array:
        return np.sqrt(special.zeta(2, self.a) + special.zeta(2, self.b))

    def _quantile(self, q: Array) -> Array:
        t = _lower_quantile(self.a, self.b, q)
        return np.where(t < 30, t, np.fmin(t, -_lower_quantile(self.b, self.a, 1 - q)))

    def _cdf(self, x: Array) -> Array:
        return _logit_cdf(self.a, self.b, x)

    def _sf(self, x: Array) -> Array:
        return _logit_cdf(self.b, self.a, -x)

    def _log_prob(self, x: Array) -> Array:
        """Measured from the mode, log(a / b), so that no terms of the size of a + b cancel."""
        small, n = np.minimum(self.a, self.b), self.a + self.b
        step = (x - np.log(self.a / self.b)) * np.where(self.a <= self.b, 1, -1)
        near = np.log1p(small / n * np.expm1(np.minimum(step, FAR)))
        return self._log_peak + small * step - n * (near + np.maximum(step - FAR, 0))

    @cached_property
    def _log_peak(self) -> Array:
        a, b = self.a, self.b
        normal = np.log(a / (a + b) * b / (2 * np.pi)) / 2
        return normal + _stirling_error(a + b) - _stirling_error(a) - _stirling_error(b)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return special.logit(Beta(self.a, self.b)._sample(rng, size))


def _stirling_error(x: Array) -> Array:
    """log Γ(x) less Stirling's approximation to it."""
    direct = special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return np.where(x < 100, direct, (1 - (1 - 2 / (7 * x * x)) / (30 * x * x)) / (12 * x))


def on_line(distribution: Distribution) -> Distribution:
    """A Beta's logit; any other distribution as it is."""
    if isinstance(distribution, Beta):
        return LogitBeta(distribution.a, distribution.b)
    return distribution


def mirrored(distribution: Any) -> Distribution:
    """1 − θ for a Beta, and −θ for a logit, a Normal or a Student-t."""
    if isinstance(distribution, Beta | LogitBeta):
        return type(distribution)(distribution.b, distribution.a)
    return replace(distribution, loc=-distribution.loc)
