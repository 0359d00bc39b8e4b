"""Which arguments of a user's function hold rows, and so how two calls make one.

Nothing says which they are, so there may be several readings. The callers try each in turn.
"""

from collections.abc import Iterator, Sized
from itertools import islice, product
from numbers import Number
from typing import Any

import jax
import numpy as np

from conjugant.core.lazy import nw, pd
from conjugant.core.types import Data
from conjugant.inference.programs.calls import Call, is_column
from conjugant.reading import frames

#: The most readings that are tried for one number of rows.
MOST_READINGS = 32


def _pairs(first: Call, second: Call) -> list[tuple[Data, Data]] | None:
    """The two calls' values side by side, through dicts and tuples. None if those differ."""
    (mine, structure), (theirs, other) = (
        jax.tree.flatten(call.arguments, _is_leaf) for call in (first, second)
    )
    return list(zip(mine, theirs, strict=True)) if structure == other else None  # type: ignore[operator]


def _is_leaf(value: Data) -> bool:
    return value is None or type(value) is list


def _length(value: Data) -> int | None:
    """The number of rows of an array, a list, a column or a frame."""
    has_rows = (
        isinstance(value, list | range) or is_column(value) or bool(getattr(value, "shape", 0))
    )
    return len(value) if has_rows and isinstance(value, Sized) else None


def _is_number(value: Data) -> bool:
    return isinstance(value, Number) or getattr(value, "shape", None) == ()


def _is_setting(value: Data) -> bool:
    """Whether a value is known to hold no rows."""
    return value is None or _is_number(value) or isinstance(value, str) or callable(value)


def _same(old: Data, new: Data) -> bool:
    """Whether two values are equal, in any containers. A new frame may lack some columns."""
    if old is new or _length(old) != _length(new):
        return old is new
    if _length(old) is None:
        return _is_setting(old) and _is_setting(new) and bool(old == new)
    a, b = frames.as_frame(old, "The frame"), frames.as_frame(new, "The frame")
    if a is not None and b is not None:
        return set(b.columns) <= set(a.columns) and all(
            _same(frames.column_of(a, name), frames.column_of(b, name)) for name in b.columns
        )
    x, y = (np.asarray(value, None if hasattr(value, "shape") else object) for value in (old, new))
    if x.shape != y.shape or not np.array_equal(gaps := pd.isna(x), pd.isna(y)):
        return False
    return bool(np.all(x[~gaps] == y[~gaps]))


def _stacked(a: Any, b: Any) -> Data:
    """The rows of ``a`` and then those of ``b``, in their own container if they share one."""
    if hasattr(a, "ndim") and hasattr(b, "ndim") and a.ndim != b.ndim:  # one row, or a grid
        b = np.reshape(np.asarray(b), (-1, *a.shape[1:]))
    if type(a) is type(b):
        if isinstance(a, list):
            return a + b
        if frames.index_of(a) is not None:
            return pd.concat([a, b])
        if frames.is_tabular(a):
            first, second = (nw.from_native(x, allow_series=True) for x in (a, b))
            if len(first.shape) == 1:
                return first.append(second).to_native()
            return nw.concat([first, second], how="diagonal").to_native()
    if np.ma.isMaskedArray(a) or np.ma.isMaskedArray(b):
        return np.ma.concatenate([a, b])
    rows = np.concatenate([a, b])
    with jax.enable_x64(True):
        return jax.device_put(rows) if isinstance(a, jax.Array) else rows


def _readings(a: Data, b: Data, sizes: list[tuple[int, int]]) -> list[Data]:
    """What one argument may be in the joined call, if the two have rows of these ``sizes``."""
    same, lengths = _same(a, b), (_length(a), _length(b))
    kept = [a] if same else []
    if None not in lengths:
        return kept if same and lengths not in sizes else [_stacked(a, b), *kept]
    if type(a) is int and type(b) is int and (a, b) in sizes:  # it may count the rows
        kept.insert(0, a + b)
    if (same and sizes != [(1, 1)]) or not all(_is_number(x) or _length(x) for x in (a, b)):
        return kept
    # A number that differs between the calls stands for that number in each row.
    each = [x if _length(x) else np.full(n, x) for x, n in zip((a, b), max(sizes), strict=True)]
    return [*kept, _stacked(*each)]


def joined(first: Call, second: Call) -> Iterator[Call]:
    """The ways to read two calls as one call on the rows of both.

    Arrays that differ hold rows. One that is the same in both, and as long, may or may not.
    """
    pairs = _pairs(first, second) or []
    differ = [(_length(a), _length(b)) for a, b in pairs if not _same(a, b)]
    sizes = [(m, n) for m, n in differ if m is not None and n is not None]
    sizes = sizes or [(m or 1, n or 1) for m, n in differ if m or n]
    lengths = sorted({_length(a) or 1 for a, _ in pairs} | {1}, reverse=True)
    structure = jax.tree.structure(first.arguments, _is_leaf)
    for rows in [sizes] if sizes else [[(n, n)] for n in lengths]:
        try:
            each = [_readings(a, b, rows) for a, b in pairs]
        except Exception:  # the containers cannot be stacked, and each library says so its own way
            continue
        for leaves in islice(product(*each), MOST_READINGS):
            if any(leaf is not a for leaf, (a, _) in zip(leaves, pairs, strict=True)):
                yield first.with_arguments(jax.tree.unflatten(structure, leaves))


def as_one_row(call: Call) -> Call:
    """The call with each of its vectors as a matrix of one row."""

    def row(value: Data) -> Data:
        if isinstance(value, list):
            return [value]
        return np.array([value]) if getattr(value, "ndim", 0) == 1 else value

    return call.with_arguments(jax.tree.map(row, call.arguments, is_leaf=_is_leaf))


def _asked_like(old: Data, new: Data, counts: dict[int, int]) -> Data:
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _asked_like(old.get(key), part, counts) for key, part in new.items()}
    if isinstance(old, tuple) and isinstance(new, tuple) and len(old) == len(new):
        parts = [_asked_like(a, b, counts) for a, b in zip(old, new, strict=True)]
        return getattr(new, "_make", tuple)(parts)
    if not (new is None or (_is_setting(old) and _is_setting(new))):
        return old
    if type(new) is int and new in counts and old in (None, counts[new]):
        return counts[new]
    return new


def asked_like(fitted: Call, new: Call) -> Call | None:
    """The fitted rows, with the settings of a new call, and without what that leaves out.

    It is None if the new call has no other rows than those.
    """

    def adapted(counts: dict[int, int]) -> Call:
        old = fitted.arguments
        return new.with_arguments(
            {name: _asked_like(old.get(name), x, counts) for name, x in new.arguments.items()}
        )

    pairs = _pairs(adapted({}), new)
    if pairs is None:
        return adapted({})
    changed = [(_length(a), _length(b)) for a, b in pairs if a is not None and not _same(a, b)]
    return adapted({n: m for m, n in changed if m and n}) if changed else None
