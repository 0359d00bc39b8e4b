"""Counts of words, each drawn from its class's distribution over a vocabulary.

θ_c | data ~ Dirichlet(a_c),  where a_cj = α + count_cj and A_c = Σⱼ a_cj
p(x | c, data) = ∏ⱼ a_cj (a_cj + 1) … (a_cj + xⱼ − 1)  /  A_c (A_c + 1) … (A_c + Σx − 1)

This is the Dirichlet-multinomial, for the words in their order: each repeat is less of a surprise.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from conjugant.core.lazy import sparse
from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet, lump, proportions
from conjugant.inference.conjugate.family import Update
from conjugant.inference.distributions.special import log_rising
from conjugant.inference.distributions.univariate import TINY
from conjugant.inference.posteriors.naive_bayes.features import Members, Proportions, Scorer
from conjugant.inference.statistics.classes import FeatureTable
from conjugant.inference.statistics.signature import Signature, Variable
from conjugant.inference.statistics.tables import class_totals, cut, with_cells
from conjugant.reading.arrays import is_sparse
from conjugant.reading.features import Block

#: The label of the cell that stands for all those left out of a subset.
OTHERS = "(others)"
#: The most cells in the table of repeated words that all the rows share.
MOST_SHARED_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class MultinomialFeatures(Proportions[Dirichlet]):
    prior: Array

    @classmethod
    def statistics(cls, block: Block, members: Members) -> FeatureTable:
        totals = class_totals(block.values, members.codes, len(members.sizes), members.weights)
        return FeatureTable.of(block, members.seen(block.present), totals)

    @property
    def prior_family(self) -> Dirichlet:
        return Dirichlet(self.names.site, self.prior)

    @staticmethod
    def condition(prior: Dirichlet, table: FeatureTable) -> Update[Dirichlet]:
        return prior.update(table.values)

    @cached_property
    def beta(self) -> tuple[Array, Array]:
        a = self.family.alpha
        return a, a.sum(axis=1, keepdims=True) - a

    def signature(self) -> Signature:
        """Words stand for their ranks, which spares making a string of each."""
        totals, name = np.sort(self.table.values.sum(axis=0)), self.table.identity
        words = Variable.pooled(totals, np.arange(len(totals)), 0.0, 0.0, totals)
        return Signature({name: words}, {name: np.sort(self.table.values, axis=None)})

    def mle(self) -> Sites:
        return {self.names.site: proportions(self.table.values)}

    @cached_property
    def _by_word(self) -> tuple[Array, Array, Array]:
        """a and log a (word, class), and A (class,)."""
        a = np.ascontiguousarray(self.family.alpha.T)
        return a, np.log(a), a.sum(axis=0)

    def predictive(self, block: Block) -> Scorer:
        X = block.values
        return self._scorer(X if is_sparse(X) else sparse.csr_array(X), MOST_SHARED_CELLS)

    def _scorer(self, X: "sparse.csr_array", most: float = np.inf) -> Scorer:
        a, log_a, total = self._by_word
        # A word that occurs once adds log a. A repeated word adds a rising factorial, which is
        # worked out once for each distinct pair of a count and a word.
        many = np.flatnonzero((X.data != 1) & (X.data != 0))
        counts, count = _distinct(X.data[many])
        pairs, pair = _distinct(count * len(a) + X.indices[many])
        if len(pairs) * len(total) > most:  # too many, so each run of rows makes its own table
            return lambda span: self._scorer(cut(X, span))(slice(0, span.stop - span.start))
        repeated = log_rising(a[pairs % len(a)], counts[pairs // len(a), None])
        cells = np.ones(len(many)), pair, np.searchsorted(many, X.indptr)
        repeats = sparse.csr_array(cells, (X.shape[0], len(pairs)))
        lengths, length = _distinct(X @ np.ones(len(a)))
        divisor = log_rising(total, lengths[:, None])

        def score(span: slice) -> Array:
            rows: sparse.csr_array = cut(X, span)
            logs = with_cells(rows, (rows.data == 1).astype(float)) @ log_a
            logs += cut(repeats, span) @ repeated
            logs -= divisor[length[span]]
            return logs.T

        return score

    def likelihood(self, block: Block, parameters: Sites) -> Scorer:
        logs = np.log(np.maximum(parameters[self.names.site], TINY)).T.copy()
        return lambda span: (cut(block.values, span) @ logs).T

    def moved_likelihood(self, block: Block, parameters: Sites, rng: np.random.Generator) -> Scorer:
        """θ′ⱼ = (S θⱼ + Gⱼ) / (S + Σ G),  for S ~ Gamma(A) and Gⱼ ~ Gamma(xⱼ)"""
        S = rng.gamma(self._by_word[2])
        theta = parameters[self.names.site].T

        def score(span: slice) -> Array:
            X = sparse.csr_array(cut(block.values, span))
            G = rng.gamma(X.data)
            logs = np.log(np.maximum(S * theta[X.indices] + G[:, None], TINY))
            by_cell = sparse.csr_array((X.data, np.arange(X.nnz), X.indptr), (X.shape[0], X.nnz))
            total = np.maximum(S + with_cells(X, G).sum(axis=1)[:, None], TINY)
            return (by_cell @ logs - X.sum(axis=1)[:, None] * np.log(total)).T

        return score

    def pseudo_rows(self) -> tuple[Array, Array]:
        """One long document for each class."""
        return self.table.values[None], np.ones((1, len(self.table.values)))

    def subset(self, chosen: Array) -> Self:
        """A sum of cells of a Dirichlet is a cell of a Dirichlet, so the rest can be lumped."""
        if len(chosen) == self.table.width:
            return self
        names = (*(self.labels[j] for j in chosen), OTHERS)
        table = replace(self.table, names=names, values=lump(self.table.values, chosen))
        return replace(self, table=table, prior=lump(self.prior, chosen))


def _distinct(keys: Array) -> tuple[Array, Array]:
    """``np.unique`` with its inverse, without the sort where they are small whole numbers."""
    fractional = keys.dtype.kind == "f" and (np.floor(keys) != keys).any()
    if fractional or int(keys.max(initial=0)) > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    keys = keys.astype(np.intp, copy=False)
    used = np.bincount(keys) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[keys]
