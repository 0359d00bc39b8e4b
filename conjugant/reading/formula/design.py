"""A frame and a formula, as a design matrix."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Matrix, Missing
from conjugant.reading import frames
from conjugant.reading.arrays import dense, is_number
from conjugant.reading.columns import Column, Sheet, is_unit, labels, line_up, vector
from conjugant.reading.formula.encoding import DECLARE, VERSION, Encoding
from conjugant.reading.formula.expressions import COMPARISONS, Expression, column
from conjugant.reading.formula.factors import Categorical, Evaluator, Numeric, known_labels
from conjugant.reading.formula.syntax import Side, parse
from conjugant.reading.formula.terms import SideColumns, distinct, side_columns
from conjugant.reading.labels import encode
from conjugant.reading.weighting import UNWEIGHTED, Weighting

#: What pandas calls a column of objects that are all numbers.
NUMBER_TYPES = "floating", "integer", "mixed-integer-float", "decimal"
#: A cell that begins as a number does: 12, -1,5, $3, (40), <0.1, 12 kg.
NUMERIC_LOOKING = re.compile(r"""[\s'"=~<>(+\-−$€£¥]*(?:[A-Z]{3}\s)?[.,]?\d""")


class Matrices(NamedTuple):
    X: Matrix
    y: Array | None
    weights: Array
    names: Levels
    encoding: Encoding
    precisions: Array | None = None
    kept: Array | None = None


def read_formula(
    formula: str,
    intercept: bool,
    data: Data,
    *,
    weights: Weighting,
    missing: Missing,
    like: Encoding | None,
    response: bool,
) -> Matrices:
    """The columns of ``formula``, without the intercept. ``y`` is None if the frame lacks it."""
    return read_parts(
        formula, intercept, data, weights=weights, missing=missing, like=like, response=response
    )[0]


def read_parts(
    formula: str,
    intercept: bool,
    data: Data,
    others: Sequence[Side] = (),
    by: tuple[str, ...] = (),
    *,
    weights: Weighting,
    missing: Missing,
    like: Encoding | None,
    response: bool,
) -> tuple[Matrices, list[SideColumns], dict[str, Column]]:
    """The same and, on the same rows, the columns of ``others`` and the labels in ``by``."""
    frame = frames.as_frame(data, "The frame")
    if frame is None:
        raise refuse("The data", (), type(data).__name__, "be one frame, as there is a formula")
    present = _names(frame)
    left, right, dot = _sides(formula, intercept, present, weights, like, by)
    response = response and all(name in present for name in left.columns)
    outcome = left if response else None
    built, sheet, encoding = read_sides(
        [right, *others], frame, outcome, by=by, weights=weights, missing=missing, like=like
    )
    X, inside, y = built[0], built[1 : 1 + len(others)], built[1 + len(others) :]
    if y and len(y[0].names) != 1:
        width = len(y[0].names)
        raise DataError(f"The left side of {formula!r} has {width} columns: it must have one.")
    outputs = dense(y[0].values)[:, 0] if y else None
    encoding = replace(encoding, available=dot, terms=X.terms)
    fixed = Matrices(
        X.values, outputs, sheet.weights, X.names, encoding, sheet.values("precisions"), sheet.kept
    )
    return fixed, inside, {name: sheet.columns[f"group {name}"] for name in by}


def _sides(
    formula: str,
    intercept: bool,
    present: Iterable[str],
    weights: Weighting,
    like: Encoding | None,
    by: tuple[str, ...] = (),
) -> tuple[Side, Side, tuple[str, ...]]:
    """The response, the inputs, and which of the ``present`` columns a ``.`` stands for."""
    left = parse(formula, intercept, ()).response
    aside = (*left.columns, *weights.names, *by)
    if like is not None:
        dot = like.dot(left, intercept)
    else:
        dot = tuple(name for name in present if name not in aside and "." in formula)
    return left, parse(formula, intercept, dot, aside).inputs, dot


def written_terms(formula: str, frame: nw.DataFrame, weights: Weighting) -> list[list[str]]:
    """The names of the factors of each term of the inputs. No row is read."""
    right = _sides(formula, True, _names(frame), weights, None)[1]
    keys = ([f.expr for f in term.factors if f.expr in right.factors] for term in right.terms)
    return [[right.factors[key].name for key in term] for term in keys if term]


def read_sides(
    inputs: Sequence[Side],
    frame: nw.DataFrame,
    response: Side | None = None,
    *,
    by: tuple[str, ...] = (),
    weights: Weighting = UNWEIGHTED,
    missing: Missing = "raise",
    like: Encoding | None = None,
) -> tuple[list[SideColumns], Sheet, Encoding]:
    """The columns of several sides, the response's last, on the rows that are complete in all.

    The rows' weights and what was learnt come with them. ``like`` is what an earlier fit learnt.
    The labels of the columns ``by`` are read too, into the sheet.
    """
    sides = [*inputs, response] if response else inputs
    if like is None and (faults := [fault for side in sides for fault in side.faults]):
        raise DataError(faults[0])
    factors = dict.fromkeys(factor for side in sides for factor in side.factors.values())
    outputs = response.factors.values() if response else ()
    present = _names(frame)
    used = tuple(dict.fromkeys(name for side in sides for name in side.columns))
    frames.require_columns(tuple(present), used + by, "The frame")
    frames.require_columns(tuple(present), weights.names, "The frame")
    weights = weights.resolved(lambda name: frames.column_of(frame, present[name]))

    uses = _Uses.of(list(factors), list(outputs))
    given: dict[str, Column | None] = {}
    exact = set()
    for name in used:
        read = _column(frame, present[name], name, uses, like)
        if name in uses.compared and _is_rounded(read) and (not like or like.version > 1):
            read = labels(frames.column_of(frame, present[name]), name)
            exact.add(name)
        given[f"column {name}"] = replace(read, source=frame.to_native())
    for name in by:
        read = labels(frames.column_of(frame, present[name]), name)
        given[f"group {name}"] = replace(read, source=frame.to_native())
    learns = any(factor.learns for factor in factors)
    given["precisions"] = weights.precision_column(None, len(frame))
    counts = weights.checked_weights()
    sheet = line_up(given, weights=counts, missing=missing, size=len(frame), learning=learns)
    columns = {name: sheet.columns[f"column {name}"] for name in used}
    rows = Evaluator(columns, len(sheet.weights), exact, like or Encoding((), {}, {}))
    if learns and like is None:
        _learn_from_copies(rows, list(factors), sheet.weights)
    values = {factor: rows.factor(factor) for factor in factors}

    if like is None:
        flags = {name for name in used if _is_boolean(frame, present[name])}
        booleans = tuple(f.text for f in factors if _is_condition(f, values[f], flags))
    else:
        booleans = like.booleans
    as_inputs = {f: _two_levels(v) if f.text in booleans else v for f, v in values.items()}
    built = [side_columns(s, values if s is response else as_inputs, rows.count) for s in sides]
    levels = {
        factor.column: value.levels
        for factor, value in values.items()
        if factor.column is not None and isinstance(value, Categorical)
    }
    encoding = Encoding((), levels, rows.state, booleans, version=like.version if like else VERSION)
    return built, sheet, encoding


def _names(frame: nw.DataFrame) -> dict[str, Hashable]:
    """The frame's columns, by the text that names each in a formula."""
    texts = [name for name in frame.columns if isinstance(name, str)]
    others = iter(
        distinct((str(name) for name in frame.columns if not isinstance(name, str)), texts)
    )
    return {name if isinstance(name, str) else next(others): name for name in frame.columns}


class _Uses(NamedTuple):
    """The columns that are a response, a factor, labels, or in a call of C() or a comparison."""

    responses: set[str | None]
    bare: set[str | None]
    labelled: set[str | None]
    compared: set[str]

    @classmethod
    def of(cls, factors: list[Expression], responses: list[Expression]) -> "_Uses":
        tests = [e for f in factors for e in f.walk() if e.function in ("C", *COMPARISONS)]
        of_labels = [
            e
            for e in tests
            if e.function == "C" or any(isinstance(part.constant, str) for part in e.parts)
        ]
        return cls(
            {factor.column for factor in responses},
            {factor.column for factor in factors},
            {part.column for e in of_labels for part in e.parts},
            {name for e in tests for name in e.columns},
        )


def _learn_from_copies(rows: Evaluator, factors: list[Expression], weights: Array) -> None:
    """Whole weights are copies of rows, so centres and knots must count a row as often."""
    if not is_unit(weights) and not np.any(weights % 1):
        what = "Repeating the weighted rows, for a transform that learns from them,"
        require_room(weights.sum() * len(rows.columns), what, "Compute the transform as a column")
        copies = rows.repeated(weights.astype(int))
        for factor in factors:
            copies.factor(factor)


def _is_rounded(read: Column) -> bool:
    """Whether a column's numbers are so large that floats may have merged some of them."""
    return read.levels is None and bool(
        np.any((abs(read.values) >= 2**53) & ~np.isinf(read.values))
    )


def _is_boolean(frame: nw.DataFrame, key: Hashable) -> bool:
    values = frames.column_of(frame, key)
    if frames.index_of(values) is None:
        return frame.get_column(str(key)).dtype.is_boolean()
    is_declared = frames.declared_levels(values) is not None
    return not is_declared and pd.api.types.infer_dtype(values, skipna=True) == "boolean"


def _is_condition(factor: Expression, value: Categorical | Numeric, flags: set[str]) -> bool:
    """Whether a factor is true or false in each row. ``flags`` are the boolean columns."""
    if isinstance(value, Categorical) or "" not in value.columns:
        return False
    inner = factor.parts[0] if factor.function == "I" else factor
    return inner.column in flags or value.columns[""].dtype == bool


def _two_levels(value: Categorical | Numeric) -> Categorical | Numeric:
    """A condition as labels. Beside an intercept it is one column, which has the plain name."""
    if isinstance(value, Categorical):
        return value
    true = value.columns[""]
    return Numeric({"[False]": 1.0 - true, "[True]": true}, reduced={"": true})


def _column(
    frame: nw.DataFrame, key: Hashable, name: str, uses: _Uses, like: Encoding | None
) -> Column:
    """A column as numbers or as labels, whichever it is beyond doubt."""
    values, kind = frames.column_of(frame, key), frame.get_column(key).dtype  # type: ignore[arg-type]
    if like and name in like.levels:
        return known_labels(values, name, like.levels[name])
    if kind.is_numeric() or name in uses.responses or _is_boolean(frame, key):
        return vector(values, name)
    if like and name in uses.bare:
        return _known_numbers(values, name)
    if frames.declared_levels(values) or name in uses.labelled:
        return labels(values, name)
    return _text_column(values, name)


def _known_numbers(values: Data, name: str) -> Column:
    try:
        return vector(values, name)
    except DataError as error:
        raise DataError(
            f"{error} The fit saw only numbers there, or no values. Are they labels? {DECLARE}."
        ) from None


def _text_column(values: Data, name: str) -> Column:
    """Labels, unless they look like numbers that a reader took for text."""
    if frames.index_of(values) is not None and pd.api.types.infer_dtype(values) in NUMBER_TYPES:
        return vector(values, name)  # which saves sorting them as labels first

    def vet(codes: Array, found: Levels) -> None:
        numeric = [not isinstance(x, str) or bool(NUMERIC_LOOKING.match(x)) for x in found[:1000]]
        if 2 * sum(numeric) < len(numeric):
            return
        odd = [i for i, x in enumerate(found) if not is_number(x)]
        if odd := odd or [i for i, x in enumerate(found) if isinstance(x, str)]:
            call = f"C({column(name).text})"
            rule = f"be a number, not text or a date. Convert it, or write {call} for labels"
            raise refuse(name, [np.argmax(codes == odd[0])], found[odd[0]], rule)

    codes, levels, _ = encode(values, name, vet=vet)
    if not levels or not isinstance(levels[0], str):  # numbers or booleans, held as objects
        return vector(values, name)
    return Column(name, codes, levels=levels)
