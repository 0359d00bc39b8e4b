"""NumPyro's NUTS, compiled once for a program and shape, in whitened coordinates."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import numpyro  # noqa: F401, before its submodules: see conjugant/core/lazy.py
from jax.flatten_util import ravel_pytree
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import constrain_fn, potential_energy

from conjugant.core.threads import cores
from conjugant.core.types import Array, Sites
from conjugant.inference.checking.compiled import compile_once
from conjugant.inference.checking.coordinates import Funnel, Whitening, straighten
from conjugant.inference.conjugate.family import Family
from conjugant.models.base import Program

#: Acceptance rates to aim for. The second, with its smaller steps, is tried if the first diverges.
TARGET_ACCEPT = 0.85, 0.99
#: With fewer coordinates than this, trajectories turn back early and the draws are correlated,
#: so independent standard normals are added to the state, and then discarded.
LEAST_DIMENSION = 8


@compile_once("warmup", "draws")
def _chain(
    model: Callable[[], None],
    whitening: Whitening | Funnel,
    template: Sites,
    start: Array,
    key: Array,
    target_accept: float,
    *,
    warmup: int,
    draws: int,
) -> tuple[Sites, Sites]:
    unravel = ravel_pytree(template)[1]

    def added(z: jax.Array) -> jax.Array:
        """What the whitening and the padding add to the program's own potential energy."""
        u, log_jacobian = whitening.forward(z)
        padding = z[len(u) :]
        return padding @ padding / 2 - log_jacobian

    def potential(z: jax.Array) -> jax.Array:
        return potential_energy(model, (), {}, unravel(whitening.forward(z)[0])) + added(z)

    initialise, transition = hmc(potential, algo="NUTS")
    state = initialise(
        start,
        warmup,
        step_size=0.5,
        adapt_mass_matrix=False,
        target_accept_prob=target_accept,
        rng_key=key,
    )

    def step(state: HMCState, _: None) -> tuple[HMCState, tuple[Array, Sites]]:
        state = transition(state)
        return state, (
            state.z,
            {
                "diverging": state.diverging,
                "energy": state.energy,
                "lp": added(state.z) - state.potential_energy,
                "acceptance_rate": state.accept_prob,
                "n_steps": state.num_steps,
                "step_size": state.adapt_state.step_size,
            },
        )

    z, stats = jax.tree.map(
        lambda x: x[warmup:], jax.lax.scan(step, state, length=warmup + draws)[1]
    )
    free = jax.vmap(lambda z: unravel(whitening.forward(z)[0]))(z)
    values = jax.vmap(lambda u: constrain_fn(model, (), {}, u, return_deterministic=True))(free)
    return values, stats


def sample(
    program: Program, family: Family, rng: np.random.Generator, chains: int, warmup: int, draws: int
) -> tuple[Sites, Sites]:
    """Draws and sampler statistics, (chain, draw, ...), from starts twice as wide as ``family``."""
    whitening, template = straighten(program, family, rng)
    starts = 2 * rng.standard_normal((chains, max(whitening.size, LEAST_DIMENSION)))
    keys = rng.integers(2**32, size=(chains, 2), dtype=np.uint32)
    for target in TARGET_ACCEPT:

        def run(chain: int, target: float = target) -> tuple[Sites, Sites]:
            start = starts[chain], keys[chain]
            return _chain(program, whitening, template, *start, target, warmup=warmup, draws=draws)

        with ThreadPoolExecutor(min(chains, cores())) as pool:
            values, stats = jax.tree.map(lambda *x: np.stack(x), *pool.map(run, range(chains)))
        if not stats["diverging"].any():
            break
    stats["tree_depth"] = np.log2(np.maximum(stats["n_steps"], 1)).astype(int) + 1
    return {site: values[site] for site in family.marginals()}, stats
