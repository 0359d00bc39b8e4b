"""Documents as counts of words.

The default tokens are scikit-learn's: in the lower-cased text, each run of two or more word
characters. Arrow splits the text at every ASCII character that cannot be in a word. Python's own
rules then split the distinct pieces that are not ASCII, so the two agree on all of Unicode.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd, sparse
from conjugant.core.types import Array

Tokenizer: TypeAlias = Callable[[Any], Iterable[str]]
#: An Arrow array of distinct strings, sorted.
Vocabulary: TypeAlias = Any

WORD = re.compile(r"\w\w+")
TEXT = pa.large_string()
#: Lowers the ASCII letters, and blanks the ASCII characters that are in no word.
FOLD = bytes(b if b > 127 or re.match(r"\w", chr(b)) else 32 for b in range(256)).lower()


def count_words(
    documents: Any, name: str, tokenizer: Tokenizer | None = None
) -> tuple[Array, Vocabulary, Array]:
    """Sparse counts (documents, words), the words, and which documents are not missing.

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
    origin, words = (np.arange(len(pieces)), pieces) if tokenizer else _words_of(pieces)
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


def _flags(array: Any) -> Array:
    return array.to_numpy(zero_copy_only=False)


def _cells(documents: Any) -> list[Any]:
    """The documents as Python objects, with None where one is missing."""
    cells = documents.to_pylist() if hasattr(documents, "to_pylist") else documents
    return [None if not isinstance(x, str) and pd.isna(x) is True else x for x in cells]


def _strings(documents: Any, name: str) -> Any:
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
        if not isinstance(cell, str | None):
            raise refuse(name, (row,), cell, "be a string")
    return pa.array([cell and cell.encode(errors="replace") for cell in cells], TEXT)  # surrogates


def _split(text: Any) -> Any:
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


def _words_of(pieces: Any) -> tuple[Array, Any]:
    """The words in the distinct pieces, and before them the piece that each comes from."""
    ascii_only = _flags(pc.string_is_ascii(pieces))
    whole = np.flatnonzero(ascii_only & (pc.binary_length(pieces).to_numpy() > 1))
    others = np.flatnonzero(~ascii_only)
    found = [WORD.findall(piece.lower()) for piece in pieces.take(others).to_pylist()]
    rest = pa.array([word for words in found for word in words], TEXT)
    origin = np.append(whole, np.repeat(others, np.fromiter(map(len, found), int)))
    return origin, pa.concat_arrays([pieces.take(whole), rest])


def _tokenize(documents: Any, name: str, tokenizer: Tokenizer) -> tuple[Any, Array]:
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


def _bad_tokens(name: str, row: int, found: Any) -> DataError:
    return DataError(
        f"The tokenizer gives {found!r:.80} for {name}[{row}]: it must give a list of strings."
    )
