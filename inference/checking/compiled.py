"""Programs as arguments of compiled functions."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import TypeVar

import jax
import numpy as np

from conjugant.models.base import Program

T = TypeVar("T")

#: Held while a program runs, since NumPyro has one stack of handlers for all threads.
tracing = threading.RLock()


@dataclass(frozen=True)
class Closure(Program):
    """A user's function, which holds its own data and so cannot be cut into windows of rows.

    Attributes
    ----------
    magnitude
        The size of the numbers that cancel inside its densities, which sets their rounding error.
    slack
        Any other error that is known in those densities, in nats.
    """

    magnitude: float = 0.0
    slack: float = 0.0


def compile_once(*static: str) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Compile ``f(program, ...)`` once for each NumPyro function and shape of its arguments.

    Data and hyperparameters are inputs of the compiled code, not constants in it. It runs in
    float64, whatever JAX's global setting, and returns NumPy arrays.
    """

    def decorate(f: Callable[..., T]) -> Callable[..., T]:
        @partial(jax.jit, static_argnums=0, static_argnames=static)
        def traced(
            skeleton: tuple, arrays: list[jax.Array | None], *args: object, **kwargs: object
        ) -> T:
            function, structure, constants = skeleton
            leaves = [c if a is None else a for a, c in zip(arrays, constants, strict=True)]
            arguments = jax.tree.unflatten(structure, leaves)
            with tracing:
                return f(partial(function, **arguments), *args, **kwargs)

        @wraps(f)
        def run(program: Program, *args: object, **kwargs: object) -> T:
            leaves, structure = jax.tree.flatten(program.rows | program.settings)
            varies = [isinstance(leaf, float | np.ndarray | jax.Array) for leaf in leaves]
            arrays = [np.asarray(x) if v else None for x, v in zip(leaves, varies, strict=True)]
            constants = tuple(None if v else x for x, v in zip(leaves, varies, strict=True))
            with jax.enable_x64(True):
                result = traced((program.function, structure, constants), arrays, *args, **kwargs)
                return jax.tree.map(np.asarray, result)

        return run

    return decorate
