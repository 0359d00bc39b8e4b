"""pandas, Polars and Arrow objects, seen through Narwhals."""

from collections.abc import Hashable, Mapping
from typing import TypeAlias

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.lazy import nw, pa, pd, pl
from conjugant.core.types import Array, Data, Levels
from conjugant.reading.arrays import (
    as_array,
    as_arrow,
    as_list,
    decoded,
    is_blank,
    is_sparse,
    library_of,
    numbers,
    require_in_memory,
    unwrapped,
)

Frame: TypeAlias = "nw.DataFrame"
#: One column of a frame, in its own library's type.
Series: TypeAlias = "pd.Series | pa.ChunkedArray"

#: The remedy for a table of counts that is given in place of observations.
AS_WEIGHTS = "pass the values that were counted as the data, and their counts as weights="


def is_tabular(values: Data) -> bool:
    """Whether ``values`` is a frame, a dict of columns, or a column of a frame library."""
    return (isinstance(values, Mapping) and not is_sparse(values)) or bool(library_of(values))


def by_label(values: Data) -> dict[Hashable, Data] | None:
    """The entries of a dict or of a pandas Series, or None for anything else."""
    labelled = isinstance(values, Mapping) or index_of(values) is not None
    return dict(values.items()) if labelled and hasattr(values, "items") else None


def index_of(values: Data) -> "pd.Index | None":
    """The index of a pandas object; None for anything else."""
    return getattr(values, "index", None) if library_of(values) == "pandas" else None


def name_of(values: Data) -> str | None:
    """The name of a column, or of the only column of a frame, if it is a word."""
    name = getattr(values, "name", None) if library_of(values) else None
    if not isinstance(name, str) and len(columns := getattr(values, "columns", ())) == 1:
        name = next(iter(columns))
    return name if isinstance(name, str) and name else None


def row_labels(values: Data, rows: int) -> "pd.Index | None":
    """The index of a pandas object, if it labels ``rows`` results one to one."""
    index = index_of(values)
    return index if index is not None and len(index) == rows else None


def refuse_counts(values: Data, name: str) -> None:
    """Refuse what pandas' ``value_counts`` or ``size`` gives, where one label a row belongs."""
    if library_of(values) != "pandas":
        return
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series) or values.dtype.kind not in "iuf":
        return
    index = values.index
    named = any(level is not None for level in index.names)
    if values.name in ("count", "proportion"):
        counted = named or not (isinstance(index, pd.RangeIndex) and index.start == 0)
    else:  # the sizes of groups have no name, or that of the column that was grouped
        sizes = values.dtype.kind in "iu" and index.dtype.kind != "M" and (values > 0).all()
        counted = named and values.name in (None, *index.names) and sizes
    if counted and len(index) and index.is_unique:
        raise DataError(
            f"{name} looks like a table of counts, such as value_counts() gives. If so, "
            f"{AS_WEIGHTS}, as in (counts.index, weights=counts). If each entry is one "
            f"observation, give the column another name, as with .rename({name!r})."
        )


def require_aligned(values: Data, labels: "pd.Index | Levels | Array | None", name: str) -> None:
    """Refuse a pandas object that has some of ``labels`` in its index, but at other positions."""
    index = index_of(values)
    if index is None or labels is None or len(index) != len(labels) or index is labels:
        return
    theirs, ours = index.to_numpy(object), np.fromiter(labels, object, len(index))
    if np.any(moved := (theirs != ours) & index.isin(ours)):
        at = int(np.argmax(moved))
        raise DataError(
            f"{name} has the index {theirs[at]!r} at position {at}, where {ours[at]!r} belongs. "
            "Reindex it, or pass .to_numpy() to pair them by position."
        )


