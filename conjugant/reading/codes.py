"""A column of labels as integer codes and its distinct values, by the quickest route for its type.

Codes are of shape (rows,) and of any signed integer type, with -1 where a label is missing.
"""

from collections.abc import Hashable, Iterable
from itertools import chain

import numpy as np

from conjugant.core.arguments import plain
from conjugant.core.errors import DataError
from conjugant.core.lazy import pa, pd, pl
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Data, Levels
from conjugant.reading.arrays import as_array, as_arrow, decoded, is_missing, library_of, unwrapped
from conjugant.reading.frames import AS_WEIGHTS, declared_levels, is_tabular

#: The most labels whose codes fit a signed byte.
BYTE = 127
#: Hashing or searching for a string takes about as long as reading this many numbers.
STRING_CELLS = 16
#: This many rows usually show all of a few labels.
EARLY_ROWS = 256

Coded = tuple[Array, Levels]


def positions(levels: Iterable[Hashable], among: Levels) -> Array:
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


def factorize(values: Data, name: str) -> Coded:
    """The codes, and the labels that occur. Of a pandas categorical, all of its categories."""
    codes, found = _of_column(values, name) if is_tabular(values) else _of_sequence(values, name)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biu":
        return codes, found
    # In Polars and Arrow a NaN is a value like any other, and only a null is missing.
    present = ~pd.isna(np.fromiter(found, object, len(found)))
    if present.all():
        return codes, found
    place = np.where(present, np.cumsum(present) - 1, -1)
    return recoded(codes, place), tuple(label for label in found if not is_missing(label))


def _of_sequence(values: Data, name: str) -> Coded:
    values = unwrapped(values)
    if isinstance(values, np.ma.MaskedArray):  # integers must not pass through floats
        codes, found = _of_sequence(values.compressed(), name)
        spread = np.full(_flat(values, name).shape, -1)
        spread[~np.ma.getmaskarray(values).reshape(-1)] = codes
        return spread, found
    if not isinstance(values, list | tuple):
        return _of_array(_flat(as_array(values, name), name), name)
    # As objects, since NumPy would turn [1, "a"] into two strings.
    return _of_array(_flat(np.array(values, dtype=object), name), name)


def _flat(array: Array, name: str) -> Array:
    if array.shape[1:] not in ((), (1,)):
        raise DataError(f"{name} has shape {array.shape}: it must be one label for each row.")
    return array.reshape(-1)


def _of_column(values: Data, name: str) -> Coded:
    if library_of(values) == "polars" and isinstance(values, pl.Series):
        return _of_polars(values, name)
    if (column := as_arrow(values)) is not None:
        return _of_arrow(column, name)
    if (categories := declared_levels(values)) is not None:
        return pd.Categorical(values).codes, categories
    return _of_array(values, name)


def _of_array(values: "Array | pd.Series", name: str) -> Coded:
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
    least = array.min()
    low, size = int(least), int(array.max()) - int(least) + 1
    if size > max(len(array), BYTE):
        codes, distinct = pd.factorize(array)
        return codes, tuple(distinct.tolist())
    codes = array.astype(np.int8 if size <= BYTE else np.intp, copy=False)
    if low:
        codes = codes - least.astype(codes.dtype)  # any overflow of the two casts cancels
    if size <= BYTE:
        text = codes.tobytes()
        used = np.array([code for code in range(size) if code in text])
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


def _of_polars(column: "pl.Series", name: str) -> Coded:
    if column.dtype in (pl.Categorical, pl.Enum) and len(column) and not column.null_count():
        codes, used = _of_integers(column.to_physical().to_numpy())
        if codes.itemsize == 1:
            rows = map(codes.tobytes().index, range(len(used)))
            return codes, tuple(column[row] for row in rows)
    # The stream keeps Polars' own layout of strings, which to_arrow would copy.
    chunks = column if column.dtype == pl.String else [column.to_arrow()]
    return _of_arrow(pa.chunked_array(chunks), name)


def _of_arrow(column: "pa.ChunkedArray", name: str) -> Coded:
    if column.null_count == len(column):
        return np.full(len(column), -1), ()
    if pa.types.is_nested(column.type):
        raise DataError(
            f"{name} must be one label for each row, such as a string. For a table of counts, "
            f"{AS_WEIGHTS}."
        )
    strings = pa.string(), pa.large_string(), pa.string_view()
    if pa.types.is_dictionary(column.type) and column.type.value_type in strings:
        return _joined([_of_dictionary(chunk, name) for chunk in column.chunks if len(chunk)])
    column = decoded(column)
    if column.type in strings:
        return _of_strings(column)
    if (pa.types.is_integer(column.type) or column.type == pa.bool_()) and not column.null_count:
        return _of_integers(column.to_numpy())
    return _of_array(pd.arrays.ArrowExtensionArray(column), name)


def _of_strings(column: "pa.ChunkedArray") -> Coded:
    """Every thread meets the early labels first, in order, so its codes seldom change again."""
    early = column[:EARLY_ROWS].dictionary_encode().chunks[-1].dictionary
    lead = pa.array(sorted(early.to_pylist()), column.type)

    def work(start: int, stop: int) -> Coded:
        coded = pa.chunked_array([lead, *column[start:stop].chunks]).dictionary_encode()
        found = tuple(coded.chunks[-1].dictionary.to_pylist())
        kind = np.int8 if len(found) <= BYTE else np.int32
        parts = [_indices(chunk) for chunk in coded.chunks]
        return np.concatenate(parts, dtype=kind, casting="unsafe")[len(lead) :], found

    return _joined(over_rows(work, len(column), STRING_CELLS * len(column)))


def _indices(coded: "pa.DictionaryArray") -> Array:
    indices = coded.indices
    return (indices.cast(pa.int64()).fill_null(-1) if indices.null_count else indices).to_numpy()


def _of_dictionary(coded: "pa.DictionaryArray", name: str) -> Coded:
    """A dictionary may list labels that no row has, and may list one twice."""
    codes, used = _of_integers(_indices(coded))
    entries = coded.dictionary
    entries = entries.cast(pa.large_string()) if entries.type == pa.string_view() else entries
    labels = entries.take(pa.array(used, pa.int64(), mask=np.array(used) < 0))
    place, found = _of_arrow(pa.chunked_array([labels]), name)
    return recoded(codes, place), found


def _joined(parts: list[Coded]) -> Coded:
    if len(parts) == 1:
        return parts[0]
    found = tuple(dict.fromkeys(chain.from_iterable(own for _, own in parts)))
    place = {label: i for i, label in enumerate(found)}
    runs = [recoded(codes, np.array([place[x] for x in own], np.intp)) for codes, own in parts]
    return np.concatenate(runs), found
