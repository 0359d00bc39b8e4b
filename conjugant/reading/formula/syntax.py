"""The terms of a formula. Formulaic expands them, from a text with a safe name for each factor."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Term, Token

from conjugant.core.errors import DataError
from conjugant.reading.formula import expressions
from conjugant.reading.formula.expressions import Expression
from conjugant.reading.formula.internals import dot_context

_TOKEN = re.compile(
    r"""`(?:[^`]|``)*` | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | %in% | [\d.]+[eE][-+]\d+
    | (?:[\w.]|[^\x00-\x7f\s])+ | \*\* | // | [=!<>]= | .""",
    re.VERBOSE | re.DOTALL,
)
_ARITHMETIC = "Arithmetic goes inside I(), as in I(x**2) or I(a - b)."


class Side(NamedTuple):
    """One side of a formula.

    Attributes
    ----------
    terms
        Formulaic's terms, the intercept among them.
    factors
        What each safe name in those stands for.
    faults
        What does not mean what it seems to. A new fit refuses these; a saved fit still opens.
    """

    terms: tuple[Term, ...]
    factors: dict[str, Expression]
    faults: tuple[str, ...]

    @property
    def intercept(self) -> bool:
        return any(term == "1" for term in self.terms)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(c for factor in self.factors.values() for c in factor.columns))


class Syntax(NamedTuple):
    response: Side
    inputs: Side

    @property
    def intercept(self) -> bool:
        return self.inputs.intercept


@lru_cache(maxsize=256)
def parse(
    formula: str, intercept: bool, dot: tuple[str, ...], aside: tuple[str, ...] = ()
) -> Syntax:
    """Parse ``response ~ inputs``. See :func:`parse_side` for the other arguments."""
    pieces = list(_pieces(formula))
    if pieces.count("~") != 1:
        raise DataError(f"formula is {formula!r}: it must have the form 'y ~ x1 + x2'.")
    left, right = pieces[: pieces.index("~")], pieces[pieces.index("~") + 1 :]
    response = _side(formula, left, (), (), implied=False)
    if any(isinstance(piece, str) and piece not in "():" for piece in left):
        fault = f"The left side of {formula!r} must be one column. {_ARITHMETIC}"
        response = response._replace(faults=(fault,))
    inputs = _side(formula, right + ([] if intercept else ["-", "1"]), dot, aside)
    return Syntax(response, inputs._replace(faults=inputs.faults + _echoes(response, inputs)))


def _echoes(response: Side, inputs: Side) -> tuple[str, ...]:
    """A fault for each input that is the response, or is made of its one column alone."""
    return tuple(
        f"{factor.text} is on the right of the formula, so the response would predict itself: "
        "leave it out. For its earlier values, use cj.AutoRegression."
        for factor in inputs.factors.values()
        if factor in response.factors.values()
        or (len(response.columns) == 1 and set(factor.columns) == set(response.columns))
    )


def parse_side(text: str, dot: tuple[str, ...] = (), aside: tuple[str, ...] = ()) -> Side:
    """Parse a one-sided formula such as ``1 + x``.

    A ``.`` stands for the columns ``dot``. It leaves out those of ``aside``, but to remove one of
    them again with ``-`` is no fault.
    """
    return _side(text, list(_pieces(text)), dot, aside)


def tokens_of(formula: str) -> list[str]:
    """The names, numbers, signs and spaces that make up a formula."""
    return _TOKEN.findall(formula)


def has_bar(formula: str) -> bool:
    """Whether a | stands outside the formula's factors."""
    return "|" in _pieces(formula)


def _pieces(formula: str) -> Iterator[Expression | str]:
    """The factors of a formula, and the signs and numbers between them."""
    tokens, start = tokens_of(formula), 0
    while start < len(tokens):
        token, stop = tokens[start], start + 1
        if token == "{":
            stop = _past_bracket(formula, tokens, start)
            yield expressions.expression(tokens[start + 1 : stop - 1])
        elif expressions.is_name(token) and tokens[stop : stop + 1] == ["("]:
            stop = _past_bracket(formula, tokens, stop)
            yield expressions.expression(tokens[start:stop])
        elif expressions.is_name(token):
            yield expressions.column(expressions.unquoted(token))
        elif not token.isspace():
            yield token
        start = stop


def _past_bracket(formula: str, tokens: list[str], start: int) -> int:
    depth = 0
    for at in range(start, len(tokens)):
        depth += (tokens[at] in ("(", "{")) - (tokens[at] in (")", "}"))
        if not depth:
            return at + 1
    raise DataError(f"formula is {formula!r}, which does not parse: close its {tokens[start]}.")


def _side(
    formula: str,
    pieces: list[Expression | str],
    dot: tuple[str, ...],
    aside: tuple[str, ...],
    implied: bool = True,
) -> Side:
    """``implied`` is whether there is an intercept unless the text removes it."""
    if "|" in pieces:
        raise DataError(
            f"formula is {formula!r}, which has a bar. For effects that vary by group, use "
            "cj.MixedRegression('y ~ x + (1 | g)'). For 'or', write I(a | b)."
        )
    others = [expressions.column(name) for name in dot] if "." in pieces else []
    written = [piece for piece in pieces if isinstance(piece, Expression)]
    safe = {factor: f"f{i}" for i, factor in enumerate(dict.fromkeys(written + others))}
    factors = {name: factor for factor, name in safe.items()}
    text = " ".join(piece if isinstance(piece, str) else safe[piece] for piece in pieces)

    def restored(message: str) -> str:
        return re.sub(r"\bf\d+\b", lambda name: factors[name[0]].text, message)

    context = dot_context([safe[factor] for factor in others])
    parser = DefaultFormulaParser(include_intercept=implied, feature_flags=set())
    try:
        if "~" in pieces or not (pieces or implied):
            raise SyntaxError("it must have the form 'y ~ x1 + x2'.")
        terms = sorted(parser.get_terms(text, context=context).root, key=lambda term: term.degree)
        spare = {name for factor, name in safe.items() if "." in pieces and factor.column in aside}
        lost = list(_lost_terms(parser.get_ast(text, context=context), context, spare))
    except (FormulaicError, SyntaxError, TypeError, StopIteration) as error:
        reason = restored(str(error).partition("\n")[0])
        raise DataError(
            f"formula is {formula!r}, which does not parse: {reason} {_ARITHMETIC}"
        ) from None
    used = {f.expr: factors[f.expr] for term in terms for f in term.factors if f.expr in factors}
    faults = [f"In {formula!r}, {restored(fault)}. {_ARITHMETIC}" for fault in lost]
    faults += [fault for factor in written for fault in expressions.faults(factor)]
    return Side(tuple(terms), used, tuple(faults))


def _lost_terms(
    tree: ASTNode | Token | None, context: dict[str, list[str]], spare: set[str]
) -> Iterator[str]:
    """Each place where a sign that looks like arithmetic has no effect on the terms."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if not isinstance(node, ASTNode):
            continue
        pending.extend(node.args)
        sign = node.operator.symbol
        if sign in ("+", "."):
            continue
        *first, right = [list(part.to_terms(context=context)) for part in node.args]
        left = first[0] if first else []
        absent = [term for term in right if term not in left and str(term) not in {"1", *spare}]
        if sign == "-":
            if absent and len(absent) == len(right):
                yield f"- removes a term, and there is no term {absent[0]} before it"
        elif sign in ("**", "^"):
            if len(left) == 1:
                base = left[0] if left[0].degree == 1 else f"({str(left[0]).replace(':', ' * ')})"
                power = f"I({base}**{right[0]})"
                yield f"{sign} crosses terms, so it leaves {left[0]} as it is: write {power}"
        elif sign == "/" and ["1"] in (left, right):
            yield "/ nests terms and does not divide"
        elif len(left) == len(right) == 1:
            shared = [factor for factor in left[0].factors if factor in right[0].factors]
            if shared:
                yield f"{shared[0]} crossed with itself stays as it is: write I({shared[0]}**2)"
