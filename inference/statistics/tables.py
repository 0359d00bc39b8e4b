"""Totals of a dense or sparse matrix within classes of its rows."""

from collections.abc import Iterator

import numpy as np

from conjugant.inference.parallel import over_rows
from conjugant.models.lazy import sparse
from conjugant.models.reading.arrays import all_finite, is_sparse
from conjugant.models.reading.columns import is_unit
from conjugant.models.types import Array

BLOCK_CELLS = 2**18


def row_blocks(
    X: Array, start: int, stop: int, cells: int = BLOCK_CELLS
) -> Iterator[tuple[slice, Array, Array | None]]:
    """Runs of rows: their span, their values as float64 with 0 for NaN, and 1 where NaN was."""
    height = max(cells * X.shape[0] // max(X.size, 1), 1)
    for first in range(start, stop, height):
        span = slice(first, last := min(first + height, stop))
        stored = slice(X.indptr[first], X.indptr[last]) if is_sparse(X) else span
        values = np.asarray((X.data if is_sparse(X) else X)[stored], dtype=float)
        parts = [values] if all_finite(values) else [np.nan_to_num(values), np.isnan(values) * 1.0]
        if is_sparse(X):  # views, where SciPy's own slicing would copy
            layout = X.indices[stored], X.indptr[first : last + 1] - X.indptr[first]
            parts = [sparse.csr_array((v, *layout), (last - first, X.shape[1])) for v in parts]
        yield span, parts[0], parts[1] if len(parts) > 1 else None


def class_totals(X: Array, codes: Array, classes: int, weights: Array) -> tuple[Array, Array]:
    """Weighted sums (classes, columns) of X over the rows of each class, and of its NaNs."""
    width = X.shape[1]

    def totals(block: Array, span: slice) -> Array:
        if not is_sparse(block):
            members = weights[span], codes[span], np.arange(len(block) + 1)
            return sparse.csc_array(members, (classes, len(block))) @ block
        lengths = np.diff(block.indptr)
        keys = np.repeat(codes[span] * width, lengths)
        keys += block.indices
        values = block.data if is_unit(weights) else block.data * np.repeat(weights[span], lengths)
        return np.bincount(keys, values, classes * width).reshape(classes, width)

    def work(start: int, stop: int) -> tuple[Array, Array]:
        present, absent = np.zeros((classes, width)), 0.0
        for span, values, gaps in row_blocks(X, start, stop, max(BLOCK_CELLS, 2 * classes * width)):
            present += totals(values, span)
            absent = absent if gaps is None else absent + totals(gaps, span)
        return present, absent

    present, absent = zip(*over_rows(work, X.shape[0], X.size), strict=True)
    return sum(present[1:], present[0]), sum(absent)
