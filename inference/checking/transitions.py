"""A stretch of NumPyro's NUTS, compiled once for a program and shape.

Nothing that is compiled depends on the length of the run, and a stretch can be as short as the
caller likes, so that Ctrl-C need not wait for the whole chain.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro  # noqa: F401, before its submodules: see conjugant/core/lazy.py
from jax.flatten_util import ravel_pytree
from numpyro.infer.hmc_util import (
    build_tree,
    dual_averaging,
    euclidean_kinetic_energy,
    velocity_verlet,
)
from numpyro.infer.util import constrain_fn, potential_energy

from conjugant.core.types import Array, Sites, Tensor
from conjugant.inference.checking.compiled import compile_once
from conjugant.inference.checking.coordinates import Coordinates

FIRST_STEP_SIZE = 0.5
MOST_DEPTH = 10
STATISTICS = "diverging", "energy", "lp", "acceptance_rate", "n_steps", "step_size"


class Problem(NamedTuple):
    """What all the chains share.

    Attributes
    ----------
    whitening, template
        The map from z to the unconstrained parameters u, and a point that shows their shapes.
    limits
        The least and the greatest of each entry of u at which the program keeps its digits.
    unused
        1 for each entry of z that the map ignores. Those are independent standard normals.
    """

    whitening: Coordinates
    template: Sites
    limits: Array
    unused: Array
    warmup: int
    target_accept: float


class State(NamedTuple):
    """A chain after ``made`` transitions. ``tuning`` is the state of NumPyro's dual averaging."""

    made: Tensor
    z: Tensor
    potential: Tensor
    gradient: Tensor
    tuning: tuple[Tensor, ...]

    @classmethod
    def at(cls, z: Array) -> "State":
        """The first transition is a step of size 0. It only replaces the huge potential here."""
        log_step, zero, count = np.array(np.log(FIRST_STEP_SIZE)), np.array(0.0), np.array(0)
        tuning = log_step, log_step, zero, count, np.array(log_step + np.log(10))
        return cls(count, z, np.array(1e300), np.zeros(len(z)), tuning)


def _extended(energy: Callable[[jax.Array], Tensor], u: jax.Array, limits: Array) -> jax.Array:
    """``energy(u)``, continued in a straight line past the limits.

    A probability rounds to 1 once its logit passes 37, where a Beta(5, 0.1) still has 3% of its
    mass. So close to a bound a density is a power law, whose log is linear in u.
    """
    inner = jax.lax.stop_gradient(jnp.clip(u, *limits))
    value, slope = jax.value_and_grad(energy)(inner)
    return value + slope @ (u - inner)


@compile_once()
def advance(
    model: Callable[[], None],
    problem: Problem,
    state: State,
    momenta: Array,
    keys: Array,
    length: int,
) -> tuple[State, Sites, jax.Array]:
    """``length`` transitions, each with its row of ``momenta`` and of ``keys``.

    The state comes back with the sites and the ``STATISTICS`` of each, in as many rows as those.
    """
    unravel = ravel_pytree(problem.template)[1]

    def own_energy(u: jax.Array) -> Tensor:
        return potential_energy(model, (), {}, unravel(u))

    def added(z: jax.Array) -> jax.Array:
        """What the whitening and the unused entries add to the program's own potential energy."""
        return (problem.unused * z) @ z / 2 - problem.whitening.forward(z)[1]

    def potential(z: jax.Array) -> jax.Array:
        return _extended(own_energy, problem.whitening.forward(z)[0], problem.limits) + added(z)

    leapfrog = velocity_verlet(potential, euclidean_kinetic_energy)[1]
    tune, mass = dual_averaging()[1], jnp.ones(len(state.z))

    def transition(i: int, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        (count, z, energy, gradient, tuning), rows = carry
        first, warm = count == 0, count > problem.warmup
        step_size = jnp.where(first, 0, jnp.exp(jnp.where(warm, tuning[1], tuning[0])))
        tree = build_tree(
            leapfrog,
            euclidean_kinetic_energy,
            (z, momenta[i], energy, gradient),
            mass,
            step_size,
            jax.random.wrap_key_data(keys[i], impl="threefry2x32"),
            max_tree_depth=(jnp.where(first, 1, MOST_DEPTH), MOST_DEPTH),
        )
        accepted = tree.sum_accept_probs / tree.num_proposals
        tuned = tune(problem.target_accept - accepted, tuning)
        tuning = jax.tree.map(lambda old, new: jnp.where(first | warm, old, new), tuning, tuned)
        z, energy = tree.z_proposal, tree.z_proposal_pe
        statistics = tree.diverging, tree.z_proposal_energy, -energy, accepted, tree.num_proposals
        row = jnp.concatenate([z, jnp.array([*statistics, step_size], dtype=float)])
        return State(count + 1, z, energy, tree.z_proposal_grad, tuning), rows.at[i].set(row)

    def sites(z: jax.Array) -> Sites:
        free = unravel(problem.whitening.forward(z)[0])
        return constrain_fn(model, (), {}, free, return_deterministic=True)

    rows = jnp.zeros((len(momenta), len(state.z) + len(STATISTICS)))
    state, rows = jax.lax.fori_loop(0, length, transition, (state, rows))
    z, statistics = jnp.split(rows, [len(state.z)], axis=1)
    statistics = statistics.at[:, STATISTICS.index("lp")].add(jax.vmap(added)(z))
    return state, jax.vmap(sites)(z), statistics
