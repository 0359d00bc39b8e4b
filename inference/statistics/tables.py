"""One pass over a dense or sparse matrix, for its totals or moments within classes of rows."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from conjugant.core.lazy import sparse
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Matrix
from conjugant.inference.statistics.counts import tally
from conjugant.reading.arrays import dense, is_sparse

BLOCK_CELLS = 2**18


def spans(start: int, stop: int, row_cells: float, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Runs of rows that each have about ``cells`` cells."""
    height = max(int(cells / max(row_cells, 1)), 1)
    return (slice(first, min(first + height, stop)) for first in range(start, stop, height))


def cut(X: Matrix, span: slice) -> Matrix:
    """A run of rows, as float64."""
    if not is_sparse(X):
        return np.asarray(X[span], dtype=float)
    if span.stop - span.start == X.shape[0]:
        return X.astype(float, copy=False)
    ends = X.indptr[span.start : span.stop + 1]
    stored = slice(ends[0], ends[-1])  # SciPy's own slicing would test each cell's column
    run = sparse.csr_array((len(ends) - 1, X.shape[1]))  # and its constructor would copy the views
    run.data = X.data[stored].astype(float, copy=False)
    run.indices, run.indptr = X.indices[stored], ends - ends[0]
    return run


def with_cells(X: "sparse.csr_array", cells: Array) -> "sparse.csr_array":
    """A sparse matrix with other values in the same places."""
    return sparse.csr_array((cells, X.indices, X.indptr), X.shape)


def split_gaps(X: Matrix) -> tuple[Matrix, Matrix]:
    """X with 0 for NaN, and a matrix that is true where NaN was."""
    if is_sparse(X):
        return with_cells(X, np.nan_to_num(X.data)), with_cells(X, np.isnan(X.data))
    gaps = np.isnan(X)
    return np.where(gaps, 0, X), gaps


def members(codes: Array, classes: int, weights: Array) -> "sparse.csc_array":
    """A matrix (classes, rows) with each row's weight in its own class."""
    return sparse.csc_array((weights, codes, np.arange(len(codes) + 1)), (classes, len(codes)))


def class_totals(X: Matrix, codes: Array, classes: int, weights: Array) -> Array:
    """Weighted sums (classes, columns) of X over the rows of each class."""
    if is_sparse(X):
        return _sparse_totals(X, codes, classes, weights)
    width = X.shape[1]

    def work(start: int, stop: int) -> Array:
        totals = np.zeros((classes, width))
        for span in spans(start, stop, width, max(BLOCK_CELLS // 2, 8 * totals.size)):
            totals += members(codes[span], classes, weights[span]) @ cut(X, span)
        return totals

    return reduce(np.add, over_rows(work, len(X), X.size))


def _sparse_totals(X: "sparse.csr_array", codes: Array, classes: int, weights: Array) -> Array:
    width = X.shape[1]
    if X.nnz + classes * width < BLOCK_CELLS:
        lengths = np.diff(X.indptr)
        keys = np.repeat(codes * width, lengths) + X.indices
        cells = tally(keys, classes * width, X.data * np.repeat(weights, lengths))
        return cells.reshape(classes, width)
    totals = np.zeros((classes, width))
    # Visit the rows in order of class, so that the totals being added to stay in cache. A class's
    # rows are then one long row with repeated columns, which SciPy adds up as it makes it dense.
    order = np.argsort(codes.astype(np.min_scalar_type(classes)), kind="stable")

    def work(start: int, stop: int) -> tuple[int, Array]:
        last = codes[order[stop - 1]]
        shared = np.zeros(width)  # the last class, which the next thread may have too
        for span in spans(start, stop, X.nnz / len(order), max(BLOCK_CELLS, 4 * width)):
            rows = order[span]
            part, labels = X[rows], codes[rows]
            values = part.data * np.repeat(weights[rows], np.diff(part.indptr))
            first, after = labels[0], labels[-1] + 1
            ends = part.indptr[np.searchsorted(labels, np.arange(first, after + 1))]
            sums = sparse.csr_array((values, part.indices, ends), (after - first, width)).toarray()
            if after > last:
                shared, sums = shared + sums[-1], sums[:-1]
            totals[first : first + len(sums)] += sums
        return last, shared

    for last, shared in over_rows(work, len(order), X.nnz) if len(order) else ():
        totals[last] += shared
    return totals


def pool(n1: Array, mean1: Array, n2: Array, mean2: Array) -> tuple[Array, Array, Array]:
    """The count and the mean of two sets of rows together, and the d in their scatter:

    S = S₁ + S₂ + d dᵀ,  d = √(n₁ n₂ / n) (mean₂ − mean₁)
    """
    n, step = n1 + n2, mean2 - mean1
    share = n2 / np.where(n > 0, n, 1)
    return n, mean1 + share * step, np.sqrt(n1 * share) * step


class ClassMoments(NamedTuple):
    """The weight, mean and sum of squared deviations of each (class, column)."""

    n: Array
    mean: Array
    scatter: Array

    def merge(self, other: "ClassMoments") -> "ClassMoments":
        n, mean, between = pool(self.n, self.mean, other.n, other.mean)
        return ClassMoments(n, mean, self.scatter + other.scatter + between**2)


def class_moments(
    X: Matrix, codes: Array, classes: int, weights: Array, complete: bool
) -> ClassMoments:
    """The moments of X within each class. Unless it is ``complete``, its NaNs are left out."""
    rows, width = X.shape

    def moments(span: slice) -> ClassMoments:
        values, member = dense(cut(X, span)), members(codes[span], classes, weights[span])
        if complete:
            n = np.bincount(codes[span], weights[span], classes)[:, None] * np.ones(width)
        else:
            values, gaps = split_gaps(values)
            n = member @ (1.0 - gaps)
        divisor = np.where(n > 0, n, 1)
        rough = member @ values / divisor
        residual = rough.take(codes[span], axis=0)
        np.subtract(values, residual, out=residual)
        if not complete:
            residual[gaps] = 0
        error = member @ residual / divisor
        scatter = member @ np.square(residual, out=residual) - n * error**2
        return ClassMoments(n, rough + error, np.maximum(scatter, 0))

    @np.errstate(over="ignore", invalid="ignore")  # the caller reports values too large to square
    def work(start: int, stop: int) -> ClassMoments:
        runs = spans(start, stop, width, max(BLOCK_CELLS // 4, 8 * classes * width))
        return reduce(ClassMoments.merge, map(moments, runs))

    if not rows:
        return ClassMoments(*np.zeros((3, classes, width)))
    return reduce(ClassMoments.merge, over_rows(work, rows, rows * width))
