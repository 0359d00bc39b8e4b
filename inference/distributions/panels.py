"""The quadrature that distributions and their comparisons share: Gauss-Legendre, on panels.

SciPy's adaptive rules see an integrand only at their nodes, so they can miss a narrow posterior.
Callers know where the mass is from its CDF, and end the panels there.
"""

import numpy as np
from numpy.polynomial import legendre

from conjugant.core.types import Array

_NODES, _WEIGHTS = legendre.leggauss(16)


def gauss_legendre(ends: Array) -> tuple[Array, Array]:
    """The nodes and weights for the panels between consecutive ``ends``."""
    half = np.diff(ends)[:, None] / 2
    return (ends[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
