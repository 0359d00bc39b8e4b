"""Groups that several columns define together. Each group's label is a tuple."""

from collections.abc import Hashable, Sequence

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Data, Levels
from conjugant.reading import frames
from conjugant.reading.codes import factorize, positions
from conjugant.reading.labels import sort_levels


def several_columns(by: Data, rows: int | None) -> dict[Hashable, Data] | None:
    """The columns of a frame, of a matrix or of a list of columns, or None if there is only one."""
    columns: dict[Hashable, Data]
    if (frame := frames.as_frame(by, "by")) is not None:
        columns = {name: frames.column_of(frame, name) for name in frame.columns}
    elif getattr(by, "ndim", 1) == 2:
        columns = dict(enumerate(by.T))  # type: ignore[attr-defined]
    elif frames.is_tabular(by) and getattr(by, "nlevels", 1) > 1:  # the index of a grouped table
        columns = {k: by.get_level_values(k) for k in range(by.nlevels)}  # type: ignore[attr-defined]
    elif isinstance(by, list | tuple) and all(isinstance(row, tuple) for row in by):
        columns = dict(enumerate(_transposed(by)))
    elif isinstance(by, list | tuple) and all(map(_is_column, by)):
        columns = dict(enumerate(_as_columns(by, rows)))
    else:
        return None
    return columns if len(columns) > 1 else None


def _is_column(values: Data) -> bool:
    is_array = getattr(values, "ndim", 0) > 0 or frames.is_tabular(values)
    return isinstance(values, list) or (is_array and hasattr(values, "__len__"))


def _as_columns(parts: Sequence[Sequence[Data]], rows: int | None) -> Sequence[Data]:
    """Lists within a list may be the columns, or the rows."""
    width = len(parts[0])
    if len(parts) == width == rows and rows > 1 and isinstance(parts[0], list):
        raise DataError(
            f"by is {rows} lists of {rows} labels, which may be its rows or its columns. Pass a "
            "dict of columns, or a tuple of labels for each row."
        )
    are_rows = width == 1 if rows is None else len(parts) == rows and (width != rows or rows == 1)
    return _transposed(parts) if are_rows else parts


def _transposed(rows: Sequence[Sequence[Data]]) -> list[list[Data]]:
    if len(widths := set(map(len, rows))) > 1:
        raise DataError(f"The rows of by have {sorted(widths)} labels: give each the same number.")
    return [list(column) for column in zip(*rows, strict=True)]


def crossed(codes: Sequence[Array], levels: Sequence[Levels]) -> tuple[Array, Levels]:
    """Each row's code among the combinations that occur, sorted; -1 if any column is missing."""
    present = np.logical_and.reduce([own >= 0 for own in codes])
    joint: Array = np.zeros(np.count_nonzero(present), dtype=np.int64)
    found: list[Levels] = [()]
    for own, labels in zip(codes, levels, strict=True):
        joint, keys = factorize(joint.astype(np.int64) * len(labels) + own[present], "by")
        pairs = (divmod(key, len(labels)) for key in np.array(keys, dtype=int).tolist())
        found = [(*found[i], labels[j]) for i, j in pairs]
    ordered = sort_levels(found, "by")
    result = np.full(len(present), -1)
    result[present] = positions(found, ordered)[joint]
    return result, ordered
