"""Special functions, in forms that keep their digits where the arguments are large."""

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers


def stirling_error(x: Numbers) -> Array:
    """log Γ(x) less Stirling's approximation to it."""
    direct = special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    y = 1 / np.maximum(x, 100)
    return np.where(x < 100, direct, y / 12 * (1 - y * y / 30 * (1 - y * y * 2 / 7)))


def log_rising(a: Numbers, n: Numbers) -> Array:
    """log Γ(a + n) − log Γ(a), which for a whole n is log a (a + 1) … (a + n − 1)."""
    if np.max(a, initial=0) < 1000:
        return special.gammaln(a + n) - special.gammaln(a)
    leading = (a - 0.5) * np.log1p(n / a) + n * (np.log(a + n) - 1)
    return leading + (stirling_error(a + n) - stirling_error(a))
