"""The posterior of a coin.

θ | data ~ Beta(α + heads, β + tails)
p(data) = ways · B(α + heads, β + tails) / B(α, β)
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Levels, Sites
from conjugant.inference.conjugate.dirichlet import proportions
from conjugant.inference.conjugate.joint import Elementwise
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.distributions.discrete import BetaBinomial, log_choose
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import observed
from conjugant.inference.posteriors.grouped import GroupedPosterior, one_number
from conjugant.inference.statistics.counts import Counts, tally
from conjugant.inference.statistics.crosstabs import crosstabs
from conjugant.models.coin import Coin, Flips
from conjugant.reading.arrays import probability
from conjugant.reading.columns import counts, is_unit, line_up
from conjugant.reading.frames import require_aligned


@dataclass(frozen=True, eq=False, repr=False)
class CoinPosterior(GroupedPosterior):
    """Its statistics are (..., 3): heads, tails, and the log of the binomial coefficients."""

    model: Coin
    stats: Counts

    @classmethod
    def statistics(cls, model: Coin, rows: Flips) -> Counts:
        def total(values: Array) -> Array:
            weighted = values if is_unit(rows.weights) else values * rows.weights
            if rows.groups is None:
                return np.sum(weighted, dtype=float)
            return tally(rows.group, len(rows.groups), weighted)

        heads = observed(rows.heads, rows.weights, "flips")
        if rows.trials is not None:
            won, lost = total(heads), total(rows.trials - heads)
            ways = total(log_choose(rows.trials, heads))
        elif rows.groups is not None:
            codes: Any = {"by": rows.group, "heads": heads != 0}
            sizes: Any = {"by": len(rows.groups), "heads": 2}
            lost, won = crosstabs(codes, sizes, [("by", "heads")], rows.weights)[0].T
            ways = np.zeros(len(won))
        elif is_unit(rows.weights):
            won = float(np.count_nonzero(heads))
            lost, ways = len(heads) - won, 0.0
        else:
            won, lost, ways = total(heads), total(heads == 0), 0.0
        by = {} if rows.groups is None else {"by": rows.groups}
        return Counts(np.array([won, lost, ways]).T, {**by, "total": None})

    @cached_property
    def beta(self) -> Beta:
        """The posterior's parameters, as ``a`` and ``b``."""
        heads, tails, _ = self.stats.values.T
        return Beta(self.model.alpha + heads, self.model.beta + tails)

    @property
    def family(self) -> Elementwise:
        return Elementwise("theta", self.beta)

    def prior_marginals(self) -> dict[str, Distribution]:
        ones = np.ones(self.beta.shape)
        return {"theta": Beta(self.model.alpha * ones, self.model.beta * ones)}

    def log_marginal(self) -> float:
        prior = Beta(self.model.alpha, self.model.beta)
        ways = self.stats.values[..., 2]
        return (ways + self.beta.log_normaliser() - prior.log_normaliser()).sum()

    def log_bayes_factor(self, null: Any) -> Any:
        """log p(data) − log p(data | θ = ``null``), which is also right at 0 and at 1."""
        theta = probability(one_number(null, "null"), "null")
        heads, tails, _ = self.stats.values.T
        prior = Beta(self.model.alpha, self.model.beta)
        free = self.beta.log_normaliser() - prior.log_normaliser()
        return self.by_group(free - special.xlogy(heads, theta) - special.xlog1py(tails, -theta))

    def fingerprint(self) -> dict[Any, Any]:
        """What the posteriors of the same flips share, however they are grouped."""
        totals = self.stats.values.reshape(-1, 3).sum(axis=0)
        return dict(zip(("heads", "tails", "ways"), totals, strict=True))

    def mle(self) -> Sites:
        return {"theta": proportions(self.stats.values[..., :2])[..., 0][()]}

    def predict(self, trials: Any = 1) -> BetaBinomial:
        """The number of heads in ``trials`` more flips: one number, or one for each group."""
        require_aligned(trials, self.groups, "trials")
        flips = line_up({"trials": counts(trials, "trials")}).values("trials")
        if self.groups is not None and len(flips) not in (1, len(self.groups)):
            raise DataError(f"trials has {len(flips)} values: give one, or one for each group.")
        flips = flips if np.ndim(trials) else flips[0]
        return BetaBinomial(flips, self.beta.a, self.beta.b, labels=self.groups)

    @property
    def axes(self) -> Axes:
        return {"theta": self.group_axis}

    @property
    def groups(self) -> Levels | None:
        return self.stats.axes.get("by")

    @property
    def sizes(self) -> Array:
        return self.stats.values[..., :2].sum(axis=-1)

    def of_groups(self, chosen: Array) -> Self:
        return replace(self, stats=self.stats.take(chosen))

    def pseudo_rows(self) -> Flips:
        weights = self.stats.values[..., :2].reshape(-1)
        flips = np.resize([1.0, 0.0], len(weights))
        return Flips(flips, None, weights, self.group_codes(2), self.groups)
