"""Every subset of the terms, as the leaves of a tree that decides one term at each level.

A node holds a triangular factor T of the undecided columns and of y, less their projections on the
columns that it has taken. With the next term's columns first,

    T = [A  B]      taking the term leaves C,
        [0  C]      and leaving it out leaves the triangle of B stacked on C.

At a leaf only y is left, and T² is its unexplained share. The factors shrink as the nodes multiply,
so a subset costs a few operations however many terms there are, and no matrix is squared.

The nodes of a level are worked on together. Once they fill the cache they are split in halves, and
one half is followed to its leaves before the other, so memory does not grow with the subsets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Array
from conjugant.inference.conjugate.rank import RANK_TOLERANCE, undetermined
from conjugant.inference.distributions.univariate import EPSILON
from conjugant.inference.selection.terms import Subsets
from conjugant.inference.statistics.moments import MANY, by_rotations, triangle

#: A batch of nodes is split once its factors have more cells than this.
BATCH_CELLS = 2**17


def triangles(rows: Array) -> Array:
    """:func:`triangle` of blocks (rows, m, nodes), whose nodes are on the last axis."""
    blocks = np.moveaxis(rows, -1, 0)
    many = len(blocks) > MANY and rows.shape[1] <= 16
    return np.moveaxis(by_rotations(blocks) if many else triangle(blocks), 0, -1)


def unit_factor(T: Array, intercept: bool) -> tuple[Array, Array, Array]:
    """From the factor of [1 X y], that of the centred [X y] with columns of length 1.

    Their former lengths come with it, and their sizes before centring, in those lengths. Rounding
    errors are in proportion to the sizes. Without an intercept nothing is centred.
    """
    centred = T[int(intercept) :, int(intercept) :]
    lengths, sizes = np.hypot.reduce(centred), np.hypot.reduce(T)[int(intercept) :]
    if lengths[-1] <= 16 * EPSILON * sizes[-1]:
        raise ImproperPosteriorError("The response is constant, so there is nothing to explain.")
    lengths = np.where(lengths > 0, lengths, 1)
    return centred / lengths, lengths, sizes / lengths


def unexplained(residual: Array, size: float) -> Array:
    """1 − R². Fits that are perfect but for the rounding of a y of this ``size`` are all equal."""
    return np.clip(np.abs(residual), 16 * EPSILON * size, 1) ** 2


class Nodes(NamedTuple):
    """A batch of nodes of one level. They are on the last axis of every array.

    Attributes
    ----------
    subsets, width
        The terms that each has taken, and their number of columns.
    factor
        T, of shape (undecided + 1, undecided + 1, nodes).
    noise
        For each undecided column, the length at which what is left of it is rounding error. It has
        no rows if the whole design has full rank, since every subset then has.
    """

    subsets: Array
    width: Array
    factor: Array
    noise: Array

    def take(self, at: Array | slice) -> "Nodes":
        return Nodes(*(values[..., at] for values in self))

    def batches(self) -> Iterator["Nodes"]:
        count = len(self.subsets)
        parts = min(-(-self.factor.size // BATCH_CELLS), count)
        for i in range(parts):
            yield self.take(slice(count * i // parts, count * (i + 1) // parts))


class Level(NamedTuple):
    """The choice of one term, which is the ``bit`` of a subset and has ``width`` columns.

    Of the terms that are decided before it, it ``needs`` some, and is ``needed_by`` others.
    """

    bit: int
    width: int
    needs: int
    needed_by: int


class Branches(NamedTuple):
    """The children of some nodes: first of those at ``leaving``, then of those at ``taking``."""

    leaving: Array | slice
    taking: Array | slice
    children: Nodes


@dataclass(frozen=True, eq=False)
class Tree:
    """The tree of some subsets, on columns of length 1.

    Attributes
    ----------
    order
        The design's columns, in the order in which they are decided: the kept ones first.
    factor, lengths, sizes
        As :func:`unit_factor` gives them, for the columns in that order and then y.
    root
        The one node that has taken the kept columns.
    """

    levels: tuple[Level, ...]
    order: Array
    factor: Array
    lengths: Array
    sizes: Array
    root: Nodes

    @classmethod
    def of(cls, subsets: Subsets, T: Array, intercept: bool) -> Self:
        """From the factor ``T`` of [1 X y]."""
        kept, free = subsets.kept, subsets.free
        order = np.array([j for term in (*kept, *free) for j in term.columns], dtype=int)
        T = triangle(T[:, np.r_[: int(intercept), order + intercept, -1]])
        factor, lengths, sizes = unit_factor(T, intercept)
        deficient = len(order) > 0 and undetermined(T[:-1, :-1]).size > 0
        noise = RANK_TOLERANCE * sizes[: len(order) if deficient else 0, None]
        empty = Nodes(np.zeros(1, dtype="<u4"), np.zeros(1, dtype=int), factor[..., None], noise)
        full_rank, root = _take(empty, 0, sum(len(term.columns) for term in kept))
        if not full_rank.all():
            raise ImproperPosteriorError(
                f"The kept terms {listing([term.name for term in kept])} are collinear in these "
                "rows, so no subset can be weighed. Keep fewer."
            )
        levels = tuple(
            Level(
                subsets.bits([term]),
                len(term.columns),
                subsets.bits(other for other in free[:i] if other.factors < term.factors),
                subsets.bits(other for other in free[:i] if other.factors > term.factors),
            )
            for i, term in enumerate(free)
        )
        return cls(levels, order, factor, lengths, sizes, root)

    def unexplained(self, leaves: Nodes) -> Array:
        return unexplained(leaves.factor[0, 0], self.sizes[-1])

    def branch(self, nodes: Nodes, depth: int) -> Branches:
        """Leave out the next term and take it, wherever each is allowed and has full rank."""
        bit, w, needs, needed_by = self.levels[depth]
        leaving = _where(nodes.subsets & needed_by == 0)
        subsets, width, T, noise = nodes.take(leaving)
        without = Nodes(subsets, width, triangles(T[:, w:].copy()), noise[w:])
        full_rank, taken = _take(nodes, bit, w)
        taking = _where(full_rank & (nodes.subsets & needs == needs) & (w > 0))
        both = zip(without, taken.take(taking), strict=True)
        return Branches(leaving, taking, Nodes(*(np.concatenate(pair, axis=-1) for pair in both)))

    def leaves(self, nodes: Nodes | None = None, depth: int = 0) -> Iterator[Nodes]:
        """Every allowed subset of full rank, in batches."""
        nodes = self.root if nodes is None else nodes
        if depth == len(self.levels):
            yield nodes
            return
        for batch in self.branch(nodes, depth).children.batches():
            yield from self.leaves(batch, depth + 1)


def _where(marked: Array) -> Array | slice:
    """An index of the marked nodes, which copies nothing if that is all of them."""
    return slice(None) if marked.all() else np.flatnonzero(marked)


@np.errstate(all="ignore")
def _take(nodes: Nodes, bit: int, w: int) -> tuple[Array, Nodes]:
    """Whether the next w columns are independent of those before, and the nodes that take them."""
    T, noise, full_rank = nodes.factor, nodes.noise, np.ones(len(nodes.subsets), dtype=bool)
    for j in range(w if len(noise) else 0):
        full_rank &= np.abs(T[j, j]) > noise[0]
        # A later column loses a multiple of this one, and gains that multiple of its rounding.
        noise = np.hypot(noise[1:], noise[0] * T[j, j + 1 : -1] / T[j, j])
    return full_rank, Nodes(nodes.subsets | bit, nodes.width + w, T[w:, w:], noise)
