"""The QR factorisations of many sparse least-squares problems A x ≈ t that share one pattern.

This is the multifrontal method. A front is the dense matrix of all the rows that touch some
columns, its pivots. The first rows of its triangular factor are rows of R, and the others pass to a
later front. The order is worked out once, and fronts of one shape are factorised together.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array

#: The most numbers that the fronts of one problem may have.
MOST_CELLS = 2**22
#: A column that keeps less of its length than this, once the earlier are removed, is all rounding.
LEAST_PIVOT = 1e-12


class Block(NamedTuple):
    """Dense rows over some columns and then the target. ``cells`` are the positions of its entries.

    Position 0 holds a zero. ``row`` is one of the original rows that have gone into the block.
    """

    columns: tuple[int, ...]
    cells: Array
    row: int


class Fronts(NamedTuple):
    """Fronts of one shape.

    Attributes
    ----------
    columns, cells
        Shapes (fronts, k), with the pivots first, and (fronts, rows, k + 1).
    left
        The positions at which the rows that are left over are put, (fronts, rows, rest + 1).
    covariance, inherited
        The positions of the covariance of each front's columns, (fronts, k, k), and of that of the
        columns after its pivots, within the later front that takes its rows.
    """

    pivots: int
    columns: Array
    cells: Array
    left: Array
    covariance: Array
    inherited: Array


class Pattern:
    """The order of elimination of p columns, for ``blocks`` whose entries take ``size`` positions.

    Attributes
    ----------
    residuals, residual_rows
        The positions of the residuals that are left at the end, and an original row for each.
    """

    def __init__(self, blocks: list[Block], p: int, size: int) -> None:
        self.p, self.size, self.covariance_size, self.work = p, size, 0, 0
        self.groups: list[Fronts] = []
        self._blocks = list(blocks)
        self._inherited: dict[int, Array] = {}
        self._touching: dict[int, set[int]] = {column: set() for column in range(p)}
        for i, block in enumerate(blocks):
            for column in block.columns:
                self._touching[column].add(i)
        while self._touching:
            shapes = defaultdict(list)
            for pivots, rest, members in list(self._next_level()):
                height = sum(len(self._blocks[i].cells) for i in members)
                shapes[len(pivots), len(rest), height].append((pivots + rest, members))
            self.groups += [self._eliminate(*shape, fronts) for shape, fronts in shapes.items()]
        ends = [block for block in self._blocks if not block.columns and len(block.cells)]
        self.residuals = np.array([block.cells[0, 0] for block in ends], int)
        self.residual_rows = np.array([block.row for block in ends], int)

    def _next_level(self) -> Iterator[tuple[list[int], list[int], set[int]]]:
        """Fronts that share no row, from the columns that have the fewest neighbours."""
        near = {
            column: {column}.union(*(self._blocks[i].columns for i in blocks))
            for column, blocks in self._touching.items()
        }
        most, taken = 2 * min(map(len, near.values())), set[int]()
        for column in sorted(near, key=lambda column: len(near[column])):
            if len(near[column]) <= most and taken.isdisjoint(self._touching[column]):
                pivots = sorted(other for other in near[column] if near[other] <= near[column])
                members = set[int]().union(*(self._touching[pivot] for pivot in pivots))
                if taken.isdisjoint(members):
                    taken |= members
                    yield pivots, sorted(near[column].difference(pivots)), members

    def _eliminate(
        self, pivots: int, rest: int, height: int, fronts: list[tuple[list[int], set[int]]]
    ) -> Fronts:
        n, k, height = len(fronts), pivots + rest, max(height, pivots)
        self.work += n * height * (k + 1)
        if self.work > MOST_CELLS:
            raise DataError(
                f"The program ties {self.p:,} Normal latents too closely to one another: their "
                f"factor may take at most {MOST_CELLS:,} cells at a node. Sample it with cj.nuts."
            )
        cells = np.zeros((n, height, k + 1), int)
        shape = n, min(height, k + 1) - pivots, rest + 1
        left = self.size + np.arange(np.prod(shape)).reshape(shape)
        covariance = self.covariance_size + np.arange(n * k * k).reshape(n, k, k)
        self.size, self.covariance_size = self.size + left.size, self.covariance_size + n * k * k
        inherited = np.zeros((n, rest, rest), int)
        for f, (columns, members) in enumerate(fronts):
            place, top, row = {column: j for j, column in enumerate(columns)}, 0, -1
            for i in sorted(members):
                own, entries, row = self._blocks[i]
                at = [place[column] for column in own]
                cells[f, top : top + len(entries)][:, [*at, k]] = entries
                top += len(entries)
                if i in self._inherited:
                    self._inherited[i][...] = covariance[f][np.ix_(at, at)]
                for column in own:
                    self._touching[column].discard(i)
            for column in columns[:pivots]:
                del self._touching[column]
            for column in columns[pivots:]:
                self._touching[column].add(len(self._blocks))
            self._inherited[len(self._blocks)] = inherited[f]
            self._blocks.append(Block(tuple(columns[pivots:]), left[f], row))
        table = np.array([columns for columns, _ in fronts])
        return Fronts(pivots, table, cells, left, covariance, inherited)


class Factor:
    """R, with RᵀR = AᵀA, and the best x, for each of n problems.

    ``entries`` (n, size) are those of the blocks, and ``lengths`` (n, p) those of A's columns.

    Attributes
    ----------
    diagonal
        R's, (n, p). It is nan in a problem whose columns are not independent, to rounding.
    residuals
        Those of the pattern, (n, residuals).
    """

    def __init__(self, pattern: Pattern, entries: Array, lengths: Array) -> None:
        n, self.pattern = len(entries), pattern
        values = np.empty((n, pattern.size))
        values[:, : entries.shape[1]] = entries
        self.diagonal = np.empty((n, pattern.p))
        self._rows: list[Array] = []
        for fronts in pattern.groups:
            q, front = fronts.pivots, values[:, fronts.cells]
            if front.shape[2] > 1:
                # Householder's method loses the light rows of a matrix unless the heavy come first.
                order = np.argsort(-np.abs(front[..., :q]).max(axis=-1), axis=-1)
                front = np.asarray(
                    np.linalg.qr(np.take_along_axis(front, order[..., None], -2), "r")
                )
            values[:, fronts.left] = front[..., q:, q:]
            diagonal = front[..., :q, :q].diagonal(0, -2, -1)
            self.diagonal[:, fronts.columns[:, :q]] = np.abs(diagonal)
            self._rows.append(front[..., :q, :] * np.sign(diagonal)[..., None])
        self.residuals = values[:, pattern.residuals]
        self.diagonal[~np.all(self.diagonal > LEAST_PIVOT * lengths, axis=1)] = np.nan

    def _parts(self) -> Iterator[tuple[Fronts, Array, Array, Array, Array, Array]]:
        """For each group: its pivots and its other columns, R on each of those, and Qᵀt."""
        for fronts, R in zip(self.pattern.groups, self._rows, strict=True):
            q, columns = fronts.pivots, fronts.columns
            yield fronts, columns[:, :q], columns[:, q:], R[..., :q], R[..., q:-1], R[..., -1:]

    def solve(self, z: Array) -> Array:
        """The x (n, p, m) with R (x − best) = z."""
        x = np.empty(z.shape)
        for _, pivots, rest, own, others, target in reversed(list(self._parts())):
            x[:, pivots] = _solve(own, target + z[:, pivots] - others @ x[:, rest])
        return x

    def standardise(self, x: Array) -> Array:
        """R (x − best), for x (n, p, m)."""
        z = np.empty(x.shape)
        for _, pivots, rest, own, others, target in self._parts():
            z[:, pivots] = own @ x[:, pivots] + others @ x[:, rest] - target
        return z

    def variances(self) -> Array:
        """The diagonal (n, p) of (RᵀR)⁻¹, from the covariance of each front's columns in turn."""
        n = len(self.diagonal)
        known, result = np.empty((n, self.pattern.covariance_size)), np.empty((n, self.pattern.p))
        for fronts, pivots, _, own, others, _ in reversed(list(self._parts())):
            # x[pivots] = inverse z + slope x[rest], for a z that is independent of x[rest].
            q, at = fronts.pivots, fronts.covariance
            inverse = _solve(own, np.broadcast_to(np.eye(q), own.shape))
            slope, among_rest = -inverse @ others, known[:, fronts.inherited]
            between = slope @ among_rest
            among_pivots = inverse @ inverse.mT + between @ slope.mT
            known[:, at[:, :q, :q]], known[:, at[:, q:, q:]] = among_pivots, among_rest
            known[:, at[:, :q, q:]], known[:, at[:, q:, :q]] = between, between.mT
            result[:, pivots] = among_pivots.diagonal(0, -2, -1)
        return result

    def variances_of(self, combinations: Array) -> Array:
        """The variance (n, m) of each of the linear ``combinations`` (n, p, m), which are lost."""
        total = np.zeros(combinations.shape[::2])
        for _, pivots, rest, own, others, _ in self._parts():
            inverse = _solve(own, np.broadcast_to(np.eye(own.shape[-1]), own.shape))
            u = inverse.mT @ combinations[:, pivots]
            np.subtract.at(combinations.swapaxes(0, 1), rest, np.moveaxis(others.mT @ u, 0, 2))
            total += np.square(u).sum(axis=(1, 2))
        return total


def _solve(upper: Array, b: Array) -> Array:
    if upper.shape[-1] == 1:
        return b / upper
    singular = np.any(upper.diagonal(0, -2, -1) == 0, axis=-1)[..., None, None]
    return np.linalg.solve(np.where(singular, np.nan, upper), b)
