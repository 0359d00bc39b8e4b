"""A mixture of distributions: over the nodes of a quadrature, or over orders or subsets.

    mean = Σ wₖ meanₖ        variance = Σ wₖ (sdₖ² + (meanₖ − mean)²)        F(x) = Σ wₖ Fₖ(x)

Examples
--------
The components are one distribution, whose first axis runs over the weights.

>>> import numpy as np
>>> from conjugant.inference.distributions.continuous import Normal
>>> both = Mixture(np.log([0.25, 0.75]), Normal(np.array([[0.0, 1.0], [4.0, 1.0]]), 1.0))
>>> both.shape, both.mean(), both.sd()
((2,), array([3., 1.]), array([2., 1.]))
>>> both.quantile(0.5).round(4)
array([3.5694, 1.    ])
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.discrete import BetaBinomial, NegativeBinomial
from conjugant.inference.distributions.roots import first_whole, invert, normal_score
from conjugant.inference.distributions.univariate import Distribution, quietly

#: About the most pairs of a component and an entry that are held at once.
BLOCK_CELLS = 2**18
#: CDFs and quantiles leave out the lightest components, up to this much weight in all.
NEGLIGIBLE = 1e-12
#: The log weight below which a node is so far out that it matters only to a divergent moment.
REMOTE = -55.0


def expectation(log_weights: Array, values: Array) -> Array:
    """Σ wₖ valuesₖ for values (k,) or (k, m), or ±inf where remote nodes hold a tenth of the sum.

    The terms of a moment that does not exist never die away, however small the weights become.
    """
    weights, remote = np.exp(log_weights), log_weights < REMOTE
    result = weights @ values
    if not remote.any():
        return result
    diverges = (weights * (remote - 0.1)) @ np.abs(values) > 0
    return np.where(diverges, np.copysign(np.inf, result), result)


@quietly
def moments(log_weights: Array, means: Array, sds: Numbers) -> tuple[Array, Array]:
    """The mean and the sd of a mixture, from those of its components along the first axis."""
    mean = expectation(log_weights, means)
    offsets = np.where(np.isinf(mean), np.inf, means - mean)
    # In units of a typical distance, so that the squares neither overflow nor underflow.
    distances = np.hypot(sds, offsets)
    unit = np.exp(log_weights) @ distances
    variance = expectation(log_weights, (distances / unit) ** 2)
    return mean, np.where((unit == 0) | np.isinf(unit), unit, unit * np.sqrt(variance))


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Distribution):
    """Each entry is a mixture, with the same weights.

    Attributes
    ----------
    log_weights
        Shape (k,). The weights sum to 1.
    components
        Shape (k, *shape). Only blocks of it are used, through its ``_take(nodes, *entries)``,
        so a large one can work out its parameters there.
    """

    log_weights: Array
    components: Distribution

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.components.shape[1:]

    @property
    def support(self) -> tuple[float, float]:
        return self.components.support

    @quietly
    def mode(self) -> Array:
        """The highest of the components' own modes, moved to the top of the mixture's density."""
        nodes = self._heavy[:32].reshape(-1, *(1,) * len(self.shape))
        tried = self.components._take(nodes, *np.indices(self.shape)).mode()
        scale = self._bulk()[1]
        for width in 0.25 ** np.arange(12):
            best = np.take_along_axis(tried, self._log_prob(tried).argmax(axis=0)[None], axis=0)[0]
            step = np.ceil(width * scale) if self._counts else width * scale / 4
            tried = np.clip(best + np.multiply.outer([0, -1, 1, -2, 2, -3, 3], step), *self.support)
        return best[()]

    def _take(self, *index: Array | int) -> Distribution:
        nodes = np.arange(len(self.log_weights)).reshape(-1, *(1,) * np.broadcast(0, *index).ndim)
        return Mixture(self.log_weights, self.components._take(nodes, *index))

    @property
    def _counts(self) -> bool:
        return isinstance(self._typical, BetaBinomial | NegativeBinomial)

    @cached_property
    def _present(self) -> Array:
        """The components that have any weight."""
        return np.flatnonzero(np.exp(self.log_weights) > 0)

    @cached_property
    def _heavy(self) -> Array:
        return self._heaviest(NEGLIGIBLE)

    def _heaviest(self, left_out: float) -> Array:
        """The components that hold all but ``left_out`` of the weight, the heaviest first."""
        order = np.argsort(self.log_weights)
        return order[np.cumsum(np.exp(self.log_weights[order])) > left_out][::-1]

    def _blocks(self, nodes: Array, entries: Array) -> Iterator[tuple[slice, Distribution]]:
        """Spans of ``entries``, which are flat positions, with their components (nodes, span)."""
        width = max(BLOCK_CELLS // len(nodes), 1)
        for start in range(0, len(entries), width):
            span = slice(start, start + width)
            at = np.unravel_index(entries[span], self.shape) if self.shape else ()
            yield span, self.components._take(nodes[:, None], *at)

    def _flatten(self, x: Numbers) -> tuple[Array, Array, tuple[int, ...]]:
        """``x`` as a vector, the entry that each of its values belongs to, and the full shape."""
        x, entries = np.broadcast_arrays(x, np.arange(math.prod(self.shape)).reshape(self.shape))
        return x.ravel(), entries.ravel(), x.shape

    def _average(
        self,
        each: Callable[[Distribution, Array], Array],
        x: Array,
        entries: Array,
        nodes: Array | None = None,
    ) -> Array:
        nodes = self._heavy if nodes is None else nodes
        weights, result = special.softmax(self.log_weights[nodes]), np.empty(len(x))
        for span, block in self._blocks(nodes, entries):
            result[span] = weights @ each(block, x[span])
        return result

    @cached_property
    def _moments(self) -> Array:
        entries, nodes = np.arange(math.prod(self.shape)), self._present
        both = np.empty((2, len(entries)))
        for span, block in self._blocks(nodes, entries):
            both[:, span] = moments(self.log_weights[nodes], block.mean(), block.sd())
        return both.reshape(2, *self.shape)

    def _mean(self) -> Numbers:
        entries, nodes = np.arange(math.prod(self.shape)), self._present
        if len(nodes) == len(self.log_weights) and len(nodes) * len(entries) <= BLOCK_CELLS:
            each = self.components.mean().reshape(len(nodes), len(entries))
            return expectation(self.log_weights, each).reshape(self.shape)
        means = np.empty(len(entries))
        for span, block in self._blocks(nodes, entries):
            means[span] = expectation(self.log_weights[nodes], block.mean())
        return means.reshape(self.shape)

    def _sd(self) -> Numbers:
        return self._moments[1]

    def _cdf(self, x: Array) -> Array:
        x, entries, shape = self._flatten(x)
        return np.minimum(self._average(lambda d, x: d._cdf(x), x, entries), 1).reshape(shape)

    def _sf(self, x: Array) -> Array:
        x, entries, shape = self._flatten(x)
        return np.minimum(self._average(lambda d, x: d._sf(x), x, entries), 1).reshape(shape)

    def _log_prob(self, x: Array) -> Array:
        x, entries, shape = self._flatten(x)
        logs, log_weights = np.empty(len(x)), self.log_weights[self._present, None]
        for span, block in self._blocks(self._present, entries):
            logs[span] = special.logsumexp(log_weights + block._log_prob(x[span]), axis=0)
        return logs.reshape(shape)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        """One component serves all the entries of a draw."""
        leading = size[: len(size) - len(self.shape)] + (1,) * len(self.shape)
        nodes = rng.choice(len(self.log_weights), leading, p=special.softmax(self.log_weights))
        return self.components._take(nodes, *np.indices(self.shape))._sample(rng, size)

    @cached_property
    def _typical(self) -> Distribution:
        """The heaviest component."""
        return self.components._take(self._heavy[0], *np.indices(self.shape))

    def _bulk(self) -> tuple[Array, Array]:
        low, middle, high = self._typical.quantile([0.16, 0.5, 0.84])
        return middle, np.where(high > low, (high - low) / 2, self._sd())

    def _quantile(self, q: Array) -> Array:
        """A block at a time, so that the search works out each block's components only once."""
        size, leading = math.prod(self.shape), q.shape[: q.ndim - len(self.shape)]
        if size == 1 or size * len(self._present) <= BLOCK_CELLS:
            return self._search(q)
        each = np.broadcast_to(q, leading + self.shape).reshape(*leading, size)
        log_weights, quantiles = self.log_weights[self._present], np.empty(each.shape)
        for span, block in self._blocks(self._present, np.arange(size)):
            quantiles[..., span] = Mixture(log_weights, block)._search(each[..., span])
        return quantiles.reshape(leading + self.shape)

    def _search(self, q: Array) -> Array:
        typical = self._typical
        guess = typical._quantile(q)
        # The heaviest component's quantile, moved and widened to the moments of the mixture.
        moved = self._mean() + (guess - typical._mean()) * self._sd() / typical._sd()
        low, high = self.support
        guess = np.where((low < moved) & (moved < high), moved, guess)
        if self._counts:
            chance = np.where(q == 1, 0.5, q) * (1 - 1e-12)
            start = np.minimum(np.nan_to_num(guess), 2**53).astype(int)
            count = first_whole(lambda k: self._cdf(k.astype(float)) >= chance, start, -1, 2**62)
            return np.where(q == 1, typical._quantile(q), count)
        x, entries, shape = self._flatten(guess)
        x, q = x.copy(), np.broadcast_to(q, shape).ravel()
        if len(left := self._newton(x, q, entries)):
            at = np.unravel_index(entries[left], self.shape) if self.shape else ()
            rest = self._take(*at)
            x[left] = invert(rest._cdf, q[left], *rest._bulk(), self.support)
        return np.select([q == 0, q == 1], self.support, x).reshape(shape)

    def _newton(self, x: Array, q: Array, entries: Array) -> Array:
        """Move each ``x`` to its quantile, and give the positions of those that did not get there.

        On the line, normal scores are nearly linear, so two or three steps are enough. The first
        step, and every slope, need only the components that hold nearly all the weight.
        """
        link, left = self._link, np.flatnonzero((q > 0) & (q < 1))
        most = self._heaviest(max(np.minimum(q, 1 - q)[left].min(initial=1) / 50, NEGLIGIBLE))
        for nodes in [most] + [self._heavy] * 7:
            at, t = entries[left], link.to_line(x[left])
            z = normal_score(self._average(lambda d, x: d._cdf(x), x[left], at, nodes))
            density = self._average(lambda d, x: np.exp(d._log_prob(x)), x[left], at, most)
            # dz/dt = density · dx/dt / normal density(z)
            slope = density * np.exp(link.log_slope(t) + z**2 / 2) * np.sqrt(2 * np.pi)
            miss = normal_score(q[left]) - z
            x[left] = np.clip(link.from_line(t + np.clip(miss, -2, 2) / slope), *self.support)
            if len(nodes) == len(self._heavy):
                left = left[~((np.abs(miss) < 3e-5) & np.isfinite(x[left]))]
            if not len(left):
                break
        return left
