"""What a formula learnt from the frame that it was fitted to."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Levels

if TYPE_CHECKING:
    from conjugant.reading.formula.syntax import Side

#: What one transform has learnt. Formulaic's transforms choose their own keys.
State: TypeAlias = dict[str, Any]
VERSION = 2
DECLARE = (
    "Declare every level before fitting, with C(column, levels=[...]) in the formula or with a "
    "categorical column"
)


@dataclass(frozen=True)
class TermColumns:
    """One term of a formula, such as ``log(x):g``.

    Attributes
    ----------
    factors
        What it multiplies: ``("log(x)", "g")``.
    variables
        The frame's columns that those read: ``("x", "g")``.
    start, stop
        The range of its own columns in the design, which does not count the intercept.
    """

    name: str
    factors: tuple[str, ...]
    variables: tuple[str, ...]
    start: int
    stop: int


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
    booleans
        The factors that are true or false, and so have two levels.
    terms
        The terms of the inputs, in the order of their columns. Version 1 has none.
    version
        The rules by which the fit read its frame. Those of files of format 1 are version 1: they
        read all numbers as floats, and differ as :meth:`dot` and :meth:`learnt` say.
    """

    available: tuple[str, ...]
    levels: dict[str, Levels]
    state: dict[str, State]
    booleans: tuple[str, ...] = ()
    terms: tuple[TermColumns, ...] = ()
    version: int = 1

    def dot(self, response: "Side", intercept: bool) -> tuple[str, ...]:
        """The columns that a ``.`` stands for.

        Version 1 lists the response's columns too, and left out those that it saw outside a
        transform that learns. It took two names for the intercept.
        """
        if self.version > 1:
            return self.available
        unseen = {name for f in response.factors.values() if f.learns for name in f.columns}
        left_out = {*response.columns, "1", "Intercept" if intercept else "1"} - unseen
        return tuple(name for name in self.available if name not in left_out)

    def learnt(self, text: str) -> State:
        """What a transform learnt. Version 1 keyed it with odd names made into identifiers."""

        def identifier(quoted: re.Match[str]) -> str:
            return re.sub(r"\W|^(?=\d)", "_", quoted[1])

        if text in self.state or self.version > 1:
            return self.state.get(text, {})
        return self.state.get(re.sub("`([^`]*)`", identifier, text), {})

    def levels_by_factor(self) -> dict[str, Levels]:
        """The levels of each column of labels, and of each call of ``C``."""
        calls = {text: state["levels"] for text, state in self.state.items() if "levels" in state}
        return self.levels | calls

    def only_levels(self) -> "Encoding":
        """Without the centres, scales and knots, which another frame then sets for itself."""
        state = {name: learnt for name, learnt in self.state.items() if "levels" in learnt}
        return replace(self, state=state)

    def require_same(self, other: "Encoding") -> None:
        """Refuse to merge rows whose columns mean different things."""
        for name in self.levels | other.levels:
            _require_same_levels(name, self.levels.get(name, ()), other.levels.get(name, ()))
        for name in self.state | other.state:
            mine, theirs = self.learnt(name), other.learnt(name)
            if not mine or not theirs:  # a key of version 1, whose transform has its turn too
                continue
            if "levels" in mine:
                _require_same_levels(name, mine["levels"], theirs["levels"])
            elif not _equal(mine, theirs):
                raise DataError(
                    f"{name} takes its constants from the data, so parts cannot be merged exactly. "
                    "State them in the formula, as in I((x - 5) / 2) or "
                    "bs(x, knots=[3, 6], lower_bound=0, upper_bound=10)."
                )


def _require_same_levels(name: str, mine: Levels, theirs: Levels) -> None:
    if mine != theirs:
        raise DataError(
            f"{name} has levels [{listing(mine)}] in one part and [{listing(theirs)}] in another. "
            f"{DECLARE}."
        )


def _equal(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    return np.array_equal(np.asarray(a), np.asarray(b))
