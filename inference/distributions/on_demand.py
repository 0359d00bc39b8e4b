"""The components of a mixture, where they may be too many to hold at once."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.univariate import Distribution


@dataclass(frozen=True, eq=False, repr=False)
class OnDemand(Distribution):
    """A subclass gives its ``shape``, and works out the parameters of a block in ``_take``."""

    @abstractmethod
    def _take(self, *index: Array | int) -> Distribution: ...

    @cached_property
    def _whole(self) -> Distribution:
        return self._take(*np.indices(self.shape, sparse=True))

    def _mean(self) -> Numbers:
        return self._whole._mean()

    def _sd(self) -> Numbers:
        return self._whole._sd()

    def _cdf(self, x: Array) -> Array:
        return self._whole._cdf(x)

    def _log_prob(self, x: Array) -> Array:
        return self._whole._log_prob(x)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._whole._sample(rng, size)
