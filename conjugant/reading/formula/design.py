"""A frame and a formula, as a design matrix. Formulaic builds it, from columns checked here."""

import copy
import math
import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.errors import FormulaicError
from formulaic.transforms import C, stateful_transform

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Levels, Missing
from conjugant.reading import frames
from conjugant.reading.arrays import is_number
from conjugant.reading.columns import Column, is_unit, labels, line_up, vector
from conjugant.reading.formula.encoding import DECLARE, Encoding
from conjugant.reading.formula.syntax import Syntax, parse
from conjugant.reading.labels import UnknownLabelError, declare, encode

#: What pandas calls a column of objects that are all numbers.
NUMBER_TYPES = "floating", "integer", "mixed-integer-float", "decimal"
#: A cell that begins as a number does: 12, -1,5, $3, (40), <0.1, 12 kg.
NUMERIC_LOOKING = re.compile(r"""[\s'"=~<>(+\-−$€£¥]*(?:[A-Z]{3}\s)?[.,]?\d""")


class Matrices(NamedTuple):
    X: Array
    y: Array | None
    weights: Array
    names: Levels
    encoding: Encoding


def read_formula(
    formula: str,
    intercept: bool,
    data: Any,
    *,
    weights: Any,
    missing: Missing,
    like: Encoding | None,
    response: bool,
) -> Matrices:
    """The columns of ``formula``, without the intercept. ``y`` is None if the frame lacks it."""
    frame = frames.as_frame(data, "The frame")
    if frame is None:
        raise refuse("The data", (), type(data).__name__, "be one frame, as there is a formula")
    present = tuple(frame.columns)
    weighing = weights if isinstance(weights, str) else None
    available = tuple(c for c in present if isinstance(c, str) and c != weighing and "." in formula)
    available = like.available if like else available
    syntax = parse(formula, intercept, available)
    outputs, inputs = syntax.columns(syntax.response), syntax.columns(syntax.inputs)
    response = response and set(outputs) <= set(present)
    used = tuple(dict.fromkeys(inputs + outputs * response))
    frames.require_columns(present, (*used, *filter(None, [weighing])), "The frame")

    sheet = line_up(
        {f"column {name}": _column(frame, name, syntax, like, name in outputs) for name in used},
        weights=frames.column_of(frame, weighing) if weighing else weights,
        missing=missing,
        size=len(frame),
        learning=syntax.learns,
    )
    columns = {column.name: column for column in sheet.columns.values()}
    _require_room(syntax, columns, len(sheet.weights))
    clean = pd.DataFrame(
        {name: _series(column) for name, column in columns.items()},
        index=pd.RangeIndex(len(sheet.weights)),
        copy=False,
    )
    state = copy.deepcopy(like.state) if like else {}
    if like is None:
        _learn_from_copies(syntax, clean, sheet.weights, state, response)
    X, names = _materialise(syntax.inputs, clean, state)
    y = _materialise(syntax.response, clean, state)[0] if response else None
    if y is not None and y.shape[1] != 1:
        raise DataError(f"The left side of {formula!r} has {y.shape[1]} columns: it must have one.")
    levels = {
        n: c.levels for n, c in columns.items() if c.levels is not None and n in syntax.factors
    }
    encoding = Encoding(available, levels, state)
    return Matrices(X, None if y is None else y[:, 0], sheet.weights, names, encoding)


def _learn_from_copies(
    syntax: Syntax, frame: Any, weights: Array, state: dict[str, Any], response: bool
) -> None:
    """Whole weights are copies of rows, so centres and knots must count a row as often."""
    if syntax.learns and not is_unit(weights) and not np.any(weights % 1):
        what = "Repeating the weighted rows, for a transform that learns from them,"
        require_room(weights.sum() * frame.shape[1], what, "Compute the transform as a column")
        copies = frame.iloc[np.repeat(np.arange(len(frame)), weights.astype(int))]
        for side in (syntax.inputs, syntax.response)[: 1 + response]:
            _materialise(side, copies.reset_index(drop=True), state)


def _column(frame: Any, name: str, syntax: Syntax, like: Encoding | None, output: bool) -> Column:
    """A column as numbers or as labels, whichever it is beyond doubt."""
    values, kind = frames.column_of(frame, name), frame.get_column(name).dtype
    if like and name in like.levels:
        column = _known_labels(values, name, like.levels[name])
    elif kind.is_numeric() or kind.is_boolean() or (name in syntax.factors and output):
        column = vector(values, name)
    elif like and name in syntax.factors:
        column = _known_numbers(values, name)
    elif frames.declared_levels(values) or any(f.labelled == name for f in syntax.factors.values()):
        column = labels(values, name)
    else:
        column = _text_column(values, name)
    return replace(column, source=frame.to_native())


