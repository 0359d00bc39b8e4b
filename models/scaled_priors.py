"""Priors that shrink the slopes toward zero on the data's own scale, and so are free of units.

Both are flat on the intercept and 1/σ² on σ². Models that share those two factors have evidences
that can be compared, since the arbitrary constants cancel. How strongly they shrink is learnt from
the data, under a prior from ``hyperpriors.py``, unless a number fixes it.
"""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array
from conjugant.models.hyperpriors import Hyperprior, UniformShare, ZellnerSiow
from conjugant.models.priors import DataFactor, LinearPrior, Prior, lower_root


def _on_slopes(root: Array, intercept: bool, hyperprior: Hyperprior | None = None) -> LinearPrior:
    slopes = len(root)
    root = np.concatenate([np.zeros((slopes, 1)), root], axis=1) if intercept else lower_root(root)
    return LinearPrior(
        root, np.zeros(slopes + intercept), 0.0, None, hyperprior if slopes else None
    )


@dataclass(frozen=True, eq=False, repr=False)
class GPrior(Prior):
    """Zellner's prior: slopes | σ² ~ Normal(0, ``g`` σ² (XᵀX)⁻¹), for centred X.

    It shrinks least squares by g / (1 + g).

    Parameters
    ----------
    g
        By default it is a site, with Zellner and Siow's prior InverseGamma(1/2, n ``scale``²/2).
    scale
        The scale of the Cauchy prior that this gives the slopes, in sds of the noise for one sd of
        a column.
    """

    g: float | None = None
    _: KW_ONLY
    scale: float = 1.0

    def __post_init__(self) -> None:
        self._real("scale", positive=True)
        if self.g is not None:
            self._real("g", positive=True)
            if self.scale != 1:
                raise DataError("scale is that of the prior on an unknown g: pass g or scale.")

    def settle(self, p: int, intercept: bool, data: DataFactor) -> LinearPrior:
        n, T = data()
        R = T[int(intercept) : p, int(intercept) : p]
        if self.g is None:
            return _on_slopes(R, intercept, ZellnerSiow(float(n or 1) * self.scale**2))
        return _on_slopes(R / np.sqrt(self.g), intercept)


@dataclass(frozen=True, eq=False, repr=False)
class Ridge(Prior):
    """slopeⱼ | σ² ~ Normal(0, σ² / (``strength`` sⱼ²)), where sⱼ is the sd of column j.

    Given the strength, the posterior mean is ridge regression on standardised columns with that
    penalty. Columns may be collinear or outnumber the rows.

    Parameters
    ----------
    strength
        By default it is a site, whose prior makes R² = p / (p + strength) uniform for p slopes.
    """

    strength: float | None = None

    def __post_init__(self) -> None:
        if self.strength is not None:
            self._real("strength", positive=True)

    def settle(self, p: int, intercept: bool, data: DataFactor) -> LinearPrior:
        n, T = data()
        slopes, n = slice(int(intercept), p), n or 1
        spread, size = (np.hypot.reduce(T[rows, slopes], initial=0) for rows in (slopes, slice(p)))
        constant = spread <= 1e-13 * size  # it has no sd, so take its size, or else 1
        root = np.diag(
            np.where(constant, np.where(size > 0, size, np.sqrt(n)), spread) / np.sqrt(n)
        )
        if self.strength is None:
            varying = max(int(np.count_nonzero(~constant)), 1)
            return _on_slopes(root, intercept, UniformShare(float(varying)))
        return _on_slopes(np.sqrt(self.strength) * root, intercept)
