"""The arguments of one call, checked one by one and then lined up row by row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from conjugant.core.arguments import refuse, whole
from conjugant.core.errors import DataError
from conjugant.core.lazy import sparse
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Missing
from conjugant.reading import frames
from conjugant.reading.arrays import all_finite, floats, is_sparse, is_traced, numbers
from conjugant.reading.crossing import crossed, several_columns
from conjugant.reading.labels import encode

#: The rule that a missing value breaks.
PRESENT = "not be missing; pass missing='drop' to skip such rows"


@dataclass(slots=True)
class Column:
    """One argument: an entry, or a row of entries, for each observation.

    Attributes
    ----------
    name
        What errors call it.
    values
        Numbers with NaN where missing, or codes into ``levels`` with -1 where missing.
    source
        What the user passed.
    names
        The column names of a matrix that came from a frame.
    levels, declared
        The labels that the codes stand for, and whether those without rows stay.
    gaps
        Whether the model skips a missing entry exactly, so that its row stays.
    """

    name: str
    values: Array
    source: Data = None
    names: Levels | None = None
    levels: Levels | None = None
    declared: bool = False
    gaps: bool = False

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def cells(self) -> Array:
        """The stored entries: all of them, or the non-zeros of a sparse matrix."""
        return self.values.data if is_sparse(self.values) else self.values

    def allow(self, test: Callable[[Array], Array], rule: str) -> Self:
        """Refuse the first entry that is present and fails ``test``."""
        if not is_traced(self.values) and not np.all(ok := test(self.cells)):
            self.refuse_first(~ok & ~np.isnan(self.cells), rule)
        return self

    def refuse_first(self, bad: Array, rule: str) -> None:
        """Raise for the first of ``cells`` that is marked ``bad``, if any is."""
        if not np.any(bad):
            return
        at = tuple(map(int, np.unravel_index(np.argmax(bad), bad.shape)))
        value = self.cells[at] if self.levels is None else None
        if is_sparse(self.values):
            row = np.searchsorted(self.values.indptr, at[0], side="right") - 1
            at = int(row), int(self.values.indices[at[0]])
        index = frames.index_of(self.source)
        if index is not None and str(index[at[0]]) != str(at[0]):
            rule += f" (the row's index is {index[at[0]]})"
        if self.names is None:
            raise refuse(self.name, at, value, rule)
        raise refuse(f"{self.name}[{self.names[at[1]]!r}]", at[:1], value, rule)

    def absent(self) -> Array | None:
        """Which of ``cells`` are missing, or None if none is. Infinity is refused."""
        if self.levels is not None:
            return self.values < 0 if self.values.min(initial=0) < 0 else None
        if is_traced(self.values) or all_finite(self.cells):
            return None
        self.refuse_first(np.isinf(self.cells), "be finite")
        return np.isnan(self.cells)

    def per_row(self, marked: Array) -> Array:
        """How many ``marked`` cells each row has."""
        if is_sparse(self.values):
            return np.diff(np.append(0, np.cumsum(marked))[self.values.indptr])
        return marked.sum(axis=1) if marked.ndim > 1 else marked

    def take(self, keep: Array) -> Self:
        """The rows to ``keep``, without the undeclared levels that only other rows had."""
        values = self.values[keep]
        if self.levels is None or self.declared:
            return replace(self, values=values)
        used = np.bincount(values[values >= 0], minlength=len(self.levels)) > 0
        levels = tuple(level for level, kept in zip(self.levels, used, strict=True) if kept)
        return replace(self, values=np.append(np.cumsum(used) - 1, -1)[values], levels=levels)


def vector(values: Data, name: str, *, gaps: bool = False) -> Column:
    """One float64 for each row, from a list, a column or a single number."""
    values = frames.one_column(values, name)
    array = floats(values, name)
    if array.shape[1:] not in ((), (1,)):
        raise DataError(
            f"{name} has shape {array.shape}: it must be one number for each row, "
            "as a flat list or a single column."
        )
    return Column(name, array.reshape(-1), values, gaps=gaps)


def bits(values: Data, name: str, rule: str) -> Column:
    """A 0 or a 1 for each row. An array of booleans or integers stays as it is, which is quick."""
    frames.refuse_counts(values, name)
    kind = getattr(values, "dtype", None)
    if isinstance(kind, np.dtype) and kind.kind in "biu" and not is_traced(values):
        array = numbers(values, name)  # a mask turns it into floats
        if array.ndim == 1 and array.dtype.kind != "f" and 0 <= np.bitwise_or.reduce(array) <= 1:
            return Column(name, array, values)
    return vector(values, name).allow(lambda x: (x == 0) | (x == 1), rule)


def counts(values: Data, name: str) -> Column:
    """One whole number, zero or more, for each row."""
    return vector(values, name).allow(
        lambda x: (x >= 0) & (x == np.floor(x)), "be a whole number, at least 0"
    )


def frequencies(weights: Data) -> Column:
    """How many times each row counts."""
    return vector(weights, "weights").allow(lambda w: w >= 0, "be at least 0")


def per_row(column: Column, beside: Column | None, size: int | None) -> Column:
    """``column``, or, if it was one bare number, that number for each row ``beside`` it."""
    if np.ndim(column.source):  # type: ignore[arg-type]
        return column
    rows = (1 if size is None else size) if beside is None else len(beside)
    return Column(column.name, np.broadcast_to(column.values, rows))


def matrix(
    values: Data,
    name: str,
    *,
    names: Levels | None = None,
    width: int | None = None,
    gaps: bool = False,
) -> Column:
    """A row of numbers for each row: dense in its own dtype and uncopied, or sparse as CSR.

    ``names`` and ``width`` are those of an earlier fit. A frame's columns are then picked by name,
    and an array's are taken in order. A flat list is one column.
    """
    frame = frames.as_frame(values, name)
    if frame is not None:
        names = tuple(frame.columns) if names is None else names
        frames.require_columns(tuple(frame.columns), names, name)
        array = frames.frame_numbers(frame, names, name)
    elif is_sparse(values):
        array = values if values.format == "csr" else sparse.csr_array(values)
        numbers(array.data, name)
        if not array.has_canonical_format:
            array = array.copy()
            array.sum_duplicates()
    else:
        array = numbers(values, name)
        if frames.is_tabular(values) and (title := getattr(values, "name", None)):
            names = (title,) if names is None else names
            frames.require_columns((title,), names, name)
    if array.ndim < 2:
        array = array.reshape(-1, 1) if array.size or not width else array.reshape(0, width)
    if array.ndim > 2 or width not in (None, array.shape[1]):
        shape = f"(rows, {'columns' if width is None else width})"
        raise DataError(f"{name} has shape {array.shape}: it must have shape {shape}.")
    return Column(name, array, values, names=names, gaps=gaps)


def labels(
    values: Data,
    name: str,
    levels: Levels | None = None,
    *,
    gaps: bool = False,
    narrow: bool = False,
) -> Column:
    """One label for each row, as codes into the declared ``levels`` or into those found."""
    values = frames.one_column(values, name)
    codes, levels, declared = encode(values, name, levels, narrow=narrow)
    return Column(name, codes, values, levels=levels, declared=declared, gaps=gaps)


def group_labels(by: Data, rows: int | None = None) -> Column:
    """The labels of ``by=``. Several columns give a tuple for each combination that occurs."""
    if (several := several_columns(by, rows)) is None:
        return labels(by, "by")
    each = [labels(values, f"by[{name!r}]") for name, values in several.items()]
    _common_length(each, None)
    codes, levels = crossed([c.values for c in each], [c.levels or () for c in each])
    return Column("by", codes, by if frames.is_tabular(by) else each[0].source, levels=levels)


@dataclass(slots=True)
class Sheet:
    """Columns of one length, with no missing value left but the gaps that a model allows.

    ``kept`` marks which of the given rows these are, or is None for all.
    """

    columns: dict[str, Column]
    weights: Array
    kept: Array | None = None

    def values(self, key: str) -> Array | None:
        """The values of a column, or None if it was not given."""
        return self.columns[key].values if key in self.columns else None

    def levels(self, key: str) -> Levels | None:
        return self.columns[key].levels if key in self.columns else None


def line_up(
    columns: dict[str, Column | None],
    *,
    weights: Data = None,
    by: Data = None,
    missing: Missing = "raise",
    size: int | None = None,
    learning: bool = False,
) -> Sheet:
    """Pair the arguments row by row, and deal with the rows that are incomplete.

    Rows of a frame that are blank in each of several columns are ignored. Any other missing value
    is an error, unless ``missing`` is "drop". ``size`` is the number of rows to generate where no
    argument fixes it. Rows of weight 0 go if anything is learnt from the rows present: levels,
    or, with ``learning``, something of the caller's.
    """
    require_policy(missing)
    given = {key: column for key, column in columns.items() if column is not None}
    if by is not None:
        given["by"] = group_labels(by, next(map(len, given.values()), size))
    if weights is not None:
        given["weights"] = frequencies(weights)
    listed = list(given.values())
    rows = _common_length(listed, size)
    keep = _complete_rows(listed, missing)
    if weights is not None and (learning or any(c.levels is not None for c in given.values())):
        counted = given["weights"].values > 0
        keep = counted if keep is None else keep & counted
    if keep is not None and not keep.all():
        given, rows = {key: column.take(keep) for key, column in given.items()}, int(keep.sum())
    weights = unit_weights(rows) if weights is None else given.pop("weights").values
    return Sheet(given, weights, keep)


def require_policy(missing: object) -> None:
    if missing not in ("raise", "drop"):
        raise refuse("missing", (), missing, "be 'raise' or 'drop'")


def unit_weights(rows: int) -> Array:
    """Weights of 1 that take no memory."""
    return np.broadcast_to(1.0, rows)


def is_unit(weights: Array) -> bool:
    """Whether ``weights`` are :func:`unit_weights`, or a slice of them."""
    return not weights.size or (weights.strides == (0,) and weights[0] == 1)


def _common_length(columns: list[Column], size: int | None) -> int:
    if size is not None:
        require_room(size := whole(size, "size"), "The generated data", "Lower size=")
    if not columns:
        return 0 if size is None else size
    first, rows = columns[0], columns[0].values.shape[0]
    if size not in (None, rows):
        raise DataError(f"size is {size}, but {first.name} has {rows} rows: leave size out.")
    for column in columns[1:]:
        if column.values.shape[0] != rows:
            raise DataError(
                f"{first.name} has {rows} rows and {column.name} has {len(column)}: "
                "give both one entry for each observation."
            )
    indexed = [(c.name, i) for c in columns if (i := frames.index_of(c.source)) is not None]
    for name, index in indexed[1:]:
        first_name, first_index = indexed[0]
        if not index.equals(first_index):
            row = int(np.argmax(index.to_numpy(object) != first_index.to_numpy(object)))
            raise DataError(
                f"{first_name} and {name} have different indexes: at row {row} they are "
                f"{first_index[row]} and {index[row]}. Align them, or pass .to_numpy() to pair "
                "them by position."
            )
    return rows


def _complete_rows(columns: list[Column], missing: Missing) -> Array | None:
    """Which rows to keep, or None for all."""
    holes = [(column, absent) for column in columns if (absent := column.absent()) is not None]
    if not holes:
        return None
    width = sum(int(np.prod(column.values.shape[1:])) for column in columns)
    blank = np.equal(sum(column.per_row(absent) for column, absent in holes), width)
    if np.any(blank):  # and so must be the columns that the model does not read
        sources = {id(c.source): c.source for c in columns if frames.is_tabular(c.source)}
        whole_frames = [f for s in sources.values() if (f := frames.as_frame(s, "")) is not None]
        blank &= bool(sources) and max([width, *(f.shape[1] for f in whole_frames)]) > 1
        blank = reduce(np.logical_and, map(frames.blank_rows, whole_frames), blank)
    holes = [(column, absent) for column, absent in holes if not column.gaps]
    if missing == "drop":
        return reduce(np.logical_and, (c.per_row(absent) == 0 for c, absent in holes), ~blank)
    for column, absent in holes:
        unexcused = absent if is_sparse(column.values) else (absent.T & ~blank).T
        column.refuse_first(unexcused, PRESENT)
    return ~blank
