"""Statistics of columns that may have names, and so may come in another order."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Levels
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.signature import Signature, Variable
from conjugant.reading.codes import positions


class HasColumns(Protocol):
    """A number of columns and their names, which are None for an array's."""

    @property
    def width(self) -> int: ...

    @property
    def names(self) -> Levels | None: ...


def column_order(mine: HasColumns, theirs: HasColumns) -> Array | None:
    """Where each of my columns stands among theirs, or None if they stand alike."""
    a, b = mine.names, theirs.names
    if a is None or b is None:
        if mine.width == theirs.width:
            return None
        sides = f"{mine.width} columns", f"{theirs.width} columns"
    elif set(a) == set(b):
        return None if a == b else positions(a, b)
    else:
        sides = listing(a), listing(b)
    raise DataError(
        f"One side has {sides[0]} and the other has {sides[1]}: give both the same columns."
    )


@dataclass(frozen=True, eq=False)
class NamedMoments:
    """Moments whose first ``width`` columns came from one matrix or frame."""

    moments: Moments
    width: int
    names: Levels | None = None

    @property
    def n(self) -> Array:
        return self.moments.n

    def blank(self) -> Self:
        return replace(self, moments=self.moments.blank())

    def signature(self) -> Signature:
        """Of every column, with their correlations."""
        n, mean, root = float(self.n), self.moments.plain.mean, self.moments.plain.root
        names, size = self.names or tuple(range(self.width)), np.hypot.reduce(root, initial=0)
        variables = {
            name: Variable(n, mean[j], size[j] ** 2, np.nan) for j, name in enumerate(names)
        }
        if self.width == 1:
            return self.moments.signature()
        order = np.argsort(list(map(str, names)))
        unit = (root / np.where(size > 0, size, 1))[:, order]
        return Signature(variables, {("correlations", frozenset(names)): unit.T @ unit})

    def merge(self, other: Self) -> Self:
        theirs = other.moments
        if (order := column_order(self, other)) is not None:
            theirs = theirs.take(np.append(order, np.arange(self.width, len(theirs.mean))))
        return replace(self, moments=self.moments.merge(theirs), names=self.names or other.names)