def _known_labels(values: Any, name: str, levels: Levels) -> Column:
    try:
        return labels(values, name, levels)
    except UnknownLabelError as error:
        raise DataError(f"{error} {DECLARE}.") from None


def _known_numbers(values: Any, name: str) -> Column:
    try:
        return vector(values, name)
    except DataError as error:
        raise DataError(
            f"{error} The fit saw only numbers there, or no values. Are they labels? {DECLARE}."
        ) from None


def _text_column(values: Any, name: str) -> Column:
    """Labels, unless they look like numbers that a reader took for text."""

    if frames.index_of(values) is not None and pd.api.types.infer_dtype(values) in NUMBER_TYPES:
        return vector(values, name)  # which saves sorting them as labels first

    def vet(codes: Array, found: Levels) -> None:
        some = found[:1000]
        if 2 * sum(not isinstance(x, str) or bool(NUMERIC_LOOKING.match(x)) for x in some) < len(
            some
        ):
            return
        odd = [i for i, x in enumerate(found) if not is_number(x)]
        if odd := odd or [i for i, x in enumerate(found) if isinstance(x, str)]:
            rule = f"be a number, not text or a date. Convert it, or write C({name}) for labels"
            raise refuse(name, [np.argmax(codes == odd[0])], found[odd[0]], rule)

    codes, levels, _ = encode(values, name, vet=vet)
    if not levels or not isinstance(levels[0], str):  # numbers or booleans, held as objects
        return vector(values, name)
    return Column(name, codes, levels=levels)


def _series(column: Column) -> Any:
    if column.levels is None:
        return column.values
    return pd.Categorical.from_codes(column.values, pd.Index(column.levels), validate=False)


def _require_room(syntax: Syntax, columns: dict[str, Column], rows: int) -> None:
    def width(text: str) -> int:
        column = columns.get(syntax.factors[text].labelled or text)
        if column is None or (column.levels is None and not syntax.factors[text].labelled):
            return syntax.factors[text].width
        return len(pd.unique(column.values) if column.levels is None else column.levels)

    widths = {str(term): math.prod(width(f.expr) for f in term.factors) for term in syntax.inputs}
    total, widest = sum(widths.values()), max(widths, key=widths.__getitem__, default="")
    require_room(
        total * max(rows, total),
        f"With {widths.get(widest, 0):,} columns for {widest}, the design or its covariance",
        "Use fewer levels or a lower degree, or pass the rows in batches to cj.stream",
    )


@stateful_transform
def _categorical(
    data: Any, contrasts: Any = None, *, levels: Any = None, _state: Any = None
) -> Any:
    """Formulaic's C, but it refuses an unknown level, which that would encode as zeros."""
    name = str(getattr(data, "name", None) or "C(...)")
    known = _state.get("levels") if levels is None else declare(levels, "levels")
    column = labels(data, name) if known is None else _known_labels(data, name, known)
    found = column.levels or ()
    whole = known is None and all(isinstance(x, float) and x.is_integer() for x in found)
    _state["levels"] = tuple(int(x) for x in found) if whole else found  # type: ignore[call-overload]
    return C(pd.Series(_series(replace(column, levels=_state["levels"]))), contrasts)


def _materialise(side: Any, frame: Any, state: dict[str, Any]) -> tuple[Array, Levels]:
    """One side's columns and their names. ``state`` gains what its transforms learn."""
    terms = [term.factors for term in side if term != "1"]
    plain = [f[0].expr for f in terms if len(f) == 1 and f[0].eval_method.value == "lookup"]
    if 0 < len(plain) == len(terms) and all(frame[name].dtype == float for name in plain):
        return np.array([frame[name].to_numpy() for name in plain]).T, tuple(plain)
    spec = ModelSpec(side, na_action="ignore", output="pandas", transform_state=state)
    try:
        with np.errstate(all="ignore"):  # the check below names the cell
            built = spec.get_model_matrix(frame, context={"C": _categorical})
    except FormulaicError as error:
        if isinstance(error.__cause__, DataError):
            raise error.__cause__ from None
        raise DataError(f"The formula cannot be evaluated: {error}") from None
    state.update(built.model_spec.transform_state)
    for text, (kind, _) in built.model_spec.encoder_state.items():
        if kind.value == "categorical" and text not in frame and text not in state:
            raise DataError(f"The formula's {text} gives labels: write C({text}).")
    first = int(any(term == "1" for term in side))
    names, values = tuple(built.columns[first:]), built.iloc[:, first:].to_numpy(dtype=float)
    column = Column("The formula's column ", values, names=names)
    if (absent := column.absent()) is not None:
        column.refuse_first(absent, "be a number, so the transform's input is out of its range")
    return values, names
