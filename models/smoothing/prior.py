"""A Dirichlet prior for every context, beside the counts that update it. Nothing here is dense."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from conjugant.core.errors import DataError
from conjugant.core.types import Array
from conjugant.models.smoothing.levels import Codes, Level, blend
from conjugant.models.smoothing.tuning import ONCE, tuned
from conjugant.reading.text.grams import GramCounts
from conjugant.reading.text.keys import KeyLayout, tally
from conjugant.reading.text.tokens import BOUNDARY, END, FIRST, OTHER, START, UNKNOWN

#: The most cells that the table of every context and outcome may have.
MAX_TABLE = 2**24


@dataclass(frozen=True, eq=False, repr=False)
class Smoothing:
    """θₕ ~ Dirichlet(αₕ × centreₕ), where the centre is the prediction of the lower levels.

    Attributes
    ----------
    vocabulary
        The known words. The outcomes are the end, the unknown word, and these.
    base
        (outcomes,): the centre of the lowest level.
    levels
        From the lowest order up. The last holds the counts of the data.
    """

    vocabulary: pa.Array
    base: Array
    levels: tuple[Level, ...]

    @classmethod
    def of(cls, counts: GramCounts, vocabulary: pa.Array, alpha: float | None) -> Self:
        """The symmetric prior for a number ``alpha``, and the fitted one for None."""
        size = FIRST + len(vocabulary)
        layout = KeyLayout.of(counts.order, size)
        top = Level.of(layout, *counts.among(vocabulary))
        if alpha is not None:
            return cls(vocabulary, np.full(size, 1 / size), (replace(top, a=alpha * size),))
        # A lower order counts the distinct words that came before each of its n-grams.
        # Only <s> comes before <s>, so those n-grams would repeat the order above, and stay out.
        levels, keys = [top], top.keys
        while layout.width > 1:
            (keys, before), layout = tally(layout.suffixes(keys)), layout.shorter
            inner = layout.pack([OTHER] + [BOUNDARY] * (layout.width - 1))
            first = keys.searchsorted(inner) if layout.width > 1 else 0
            levels.insert(0, Level.of(layout, keys[first:], before[first:]))
        # Good and Turing: the outcomes never seen are as likely as those seen once.
        seen = levels[0].followers((), size)
        once, unseen = np.count_nonzero((seen > 0) & (seen <= ONCE)), seen == 0
        pseudo = 1 / size + np.where(unseen, once / max(unseen.sum(), 1), 0)
        base, levels[0] = pseudo / pseudo.sum(), replace(levels[0], a=float(pseudo.sum()))
        for k in range(1, len(levels)):
            levels[k] = tuned(levels[k], levels[:k], base, discounted=k < len(levels) - 1)
        return cls(vocabulary, base, tuple(levels))

    def with_counts(self, counts: GramCounts) -> Self:
        """The same prior and vocabulary, beside other counts."""
        top = self.top
        level = Level.of(top.layout, *counts.among(self.vocabulary))
        level = replace(level, a=top.a, b=top.b, fitted=top.fitted or top)
        return replace(self, levels=(*self.levels[:-1], level))

    @property
    def top(self) -> Level:
        return self.levels[-1]

    @property
    def size(self) -> int:
        """The number of outcomes."""
        return len(self.base)

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        return END, UNKNOWN, *self.vocabulary.to_pylist()

    @cached_property
    def base_cumulative(self) -> Array:
        return np.cumsum(self.base)

    def terms(self, gram: Codes) -> tuple[Array, Array, Array, Array]:
        """For n-grams as columns of codes: the count, the context's count, αₕ and the centre."""
        context, terms = gram[:-1], None
        for level in self.levels:
            centre = self.base[gram[-1]] if terms is None else blend(*terms)
            total, followers, _ = level.context(context)
            terms = level.count(gram), total, level.alpha(context, followers), centre
        assert terms is not None
        return terms

    def row(self, context: Sequence[int]) -> tuple[Array, Array]:
        """One context's prior pseudo-counts and counts, each (outcomes,)."""
        centre = self.base
        for level in self.levels:
            total, followers, _ = level.context(context)
            counts, alpha = level.followers(context, self.size), level.alpha(context, followers)
            prior, centre = alpha * centre, blend(counts, total, alpha, centre)
        return prior, counts

    def codes_of(self, keys: Array) -> list[list[int]]:
        """The codes of each context, from its key. With no keys, the start of a sentence."""
        layout = self.top.layout.shorter
        if not (len(keys) and layout.width):
            return [[BOUNDARY] * layout.width]
        return np.transpose(layout.unpack(keys)).tolist()

    def label(self, context: Sequence[int]) -> str:
        return " ".join(self.outcomes[code] if code else START for code in context) or "any"

    # The dense table has a row for each context that can occur. With the start as a leading
    # zero, a context is its row's number, written in bijective base (outcomes − 1).

    @property
    def cells(self) -> int:
        return self.size * sum((self.size - 1) ** j for j in range(self.top.layout.width))

    def row_of(self, gram: Sequence[Array]) -> Array:
        """The row of each n-gram's context in the dense table."""
        row = np.zeros(len(gram[-1]), int)
        for column in gram[:-1]:
            row = row * (self.size - 1) + column
        return row

    def all_contexts(self) -> list[Array]:
        """The context of each row of the dense table, as columns of codes."""
        if (cells := self.cells) > MAX_TABLE:
            many = f"{cells:,}" if cells < 10**18 else f"over 10^{int(cells.bit_length() * 0.3)}"
            raise DataError(
                f"theta, the table of every context and word, would have {many} cells, and the "
                f"limit is {MAX_TABLE:,}. Use prob(), predict() or followers() for one context, "
                "and cj.check or cj.nuts for a subset; or raise min_count."
            )
        rest, columns = np.arange(cells // self.size), []
        for _ in range(self.top.layout.width - 1):
            columns.append(np.where(rest > 0, (rest - 1) % (self.size - 1) + 1, 0))
            rest = (rest - columns[-1]) // (self.size - 1)
        return columns[::-1]

    def table(self) -> tuple[Array, Array]:
        """The prior pseudo-counts and the counts, each (contexts, outcomes)."""
        columns = (column[:, None] for column in self.all_contexts())
        gram = np.broadcast_arrays(*columns, np.arange(self.size)[None])
        counts, _, alpha, centre = self.terms(gram)
        return alpha * centre, counts
