"""The sufficient statistics of naive Bayes: for each block of features, a table by class."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Levels
from conjugant.inference.statistics.counts import spread
from conjugant.inference.statistics.named import column_order
from conjugant.inference.statistics.signature import Signature
from conjugant.inference.statistics.tables import ClassMoments
from conjugant.reading.features import Block, FeatureNames, is_vocabulary
from conjugant.reading.labels import union


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """The statistics of one block of features.

    Attributes
    ----------
    kind, column, names
        As in the block.
    seen
        The weight of the rows that had each feature: (class, feature), or (class,) for all alike.
    values
        Totals (class, feature), or the means of Gaussian features.
    scatter
        The sums of squared deviations (class, feature) of Gaussian features.
    whole_words
        As in the block. Files of format 1 lack it, and so keep the rule that counted their words.
    """

    kind: str
    column: Hashable
    names: FeatureNames
    seen: Array
    values: Array
    scatter: Array | None = None
    whole_words: bool = False

    @classmethod
    def of(cls, block: Block, seen: Array, values: Array, scatter: Array | None = None) -> Self:
        return cls(block.kind, block.column, block.names, seen, values, scatter, block.whole_words)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def identity(self) -> tuple[str, Hashable]:
        return self.kind, self.column

    @property
    def n(self) -> Array:
        """``seen``, in a shape that broadcasts against ``values``."""
        return self.seen if self.seen.ndim == 2 else self.seen[:, None]

    @property
    def moments(self) -> ClassMoments:
        assert self.scatter is not None, "Only Gaussian features have moments."
        return ClassMoments(self.seen, self.values, self.scatter)

    def each(self, change: Callable[[Array], Array]) -> Self:
        """The table with ``change`` applied to each of its arrays."""
        scatter = None if self.scatter is None else change(self.scatter)
        return replace(self, seen=change(self.seen), values=change(self.values), scatter=scatter)

    def take(self, chosen: Array, names: FeatureNames) -> Self:
        """The features at the positions ``chosen``, which are called ``names``."""
        return replace(self.each(lambda a: a if a.ndim == 1 else a[:, chosen]), names=names)

    def merge(self, other: Self) -> Self:
        """The table of both, whose classes must be the same. Words and levels are added."""
        if is_vocabulary(self.names):
            from conjugant.reading.text.documents import joined, require_plain

            if self.whole_words != other.whole_words:
                require_plain(self.names if self.whole_words else other.names)
            names, mine, theirs = joined(self.names, other.names)
            require_room(len(self.values) * len(names), "The merged table", "Use fewer words")
            values = np.zeros((len(self.values), len(names)))
            values[:, mine if len(mine) < len(names) else slice(None)] = self.values
            values[:, theirs] += other.values
            column = other.column if self.column is None else self.column
            seen, whole = self.seen + other.seen, self.whole_words and other.whole_words
            return type(self)(self.kind, column, names, seen, values, whole_words=whole)
        if self.kind == "categorical":
            names = union(self.names or (), other.names or (), f"X[{self.column!r}]")
            a, b = (spread(table.values, 1, table.names, names) for table in (self, other))
            return replace(self, names=names, seen=self.seen + other.seen, values=a + b)
        if (order := column_order(self, other)) is not None:
            other = other.take(order, self.names)
        identity = self.kind, None, self.names or other.names
        if self.kind == "gaussian":
            return type(self)(*identity, *self.moments.merge(other.moments))
        seen = self.seen + other.seen if self.seen.ndim == other.seen.ndim else self.n + other.n
        return type(self)(*identity, seen, self.values + other.values)


T = TypeVar("T", FeatureTable, Block)


def matched(mine: Sequence[FeatureTable], theirs: Sequence[T]) -> list[T] | None:
    """Their tables or blocks in the order of mine, or None if they are not the same features."""

    def key(table: FeatureTable | Block) -> Hashable:
        return table.kind, is_vocabulary(table.names), table.column if len(mine) > 1 else None

    found = {key(table): table for table in theirs}
    same = len(mine) == len(theirs) and found.keys() == set(map(key, mine))
    return [found[key(table)] for table in mine] if same else None


def mismatch(mine: Sequence[FeatureTable], theirs: Sequence[FeatureTable | Block]) -> DataError:
    def describe(table: FeatureTable | Block) -> str:
        form = "text" if is_vocabulary(table.names) else "features"
        return f"{table.kind} {form}" + ("" if table.column is None else f" in {table.column!r}")

    a, b = (", ".join(map(describe, side[:8])) or "no features" for side in (mine, theirs))
    return DataError(f"One side has {a} and the other has {b}: give both the same columns.")


@dataclass(frozen=True, eq=False)
class ClassTables:
    """The weight of the rows in each of the ``classes``, and a table for each block of features."""

    classes: Levels
    sizes: Array
    tables: tuple[FeatureTable, ...]

    @property
    def n(self) -> float:
        return self.sizes.sum()

    def blank(self) -> Self:
        tables = tuple(table.each(np.zeros_like) for table in self.tables)
        return type(self)(self.classes, np.zeros_like(self.sizes), tables)

    def signature(self) -> Signature:
        """Of the labels. Each kind of feature adds its own."""
        return Signature.of_table(self.classes, self.sizes)

    def merge(self, other: Self) -> Self:
        classes = union(self.classes, other.classes, "labels")
        first, second = self._over(classes), other._over(classes)
        if (theirs := matched(first.tables, second.tables)) is not None:
            tables = tuple(map(FeatureTable.merge, first.tables, theirs))
        elif not second.tables or (first.tables and second._is_blank()):
            tables = first.tables
        elif first._is_blank():  # with no value to look at, text cannot be told from numbers
            tables = second.tables
        else:
            raise mismatch(self.tables, other.tables)
        return type(self)(classes, first.sizes + second.sizes, tables)

    def _is_blank(self) -> bool:
        return not any(table.seen.any() for table in self.tables)

    def _over(self, classes: Levels) -> Self:
        if classes == self.classes:
            return self

        def widen(values: Array) -> Array:
            return spread(values, 0, self.classes, classes)

        return type(self)(classes, widen(self.sizes), tuple(t.each(widen) for t in self.tables))
