"""How far the CDF of some draws lies from the exact one, and how far chance could take it."""

from typing import NamedTuple, Self

import numpy as np

from conjugant.core.lazy import stats
from conjugant.core.types import Array, Sites
from conjugant.inference.checking.mixing import mixing
from conjugant.inference.distributions.continuous import Normal
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.labelling import Labelled
from conjugant.inference.plots.window import Window

#: Right draws stay within the bands of all the parameters at least this often.
LEVEL = 0.99
#: The CDFs are compared at this many points.
POINTS = 60
#: Pairs are searched among at most this many parameters.
MOST_PAIRED = 500


class Gap(NamedTuple):
    """Draws (chain, draw) of one quantity, against its exact distribution.

    Attributes
    ----------
    x, chains, low, high
        At each point x: each chain's CDF minus the exact one, and the band for their mean.
    """

    exact: Distribution
    draws: Array
    window: Window
    x: Array
    chains: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, exact: Distribution, draws: Array, rivals: int) -> Self:
        """The band allows for ``rivals`` quantities, of which this may be the worst.

        The count of effective draws below a point is binomial, and Bonferroni's rule covers all
        the points of all the rivals at once.
        """
        window = Window.around(exact).with_bulk(draws)
        x = window.grid(POINTS)
        u = np.nan_to_num(exact.cdf(x), nan=1)
        below = [np.searchsorted(np.sort(chain), x, side="right") for chain in draws]
        tail, n = (1 - LEVEL) / (2 * POINTS * rivals), max(round(effective_draws(draws)), 1)
        low, high = stats.binom.ppf(tail, n, u) / n - u, stats.binom.isf(tail, n, u) / n - u
        return cls(exact, draws, window, x, np.divide(below, draws.shape[1]) - u, low, high)

    @property
    def pooled(self) -> Array:
        return self.chains.mean(axis=0)

    @property
    def outside(self) -> Array:
        beyond = (self.pooled < self.low - 1e-9) | (self.pooled > self.high + 1e-9)
        return beyond & (not self.window.is_point)


def effective_draws(draws: Array) -> float:
    """The fewest that any of five points of the CDF has, and no more than there are draws."""
    if draws.shape[1] < 4:
        return draws.size
    cuts = np.quantile(draws, [0.05, 0.25, 0.5, 0.75, 0.95])
    time = mixing((draws[..., None] <= cuts).astype(float)).time
    finite = time[np.isfinite(time)]
    return draws.size / max(finite.max(), 1) if finite.size else len(draws)


@quietly
def worst_jointly(target: Labelled, draws: Sites) -> tuple[list[str], str, Gap] | None:
    """Where every marginal is right, what shows a wrong dependence.

    The conditional normal scores zᵢ, and so each (zᵢ ± zⱼ)/√2, should be standard normal. This
    finds the one furthest from that, and returns its one or two labels, the sign and its gap.
    """
    shape = next(iter(draws.values())).shape[:2]
    flat = {site: x.reshape(-1, *x.shape[2:]) for site, x in draws.items()}
    z = target.flatten(target.family.scores(flat))
    free = np.flatnonzero(np.isfinite(z).all(axis=0))
    if len(free) < 2:
        return None
    free = free[np.linspace(0, len(free) - 1, min(len(free), MOST_PAIRED)).round().astype(int)]
    z = z[:, free]
    mean, covariance = z.mean(axis=0), np.cov(z.T)
    sign, own = np.array([1, -1])[:, None, None], np.diag(covariance)
    m = (mean[:, None] + sign * mean) / np.sqrt(2)
    v = (own[:, None] + own) / 2 + sign * covariance
    each = np.arange(len(free))
    m[:, each, each], v[:, each, each] = mean, own
    divergence = m**2 + v - np.log(np.maximum(v, 1e-300))
    minus, i, j = np.unravel_index(np.argmax(divergence), divergence.shape)
    score = z[:, i] if i == j else (z[:, i] + (1 - 2 * minus) * z[:, j]) / np.sqrt(2)
    labels = [target.label(free[k]) for k in dict.fromkeys((i, j))]
    return labels, "+−"[minus], Gap.of(Normal(0.0, 1.0), score.reshape(shape), len(free) ** 2)
