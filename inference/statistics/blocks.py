"""The matrix Z = √weight · [1, columns − shift], which exists one cache-sized block at a time.

A block is two arrays: the widest part, contiguous in its source's own order so that copying it is
one flat loop, and the side, which has the 1 and the other columns.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from conjugant.core.threads import has_small_kernels, over_rows
from conjugant.core.types import Array, Matrix
from conjugant.inference.statistics.moments import triangle
from conjugant.inference.statistics.tables import cut, spans
from conjugant.reading.arrays import dense, is_sparse
from conjugant.reading.columns import is_unit

#: As large as a core's own cache allows, since threads wait for each other between blocks.
BLOCK_CELLS = 120_000
#: Narrow rows are handled this many at a time: NumPy's loops are slow on short runs, and BLAS is
#: fastest on products that are small enough to need no packing.
FOLD = 128

Block = tuple[Matrix, Array]


def rough_mean(sample: Array, weights: Array) -> Array:
    """The mean of some rows, which is exact on a constant column."""
    return sample[0] + (weights / np.add.reduce(weights)).dot(sample - sample[0])


def _folded(rows: Array) -> Array:
    """A view (folds, rows, columns). An odd number of rows is a single fold."""
    return rows.reshape(-1, len(rows) if len(rows) % FOLD else FOLD, rows.shape[1])


def _square(a: Array) -> Array:
    """aᵀa"""
    if not 1 < a.shape[1] <= (40 if has_small_kernels() else 6) or is_sparse(a):
        return dense(a.T.dot(a))  # unlike @, dot lets other threads run if the result is small
    # BLAS's symmetric product is slow on so few columns, and leaving one out avoids it.
    square = np.empty((a.shape[1],) * 2)
    folds = a[None] if a.flags.f_contiguous and a.shape[1] < 12 else _folded(a)
    products = (folds.mT @ folds[..., 1:]).reshape(len(folds), -1)
    square[:, 1:] = (np.ones(len(folds)) @ products).reshape(len(square), -1)
    square[1:, 0], square[0, 0] = square[0, 1:], a[:, 0] @ a[:, 0]
    return square


class Blocks:
    """Z for ``parts``, each (rows, k) and of any real dtype. Some weight must be positive."""

    def __init__(self, parts: Sequence[Matrix], weights: Array) -> None:
        self.parts, self.count = [part for part in parts if part.shape[1]], len(weights)
        self.weights = None if is_unit(weights) else weights
        widths = [part.shape[1] for part in self.parts]
        self.width = 1 + sum(widths)
        self.widest = widths.index(max(widths))
        self.left = 1 + sum(widths[: self.widest])
        self.right = self.left + widths[self.widest]
        some: Array | slice = slice(None, None, 1 + self.count // 256)
        if self.weights is not None and not self.weights[some].all():
            counted = np.flatnonzero(self.weights > 0)
            some = counted[:: 1 + len(counted) // 256]
        sample = np.concatenate([dense(part[some]) for part in self.parts], axis=1, dtype=float)
        with np.errstate(invalid="ignore"):  # an infinity is reported after the pass
            self.shift = rough_mean(sample, weights[some])
        self.shifts = [self.shift[a:b] for a, b in pairwise(accumulate([0, *widths]))]

    def gram(self, transform: Array | None = None) -> Array:
        """ZᵀZ, or the same for Z times ``transform``."""
        if transform is None:
            return self._gram(self._dense, self.count * self.width)

        def work(start: int, stop: int) -> Array:
            squares = (_square(self._whole(b) @ transform) for b in self._dense(start, stop))
            return reduce(np.add, squares)

        return reduce(np.add, over_rows(work, self.count, self.count * self.width))

    def sparse_gram(self) -> Array:
        """ZᵀZ without the shift, which would fill the matrix in."""
        return self._gram(self._sparse, 4 * sum(part.size for part in self.parts))

    def householder(self) -> Array:
        """The triangular factor of Z."""

        def work(start: int, stop: int) -> Array:
            T = np.zeros((0, self.width))
            for block in self._dense(start, stop):
                T = triangle(self._whole(block), T)
            return T

        factors = over_rows(work, self.count, self.count * self.width)
        return factors[0] if len(factors) == 1 else triangle(*factors)

    def _whole(self, block: Block) -> Array:
        main, side = block
        return np.hstack([side[:, : self.left], main, side[:, self.left :]])

    def _gram(self, blocks: Callable[[int, int], Iterator[Block]], cells: int) -> Array:
        inner = slice(self.left, self.right)
        outer = np.array([*range(self.left), *range(self.right, self.width)])

        @np.errstate(over="ignore", invalid="ignore")  # QR then takes over
        def work(start: int, stop: int) -> Array:
            total, cross, corner = np.zeros((self.width, self.width)), 0.0, 0.0
            for main, side in blocks(start, stop):
                total[inner, inner] += _square(main)
                cross += main.T.dot(side)
                corner += _square(side)
            total[inner, outer], total[outer, inner] = cross, np.transpose(cross)
            total[outer[:, None], outer] = corner
            return total

        return reduce(np.add, over_rows(work, self.count, cells))

    def _dense(self, start: int, stop: int) -> Iterator[Block]:
        cells = BLOCK_CELLS if self.width < 64 else BLOCK_CELLS * 0.55  # room for BLAS's own copy
        height = max(int(cells / self.width), min(4 * self.width, 2048))
        height = min(height - height % FOLD or height, stop - start)
        others = list(zip(self.parts, self.shifts, strict=True))
        source, shift = others.pop(self.widest)
        by_row = is_sparse(source) or abs(source.strides[0]) > abs(source.strides[1])
        tiled = np.tile(shift, (FOLD, 1)) if by_row and 1 < len(shift) < FOLD else shift
        mains = np.empty((height, len(shift)), order="C" if by_row else "F")
        sides = np.ones((height, self.width - len(shift)), order="F")
        for span in spans(start, stop, 1, height):
            rows, left = span.stop - span.start, 1
            main, side = mains[:rows], sides[:rows]
            by_fold = shift if rows % FOLD else tiled
            np.subtract(_folded(dense(source[span])), by_fold, out=_folded(main))
            for part, own in others:
                np.subtract(dense(part[span]), own, out=side[:, left : (left := left + len(own))])
            if self.weights is not None:
                root = np.sqrt(self.weights[span, None], out=side[:, :1])
                main *= root
                side[:, 1:] *= root
            yield main, side

    def _sparse(self, start: int, stop: int) -> Iterator[Block]:
        stored = sum(part.size for part in self.parts) / self.count
        for span in spans(start, stop, stored, max(BLOCK_CELLS, 2 * self.width**2)):
            others = [cut(part, span) for part in self.parts]
            main: Matrix = others.pop(self.widest)
            side = np.column_stack([np.ones(main.shape[0]), *map(dense, others)])
            if self.weights is not None:
                root = np.sqrt(self.weights[span, None])
                main, side = main.multiply(root) if is_sparse(main) else main * root, side * root
            yield main, side
