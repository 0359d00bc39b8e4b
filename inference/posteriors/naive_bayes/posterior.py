"""The posterior of naive Bayes.

π | data ~ Dirichlet(class_alpha + rows of each class)
p(c | x, data) ∝ E[π_c] ∏ p(x's block of features | c, data)

The blocks are independent of π and of each other. Each kind of feature has a file beside this.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import or_
from typing import Literal, cast

import numpy as np

from conjugant.core.arguments import whole
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Data, Levels, Seed, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet, proportions
from conjugant.inference.conjugate.family import Independent, Update
from conjugant.inference.distributions.discrete import Categorical, level_at
from conjugant.inference.distributions.univariate import TINY
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import Posterior
from conjugant.inference.posteriors.naive_bayes.bernoulli import BernoulliFeatures
from conjugant.inference.posteriors.naive_bayes.categorical import CategoricalFeatures
from conjugant.inference.posteriors.naive_bayes.features import Features, Members, Scorer
from conjugant.inference.posteriors.naive_bayes.gaussian import GaussianFeatures
from conjugant.inference.posteriors.naive_bayes.joint import draw_classes, each_draw
from conjugant.inference.posteriors.naive_bayes.multinomial import MultinomialFeatures
from conjugant.inference.posteriors.naive_bayes.top_features import top_features
from conjugant.inference.statistics.classes import ClassTables, FeatureTable, matched, mismatch
from conjugant.inference.statistics.counts import tally
from conjugant.inference.statistics.signature import Signature
from conjugant.inference.statistics.tables import BLOCK_CELLS, spans
from conjugant.models.base import observed
from conjugant.models.features import Names
from conjugant.models.naive_bayes import Examples, NaiveBayes
from conjugant.reading.arrays import probability
from conjugant.reading.features import Block, is_vocabulary
from conjugant.reading.frames import row_labels

KINDS: dict[str, type[Features]] = {
    "bernoulli": BernoulliFeatures,
    "multinomial": MultinomialFeatures,
    "categorical": CategoricalFeatures,
    "gaussian": GaussianFeatures,
}


@dataclass(frozen=True, eq=False, repr=False)
class NaiveBayesPosterior(Posterior[Independent]):
    """Words outside the vocabulary are left out of predictions and of ``score``."""

    model: NaiveBayes
    stats: ClassTables

    @classmethod
    def statistics(cls, model: NaiveBayes, rows: Examples) -> ClassTables:
        codes = observed(rows.labels, rows.weights, "labels")
        members = Members(codes, rows.weights, tally(codes, len(rows.classes), rows.weights))
        tables = (KINDS[b.kind].statistics(_given(b, rows), members) for b in rows.blocks)
        return ClassTables(rows.classes, members.sizes, tuple(tables))

    @property
    def classes(self) -> Levels:
        """The classes, in the order of every axis over them."""
        return self.stats.classes

    @cached_property
    def _class_prior(self) -> Dirichlet:
        self._require_classes()
        return Dirichlet("pi", np.full(len(self.classes), self.model.class_alpha))

    @cached_property
    def pi(self) -> Dirichlet:
        return self._class_prior.update(self.stats.sizes).posterior

    def _require_classes(self) -> None:
        if not self.classes:
            raise ImproperPosteriorError("There are no classes yet: add data, or pass classes=.")

    @cached_property
    def blocks(self) -> list[Features]:
        """The posterior of each block, but for a text with no words or a column with no levels."""
        return [self._block(table) for table in self.stats.tables if table.width]

    def _block(self, table: FeatureTable) -> Features:
        prior = self.model.feature_prior(table.kind, table.width, lambda: table.moments)
        names = Names.of(table.kind, table.column, len(self.stats.tables) == 1)
        return KINDS[table.kind](table, prior, names)

    @cached_property
    def prior(self) -> Independent:
        return Independent((self._class_prior, *(block.prior_family for block in self.blocks)))

    def condition(self, prior: Independent, stats: ClassTables) -> Update[Independent]:
        pi, *features = prior.parts
        tables = zip(features, (table for table in stats.tables if table.width), strict=True)
        updates = (KINDS[table.kind].condition(part, table) for part, table in tables)
        return Independent.of(cast(Dirichlet, pi).update(stats.sizes), *updates)

    def _held_out(self, /, *data: Data, **options: Data) -> ClassTables:
        """The vocabulary is part of the prior, so words outside it are left out."""
        stats = self.stats.blank().merge(self.statistics_of(*data, **options))
        if (tables := matched(self.stats.tables, stats.tables)) is None:
            raise mismatch(self.stats.tables, stats.tables)
        stats = replace(stats, tables=tuple(map(_within, tables, self.stats.tables)))
        self._require_known_labels(stats)
        return stats

    @property
    def axes(self) -> Axes:
        return {"pi": {"class": self.classes}, **feature_axes(self.blocks, self.classes)}

    def signature(self) -> Signature:
        return reduce(or_, (block.signature() for block in self.blocks), self.stats.signature())

    def mle(self) -> Sites:
        features = {site: x for block in self.blocks for site, x in block.mle().items()}
        return {"pi": proportions(self.stats.sizes)} | features

    def predict(self, X: Data) -> Categorical:
        """The class of each row of ``X``. A missing feature is left out, which is exact."""
        rows, blocks = self._aligned(X)
        logs = self._predict(rows, blocks, _log_softmax)
        blocks = [replace(b, values=b.values.copy()) for b in blocks]  # X may change later
        joint = partial(draw_classes, self.pi, self.blocks, blocks, logs) if rows > 1 else None
        each = Categorical(logs, levels=self.classes, labels=row_labels(X, rows), joint=joint)
        return self._predicted(each, "class")

    def predict_proba(self, X: Data) -> Array:
        """The posterior predictive probability of each class, (rows, classes)."""
        return self._predict(*self._aligned(X), _softmax)

    def _log_probs(self, X: Data) -> Array:
        return self._predict(*self._aligned(X), _log_softmax)

    def classify(self, X: Data) -> Array:
        """The most probable class of each row."""
        rows, blocks = self._aligned(X)
        best = self._combine(blocks, lambda logs: logs.argmax(axis=0), np.empty(rows, np.intp))
        return level_at(self.classes, best)

    def proba_interval(
        self, X: Data, prob: float = 0.95, *, draws: int = 1000, seed: Seed = 0
    ) -> tuple[Array, Array]:
        """Equal-tailed intervals (low, high), each (rows, classes), for the class probabilities.

        They show how far p(class | x, parameters) moves over ``draws`` exact draws of the
        parameters, and so what more training data could change.

        Examples
        --------
        >>> import conjugant as cj
        >>> post = cj.exact(cj.NaiveBayes(), [1, 1, 1, 0] * 25, ["a", "a", "b", "b"] * 25)
        >>> [bound.round(1).tolist() for bound in post.proba_interval([1])]
        [[[0.6, 0.2]], [[0.8, 0.4]]]
        """
        tail, rng = (1 - float(probability(prob, "prob"))) / 2, np.random.default_rng(seed)
        rows, blocks = self._aligned(X)
        shape = whole(draws, "draws", 1), rows, len(self.classes)
        require_room(np.prod(shape, dtype=float), "The draws", "Pass fewer rows or draws")
        probs = np.empty(shape)
        for out, theta in zip(probs, each_draw(self.pi, self.blocks, draws, rng), strict=True):
            scorers = [f.likelihood(b, theta) for f, b in zip(self.blocks, blocks, strict=True)]
            _bayes_rule(theta["pi"], scorers, blocks, _softmax, out)
        low, high = np.quantile(probs, [tail, 1 - tail], axis=0, overwrite_input=True)
        return low, high

    def top_features(
        self, n: int = 10, prob: float = 0.95, *, draws: int = 4000, seed: Seed = 0
    ) -> "pd.DataFrame":
        """For each class, the ``n`` features that most surely set it apart from every other.

        ``log_ratio`` is the mean of log p(value | class) − log p(value | rival), where the
        ``rival`` is the other class that makes the ``value`` likeliest. Rows are ranked by the
        ``low`` end of its interval, so that a word seen once does not come first.

        Examples
        --------
        >>> import conjugant as cj
        >>> texts, labels = ["win cash now", "lunch now"] * 20, ["spam", "ham"] * 20
        >>> cj.exact(cj.NaiveBayes(), texts, labels).top_features(1).loc["ham"].index.tolist()
        ['lunch']
        """
        sizes = whole(n, "n", 1), float(probability(prob, "prob")), whole(draws, "draws", 1)
        return top_features(self.blocks, self.classes, *sizes, np.random.default_rng(seed))

    def _aligned(self, X: Data) -> tuple[int, list[Block]]:
        """The number of rows of X, and its features in the columns of :attr:`blocks`."""
        if X is None:
            raise DataError("X is not given: pass the rows to classify.")
        self._require_classes()
        rows, tables = self.read(X), self.stats.tables
        given = matched(tables, rows.blocks) if tables else []
        if given is None:
            raise mismatch(tables, rows.blocks)
        given = [block for block, table in zip(given, tables, strict=True) if table.width]
        return len(rows.weights), [f.align(b) for f, b in zip(self.blocks, given, strict=True)]

    def _predict(self, rows: int, blocks: list[Block], finish: Callable[[Array], Array]) -> Array:
        """A number for each row and class."""
        require_room(rows * len(self.classes), "The class probabilities", "Predict fewer rows")
        return self._combine(blocks, finish, np.empty((rows, len(self.classes))))

    def _combine(self, blocks: list[Block], finish: Callable[[Array], Array], out: Array) -> Array:
        """Fill ``out`` with ``finish`` of log p(class, x | data)."""
        scorers = [f.predictive(b) for f, b in zip(self.blocks, blocks, strict=True)]
        return _bayes_rule(proportions(self.pi.alpha), scorers, blocks, finish, out)


def feature_axes(blocks: Sequence[Features], classes: Levels) -> Axes:
    return {
        site: {"class": classes, block.names.axis: block.labels}
        for block in blocks
        for site in block.sites
    }


def _bayes_rule(
    pi: Array,
    scorers: Sequence[Scorer],
    blocks: Sequence[Block],
    finish: Callable[[Array], Array],
    out: Array,
) -> Array:
    """Bayes' rule in logs, on runs of rows. Classes come first, so that reducing them is fast."""
    log_pi = np.log(np.maximum(pi, TINY))[:, None]
    cells = sum(block.values.size for block in blocks)
    row_cells = max(cells / max(len(out), 1), 4 * len(pi))
    # A transposed copy speeds up softmax, but not argmax.
    order: Literal["C", "K"] = "C" if out.ndim > 1 else "K"

    def work(start: int, stop: int) -> None:
        for span in spans(start, stop, row_cells, BLOCK_CELLS):
            scores = (score(span) for score in scorers)
            first = next(scores) if scorers else np.zeros(span.stop - span.start)
            joint = np.add(first, log_pi, order=order)
            for more in scores:
                joint += more
            out[span] = finish(joint).T

    over_rows(work, len(out), cells + len(out) * len(pi))
    return out


def _softmax(joint: Array) -> Array:
    joint -= joint.max(axis=0)
    np.exp(joint, out=joint)
    return np.divide(joint, joint.sum(axis=0), out=joint)


def _log_softmax(joint: Array) -> Array:
    joint -= joint.max(axis=0)
    return np.subtract(joint, np.log(np.exp(joint).sum(axis=0)), out=joint)


def _given(block: Block, rows: Examples) -> Block:
    """A block whose values a fit needs, unless there are no rows at all."""
    if block.values is not None:
        return block
    empty = observed(None, rows.weights, "X")
    flat = block.kind == "categorical"
    return replace(block, values=empty if flat else empty.reshape(0, block.width))


def _within(table: FeatureTable, known: FeatureTable) -> FeatureTable:
    """``table`` over the vocabulary of a ``known`` one."""
    if not is_vocabulary(table.names):
        return table
    from conjugant.reading.text.documents import places

    place = places(known.names, table.names)
    values = np.column_stack([table.values, np.zeros(len(table.values))])[:, place]
    return replace(table, names=known.names, values=values)
