"""The base of the models whose rows are single real numbers."""

from dataclasses import dataclass
from typing import NamedTuple

from conjugant.core.types import Array, Data, Levels, Missing
from conjugant.models.base import Model, P
from conjugant.reading.columns import line_up, vector


class Measurements(NamedTuple):
    """Values y (rows,), each with a weight and perhaps the code of its group."""

    y: Array | None
    weights: Array
    group: Array | None = None
    groups: Levels | None = None

    @property
    def arrays(self) -> dict[str, Array | None]:
        return {"y": self.y, "group": self.group, "weights": self.weights}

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
        by: Data = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> Measurements:
        """Read the measurements ``y``, or prepare to generate ``size`` of them."""
        column = None if y is None else vector(y, "y")
        sheet = line_up({"y": column}, weights=weights, by=by, missing=missing, size=size)
        return Measurements(
            sheet.values("y"), sheet.weights, sheet.values("by"), sheet.levels("by")
        )
