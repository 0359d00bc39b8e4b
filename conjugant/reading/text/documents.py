"""Documents as counts of words.

Arrow splits the text at every ASCII character that cannot be in a word, which is quick. The rules
of ``words.py`` then split those of the distinct pieces that are not ASCII.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import sparse
from conjugant.core.types import Array, Data, Tokenizer
from conjugant.reading.arrays import as_list, is_missing
from conjugant.reading.text.sentences import TEXT
from conjugant.reading.text.words import is_plain, letter_runs, words_in

#: An Arrow array of distinct strings, sorted.
Vocabulary: TypeAlias = pa.Array

#: Lowers the ASCII letters, and blanks the ASCII characters that are in no word.
FOLD = bytes(b if b > 127 or re.match(r"\w", chr(b)) else 32 for b in range(256)).lower()


def count_words(
    documents: Iterable[Data],
    name: str,
    tokenizer: Tokenizer | None = None,
    whole_words: bool = True,
) -> tuple["sparse.csr_array", Vocabulary, Array]:
    """Sparse counts (documents, words), the words, and which documents are not missing.

    Without a ``tokenizer`` or ``whole_words``, the words are those of :func:`letter_runs`.

    Examples
    --------
    >>> counts, words, present = count_words(["Café, CAFÉ & a tea", None], "X")
    >>> counts.toarray().tolist(), words.to_pylist(), present.tolist()
    ([[2.0, 1.0], [0.0, 0.0]], ['café', 'tea'], [True, False])
    """
    if tokenizer is None:
        text = _strings(documents, name)
        lists, present = _split(text), _flags(text.is_valid())
    else:
        lists, present = _tokenize(documents, name, tokenizer)
    encoded = lists.flatten().dictionary_encode()
    pieces = encoded.dictionary
    origin, words = (
        (np.arange(len(pieces)), pieces) if tokenizer else _words_of(pieces, whole_words)
    )
    vocabulary = pc.unique(words).sort()
    place = origin, places(words, vocabulary)
    spelling = sparse.csr_array((np.ones(len(origin)), place), (len(pieces), len(vocabulary)))
    layout = encoded.indices.to_numpy(), lists.offsets.to_numpy()
    found = sparse.csr_array((np.ones(len(encoded)), *layout), (len(lists), len(pieces)))
    return found @ spelling, vocabulary, present  # the product also adds up the repeats


def places(words: Vocabulary, among: Vocabulary) -> Array:
    """Where each of ``words`` stands ``among`` others, or -1."""
    return pc.index_in(words.cast(TEXT), among.cast(TEXT)).fill_null(-1).to_numpy()


def joined(first: Vocabulary, second: Vocabulary) -> tuple[Vocabulary, Array, Array]:
    """The vocabulary of both, and the places in it of the first's words and of the second's."""
    both = pa.concat_arrays([first.cast(TEXT), second.cast(TEXT)]).dictionary_encode()
    codes = both.indices.to_numpy()
    if len(both.dictionary) == len(first):
        return first, codes[: len(first)], codes[len(first) :]
    order = pc.sort_indices(both.dictionary).to_numpy()
    rank = np.empty(len(order), dtype=np.intp)
    rank[order] = np.arange(len(order))
    return both.dictionary.take(order), rank[codes[: len(first)]], rank[codes[len(first) :]]


def require_plain(words: Vocabulary) -> None:
    """Refuse to add ``words`` to those of a format-1 file, whose rule would have cut them up."""
    for word in words.filter(pc.invert(pc.string_is_ascii(words))).to_pylist():
        if not is_plain(word):
            raise DataError(
                f"One side has the word {word!r}, and the other comes from a file of format 1, "
                "which splits such words differently. Fit that side again, or give it the new "
                "documents with update()."
            )


def _flags(array: pa.Array) -> Array:
    return array.to_numpy(zero_copy_only=False)


def _cells(documents: Iterable[Data]) -> list[Data]:
    """The documents as Python objects, with None where one is missing."""
    return [None if not isinstance(x, str) and is_missing(x) else x for x in as_list(documents)]


def _strings(documents: Iterable[Data], name: str) -> pa.Array:
    """The documents as one Arrow array."""
    with suppress(pa.ArrowException, TypeError, ValueError):
        text = documents.to_arrow() if hasattr(documents, "to_arrow") else documents
        if not isinstance(text, pa.Array | pa.ChunkedArray):
            text = pa.array(text, TEXT, from_pandas=True)
        if not pa.types.is_primitive(text.type):  # Arrow would spell numbers out
            text = text.cast(TEXT)
            return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    cells = _cells(documents)
    for row, cell in enumerate(cells):
        if isinstance(cell, str):
            cells[row] = cell.encode(errors="replace")  # Arrow refuses a lone surrogate
        elif cell is not None:
            raise refuse(name, (row,), cell, "be a string")
    return pa.array(cells, TEXT)


def _split(text: pa.Array) -> pa.Array:
    """Each document as a list of pieces, in which ASCII is already in lower case."""
    text = text.fill_null("")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        greek = pc.match_substring(text, "Σ")  # the one letter whose lower case depends on context
        if lowered := [document.lower() for document in text.filter(greek).to_pylist()]:
            text = pc.replace_with_mask(text, greek, pa.array(lowered, TEXT))
    if not len(text):
        return pa.array([], pa.list_(TEXT))
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    folded = data[int(ends[0]) : int(ends[-1])].to_pybytes().translate(FOLD) if data else b""
    buffers = [None, pa.py_buffer(ends - ends[0]), pa.py_buffer(folded)]
    return pc.ascii_split_whitespace(pa.Array.from_buffers(TEXT, len(text), buffers))


def _words_of(pieces: pa.Array, whole_words: bool) -> tuple[Array, pa.Array]:
    """The words in the distinct pieces, and before them the piece that each comes from."""
    ascii_only = _flags(pc.string_is_ascii(pieces))
    whole = np.flatnonzero(ascii_only & (pc.binary_length(pieces).to_numpy() > 1))
    others = np.flatnonzero(~ascii_only)
    rule = words_in if whole_words else letter_runs
    found = [rule(piece) for piece in pieces.take(others).to_pylist()]
    rest = pa.array([word for words in found for word in words], TEXT)
    origin = np.append(whole, np.repeat(others, np.fromiter(map(len, found), int)))
    return origin, pa.concat_arrays([pieces.take(whole), rest])


def _tokenize(documents: Iterable[Data], name: str, tokenizer: Tokenizer) -> tuple[pa.Array, Array]:
    """Each document as the list of tokens that the user's function gives."""
    cells = _cells(documents)
    present = np.array([cell is not None for cell in cells], dtype=bool)

    def tokens(row: int) -> list[str]:
        found = () if cells[row] is None else tokenizer(cells[row])
        if isinstance(found, str | bytes) or not isinstance(found, Iterable):
            raise _bad_tokens(name, row, found)
        return found if isinstance(found, list) else list(found)

    parts, rows, kind = [], iter(range(len(cells))), pa.large_list(TEXT)
    while batch := {row: tokens(row) for row in islice(rows, 4096)}:  # few Python strings at once
        try:
            parts.append(pa.array(batch.values(), kind))
            valid = not parts[-1].values.null_count
        except pa.ArrowException:
            valid = False
        if not valid:
            row = next(i for i, found in batch.items() if not all(type(x) is str for x in found))
            raise _bad_tokens(name, row, batch[row])
    return pa.concat_arrays([pa.array([], kind), *parts]), present


def _bad_tokens(name: str, row: int, found: object) -> DataError:
    return DataError(
        f"The tokenizer gives {found!r:.80} for {name}[{row}]: it must give a list of strings."
    )
