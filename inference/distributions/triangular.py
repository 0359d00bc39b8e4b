"""Linear algebra on triangular factors, with any leading axes."""

import numpy as np
from scipy.linalg import blas, lapack

from conjugant.core.types import Array

LOG_2PI = np.log(2 * np.pi)


def solve_upper(R: Array, B: Array) -> Array:
    """R⁻¹B by back substitution, for upper-triangular R (..., p, p) and B (..., p, k)."""
    if R.ndim == B.ndim == 2:
        return blas.dtrsm(1.0, R, B)
    return B / R if R.shape[-1] == 1 else np.linalg.solve(R, B)


def invert_upper(R: Array) -> Array:
    """R⁻¹ of upper-triangular matrices (..., p, p)."""
    if R.shape[-1] == 1:
        return 1 / R
    return lapack.dtrtri(R)[0] if R.ndim == 2 else np.linalg.inv(R)


def log_det(R: Array) -> Array:
    """log |det R| of triangular matrices (..., p, p)."""
    return np.log(np.abs(R.diagonal(0, -2, -1))).sum(axis=-1)


def apply(matrix: Array, vectors: Array) -> Array:
    """Matrices (..., p, p) times vectors (draws..., ..., p)."""
    if matrix.ndim == 2:
        return vectors @ matrix.T
    return np.einsum("...ij,...j->...i", matrix, vectors)
