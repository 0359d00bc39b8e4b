"""A distribution that is moved and stretched."""

from dataclasses import dataclass

import numpy as np

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.links import Link, Log, Logit, Scaled
from conjugant.inference.distributions.univariate import Distribution


def link_onto(low: float, high: float) -> Link:
    """A link whose range is just that from ``low`` to ``high``, if ``low`` is finite."""
    if np.isinf(low):
        return Link()
    return Scaled(Log(), low) if np.isinf(high) else Scaled(Logit(), low, high - low)


@dataclass(frozen=True, eq=False, repr=False)
class Affine(Distribution):
    """offset + factor · x, for one number x and a factor that is not 0."""

    x: Distribution
    factor: float
    offset: float = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def support(self) -> tuple[float, float]:
        low, high = sorted(self.offset + self.factor * end for end in self.x.support)
        return low, high

    @property
    def _link(self) -> Link:
        return link_onto(*self.support)

    def mode(self) -> Array:
        return self.offset + self.factor * self.x.mode()

    def _inner(self, value: Array) -> Array:
        return (value - self.offset) / self.factor

    def _mean(self) -> Numbers:
        return self.offset + self.factor * self.x.mean()

    def _sd(self) -> Numbers:
        return abs(self.factor) * self.x.sd()

    def _cdf(self, x: Array) -> Array:
        return (self.x.cdf if self.factor > 0 else self.x.sf)(self._inner(x))

    def _sf(self, x: Array) -> Array:
        return (self.x.sf if self.factor > 0 else self.x.cdf)(self._inner(x))

    def _quantile(self, q: Array) -> Array:
        return self.offset + self.factor * self.x.quantile(q if self.factor > 0 else 1 - q)

    def _log_prob(self, x: Array) -> Array:
        return self.x.log_prob(self._inner(x)) - np.log(abs(self.factor))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.offset + self.factor * self.x._sample(rng, size)
