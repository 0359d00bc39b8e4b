"""A QR factorisation that keeps sparse problems sparse.

Columns that share no row are orthogonal already, so one step of modified Gram-Schmidt removes them
all at once. Groups go in one step, a chain in about log(length) steps, and what is left when the
rows have filled in goes to Householder's QR. No matrix is squared.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from conjugant.core.errors import DataError
from conjugant.core.types import Array
from conjugant.inference.distributions.triangular import invert_upper, solve_upper
from conjugant.inference.programs.forms import MOST_COEFFICIENTS, one_per_row
from conjugant.inference.statistics.moments import triangle

#: The most Normal latents that may all be tied to one another.
MOST_DENSE_COLUMNS = 4096
_BLOCK_CELLS = 2**18


class SparseQR(NamedTuple):
    """For the rows A x ≈ t: the best x, and R and R⁻¹, where RᵀR = AᵀA.

    R is triangular in the order of elimination, with a positive diagonal.
    """

    location: Array
    root: sparse.csr_array
    inverse_root: sparse.csr_array


def _require(fits: bool, columns: int) -> None:
    if not fits:
        raise DataError(
            f"The program ties {columns:,} Normal latents too closely to one another: the limits "
            f"are {MOST_DENSE_COLUMNS:,} that are all tied, and {MOST_COEFFICIENTS:,} cells in "
            "their factor. Sample it with cj.nuts."
        )


def _unrelated(A: sparse.csr_array, columns: int) -> Array:
    """Columns of which no two share a row, preferring those with few neighbours.

    There are none if the ``columns`` that are left are better treated as dense.
    """
    lengths = np.diff(A.indptr)
    if columns <= 16 or np.square(lengths, dtype=float).sum() > A.shape[0] * columns**2 / 64:
        return np.zeros(0, dtype=int)
    pattern = sparse.csr_array((np.ones(A.nnz, bool), A.indices, A.indptr), A.shape)
    neighbours = pattern.T.tocsr() @ pattern
    degree = np.diff(neighbours.indptr)
    rank = degree + np.random.default_rng(0).permutation(len(degree)) / len(degree)
    present = np.flatnonzero(degree)
    least = np.minimum.reduceat(rank[neighbours.indices], neighbours.indptr[present])
    return present[rank[present] == least]


def _dense(A: sparse.csr_array, target: Array, columns: Array) -> tuple[Array, Array]:
    """R and Qᵀt for the ``columns`` that are left."""
    p = len(columns)
    _require(p <= MOST_DENSE_COLUMNS, p)
    A, height = A if p == A.shape[1] else A[:, columns], max(_BLOCK_CELLS // (p + 1), 4 * p)
    T = np.zeros((p + 1, p + 1))
    for start in range(0, len(target), height):
        span = slice(start, start + height)
        T = triangle(T, np.column_stack([A[span].toarray(), target[span]]))
    T = T[:p] * np.where(np.diag(T)[:p, None] < 0, -1, 1)
    return T[:, :p], T[:, p]


def factorise(rows: sparse.csr_array, target: Array) -> SparseQR:
    """The least-squares problem ``rows @ x ≈ target``. Its columns must be independent."""
    p = rows.shape[1]
    A, t, left, levels = rows, target, np.ones(p, bool), []
    while len(chosen := _unrelated(A, left.sum())):
        left[chosen] = False
        part = A[:, chosen]
        A = A @ sparse.diags_array(left.astype(float))
        norms = np.sqrt(part.power(2).sum(axis=0))
        Q = part @ sparse.diags_array(1 / norms)
        R, r = Q.T.tocsr() @ A, Q.T @ t
        _require(np.diff(R.indptr)[Q.indices].sum() <= MOST_COEFFICIENTS, p)
        A, t = A - Q @ R, t - Q @ r
        levels.append((chosen, norms, R, r))

    def place(columns: Array) -> sparse.csr_array:
        return one_per_row(np.ones(len(columns)), columns, p)

    location, root, inverse = np.zeros(p), sparse.csr_array((p, p)), sparse.csr_array((p, p))
    if len(last := np.flatnonzero(left)):
        R, r = _dense(A, t, last)
        location[last], E = solve_upper(R, r[:, None])[:, 0], place(last)
        root, inverse = ((E.T @ sparse.csr_array(M) @ E).tocsr() for M in (R, invert_upper(R)))
    for chosen, norms, R, r in reversed(levels):
        location[chosen], E = (r - R @ location) / norms, place(chosen)
        reach = np.diff(inverse.indptr)[R.indices].sum()
        _require(min(reach, len(chosen) * p) <= 16 * MOST_COEFFICIENTS, p)
        root = root + E.T @ (sparse.diags_array(norms) @ E + R)
        inverse = inverse + E.T @ (sparse.diags_array(1 / norms) @ (E - R @ inverse))
        _require(inverse.nnz <= MOST_COEFFICIENTS, p)
    # One correction restores the digits that rows of very different sizes cost one another.
    location += inverse @ (inverse.T @ (rows.T @ (target - rows @ location)))
    return SparseQR(location, root.tocsr(), inverse.tocsr())
