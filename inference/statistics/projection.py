"""The triangular factor of a sparse Z that is ill conditioned, without filling Z in.

Z's columns are split into S, sparse and far from dependent, and the few others, W. Only S goes
through its Gram matrix. W is projected on S, and what is left of it is factorised by QR:

    UᵀU = SᵀS,   W = SB + E with SᵀE = 0,   RᵀR = EᵀE,   [S W] = Q [[U, UB], [0, R]]
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, lapack

from conjugant.core.types import Array
from conjugant.inference.statistics.blocks import BLOCK_CELLS, Blocks
from conjugant.inference.statistics.moments import triangle
from conjugant.inference.statistics.tables import cut, spans
from conjugant.reading.arrays import dense

#: A column stays out of S if the others there leave less than this share of its squared length.
LEAST_PIVOT = 1e-4


def independent_columns(gram: Array, candidates: Array) -> tuple[Array, Array]:
    """The positions of S among the ``candidates``, and its factor U, by pivoted Cholesky."""
    size = np.sqrt(gram.diagonal())
    candidates = np.flatnonzero(candidates & (size > 1e-140) & (size < 1e140))
    if not candidates.size:
        return candidates, np.zeros((0, 0))
    unit = gram[np.ix_(candidates, candidates)] / size[candidates] / size[candidates, None]
    U, pivots, rank, _ = lapack.dpstrf(unit.T, tol=LEAST_PIVOT, overwrite_a=True)
    chosen = candidates[pivots[:rank] - 1]
    return chosen, np.triu(U[:rank, :rank]) * size[chosen]


def unshifted(rows: Blocks) -> sparse.csc_array:
    """[1, columns], without the weights."""
    parts = [np.ones((rows.count, 1)), *rows.parts]
    return sparse.hstack([sparse.csc_array(part, dtype=float) for part in parts], format="csc")


@np.errstate(over="ignore", invalid="ignore")  # an infinity is reported after the pass
def project(rows: Blocks, columns: sparse.csc_array, chosen: Array, U: Array) -> Array:
    """The factor of Z, from its :func:`unshifted` columns, the positions of S, and U."""
    others = np.setdiff1d(np.flatnonzero(np.diff(columns.indptr)), chosen)  # but the empty ones
    root = np.ones(rows.count) if rows.weights is None else np.sqrt(rows.weights)
    S = sparse.csr_array(sparse.diags_array(root) @ columns[:, chosen])
    W, shift = columns[:, others].tocsr(), np.append(0, rows.shift)

    def residuals(B: Array) -> Iterator[tuple[sparse.csr_array, Array]]:
        for span in spans(0, rows.count, len(others), max(BLOCK_CELLS, 4 * len(others) ** 2)):
            block = cut(S, span)
            yield block, (dense(cut(W, span)) - shift[others]) * root[span, None] - block @ B

    # B ← B + (SᵀS)⁻¹ Sᵀ(W − SB). The second step corrects the rounding errors of the first.
    B = np.zeros((len(chosen), len(others)))
    for _ in range(2):
        B += cho_solve((U, False), sum(s.T @ e for s, e in residuals(B)), check_finite=False)
    R = np.zeros((0, len(others)))
    for _, E in residuals(B):
        R = triangle(E, R)

    rank, M = len(chosen), np.zeros((rows.width, rows.width))
    M[:rank, chosen], M[:rank, others], M[rank : rank + len(R), others] = U, U @ B, R
    T = triangle(M)
    T[0, chosen] -= T[0, 0] * shift[chosen]
    return T
