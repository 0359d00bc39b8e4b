"""A column of labels as integer codes and its distinct values, by the quickest route for its type.

Codes are of shape (rows,) and of any signed integer type, with -1 where a label is missing.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from conjugant.core.arguments import plain
from conjugant.core.errors import DataError
from conjugant.core.lazy import pa, pd
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Levels
from conjugant.reading.arrays import as_array
from conjugant.reading.frames import declared_levels, index_of, is_tabular

#: The most labels whose codes fit a signed byte.
BYTE = 127
#: Hashing or searching for a string takes about as long as reading this many numbers.
STRING_CELLS = 16
#: This many rows usually show all of a few labels.
EARLY_ROWS = 256

Coded = tuple[Array, Levels]


def positions(levels: Iterable[Any], among: Levels) -> Array:
    """Where each of ``levels`` stands ``among`` others, or -1."""
    place = {level: i for i, level in enumerate(among)}
    return np.array([place.get(level, -1) for level in levels], dtype=np.intp)


def recoded(codes: Array, place: Array) -> Array:
    """``place[code]`` for each code but -1."""
    if place.tolist() == list(range(len(place))):
        return codes
    if len(place) > BYTE or place.max() > BYTE:
        return np.concatenate([place, [-1]], dtype=np.intp).take(codes)
    table = place.astype(np.int8).tobytes().ljust(256, b"\xff")
    return np.frombuffer(codes.astype(np.int8, copy=False).tobytes().translate(table), np.int8)


def factorize(values: Any, name: str) -> Coded:
    """The codes, and the labels that occur. Of a pandas categorical, all of its categories."""
    if not is_tabular(values):
        listed = isinstance(values, list | tuple)  # NumPy would turn [1, "a"] into two strings
        array = np.array(values, dtype=object) if listed else as_array(values, name)
        if array.ndim > 2 or array.shape[1:] not in ((), (1,)):
            raise DataError(f"{name} has shape {array.shape}: it must be one label for each row.")
        return _of_array(array.reshape(-1), name)
    if hasattr(values, "to_physical"):
        return _of_polars(values, name)
    if hasattr(values, "dictionary_encode"):
        return _of_arrow(values, name)
    if index_of(values) is not None and (categories := declared_levels(values)) is not None:
        return values.array.codes, categories
    if getattr(getattr(values, "dtype", None), "storage", None) == "pyarrow":
        return _of_arrow(pa.array(values), name)
    return _of_array(values, name)


def _of_array(values: Any, name: str) -> Coded:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biu" and len(values):
        return _of_integers(np.asarray(values))
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise DataError(f"{name} must be one label for each row, such as a string.") from None
    return codes, tuple(map(plain, distinct) if distinct.dtype.kind in "OM" else distinct.tolist())


def _of_integers(array: Array) -> Coded:
    """Integers in a short range need no hashing: each is its distance from the least."""
    least = np.minimum.reduce(array)
    low, size = int(least), int(np.maximum.reduce(array)) - int(least) + 1
    if size > max(len(array), BYTE):
        codes, distinct = pd.factorize(array)
        return codes, tuple(distinct.tolist())
    codes = array.astype(np.int8 if size <= BYTE else np.intp, copy=False)
    if low:
        codes = codes - least.astype(codes.dtype)  # any overflow of the two casts cancels
    if size <= BYTE:
        text = codes.tobytes()
        used: Array = [code for code in range(size) if code in text]
        found = list(map(type(least.item()), [low + code for code in used]))
    else:
        marks = np.zeros(size, bool)
        marks[codes] = True
        used = np.flatnonzero(marks)
        found = (used.astype(array.dtype) + least).tolist()
    if len(used) < size:
        place = np.full(size, -1)
        place[used] = np.arange(len(used))
        codes = recoded(codes, place)
    return codes, tuple(found)


def _of_polars(column: Any, name: str) -> Coded:
    kind = str(column.dtype.base_type())
    if kind in ("Categorical", "Enum") and len(column) and not column.null_count():
        codes, used = _of_integers(column.to_physical().to_numpy())
        if codes.itemsize == 1:
            rows = map(codes.tobytes().index, range(len(used)))
            return codes, tuple(column[row] for row in rows)
    # The stream keeps Polars' own layout of strings, which to_arrow would copy.
    return _of_arrow(pa.chunked_array(column) if kind == "String" else column.to_arrow(), name)


def _of_arrow(column: Any, name: str) -> Coded:
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if not len(column):
        return np.zeros(0, np.intp), ()
    strings = pa.string(), pa.large_string(), pa.string_view()
    if pa.types.is_dictionary(column.type):
        if column.type.value_type in strings:
            return _joined([_of_dictionary(chunk, name) for chunk in column.chunks if len(chunk)])
        column = column.cast(column.type.value_type)
    if column.type in strings:
        return _of_strings(column)
    if (pa.types.is_integer(column.type) or column.type == pa.bool_()) and not column.null_count:
        return _of_integers(column.to_numpy())
    return _of_array(pd.arrays.ArrowExtensionArray(column), name)


def _of_strings(column: Any) -> Coded:
    """Every thread meets the early labels first, in order, so its codes seldom change again."""
    early: Any = ()
    if len(column) > 2 * EARLY_ROWS:
        early = column[:EARLY_ROWS].dictionary_encode().chunks[-1].dictionary
    lead = pa.array(sorted(label.as_py() for label in early), column.type)

    def work(start: int, stop: int) -> Coded:
        coded = pa.chunked_array([lead, *column[start:stop].chunks]).dictionary_encode()
        found = tuple(coded.chunks[-1].dictionary.to_pylist())
        kind = np.int8 if len(found) <= BYTE else np.int32
        parts = [_indices(chunk) for chunk in coded.chunks]
        return np.concatenate(parts, dtype=kind, casting="unsafe")[len(lead) :], found

    return _joined(over_rows(work, len(column), STRING_CELLS * len(column)))


def _indices(coded: Any) -> Array:
    indices = coded.indices
    return (indices.cast(pa.int64()).fill_null(-1) if indices.null_count else indices).to_numpy()


def _of_dictionary(coded: Any, name: str) -> Coded:
    """A dictionary may list labels that no row has, and may list one twice."""
    codes, used = _of_integers(_indices(coded))
    entries = coded.dictionary
    entries = entries.cast(pa.large_string()) if entries.type == pa.string_view() else entries
    place, found = _of_arrow(
        entries.take(pa.array(used, pa.int64(), mask=np.array(used) < 0)), name
    )
    return recoded(codes, place), found


def _joined(parts: list[Coded]) -> Coded:
    if len(parts) == 1:
        return parts[0]
    found = tuple(dict.fromkeys(chain.from_iterable(own for _, own in parts)))
    place = {label: i for i, label in enumerate(found)}
    runs = [recoded(codes, np.array([place[x] for x in own], np.intp)) for codes, own in parts]
    return np.concatenate(runs), found
