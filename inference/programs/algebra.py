"""The allow-list: the primitives that a latent may pass through, and what each makes of it.

Each rule takes the layout, an equation and its operands, of which one at least depends on the
latents and none is opaque. It returns the outputs, or a phrase that says what it cannot follow,
with {} for the sites. A primitive that is not listed here makes its outputs opaque.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax
import numpy as np
from jax.extend.core import JaxprEqn
from scipy import sparse

from conjugant.core.types import Array, Numbers
from conjugant.inference.programs.forms import (
    Affine,
    Form,
    LatentLayout,
    Monomial,
    broadcast,
    is_known,
    one_per_row,
    positions_of,
    require_coefficients,
    take,
)
from conjugant.inference.programs.known import FILL, as_matrices, evaluate, shape_of, type_of

Outcome: TypeAlias = Sequence[Form] | str
Rule: TypeAlias = Callable[..., Outcome]

_NOT_LINEAR = "sums powers of {}"


def _rearranging(entries: slice) -> Rule:
    """A primitive that only moves the ``entries`` among its operands. The others must be known.

    Applied to the entries' positions, it shows where each one goes.
    """

    def rule(layout: LatentLayout, equation: JaxprEqn, *operands: Form) -> Outcome:
        moved = range(len(operands))[entries]
        forms, positions, start = list(operands[entries]), [], 0
        for i, x in enumerate(operands):
            if i in moved:
                positions.append(np.asarray(start + positions_of(x.shape), float))
                start += positions[-1].size
            elif is_known(x):
                positions.append(x)
            else:
                return "chooses by the value of {}"
        # A gather may fill in for entries out of range. The fill is one more entry, after the rest.
        fills = equation.primitive.name == "gather" and equation.params["mode"] == FILL
        changes = {"fill_value": start} if fills else {}
        require_coefficients(math.prod(shape_of(equation)))
        results = [r.astype(int) for r in evaluate(equation, positions, **changes)]
        if fills and np.any(results[0] == start):
            forms.append(np.array(equation.params["fill_value"], float))
        source = forms[0] if len(forms) == 1 else layout.joined(forms)
        if source is None:
            return "mixes sums and powers of {}"
        return [take(source, r) for r in results]

    return rule


def _convert(layout: LatentLayout, equation: JaxprEqn, x: Form) -> Outcome:
    dtype = type_of(equation.outvars[0]).dtype
    return [x] if dtype == np.float64 else f"rounds {{}} to {dtype}"


def _scale(x: Form, factor: Numbers) -> Form:
    if isinstance(x, Affine):
        return x.times(factor)
    return x * factor if is_known(x) else Monomial.of(x.factor * factor, x.column, x.power)


def _add(layout: LatentLayout, equation: JaxprEqn, a: Form, b: Form) -> Outcome:
    a, b = (broadcast(x, shape_of(equation)) for x in (a, b))
    if (first := layout.affine(a)) and (second := layout.affine(b)):
        return [first.plus(second)]
    if (m := layout.monomial(a)) and (n := layout.monomial(b)):
        empty = m.factor == 0
        if np.all(empty | (n.factor == 0) | ((m.column == n.column) & (m.power == n.power))):
            column, power = np.where(empty, n.column, m.column), np.where(empty, n.power, m.power)
            return [Monomial.of(m.factor + n.factor, column, power)]
    return "adds to a power of {}"


def _multiply(layout: LatentLayout, equation: JaxprEqn, a: Form, b: Form) -> Outcome:
    a, b = (broadcast(x, shape_of(equation)) for x in (a, b))
    if is_known(a):
        return [_scale(b, a)]
    if is_known(b):
        return [_scale(a, b)]
    m, n = layout.monomial(a), layout.monomial(b)
    if m and n and np.all((m.column == n.column) | (m.column < 0) | (n.column < 0)):
        return [Monomial.of(m.factor * n.factor, np.maximum(m.column, n.column), m.power + n.power)]
    return "is a product of latents, in {}"


def _power(layout: LatentLayout, equation: JaxprEqn, x: Form, exponent: Form) -> Outcome:
    if not is_known(exponent):
        return "has {} in an exponent"
    x, exponent = broadcast(x, shape_of(equation)), np.asarray(exponent, float)
    if np.all(exponent == 1):
        return [x]
    if m := layout.monomial(x):
        return [Monomial.of(m.factor**exponent, m.column, m.power * exponent)]
    return f"takes the power {exponent.flat[0]:g} of an expression in {{}}"


def _divide(layout: LatentLayout, equation: JaxprEqn, a: Form, b: Form) -> Outcome:
    inverse = [np.asarray(1 / b)] if is_known(b) else _power(layout, equation, b, np.array(-1))
    if isinstance(inverse, str):
        return "divides by an expression in {}"
    return _multiply(layout, equation, a, inverse[0])


def summing(
    layout: LatentLayout, x: Form, weights: Numbers, terms: Array, shape: tuple[int, ...]
) -> Outcome:
    """Σ weights · x[terms] over the last axis."""
    if not (affine := layout.affine(x)):
        return _NOT_LINEAR
    size = np.broadcast_shapes(np.shape(weights), terms.shape)
    require_coefficients(math.prod(size))
    values, columns = (np.broadcast_to(part, size).flatten() for part in (weights, terms))
    starts = np.arange(math.prod(shape) + 1) * size[-1]
    operator = sparse.csr_array(
        (values.astype(float, copy=False), columns, starts), (len(starts) - 1, affine.offset.size)
    )
    operator.eliminate_zeros()
    return [affine.through(operator, shape)]


def _reduce_sum(layout: LatentLayout, equation: JaxprEqn, x: Form) -> Outcome:
    terms = as_matrices(positions_of(x.shape), (), equation.params["axes"])
    return summing(layout, x, 1.0, terms, shape_of(equation))


def _cumsum(layout: LatentLayout, equation: JaxprEqn, x: Form) -> Outcome:
    axis, n = equation.params["axis"], x.shape[equation.params["axis"]]
    require_coefficients(math.prod(x.shape) * n)
    weights = np.tri(n).T if equation.params["reverse"] else np.tri(n)
    terms = np.swapaxes(positions_of(x.shape)[..., None], axis, -1)
    return summing(
        layout, x, weights.reshape(n, *[1] * (len(x.shape) - axis - 1), n), terms, x.shape
    )


def _dot_general(layout: LatentLayout, equation: JaxprEqn, a: Form, b: Form) -> Outcome:
    if not (is_known(a) or is_known(b)):
        return "is a product of latents, in {}"
    contracted, batch = equation.params["dimension_numbers"]
    left, right = (
        as_matrices(x if is_known(x) else positions_of(x.shape), batch[i], contracted[i])
        for i, x in enumerate((a, b))
    )
    left, right = left[:, :, None], right[:, None]
    if is_known(a):
        return summing(layout, b, left, right, shape_of(equation))
    return summing(layout, a, right, left, shape_of(equation))


def _scatter_add(
    layout: LatentLayout, equation: JaxprEqn, x: Form, indices: Form, updates: Form
) -> Outcome:
    """The transpose of a gather, which shows where each update lands."""
    base, added = layout.affine(x), layout.affine(updates)
    if not (base and added and is_known(indices)):
        return _NOT_LINEAR

    def scatter(values: Array) -> Array:
        zeros = np.zeros(base.shape)
        return equation.primitive.bind(zeros, indices, values, **equation.params)

    (target,) = jax.linear_transpose(scatter, added.offset)(1.0 + positions_of(base.shape))
    lands = np.asarray(target).astype(int) - 1
    operator = one_per_row(np.ones(lands.shape), lands, base.offset.size).T.tocsr()
    return [base.plus(added.through(operator, base.shape))]


def uniform(m: Monomial) -> tuple[Array, Array] | None:
    """The column and power (..., 1, 1) of matrices that are each one power times a known one."""
    column = m.column.max(axis=(-1, -2), keepdims=True)
    power = np.where(m.column == column, m.power, -np.inf).max(axis=(-1, -2), keepdims=True)
    alike = (m.factor == 0) | ((m.column == column) & (m.power == power))
    return (column, power) if alike.all() else None


def multiple_of(form: Form, columns: Array) -> Array | None:
    """c (...), if the matrices (..., d, d) are c times the latents ``columns``."""
    if not isinstance(form, Affine) or form.shape[-2:] != columns.shape:
        return None
    column, factor = form.single()
    alike = (column == columns) & (factor == factor[..., :1, :1] * (columns >= 0))
    plain = alike.all() and np.all(form.terms <= 1) and np.all(form.offset == 0)
    return factor[..., 0, 0] if plain else None


def _cholesky(layout: LatentLayout, equation: JaxprEqn, x: Form) -> Outcome:
    for site in layout.of_kind("InverseWishart"):
        columns = layout.columns(site)
        if (factor := multiple_of(x, np.maximum(columns, columns.T))) is not None:
            entries = np.broadcast_to(layout.factor_columns(site), x.shape)
            return [layout.scaled(np.sqrt(factor)[..., None, None], entries)]
    if (m := layout.monomial(x)) and (shared := uniform(m)):
        return [Monomial.of(evaluate(equation, [m.factor])[0], shared[0], shared[1] / 2)]
    return "factorises a matrix in {} that is not one latent times a known matrix or number"


def _triangular_solve(layout: LatentLayout, equation: JaxprEqn, a: Form, b: Form) -> Outcome:
    if is_known(b) and (m := layout.monomial(a)) and (shared := uniform(m)):
        if equation.params["unit_diagonal"]:
            return "solves a triangular system in {}"
        return [Monomial.of(evaluate(equation, [m.factor, b])[0], shared[0], -shared[1])]
    return "solves a triangular system in {}"


def _raising(exponent: float) -> Rule:
    return lambda layout, equation, x: _power(layout, equation, x, np.array(exponent))


MOVES = [
    "broadcast_in_dim",
    "concatenate",
    "pad",
    "reshape",
    "rev",
    "slice",
    "split",
    "squeeze",
    "stack",
    "tile",
    "transpose",
    "unstack",
]

RULES: dict[str, Rule] = {
    **dict.fromkeys(MOVES, _rearranging(slice(None))),
    "gather": _rearranging(slice(1)),
    "dynamic_slice": _rearranging(slice(1)),
    "dynamic_update_slice": _rearranging(slice(2)),
    "scatter": _rearranging(slice(0, 3, 2)),
    "select_n": _rearranging(slice(1, None)),
    "convert_element_type": _convert,
    "copy": _convert,
    "neg": lambda layout, equation, x: [_scale(x, -1.0)],
    "add": _add,
    "sub": lambda layout, equation, a, b: _add(layout, equation, a, _scale(b, np.array(-1.0))),
    "mul": _multiply,
    "div": _divide,
    "pow": _power,
    "integer_pow": lambda layout, eq, x: _power(layout, eq, x, np.array(eq.params["y"])),
    "square": _raising(2),
    "sqrt": _raising(0.5),
    "rsqrt": _raising(-0.5),
    "reduce_sum": _reduce_sum,
    "cumsum": _cumsum,
    "dot_general": _dot_general,
    "scatter-add": _scatter_add,
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
}
