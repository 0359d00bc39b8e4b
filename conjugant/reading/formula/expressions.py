"""One factor of a formula, such as ``log(x + 1)``, as a tree of columns, constants and calls.

A formula travels in saved files, so it is never run as code: only what is listed here is called.
"""

import ast
import keyword
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from formulaic.transforms import TRANSFORMS

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Numbers

_NUMPY = (
    "abs arccos arcsin arcsinh arctan ceil clip cos exp expm1 floor log log10 log1p log2 "
    "maximum minimum power sign sin sqrt square tan tanh where"
)
FUNCTIONS = {f"np.{name}": getattr(np, name) for name in _NUMPY.split()} | {
    name: TRANSFORMS[name] for name in ("exp", "log", "log10", "log2")
}
#: The transforms that take constants from the data.
LEARNING = {
    name: TRANSFORMS[name] for name in ("bs", "cc", "center", "cr", "poly", "scale", "standardize")
}
CONTRASTS = {name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")} | {
    f"contr.{name}": getattr(TRANSFORMS["contr"], name)
    for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly")
}
_KNOWN = sorted(["C", "I", *FUNCTIONS, *LEARNING, *CONTRASTS])


def _logical(function: np.ufunc, *conditions: Numbers) -> Array:
    if not all(np.isin(condition, (0, 1)).all() for condition in conditions):
        raise ValueError("~, & and | need booleans, as in I((x > 0) & (z > 0))")
    return function(*conditions)


def _power(base: Numbers, exponent: Numbers) -> Numbers:
    if isinstance(base, int) and isinstance(exponent, int):
        math.pow(base, exponent)  # which overflows at once, where Python's integers would go on
    return base**exponent


def _negative(x: Numbers) -> Numbers:
    """Only files of format 1 negate a condition, which they took for its opposite."""
    return np.logical_not(x) if np.asarray(x).dtype == bool else -x


COMPARISONS = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
#: By the names that Python's parser gives them.
OPERATORS: dict[str, Callable[..., object]] = COMPARISONS | {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": _power,
    "UAdd": operator.pos,
    "USub": _negative,
    "Invert": partial(_logical, np.logical_not),
    "BitAnd": partial(_logical, np.logical_and),
    "BitOr": partial(_logical, np.logical_or),
    "BitXor": partial(_logical, np.logical_xor),
    "List": lambda *entries: list(entries),
}
_CONDITIONS = (*COMPARISONS, "Invert", "BitAnd", "BitOr", "BitXor")


@dataclass(frozen=True)
class Expression:
    """A ``column``, a call of ``function``, or else a ``constant``. ``text`` identifies it."""

    text: str
    column: str | None = field(default=None, compare=False)
    function: str | None = field(default=None, compare=False)
    arguments: tuple["Expression", ...] = field(default=(), compare=False)
    keywords: dict[str, "Expression"] = field(default_factory=dict, compare=False)
    constant: object = field(default=None, compare=False)

    @property
    def name(self) -> str:
        """What a coefficient's label calls it."""
        return self.text if self.column is None else self.column

    @property
    def parts(self) -> tuple["Expression", ...]:
        return (*self.arguments, *self.keywords.values())

    def walk(self) -> Iterator["Expression"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(e.column for e in self.walk() if e.column is not None))

    @property
    def learns(self) -> bool:
        return any(e.function in LEARNING for e in self.walk())


def column(name: str) -> Expression:
    plain = name.isidentifier() and not keyword.iskeyword(name)
    return Expression(name if plain else "`" + name.replace("`", "``") + "`", column=name)


def is_name(token: str) -> bool:
    return bool(re.fullmatch(r"`.*`|(?![\d.]+$)[\w.][^'\"]*", token, re.DOTALL))


def unquoted(token: str) -> str:
    return token[1:-1].replace("``", "`") if token[0] == "`" else token


