"""Batches of sentences as streams of integer codes."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.errors import DataError
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Data, Missing
from conjugant.reading.text.sentences import TEXT, pieces

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
#: Code 0 is the start in a context and the end as an outcome. Words count from ``FIRST``.
BOUNDARY, OTHER, FIRST = 0, 1, 2
#: About how many bytes of text are counted at a time, up to order 3.
BATCH = 2**26

_SPECIAL = pa.array([START, END, UNKNOWN, ""], TEXT)
_BLANK, _MARKER = -1, -2
_SPECIAL_CODES = np.array([_MARKER, _MARKER, OTHER, _BLANK])


class Tokens(NamedTuple):
    """Running text.

    Attributes
    ----------
    words
        The distinct words, sorted. ``words[i]`` has the code ``FIRST + i``.
    codes
        (events,): each sentence's words, and then ``BOUNDARY``.
    weights
        (events,), or None where all are 1.
    """

    words: pa.Array
    codes: Array
    weights: Array | None

    def grams(self, order: int) -> list[Array]:
        """``order`` columns (events,): each event's context, oldest first, and then the event."""
        columns = [self.codes]
        for back in range(1, order):
            earlier = np.zeros_like(self.codes)
            earlier[1:] = columns[0][:-1]
            if back > 1:  # nothing is seen beyond the start of the sentence
                earlier *= columns[0] != BOUNDARY
            columns.insert(0, earlier)
        return columns


class Batch(NamedTuple):
    """Consecutive sentences as lists of words, their weights or None, and the first one's row."""

    sentences: pa.ChunkedArray
    weights: Array | None
    start: int

    def cut(self, first: int, last: int) -> "Batch":
        weights = None if self.weights is None else self.weights[first:last]
        return Batch(self.sentences[first:last], weights, self.start + first)

    def tokens(self, known: pa.Array | None = None) -> Tokens:
        """The running text, without blank sentences.

        With ``known``, sorted words, a long text is coded in those, and any other is ``OTHER``.
        """
        return _encode(self, known)


def batches(
    sentences: Data, order: int, weights: Data = None, missing: Missing = "raise"
) -> Iterator[Batch]:
    """The text, in batches of bounded size."""
    lists: list[pa.Array] = []
    parts: list[Array] = []
    size = start = 0

    def batch() -> Batch:
        joined = np.concatenate(parts) if parts else None
        return Batch(pa.chunked_array(lists), joined, start)

    for piece, part in pieces(sentences, weights, missing):
        if size * max(order, 3) >= 3 * BATCH:
            yield batch()
            lists, parts, size, start = [], [], 0, start + sum(map(len, lists))
        lists += over_rows(partial(_split, piece), len(piece), 4 * piece.nbytes)
        if part is not None:
            parts.append(part)
        size += piece.nbytes
    if lists:
        yield batch()


def recode(words: pa.Array, vocabulary: pa.Array) -> Array:
    """For each code of ``words``, the code in ``vocabulary``, which is ``OTHER`` if it has none."""
    place = pc.index_in(words, value_set=vocabulary).fill_null(OTHER - FIRST).to_numpy()
    return np.concatenate([np.array([BOUNDARY, OTHER], np.int32), place + FIRST])


def _split(piece: pa.Array, start: int, stop: int) -> pa.Array:
    """Lists of words, split as by ``str.split``, but with empty words at the edges."""
    if (piece := piece[start:stop]).type != TEXT:
        return piece
    _, offsets, data = piece.buffers()
    first, last = np.frombuffer(offsets, np.int64)[[piece.offset, piece.offset + len(piece)]]
    raw = np.frombuffer(data or b"", np.uint8)[first:last]
    # Python also splits at the bytes 28 to 31, which Arrow's quicker rule for ASCII does not.
    simple = raw.max(initial=0) < 128 and (raw - 28).min(initial=4) >= 4
    split = pc.ascii_split_whitespace if simple else pc.utf8_split_whitespace
    return split(piece).cast(pa.large_list(TEXT))


def _coded(text: pa.ChunkedArray, known: pa.Array | None) -> tuple[pa.Array, Array]:
    """Sorted words, which are those ``known`` or else those found, and each word's code."""
    encoded = text.dictionary_encode()
    if not encoded.num_chunks:
        return pa.array([], TEXT), np.zeros(0, np.int32)
    found = encoded.chunks[-1].dictionary
    if known is None or 4 * len(text) < len(known):
        ranked = pc.array_sort_indices(found).to_numpy()
        special = pc.index_in(found, value_set=_SPECIAL).fill_null(-1).to_numpy()
        ranked, code = ranked[special[ranked] < 0], _SPECIAL_CODES.astype(np.int32)[special]
        code[ranked] = np.arange(FIRST, FIRST + len(ranked))
        words = found.take(ranked)
    else:  # hash the fewer words: the text's own
        table = pa.chunked_array([known.cast(TEXT), _SPECIAL])
        place = pc.index_in(table, value_set=found).fill_null(len(found)).to_numpy()
        words, code = known, np.full(len(found) + 1, OTHER, np.int32)
        code[place] = np.append(np.arange(FIRST, FIRST + len(known)), _SPECIAL_CODES)
    return words, np.concatenate([code.take(c.indices.to_numpy()) for c in encoded.chunks])


def _encode(batch: Batch, known: pa.Array | None) -> Tokens:
    runs = batch.sentences.chunks
    lengths = np.concatenate([lists.value_lengths().fill_null(0).to_numpy() for lists in runs])
    words, coded = _coded(pa.chunked_array([lists.flatten() for lists in runs], TEXT), known)
    least = coded.min(initial=0)

    ends = np.cumsum(lengths + 1) - 1
    codes = np.zeros(ends[-1] + 1, np.int32)
    is_word = np.ones(len(codes), bool)
    is_word[ends] = False
    codes[is_word] = coded
    if least == _MARKER:
        row = batch.start + np.searchsorted(ends, np.argmax(codes == _MARKER))
        raise DataError(
            f"sentences[{row}] has the word {START!r} or {END!r}: take it out, since the model "
            "marks the start and the end of each sentence itself."
        )
    weights = None if batch.weights is None else np.repeat(batch.weights, lengths + 1)
    if least == _BLANK or not lengths.all():
        codes, weights = _keep(codes != _BLANK, codes, weights)
        is_word = codes != BOUNDARY
        codes, weights = _keep(is_word | np.append(False, is_word[:-1]), codes, weights)
    return Tokens(words, codes, weights)


def _keep(kept: Array, codes: Array, weights: Array | None) -> tuple[Array, Array | None]:
    return codes[kept], None if weights is None else weights[kept]
