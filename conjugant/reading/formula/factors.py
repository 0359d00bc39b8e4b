"""The values of a formula's factors on the rows of a frame."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from formulaic.utils.cast import as_columns

from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels
from conjugant.reading.columns import Column, labels
from conjugant.reading.formula.encoding import DECLARE, Encoding, State
from conjugant.reading.formula.expressions import (
    COMPARISONS,
    CONTRASTS,
    FUNCTIONS,
    LEARNING,
    OPERATORS,
    Expression,
    input_count,
)
from conjugant.reading.formula.internals import sums_to_one, with_state
from conjugant.reading.labels import UnknownLabelError, declare


class Categorical(NamedTuple):
    """A factor of labels: a code into ``levels`` for each row."""

    codes: Array
    levels: Levels
    contrasts: Contrasts

    @property
    def width(self) -> int:
        return len(self.levels)


class Numeric(NamedTuple):
    """A factor of numbers: its columns, by what each adds to the factor's name.

    If they sum to 1, ``reduced`` are those that stay where an intercept already spans that sum.
    """

    columns: dict[str, Array]
    reduced: dict[str, Array] | None = None

    @property
    def width(self) -> int:
        return len(self.columns)


def known_labels(values: Data, name: str, levels: Levels) -> Column:
    try:
        return labels(values, name, levels)
    except UnknownLabelError as error:
        raise DataError(f"{error} {DECLARE}.") from None


@dataclass
class Evaluator:
    """Columns of one length, on which factors are evaluated.

    Attributes
    ----------
    exact
        The columns of whole numbers too large for floats, which are held as labels.
    like
        What an earlier fit learnt. Whatever it lacks is learnt from these rows.
    state
        What each transform that was evaluated has learnt, by its text.
    """

    columns: dict[str, Column]
    count: int
    exact: set[str]
    like: Encoding
    state: dict[str, State] = field(default_factory=dict)

    def factor(self, factor: Expression) -> Categorical | Numeric:
        name = factor.column
        if name is not None and name not in self.exact:
            codes, levels = self.columns[name].values, self.columns[name].levels
            if levels is not None:
                return Categorical(codes, levels, TreatmentContrasts())
        try:
            with np.errstate(all="ignore"):  # the design's check names the cell
                value = self._value(factor)
            return value if isinstance(value, Categorical) else self._numeric(value, factor)
        except DataError:
            raise
        except (FormulaicError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise DataError(f"The formula's {factor.text} cannot be evaluated: {error}") from None

    def _value(self, e: Expression) -> Any:
        if e.column is not None:
            return self._column(e.column)
        if e.function is None:
            return e.constant
        arguments = [self._value(argument) for argument in e.arguments]
        keywords = {key: self._value(value) for key, value in e.keywords.items()}
        if any(isinstance(argument, Categorical) for argument in arguments):
            raise TypeError("C() must be the outermost call of a factor.")
        if e.function == "C":
            return self._categorical(e, *arguments, **keywords)
        if e.function in CONTRASTS:
            return CONTRASTS[e.function](*arguments, **keywords)
        if e.function == "I":
            (value,) = arguments
            return value
        if e.function in COMPARISONS and all(isinstance(a, pd.Series) for a in arguments):
            arguments = [np.asarray(a) for a in arguments]  # pandas wants the same levels in both
        if e.function in ("Mult", "Mod") and any(isinstance(a, str | list) for a in arguments):
            raise TypeError("arithmetic needs numbers.")
        if e.function in OPERATORS:
            return OPERATORS[e.function](*arguments)
        if e.function != "np.where":  # NumPy's exp of a boolean has only half precision
            arguments = [
                a.astype(float, copy=False) if isinstance(a, np.ndarray) else a for a in arguments
            ]
        if e.function in FUNCTIONS:
            return FUNCTIONS[e.function](*arguments[: input_count(e.function)], **keywords)
        if e.function in ("poly", "bs", "cc", "cr"):
            for size in [*arguments[1:2], keywords.get("df"), keywords.get("degree")]:
                if isinstance(size, int):
                    require_width(size, e.text, size * self.count)
        return with_state(LEARNING[e.function], self._state(e))(*arguments, **keywords)

    def _state(self, e: Expression) -> State:
        return self.state.setdefault(e.text, dict(self.like.learnt(e.text)))

    def _column(self, name: str) -> Array | pd.Series:
        column = self.columns[name]
        if column.levels is None:
            return column.values
        if name in self.exact:
            return np.array(column.levels, dtype=object)[column.values]
        levels = pd.Index(column.levels)
        return pd.Series(pd.Categorical.from_codes(column.values, levels, validate=False))

    def _categorical(
        self, e: Expression, data: Data, contrasts: Data = None, *, levels: Levels | None = None
    ) -> Categorical:
        """``C(data, contrasts, levels=)``, which refuses a level that the fit did not know."""
        state, name = self._state(e), e.parts[0].name
        known = state.get("levels") if levels is None else declare(levels, "levels")
        column = labels(data, name) if known is None else known_labels(data, name, known)
        found = column.levels or ()
        whole = tuple(int(x) for x in found if isinstance(x, float) and x.is_integer())
        state["levels"] = whole if known is None and len(whole) == len(found) else found
        if not isinstance(contrasts, Contrasts):
            contrasts = TreatmentContrasts() if contrasts is None else CustomContrasts(contrasts)
        return Categorical(column.values, state["levels"], contrasts)

    def _numeric(self, value: Data, factor: Expression) -> Numeric:
        several = as_columns(value)
        parts = several if isinstance(several, dict) else {None: value}
        columns = {}
        for key, part in parts.items():
            array = np.broadcast_to(np.asarray(part), self.count)
            is_labels = isinstance(getattr(part, "dtype", None), pd.CategoricalDtype)
            if is_labels or array.dtype.kind in "US":
                raise DataError(
                    f"The formula's {factor.text} gives labels: write C({factor.text})."
                )
            if array.dtype != bool:
                array = array.astype(float, copy=False)
            columns["" if key is None else f"[{key}]"] = array
        return Numeric(columns, dict(list(columns.items())[1:]) if sums_to_one(value) else None)

    def repeated(self, copies: Array) -> "Evaluator":
        """Each row ``copies`` times. What transforms learn there holds for these rows too."""
        rows = np.repeat(np.arange(self.count), copies)
        columns = {name: replace(c, values=c.values[rows]) for name, c in self.columns.items()}
        return replace(self, columns=columns, count=len(rows))


def require_width(width: int, widest: str, cells: float, total: int = 0) -> None:
    """Refuse a design of too many ``cells``, or whose ``total`` of columns is too large."""
    what = f"With {width:,} columns for {widest}, the"
    remedy = "Use fewer levels or a lower degree"
    require_room(max(width, total) ** 2, f"{what} covariance", remedy)
    require_room(cells, f"{what} design", f"{remedy}, or pass the rows in batches to cj.stream")
