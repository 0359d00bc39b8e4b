"""The threaded, blocked pass that reduces rows to their :class:`Moments`.

It factorises Z = √weight · [1, columns − shift] as TᵀT = ZᵀZ, a cache-sized block at a time, by
the cheapest route whose rounding error is small:

1. The Gram matrix and Cholesky, whose error grows as the square of the condition number.
2. The same again on Z T⁻¹, which is nearly orthonormal (CholeskyQR2).
3. Householder QR, which is stable whatever the data. Small inputs go straight to it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import blas, lapack

from conjugant.inference.statistics.moments import Moments, triangle
from conjugant.models.lazy import sparse
from conjugant.models.parallel import BLOCK_CELLS, has_small_kernels, over_rows
from conjugant.models.reading.arrays import dense, is_sparse
from conjugant.models.reading.columns import is_unit
from conjugant.models.types import Array

SMALL_CELLS = 2**12
#: The largest condition numbers, of T with unit columns, for routes 1 and 2. Both keep 10 digits.
GRAM_LIMIT, TWO_PASS_LIMIT = 200, 1e6


def scan(parts: Sequence[Array], weights: Array) -> Moments:
    """The moments of the columns of ``parts``, each (rows, k) and of any real dtype, uncopied."""
    rows = _Rows(parts, weights)
    if not rows.n:
        return Moments.empty(rows.width - 1)
    T = rows.householder() if rows.cells <= SMALL_CELLS else _factorise(rows)
    return Moments(rows.n, rows.shift + T[0, 1:] / T[0, 0], T[1:, 1:])


def condition(T: Array) -> float:
    """The condition number of a triangular matrix: |T⁻¹| by Frobenius, once T has unit columns."""
    size = np.sqrt(np.einsum("ij,ij->j", T, T))
    if not (size.min() > 1e-140 and size.max() < 1e140):  # else squares overflow or vanish
        size = np.abs(T).max(axis=0)
    if not size.all():
        return np.inf
    inverse, singular = lapack.dtrtri(T / size, overwrite_c=True)
    kappa = blas.dnrm2(inverse.ravel("K"))
    return np.inf if singular or np.isnan(kappa) else kappa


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
        some: Array = slice(None, None, 1 + self.count // 256)
        if self.weights is not None:
            counted = np.flatnonzero(self.weights)
            some = counted[:: 1 + len(counted) // 256]
        sample = np.concatenate([dense(part[some]) for part in self.parts], axis=1, dtype=float)
        share = np.ones(len(sample)) if self.weights is None else self.weights[some]
        return sample[0] + (share / share.sum()) @ (sample - sample[0])  # exact on a constant

    def blocks(self, start: int, stop: int) -> Iterator[Array]:
        height = min(max(BLOCK_CELLS // self.width, min(4 * self.width, 2048)), stop - start)
        widest = max(self.parts, key=lambda part: part.shape[1])
        by_row = is_sparse(widest) or abs(widest.strides[0]) > abs(widest.strides[1])
        buffer = np.empty((height, self.width), order="C" if by_row and self.width > 12 else "F")
        for first in range(start, stop, height):
            span = slice(first, min(first + height, stop))
            block, left = buffer[: span.stop - first], 0
            if first == start or self.weights is not None:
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
        """The upper triangle of ZᵀZ, or of the same for Z times ``transform``."""

        def work(start: int, stop: int) -> Array:
            total = np.zeros((self.width, self.width))
            with np.errstate(over="ignore", invalid="ignore"):  # QR then takes over
                for block in self.blocks(start, stop):
                    Z = block if transform is None else block @ transform
                    if self.width > (12 if has_small_kernels() else 4):
                        total += Z.T @ Z
                    else:  # BLAS's symmetric product is slow on so few columns
                        total[:, 1:] += Z.T @ Z[:, 1:]
                        total[0, 0] += Z[:, 0] @ Z[:, 0]
            return total

        return sum(over_rows(work, self.count, self.cells))

    def sparse_gram(self) -> Array:
        """ZᵀZ without the shift, which would fill the matrix in."""

        def work(start: int, stop: int) -> Array:
            parts = [np.ones((stop - start, 1))]
            parts += [part[start:stop].astype(float, copy=False) for part in self.parts]
            if self.weights is not None:
                root = sparse.diags_array(np.sqrt(self.weights[start:stop]))
                parts = [root @ part for part in parts]
            return np.block([[dense(a.T @ b) for b in parts] for a in parts])

        return sum(over_rows(work, self.count, sum(part.size for part in self.parts)))

    def householder(self) -> Array:
        def work(start: int, stop: int) -> Array:
            T = np.zeros((0, self.width))
            for block in self.blocks(start, stop):
                T = triangle(block, T)
            return T

        factors = over_rows(work, self.count, self.cells)
        return factors[0] if len(factors) == 1 else triangle(*factors)
