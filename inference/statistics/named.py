"""Statistics of columns that may have names, and so may come in another order."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Levels
from conjugant.inference.statistics.moments import Moments, triangle
from conjugant.reading.codes import positions


def column_order(mine: Any, theirs: Any) -> Array | None:
    """Where each of my columns stands among theirs, or None if they stand alike.

    Both have a ``width`` and ``names``, which are None for an array's columns.
    """
    named = mine.names is not None and theirs.names is not None
    if mine.width != theirs.width or (named and set(mine.names) != set(theirs.names)):
        a, b = (listing(s.names) if named else f"{s.width} columns" for s in (mine, theirs))
        raise DataError(f"One side has {a} and the other has {b}: give both the same columns.")
    return positions(mine.names, theirs.names) if named and mine.names != theirs.names else None


@dataclass(frozen=True, eq=False)
class NamedMoments:
    """Moments whose first ``width`` columns came from one matrix or frame."""

    moments: Moments
    width: int
    names: Levels | None = None

    def merge(self, other: Self) -> Self:
        theirs = other.moments
        if (order := column_order(self, other)) is not None:
            order = np.append(order, np.arange(self.width, len(theirs.mean)))
            theirs = Moments(theirs.n, theirs.mean[order], triangle(theirs.root[:, order]))
        return replace(self, moments=self.moments.merge(theirs), names=self.names or other.names)
