"""Sentences, however they are held, as Arrow arrays of bounded size."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Integral

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Data, Missing
from conjugant.reading import frames
from conjugant.reading.arrays import as_list, is_missing
from conjugant.reading.columns import (
    PRESENT,
    Column,
    frequencies,
    line_up,
    require_policy,
    unit_weights,
)

#: About how many bytes of text are converted at a time.
PIECE = 2**20
TEXT = pa.large_string()
_SENTENCE = "be a string or a list of words"


def as_word(token: object, name: str, position: tuple[int, ...] = ()) -> str:
    """A word is a string. An integer stands for its digits."""
    if isinstance(token, bool) or not isinstance(token, str | Integral):
        raise refuse(name, position, token, "be a word: a string or an integer")
    return str(token)


def as_words(text: Data, name: str, position: tuple[int, ...] = ()) -> list[str]:
    """One sentence, or a part of one, as a list of words."""
    if isinstance(text, str):
        return text.split()
    if isinstance(text, bytes | Mapping | set | frozenset) or not isinstance(text, Iterable):
        hint = ": decode it, or open the file as text" if isinstance(text, bytes) else ""
        raise refuse(name, position, text, _SENTENCE + hint)
    return [as_word(token, name, (*position, i)) for i, token in enumerate(text)]


def pieces(
    sentences: Data, weights: Data, missing: Missing
) -> Iterator[tuple[pa.Array, Array | None]]:
    """Consecutive runs of sentences, as strings or lists of strings, with their weights or None.

    A sentence that does not count, being missing or of weight zero, is null.
    """
    require_policy(missing)
    given = None if weights is None else _weights(weights, sentences, missing)
    start = 0
    for piece in _pieces(sentences):
        if piece.null_count and missing == "raise":
            raise refuse(
                "sentences", (start + pc.index(piece.is_null(), True).as_py(),), None, PRESENT
            )
        part = None if given is None else given[start : start + len(piece)]
        start += len(piece)
        if given is not None and start > len(given):
            raise DataError(
                f"sentences has more than the {len(given)} rows of weights: "
                "give both one entry for each sentence."
            )
        if part is not None and not part.all():
            piece = piece.take(pa.array(np.arange(len(part)), mask=part == 0))
        yield piece, part
    if given is not None and start != len(given):
        raise DataError(
            f"sentences has {start} rows and weights has {len(given)}: "
            "give both one entry for each sentence."
        )


def _weights(weights: Data, sentences: Data, missing: Missing) -> Array:
    column = frequencies(weights)
    if (absent := column.absent()) is not None and missing == "raise":
        column.refuse_first(absent, PRESENT)
    if (index := frames.index_of(sentences)) is not None:  # refuses indexes that differ
        rows = Column("sentences", unit_weights(len(index)), sentences)
        line_up({"sentences": rows, "other": column}, missing="drop")
    return np.nan_to_num(column.values)


def _pieces(sentences: Data) -> Iterator[pa.Array]:
    if isinstance(sentences, str):
        sentences = io.StringIO(sentences)
    if isinstance(sentences, io.TextIOBase):
        return _of_file(sentences)
    sentences = frames.one_column(sentences, "sentences")
    if frames.is_tabular(sentences) and str(getattr(sentences, "dtype", "")) != "object":
        return _of_column(sentences)
    if isinstance(sentences, bytes) or not isinstance(sentences, Iterable):
        raise DataError(
            f"sentences is a {type(sentences).__name__}: it must be strings, lists of words, "
            "or an open text file."
        )
    return _of_iterator(iter(sentences))


def _of_file(file: io.TextIOBase) -> Iterator[pa.Array]:
    line = 0
    while text := file.read(PIECE):
        text += "" if text.endswith("\n") else file.readline()
        text = text.removeprefix("\ufeff").removesuffix("\n")
        try:
            lines = pc.split_pattern(pa.array([text], TEXT), "\n").flatten()
        except UnicodeError:
            lines = _convert(text.split("\n"), line)
        line += len(lines)
        yield lines


def _of_column(column: frames.Series) -> Iterator[pa.Array]:
    if hasattr(column, "to_arrow"):
        column = column.to_arrow()
    elif not isinstance(column, pa.Array | pa.ChunkedArray):
        column = pa.array(column, from_pandas=True)
    step = max(1, PIECE * len(column) // max(column.nbytes, 1))
    for start in range(0, len(column), step):
        part = column.slice(start, step)
        part = part.combine_chunks() if isinstance(part, pa.ChunkedArray) else part
        yield _convert(part.to_pylist(), start) if (text := _as_text(part)) is None else text


def _of_iterator(sentences: Iterator[Data]) -> Iterator[pa.Array]:
    start, step = 0, 256
    while run := list(islice(sentences, step)):
        yield (piece := _convert(as_list(run), start))
        start += len(run)
        step = min(16 * step, 1 + PIECE * len(run) // max(piece.nbytes, 1))


def _as_text(array: pa.Array) -> pa.Array | None:
    """The array as strings or as lists of strings, or None if it needs a closer look."""

    def textual(kind: pa.DataType) -> bool:
        return kind in (pa.string(), TEXT, pa.string_view())

    if textual(array.type):
        return array.cast(TEXT)
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        kind = array.type.value_type
        if (textual(kind) or pa.types.is_integer(kind)) and not array.flatten().null_count:
            return array.cast(pa.large_list(TEXT))
    return None


def _convert(sentences: Sequence[Data], start: int) -> pa.Array:
    kinds = set(map(type, sentences))
    if kinds <= {str, np.str_} or kinds <= {list, tuple, np.ndarray}:
        try:
            if (text := _as_text(pa.array(sentences))) is not None:
                return text
        except (pa.ArrowException, TypeError, UnicodeError, OverflowError):
            pass  # one at a time, the culprit has a position
    checked = [_sentence(sentence, start + i) for i, sentence in enumerate(sentences)]
    return pa.array(checked, pa.large_list(TEXT))


def _sentence(sentence: Data, position: int) -> list[str] | None:
    if is_missing(sentence):
        return None
    words = as_words(sentence, "sentences", (position,))
    try:
        "".join(words).encode()
    except UnicodeError:
        rule = "be valid Unicode; read the text in its own encoding"
        raise refuse("sentences", (position,), sentence, rule) from None
    return words
