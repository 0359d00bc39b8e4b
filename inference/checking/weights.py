"""The weights of draws from importance sampling or SMC."""

import numpy as np
from scipy import special

from conjugant.core.types import Array

#: Past this Pareto shape the weights have no variance, so a weighted mean has no standard error.
MOST_SHAPE = 0.5
#: The tail is harmless while no draw has more than this many times the weight of a typical one.
HARMLESS = 5


def effective_size(weights: Array) -> float:
    """(Σ w)² / Σ w²: the number of equal weights whose mean is as precise."""
    return float(weights.sum() ** 2 / (weights @ weights))


def tail_shape(weights: Array) -> float:
    """The shape k of a generalised Pareto fit to the largest weights, or 0 if none is large.

    With θ = −k/σ, the best k for the excesses x is the mean of log(1 − θx). Zhang and Stephens's
    estimate of θ is its mean over a grid, weighted by the profile likelihood.
    """
    size, ordered = effective_size(weights), np.sort(weights)
    m = int(min(3 * np.sqrt(len(weights)), size / 3))
    x = ordered[len(weights) - m :] - ordered[-m - 1]
    x = x[x > 1e-9 * ordered[-1]]
    if ordered[-1] * size < HARMLESS * weights.sum() or len(x) < 10:
        return 0.0
    grid = np.arange(1, 41) - 0.5
    theta = 1 / x[-1] + (1 - np.sqrt(len(grid) / grid)) / (3 * x[len(x) // 4])
    theta = theta[theta != 0]
    k = np.log1p(-np.outer(theta, x)).mean(axis=1)
    best = special.softmax(len(x) * (np.log(-theta / k) - k - 1)) @ theta
    return float(np.log1p(-best * x).mean())


def resample(weights: Array) -> Array:
    """As many positions as there are weights, in order, each about as often as its weight says."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, (np.arange(len(edges)) + 0.5) / len(edges) * edges[-1])
