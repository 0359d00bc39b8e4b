"""How well chains have mixed, for all parameters at once.

ArviZ's estimators are not used here, since they differ between the versions that we support.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import quietly


class Mixing(NamedTuple):
    """Split R-hat, and the autocorrelation time: draws per effective draw. Both are (series,)."""

    r_hat: Array
    time: Array


@quietly
def mixing(series: Array) -> Mixing:
    """Diagnose series of shape (chain, draw, series), after splitting each chain in two.

    The time is Geyer's initial monotone sequence estimate. A constant series has inf for both.
    """
    chains, n = 2 * series.shape[0], series.shape[1] // 2
    halves = np.moveaxis(series[:, : 2 * n].reshape(chains, n, -1), -1, 0)
    means = halves.mean(axis=2)
    size = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(halves - means[..., None], size)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), size)[:, :n] / n
    within = covariance[:, :1] * n / (n - 1)
    variance = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    correlation = 1 - (within - covariance) / variance
    pairs = correlation[:, : n - 1 : 2] + correlation[:, 1:n:2]
    time = 2 * np.maximum(np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1) - 1
    stuck = (np.ptp(halves, axis=2) == 0).any(axis=1)
    return Mixing(*(np.where(stuck, np.inf, x) for x in (np.sqrt(variance / within)[:, 0], time)))
