"""Sparse counts of n-grams: the sufficient statistics, and what the default prior is fitted to."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.errors import DataError
from conjugant.core.types import Array
from conjugant.reading.text.keys import KeyLayout, add, combine, tally
from conjugant.reading.text.sentences import TEXT
from conjugant.reading.text.tokens import FIRST, Tokens, recode

#: Parts may always wait until they have this many n-grams, and each weighs this many besides.
LEAST_GRAMS, PART_GRAMS = 2**18, 2**6


@dataclass(frozen=True, eq=False, repr=False)
class GramCounts:
    """The count of each n-gram that occurred, before any word is set aside as rare.

    Attributes
    ----------
    words
        Every word that occurred, sorted. A larger vocabulary then keeps the keys in order.
    packed
        The sorted keys (grams,), or their bytes (grams, 4 × order) where they are wide.
    counts
        (grams,), all positive.
    """

    order: int
    words: pa.Array
    packed: Array
    counts: Array

    @classmethod
    def of(cls, tokens: Tokens, order: int) -> Self:
        layout = KeyLayout.of(order, FIRST + len(tokens.words))
        keys = layout.pack(tokens.grams(order))
        return cls._of_keys(order, tokens.words, *tally(keys, tokens.weights))

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self | None:
        """The sum of any number of parts, in time and memory that are linear in its size.

        Parts wait until they outweigh the sum so far, and are then added all at once.
        """
        held, waiting = [], 0
        for part in parts:
            held.append(part)
            waiting += len(part.counts) + len(part.words) + PART_GRAMS
            if waiting > 2 * len(held[0].counts) + LEAST_GRAMS:
                held, waiting = [cls._sum(held)], 0
        return cls._sum(held) if held else None

    @classmethod
    def _sum(cls, parts: list[Self]) -> Self:
        first, *others = parts
        words = first.words
        if not others:
            return first
        if not all(words.equals(other.words) for other in others):
            words = pc.unique(pa.chunked_array([part.words for part in parts], TEXT))
            words = words.take(pc.array_sort_indices(words))
        tables = [(part._keys_among(words), part.counts) for part in parts]
        return cls._of_keys(first.order, words, *(combine(tables) if others[1:] else add(*tables)))

    @classmethod
    def _of_keys(cls, order: int, words: pa.Array, keys: Array, counts: Array) -> Self:
        packed = keys if keys.dtype.kind == "i" else keys.view(np.uint8).reshape(-1, 4 * order)
        return cls(order, words, packed, counts)

    @property
    def layout(self) -> KeyLayout:
        return KeyLayout.of(self.order, FIRST + len(self.words))

    @property
    def keys(self) -> Array:
        return self.packed.view(f"S{4 * self.order}")[:, 0] if self.packed.ndim > 1 else self.packed

    @property
    def n(self) -> float:
        return self.counts.sum()

    def blank(self) -> Self:
        return type(self)(self.order, self.words, self.packed[:0], self.counts[:0])

    def merge(self, other: Self) -> Self:
        if self.order != other.order:
            raise DataError(f"Counts of order {self.order} do not merge with order {other.order}.")
        return self._sum([self, other])

    def frequent(self, least: int) -> pa.Array:
        """The words that occurred at least ``least`` times. With 1, all that occurred."""
        if least == 1:
            return self.words
        last = self.layout.column(self.keys, self.order - 1)
        totals = np.bincount(last, self.counts, FIRST + len(self.words))[FIRST:]
        return self.words.filter(totals >= least * (1 - 1e-12))  # sums of weights round

    def among(self, vocabulary: pa.Array) -> tuple[Array, Array]:
        """Sorted keys and counts in the codes of ``vocabulary``, with other words unknown."""
        keys = self._keys_among(vocabulary)
        return (keys, self.counts) if vocabulary.equals(self.words) else tally(keys, self.counts)

    def _keys_among(self, vocabulary: pa.Array) -> Array:
        if vocabulary.equals(self.words):
            return self.keys
        layout = KeyLayout.of(self.order, FIRST + len(vocabulary))
        return self.layout.recode(self.keys, recode(self.words, vocabulary), layout)


def no_tokens() -> Tokens:
    return Tokens(pa.array([], TEXT), np.zeros(0, np.int32), None)
