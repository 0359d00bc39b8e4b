"""A column with one of several levels in each row: a document of one word.

θ_c | data ~ Dirichlet(α + the count of each level in class c)
p(level | c, data) = E[θ_c, level]
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from conjugant.core.arguments import listing, refuse
from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.dirichlet import one_more, proportions
from conjugant.inference.distributions.univariate import TINY
from conjugant.inference.posteriors.naive_bayes.features import Members, Scorer
from conjugant.inference.posteriors.naive_bayes.multinomial import MultinomialFeatures
from conjugant.inference.statistics.classes import FeatureTable
from conjugant.inference.statistics.counts import tally
from conjugant.inference.statistics.signature import Signature
from conjugant.reading.codes import positions, recoded
from conjugant.reading.features import Block


@dataclass(frozen=True, eq=False)
class CategoricalFeatures(MultinomialFeatures):
    @classmethod
    def statistics(cls, block: Block, members: Members) -> FeatureTable:
        classes, cells = len(members.sizes), block.width + 1  # the first cell counts the gaps
        keys = members.codes * cells + block.values + 1
        counts = tally(keys, classes * cells, members.weights).reshape(classes, cells)[:, 1:]
        return FeatureTable.of(block, counts.sum(axis=1), counts)

    def signature(self) -> Signature:
        return Signature.of_table(self.labels, self.table.values.sum(axis=0), self.table.column)

    def align(self, block: Block) -> Block:
        if block.names == self.table.names:
            return block
        levels = block.names or ()
        codes = recoded(block.values, positions(levels, tuple(self.labels)))
        if np.any(unseen := (codes < 0) & (block.values >= 0)):
            row = int(np.argmax(unseen))
            rule = (
                f"be one of {listing(self.labels)}; to allow a level that training lacks, "
                "declare the column categorical with it"
            )
            raise refuse(f"X[{block.column!r}]", (row,), levels[block.values[row]], rule)
        return replace(block, values=codes)

    def predictive(self, block: Block) -> Scorer:
        return _scorer(block, proportions(self.family.alpha))

    def likelihood(self, block: Block, parameters: Sites) -> Scorer:
        return _scorer(block, parameters[self.names.site])

    def moved_likelihood(self, block: Block, parameters: Sites, rng: np.random.Generator) -> Scorer:
        total = self.family.alpha.sum(axis=1, keepdims=True)
        return _scorer(block, one_more(parameters[self.names.site], 1, total, rng))

    def pseudo_rows(self) -> tuple[Array, Array]:
        """Each level once, weighted by its count."""
        weights = self.table.values.T
        return np.indices(weights.shape)[0], weights

    def describe(self, own: int, j: int) -> tuple[Hashable, Hashable]:
        return self.table.column, self.labels[j]


def _scorer(block: Block, theta: Array) -> Scorer:
    # A missing level has the code -1, which picks the last column. Its zeros leave the row out.
    logs = np.column_stack([np.log(np.maximum(theta, TINY)), np.zeros(len(theta))])
    return lambda span: logs.take(block.values[span], axis=1)
