"""A distribution's numbers beside the labels of its entries, as tables and as text."""

import math
from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data

#: The name, if it has one, and the labels of each axis of an array.
Dimensions: TypeAlias = Sequence[tuple[Hashable, Sequence[Hashable]]]
#: A repr shows at most this many entries: those at both ends.
MOST_SHOWN = 10


def index_over(dimensions: Dimensions) -> "pd.Index":
    """A label for each entry, in flattened order, with a level for each axis."""
    levels = [_index_of(name, labels) for name, labels in dimensions]
    if len(levels) == 1:
        return levels[0]
    every = np.indices([len(level) for level in levels]).reshape(len(levels), -1)
    return pd.MultiIndex.from_arrays(
        [
            own.get_level_values(k)[at]
            for own, at in zip(levels, every, strict=True)
            for k in range(own.nlevels)
        ]
    )


def _index_of(name: Hashable, labels: Sequence[Hashable]) -> "pd.Index":
    """Labels that are tuples, as several columns of ``by=`` give, get a level for each column."""
    if isinstance(labels, pd.Index):
        return labels
    if len(labels) and all(isinstance(x, tuple) and len(x) == len(labels[0]) > 1 for x in labels):  # type: ignore[arg-type]
        return pd.MultiIndex.from_tuples(labels)
    return pd.Index(labels, name=name, tupleize_cols=False)


def with_labels(
    values: Data, dimensions: Dimensions, name: Hashable
) -> "Array | pd.Series | pd.DataFrame":
    """A Series over the entries or, if ``values`` has one more axis first, a column for each."""
    array, shape = np.asarray(values), tuple(len(labels) for _, labels in dimensions)
    leading = array.ndim - len(shape)
    if leading not in (0, 1) or array.shape[leading:] != shape:
        raise DataError(
            f"The values{f' of {name}' if name else ''} have shape {array.shape}: they must have "
            f"shape {shape}, with at most one more axis before it."
        )
    if not shape:
        return array[()]
    if leading:
        return pd.DataFrame(array.reshape(len(array), math.prod(shape)).T, index_over(dimensions))
    return pd.Series(array.ravel(), index_over(dimensions), name=name)


def both_ends(size: int) -> Array:
    """The positions of the entries that a repr shows."""
    half = MOST_SHOWN // 2
    return np.arange(size) if size <= MOST_SHOWN else np.r_[:half, size - half : size]


def as_text(ends: "pd.DataFrame", size: int) -> str:
    """The rows at :func:`both_ends` of a table of ``size`` rows."""
    lines = ends.to_string(float_format="{:.5g}".format, max_cols=MOST_SHOWN).splitlines()
    if size > len(ends):
        lines.insert(-(MOST_SHOWN // 2), f"({size - len(ends):,} more)")
    return "\n".join(line.rstrip() for line in lines)
