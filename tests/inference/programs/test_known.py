import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.interpreter import Interpreter

INDEX = np.array([[2, 0], [-1, 1], [1, 1]])

LINEAR = {
    "two indices": lambda x: x[INDEX[:, 0], :, INDEX[:, 1]],
    "a middle index": lambda x: x[1:, INDEX, ::-2],
    "along an axis": lambda x: jnp.take_along_axis(x[:, :, 0], INDEX, axis=1),
    "filled": lambda x: x.at[INDEX + 2].get(mode="fill", fill_value=-7.0),
    "clipped": lambda x: jnp.take(x, 3 * INDEX, axis=2, mode="clip"),
    "batched product": lambda x: jnp.einsum("bij,bjk->kib", x, np.arange(30.0).reshape(3, 5, 2)),
    "two contractions": lambda x: jnp.tensordot(
        np.arange(30.0).reshape(5, 2, 3), x, [(0, 2), (2, 0)]
    ),
    "cumulative": lambda x: jax.lax.cumsum(x, axis=1, reverse=True).sum(axis=(0, 2)),
    "padded": lambda x: jnp.roll(jnp.pad(x[0], 1, constant_values=2.0), 2, axis=1).T,
    "added at": lambda x: x[0].at[INDEX[:, 1]].add(x[1, :3]),
    "window": lambda x: jax.lax.dynamic_slice(x, (5, 1, 0), (2, 2, 3)).ravel(order="F"),
    "integer division": lambda x: x[0, 0] * (jnp.arange(-2, 3) // 2 + jnp.arange(-2, 3) % 3),
    "backward scan": lambda x: jax.lax.scan(lambda c, r: (c / 2 + r, c), x[0], x, reverse=True)[1],
    "branch": lambda x: jax.lax.cond(jnp.sum(INDEX) > 0, lambda: x + 1, lambda: x * x),
}


@pytest.mark.parametrize("name", LINEAR)
def test_known_arrays_and_affine_forms_give_what_jax_gives(name, rng):
    x = rng.normal(size=(3, 4, 5))
    layout = LatentLayout({"x": x.shape}, {"x": "Normal"})
    with jax.enable_x64(True):
        expected = np.asarray(jax.jit(LINEAR[name])(x))
        closed = jax.make_jaxpr(LINEAR[name])(x)
        (known,), (form,) = (Interpreter(layout).run(closed, [v]) for v in (x, layout.value("x")))
    np.testing.assert_allclose(known, expected, atol=1e-12, strict=True)
    value = (form.matrix @ x.ravel()).reshape(form.shape) + form.offset
    np.testing.assert_allclose(value, expected, atol=1e-12, strict=True)


def test_a_primitive_with_no_numpy_version_is_run_by_jax():
    with jax.enable_x64(True):
        closed = jax.make_jaxpr(lambda x: jnp.sort(jax.scipy.special.erf(x)))(np.zeros(2))
        (found,) = Interpreter(LatentLayout({}, {})).run(closed, [np.array([1.0, 0.0])])
    assert found.tolist() == pytest.approx([0, math.erf(1)])


@pytest.mark.parametrize("flags", list(np.ndindex(2, 2, 2, 2)))
def test_a_batch_of_triangular_systems_is_solved_as_jax_solves_it(flags):
    names = "left_side", "lower", "transpose_a", "unit_diagonal"
    options = dict(zip(names, map(bool, flags), strict=True))
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 2, 3, 3))
    with jax.enable_x64(True):
        closed = jax.make_jaxpr(lambda a, b: jax.lax.linalg.triangular_solve(a, b, **options))(a, b)
        (expected,) = jax.core.eval_jaxpr(closed.jaxpr, [], a, b)
        (found,) = Interpreter(LatentLayout({}, {})).run(closed, [a, b])
    np.testing.assert_allclose(found, expected, 1e-12)
