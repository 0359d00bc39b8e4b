"""Posteriors of format 1, brought up to date."""

from dataclasses import replace

from conjugant.inference.posterior import Posterior
from conjugant.inference.statistics.counts import Counts
from conjugant.inference.statistics.totals import Totals
from conjugant.models.coin import Coin


def upgrade(posterior: Posterior) -> Posterior:
    """The same posterior in today's records."""
    model, stats = posterior.model, posterior.stats
    if isinstance(model, Coin) and isinstance(stats, Counts):
        heads, tails, log_ways = stats.values.T
        totals = Totals(heads + tails, heads, heads + tails, log_ways, stats.groups, None)
        return replace(posterior, stats=totals)
    return posterior
