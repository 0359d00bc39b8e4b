"""What a mixed model keeps of its rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Levels
from conjugant.inference.posteriors.regression import RegressionStatistics
from conjugant.inference.statistics.cells import Cells
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.scan import scan
from conjugant.models.regression import Design
from conjugant.reading.formula.bars import GroupedRows, Grouping
from conjugant.reading.formula.encoding import Encoding


@dataclass(frozen=True, eq=False)
class MixedStatistics:
    """The statistics of a regression that ignores the groups, and those of the cells."""

    fixed: RegressionStatistics
    cells: Cells
    groupings: tuple[Grouping, ...]

    @classmethod
    def of(cls, rows: GroupedRows, y: Array) -> Self:
        X, _, weights, names, encoding, precisions, _ = fixed = Design(*rows.fixed)
        cells = Cells.of(rows.slopes, [X, y[:, None]], fixed.masses, rows.codes, rows.levels)
        T, n = cells.factor(), weights.sum()
        own = None if precisions is None else scan([y[:, None]], weights, precisions).precisions
        moments = Moments(n, T[0, 1:] / (T[0, 0] or 1), T[1:, 1:], precisions=own)
        moments = moments.with_cubes(y, weights)
        return cls(
            RegressionStatistics(moments, X.shape[1], names, encoding), cells, rows.groupings
        )

    @property
    def n(self) -> Array:
        return self.fixed.n

    @property
    def mean_precision(self) -> float:
        return float(self.fixed.moments.mass / self.n)

    @property
    def encoding(self) -> Encoding | None:
        return self.fixed.encoding

    def blank(self) -> Self:
        return replace(self, fixed=self.fixed.blank(), cells=self.cells.blank())

    def merge(self, other: Self) -> Self:
        fixed = self.fixed.merge(other.fixed)
        if (self.fixed.names, self.groupings) != (other.fixed.names, other.groupings):
            raise DataError("The two sides' columns differ in order or type: give both the same.")
        return replace(self, fixed=fixed, cells=self.cells.merge(other.cells))

    @cached_property
    def groups(self) -> dict[Grouping, tuple[Array, Array]]:
        """For each factor, the group of each cell, and the codes of the groups' labels."""
        return {grouping: self.cells.groups(grouping.by) for grouping in self.groupings}

    def keys(self, grouping: Grouping) -> list[Levels]:
        """For each group of a factor, its label in each of the factor's columns."""
        codes, levels = self.groups[grouping][1].T.tolist(), self.cells.levels
        columns = ([levels[n][i] for i in own] for n, own in zip(grouping.by, codes, strict=True))
        return list(zip(*columns, strict=True))

    def labels(self, grouping: Grouping) -> tuple[Hashable, ...]:
        """The name of each group of a factor: its label, or its labels joined as in ``a:b``."""
        if len(grouping.by) == 1:
            return self.cells.levels[grouping.name]
        joined = tuple(":".join(map(str, key)) for key in self.keys(grouping))
        return joined if len(set(joined)) == len(joined) else tuple(map(str, self.keys(grouping)))

    def sizes(self, grouping: Grouping) -> Array:
        """The number of rows in each group of a factor, each times any precision."""
        group, found = self.groups[grouping]
        return np.bincount(group, self.cells.top[:, 0, 0] ** 2, len(found))
