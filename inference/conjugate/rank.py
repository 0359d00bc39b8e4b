"""Designs that do not determine their weights: detecting them, and the minimum-norm solution."""

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.conjugate.gaussian import solve_upper
from conjugant.inference.statistics.scan import condition

#: With unit columns, a direction this much weaker than the strongest is rounding error.
#: NIST's Filip, the hardest full-rank design in common use, is at 2e-10.
RANK_TOLERANCE = 1e-13


def _decompose(R: Array) -> tuple[Array, Array, Array, Array, int]:
    size = np.abs(R).max(axis=0)
    size[size == 0] = 1
    U, s, Vt = np.linalg.svd(R / size)
    return U, s, Vt, size, int((s > RANK_TOLERANCE * s[0]).sum())


def undetermined(R: Array) -> Array:
    """The positions of the weights that take part in a linear dependence among R's columns."""
    if condition(R) * RANK_TOLERANCE * len(R) < 0.1:
        return np.zeros(0, dtype=int)
    _, _, Vt, _, rank = _decompose(R)
    return np.flatnonzero(np.linalg.norm(Vt[rank:], axis=0) > 1e-6)


def least_squares(T: Array) -> tuple[Array, Array]:
    """From the factor of [X y], the shortest w that minimises |y − Xw|², and that minimum."""
    R, r, s = T[:-1, :-1], T[:-1, -1], T[-1, -1]
    if not undetermined(R).size:
        return solve_upper(R, r[:, None])[:, 0], s**2
    U, singular, Vt, size, rank = _decompose(R)
    projected = U.T @ r
    # The solutions are the w with Aᵀw = c. The shortest lies in the span of A = QS.
    A, c = (Vt[:rank] * size).T, projected[:rank] / singular[:rank]
    order = np.argsort(-size)  # Householder QR keeps its accuracy if the large rows come first
    Q, S = np.linalg.qr(A[order])
    w = np.empty(len(R))
    w[order] = Q @ np.linalg.solve(S.T, c)
    return w, s**2 + (projected[rank:] ** 2).sum()
