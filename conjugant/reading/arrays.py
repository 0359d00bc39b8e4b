"""Numbers from lists, arrays and series."""

import math
import re
import sys
from collections.abc import Iterable, Iterator, ValuesView
from typing import TypeGuard

import numpy as np

from conjugant.core.arguments import refuse, require
from conjugant.core.errors import DataError
from conjugant.core.lazy import pa, pd, sparse
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Data, Matrix

_QUANTITY = re.compile(r"[-+]?[$€£¥]?\d+(?:[.,]\d+)*(?:\s?[%€]|\s[a-zµ°/]{1,4})?", re.IGNORECASE)


def library_of(values: Data) -> str:
    """Which of pandas, Polars and Arrow ``values`` belongs to, or "". It imports none of them."""
    packages = (kind.__module__.partition(".")[0] for kind in type(values).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), "")


def is_sparse(values: Data) -> TypeGuard["sparse.csr_array"]:
    return "scipy.sparse" in sys.modules and sparse.issparse(values)


def is_traced(values: Data) -> TypeGuard[Array]:
    """Whether JAX is tracing ``values``, which then have a shape but no contents to check."""
    module = sys.modules.get("jax.core")
    return module is not None and isinstance(values, module.Tracer)


def is_missing(cell: object) -> bool:
    """Whether a cell is None, NaN, NaT or NA. A null or a masked cell is read as one of those."""
    return pd.isna(cell) is True


def is_blank(cell: object) -> bool:
    """Whether a cell is missing, or is text with nothing in it, which no number or label is."""
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def dense(values: Matrix) -> Array:
    return values.toarray() if is_sparse(values) else values


def is_dask(values: Data) -> bool:
    return type(values).__module__.startswith("dask")


def require_in_memory(values: Data, name: str) -> None:
    if is_dask(values):
        raise DataError(
            f"{name} is a Dask collection, which only cj.exact takes. Call .compute() on it, or "
            "merge() the posterior that cj.exact gives."
        )


def probability(value: Data, name: str) -> Array:
    """An argument that is one probability, or several."""
    value = floats(value, name)
    require((value >= 0) & (value <= 1), value, name, "lie between 0 and 1")
    return value


def as_arrow(values: Data) -> "pa.ChunkedArray | None":
    """A column that Arrow holds, by itself or inside pandas. None for anything else."""
    if getattr(getattr(values, "dtype", None), "storage", None) == "pyarrow":
        values = pa.array(values)
    if library_of(values) == "pyarrow" and isinstance(values, pa.Array | pa.ChunkedArray):
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
    return None


def decoded(column: "pa.ChunkedArray") -> "pa.ChunkedArray":
    """An Arrow column with each row's own value. NumPy would fill a dictionary's nulls in."""
    if not pa.types.is_dictionary(column.type):
        return column
    kind = column.type.value_type
    kind = pa.large_string() if kind == pa.string_view() else kind  # views have no take
    chunks = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks]
    return pa.chunked_array(chunks, kind)


def as_array(values: Data, name: str) -> Array:
    """``np.asarray`` that also takes iterators, keeps every gap and refuses ragged rows."""
    require_in_memory(values, name)
    if isinstance(values, np.ma.MaskedArray):
        gap = np.array(np.nan if values.dtype.kind in "biuf" else None)
        return np.where(np.ma.getmaskarray(values), gap, values.data)
    if (column := as_arrow(values)) is not None:
        return np.asarray(decoded(column))
    values = unwrapped(values)
    try:
        return np.asarray(values)
    except ValueError:
        if not isinstance(values, Iterable):
            raise
        sizes = [len(row) if hasattr(row, "__len__") else 1 for row in values]
        row = int(np.argmax(np.not_equal(sizes, sizes[0])))
        raise DataError(
            f"{name} is ragged: row {row} has {sizes[row]} values and row 0 has {sizes[0]}. "
            "Give every row the same shape."
        ) from None


def unwrapped(values: Data) -> Data:
    """Python's own sequences and iterators, by :func:`as_list`. Anything else stays as it is."""
    return as_list(values) if isinstance(values, list | tuple | Iterator | ValuesView) else values


def as_list(cells: Iterable[Data]) -> list[Data]:
    """The cells of a column as Python objects, with None for those that are masked or null."""
    listed = cells.to_pylist() if hasattr(cells, "to_pylist") else cells
    listed = listed if isinstance(listed, list) else list(listed)
    if any(map(_is_wrapper, set(map(type, listed)))):
        return [_contents(cell) if _is_wrapper(type(cell)) else cell for cell in listed]
    return listed


def _is_wrapper(kind: type) -> bool:
    return issubclass(kind, np.ma.MaskedArray) or kind.__module__.startswith("pyarrow")


def _contents(cell: "np.ma.MaskedArray | pa.Array | pa.Scalar") -> Data:
    return cell.as_py() if hasattr(cell, "as_py") else cell.tolist()


def numbers(values: Data, name: str) -> Array:
    """``values`` as a real array, in its own dtype and uncopied where it already is one.

    Missing values become NaN.
    """
    if is_traced(values):
        return values
    array = as_array(values, name)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "cmM" and array.size:
        raise refuse(name, (0,) * array.ndim, array.flat[0], "be a real number")
    cells = np.where(pd.isna(array), np.nan, array.astype(object))
    try:
        return cells.astype(float)
    except (TypeError, ValueError):
        for position, cell in np.ndenumerate(cells):
            if is_blank(cell):
                cells[position] = np.nan
            elif not is_number(cell):
                raise refuse(name, position, cell, "be a number") from None
        return cells.astype(float)


def floats(values: Data, name: str) -> Array:
    """``values`` as a float64 array."""
    array = numbers(values, name)
    return array if is_traced(array) else array.astype(float, copy=False)


def is_number(cell: object) -> bool:
    try:
        float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False
    return True


def is_quantity(cell: object) -> bool:
    """Whether a whole cell is a number, perhaps with a decimal comma, a currency or a unit."""
    return is_number(cell) or (isinstance(cell, str) and bool(_QUANTITY.fullmatch(cell.strip())))


def all_finite(array: Array) -> bool:
    """Whether no cell is NaN or infinite, at the speed of memory and with no temporary array."""
    if array.dtype.kind != "f":
        return True
    array = np.atleast_1d(array)
    axes = list(range(array.ndim))
    sums = over_rows(lambda a, b: np.einsum(array[a:b], axes, []), len(array), array.size)
    if all(map(math.isfinite, sums)):
        return True
    return bool(np.isfinite(array.min()) and np.isfinite(array.max()))  # a sum may overflow
