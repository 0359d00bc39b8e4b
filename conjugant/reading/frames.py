"""pandas, Polars and Arrow objects, seen through Narwhals."""

import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.lazy import nw, pd
from conjugant.core.types import Array, Levels
from conjugant.reading.arrays import is_sparse, numbers, require_in_memory


def _library(values: Any) -> str:
    kind: Any = type(values)
    return _library_of(kind)


@lru_cache(maxsize=256)
def _library_of(cls: Any) -> str:
    return next(
        (
            library
            for kind in cls.__mro__
            if (library := kind.__module__.partition(".")[0]) in ("pandas", "polars", "pyarrow")
        ),
        "",
    )


def is_tabular(values: Any) -> bool:
    """Whether ``values`` is a frame, a dict of columns, or a column of a frame library."""
    if type(values) is np.ndarray:
        return False
    return (isinstance(values, Mapping) and not is_sparse(values)) or bool(_library(values))


def index_of(values: Any) -> Any:
    """The index of a pandas object; None for anything else."""
    if type(values) is np.ndarray or _library(values) != "pandas":
        return None
    return getattr(values, "index", None)


def row_labels(values: Any, rows: int) -> Any:
    """The index of a pandas object, if it labels ``rows`` results one to one."""
    index = index_of(values)
    return index if index is not None and len(index) == rows else None


def require_aligned(values: Any, labels: Any, name: str) -> None:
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


def as_frame(values: Any, name: str) -> Any:
    """``values`` as a Narwhals frame, or None if it is no frame."""
    if type(values) is np.ndarray:
        return None
    require_in_memory(values, name)
    if not is_tabular(values):
        return None
    if isinstance(values, Mapping):
        try:
            values = pd.DataFrame(dict(values))
        except ValueError as error:
            raise DataError(f"{name} must map names to columns of one length: {error}.") from None
    if not hasattr(type(values), "columns"):
        return None
    if type(values).__name__ == "RecordBatch":
        values = sys.modules["pyarrow"].Table.from_batches([values])
    try:
        frame = nw.from_native(values, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = list(getattr(values, "column_names", values.columns))
        twice = [n for n in dict.fromkeys(names) if names.count(n) > 1]
        raise DataError(
            f"{name} has several columns named {listing(twice)}: rename them."
        ) from None
    if isinstance(frame, nw.LazyFrame):
        raise DataError(f"{name} is a lazy frame: call .collect() on it first.")
    return frame if isinstance(frame, nw.DataFrame) else None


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


def column_of(frame: Any, column: Any) -> Any:
    """One column of a Narwhals frame, in its own library's type."""
    return frame.to_native()[column]


def frame_numbers(frame: Any, columns: Levels, name: str) -> Array:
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


def blank_rows(frame: Any) -> Array:
    """Which rows of a Narwhals frame are empty in every column."""
    blank = np.ones(len(frame), dtype=bool)
    for column in frame.iter_columns():
        cells = column.to_numpy()[blank]
        empty = pd.isna(cells)
        if cells.dtype.kind in "OU":
            empty |= np.array([isinstance(x, str) and not x.strip() for x in cells], dtype=bool)
        blank[blank] = empty
    return blank


def declared_levels(values: Any) -> Levels | None:
    """The levels that a column's own type declares: a pandas categorical's or a Polars enum's."""
    categories: Any = getattr(getattr(values, "dtype", None), "categories", None)
    return tuple(categories.to_list()) if hasattr(categories, "to_list") else None
