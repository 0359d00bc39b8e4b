"""Coordinates φ on the real line for the covariance Σ of one factor's effects.

    unit Σ unitᵀ = σ² L Lᵀ

``unit`` makes the effects' columns orthonormal, so that L knows nothing of their units or zeros.
The coordinates are the logs of the lengths of L's rows, and then the atanh of each of its partial
correlations. The NUTS of the check uses the same coordinates, so it passes JAX as ``xp``.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from conjugant.core.types import Array
from conjugant.inference.distributions.triangular import log_det
from conjugant.inference.statistics.moments import triangle

if TYPE_CHECKING:
    from conjugant.reading.formula.bars import Grouping


@dataclass(frozen=True, eq=False)
class Covariance:
    """``unit`` (k, k) is lower triangular, and ``basis`` is its inverse. φ is (..., size)."""

    grouping: "Grouping"
    unit: Array
    basis: Array

    @property
    def k(self) -> int:
        return len(self.grouping.names)

    @property
    def size(self) -> int:
        return self.k + len(self.grouping.pairs)

    def root(self, phi: Array, xp: ModuleType = np) -> Array:
        """L (..., k, k). Along a row, each partial correlation takes its share of what is left."""
        pairs, rows = self.grouping.pairs, []
        for j in range(self.k):
            left, row = xp.exp(phi[..., j]), [xp.zeros_like(phi[..., j])] * self.k
            for i in range(j):
                if (i, j) in pairs:
                    t = phi[..., self.k + pairs.index((i, j))]
                    row[i], left = left * xp.tanh(t), left / xp.cosh(t)
            row[j] = left
            rows.append(xp.stack(row, axis=-1))
        return xp.stack(rows, axis=-2)

    def log_volume(self, phi: Array, xp: ModuleType = np) -> Array:
        """log |d(L Lᵀ) / dφ|."""
        blocks, pairs = self.grouping.blocks, self.grouping.pairs
        widths = np.repeat(blocks, blocks)
        later = np.repeat(np.cumsum(blocks), blocks) - np.arange(self.k)
        t = phi[..., self.k :]
        log_sech = np.log(2) - xp.logaddexp(t, -t)
        powers = later[[i for i, _ in pairs]]
        return phi[..., : self.k] @ (widths + 1.0) + log_sech @ powers + self.k * np.log(2)

    def log_prior(self, phi: Array) -> Array:
        """The log density of φ. For each block of k effects, with Ψ = L Lᵀ,

        p(Ψ) = Γₖ(k) / Γₖ(k/2)² · |Ψ|^(−1/2) |I + Ψ|^(−k)
        """
        root, logs = self.root(phi), self.log_volume(phi)
        for span, k in zip(self.grouping.spans, self.grouping.blocks, strict=True):
            L = root[..., span, span]
            logs = logs + special.multigammaln(k, k) - 2 * special.multigammaln(k / 2, k)
            logs -= log_det(L) + 2 * k * log_det(triangle(L.mT, np.eye(k)))
        return logs

    def parameters(self, phi: Array, xp: ModuleType = np) -> tuple[Array, Array]:
        """Each sd over σ (..., k), and each correlation (..., pairs), in the columns' own units."""
        root = self.basis @ self.root(phi, xp)
        ratios = xp.linalg.norm(root, axis=-1)
        i, j = np.array(self.grouping.pairs, dtype=int).reshape(-1, 2).T
        directions = root / ratios[..., None]
        return ratios, (directions[..., i, :] * directions[..., j, :]).sum(axis=-1)

    def coordinates(self, ratios: Array, correlations: Array) -> Array:
        """The inverse of :meth:`parameters`, for at most two correlated effects."""
        root = np.where(ratios > 0, ratios, np.nan)[..., None] * np.eye(self.k)
        for (i, j), rho in zip(self.grouping.pairs, correlations.T, strict=True):
            root[:, j, i], root[:, j, j] = ratios[:, j] * [rho, np.sqrt((1 - rho) * (1 + rho))]
            root[:, j] *= np.where(ratios[:, [j]] > 0, 1, np.nan)
        L = self.unit @ root
        angles = [np.arcsinh(L[:, j, i] / L[:, j, j]) for i, j in self.grouping.pairs]
        return np.column_stack([np.log(np.linalg.norm(L, axis=-1)), *angles])

    def log_slope(self, phi: Array, xp: ModuleType = np) -> Array:
        """log |d(sds over σ, correlations) / dφ|, by way of Σ/σ²."""
        widths = np.repeat(self.grouping.blocks, self.grouping.blocks) * 1.0
        to_own_units = xp.log(xp.diagonal(self.basis)) @ (widths + 1)
        from_parameters = xp.log(self.parameters(phi, xp)[0]) @ widths + self.k * np.log(2)
        return self.log_volume(phi, xp) + to_own_units - from_parameters
