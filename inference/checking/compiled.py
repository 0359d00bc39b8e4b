"""Programs as arguments of compiled functions."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial, wraps
from typing import TypeVar

import jax
import numpy as np

from conjugant.core.forks import require_working_jax
from conjugant.models.base import Program

T = TypeVar("T")

#: Held while a program runs, since NumPyro has one stack of handlers for all threads.
tracing = threading.RLock()
#: Each function keeps this many of its compilations, since one can take tens of megabytes.
MOST_KEPT = 12
#: For code that runs only a few times, compiling costs more than running.
QUICKLY: dict = {"xla_backend_optimization_level": 0}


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


@cache
def _older_emitters() -> dict:
    """XLA's older code generator needs less time and memory for small loops, where it remains."""
    option: dict = {"xla_cpu_use_fusion_emitters": False}
    try:
        jax.jit(lambda: 0).lower().compile(option)
    except jax.errors.JaxRuntimeError:
        return {}
    return option


def compile_once(options: dict | None = None) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Compile ``f(program, ...)`` once for each NumPyro function and shape of its arguments.

    Data and hyperparameters are inputs of the compiled code, not constants in it. It runs in
    float64, whatever JAX's global setting, and returns NumPy arrays. ``options`` are XLA's.
    """

    def decorate(f: Callable[..., T]) -> Callable[..., T]:
        @lru_cache(MOST_KEPT)
        def version(skeleton: tuple, shapes: tuple) -> Callable[..., T]:
            """JAX keeps a function's code as long as it lives, so each shape has its own."""
            function, structure, constants = skeleton

            def traced(arrays: list[jax.Array | None], *args: object) -> T:
                leaves = [c if a is None else a for a, c in zip(arrays, constants, strict=True)]
                arguments = jax.tree.unflatten(structure, leaves)
                with tracing:
                    return f(partial(function, **arguments), *args)

            return jax.jit(traced, compiler_options=_older_emitters() | (options or {}))

        @wraps(f)
        def run(program: Program, *args: object) -> T:
            require_working_jax()
            leaves, structure = jax.tree.flatten(program.rows | program.settings)
            varies = [isinstance(leaf, float | np.ndarray | jax.Array) for leaf in leaves]
            arrays = [np.asarray(x) if v else None for x, v in zip(leaves, varies, strict=True)]
            constants = tuple(None if v else x for x, v in zip(leaves, varies, strict=True))
            shapes = tuple(map(np.shape, jax.tree.leaves((arrays, args))))
            compiled = version((program.function, structure, constants), shapes)
            with jax.enable_x64(True):
                return jax.tree.map(np.asarray, compiled(arrays, *args))

        return run

    return decorate
