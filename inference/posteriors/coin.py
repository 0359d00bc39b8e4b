"""The posterior of a coin.

θ | data ~ Beta(α + heads, β + tails)
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugant.core.types import Array, Data, Sites
from conjugant.inference.conjugate.dirichlet import Chances
from conjugant.inference.conjugate.family import Update
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.distributions.discrete import BetaBinomial, log_choose
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.statistics.signature import Signature
from conjugant.inference.statistics.totals import Totals
from conjugant.models.coin import Coin
from conjugant.models.counted import CountedRows
from conjugant.reading.arrays import probability
from conjugant.reading.columns import counts


@dataclass(frozen=True, eq=False, repr=False)
class CoinPosterior(GroupedPosterior[Chances]):
    model: Coin
    stats: Totals

    @classmethod
    def statistics(cls, model: Coin, rows: CountedRows) -> Totals:
        if (trials := rows.exposure) is None:
            return Totals.of_flips(rows)
        return Totals.of(rows, trials, log_choose(trials, rows.require_counts()))

    @property
    def prior(self) -> Chances:
        return Chances("theta", Beta(self.model.alpha, self.model.beta))

    def condition(self, prior: Chances, stats: Totals) -> Update[Chances]:
        return prior.update(*heads_and_tails(stats)).times(stats.log_constant)

    @property
    def axes(self) -> Axes:
        return {"theta": self._group_axis}

    @quietly
    def mle(self) -> Sites:
        return {"theta": self.stats.count / self.stats.exposure}

    def predict(self, trials: Data = 1) -> BetaBinomial:
        """The number of heads in ``trials`` more flips: one number, or one for each group."""
        theta, flips = self.family.distribution, self._for_each_group(counts(trials, "trials"))
        return self._predicted(BetaBinomial(flips, theta.a, theta.b), "heads", self.groups)

    def signature(self) -> Signature:
        """The same heads out of other trials are other data."""
        totals = (*heads_and_tails(self.stats), self.stats.log_constant)
        named = zip(("heads", "tails", "ways"), totals, strict=True)
        return self.stats.signature() | Signature({}, {k: np.asarray(x.sum()) for k, x in named})

    def _log_bayes_factor(self, null: float) -> Array:
        """At 0 and at 1 the densities vanish or are infinite, so take the likelihood itself."""
        if 0 < probability(null, "null") < 1:
            return super()._log_bayes_factor(null)
        heads, tails = heads_and_tails(self.stats)
        at_null = special.xlogy(heads, null) + special.xlog1py(tails, -null)
        return self.prior.update(heads, tails).log_evidence - at_null


def heads_and_tails(stats: Totals) -> tuple[Array, Array]:
    return stats.count, np.maximum(stats.exposure - stats.count, 0)
