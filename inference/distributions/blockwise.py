"""Components for a mixture that are too many to hold: one for each node and each group."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.mixture import BLOCK_CELLS, Mixture
from conjugant.inference.distributions.on_demand import OnDemand
from conjugant.inference.distributions.univariate import Distribution


def in_blocks(function: Callable[..., Array], width: int, *columns: Array) -> Array:
    """A function of rows that needs ``width`` cells for each, on a few rows at a time."""
    height = max(BLOCK_CELLS // max(width, 1), 1)
    starts = range(0, max(len(columns[0]), 1), height)
    return np.concatenate([function(*(x[i : i + height] for x in columns)) for i in starts])


@dataclass(frozen=True, eq=False, repr=False)
class Blockwise(OnDemand):
    """An array of shape ``sizes``, whose entries at any positions are ``make(*positions)``."""

    sizes: tuple[int, ...]
    make: Callable[..., Distribution]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sizes

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.make(*(0 if size else np.arange(0) for size in self.sizes)).support

    def _take(self, *index: Array | int) -> Distribution:
        return self.make(*index)


@dataclass(frozen=True, eq=False, repr=False)
class Repeated(Mixture):
    """A vector of mixtures whose entry i equals entry ``codes[i]`` of the shorter ``once``."""

    once: Mixture
    codes: Array

    @classmethod
    def of(cls, once: Mixture, codes: Array) -> "Repeated":
        def make(nodes: Array, entries: Array) -> Distribution:
            return once.components._take(nodes, codes[entries])

        every = Blockwise((len(once.log_weights), len(codes)), make)
        return cls(once.log_weights, every, once, codes)

    def _mean(self) -> Numbers:
        return self.once.mean()[self.codes]

    def _sd(self) -> Numbers:
        return self.once.sd()[self.codes]

    def _quantile(self, q: Array) -> Array:
        if np.shape(q)[-1:] == (1,):  # the same levels for every entry
            return self.once._quantile(q)[..., self.codes]
        return super()._quantile(q)
