"""A few scalar distributions, of any families, as the entries of one array."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.univariate import Distribution


@dataclass(frozen=True, eq=False, repr=False)
class Stacked(Distribution):
    """``parts`` are the entries, in flattened order, of an array whose shape is ``sizes``."""

    parts: tuple[Distribution, ...]
    sizes: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sizes

    @property
    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(part.support for part in self.parts), strict=True)
        return min(lows), max(highs)

    @property
    def discrete(self) -> bool:
        return all(part.discrete for part in self.parts)

    def mode(self) -> Array:
        return np.reshape([part.mode() for part in self.parts], self.sizes)

    def _take(self, *index: Array | int) -> Distribution:
        chosen = np.arange(len(self.parts)).reshape(self.sizes)[index]
        parts = tuple(self.parts[i] for i in chosen.flat)
        return Stacked(parts, chosen.shape) if chosen.shape else parts[0]

    def _each(self, method: Callable[[Distribution, Array], Array], x: Array) -> Array:
        x = x + np.zeros(self.sizes)
        flat = x.reshape(-1, len(self.parts))
        each = [method(part, flat[:, i]) for i, part in enumerate(self.parts)]
        return np.stack(each, axis=1).reshape(x.shape)

    def _mean(self) -> Numbers:
        return np.reshape([part.mean() for part in self.parts], self.sizes)

    def _sd(self) -> Numbers:
        return np.reshape([part.sd() for part in self.parts], self.sizes)

    def _quantile(self, q: Array) -> Array:
        return self._each(lambda part, q: part.quantile(q), q)

    def _cdf(self, x: Array) -> Array:
        return self._each(lambda part, x: part._cdf(np.clip(x, *part.support)), x)

    def _sf(self, x: Array) -> Array:
        return self._each(lambda part, x: part._sf(np.clip(x, *part.support)), x)

    def _log_prob(self, x: Array) -> Array:
        return self._each(lambda part, x: part.log_prob(x), x)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._each(lambda part, x: part._sample(rng, x.shape), np.zeros(size))
