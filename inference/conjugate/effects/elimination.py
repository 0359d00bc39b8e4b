"""Given their covariances, the effects are eliminated, which leaves a linear regression.

A factor's effects are L v, with v ~ Normal(0, σ² I). Each leading group has a Gaussian update:

    [Tⱼ L   I]       [Rⱼ  Fⱼ]      vⱼ | β ~ Normal(Rⱼ⁻¹ Fⱼ eⱼ, σ² (RⱼᵀRⱼ)⁻¹),  for eⱼ = Cⱼ [−β, 1]
    [  I    0]  =  Q [0   Gⱼ]      and the rows Gⱼ Cⱼ are left for β

Those rows, the rows within groups, and rows L⁻¹ for the prior of the other factors' effects, have a
triangular factor (r + 1, r + 1). Its last columns, for [X y], are the regression that is left.
It is computed by QR or, if the other factors have many effects, by Cholesky where that is accurate.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import lapack

from conjugant.core.lazy import sparse
from conjugant.core.types import Array
from conjugant.inference.conjugate.effects.reduction import Factor, Reduction
from conjugant.inference.conjugate.gaussian import Weights, update_weights
from conjugant.inference.distributions.triangular import invert_upper, log_det
from conjugant.inference.distributions.univariate import EPSILON
from conjugant.inference.statistics.moments import triangle

#: From this many effects of the other factors on, Cholesky's method is tried first.
MANY_EFFECTS = 32
#: The greatest rounding error, in nats of evidence, that it may have.
MOST_ROUNDING = 1e-6
#: About the most numbers in one array of a batch of nodes, and in all that is kept for later.
BATCH_CELLS, KEPT_CELLS = 2**19, 2**25


def batches(count: int, cells: int, most: int = BATCH_CELLS) -> Iterator[slice]:
    """Spans that cover ``count`` items, each of which takes ``cells`` numbers."""
    size = max(most // cells, 1)
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


def update_groups(T: Array, root: Array) -> Weights:
    """Rⱼ⁻¹Fⱼ, Rⱼ and Gⱼ, each (nodes, kinds, k, k), from T (kinds, k, k) and L (nodes, k, k)."""
    k = T.shape[-1]
    scaled = np.einsum("gij,njk->ngik", T, root, optimize=k > 1)
    data = np.concatenate([scaled, np.broadcast_to(np.eye(k), scaled.shape)], axis=-1)
    return update_weights(np.zeros((k, k)), np.eye(k), 0, data)


@dataclass(frozen=True, eq=False)
class Elimination:
    """``centre`` (m,) is taken from [X y] meanwhile, so that large offsets leave no rounding."""

    factors: Sequence[Factor]
    rows: Reduction
    centre: Array
    n: float

    @property
    def others(self) -> int:
        """The number of effects of the factors that do not lead."""
        return self.rows.others.shape[1]

    @property
    def width(self) -> int:
        """r + 1."""
        return self.rows.within.shape[1]

    @property
    def is_large(self) -> bool:
        return self.others >= MANY_EFFECTS

    @property
    def cost(self) -> int:
        """About how many numbers one node needs."""
        if self.is_large:
            return self.width**2 + self.rows.others.size
        return (self._shared[0][..., 0].size + self.width) * (self.width + 4 * self.rows.T.shape[1])

    def factor(self, roots: Sequence[Array]) -> tuple[Array, Array]:
        """The factor (nodes, r + 1, r + 1) for each factor's L (nodes, k, k), and −½ log |V|.

        σ² V is the covariance of y given w, so the second is the effects' part of the evidence.
        """
        spans = batches(len(roots[0]), self.cost)
        parts = [self._factor([root[span] for root in roots]) for span in spans]
        T, logs = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        T[..., self.others :] += T[..., [self.others]] * self.centre
        return T, logs

    def _factor(self, roots: Sequence[Array]) -> tuple[Array, Array]:
        groups = update_groups(self.rows.T, roots[0])
        G, precisions = groups.residual, [invert_upper(root.mT).mT for root in roots[1:]]
        if self.is_large:
            each = [self._by_cholesky(G[i], [U[i] for U in precisions]) for i in range(len(G))]
            T = each[0][None] if len(each) == 1 else np.stack(each)
        else:
            C, kind = self._shared
            T = self._by_qr(np.einsum("ngij,gjc->ngic", G[:, kind], C), precisions)
        logs = -log_det(groups.root) @ np.bincount(self.rows.kind)
        logs += sum(f.size * log_det(U) for f, U in zip(self.factors[1:], precisions, strict=True))
        return T, logs - log_det(T[:, : self.others, : self.others])

    def centred(self, rows: Array) -> Array:
        """Rows that end in [X y], less the intercept's column times the centre."""
        m, rows = len(self.centre), rows.copy()
        rows[..., -m:] -= rows[..., [-m]] * self.centre
        return rows

    @cached_property
    def between(self) -> Array:
        """The centred Cⱼ (groups, k, r + 1)."""
        rows = np.hstack([self.rows.others.toarray(), self.centred(self.rows.fixed)])
        return rows.reshape(len(self.rows.kind), -1, self.width)

    @cached_property
    def within(self) -> Array:
        """The centred W."""
        return self.centred(self.rows.within)

    @cached_property
    def _shared(self) -> tuple[Array, Array]:
        """Fewer Cⱼ that have the same sums of products within each kind, and their kinds."""
        C, kind, size = self.between, self.rows.kind, self.between[0].size
        counts = np.bincount(kind)
        members = np.split(np.argsort(kind, kind="stable"), np.cumsum(counts)[:-1])
        common, rare = np.flatnonzero(counts > size), counts[kind] <= size
        shared = [
            triangle(C[members[i]].reshape(-1, size)).reshape(-1, *C.shape[1:]) for i in common
        ]
        return np.concatenate([C[rare], *shared]), np.append(kind[rare], common.repeat(size))

    def _blocks(self) -> Iterator[tuple[Array, Array]]:
        """For each of the other factors, the rows and the columns of its groups' k × k blocks."""
        start = 0
        for factor in self.factors[1:]:
            at = start + np.arange(factor.effects).reshape(factor.size, -1)
            start += factor.effects
            yield at[:, :, None], at[:, None, :]

    def _by_qr(self, between: Array, precisions: Sequence[Array]) -> Array:
        prior = np.zeros((len(between), self.others, self.width))
        for (i, j), U in zip(self._blocks(), precisions, strict=True):
            prior[:, i, j] = U[:, None]
        return triangle(self.within, between.reshape(len(between), -1, self.width), prior)

    def _by_cholesky(self, G: Array, precisions: Sequence[Array]) -> Array:
        """One node. The rounding of a pivot is that of the diagonal from which it was taken."""
        gram = self._data_gram(G.tobytes()).copy(order="F")
        for at, U in zip(self._blocks(), precisions, strict=True):
            gram[at] += U.T @ U
        diagonal = gram.diagonal().copy()
        T, failed = lapack.dpotrf(gram, overwrite_a=True)
        rounding = EPSILON * diagonal / T.diagonal() ** 2
        if not failed and rounding[:-1].sum() + self.n * rounding[-1] < MOST_ROUNDING:
            return T
        between = (G[self.rows.kind] @ self.between)[None]
        return self._by_qr(between, [U[None] for U in precisions])[0]

    @cached_property
    def _data_gram(self) -> Callable[[bytes], Array]:
        """WᵀW + Σ (GⱼCⱼ)ᵀ GⱼCⱼ, kept for the other nodes that share the leading covariance."""
        rows, within, at = self.rows, np.asfortranarray(self.within.T @ self.within), self.others
        groups, fixed = np.arange(len(rows.kind) + 1), self.centred(rows.fixed)

        @lru_cache(KEPT_CELLS // within.size + 1)
        def gram(G: bytes) -> Array:
            blocks = np.frombuffer(G).reshape(rows.T.shape)[rows.kind]
            each = sparse.bsr_array((blocks, groups[:-1], groups)).tocsr()
            E, D, total = each @ rows.others, each @ fixed, within.copy(order="F")
            total[:at, :at] += _square(E)
            total[:, at:] += np.vstack([E.T @ D, D.T @ D])
            return total

        return gram


def _square(E: "sparse.csr_array") -> Array:
    """EᵀE of a sparse matrix. Dense arithmetic is some hundred times quicker for each product."""
    if E.size**2 * 200 > (E.shape[0] * E.shape[1]) ** 2:
        return (full := E.toarray()).T @ full
    return (E.T.tocsr() @ E).toarray().T
