"""Priors that shrink the slopes toward zero on the data's own scale, and so are free of units.

Both are flat on the intercept and 1/σ² on σ². Models that share those two factors have evidences
that can be compared, since the arbitrary constants cancel.
"""

from dataclasses import dataclass

import numpy as np

from conjugant.core.types import Array
from conjugant.models.priors import DataFactor, LinearPrior, Prior, lower_root

#: Where Ridge looks for its strength, as a multiple of the number of rows.
STRENGTHS = np.logspace(-10, 6, 65)


def _on_slopes(root: Array, intercept: bool) -> LinearPrior:
    p = len(root) + intercept
    root = np.concatenate([np.zeros((p - 1, 1)), root], axis=1) if intercept else lower_root(root)
    return LinearPrior(root, np.zeros(p), 0.0, None)


@dataclass(frozen=True, eq=False, repr=False)
class GPrior(Prior):
    """Zellner's prior: slopes | σ² ~ Normal(0, ``g`` σ² (XᵀX)⁻¹), for centred X.

    It shrinks least squares by g / (1 + g). By default g is the number of rows, so that the
    prior carries the information of one.
    """

    g: float | None = None

    def __post_init__(self) -> None:
        if self.g is not None:
            self._real("g", positive=True)

    def settle(
        self, p: int, intercept: bool, data: DataFactor, sigma: float | None = None
    ) -> LinearPrior:
        n, T = data()
        slopes = slice(int(intercept), p)
        return _on_slopes(T[slopes, slopes] / np.sqrt(self.g or n or 1), intercept)


@dataclass(frozen=True, eq=False, repr=False)
class Ridge(Prior):
    """slopeⱼ | σ² ~ Normal(0, σ² / (``strength`` sⱼ²)), where sⱼ is the sd of column j.

    The posterior mean is ridge regression on standardised columns, with penalty ``strength``. By
    default that is chosen to maximise the evidence. Columns may be collinear or outnumber the rows.
    """

    strength: float | None = None

    def __post_init__(self) -> None:
        if self.strength is not None:
            self._real("strength", positive=True)

    def settle(
        self, p: int, intercept: bool, data: DataFactor, sigma: float | None = None
    ) -> LinearPrior:
        n, T = data()
        slopes, n = slice(int(intercept), p), n or 1
        spread, size = (np.hypot.reduce(T[rows, slopes], initial=0) for rows in (slopes, slice(p)))
        constant = spread <= 1e-13 * size  # it has no sd, so take its size, or else 1
        scale = np.where(constant, np.where(size > 0, size, np.sqrt(n)), spread) / np.sqrt(n)
        strength = self.strength
        if strength is None:
            R = np.where(constant, 0, T[slopes, slopes] / scale)
            strength = _best_strength(R, T[slopes, p], T[p, p] ** 2, n, n - intercept, sigma)
        return _on_slopes(np.diag(np.sqrt(strength) * scale), intercept)


def _best_strength(
    R: Array, r: Array, residual: float, n: float, df: float, sigma: float | None
) -> float:
    """The λ of greatest evidence. With R = U diag(s) Vᵀ, c = Uᵀr and hᵢ = λ / (λ + sᵢ²):

    2 log p(y) = Σ log hᵢ − df · log S + constant,  S = residual + Σ hᵢ cᵢ²

    With a known σ the second term is S / σ².
    """
    from scipy.optimize import brentq

    U, s, _ = np.linalg.svd(R)
    c2 = (U.T @ r) ** 2
    if not c2.any():
        return n

    def slope(strength: Array) -> Array:
        """The derivative of twice the log evidence in log λ."""
        h = strength / (strength + s2)
        rest, precision = 1 - h, df / (residual + h.dot(c2)) if sigma is None else sigma**-2
        return np.add.reduce(rest, -1) - (h * rest).dot(c2) * precision

    grid, s2 = n * STRENGTHS, s**2
    h = grid[:, None] / (grid[:, None] + s2)
    S, slopes = residual + h @ c2, slope(grid[:, None])
    best = np.argmax(np.log(h).sum(axis=1) - (df * np.log(S) if sigma is None else S / sigma**2))
    left = best if slopes[best] > 0 else best - 1
    if not (0 <= left < len(grid) - 1 and slopes[left] > 0 > slopes[left + 1]):
        return float(grid[best])
    return brentq(slope, grid[left], grid[left + 1], xtol=1e-300)
