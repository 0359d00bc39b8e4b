"""The rows of the models of counts."""

from typing import NamedTuple, Self

import numpy as np

from conjugant.core.types import Array, Levels
from conjugant.models.base import Program, ProgramFunction, observed
from conjugant.reading.columns import Sheet


class CountedRows(NamedTuple):
    """Counts (rows,), each out of an exposure or a number of trials, which is 1 if it is None."""

    counts: Array | None
    exposure: Array | None
    weights: Array
    group: Array | None = None
    groups: Levels | None = None

    @classmethod
    def of(cls, sheet: Sheet) -> Self:
        columns = sheet.values("counts"), sheet.values("exposure")
        return cls(*columns, sheet.weights, sheet.values("by"), sheet.levels("by"))

    def require_counts(self) -> Array:
        return observed(self.counts, self.weights, "The count")

    def bind(
        self, function: ProgramFunction, names: tuple[str, str], **prior: float | None
    ) -> Program:
        """``function`` on these rows. ``names`` are its words for the counts and the exposure."""
        counts = None if self.counts is None else self.counts.astype(np.float64)
        rows = dict(zip(names, (counts, self.exposure), strict=True))
        rows |= {"group": self.group, "weights": self.weights}
        n_groups = None if self.groups is None else len(self.groups)
        return Program(function, rows, {**prior, "n_groups": n_groups})
