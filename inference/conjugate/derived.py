"""The continuous distribution of a smooth function t(φ) that is known at the quadrature's nodes.

Along each line of the lattice, splines carry t and the density between the nodes. That cuts the
mass into many short pieces, each of which is spread evenly over its range of t. Adding independent
noise to t is then a convolution.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from conjugant.core.types import Array, Numbers
from conjugant.inference.conjugate.interpolation import DEGREE, MARGIN, Marginal, Profile
from conjugant.inference.conjugate.lattice import Lattice
from conjugant.inference.conjugate.quadrature import Quadrature
from conjugant.inference.distributions.links import Link
from conjugant.inference.distributions.mixture import moments
from conjugant.inference.distributions.special import quietly

#: The CDF of some noise near 0, and the two ends of its range.
Noise: TypeAlias = tuple[Callable[[Array], Array], Array]

#: About how many pieces there are, and the cells of the even grid on which they are added up.
PIECES, CELLS = 2**17, 2**14
#: Nodes of a lower log weight are left out.
LIGHTEST = -28.0


@dataclass(frozen=True, eq=False, repr=False)
class Derived(Marginal):
    """At each node it has a mean, which is among ``values``, and an sd."""

    sds: Numbers = 0.0

    @classmethod
    def of(
        cls,
        rule: Quadrature,
        log_weights: Array,
        t: Array,
        link: Link,
        means: Array,
        sds: Numbers = 0.0,
        noise: Noise | None = None,
    ) -> Self:
        """The distribution of ``link.from_line(t + noise)``.

        The arrays begin with the rule's nodes. Any others count in the moments alone.
        """
        return cls(
            partial(_profile, rule, t[: len(rule.nodes)], noise), link, log_weights, means, sds=sds
        )

    def _sd(self) -> Numbers:
        return moments(self.log_weights, self.values, self.sds)[1]


@quietly
def _profile(rule: Quadrature, t: Array, noise: Noise | None) -> Profile:
    heavy = rule.log_weights > LIGHTEST
    index, weights, t = rule.index[heavy], np.exp(rule.log_weights[heavy]), t[heavy]
    origin = weights @ t
    low, high, mass = map(np.concatenate, zip(*_pieces(index, weights, t - origin), strict=True))
    before, after = (0.0, 0.0) if noise is None else noise[1]
    cell = (high.max() - low.min() + after - before) / CELLS
    first = low.min() - 2 * cell
    masses = _spread((low - first) / cell, (high - first) / cell, mass)
    if noise is not None:
        steps = np.arange(np.floor(before / cell) - 1, np.ceil(after / cell) + 2)
        shares, size = np.diff(noise[0]((steps + 0.5) * cell)), len(masses) + len(steps)
        product = np.fft.rfft(masses, 2 * CELLS) * np.fft.rfft(shares, 2 * CELLS)
        masses, first = np.fft.irfft(product)[:size], first + (steps[0] + 1) * cell
    cdf = np.cumsum(np.append(0, np.maximum(masses, 0)))
    edges = origin + first + (np.arange(len(cdf)) - 0.5) * cell
    lower, middle, upper = np.interp(cdf[-1] * np.array([0.16, 0.5, 0.84]), cdf, edges)
    line = Lattice(np.array([middle]), np.array([[upper - lower]]) / 2, np.array([1 / 64]))
    start, stop = line.positions(edges[[0, -1], None])[:, 0].astype(int)
    start, stop = start - MARGIN, stop + MARGIN + 1
    between = line.points(np.arange(start, stop + 1)[:, None] - 0.5)[:, 0]
    return Profile(line, start, np.sqrt(np.diff(np.interp(between, edges, cdf))))


def _pieces(index: Array, weights: Array, t: Array) -> Iterator[tuple[Array, Array, Array]]:
    """The least t, the greatest t and the mass of each piece.

    The lines follow the axis along which t changes most, so that it varies little between them.
    """
    lines = [_runs(index, axis) for axis in range(index.shape[1])]
    change = [(weights[at[1:]] * abs(np.diff(t[at])))[~starts[1:]].sum() for at, starts in lines]
    order, starts = lines[np.argmax(change)]
    firsts = np.flatnonzero(starts)
    lengths = np.diff(firsts, append=len(order))
    count = int(np.clip(2 ** np.round(np.log2(PIECES / len(t))), 16, 256))
    for length in np.unique(lengths[lengths > 1]):
        nodes = order[firsts[lengths == length, None] + np.arange(length)]
        at = np.arange((length - 1) * count * 2 + 1) / (2 * count)
        ends = _spline(t[nodes], at[::2])
        mass = np.exp(_spline(np.log(weights[nodes]), at[1::2]))
        low, high = np.minimum(ends[:, :-1], ends[:, 1:]), np.maximum(ends[:, :-1], ends[:, 1:])
        yield low.ravel(), high.ravel(), mass.ravel()


def _runs(index: Array, axis: int) -> tuple[Array, Array]:
    """The nodes in the order of the lines along an axis, and whether each starts a run of them."""
    order = np.lexsort([index[:, axis], *np.delete(index, axis, axis=1).T])
    follows = (np.diff(index[order], axis=0) == np.eye(index.shape[1])[axis]).all(axis=1)
    return order, np.append(True, ~follows)


def _spline(values: Array, at: Array) -> Array:
    from scipy.interpolate import make_interp_spline

    size = values.shape[1]
    return make_interp_spline(np.arange(size), values, min(DEGREE, size - 1), axis=1)(at)


def _spread(low: Array, high: Array, mass: Array) -> Array:
    """The mass near each of 0, 1, 2, …, of pieces that are even from ``low`` to ``high``.

    A piece raises the density where it starts and lowers it where it ends, so the density is the
    running sum of those steps.
    """
    extra = np.maximum(1e-3 - (high - low), 0) / 2  # which keeps the steps from cancelling
    at, height = np.append(low - extra, high + extra), mass / (high - low + 2 * extra)
    node, part = np.divmod(at + 0.5, 1)
    node, steps = node.astype(int), np.append(height, -height)
    size = node.max() + 2
    return np.cumsum(
        np.bincount(node, steps * (1 - part), size) + np.bincount(node + 1, steps * part)
    )
