"""A linear combination of pooled groups, which are independent only given their population.

At each node of the population, each term's mass is put on one fine grid, and the terms are
convolved there. The CDF is the average of those over the nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.univariate import Distribution, quietly

#: The cells of a grid, and the mass of each term that it leaves out at each end.
CELLS, LEFT_OUT = 2**12, 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class PooledSum(Distribution):
    """Σ cⱼ θⱼ.

    Attributes
    ----------
    weights, groups
        The weights (nodes,), and each θⱼ given the nodes, of the same shape.
    c, expectation, deviation
        The coefficients, and the sum's mean and sd.
    """

    weights: Array
    groups: Sequence[Distribution]
    c: Array
    expectation: float
    deviation: float

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def support(self) -> tuple[float, float]:
        low, high = np.sort(np.outer(self.c, self.groups[0].support)).sum(axis=0)
        return low, high

    @cached_property
    @quietly
    def _grids(self) -> tuple[Array, Array, Array]:
        """Each node's first edge and its step, and its CDF at the edges (CELLS + 1, nodes)."""
        ends = [theta.quantile([LEFT_OUT, 1 - LEFT_OUT]) for theta in self.groups]
        widths = np.abs(self.c)[:, None] * np.ptp(ends, axis=1)
        step = np.maximum(widths.sum(axis=0) / (CELLS - len(self.c)), 1e-12 * self._bulk()[1])
        spectrum, mean = np.ones((1, 1), complex), 0.0
        for theta, c, (low, high), width in zip(self.groups, self.c, ends, widths, strict=True):
            edges = np.arange(np.ceil(width / step).max() + 1)[1:, None] * step / c
            below = theta.cdf(low + edges) if c > 0 else theta.sf(high + edges)
            masses = np.diff(np.where(edges * c < width, below, 1), axis=0, prepend=0, append=1)
            spectrum = spectrum * np.fft.rfft(masses, CELLS, axis=0)
            mean += c * theta.mean()
        masses = np.maximum(np.fft.irfft(spectrum, CELLS, axis=0), 0)
        start = mean - step * ((np.arange(CELLS) + 0.5) @ masses)  # so that the mean is exact
        return start, step, np.vstack([0 * step, np.cumsum(masses, axis=0) / masses.sum(axis=0)])

    def _cells(self, x: Array) -> tuple[Array, Array, Array]:
        """At each node, the CDF where x's cell begins, that cell's mass, and x's place in it."""
        start, step, table = self._grids
        place = (x[..., None] - start) / step
        cell, nodes = np.clip(np.nan_to_num(place), 0, CELLS - 1).astype(int), np.arange(len(step))
        return table[cell, nodes], table[cell + 1, nodes] - table[cell, nodes], place - cell

    def _cdf(self, x: Array) -> Array:
        below, mass, within = self._cells(np.asarray(x))
        return np.minimum((below + mass * np.clip(within, 0, 1)) @ self.weights, 1)

    def _log_prob(self, x: Array) -> Array:
        _, mass, within = self._cells(np.asarray(x))
        return np.log((mass * (np.abs(within - 0.5) <= 0.5) / self._grids[1]) @ self.weights)

    @quietly
    def mode(self) -> Array:
        grid = np.linspace(*self.interval(0.99), 1001)
        return grid[np.argmax(self._log_prob(grid))]

    def _mean(self) -> Numbers:
        return self.expectation

    def _sd(self) -> Numbers:
        return self.deviation

    def _bulk(self) -> tuple[Array, Array]:
        means, sds = np.transpose([(g.mean(), g.sd()) for g in self.groups])[self.weights.argmax()]
        return self.c @ means, np.hypot.reduce(self.c * sds)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        nodes = rng.choice(len(self.weights), size, p=self.weights)
        draws = [theta._take(nodes)._sample(rng, size) for theta in self.groups]
        return np.tensordot(self.c, draws, 1)
