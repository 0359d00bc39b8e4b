"""The threaded, blocked pass that reduces rows to their :class:`Moments`.

It factorises Z = √weight · [1, columns − shift] as TᵀT = ZᵀZ, a cache-sized block at a time, by
the cheapest route whose rounding error is small:

1. The Gram matrix and Cholesky, whose error grows as the square of the condition number.
2. The same again on Z T⁻¹, which is nearly orthonormal (CholeskyQR2).
3. Householder QR, which is stable whatever the data. Small inputs go straight to it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import lapack

from conjugant.inference.parallel import over_rows
from conjugant.inference.statistics.moments import Moments, triangle
from conjugant.models.lazy import sparse
from conjugant.models.reading.arrays import dense, is_sparse
from conjugant.models.reading.columns import is_unit
from conjugant.models.types import Array

BLOCK_CELLS = 2**16
SMALL_CELLS = 2**12
#: The largest condition numbers, of T with unit columns, for routes 1 and 2. Both keep 10 digits.
GRAM_LIMIT, TWO_PASS_LIMIT = 1e3, 1e6


def scan(parts: Sequence[Array], weights: Array) -> Moments:
    """The moments of the columns of ``parts``, each (rows, k) and of any real dtype, uncopied."""
    rows = _Rows(parts, weights)
    if not rows.n:
        return Moments.empty(rows.width - 1)
    T = rows.householder() if rows.cells <= SMALL_CELLS else _factorise(rows)
    return Moments(rows.n, rows.shift + T[0, 1:] / T[0, 0], T[1:, 1:])


def condition(T: Array) -> float:
    """An estimate of the condition number of a triangular matrix, with unit columns."""
    size = np.sqrt(np.einsum("ij,ij->j", T, T))
    if not (size.min() > 1e-140 and size.max() < 1e140):  # else squares overflow or vanish
        size = np.abs(T).max(axis=0)
    inverse = lapack.dtrcon(T / size)[0] if size.all() else 0.0
    return 1 / inverse if inverse > 0 else np.inf


def _cholesky(gram: Array) -> tuple[Array, float]:
    T, failed = lapack.dpotrf(gram)
    diagonal = np.diag(gram)
    in_range = diagonal.min() > 1e-280 and diagonal.max() < 1e280
    return T, condition(T) if in_range and not failed else np.inf


def _factorise(rows: "_Rows") -> Array:
    if any(map(is_sparse, rows.parts)):
        T, kappa = _cholesky(rows.sparse_gram())
        if kappa <= GRAM_LIMIT:
            T[0, 1:] -= T[0, 0] * rows.shift
            return T
    T, kappa = _cholesky(rows.gram())
    if kappa <= GRAM_LIMIT:
        return T
    if kappa <= TWO_PASS_LIMIT:
        return _cholesky(rows.gram(lapack.dtrtri(T)[0]))[0] @ T
    return rows.householder()


class _Rows:
    """The matrix Z, which exists one block at a time."""

    def __init__(self, parts: Sequence[Array], weights: Array) -> None:
        self.parts, self.count = parts, len(weights)
        self.weights = None if is_unit(weights) else weights
        self.n = np.float64(self.count if self.weights is None else weights.sum())
        self.width = 1 + sum(part.shape[1] for part in parts)
        self.cells = self.count * self.width
        if self.n:
            self.shift = self._rough_mean()

    def _rough_mean(self) -> Array:
        if self.weights is None:
            some: Array = slice(None, None, 1 + self.count // 256)
            share = None
        else:
            counted = np.flatnonzero(self.weights)
            some = counted[:: 1 + len(counted) // 256]
            share = self.weights[some]
        sample = np.concatenate([dense(part[some]) for part in self.parts], axis=1, dtype=float)
        share = np.ones(len(sample)) if share is None else share
        return sample[0] + (share / share.sum()) @ (sample - sample[0])  # exact on a constant

    def blocks(self, start: int, stop: int) -> Iterator[Array]:
        height = min(max(BLOCK_CELLS // self.width, min(4 * self.width, 2048)), stop - start)
        widest = max(self.parts, key=lambda part: part.shape[1])
        by_row = is_sparse(widest) or abs(widest.strides[0]) > abs(widest.strides[1])
        buffer = np.empty((height, self.width), order="C" if by_row and self.width > 12 else "F")
        for first in range(start, stop, height):
            span = slice(first, min(first + height, stop))
            block, left = buffer[: span.stop - first], 0
            block[:, 0] = 1
            for part in self.parts:
                right = left + part.shape[1]
                out = block[:, 1 + left : 1 + right]
                np.subtract(dense(part[span]), self.shift[left:right], out=out)
                left = right
            if self.weights is not None:
                block *= np.sqrt(self.weights[span])[:, None]
            yield block

    def gram(self, transform: Array | None = None) -> Array:
        def work(start: int, stop: int) -> Array:
            total = np.zeros((self.width, self.width))
            with np.errstate(over="ignore", invalid="ignore"):  # QR then takes over
                for block in self.blocks(start, stop):
                    Z = block if transform is None else block @ transform
                    total += Z.T @ Z
            return total

        return sum(over_rows(work, self.count, self.cells))

    def sparse_gram(self) -> Array:
        """ZᵀZ without the shift, which would fill the matrix in."""

        def work(start: int, stop: int) -> Array:
            parts = [np.ones((stop - start, 1)), *(part[start:stop] for part in self.parts)]
            Z = sparse.hstack([sparse.csr_array(part, dtype=float) for part in parts], "csr")
            weighted = Z if self.weights is None else Z.multiply(self.weights[start:stop, None])
            return (Z.T @ weighted).toarray()

        return sum(over_rows(work, self.count, sum(part.size for part in self.parts)))

    def householder(self) -> Array:
        def work(start: int, stop: int) -> Array:
            T = np.zeros((0, self.width))
            for block in self.blocks(start, stop):
                T = triangle(block, T)
            return T

        factors = over_rows(work, self.count, self.cells)
        return factors[0] if len(factors) == 1 else triangle(*factors)
