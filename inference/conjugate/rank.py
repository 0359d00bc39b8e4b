"""Designs that do not determine their weights: detecting them, and the minimum-norm solution."""

from typing import NamedTuple, Self

import numpy as np

from conjugant.core.types import Array, Matrix
from conjugant.inference.distributions.triangular import solve_upper
from conjugant.inference.statistics.scan import condition

#: With unit columns, a direction this much weaker than the strongest is rounding error.
#: NIST's Filip, the hardest full-rank design in common use, is at 2e-10.
RANK_TOLERANCE = 1e-13


def _decompose(R: Array) -> tuple[Array, Array, Array, Array, int]:
    size = np.abs(R).max(axis=0)
    size[size == 0] = 1
    U, s, Vt = np.linalg.svd(R / size)
    return U, s, Vt, size, int((s > RANK_TOLERANCE * s[0]).sum())


class OpenDirections(NamedTuple):
    """The directions of the weights about which some rows say nothing.

    Attributes
    ----------
    basis
        Orthonormal rows (directions, p), for columns that are divided by their ``size`` (p,).
    """

    basis: Array
    size: Array

    @classmethod
    def of(cls, R: Array) -> Self:
        """From a triangular factor of the rows."""
        if condition(R) * RANK_TOLERANCE * len(R) < 0.1:
            return cls(np.zeros((0, len(R))), np.ones(len(R)))
        _, _, Vt, size, rank = _decompose(R)
        return cls(Vt[rank:], size)

    @property
    def weights(self) -> Array:
        """The positions of the weights that take part in them."""
        return np.flatnonzero(np.linalg.norm(self.basis, axis=0) > 1e-6)

    @property
    def rows(self) -> Array:
        """Rows that would determine them, and say nothing else."""
        return self.basis * self.size

    def first_reached(self, X: Matrix, intercept: bool) -> tuple[int, Array] | None:
        """The first row of X with a part along them, and the weights of that part."""
        directions = (self.basis / self.size).T
        constant = directions[0] if intercept else 0.0
        parts = X @ directions[intercept:] + constant
        lengths = abs(X) @ (1 / self.size[intercept:]) + intercept / self.size[0]
        reached = np.linalg.norm(parts, axis=1) > 1e-8 * lengths
        if not reached.any():
            return None
        row = int(np.argmax(reached))
        shares = np.abs(parts[row] @ self.basis)
        return row, np.flatnonzero(shares > 1e-6 * shares.max())


def undetermined(R: Array) -> Array:
    """The positions of the weights that take part in a linear dependence among R's columns."""
    return OpenDirections.of(R).weights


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
