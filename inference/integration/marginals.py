"""The distributions that the scalars need, beyond the mixture over the nodes."""

from dataclasses import dataclass, field

import numpy as np

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.roots import normal_score
from conjugant.inference.distributions.univariate import Distribution


def jitter(shape: tuple[int, ...]) -> Array:
    """Uniform numbers for the scores of discrete draws, from a stream that made none of those."""
    return np.random.default_rng(np.random.SeedSequence(0, spawn_key=(2**31,))).uniform(size=shape)


@dataclass(frozen=True, eq=False, repr=False)
class Integers(Distribution):
    """A whole number, from ``low`` on, with the probabilities ``probs``."""

    probs: Array = field(kw_only=True)
    low: int = field(kw_only=True)

    @property
    def discrete(self) -> bool:
        return True

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def values(self) -> Array:
        return self.low + np.arange(len(self.probs))

    def __repr__(self) -> str:
        return f"Integers({self.low} to {self.values[-1]})"

    def mode(self) -> Array:
        return self.values[np.argmax(self.probs)]

    def _mean(self) -> Numbers:
        return self.probs @ self.values

    def _sd(self) -> Numbers:
        return np.sqrt(self.probs @ (self.values - self._mean()) ** 2)

    def _cdf(self, x: Array) -> Array:
        below = np.append(0, np.minimum(np.cumsum(self.probs), 1))
        return np.where(np.isnan(x), x, below[np.searchsorted(self.values, x, side="right")])

    def _quantile(self, q: Array) -> Array:
        return self.low + np.searchsorted(np.cumsum(self.probs)[:-1], q * (1 - 1e-12))

    def _log_prob(self, x: Array) -> Array:
        at = np.minimum(np.searchsorted(self.values, x), len(self.probs) - 1)
        return np.log(np.where(self.values[at] == x, self.probs[at], 0.0))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._quantile(rng.uniform(size=size))

    def scores(self, x: Array) -> Array:
        """Each draw takes a random place within the step of the CDF at its value."""
        within = jitter(x.shape)
        return normal_score(within * self._cdf(x) + (1 - within) * self._cdf(x - 1))


@dataclass(frozen=True, eq=False, repr=False)
class Moved(Distribution):
    """``shift + slope · x`` in each entry, for a continuous x and a slope that is not 0.

    Attributes
    ----------
    lost_mean, lost_sd
        Where the nodes could not settle a moment, which is then nan.
    """

    of: Distribution
    shift: Numbers = 0.0
    slope: Numbers = 1.0
    lost_mean: Array | bool = False
    lost_sd: Array | bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.of.shape

    @property
    def support(self) -> tuple[float, float]:
        ends = self.shift + np.multiply.outer(self.of.support, self.slope + np.zeros(self.shape))
        return float(np.min(ends)), float(np.max(ends))

    def mode(self) -> Array:
        return self.shift + self.slope * self.of.mode()

    def _take(self, *index: Array | int) -> Distribution:
        own = self.shift, self.slope, self.lost_mean, self.lost_sd
        return Moved(self.of._take(*index), *(np.broadcast_to(x, self.shape)[index] for x in own))

    def _back(self, x: Array) -> Array:
        return np.clip((x - self.shift) / self.slope, *self.of.support)

    def _mean(self) -> Numbers:
        return np.where(self.lost_mean, np.nan, self.shift + self.slope * self.of._mean())

    def _sd(self) -> Numbers:
        return np.where(self.lost_sd, np.nan, np.abs(self.slope) * self.of._sd())

    def _cdf(self, x: Array) -> Array:
        return np.where(self.slope > 0, self.of._cdf(self._back(x)), self.of._sf(self._back(x)))

    def _sf(self, x: Array) -> Array:
        return np.where(self.slope > 0, self.of._sf(self._back(x)), self.of._cdf(self._back(x)))

    def _quantile(self, q: Array) -> Array:
        return self.shift + self.slope * self.of._quantile(np.where(self.slope > 0, q, 1 - q))

    def _log_prob(self, x: Array) -> Array:
        return self.of.log_prob((x - self.shift) / self.slope) - np.log(np.abs(self.slope))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.shift + self.slope * self.of._sample(rng, size)
