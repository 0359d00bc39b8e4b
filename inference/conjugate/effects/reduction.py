"""The rows of a mixed model, split once into those between and those within groups.

The factor with the most effects leads. All the other unknowns, β = [the other factors' effects, w],
have r columns, which with y make r + 1. Rotating the rows of each leading group j leaves

    k rows between:   [Tⱼ  Cⱼ]      which alone say anything of its k effects
    rows within:      [0   W ]      which all the groups share

Nothing here depends on the covariances. Later steps only add the two parts and never subtract
them, so they keep their digits however far the groups are spread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from conjugant.core.lazy import sparse
from conjugant.core.types import Array
from conjugant.inference.conjugate.effects.covariances import Covariance
from conjugant.inference.distributions.repeats import distinct
from conjugant.inference.statistics.cells import ROUNDING, Cells, absorb, factor_of
from conjugant.inference.statistics.moments import triangle


class Factor(NamedTuple):
    """A grouping factor with ``size`` groups, and the ``group`` of each cell."""

    covariance: Covariance
    group: Array
    size: int

    @property
    def effects(self) -> int:
        return self.size * self.covariance.k

    def columns(self, cells: Cells) -> Array:
        """Z (rows, k) on the cells' rows, in the units of the covariance."""
        return cells.rows[:, self.covariance.grouping.columns] @ self.covariance.basis

    def of_rows(self, cells: Cells) -> Array:
        """The group of each of the cells' rows."""
        return self.group.repeat(cells.top.shape[1])


def by_group(Z: Array, group: Array, size: int) -> "sparse.csr_array":
    """Z (rows, k) with k columns for each of ``size`` groups, of which a row fills its own."""
    rows, k = Z.shape
    cells = Z.ravel(), (group[:, None] * k + np.arange(k)).ravel(), np.arange(rows + 1) * k
    return sparse.csr_array(cells, shape=(rows, size * k))


def fixed_columns(cells: Cells, intercept: bool) -> tuple[Array, Array]:
    """[X y] with its intercept: on the cells' rows, and within the cells."""
    first, k = int(intercept), cells.top.shape[1]
    return np.delete(cells.rows, np.s_[first:k], axis=1), np.pad(cells.within, ((0, 0), (first, 0)))


@dataclass(frozen=True, eq=False)
class Reduction:
    """The rows between and within the leading groups.

    Attributes
    ----------
    T, kind
        The distinct Tⱼ (kinds, k, k), and which of them each group has. Groups of one size are of
        one kind, if they have intercepts alone.
    others, fixed
        The Cⱼ, end to end: their sparse columns for the other factors, and those for [X y].
    within
        W (rows, r + 1). Its rows are independent, so there are fewer where columns vanish.
    exact
        Whether the effects and the weights can fit y exactly.
    """

    T: Array
    kind: Array
    others: "sparse.csr_array"
    fixed: Array
    within: Array
    exact: bool

    @classmethod
    def of(cls, cells: Cells, factors: Sequence[Factor], intercept: bool) -> Self:
        lead, *rest = factors
        (D, within), k, group = (
            fixed_columns(cells, intercept),
            lead.covariance.k,
            lead.of_rows(cells),
        )
        columns = np.concatenate([lead.columns(cells).T, D.T])
        top = absorb(columns, k, group, lead.size)
        left, others = columns[k:].T, sparse.csr_array((lead.effects, 0))
        upper = np.zeros((0, D.shape[1]))
        if rest:
            Q = by_group(columns[:k].T, group, lead.size)
            each = [by_group(f.columns(cells), f.of_rows(cells), f.size) for f in rest]
            Z = sparse.hstack(each, format="csr")
            others = Q.T.tocsr() @ Z
            upper, left = _project(left, Z, Q, others)
        sizes = np.hypot(np.hypot.reduce(within, initial=0), np.linalg.norm(D, axis=0))
        lower, exact = _independent_rows(triangle(factor_of(left.T), within), sizes)
        one_of_each, kind = distinct(*top[:, :, :k].reshape(lead.size, -1).T)
        W = np.vstack([upper, np.pad(lower, ((0, 0), (others.shape[1], 0)))])
        fixed = top[:, :, k:].reshape(lead.effects, -1)
        return cls(top[one_of_each, :, :k], kind, others, fixed, W, exact)

    @property
    def rank(self) -> int:
        """How many rows the effects and the weights can fit exactly, whatever their y."""
        between = np.count_nonzero(self.T.diagonal(0, 1, 2), axis=1)[self.kind].sum()
        return between + len(self.within) - (not self.exact)


def _project(
    left: Array, Z: "sparse.csr_array", Q: "sparse.csr_array", C: "sparse.csr_array"
) -> tuple[Array, Array]:
    """The rows of W that the other factors' columns Z have, and what they leave of ``left``.

    Within the leading groups those columns are Z − Q C. Some combinations vanish there, as all of
    them do if the factors are nested, so Cholesky's method pivots, and stops at the rank.
    """
    gram = (Z.T @ Z).toarray()
    size = np.sqrt(gram.diagonal())
    size[size == 0] = 1
    gram -= (C.T @ C).toarray()
    gram /= size
    gram /= size[:, None]
    root, order, rank, _ = lapack.dpstrf(gram.T, tol=1e-11, overwrite_a=True)
    rank = np.count_nonzero(root.diagonal()[:rank] ** 2 > 1e-11)  # LAPACK takes any first pivot
    order = order - 1
    root = np.triu(root[:rank]) * size[order]
    square, chosen = np.asfortranarray(root[:, :rank]), order[:rank]
    parts, weights = np.zeros((rank, left.shape[1])), np.zeros((len(size), left.shape[1]))
    for _ in range(2 if rank else 0):  # the second pass mends the rounding of the first
        part = solve_triangular(square, (Z.T @ left - C.T @ (Q.T @ left))[chosen], trans="T")
        weights[chosen] = solve_triangular(square, part)
        parts, left = parts + part, left - (Z @ weights - Q @ (C @ weights))
    return np.hstack([root[:, np.argsort(order)], parts]), left


def _independent_rows(T: Array, sizes: Array) -> tuple[Array, bool]:
    """A factor of [X y] without the rows that are only rounding, and whether X explains y."""
    sizes = np.where(sizes > 0, sizes, 1)
    T = np.where(np.hypot.reduce(T, initial=0) > ROUNDING * sizes, T, 0)
    U, singular, _ = np.linalg.svd(T / sizes)
    rank = np.count_nonzero(singular > ROUNDING)
    exact = np.linalg.matrix_rank((T / sizes)[:, :-1], tol=ROUNDING) >= rank
    return U[:, :rank].T @ T, bool(exact)
