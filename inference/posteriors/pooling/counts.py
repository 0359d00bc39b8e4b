"""The posteriors of pooled chances and of pooled rates."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from conjugant.core.types import Array, Data, Sites
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.pooled import Pooled, pool
from conjugant.inference.conjugate.populations import (
    BetaPopulation,
    GammaPopulation,
    Member,
    Population,
)
from conjugant.inference.distributions.discrete import BetaBinomial, NegativeBinomial
from conjugant.inference.distributions.mixture import moments
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.groups.contrast import Contrast, Difference, Lift
from conjugant.inference.groups.dependent import MixedContrast, along_rows, compete_given
from conjugant.inference.groups.pooled_sums import PooledSum
from conjugant.inference.groups.sums import require_few
from conjugant.inference.posteriors.coin import CoinPosterior, heads_and_tails
from conjugant.inference.posteriors.pooling.base import PooledPosterior
from conjugant.inference.posteriors.rate import RatePosterior
from conjugant.inference.statistics.signature import Signature
from conjugant.inference.statistics.totals import Totals
from conjugant.models.coin import Coin
from conjugant.models.counted import CountedRows
from conjugant.models.hierarchical_coin import HierarchicalCoin
from conjugant.models.hierarchical_rate import HierarchicalRate
from conjugant.models.populations import grouped, least_shape
from conjugant.models.rate import Rate
from conjugant.reading.columns import counts, vector


@dataclass(frozen=True, eq=False, repr=False)
class PooledCountsPosterior(PooledPosterior[Pooled]):
    stats: Totals

    @property
    @abstractmethod
    def _population(self) -> Population:
        """The prior of ``mu`` and ``tau``."""

    @staticmethod
    @abstractmethod
    def _additions(stats: Totals) -> tuple[Array, Array]:
        """What each group's update adds to a and to b."""

    @property
    def _informed(self) -> Array:
        return self.stats.exposure > 0

    @property
    def _least_shape(self) -> float:
        return least_shape(int(np.count_nonzero(self._informed)))

    def _pool(self, stats: Totals) -> Update[Pooled]:  # type: ignore[override]
        return pool(self._population, *self._additions(stats)).times(stats.log_constant.sum())

    @quietly
    def mle(self) -> Sites:
        """Each group's own share or rate, with no pooling."""
        return {self.site: self.stats.count / self.stats.exposure}

    @quietly
    def _unpooled(self) -> Array:
        """Under Jeffreys' prior."""
        flat = self._population.flat
        jeffreys = self._population.member(flat.a / 2, flat.b / 2)
        alone = self._population.update(jeffreys, *self._additions(self.stats))
        return np.array(alone.posterior.distribution.interval(0.95))

    def _compete(self, minimize: bool) -> tuple[Array, Array]:
        family, rule = self.family, self.family.quadrature

        def groups_at(node: int) -> Distribution:
            return family.conditional(rule.nodes[[node]])._take(0, np.arange(len(family.first)))

        spread, mean = special.expit(rule.nodes[:, 0]), rule.nodes[:, 1]
        return compete_given(rule.log_weights, spread, mean, groups_at, minimize)

    @quietly
    def _difference(self, group: Hashable, baseline: Hashable) -> Distribution:
        pair = self.family.select(self._positions(group, baseline))
        x, y = _at(pair, pair.quadrature.nodes)
        return _contrast(Difference, pair, x.mean() - y.mean(), np.hypot(x.sd(), y.sd()))

    @quietly
    def _sum(self, groups: Array, c: Array) -> Distribution:
        require_few(len(c))
        some = self.family.select(groups)
        rule, theta = some.quadrature, some.conditional(some.quadrature.nodes)
        sds = np.hypot.reduce(theta.sd() * c, axis=1)
        mean, sd = moments(rule.log_weights, theta.mean() @ c, sds)
        nodes, weights = along_rows(rule.nodes, rule.log_weights)
        return PooledSum(weights, _at(some, nodes), c, float(mean), float(sd))

    @quietly
    def _lift(self, group: Hashable, baseline: Hashable) -> Distribution:
        pair = self.family.select(self._positions(group, baseline))
        x, y = _at(pair, pair.quadrature.nodes)
        mean, sd = self._population.reciprocal(y)
        means = x.mean() * mean - 1
        sds = np.hypot(x.sd() * mean, np.hypot(x.mean(), x.sd()) * sd)
        # The mean of 1 / yᵏ exists only if y's first shape is above k in every population.
        shape = pair.first[1] + self._population.least_first_shape
        means, sds = np.where(shape > 1, means, np.inf), np.where(shape > 2, sds, np.inf)
        return _contrast(Lift, pair, means, sds)


