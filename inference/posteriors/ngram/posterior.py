"""The posterior of a language model.

θₕ | data ~ Dirichlet(αₕ + counts(h, ·))
p(data) = Πₕ B(αₕ + counts(h, ·)) / B(αₕ)

A word that never followed h cancels from that ratio, so all that needs no table of θ is sparse.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from conjugant.core.arguments import whole
from conjugant.core.errors import DataError
from conjugant.core.lazy import pa, pd
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Data, Missing, Seed, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet, proportions, sparse_log_evidence
from conjugant.inference.conjugate.family import Update
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import Posterior
from conjugant.inference.posteriors.ngram.rows import Rows, named_contexts
from conjugant.inference.posteriors.ngram.words import NextWord, draw
from conjugant.inference.statistics.signature import Signature
from conjugant.inference.statistics.tables import spans
from conjugant.models.ngram import NGram, Text
from conjugant.models.smoothing.levels import Level, blend
from conjugant.models.smoothing.prior import Smoothing
from conjugant.reading.codes import STRING_CELLS
from conjugant.reading.text.grams import GramCounts
from conjugant.reading.text.keys import blocks, tally
from conjugant.reading.text.sentences import as_word, as_words
from conjugant.reading.text.tokens import BOUNDARY, OTHER, START, Batch, batches, recode

if TYPE_CHECKING:
    from conjugant.inference.plots.canvas import Figure

#: Up to this many cells, plots and Bayes' rule take the whole table. Beyond, they take some rows.
SMALL_TABLE = 2**14


@dataclass(frozen=True, eq=False, repr=False)
class NGramPosterior(Posterior[Dirichlet]):
    """An observation is a word, or the end of a sentence.

    A ``context`` is the sentence so far, as a string or a list of words. Only its last
    ``order − 1`` words matter, and one that is shorter is the start of a sentence.
    """

    model: NGram
    stats: GramCounts

    @classmethod
    def statistics(cls, model: NGram, rows: Text) -> GramCounts:
        return rows.counts

    def __repr__(self) -> str:
        return (
            f"<Posterior of {self.model!r} given {self.n:,.12g} observations: "
            f"{len(self.stats.counts):,} distinct n-grams>"
        )

    @cached_property
    def smoothing(self) -> Smoothing:
        """The vocabulary and the prior, settled from all the counts when first needed."""
        return self.model.smoothing(self.stats)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """What can follow a context: ``</s>``, ``<unk>``, and the known words."""
        return self.smoothing.outcomes

    @property
    def hyperparameters(self) -> "pd.DataFrame":
        """Each order's concentration, ``a`` × (distinct followers)^``b``, and its ``discount``."""
        levels = self.smoothing.levels
        orders = pd.Index([level.layout.width for level in levels], name="order")
        values = [(level.a, level.b, level.discount) for level in levels]
        return pd.DataFrame(values, orders, ["a", "b", "discount"])

    # One context at a time.

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {START: BOUNDARY} | {word: code for code, word in enumerate(self.outcomes)}

    def _context(self, context: Data) -> list[int]:
        width = self.model.order - 1
        codes = [BOUNDARY] * width
        for word in as_words(context, "context")[-width:] if width else ():
            code = self._codes.get(word, OTHER)
            codes = [BOUNDARY] * width if code == BOUNDARY else [*codes[1:], code]
        return codes

    def prob(self, word: Data, context: Data = ()) -> float:
        """The posterior predictive probability that ``word`` follows ``context``.

        A word outside the vocabulary gets the probability of ``<unk>``, which stands for them all.
        """
        word, codes = as_word(word, "word"), self._context(context)
        if word == START:
            return 0.0
        return float(blend(*self.smoothing.terms([*codes, self._codes.get(word, OTHER)])))

    def predict(self, context: Data = ()) -> NextWord:
        """The distribution of the word after ``context``, with ``probs`` over ``levels``."""
        probs = proportions(np.add(*self.smoothing.row(self._context(context))))
        return NextWord(np.log(probs), levels=self.outcomes, codes=self._codes, name="word")

    def followers(self, context: Data = (), n: int = 10, prob: float = 0.95) -> "pd.DataFrame":
        """The ``n`` likeliest outcomes after ``context``, with the posterior of their θ.

        The columns are ``count``, ``mle``, ``mean``, ``sd``, ``low`` and ``high``.
        """
        prior, counts = self.smoothing.row(self._context(context))
        alpha = prior + counts
        top = np.argsort(-alpha, kind="stable")[: whole(n, "n", 1)]
        theta = Beta(alpha[top], alpha.sum() - alpha[top])
        low, high = theta.interval(prob)
        columns = {"count": counts[top], "mle": proportions(counts)[top], "mean": theta.mean()}
        columns |= {"sd": theta.sd(), "low": low, "high": high}
        return pd.DataFrame(columns, pd.Index([self.outcomes[i] for i in top], name="word"))

    def plot(self, parameters: Data = None) -> "Figure":
        """The prior, the scaled likelihood and the posterior of entries such as ``theta[of, the]``.

        A context alone, such as ``"of"``, names its row. By default, a large table shows the
        commonest contexts.
        """
        from conjugant.inference.plots.posterior import plot_marginals, plot_posterior

        if self.smoothing.cells <= SMALL_TABLE:
            return plot_posterior(self, parameters)
        contexts = map(self._context, named_contexts(parameters, self.model.order - 1))
        rows = Rows.of(self.smoothing, list(contexts))
        part = "The table is too large to search. Shown are its commonest contexts."
        heading = part if parameters is None else ""
        return plot_marginals(rows.labelled, rows.prior_marginals, parameters, heading)

    def generate(
        self,
        n: int | None = None,
        *,
        context: Data = (),
        seed: Seed = None,
        max_words: int = 1000,
        unknown: bool = True,
    ) -> str | list[str]:
        """A sentence drawn word by word from :meth:`predict`, or a list of ``n`` of them.

        Parameters
        ----------
        context
            Words to go on from. They are not repeated in the result.
        max_words
            A sentence that has not ended by then is cut.
        unknown
            Whether ``<unk>`` may be drawn.
        """
        rng, given = np.random.default_rng(seed), as_words(context, "context")
        start, barred = self._context(given), [] if unknown else [OTHER]
        whole(max_words, "max_words", 1)

        def words() -> Iterator[str]:
            codes = start
            for i in range(max_words):
                # A fit skips blank sentences, so a sentence does not end before its first word.
                first = i == 0 and not given and self.smoothing.size > 1 + len(barred)
                code = draw(self.smoothing, codes, rng, [*barred, BOUNDARY] if first else barred)
                if code == BOUNDARY:
                    return
                yield self.outcomes[code]
                codes = [*codes, code][1:]

        if n is None:
            return " ".join(words())
        return [" ".join(words()) for _ in range(whole(n, "n"))]

    # Whole texts.

    def perplexity(
        self, sentences: Data, *, weights: Data = None, missing: Missing = "raise"
    ) -> float:
        """exp(−mean log :meth:`prob`) over the words and the sentence ends of a text."""
        logs = events = 0.0
        smoothing = self.smoothing
        for batch in batches(sentences, self.model.order, weights, missing):
            text, work = batch.sentences, partial(self._log_predictive, smoothing, batch)
            for log, count in over_rows(work, len(text), text.nbytes):
                logs, events = logs + log, events + count
        if not events:
            raise DataError("sentences has no words: perplexity needs at least one.")
        return float(np.exp(-logs / events))

    def _log_predictive(
        self, smoothing: Smoothing, batch: Batch, first: int, last: int
    ) -> tuple[float, float]:
        """The sum of log :meth:`prob` over some sentences, and the number of its terms."""
        layout = smoothing.top.layout
        tokens = batch.cut(first, last).tokens(smoothing.vocabulary)
        if tokens.words is not smoothing.vocabulary:
            tokens = tokens._replace(codes=self._recode(tokens.words).take(tokens.codes))
        keys, counts = tally(layout.pack(tokens.grams(layout.width)), tokens.weights)
        terms = (
            counts[run] * np.log(blend(*smoothing.terms(layout.unpack(keys[run]))))
            for run in spans(0, len(keys), STRING_CELLS)
        )
        return sum(map(np.sum, terms)), counts.sum()

    def _recode(self, words: "pa.Array") -> Array:
        if 16 * len(words) > self.smoothing.size:  # with fewer, the dict is faster than Arrow
            return recode(words, self.smoothing.vocabulary)
        return np.array([BOUNDARY, OTHER, *(self._codes.get(w, OTHER) for w in words.to_pylist())])

    def log_marginal(self) -> float:
        return self._log_evidence

    @cached_property
    def _log_evidence(self) -> float:
        return self._log_evidence_of(self.smoothing.top, from_posterior=False)

    def improper_in(self) -> tuple[str, ...]:
        return ()

    def score(self, *data: Data, **options: Data) -> float:
        """The joint log probability of held-out text, with the prior and the vocabulary fixed.

        Unlike :meth:`perplexity`, it lets each held-out word inform those after it.
        """
        counts = self.read(*data, **options).counts.among(self.smoothing.vocabulary)
        return self._log_evidence_of(
            Level.of(self.smoothing.top.layout, *counts), from_posterior=True
        )

    def signature(self) -> Signature:
        """The count of each outcome: texts with different words set to <unk> are different data."""
        if self.model.alpha is None:
            raise DataError(
                "NGram's default prior is fitted to the counts, so its evidence favours high "
                "orders. Give alpha a number, or compare by perplexity() on held-out text."
            )
        top = self.smoothing.top
        counts = np.bincount(top.layout.column(top.keys, self.model.order - 1), top.counts)
        counts = np.sort(counts[counts > 0])
        return Signature.of_table(range(len(counts)), counts)

    def _log_evidence_of(self, text: Level, from_posterior: bool) -> float:
        """Σₕ log B(αₕ + counts) / B(αₕ), from the prior's αₕ or the posterior's."""

        def cells() -> Iterator[tuple[Array, Array]]:
            for block in blocks(len(text.keys)):
                count, _, alpha, centre = self.smoothing.terms(text.layout.unpack(text.keys[block]))
                yield alpha * centre + (count if from_posterior else 0), text.counts[block]

        def rows() -> Iterator[tuple[Array, Array]]:
            for block in blocks(len(text.contexts)):
                context = text.layout.shorter.unpack(text.contexts[block])
                total, followers, _ = self.smoothing.top.context(context)
                alpha = self.smoothing.top.alpha(context, followers)
                yield alpha + (total if from_posterior else 0), text.totals[block]

        return np.float64(sparse_log_evidence(cells(), rows()))

    # The dense table, which is refused where it is too large.

    @property
    def prior(self) -> Dirichlet:
        return Dirichlet("theta", self.smoothing.table()[0])

    def condition(self, prior: Dirichlet, stats: GramCounts) -> Update[Dirichlet]:
        return prior.update(self.smoothing.with_counts(stats).table()[1])

    @property
    def axes(self) -> Axes:
        columns = [column.tolist() for column in self.smoothing.all_contexts()]
        contexts = zip(*columns, strict=True) if columns else [()]
        labels = [self.smoothing.label(context) for context in contexts]
        return {"theta": {"context": labels, "word": self.outcomes}}

    def mle(self) -> Sites:
        return {"theta": proportions(self.smoothing.table()[1])}

    def _before_data(self) -> Dirichlet:
        return self.prior
