"""JAX's primitives on known arrays, in NumPy, since JAX would compile each of them."""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import jax
import numpy as np
from jax.extend.core import JaxprEqn, Literal, Var
from scipy import special

from conjugant.core.types import Array

CLIP, FILL = jax.lax.GatherScatterMode.CLIP, jax.lax.GatherScatterMode.FILL_OR_DROP
#: The primitives that look entries up by an index.
INDEXING = "gather", "dynamic_slice"


def _divide(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _broadcast_in_dim(
    x: Array, *, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: object
) -> Array:
    return np.broadcast_to(_along(x, broadcast_dimensions, len(shape)), shape)


def _along(values: Array, axes: Sequence[int], ndim: int) -> Array:
    """``values`` with its axes at ``axes``, among ``ndim``."""
    return np.expand_dims(values, tuple(a for a in range(ndim) if a not in axes))


def _slice(
    x: Array,
    *,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None,
    **_: object,
) -> Array:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


def _dynamic_slice(x: Array, *starts: Array, slice_sizes: Sequence[int], **_: object) -> Array:
    at = [min(max(int(s), 0), n - k) for s, n, k in zip(starts, x.shape, slice_sizes, strict=True)]
    return x[tuple(slice(a, a + k) for a, k in zip(at, slice_sizes, strict=True))]


def _gather(
    x: Array,
    indices: Array,
    *,
    dimension_numbers: jax.lax.GatherDimensionNumbers,
    slice_sizes: Sequence[int],
    mode: jax.lax.GatherScatterMode,
    fill_value: float,
    **_: object,
) -> Array:
    d, sizes, batch = dimension_numbers, slice_sizes, indices.shape[:-1]
    kept = [a for a in range(x.ndim) if a not in d.collapsed_slice_dims + d.operand_batching_dims]
    ndim = len(batch) + len(kept)
    batch_axes = [a for a in range(ndim) if a not in d.offset_dims]
    inside, at = np.True_, []
    for axis in range(x.ndim):
        position = np.zeros((), int)
        if axis in d.start_index_map:
            start = _along(indices[..., d.start_index_map.index(axis)], batch_axes, ndim)
            position = np.clip(start.astype(np.int64), 0, x.shape[axis] - sizes[axis])
            inside = inside & (position == start)
        if axis in d.operand_batching_dims:
            paired = d.start_indices_batching_dims[d.operand_batching_dims.index(axis)]
            position = _along(np.arange(batch[paired]), [batch_axes[paired]], ndim)
        if axis in kept:
            offset = _along(np.arange(sizes[axis]), [d.offset_dims[kept.index(axis)]], ndim)
            position = position + offset
        at.append(position)
    if mode == FILL:
        return np.where(inside, x[tuple(at)], fill_value)
    return x[tuple(at)]


def as_matrices(x: Array, batch: Sequence[int], contracted: Sequence[int]) -> Array:
    """An operand of a contraction, as (batch, free, contracted)."""
    free = [a for a in range(x.ndim) if a not in (*batch, *contracted)]
    shape = [int(np.prod([x.shape[a] for a in axes])) for axes in (batch, free, contracted)]
    return x.transpose(*batch, *free, *contracted).reshape(shape) if x.ndim else x.reshape(shape)


def _dot_general(
    a: Array, b: Array, *, dimension_numbers: jax.lax.DotDimensionNumbers, **_: object
) -> Array:
    (a_sum, b_sum), (a_batch, b_batch) = dimension_numbers
    product = as_matrices(a, a_batch, a_sum) @ as_matrices(b, b_batch, b_sum).mT
    free = [n for i, n in enumerate(a.shape) if i not in (*a_batch, *a_sum)]
    free += [n for i, n in enumerate(b.shape) if i not in (*b_batch, *b_sum)]
    return product.reshape([a.shape[i] for i in a_batch] + free)


def _cholesky(x: Array, **_: object) -> Array:
    try:
        return np.linalg.cholesky(x)
    except np.linalg.LinAlgError:
        return np.stack([_cholesky(each) for each in x]) if x.ndim > 2 else np.full(x.shape, np.nan)


def _triangular_solve(
    a: Array,
    b: Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    unit_diagonal: bool,
    **_: object,
) -> Array:
    """Substitution, a row at a time, in all the systems of a batch at once."""
    if transpose_a == left_side:  # x a = b is aᵀ xᵀ = bᵀ
        a, lower = a.mT, not lower
    x, n = np.array(b if left_side else b.mT), a.shape[-1]
    for i in range(n) if lower else range(n - 1, -1, -1):
        done = slice(i) if lower else slice(i + 1, n)
        x[..., i, :] -= (a[..., i : i + 1, done] @ x[..., done, :])[..., 0, :]
        if not unit_diagonal:
            x[..., i, :] /= a[..., i, i, None]
    return x if left_side else x.mT


def _select(which: Array, chosen: Array, *others: Array) -> Array:
    for i, case in enumerate(others, 1):
        chosen = np.where(which >= i, case, chosen)
    return chosen


def _elementwise(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *operands, **_: function(*operands)


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, *, axes, **_: function(x, axis=tuple(axes))


_ELEMENTWISE: dict[str, Callable[..., Array]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg")},
    **{name: getattr(np, name) for name in ("abs", "exp", "expm1", "log", "log1p", "sqrt")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tanh", "square", "floor", "ceil")},
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "rem": np.fmod,
    "pow": np.power,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
    "is_finite": np.isfinite,
    "lgamma": special.gammaln,
    "logistic": special.expit,
    "convert_element_type": np.asarray,
    "copy": np.asarray,
    "stop_gradient": np.asarray,
    "sign": np.sign,
    "select_n": _select,
}

_PRIMITIVES: dict[str, Callable[..., Array | list[Array]]] = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    "reduce_sum": _reduction(np.sum),
    "reduce_max": _reduction(np.max),
    "reduce_and": _reduction(np.all),
    "reduce_or": _reduction(np.any),
    "integer_pow": lambda x, *, y, **_: x**y,
    "iota": lambda *, shape, dimension, **_: _along(
        np.arange(shape[dimension]), [dimension], len(shape)
    ),
    "broadcast_in_dim": _broadcast_in_dim,
    "reshape": lambda x, *, new_sizes, dimensions, **_: x.transpose(
        dimensions or range(x.ndim)
    ).reshape(new_sizes),
    "squeeze": lambda x, *, dimensions, **_: x.squeeze(tuple(dimensions)),
    "transpose": lambda x, *, permutation, **_: x.transpose(permutation),
    "rev": lambda x, *, dimensions, **_: np.flip(x, tuple(dimensions)),
    "concatenate": lambda *xs, dimension, **_: np.concatenate(xs, dimension),
    "stack": lambda *xs, axis, **_: np.stack(xs, axis),
    "unstack": lambda x, *, axis, **_: list(np.moveaxis(x, axis, 0)),
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "dot_general": _dot_general,
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
}


def evaluate(equation: JaxprEqn, operands: Sequence[Array], **changes: object) -> list[Array]:
    """The outputs of an equation of a jaxpr, with some of its parameters changed."""
    primitive, params = equation.primitive, equation.params | changes
    if function := _PRIMITIVES.get(primitive.name):
        results = function(*operands, **params)
    else:
        results = primitive.bind(*operands, **primitive.get_bind_params(params))
    outputs: list = []
    for result, variable in zip(
        results if primitive.multiple_results else [results], equation.outvars, strict=True
    ):
        shape, dtype = type_of(variable).shape, type_of(variable).dtype
        if isinstance(dtype, np.dtype):  # a random key stays in JAX
            result = np.asarray(result).astype(dtype, copy=False)
            result = result if result.shape == shape else np.broadcast_to(result, shape)
        outputs.append(result)
    return outputs


class StandIn(NamedTuple):
    """What an index out of range is to find, in an array of reals and in any other."""

    real: float
    whole: int


def is_out_of_range(equation: JaxprEqn, indexes: Sequence[Array]) -> bool:
    """Whether an equation looks up an entry that is not there, and was not told what to do then."""
    name, params = equation.primitive.name, equation.params
    source = type_of(equation.invars[0])
    if name == "dynamic_slice":
        each = zip(indexes, params["slice_sizes"], source.shape, strict=True)
        return any(size == 1 and not 0 <= at < length for at, size, length in each)
    # By default jnp.take fills with nan, which is noticed, or with the least integer, which is not.
    least = (
        jax.numpy.issubdtype(source.dtype, int)
        and params["fill_value"] == np.iinfo(source.dtype).min
    )
    if params["mode"] == CLIP or (params["mode"] == FILL and not least):
        return False
    axes = params["dimension_numbers"].start_index_map
    last = [source.shape[axis] - params["slice_sizes"][axis] for axis in axes]
    return bool(np.any((indexes[0] < 0) | (indexes[0] > last)))


def look_up(equation: JaxprEqn, operands: Sequence[Array], stand_in: StandIn) -> list[Array]:
    """As :func:`evaluate`, with a stand-in for each entry that is out of range."""
    dtype = operands[0].dtype
    fill = np.asarray(stand_in.real if dtype.kind == "f" else stand_in.whole).astype(dtype)
    if equation.primitive.name == "dynamic_slice":
        return [np.full(shape_of(equation), fill)]
    return evaluate(equation, operands, mode=FILL, fill_value=fill)


def type_of(variable: Var | Literal) -> jax.core.ShapedArray:
    """The shape and the dtype of a variable of a jaxpr."""
    return cast(jax.core.ShapedArray, variable.aval)


def shape_of(equation: JaxprEqn) -> tuple[int, ...]:
    """The shape of an equation's first output."""
    return type_of(equation.outvars[0]).shape
