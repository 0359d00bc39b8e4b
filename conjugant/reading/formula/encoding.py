"""What a formula learnt from the frame that it was fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Levels

DECLARE = (
    "Declare every level before fitting, with C(column, levels=[...]) in the formula or with a "
    "categorical column"
)


@dataclass(frozen=True, eq=False)
class Encoding:
    """All that is needed to give another frame the same columns.

    Attributes
    ----------
    available
        The columns that a ``.`` in the formula stands for.
    levels
        For each column of labels that the formula uses as it is, its levels.
    state
        For each transform that learns from data, such as ``C(x)`` or ``scale(x)``, what it learnt.
    """

    available: tuple[str, ...]
    levels: dict[str, Levels]
    state: dict[str, dict[str, Any]]

    def only_levels(self) -> "Encoding":
        """Without the centres, scales and knots, which another frame then sets for itself."""
        state = {name: learnt for name, learnt in self.state.items() if "levels" in learnt}
        return Encoding(self.available, self.levels, state)

    def require_same(self, other: "Encoding") -> None:
        """Refuse to merge rows whose columns mean different things."""
        mine, theirs = (
            e.levels | {name: s["levels"] for name, s in e.only_levels().state.items()}
            for e in (self, other)
        )
        for name in mine | theirs:
            if mine.get(name) != theirs.get(name):
                a, b = (listing(side.get(name, ())) for side in (mine, theirs))
                raise DataError(
                    f"{name} has levels [{a}] in one part and [{b}] in another. {DECLARE}."
                )
        for name, learnt in self.state.items():
            if not _equal(learnt, other.state.get(name)):
                raise DataError(
                    f"{name} takes its constants from the data, so parts cannot be merged exactly. "
                    "State them in the formula, as in I((x - 5) / 2) or "
                    "bs(x, knots=[3, 6], lower_bound=0, upper_bound=10)."
                )


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    return np.array_equal(a, b)