def expression(tokens: list[str]) -> Expression:
    """Parse a factor. Python's parser sees a safe name in the place of each column's."""
    words = [token for token in tokens if not token.isspace()]
    columns: dict[str, Expression] = {}
    code: list[str] = []
    calls: list[str] = []
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word == "(":
            calls.append(before)
        elif word == ")":
            calls = calls[:-1]
        contrast = word in CONTRASTS and calls[-1:] == ["C"] and before in (",", "=")
        fixed = word in ("True", "False", "None", "np.pi") or re.match(r"\.?\d", word)
        if is_name(word) and after not in ("(", "=") and not contrast and not fixed:
            columns[safe := f"_{len(columns)}"] = column(unquoted(word))
            code.append(safe)
        else:
            code.append(word)
    try:
        tree, found = ast.parse(" ".join(code), mode="eval").body, {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in columns:
                found[node], node.id = columns[node.id], columns[node.id].text
        return _translate(tree, found)
    except SyntaxError:
        raise _unknown("".join(tokens)) from None
    except RecursionError:
        raise DataError("A factor of the formula is too long: compute it as a column.") from None


def _translate(node: ast.expr, columns: dict[ast.Name, Expression]) -> Expression:
    text = ast.unparse(node)

    def call(function: str, *arguments: ast.expr, **keywords: ast.expr) -> Expression:
        if function not in OPERATORS and function not in _KNOWN:
            raise _unknown(text)
        given = tuple(_translate(argument, columns) for argument in arguments)
        named = {key: _translate(value, columns) for key, value in keywords.items()}
        return Expression(text, function=function, arguments=given, keywords=named)

    match node:
        case ast.Name() if node in columns:
            return columns[node]
        case ast.Constant(value=int() | float() | str() | None as value):
            return Expression(text, constant=value)
        case ast.Attribute() if text == "np.pi":
            return Expression(text, constant=np.pi)
        case ast.Name() | ast.Attribute() if text in CONTRASTS:
            return call(text)
        case ast.List(elts=entries) | ast.Tuple(elts=entries):
            return call("List", *entries)
        case ast.UnaryOp(op=op, operand=operand):
            return call(type(op).__name__, operand)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return call(type(op).__name__, left, right)
        case ast.Compare():
            raise DataError(f"The formula's {text} is a chain: write it as (a < b) & (b < c).")
        case ast.Call(func=function, args=arguments) if ast.unparse(function) in _KNOWN:
            keywords = {given.arg or "_": given.value for given in node.keywords}
            if not any(key.startswith("_") or key == "function" for key in keywords):
                return call(ast.unparse(function), *arguments, **keywords)
    raise _unknown(text)


def _unknown(text: str) -> DataError:
    return DataError(
        f"The formula's {text!r} is not a known transform. Put backticks around a column's name "
        f"if it has spaces or signs, compute it as a column first, or use {', '.join(_KNOWN)}."
    )


def input_count(function: str) -> int:
    """How many inputs a NumPy function has. It would take one more as the place for its output."""
    return getattr(FUNCTIONS[function], "nin", 3)


def faults(factor: Expression) -> Iterator[str]:
    """What would run in a factor, but not mean what it seems to."""
    for e in factor.walk():
        of_conditions = all(part.function in _CONDITIONS for part in e.parts)
        if e.function in ("Add", "Sub", "USub") and of_conditions:
            yield (
                f"In {factor.text}, arithmetic on conditions has two readings. Write | for 'or' "
                "and ~ for 'not', or count a condition as 0 or 1 with 1 * (x > 0)."
            )
        if e.function == "BitXor" and not of_conditions:
            power = "**".join(part.text for part in e.parts)
            yield f"In {factor.text}, ^ is not a power: write I({power}), or != between booleans."
        if e.function in FUNCTIONS:
            count = input_count(e.function)
            named = set(e.keywords) - {"a_min", "a_max", "min", "max"}
            if named or len(e.arguments) > count or (len(e.parts) < count and not e.keywords):
                yield (
                    f"In {e.text}, {e.function} takes {count} input{'s' if count > 1 else ''} and "
                    "no options. Nest calls for more, as in np.maximum(np.maximum(a, b), c)."
                )
        if e.function in LEARNING and any(part.columns for part in e.parts[1:]):
            yield f"In {e.text}, only the first argument may use a column: write a term for each."
        takes_lists = e.function in (*LEARNING, *CONTRASTS, "C", "List")
        if any(p.function == "List" for p in e.parts[: 0 if takes_lists else None]):
            yield f"In {e.text}, a list would be paired with rows by position: make it a column."
