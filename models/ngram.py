"""The Markov language model: one table, shared by every position of every sentence.

θₕ ~ Dirichlet(αₕ)        for each context h of order − 1 words
wordᵢ ~ Categorical(θₕ)   where h is the words before it

A context is padded with <s> at the start of a sentence, and a sentence ends with the outcome </s>.

Each context is a die, whose posterior is Dirichlet(αₕ + counts): see
``inference/conjugate/dirichlet.py``.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from conjugant.core.arguments import refuse, whole
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Missing, Tensor
from conjugant.models.base import Model, Program, observations
from conjugant.models.smoothing.prior import Smoothing
from conjugant.reading.labels import declare
from conjugant.reading.text.grams import GramCounts, no_tokens
from conjugant.reading.text.sentences import TEXT, as_word
from conjugant.reading.text.tokens import (
    BOUNDARY,
    END,
    START,
    UNKNOWN,
    Batch,
    Tokens,
    batches,
    recode,
)

if TYPE_CHECKING:
    from conjugant.inference.posteriors.ngram.posterior import NGramPosterior  # noqa: F401


def ngram(contexts: Tensor, words: Tensor, weights: Tensor, alpha: Tensor) -> None:
    with numpyro.plate("context", len(alpha)):
        theta = numpyro.sample("theta", dist.Dirichlet(alpha))
    with observations(weights):
        numpyro.sample("words", dist.Categorical(jnp.asarray(theta)[contexts]), obs=words)


def running_text(alpha: Tensor, order: int, size: int) -> None:
    """The same model run forwards, where each context comes from the words just drawn."""
    from numpyro.contrib.control_flow import scan

    with numpyro.plate("context", len(alpha)):
        theta = jnp.asarray(numpyro.sample("theta", dist.Dirichlet(alpha)))
    places = (alpha.shape[1] - 1) ** np.arange(order - 1)[::-1]

    def step(context: Tensor, _: None) -> tuple[Tensor, None]:
        word = numpyro.sample("words", dist.Categorical(theta[context @ places]))
        return jnp.where(word == BOUNDARY, BOUNDARY, jnp.append(context, word)[1:]), None

    scan(step, jnp.full(order - 1, BOUNDARY, dtype=int), None, length=size)


class Text(NamedTuple):
    """The counts of a text, and its ``tokens`` if they are one batch; or a ``size`` to generate."""

    counts: GramCounts
    tokens: Tokens | None = None
    size: int | None = None

    def grams(self, smoothing: Smoothing) -> tuple[list[Array], Array]:
        """Columns of codes and weights: a row for each word, or else for each distinct n-gram."""
        if self.tokens is None:
            return smoothing.top.layout.unpack(smoothing.top.keys), smoothing.top.counts
        words, codes, weights = self.tokens
        tokens = Tokens(smoothing.vocabulary, recode(words, smoothing.vocabulary)[codes], weights)
        return tokens.grams(self.counts.order), np.ones(len(codes)) if weights is None else weights


@dataclass(frozen=True, eq=False, repr=False)
class NGram(Model["NGramPosterior"]):
    """A language model in which each word depends on the ``order − 1`` words before it.

    ``theta`` has a row for each context, and a column for each outcome: ``</s>``, ``<unk>``, and
    the words.

    Parameters
    ----------
    order
        1 for unigrams, 2 for bigrams, and so on.
    alpha
        A number is the pseudo-count of a symmetric Dirichlet prior: 1 is add-one smoothing. The
        default is a prior fitted to the data, which centres each context on the next lower order.
    min_count
        Words that occur less often than this become ``<unk>``.
    vocabulary
        The words, if they are known beforehand. Any other becomes ``<unk>``.

    Examples
    --------
    >>> import conjugant as cj
    >>> post = cj.exact(cj.NGram(2, alpha=1), ["a b", "a a"])
    >>> round(post.prob("b", "a"), 4), round(post.perplexity(["a b"]), 4)
    (0.2857, 2.5962)
    """

    order: int = 2
    alpha: float | None = None
    min_count: int = 1
    vocabulary: Iterable[str] | None = None

    posterior = "conjugant.inference.posteriors.ngram.posterior:NGramPosterior"
    hyperparameters = ("alpha",)

    def __post_init__(self) -> None:
        self._set("order", whole(self.order, "order", 1))
        self._set("min_count", whole(self.min_count, "min_count", 1))
        if self.alpha is not None:
            self._real("alpha", positive=True)
        if self.vocabulary is not None:
            if self.min_count > 1:
                raise DataError("Both vocabulary and min_count are given: give one of them.")
            given = self.vocabulary
            listed = declare(given, "vocabulary")
            words = [as_word(word, "vocabulary", (i,)) for i, word in enumerate(listed)]
            words = sorted(words) if isinstance(given, set | frozenset) else words
            known = (word for word in words if word not in (START, END, UNKNOWN, ""))
            self._set("vocabulary", declare(known, "vocabulary"))

    def read(
        self,
        sentences: Data = None,
        *,
        weights: Data = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> Text:
        """Count ``sentences``: strings, lists of words, or an open text file with one to a line.

        ``size``, in their place, is the number of words and sentence ends to generate.
        """
        if size is not None:
            if sentences is not None:
                raise refuse("size", (), size, "be left out where sentences are given")
            require_room(size := whole(size, "size", 1), "The generated data", "Lower size=")
        only = None

        def parts() -> Iterator[GramCounts]:
            nonlocal only
            text = () if sentences is None else sentences
            for i, tokens in enumerate(
                map(Batch.tokens, batches(text, self.order, weights, missing))
            ):
                only = None if i else tokens
                yield GramCounts.of(tokens, self.order)

        counts = GramCounts.total(parts()) or GramCounts.of(no_tokens(), self.order)
        return Text(counts, only, size)

    def smoothing(self, counts: GramCounts) -> Smoothing:
        """The vocabulary and the prior that go with these counts."""
        if self.vocabulary is None:
            return Smoothing.of(counts, counts.frequent(self.min_count), self.alpha)
        return Smoothing.of(counts, pa.array(self.vocabulary, TEXT), self.alpha)

    def program(self, rows: Text) -> Program:
        smoothing = self.smoothing(rows.counts)
        if rows.size is None:
            return bind(smoothing, *rows.grams(smoothing))
        if self.alpha is None or self.vocabulary is None:
            raise DataError(
                "Generating from the prior needs a prior that no data decide: "
                "pass NGram a number for alpha, and the vocabulary."
            )
        settings = {"alpha": smoothing.table()[0], "order": self.order, "size": rows.size}
        return Program(running_text, {}, settings)


def bind(smoothing: Smoothing, gram: list[Array], weights: Array) -> Program:
    """The program over the whole table, on n-grams given as columns of codes."""
    alpha = smoothing.table()[0]
    rows = {"contexts": smoothing.row_of(gram), "words": gram[-1].astype(int), "weights": weights}
    return Program(ngram, rows, {"alpha": alpha})
