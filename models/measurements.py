"""The base of the models whose rows are single real numbers."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from conjugant.core.types import Array, Data, Levels, Missing
from conjugant.models.base import Model, P
from conjugant.reading.columns import Sheet, line_up, vector
from conjugant.reading.summaries import Summaries
from conjugant.reading.weighting import Weighting


class Measurements(NamedTuple):
    """Values y (rows,), each with a weight, and perhaps a precision and the code of its group.

    With a ``spread``, a row sums up ``weights`` values, whose mean is y and whose root mean square
    distance from it is that spread.
    """

    y: Array | None
    weights: Array
    group: Array | None = None
    groups: Levels | None = None
    precisions: Array | None = None
    spread: Array | None = None

    @classmethod
    def of(cls, sheet: Sheet) -> Self:
        by = sheet.values("by"), sheet.levels("by")
        extras = sheet.values("precisions"), sheet.values("spread")
        return cls(sheet.values("y"), sheet.weights, *by, *extras)

    @property
    def summarised(self) -> bool:
        return self.spread is not None

    @property
    def arrays(self) -> dict[str, Array | None]:
        """A program's rows. A summary has the likelihood of two, at its mean ± its spread."""
        y, group, weights = self.y, self.group, self.weights
        if y is not None and self.spread is not None:
            y, weights = np.append(y - self.spread, y + self.spread), np.tile(weights / 2, 2)
            group = None if group is None else np.tile(group, 2)
        return {"y": y, "group": group, "weights": weights, "precisions": self.precisions}

    @property
    def n_groups(self) -> int | None:
        return None if self.groups is None else len(self.groups)


@dataclass(frozen=True, eq=False, repr=False)
class MeasurementModel(Model[P]):
    def read(
        self,
        y: Data = None,
        *,
        weights: Data = None,
        precisions: Data = None,
        fractional: bool = False,
        mean: Data = None,
        sd: Data = None,
        n: Data = None,
        by: Data = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> Measurements:
        """Read the measurements ``y``, or their summaries, or prepare to generate ``size``."""
        if (summaries := Summaries(mean, sd, n)).given:
            others = {"y": y, "weights": weights, "precisions": precisions, "size": size}
            return Measurements.of(summaries.line_up(by, missing, others))
        column = None if y is None else vector(y, "y")
        weighting = Weighting(weights, precisions, fractional)
        columns = {"y": column, "precisions": weighting.precision_column(column, size)}
        weights = weighting.checked_weights()
        return Measurements.of(line_up(columns, weights=weights, by=by, missing=missing, size=size))
