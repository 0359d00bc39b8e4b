"""A NumPyro program as functions of one unconstrained vector, which holds its sites end to end."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import numpyro  # before its submodules: see conjugant/core/lazy.py
from numpyro.distributions import biject_to
from numpyro.distributions.transforms import Transform
from numpyro.infer.util import potential_energy

from conjugant.core.forks import require_working_jax
from conjugant.core.types import Array, Sites, Tensor
from conjugant.inference.checking.compiled import tracing
from conjugant.inference.labelling import Labelled
from conjugant.models.base import Program

A = TypeVar("A")


class Density:
    def __init__(self, program: Program, exact: Labelled) -> None:
        require_working_jax()
        self.program = program
        self.transforms: dict[str, Transform] = {}

        def note_supports(point: dict[str, jax.Array]) -> None:
            model = numpyro.handlers.substitute(self._fresh(), point)
            trace = numpyro.handlers.trace(model).get_trace()
            self.transforms = {site: biject_to(trace[site]["fn"].support) for site in exact.shapes}

        with tracing, numpyro.handlers.block():
            jax.eval_shape(note_supports, {k: np.zeros(shape) for k, shape in exact.shapes.items()})
        self.shapes = {k: self.transforms[k].inverse_shape(s) for k, s in exact.shapes.items()}
        self.ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        self.dimension = int(self.ends[-1])
        self.log_density = jax.jit(jnp.vectorize(self._log_density, signature="(d)->()"))
        self.gradient = jax.jit(jnp.vectorize(jax.grad(self._log_density), signature="(d)->(d)"))
        self._constrain, self._unconstrain = jax.jit(self._to_sites), jax.jit(self._to_vectors)

    def constrain(self, x: Tensor) -> Sites:
        return self.in_numpy(self._constrain, x)

    def unconstrain(self, draws: Sites) -> Array:
        return self.in_numpy(self._unconstrain, draws)

    @staticmethod
    def in_numpy(function: Callable[[A], object], argument: A) -> Any:
        """The result in float64, with a NumPy array in the place of each JAX array."""
        require_working_jax()
        with jax.enable_x64(True):
            return jax.tree.map(lambda value: np.array(value)[()], function(argument))

    def _fresh(self) -> Program:
        """JAX remembers the precision in which it first saw an array, so each trace has a copy."""
        return deepcopy(self.program)

    def _split(self, x: Tensor) -> dict[str, jax.Array]:
        parts = zip(self.shapes.items(), jnp.split(x, self.ends[:-1], axis=-1), strict=True)
        return {site: part.reshape(x.shape[:-1] + shape) for (site, shape), part in parts}

    def _log_density(self, x: jax.Array) -> jax.Array:
        # The block keeps these sites out of any NumPyro program that calls this function.
        with tracing, numpyro.handlers.block():
            return -jnp.asarray(potential_energy(self._fresh(), (), {}, self._split(1.0 * x)))

    def _to_sites(self, x: Tensor) -> dict[str, jax.Array]:
        parts = self._split(x).items()
        return {site: jnp.asarray(self.transforms[site](part)) for site, part in parts}

    def _to_vectors(self, draws: Sites) -> jax.Array:
        parts = [jnp.asarray(each.inv(draws[site])) for site, each in self.transforms.items()]
        return jnp.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
