"""The moments of the values of a series beside their lags."""

import numpy as np
from scipy.linalg import lapack

from conjugant.core.types import Array
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.scan import GRAM_LIMIT, condition, scan
from conjugant.reading.columns import is_unit
from conjugant.reading.time.lags import Points, Regressors

#: Values in a block that stays in cache, and the fewest for which lagged products pay.
BLOCK, LEAST = 2**13, 2**11


def lagged_moments(points: Points, regressors: Regressors) -> Moments:
    """The moments of the complete rows, in the layout of ``regressors`` with every season."""
    parts, weights, complete = regressors.windows(points, intercept=False)
    if complete is not None and not complete.all():
        weights = weights * complete
    if points.precisions is not None:
        return scan(parts, weights, points.last_precisions(len(weights)))
    plain = len(parts) == 2 and regressors.reach == len(regressors.lags) > 0 and is_unit(weights)
    if plain and len(weights) > LEAST + 8 * regressors.reach:
        return _from_products(points.values, regressors.reach) or scan(parts, weights)
    return scan(parts, weights)


@np.errstate(over="ignore", invalid="ignore")
def _from_products(y: Array, d: int) -> Moments | None:
    """The moments of [lags 1…d, y] in d + 1 products of the series, or None if digits are lost.

    Each lag is the one before it moved by a step, so with Gᵢⱼ = Σₜ yₜ₋ᵢ yₜ₋ⱼ over t = d…n−1,

        Gᵢ₊₁,ⱼ₊₁ = Gᵢⱼ + y[d−1−i] y[d−1−j] − y[n−1−i] y[n−1−j]
    """
    n, shift = len(y), y[:: 1 + len(y) // 256].mean()
    products, total = np.zeros(d + 1), 0.0
    for start in range(d, n, BLOCK):
        block = y[start - d : start + BLOCK] - shift
        products += np.correlate(block, block[d:])
        total += block[d:].sum()
    gained, lost = y[:d][::-1] - shift, y[-d:][::-1] - shift
    G = np.empty((d + 2, d + 2))  # of [1, y, lag 1, ..., lag d]
    G[0, :2] = n - d, total
    G[0, 2:] = total + np.cumsum(gained - lost)
    G[1, 1:] = products[::-1]
    for i in range(d):
        G[i + 2, i + 2 :] = G[i + 1, i + 1 : -1] + gained[i] * gained[i:] - lost[i] * lost[i:]
    squares = np.diag(G)[1:]
    if (
        not 1e-280 < squares.max() / 2 < squares.min() < 1e280
    ):  # out of range, or a few end values dominate
        return None
    order = [0, *range(2, d + 2), 1]
    T, failed = lapack.dpotrf((np.triu(G) + np.triu(G, 1).T)[np.ix_(order, order)])
    if failed or condition(T) > GRAM_LIMIT:
        return None
    return Moments(np.array(n - d, float), shift + T[0, 1:] / T[0, 0], T[1:, 1:])
