"""Sparse counts of n-grams: the sufficient statistics, and what the default prior is fitted to."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.models.errors import DataError
from conjugant.models.ngram_keys import Layout, add, tally
from conjugant.models.reading.sentences import TEXT
from conjugant.models.reading.tokens import FIRST, Tokens, recode
from conjugant.models.types import Array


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
        layout = Layout.of(order, FIRST + len(tokens.words))
        keys = layout.pack(tokens.grams(order))
        return cls._of_keys(order, tokens.words, *tally(keys, tokens.weights))

    @classmethod
    def total(cls, parts: Iterable[Self], order: int) -> Self:
        """The sum of any number of parts. Only parts of like size merge, so few merges are big."""
        stack: list[Self] = []
        for part in parts:
            stack.append(part)
            while len(stack) > 1 and len(stack[-2].counts) <= 2 * len(stack[-1].counts):
                stack.append(stack.pop().merge(stack.pop()))
        while len(stack) > 1:
            stack.append(stack.pop().merge(stack.pop()))
        return stack[0] if stack else cls.of(no_tokens(), order)

    @classmethod
    def _of_keys(cls, order: int, words: pa.Array, keys: Array, counts: Array) -> Self:
        packed = keys if keys.dtype.kind == "i" else keys.view(np.uint8).reshape(-1, 4 * order)
        return cls(order, words, packed, counts)

    @property
    def layout(self) -> Layout:
        return Layout.of(self.order, FIRST + len(self.words))

    @property
    def keys(self) -> Array:
        return self.packed.view(f"S{4 * self.order}")[:, 0] if self.packed.ndim > 1 else self.packed

    def merge(self, other: Self) -> Self:
        if self.order != other.order:
            raise DataError(f"Counts of order {self.order} do not merge with order {other.order}.")
        words = self.words
        if not words.equals(other.words):
            words = pc.unique(pa.chunked_array([self.words, other.words], TEXT))
            words = words.take(pc.array_sort_indices(words))
        tables = ((part._keys_among(words), part.counts) for part in (self, other))
        return self._of_keys(self.order, words, *add(*tables))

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
        layout = Layout.of(self.order, FIRST + len(vocabulary))
        return self.layout.recode(self.keys, recode(self.words, vocabulary), layout)


def no_tokens() -> Tokens:
    return Tokens(pa.array([], TEXT), np.zeros(0, np.int32), None)
