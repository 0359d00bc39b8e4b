"""Features that are 0 or 1.

θ_cj | data ~ Beta(α + ones_cj, α + zeros_cj)
p(x | c, data) = ∏ⱼ E[θ_cj]^xⱼ (1 − E[θ_cj])^(1 − xⱼ),  exactly, as the θ are independent
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.dirichlet import Chances, one_more
from conjugant.inference.conjugate.family import Update
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.distributions.univariate import EPSILON, TINY, quietly
from conjugant.inference.posteriors.naive_bayes.features import Members, Proportions, Scorer
from conjugant.inference.statistics.classes import FeatureTable
from conjugant.inference.statistics.signature import Signature
from conjugant.inference.statistics.tables import class_totals, cut, split_gaps
from conjugant.reading.features import Block


@dataclass(frozen=True, eq=False)
class BernoulliFeatures(Proportions[Chances]):
    prior: float

    @classmethod
    def statistics(cls, block: Block, members: Members) -> FeatureTable:
        rows = members.codes, len(members.sizes), members.weights
        if block.complete:
            return FeatureTable.of(
                block, members.seen(block.present), class_totals(block.values, *rows)
            )
        ones, gaps = (class_totals(part, *rows) for part in split_gaps(block.values))
        return FeatureTable.of(block, np.maximum(members.sizes[:, None] - gaps, 0), ones)

    @property
    def zeros(self) -> Array:
        return _zeros(self.table)

    @property
    def prior_family(self) -> Chances:
        return Chances(self.names.site, Beta(self.prior, self.prior))

    @staticmethod
    def condition(prior: Chances, table: FeatureTable) -> Update[Chances]:
        return prior.update(table.values, _zeros(table))

    @cached_property
    def beta(self) -> tuple[Array, Array]:
        theta = self.family.distribution
        return np.asarray(theta.a), np.asarray(theta.b)

    def signature(self) -> Signature:
        totals, name = np.array([self.zeros.sum(), self.table.values.sum()]), self.table.identity
        ones = np.sort(self.table.values, axis=None)
        return Signature.of_table((0, 1), totals, name) | Signature({}, {name: ones})

    @quietly
    def mle(self) -> Sites:
        return {self.names.site: self.table.values / (self.table.values + self.zeros)}

    @cached_property
    def _expected(self) -> tuple[Array, Array, Array]:
        a, b = self.beta
        return _terms(a / (a + b), b / (a + b))

    def predictive(self, block: Block) -> Scorer:
        return _scorer(block, *self._expected)

    def likelihood(self, block: Block, parameters: Sites) -> Scorer:
        theta = np.clip(parameters[self.names.site], TINY, 1 - EPSILON)
        return _scorer(block, *_terms(theta, 1 - theta))

    def moved_likelihood(self, block: Block, parameters: Sites, rng: np.random.Generator) -> Scorer:
        theta, total = parameters[self.names.site], np.add(*self.beta)
        on, off = one_more(theta, 1, total, rng), one_more(1 - theta, 1, total, rng)
        return _scorer(block, *_terms(on, off))

    def pseudo_rows(self) -> tuple[Array, Array]:
        """A row of ones and a row of zeros, with each cell weighted by its count."""
        weights = np.array([self.table.values, self.zeros])
        return np.ones(weights.shape) * [[[1]], [[0]]], weights

    def subset(self, chosen: Array) -> Self:
        return replace(self, table=self.table_of(chosen))


def _zeros(table: FeatureTable) -> Array:
    zeros = table.n - table.values
    return np.maximum(zeros, 0, out=zeros)


def _terms(on: Array, off: Array) -> tuple[Array, Array, Array]:
    """The log probability of a row of zeros (class,), and two tables (feature, class).

    The first is what a 1 adds to that, and the second what a missing value takes from it.
    """
    zero = np.log(off)
    return zero.sum(axis=1), np.ascontiguousarray((np.log(on) - zero).T), zero.T


def _scorer(block: Block, base: Array, one: Array, zero: Array) -> Scorer:
    def score(span: slice) -> Array:
        X = cut(block.values, span)
        if block.complete:
            logs = (X @ one).T
        else:
            X, gaps = split_gaps(X)
            logs = (X @ one - gaps @ zero).T
        logs += base[:, None]
        return logs if block.present is None else logs * block.present[span]

    return score
