"""How well chains have mixed, for all parameters at once.

ArviZ's estimators are not used here, since they differ between the versions that we support.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import quietly

#: With this many chains, errors come from the differences between them, and they may be short.
MANY_CHAINS = 32
#: Fewer chains need this many draws each, to show their autocorrelation.
LEAST_LENGTH = 12
#: The chance that independent chains are taken for dependent ones.
FALSE_DEPENDENCE = 1e-5


class Mixing(NamedTuple):
    """Split R-hat, and the autocorrelation time: draws per effective draw. Both are (series,)."""

    r_hat: Array
    time: Array


@quietly
def mixing(series: Array) -> Mixing:
    """Diagnose series of shape (chain, draw, series), after splitting each chain in two.

    The time is Geyer's initial monotone sequence estimate. A constant series has inf for both.
    Many chains need not mix, if each is right: their time comes from the variance of their means.
    """
    if len(series) >= MANY_CHAINS:
        time = series.shape[1] * series.mean(axis=1).var(axis=0, ddof=1) / series.var(axis=(0, 1))
        return Mixing(*(np.where(np.isfinite(time), x, np.inf) for x in (1.0, time)))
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


def twins(values: Array) -> tuple[int, int] | None:
    """Two of the chains (chain, draw, k) that end in the very same draws. A nan equals nothing."""
    endings = values[:, -max(values.shape[1] // 2, 2) :]
    moving = np.flatnonzero((endings[:, 1:] != endings[:, :-1]).any(axis=(1, 2)))
    seen: dict[bytes, int] = {}
    for chain in moving:
        if np.isnan(endings[chain]).all(axis=1).mean() < 0.5:
            first = seen.setdefault(endings[chain].tobytes(), int(chain))
            if first != chain:
                return first, int(chain)
    return None


@quietly
def in_step(scores: Array, time: float) -> tuple[int, int] | None:
    """Two of a few chains (chain, draw, k) that move together, as those with one seed do."""
    chains, length, _ = scores.shape
    flat = (scores - scores.mean(axis=1, keepdims=True)).reshape(chains, -1)
    flat /= np.linalg.norm(flat, axis=1, keepdims=True)
    correlation = np.triu(np.abs(flat @ flat.T), 1)
    first, second = np.unravel_index(np.argmax(correlation), correlation.shape)
    limit = -special.ndtri(FALSE_DEPENDENCE / chains**2) * np.sqrt(max(time, 1) / length)
    return (int(first), int(second)) if correlation[first, second] > limit else None


@quietly
def follows_neighbour(scores: Array) -> bool:
    """Whether each of many chains (chain, draw, k) is correlated with the next."""
    centred = scores - scores.mean(axis=0)
    products = (centred[1:] * centred[:-1]).mean(axis=1)
    t = products.sum(axis=0) / np.sqrt((products**2).sum(axis=0))
    return bool(np.any(t > -special.ndtri(FALSE_DEPENDENCE / scores.shape[2])))
