"""Formulas, parsed by Formulaic and held to a known set of transforms.

A formula is Python code, and it travels in saved files. So nothing runs that is not listed here.
"""

import ast
from functools import lru_cache
from typing import Any, NamedTuple

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.utils.code import sanitize_variable_names

from conjugant.core.errors import DataError

_NUMPY = "abs arccos arcsin arcsinh arctan ceil clip cos exp expm1 floor log log10 log1p log2"
_MORE_NUMPY = "maximum minimum power sign sin sqrt square tan tanh where"
_LEARNING = ["bs", "cc", "center", "cr", "poly", "scale", "standardize"]
TRANSFORMS = frozenset(
    ["C", "I", "exp", "log", "log10", "log2", "np.pi", *_LEARNING]
    + ["Treatment", "Sum", "Helmert", "Diff", "Poly"]
    + [f"contr.{name}" for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly")]
    + [f"np.{name}" for name in f"{_NUMPY} {_MORE_NUMPY}".split()]
)
_ARITHMETIC = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


class Factor(NamedTuple):
    """The columns that a factor reads, and the one that it treats as labels, if it is C(column).

    ``width`` is the degree of a polynomial, or the degrees of freedom of a spline.
    """

    columns: tuple[str, ...]
    labelled: str | None = None
    width: int = 1


class Syntax(NamedTuple):
    """The two sides as Formulaic holds them, and each of their factors by its text."""

    response: Any
    inputs: Any
    factors: dict[str, Factor]
    intercept: bool

    @property
    def learns(self) -> bool:
        """Whether a transform may take constants from the data."""
        return any(f"{name}(" in text for text in self.factors for name in _LEARNING)

    def columns(self, side: Any) -> tuple[str, ...]:
        read = (c for term in side for f in term.factors for c in self.factors[f.expr].columns)
        return tuple(dict.fromkeys(read))


@lru_cache(maxsize=256)
def parse(formula: str, intercept: bool, available: tuple[str, ...]) -> Syntax:
    """Parse ``response ~ inputs``, where ``.`` stands for the other ``available`` columns."""
    try:
        parsed: Any = Formula(
            formula if intercept else f"{formula} - 1",
            _context={"__formulaic_variables_available__": available},
        )
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"formula is {formula!r}, which does not parse: {reason}") from None
    response, inputs = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not isinstance(response, SimpleFormula) or not isinstance(inputs, SimpleFormula):
        raise DataError(f"formula is {formula!r}: it must have the form 'y ~ x1 + x2'.")
    factors = {f.expr: _factor(f) for term in (*response, *inputs) for f in term.factors}
    return Syntax(response, inputs, factors, any(term == "1" for term in inputs))


def _factor(factor: Any) -> Factor:
    if factor.eval_method.value != "python":
        return Factor((factor.expr,) if factor.eval_method.value == "lookup" else ())
    aliases: dict[str, str] = {}
    tree = ast.parse(sanitize_variable_names(factor.expr, {}, aliases), mode="eval")
    columns = tuple(aliases.get(name, name) for name in _names(tree, factor.expr))
    match tree.body:
        case ast.Call(func=ast.Name(id="C"), args=[ast.Name(), *_]):
            return Factor(columns, columns[0])
        case ast.Call(func=ast.Name(id="poly" | "bs" | "cc" | "cr"), args=args, keywords=keywords):
            sizes = [*args[1:2], *(k.value for k in keywords if k.arg in ("degree", "df"))]
            given = [size.value for size in sizes if isinstance(size, ast.Constant)]
            return Factor(columns, width=max([1, *(n for n in given if isinstance(n, int))]))
    return Factor(columns)


def _names(node: ast.AST, text: str) -> list[str]:
    """The columns that an expression reads. Anything but arithmetic and transforms is refused."""
    match node:
        case ast.Name(id=name) if name not in ("np", "Treatment", "Sum", "Helmert", "Diff", "Poly"):
            return [name]
        case ast.Name() | ast.Attribute() if ast.unparse(node) in TRANSFORMS:
            return []
        case ast.Call() if ast.unparse(node.func) in TRANSFORMS and all(
            (keyword.arg or "_")[0] != "_" for keyword in node.keywords
        ):
            children = [*node.args, *(keyword.value for keyword in node.keywords)]
        case _ if isinstance(node, _ARITHMETIC):
            children = list(ast.iter_child_nodes(node))  # type: ignore[arg-type]
        case _:
            raise DataError(
                f"The formula's {text!r} uses {ast.unparse(node)!r}, which is not a known "
                f"transform. Compute it as a column first, or use {', '.join(sorted(TRANSFORMS))}."
            )
    return [name for child in children for name in _names(child, text)]
