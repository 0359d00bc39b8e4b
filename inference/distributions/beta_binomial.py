"""The tails of a beta-binomial count K, of heads in n flips of a coin with θ ~ Beta(a, b).

With few flips they are sums over a table of outcomes. With many, they are integrals: a flip is a
head if a uniform draw is below θ. The (k + 1)th least of n such draws is U ~ Beta(k + 1, n − k), so

    P(K ≤ k) = P(θ < U)

Every argument is a vector. The work goes in blocks, so its memory is that of the arguments.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from conjugant.core.threads import BLOCK_CELLS
from conjugant.core.types import Array
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.distributions.panels import gauss_legendre
from conjugant.inference.distributions.roots import first_whole

#: Past this many flips, a table costs more than the integrals.
MOST_TABULATED = 10_000
#: Panels out to 45 standard deviations, where even an exponential tail has ended.
_NODES, _WEIGHTS = gauss_legendre(np.sinh(np.linspace(-4.5, 4.5, 9)))


def _blocks(n: Array) -> Iterator[Array]:
    """The positions of entries, in blocks with much the same number of flips."""
    width = np.where(n > MOST_TABULATED, 0, 2 ** np.ceil(np.log2(n + 1)))
    for size in np.unique(width):
        chosen = np.flatnonzero(width == size)
        height = int(BLOCK_CELLS // (size or len(_NODES)))
        yield from np.split(chosen, range(height, len(chosen), height))


def _masses(n: Array, a: Array, b: Array) -> Array:
    """The table (entries, outcomes), from the ratio of each mass to the one before."""
    k, n, a, b = np.arange(n.max()), n[:, None], a[:, None], b[:, None]
    ratios = np.where(k < n, (n - k) * (a + k) / ((k + 1) * (b + (n - k - 1))), 0)
    logs = np.pad(np.cumsum(np.log(ratios), axis=1), [(0, 0), (1, 0)])
    masses = np.exp(logs - logs.max(axis=1, keepdims=True))
    return masses / masses.sum(axis=1, keepdims=True)


def _integral(n: Array, a: Array, b: Array, k: Array, upper: bool) -> Array:
    """The smaller tail is the narrower variable's density times the other's tail, integrated.

    That product has its mass where the posterior of θ given k heads has, however far out k is.
    """
    n, a, b, k = n[:, None], a[:, None], b[:, None], k[:, None]
    centre, scale = Beta(a + k + 1, b + (n - k))._line_bulk()
    theta, order = np.array([a, b]), np.array([k + 1, n - k])
    over_theta = 1 / a + 1 / b < 1 / (k + 1) + 1 / (n - k)
    narrow, wide = np.where(over_theta, theta, order), np.where(over_theta, order, theta)
    upper_is_smaller = (k + 1) / (n - k) > a / b
    # The mass of a Beta above t is that of its mirror image below −t.
    below, t = upper_is_smaller == over_theta, centre + scale * _NODES
    tails = Beta(*np.where(below, wide, wide[::-1]))._line_cdf(np.where(below, t, -t))
    smaller = (scale * np.exp(Beta(*narrow)._line_log_prob(t)) * tails) @ _WEIGHTS
    return np.where(upper_is_smaller[:, 0] == upper, smaller, 1 - smaller)


def _by_blocks(work: Callable[..., Array], n: Array, *others: Array) -> Array:
    result = np.empty(len(n))
    for at in _blocks(n):
        result[at] = work(n[at], *(values[at] for values in others))
    return result


def tail(n: Array, a: Array, b: Array, k: Array, upper: bool) -> Array:
    """P(K ≤ k), or P(K > k), for whole k from 0 to n − 1."""

    def work(n: Array, a: Array, b: Array, k: Array) -> Array:
        if n.max() > MOST_TABULATED:
            return _integral(n, a, b, k, upper)
        masses = _masses(n, a, b)
        return masses.sum(axis=1, where=(np.arange(masses.shape[1]) > k[:, None]) == upper)

    return _by_blocks(work, n, a, b, k)


def quantile(n: Array, a: Array, b: Array, q: Array) -> Array:
    """The least k for which P(K ≤ k) reaches q."""

    def work(n: Array, a: Array, b: Array, q: Array) -> Array:
        if n.max() <= MOST_TABULATED:
            return np.minimum((_masses(n, a, b).cumsum(axis=1) < q[:, None]).sum(axis=1), n)
        shrink = (n - 1) / (n + a + b)  # K / n has the variance of a Beta with smaller shapes
        guess = np.nan_to_num(n * special.betaincinv(a * shrink, b * shrink, q)).astype(int)

        def reached(k: Array) -> Array:
            return (k >= n) | (_integral(n, a, b, np.minimum(k, n - 1), False) >= q)

        return first_whole(reached, guess, -1, n.astype(int))

    return _by_blocks(work, n, a, b, q)
