"""Posteriors of format 1, brought up to date."""

from dataclasses import replace

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.posterior import Posterior
from conjugant.inference.posteriors.design import DesignPosterior
from conjugant.inference.statistics.counts import Counts
from conjugant.inference.statistics.totals import Totals
from conjugant.models.coin import Coin
from conjugant.models.hyperpriors import ZellnerSiow
from conjugant.models.scaled_priors import GPrior, Ridge

#: Where format 1 looked for the strength of Ridge(), as a multiple of the number of rows.
STRENGTHS = np.logspace(-10, 6, 65)


def upgrade(posterior: Posterior) -> Posterior:
    """The same posterior in today's records."""
    model, stats = posterior.model, posterior.stats
    if isinstance(model, Coin) and isinstance(stats, Counts):
        heads, tails, log_ways = stats.values.T
        totals = Totals(heads + tails, heads, heads + tails, log_ways, stats.groups, None)
        return replace(posterior, stats=totals)
    if isinstance(posterior, DesignPosterior) and posterior.linear_prior.hyperprior is not None:
        return posterior.with_prior(_pinned(posterior))
    return posterior


def _pinned(post: DesignPosterior) -> GPrior | Ridge:
    """The prior with the one number that format 1 plugged in where there is now a hyperprior."""
    n, first, T = post.n or 1, int(post.intercept), post.data_factor
    if isinstance(post.linear_prior.hyperprior, ZellnerSiow):
        return GPrior(n)
    R = T[first:-1, first:-1] / post.linear_prior.root[:, first:].diagonal()
    return Ridge(_best_strength(R, T[first:-1, -1], T[-1, -1] ** 2, n, n - first, post.sigma))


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
