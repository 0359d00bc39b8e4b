"""The states of a discrete variable, read fast: one byte a row where there are few of them."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from conjugant.models.errors import DataError
from conjugant.models.reading.arrays import is_number, is_quantity, refuse
from conjugant.models.reading.columns import Column, labels
from conjugant.models.reading.frames import declared_levels, is_tabular
from conjugant.models.reading.labels import encode
from conjugant.models.types import Array, Levels

#: A shorter column is read as any other labels are.
LEAST_ROWS = 2048
#: The most states whose codes fit a signed byte.
MOST_STATES = 127
#: A column with more distinct fractions than this holds measurements, not states.
MOST_FRACTIONS = 50

#: One byte for each row, and the label that each byte stands for. Other bytes are missing values.
Bytes = tuple[Array, dict[int, Any]]


def states(values: Any, name: str, levels: Levels | None, keyword: str) -> Column:
    """One state for each row, as :func:`labels` reads it. ``keyword`` is what declares them."""
    column = _from_bytes(values, name, levels)
    if column is None:
        column = labels(values, name, levels)
    return discrete(column, f"or list the labels in {keyword}=")


def discrete(column: Column, declare: str) -> Column:
    """Refuse undeclared states that are measurements, or numbers with a stray cell of text."""
    found = () if column.declared else column.levels or ()
    if found and isinstance(found[-1], float):
        fractions = np.count_nonzero(np.modf(np.array(found, dtype=float))[0])
        if fractions > MOST_FRACTIONS:
            raise DataError(
                f"{column.name} has {len(found):,} distinct real numbers, so it is not discrete: "
                f"bin it, as with pandas.cut, {declare}."
            )
        for infinite in {-np.inf, np.inf}.intersection(found):
            row = np.argmax(column.values == found.index(infinite))
            raise refuse(column.name, [row], infinite, "be finite")
        if not fractions and column.values.min() < 0:  # integers, which a gap turned into floats
            return replace(column, levels=tuple(map(int, found)))  # type: ignore[arg-type]
    elif (
        found and isinstance(found[0], str) and any(map(is_quantity, found[:: len(found) // 9 + 1]))
    ):
        text = [code for code, level in enumerate(found) if not is_number(level)]
        if text and 2 * sum(map(is_quantity, found)) > len(found):
            row = np.argmax(np.isin(column.values, text))
            rule = f"be a number, as most of the column is. Mend it, {declare}"
            raise refuse(column.name, [row], found[column.values[row]], rule)
    return column


def _from_bytes(values: Any, name: str, levels: Levels | None) -> Column | None:
    """The column, or None where the general reader must make it, or name the row at fault."""
    shape: Any = (len(values),) if hasattr(values, "null_count") and hasattr(values, "type") else ()
    shape = getattr(values, "shape", shape)
    if len(shape) != 1 or shape[0] < LEAST_ROWS or isinstance(values, np.ma.MaskedArray):
        return None
    if (small := _as_bytes(values)) is None:
        return None
    codes, found = small
    with suppress(DataError):
        known = declared_levels(values) if levels is None else levels
        place, known, declared = encode(list(found.values()), name, known)
        if len(known) > MOST_STATES:
            return None
        if place.tolist() != list(found):
            table = np.full(256, -1, dtype=np.int8)
            table[list(found)] = place
            codes = np.frombuffer(codes.tobytes().translate(table.tobytes()), np.int8)
        return Column(name, codes.view(np.int8), values, levels=known, declared=declared)
    return None


def _as_bytes(values: Any) -> Bytes | None:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        return _integers(np.asarray(values)) if dtype.kind in "biu" else None
    if (categories := declared_levels(values)) is not None and hasattr(values, "iloc"):
        few = len(categories) < MOST_STATES
        return (values.array.codes, dict(enumerate(categories))) if few else None
    return _arrow(values) if is_tabular(values) else None


def _integers(array: Array) -> Bytes | None:
    if array.dtype.kind == "b":
        return array.view(np.uint8), {int(x): x for x in {bool(array.all()), bool(array.any())}}
    low, high = int(array.min()), int(array.max())
    if high - low >= MOST_STATES:
        return None
    codes = array.astype(np.uint8)  # modulo 256, which keeps so short a range distinct
    text = codes.tobytes()
    return codes, {x % 256: x for x in range(low, high + 1) if x % 256 in text}


def _arrow(values: Any) -> Bytes | None:
    """Anything that Arrow can see without a copy: Polars, and pandas' strings and nullables."""
    import pyarrow as pa

    try:
        if hasattr(values, "to_arrow"):  # the stream has Polars' own layout of strings
            values = pa.chunked_array(values)
        elif hasattr(values, "iloc"):
            values = pa.array(values)
        if pa.types.is_integer(values.type) and not values.null_count:
            return _integers(np.asarray(values))
        coded = values.dictionary_encode()
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    except (pa.ArrowException, AttributeError):
        return None
    indices, dictionary, places = coded.indices, coded.dictionary, range(len(coded.dictionary))
    if len(places) > MOST_STATES and pa.types.is_dictionary(values.type):  # shared with others
        used = indices.dictionary_encode()
        indices, places = used.indices, used.dictionary.to_numpy()
    if len(places) > MOST_STATES or pa.types.is_temporal(dictionary.type):
        return None
    indices = indices.cast(pa.int8(), safe=False)
    codes = np.asarray(indices.fill_null(-1) if indices.null_count else indices)
    text = codes.tobytes()
    return codes, {i: dictionary[int(at)].as_py() for i, at in enumerate(places) if i in text}
