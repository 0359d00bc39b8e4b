"""N-grams as keys that sort like their words, so that sparse tables are sorted arrays.

A key is one int64 where the codes fit in it side by side. Otherwise it is a string of bytes, four
for each code, which NumPy sorts and searches in the same way.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np

from conjugant.core.types import Array

KEY_BITS = 63
#: Keys are taken apart this many at a time, which bounds the temporary arrays.
BLOCK = 2**18
#: Tables that are summed are cut into pieces no shorter than this, on average.
LEAST_PIECE = 2**10


class KeyLayout(NamedTuple):
    """The keys of ``width`` codes of ``bits`` bits each."""

    width: int
    bits: int

    @classmethod
    def of(cls, width: int, codes: int) -> "KeyLayout":
        return cls(width, (codes - 1).bit_length())

    @property
    def is_wide(self) -> bool:
        return self.width * self.bits > KEY_BITS

    @property
    def shorter(self) -> "KeyLayout":
        return KeyLayout(self.width - 1, self.bits)

    def pack(self, columns: Sequence[Array | int]) -> Array:
        """Keys from ``width`` columns of codes, or one key from as many codes."""
        if self.is_wide:
            codes = np.stack(np.broadcast_arrays(*columns), axis=-1).astype(">u4", order="C")
            return codes.view(f"S{4 * self.width}")[..., 0]
        first = columns[0] if columns else 0
        keys = first.astype(np.int64) if isinstance(first, np.ndarray) else int(first)
        for column in columns[1:]:
            keys <<= self.bits
            keys |= column if isinstance(column, np.ndarray) else int(column)
        return np.asarray(keys)

    def column(self, keys: Array, j: int) -> Array:
        """The ``j``-th code of each key."""
        if self.is_wide:
            return keys.view(">u4")[j :: self.width].astype(np.int64)
        return (keys >> self.bits * (self.width - 1 - j)) & ((1 << self.bits) - 1)

    def unpack(self, keys: Array) -> list[Array]:
        return [self.column(keys, j) for j in range(self.width)]

    def contexts(self, keys: Array) -> Array:
        """The keys without their last word."""
        return self.shorter.pack(self.unpack(keys)[:-1]) if self.is_wide else keys >> self.bits

    def suffixes(self, keys: Array) -> Array:
        """The keys without their first word."""
        if self.is_wide:
            return self.shorter.pack(self.unpack(keys)[1:])
        return keys & ((1 << self.bits * (self.width - 1)) - 1)

    def recode(self, keys: Array, code: Array, new: "KeyLayout") -> Array:
        """The keys, in a ``new`` layout, with each code c replaced by ``code[c]``."""
        result = np.empty(len(keys), f"S{4 * new.width}" if new.is_wide else np.int64)
        for block in blocks(len(keys)):
            result[block] = new.pack([code.take(c) for c in self.unpack(keys[block])])
        return result


def blocks(size: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, size, BLOCK))


def runs(keys: Array) -> Array:
    """Where each run of equal keys starts, and then the number of keys."""
    edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=edge[1:-1])
    return np.flatnonzero(edge)


def tally(keys: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The distinct keys, sorted, and the total weight of each. It may reorder ``keys``."""
    if weights is None:
        keys.sort()
        starts = runs(keys)
        return keys[starts[:-1]], np.subtract(starts[1:], starts[:-1], dtype=float)
    order = keys.argsort()
    keys, weights = keys[order], weights[order]
    del order
    starts = runs(keys)[:-1]
    return keys[starts], np.add.reduceat(weights, starts)


def combine(tables: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The sum of many sorted tables, one range of keys at a time, which keeps temporaries small."""
    size = sum(len(keys) for keys, _ in tables)
    ranges = 1 + size // max(BLOCK, LEAST_PIECE * len(tables))
    longest = max((keys for keys, _ in tables), key=len)
    edges = longest[len(longest) * np.arange(1, ranges) // ranges]

    def pieces(keys: Array, counts: Array) -> Iterator[tuple[Array, Array]]:
        cuts = keys.searchsorted(edges)
        return zip(np.split(keys, cuts), np.split(counts, cuts), strict=True)

    sums = map(_resorted, zip(*starmap(pieces, tables), strict=True))
    keys, counts = map(np.concatenate, zip(*sums, strict=True))
    return keys, counts


def _resorted(tables: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The sum of tables. Keys of count 1 sort alone, which is quicker."""
    keys, counts = map(np.concatenate, zip(*tables, strict=True))
    more = np.flatnonzero(counts != 1)
    return add(tally(np.delete(keys, more)), tally(keys[more], counts[more]))


def find(table: Array, keys: Array) -> tuple[Array, Array]:
    """A position in a sorted table that is not empty for each key, and whether the key is there."""
    at = table[:-1].searchsorted(keys)
    return at, table[at] == keys


def add(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    """The sum of two tables of sorted keys and their counts, with no new sort."""
    (keys, counts), (others, more) = sorted((first, second), key=lambda table: -len(table[0]))
    if not len(others):
        return keys, counts
    at = keys.searchsorted(others)
    new = keys.take(at, mode="clip") != others
    at += np.cumsum(new) - new
    old = np.ones(len(keys) + np.count_nonzero(new), bool)
    old[at[new]] = False
    merged, totals = np.empty(len(old), keys.dtype), np.zeros(len(old))
    merged[old], totals[old] = keys, counts
    merged[at] = others
    totals[at] += more
    return merged, totals
