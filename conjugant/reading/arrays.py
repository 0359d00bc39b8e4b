"""Numbers from lists, arrays and series."""

import math
import re
import sys
from typing import Any

import numpy as np

from conjugant.core.arguments import refuse, require
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.threads import over_rows
from conjugant.core.types import Array

_QUANTITY = re.compile(r"[-+]?[$€£¥]?\d+(?:[.,]\d+)*(?:\s?[%€]|\s[a-zµ°/]{1,4})?", re.IGNORECASE)


def is_sparse(values: Any) -> bool:
    module = type(values) is not np.ndarray and sys.modules.get("scipy.sparse")
    return bool(module and module.issparse(values))


def is_traced(values: Any) -> bool:
    """Whether JAX is tracing ``values``, which then have a shape but no contents to check."""
    module = type(values) is not np.ndarray and sys.modules.get("jax.core")
    return bool(module and isinstance(values, module.Tracer))


def dense(values: Any) -> Array:
    return values if type(values) is np.ndarray or not is_sparse(values) else values.toarray()


def some(marked: Array) -> bool:
    """``np.any`` of booleans, at a fraction of its cost on a few."""
    return bool(np.count_nonzero(marked) if isinstance(marked, np.ndarray) else marked)


def is_dask(values: Any) -> bool:
    return type(values) is not np.ndarray and type(values).__module__.startswith("dask")


def require_in_memory(values: Any, name: str) -> None:
    if is_dask(values):
        raise DataError(
            f"{name} is a Dask collection, which only cj.exact takes. Call .compute() on it, or "
            "merge() the posterior that cj.exact gives."
        )


def probability(value: Any, name: str) -> Array:
    """An argument that is one probability, or several."""
    value = floats(value, name)
    require((value >= 0) & (value <= 1), value, name, "lie between 0 and 1")
    return value


def as_array(values: Any, name: str) -> Array:
    """``np.asarray`` that also takes iterators, keeps masks as gaps and refuses ragged rows."""
    require_in_memory(values, name)
    if isinstance(values, np.ma.MaskedArray):
        gap: Any = np.nan if values.dtype.kind in "biuf" else None
        return np.where(np.ma.getmaskarray(values), gap, values.data)
    if hasattr(values, "__next__") or isinstance(values, type({}.values())):
        values = list(values)
    try:
        return np.asarray(values)
    except ValueError:
        sizes = [len(row) if hasattr(row, "__len__") else 1 for row in values]
        row = int(np.argmax(np.not_equal(sizes, sizes[0])))
        raise DataError(
            f"{name} is ragged: row {row} has {sizes[row]} values and row 0 has {sizes[0]}. "
            "Give every row the same shape."
        ) from None


def numbers(values: Any, name: str) -> Array:
    """``values`` as a real array, in its own dtype and uncopied where it already is one.

    Missing values become NaN.
    """
    if (type(values) is np.ndarray and values.dtype.kind in "biuf") or is_traced(values):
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
        position = next(at for at, cell in np.ndenumerate(cells) if not is_number(cell))
        raise refuse(name, position, cells[position], "be a number") from None


def floats(values: Any, name: str) -> Array:
    """``values`` as a float64 array."""
    array = numbers(values, name)
    return array if is_traced(array) else array.astype(float, copy=False)


def is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def is_quantity(cell: Any) -> bool:
    """Whether a whole cell is a number, perhaps with a decimal comma, a currency or a unit."""
    return is_number(cell) or (isinstance(cell, str) and bool(_QUANTITY.fullmatch(cell.strip())))


def all_finite(array: Array) -> bool:
    """Whether no cell is NaN or infinite, at the speed of memory and with no temporary array."""
    if array.dtype.kind != "f":
        return True
    if array.size <= 4096:
        return math.isfinite(np.vdot(array, array)) or bool(np.isfinite(array).all())
    axes = range(array.ndim)
    sums = over_rows(lambda a, b: np.einsum(array[a:b], axes, ()), len(array), array.size)
    if all(map(math.isfinite, sums)):
        return True
    return bool(np.isfinite(array.min()) and np.isfinite(array.max()))  # the sum may overflow
