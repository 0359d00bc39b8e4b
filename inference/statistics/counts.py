"""Tables of counts whose axes may be labelled."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Levels
from conjugant.inference.statistics.signature import Signature
from conjugant.reading.codes import positions
from conjugant.reading.columns import is_unit
from conjugant.reading.labels import union


def spread(values: Array, axis: int, old: Levels | None, new: Levels | None) -> Array:
    """``values``, labelled ``old`` along an axis, among zeros that are labelled ``new``."""
    if old is None or new is None or old is new or old == new:
        return values
    shape = (*values.shape[:axis], len(new), *values.shape[axis + 1 :])
    require_room(np.prod(shape, dtype=float), "The merged table", "Use fewer levels")
    wider = np.zeros(shape)
    wider[(slice(None),) * axis + (positions(old, new),)] = values
    return wider


def tally(codes: Array, size: int, weights: Array) -> Array:
    """The total weight (size,) of each code."""
    return np.bincount(codes, None if is_unit(weights) else weights, size).astype(float, copy=False)


@dataclass(frozen=True, eq=False)
class Counts:
    """Totals in a table. Merging matches cells by their labels, and adds the new ones.

    Attributes
    ----------
    values
        The totals, as float64.
    axes
        For each axis of ``values``, its name and its labels, or None where it goes by position.
    """

    values: Array
    axes: dict[str, Levels | None]

    @property
    def groups(self) -> Levels | None:
        return self.axes.get("by")

    @property
    def n(self) -> Array:
        return self.values.sum(axis=-1)

    def blank(self) -> Self:
        return type(self)(np.zeros_like(self.values), self.axes)

    def signature(self, name: Hashable = None) -> Signature:
        """Of the labels of the last axis."""
        *_, labels = self.axes.values()
        totals = self.values.sum(axis=tuple(range(self.values.ndim - 1)))
        return Signature.of_table(labels or (), totals, name)

    def merge(self, other: Self) -> Self:
        if self.axes.keys() != other.axes.keys():
            raise DataError("One side has groups and the other has none: pass by= to both.")
        axes, mine, theirs = dict(self.axes), self.values, other.values
        for axis, (name, a) in enumerate(self.axes.items()):
            b = other.axes[name]
            if a == b:
                continue
            axes[name] = None if a is None or b is None else union(a, b, name)
            mine, theirs = spread(mine, axis, a, axes[name]), spread(theirs, axis, b, axes[name])
        if mine.shape != theirs.shape:
            raise DataError(
                f"The tables of {' by '.join(axes)} have shapes {mine.shape} and {theirs.shape}: "
                "give both sides the same columns."
            )
        return type(self)(mine + theirs, axes)

    def of_groups(self, chosen: Array) -> Self:
        """The entries at the positions ``chosen`` of the first axis."""
        name, levels = next(iter(self.axes.items()))
        kept = None if levels is None else tuple(levels[i] for i in chosen)
        return type(self)(self.values[chosen], self.axes | {name: kept})
