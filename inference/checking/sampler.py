"""Chains of NUTS in whitened coordinates, in threads that stop soon after Ctrl-C."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import jax
import numpy as np

from conjugant.core.threads import cores
from conjugant.core.types import Array, Sites
from conjugant.inference.checking.coordinates import straighten
from conjugant.inference.checking.padding import spare_groups, widen
from conjugant.inference.checking.pseudo_rows.mixed import MixedProgram
from conjugant.inference.checking.transitions import STATISTICS, Problem, State, advance
from conjugant.inference.conjugate.family import Family
from conjugant.inference.distributions.univariate import Distribution
from conjugant.models.base import Program

#: Acceptance rates to aim for. The second, with its smaller steps, is tried if the first diverges.
TARGET_ACCEPT = 0.85, 0.99
#: With fewer coordinates than this, trajectories turn back early and the draws are correlated,
#: so independent standard normals are added to the state, and then discarded.
LEAST_DIMENSION = 8
#: One compiled call makes at most this many transitions, and should take about this many seconds.
STRETCH, STRETCH_SECONDS = 512, 0.25
#: The logits between which a probability, and its distance from 1, both keep some digits.
LOGIT_LIMITS = -300.0, 30.0


def sample(
    program: Program,
    family: Family,
    rng: np.random.Generator,
    chains: int,
    warmup: int,
    draws: int,
    meanwhile: Callable[[], object],
) -> tuple[Sites, Sites]:
    """Draws and sampler statistics, (chain, draw, ...), from starts twice as wide as ``family``.

    The calling thread runs ``meanwhile``, and then only waits, so it can always be interrupted.
    """
    stop, pool = threading.Event(), ThreadPoolExecutor(1)
    try:
        pending = pool.submit(_sample, program, family, rng, chains, warmup, draws, stop)
        meanwhile()
        # Once Polars has installed its handler, Ctrl-C no longer ends a wait that has no timeout.
        while not wait([pending], timeout=0.1).done:
            pass
        return pending.result()
    finally:
        stop.set()
        pool.shutdown(wait=False)


def _sample(
    program: Program,
    family: Family,
    rng: np.random.Generator,
    chains: int,
    warmup: int,
    draws: int,
    stop: threading.Event,
) -> tuple[Sites, Sites]:
    if spare := spare_groups(program, family):
        groups = program.settings["n_groups"]
        program = widen(program, spare).window(0, -(-len(program) * (groups + spare) // groups))
    whitening, template = straighten(program, family, rng, spare)
    used = sum(x[: len(x) - spare].size if spare else x.size for x in template.values())
    unused = (np.arange(max(whitening.size, LEAST_DIMENSION)) >= used).astype(float)
    # A mixed model may have no closed form. Its own map keeps it away from the limits.
    marginals = {} if isinstance(program, MixedProgram) else family.marginals()
    for target in TARGET_ACCEPT:
        problem = Problem(whitening, template, _limits(marginals, template), unused, warmup, target)
        run = partial(_chain, program, problem, draws, spare, stop)
        with ThreadPoolExecutor(min(chains, cores())) as pool:
            values, table = jax.tree.map(lambda *x: np.stack(x), *pool.map(run, rng.spawn(chains)))
        stats = dict(zip(STATISTICS, np.moveaxis(table, -1, 0), strict=True))
        if not stats["diverging"].any():
            break
    stats |= {"diverging": stats["diverging"] > 0, "n_steps": stats["n_steps"].astype(int)}
    stats["tree_depth"] = np.log2(np.maximum(stats["n_steps"], 1)).astype(int) + 1
    return {site: values[site] for site in marginals or values}, stats


def _limits(marginals: dict[str, Distribution], template: Sites) -> Array:
    """For each unconstrained parameter, the range in which its site keeps some digits."""
    by_support: dict = {(0, 1): LOGIT_LIMITS, (0, np.inf): (-700.0, np.inf)}
    supports = {site: marginal.support for site, marginal in marginals.items()}
    each = [by_support.get(supports.get(site, ()), (-np.inf, np.inf)) for site in sorted(template)]
    return np.repeat(each, [template[site].size for site in sorted(template)], axis=0).T


def _chain(
    program: Program,
    problem: Problem,
    draws: int,
    spare: int,
    stop: threading.Event,
    rng: np.random.Generator,
) -> tuple[Sites, Array]:
    """One chain's draws and statistics. They do not depend on where the stretches end."""
    size, (for_momenta, for_keys) = len(problem.unused), rng.spawn(2)
    state, total = State.at(2 * rng.standard_normal(size)), 1 + problem.warmup + draws
    parts, length = [], 8
    while (length := min(length, total - int(state.made))) > 0:
        if stop.is_set():
            raise InterruptedError
        momenta, keys = np.zeros((STRETCH, size)), np.zeros((STRETCH, 2), dtype=np.uint32)
        momenta[:length] = for_momenta.standard_normal((length, size))
        keys[:length] = for_keys.integers(2**32, size=(length, 2))
        began = time.perf_counter()
        state, sites, table = advance(program, problem, state, momenta, keys, length)
        kept = np.s_[:length, :-spare] if spare else np.s_[:length]
        parts.append(({site: x[kept].copy() for site, x in sites.items()}, table[:length].copy()))
        pace = STRETCH_SECONDS / (time.perf_counter() - began + 1e-9)
        length = int(np.clip(length * min(pace, 8), 1, STRETCH))
    return jax.tree.map(lambda *x: np.concatenate(x)[-draws:], *parts)
