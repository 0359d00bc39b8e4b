"""Which arguments of a user's function hold rows, and so how two calls make one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from conjugant.core.lazy import nw, pd
from conjugant.inference.programs.calls import Call, is_column
from conjugant.reading import frames


def _flatten(call: Call) -> tuple[list[Any], Any]:
    return jax.tree.flatten((call.data, call.options), lambda value: type(value) is list)


def _length(value: Any) -> int:
    sized = type(value) is list or is_column(value) or bool(getattr(value, "shape", ()))
    return len(value) if sized else -1


def _same(a: Any, b: Any) -> bool:
    if _length(a) != _length(b):
        return False
    x, y = (np.asarray(value, None if hasattr(value, "shape") else object) for value in (a, b))
    return x.shape == y.shape and bool(np.all((x == y) | (pd.isna(x) & pd.isna(y))))


def _stacked(a: Any, b: Any) -> Any:
    if isinstance(a, list):
        return a + list(b)
    if frames.index_of(a) is not None:
        return pd.concat([a, b], ignore_index=True)
    if frames.is_tabular(a):
        first, second = (nw.from_native(x, allow_series=True) for x in (a, b))
        both = nw.concat([first, second]) if len(first.shape) > 1 else first.append(second)
        return both.to_native()
    rows = np.ma.concatenate([a, b]) if np.ma.isMaskedArray(a) else np.concatenate([a, b])
    with jax.enable_x64(True):
        return jax.device_put(rows) if isinstance(a, jax.Array) else rows


def joined(first: Call, second: Call) -> Iterator[Call]:
    """The ways to read two calls as one call on the rows of both.

    Arguments that differ hold rows. One that is the same in both, and as long, may or may not.
    There is no way if the calls differ in anything else.
    """
    (mine, structure), (theirs, other) = _flatten(first), _flatten(second)
    if structure != other:
        return
    pairs = list(zip(mine, theirs, strict=True))
    sizes = [(_length(a), _length(b)) for a, b in pairs]
    differ = [a is not b and not _same(a, b) for a, b in pairs]
    lengths = {size for size, own in zip(sizes, differ, strict=True) if own}
    rows = max(lengths or sizes, default=(-1, -1))
    if len(lengths) > 1 or min(rows) < 0:
        return
    for stack in dict.fromkeys([tuple(size == rows for size in sizes), tuple(differ)]):
        if any(stack):
            leaves = [
                _stacked(*pair) if s else pair[0] for pair, s in zip(pairs, stack, strict=True)
            ]
            data, options = jax.tree.unflatten(structure, leaves)
            yield replace(first, data=data, options=options)


def has_new_rows(call: Call, fitted: Call) -> bool:
    """Whether a call has an array or a column that the ``fitted`` one did not."""

    def columns(of: Call) -> Iterator[Any]:
        for leaf in _flatten(of)[0]:
            if (frame := frames.as_frame(leaf, "The frame")) is not None:
                yield from (frames.column_of(frame, name) for name in frame.columns)
            elif _length(leaf) >= 0:
                yield leaf

    known = list(columns(fitted))
    return not all(any(_same(new, old) for old in known) for new in columns(call))
