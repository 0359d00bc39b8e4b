"""The pass that reduces rows to their :class:`Moments`.

It factorises Z = √weight · [1, columns − shift] as TᵀT = ZᵀZ, by the cheapest route whose rounding
error is small:

1. The Gram matrix and Cholesky, whose error grows as the square of the condition number.
2. The same again on Z T⁻¹, which is nearly orthonormal (CholeskyQR2).
3. Householder QR, which is stable whatever the data. Small inputs go straight to it.

Sparse columns try route 1 and then ``projection.py`` before they are filled in.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import blas, lapack

from conjugant.core.types import Array, Matrix
from conjugant.inference.statistics.blocks import Blocks
from conjugant.inference.statistics.moments import Moments, Precisions
from conjugant.reading.arrays import is_sparse
from conjugant.reading.columns import is_unit

#: Up to about this many operations, the most accurate route is quick enough.
SMALL_WORK = 2**18
#: The largest condition numbers, of T with unit columns, for routes 1 and 2. Both keep 10 digits.
GRAM_LIMIT, TWO_PASS_LIMIT = 200, 1e6


def scan(parts: Sequence[Matrix], weights: Array, precisions: Array | None = None) -> Moments:
    """The moments of the columns of ``parts``, each (rows, k) and of any real dtype, uncopied.

    The last part holds the observations, whose ``precisions`` may differ from row to row.
    """
    if precisions is not None:
        weighted, plain = scan(parts, weights * precisions), scan(parts[-1:], weights)
        own = Precisions(weighted.n, np.sum(weights * np.log(precisions)), plain)
        return Moments(plain.n, weighted.mean, weighted.root, precisions=own)
    m = sum(part.shape[1] for part in parts)
    n = np.asarray(len(weights) if is_unit(weights) else weights.sum(), float)[()]
    if not n:
        return Moments.empty(m)
    rows = Blocks(parts, weights)
    small = max(len(weights), m) * (m + 1) * (m + 16) <= SMALL_WORK
    T = rows.householder() if small else _factorise(rows)
    return Moments(n, rows.shift + T[0, 1:] / T[0, 0], T[1:, 1:])


def condition(T: Array) -> float:
    """The condition number of a triangular matrix: |T⁻¹| by Frobenius, once T has unit columns."""
    size = np.hypot.reduce(T, initial=0.0)
    if np.count_nonzero(size) < len(size):
        return np.inf
    inverse, singular = lapack.dtrtri(T / size, overwrite_c=True)
    kappa = blas.dnrm2(inverse.ravel("K"))
    return np.inf if singular or math.isnan(kappa) else kappa


def _cholesky(gram: Array) -> tuple[Array, float]:
    """The factor and its condition number, which is inf if any square is out of range or NaN."""
    T, failed = lapack.dpotrf(gram)
    diagonal = np.diag(gram)
    in_range = diagonal.min() > 1e-280 and diagonal.max() < 1e280
    return T, condition(T) if in_range and not failed else np.inf


def _factorise_sparse(rows: Blocks) -> Array | None:
    """The factor, or None if the columns must be filled in."""
    from conjugant.inference.statistics import projection  # which loads scipy.sparse

    gram = rows.sparse_gram()
    T, kappa = _cholesky(gram)
    if kappa <= GRAM_LIMIT:
        T[0, 1:] -= T[0, 0] * rows.shift
        return T
    columns = projection.unshifted(rows)
    mostly_zero = np.diff(columns.indptr) <= rows.count / 2  # so centring would gain them little
    chosen, U = projection.independent_columns(gram, mostly_zero)
    # Even orthogonal columns have a condition number of √k by Frobenius, so the limit allows that.
    if not chosen.size or condition(U) > GRAM_LIMIT * math.sqrt(len(chosen)):
        return None
    return projection.project(rows, columns, chosen, U)


def _factorise(rows: Blocks) -> Array:
    if any(map(is_sparse, rows.parts)):
        T = _factorise_sparse(rows)
        if T is not None:
            return T
    T, kappa = _cholesky(rows.gram())
    if kappa <= GRAM_LIMIT:
        return T
    if kappa <= TWO_PASS_LIMIT:
        return _cholesky(rows.gram(lapack.dtrtri(T)[0]))[0] @ T
    return rows.householder()
