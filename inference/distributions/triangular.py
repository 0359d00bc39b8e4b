"""Linear algebra on triangular factors, with any leading axes."""

import numpy as np
from scipy.linalg import blas, lapack

from conjugant.core.types import Array

LOG_2PI = np.log(2 * np.pi)
#: NumPy's solver has a cost for each matrix, and does not know that it is triangular. So a batch of
#: tiny ones is solved all at once, and a batch of large ones one by one.
TINY, LARGE = 3, 24


def solve_upper(R: Array, B: Array) -> Array:
    """R⁻¹B by back substitution, for upper-triangular R (..., p, p) and B (..., p, k)."""
    if R.ndim == B.ndim == 2:
        return blas.dtrsm(1.0, R, B)
    if R.ndim == B.ndim == 3 and len(R) == len(B) > 0 and R.shape[-1] >= LARGE:
        return np.stack([solve_upper(*pair) for pair in zip(R, B, strict=True)])
    if not 0 < (p := R.shape[-1]) <= TINY:
        return np.linalg.solve(R, B)
    rows: dict[int, Array] = {}
    for i in reversed(range(p)):
        known = sum(R[..., i, j, None] * row for j, row in rows.items())
        rows[i] = (B[..., i, :] - known) / R[..., i, i, None]
    return np.stack([rows[i] for i in range(p)], axis=-2)


def invert_upper(R: Array) -> Array:
    """R⁻¹ of upper-triangular matrices (..., p, p)."""
    if R.shape[-1] == 1:
        return 1 / R
    if R.ndim == 2:
        return lapack.dtrtri(R)[0]
    if R.size and R.shape[-1] >= LARGE:
        return np.stack([invert_upper(each) for each in R])
    return solve_upper(R, np.eye(R.shape[-1]))


def log_det(R: Array) -> Array:
    """log |det R| of triangular matrices (..., p, p)."""
    return np.log(np.abs(R.diagonal(0, -2, -1))).sum(axis=-1)


def apply(matrix: Array, vectors: Array) -> Array:
    """Matrices (..., p, p) times vectors (draws..., ..., p)."""
    if matrix.ndim == 2:
        return vectors @ matrix.T
    return np.einsum("...ij,...j->...i", matrix, vectors)
