"""Batches of sentences as streams of integer codes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.models.errors import DataError
from conjugant.models.parallel import over_rows
from conjugant.models.reading.sentences import TEXT, pieces
from conjugant.models.types import Array, Missing

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
#: Code 0 is the start in a context and the end as an outcome. Words count from ``FIRST``.
BOUNDARY, OTHER, FIRST = 0, 1, 2
#: About how many bytes of text are counted at a time, up to order 3.
BATCH = 2**26
#: Hashing or searching for a word takes about as long as reading this many numbers.
STRING_CELLS = 16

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


def batches(
    sentences: Any,
    order: int,
    weights: Any = None,
    missing: Missing = "raise",
    known: pa.Array | None = None,
) -> Iterator[Tokens]:
    """The text, in batches of bounded size. Blank sentences are skipped.

    With ``known``, sorted words, a long text is coded in those, and any other word is ``OTHER``.
    """
    held: list[tuple[pa.Array, Array]] = []
    size = start = 0
    for piece, part in pieces(sentences, weights, missing):
        if size * max(order, 3) >= 3 * BATCH:
            yield _encode(held, start, known)
            start += sum(len(words) for words, _ in held)
            held, size = [], 0

        def split(first: int, last: int, piece: pa.Array = piece, part: Array = part) -> Any:
            return _split(piece[first:last]), None if part is None else part[first:last]

        held += over_rows(split, len(piece), 4 * piece.nbytes)
        size += piece.nbytes
    if held:
        yield _encode(held, start, known)


def recode(words: pa.Array, vocabulary: pa.Array) -> Array:
    """For each code of ``words``, the code in ``vocabulary``, which is ``OTHER`` if it has none."""
    place = pc.index_in(words, value_set=vocabulary).fill_null(OTHER - FIRST).to_numpy()
    return np.concatenate([np.array([BOUNDARY, OTHER], np.int32), place + FIRST])


def _split(piece: pa.Array) -> pa.Array:
    """Lists of words, split as by ``str.split``, but with empty words at the edges."""
    if piece.type != TEXT:
        return piece
    _, offsets, data = piece.buffers()
    first, last = np.frombuffer(offsets, np.int64)[[piece.offset, piece.offset + len(piece)]]
    raw = np.frombuffer(data or b"", np.uint8)[first:last]
    simple = raw.max(initial=0) < 128 and (raw - 28).min(initial=4) >= 4  # 28 to 31 are spaces too
    return (pc.ascii_split_whitespace if simple else pc.utf8_split_whitespace)(piece)


def _discover(text: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The distinct words of a text, sorted, and the code of each of its words."""
    encoded = text.dictionary_encode()
    if not encoded.num_chunks:
        return pa.array([], TEXT), np.zeros(0, np.int32)
    found = encoded.chunks[-1].dictionary
    special = pc.index_in(found, value_set=_SPECIAL).fill_null(-1).to_numpy()
    ranked = pc.array_sort_indices(found).to_numpy()
    ranked = ranked[special[ranked] < 0]
    code = _SPECIAL_CODES.astype(np.int32)[special]
    code[ranked] = np.arange(FIRST, FIRST + len(ranked))
    return found.take(ranked), np.concatenate(
        [code.take(c.indices.to_numpy()) for c in encoded.chunks]
    )


def _look_up(text: pa.ChunkedArray, known: pa.Array) -> tuple[pa.Array, Array]:
    """The same for words that are ``known``, which saves hashing twice and sorting."""
    table = pa.concat_arrays([_SPECIAL, known.cast(TEXT)])
    code = np.append(_SPECIAL_CODES, np.arange(FIRST, FIRST + len(known))).astype(np.int32)

    def work(start: int, stop: int) -> Array:
        place = pc.index_in(text[start:stop], value_set=table)
        return code.take(place.fill_null(_SPECIAL.index(UNKNOWN).as_py()).to_numpy())

    return known, np.concatenate(over_rows(work, len(text), STRING_CELLS * len(text)))


def _encode(held: list[tuple[pa.Array, Array]], start: int, known: pa.Array | None) -> Tokens:
    lengths = np.concatenate([lists.value_lengths().fill_null(0).to_numpy() for lists, _ in held])
    text = pa.chunked_array([lists.flatten() for lists, _ in held], TEXT)
    words, coded = (
        _discover(text) if known is None or len(text) < len(known) else _look_up(text, known)
    )
    least = coded.min(initial=0)

    ends = np.cumsum(lengths + 1) - 1
    codes = np.zeros(ends[-1] + 1, np.int32)
    is_word = np.ones(len(codes), bool)
    is_word[ends] = False
    codes[is_word] = coded
    if least == _MARKER:
        row = start + np.searchsorted(ends, np.argmax(codes == _MARKER))
        raise DataError(
            f"sentences[{row}] has the word {START!r} or {END!r}: take it out, since the model "
            "marks the start and the end of each sentence itself."
        )
    weights = None
    if held[0][1] is not None:
        weights = np.repeat(np.concatenate([part for _, part in held]), lengths + 1)
    if least == _BLANK or not lengths.all():
        codes, weights = _keep(codes != _BLANK, codes, weights)
        is_word = codes != BOUNDARY
        codes, weights = _keep(is_word | np.append(False, is_word[:-1]), codes, weights)
    return Tokens(words, codes, weights)


def _keep(kept: Array, codes: Array, weights: Array | None) -> tuple[Array, Array | None]:
    return codes[kept], None if weights is None else weights[kept]