def _at(pair: Pooled, nodes: Array) -> list[Member]:
    """Some groups, each with an entry for each node."""
    both, member = pair.conditional(nodes), pair.population.member
    return list(map(member, np.transpose(both.a), np.transpose(both.b)))


def _contrast(kind: type[Contrast], pair: Pooled, means: Array, sds: Array) -> MixedContrast:
    """``means`` and ``sds`` are the contrast's at each node of the quadrature."""
    rule = pair.quadrature
    mean, sd = moments(rule.log_weights, means, sds)
    nodes, weights = along_rows(rule.nodes, rule.log_weights)
    return MixedContrast(weights, kind(*_at(pair, nodes)), float(mean), float(sd))


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalCoinPosterior(PooledCountsPosterior):
    model: HierarchicalCoin

    _outcome: ClassVar[str] = "heads"
    _additions = staticmethod(heads_and_tails)

    @classmethod
    def statistics(cls, model: HierarchicalCoin, rows: CountedRows) -> Totals:
        return CoinPosterior.statistics(Coin(), grouped(rows))

    @property
    def _population(self) -> BetaPopulation:
        return BetaPopulation(self._least_shape)

    def improper_in(self) -> tuple[str, ...]:
        return ()

    def signature(self) -> Signature:
        return CoinPosterior(Coin(), self.stats).signature()

    def predict(self, trials: Data = 1, *, by: Data = None) -> Distribution:
        """The heads in ``trials`` more flips of each group, or of the groups named in ``by``.

        A label that the fit has not seen is a new group from the same population.
        """
        return self._predict(
            self._wanted(counts(trials, "trials"), by),
            lambda theta, n: BetaBinomial(n, theta.a, theta.b),  # type: ignore[attr-defined]
            lambda rng, theta, n: rng.binomial(n.astype(int), theta),
        )


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalRatePosterior(PooledCountsPosterior):
    model: HierarchicalRate

    site: ClassVar[str] = "rate"
    _outcome: ClassVar[str] = "count"
    remedy: ClassVar[str] = "a finite prior_mean"

    @classmethod
    def statistics(cls, model: HierarchicalRate, rows: CountedRows) -> Totals:
        return RatePosterior.statistics(Rate(), grouped(rows))

    @staticmethod
    def _additions(stats: Totals) -> tuple[Array, Array]:
        return stats.count, stats.exposure

    @property
    def _population(self) -> GammaPopulation:
        return GammaPopulation(self._least_shape, self.model.prior_mean)

    def improper_in(self) -> tuple[str, ...]:
        return ("mu",) if np.isinf(self.model.prior_mean) else ()

    def predict(self, exposure: Data = 1, *, by: Data = None) -> Distribution:
        """The events in a further ``exposure`` of each group, or of the groups named in ``by``.

        A label that the fit has not seen is a new group from the same population.
        """
        column = vector(exposure, "exposure").allow(lambda e: e >= 0, "be at least 0")
        return self._predict(
            self._wanted(column, by),
            quietly(lambda rate, e: NegativeBinomial(rate.a, rate.b / e)),
            lambda rng, rate, e: rng.poisson(rate * e),
        )