def as_frame(values: Data, name: str) -> "Frame | None":
    """``values`` as a Narwhals frame, or None if it is no frame."""
    require_in_memory(values, name)
    if not is_tabular(values):
        return None
    native = _from_columns(values, name) if isinstance(values, Mapping) else values
    if not hasattr(type(native), "columns"):
        return None
    if library_of(native) == "pyarrow":
        native = pa.table(native)  # Narwhals takes no RecordBatch
    try:
        frame = nw.from_native(native, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = list(getattr(native, "column_names", None) or getattr(native, "columns", ()))
        twice = [n for n in dict.fromkeys(names) if names.count(n) > 1]
        raise DataError(
            f"{name} has several columns named {listing(twice)}: rename them."
        ) from None
    if isinstance(frame, nw.LazyFrame):
        raise DataError(f"{name} is a lazy frame: call .collect() on it first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def _from_columns(columns: Mapping[Hashable, Data], name: str) -> "pd.DataFrame":
    if columns and all(map(np.isscalar, columns.values())):
        raise DataError(
            f"{name} must map names to columns, but it maps them to single values. For one row, "
            f"put each value in a list. For a table of counts, {AS_WEIGHTS}."
        )
    try:
        return pd.DataFrame({key: _for_pandas(column) for key, column in columns.items()})
    except ValueError as error:
        raise DataError(f"{name} must map names to columns of one length: {error}.") from None


def _for_pandas(column: Data) -> Data:
    """A column in a form in which pandas keeps its gaps, its levels and its integers' digits."""
    levels = declared_levels(column)
    if library_of(column) == "polars" and isinstance(column, pl.Series):
        column = column.to_arrow()
    if library_of(column) == "pyarrow" and (chunks := as_arrow(column)) is not None:
        if levels is not None:
            return pd.Categorical(decoded(chunks).to_pandas(), levels)
        return pd.arrays.ArrowExtensionArray(decoded(chunks))
    cells = as_list(column) if isinstance(column, np.ma.MaskedArray) else unwrapped(column)
    if isinstance(cells, list) and pd.api.types.infer_dtype(cells) == "integer":
        return pd.array(cells) if any(pd.isna(cells)) else cells
    return cells


def one_column(values: Data, name: str) -> Data:
    """The column of a frame that has only one. Anything but a frame stays as it is."""
    frame = as_frame(values, name)
    if frame is None:
        return values
    if frame.shape[1] != 1:
        counted = frame.shape[1] == 2 and frame.columns[1] in ("count", "proportion", "len")
        hint = f" For a table of counts, {AS_WEIGHTS}." if counted else ""
        raise DataError(f"{name} has {frame.shape[1]} columns: it must be a single column.{hint}")
    return column_of(frame, frame.columns[0])


def require_columns(present: Levels, wanted: Levels, name: str) -> None:
    """Refuse a frame that lacks one of the ``wanted`` columns."""
    known = set(present)
    if absent := [column for column in wanted if column not in known]:
        raise DataError(
            f"{name} has no column {listing(absent)}. Its columns are {listing(present, 20)}."
            + _misreading(list(map(str, present)), list(map(str, absent)))
        )


def _misreading(present: list[str], absent: list[str]) -> str:
    """A sentence on how the frame's file seems to have been misread, or nothing."""
    if any(a.casefold() == p.strip().casefold() for a in absent for p in present):
        return " Some differ only in spaces or case: rename them."
    for separator in ";\t|":
        if any(a in p and separator in p for a in absent for p in present):
            return f" The file seems to be separated by {separator!r}: read it with that separator."
    if len(present) == 1 or any(p.startswith("Unnamed:") for p in present):
        return " If the file has a title above its header, skip those lines when reading it."
    return ""


def column_of(frame: Frame, column: Hashable) -> Series:
    """One column of a Narwhals frame, in its own library's type."""
    return frame.to_native()[column]


def frame_numbers(frame: Frame, columns: Levels, name: str) -> Array:
    """The ``columns`` of a Narwhals frame as a real matrix, with NaN where a value is missing."""
    native = frame.to_native()
    if index_of(native) is not None:
        chosen = native if tuple(frame.columns) == columns else native[list(columns)]
        if all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in chosen.dtypes):
            return chosen.to_numpy()  # a view, where the columns share a block
    matrix = np.empty((len(frame), len(columns)), order="F")
    for j, column in enumerate(columns):
        matrix[:, j] = numbers(column_of(frame, column), f"{name}[{column!r}]")
    return matrix


def blank_rows(frame: Frame) -> Array:
    """Which rows of a Narwhals frame are empty in every column."""
    blank = np.ones(len(frame), dtype=bool)
    for column in frame.columns:
        cells = as_array(column_of(frame, column), str(column))[blank]
        blank[blank] = list(map(is_blank, cells)) if cells.dtype.kind in "OU" else pd.isna(cells)
    return blank


def declared_levels(values: Data) -> Levels | None:
    """The levels that a column's own type declares: a pandas categorical's or a Polars enum's."""
    kind = getattr(values, "dtype", None)
    if library_of(kind) == "pandas" and isinstance(kind, pd.CategoricalDtype):
        return tuple(kind.categories.to_list())
    if library_of(kind) == "polars" and isinstance(kind, pl.Enum):
        return tuple(kind.categories.to_list())
    return None
