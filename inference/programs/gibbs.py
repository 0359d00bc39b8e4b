"""Gibbs steps for the discrete latents, which NUTS cannot move.

NumPyro's own step proposes the values 0, 1, 2, ... wherever the support starts, so it never
reaches the 6 of a die.
"""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.infer.util import log_density

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Tensor
from conjugant.inference.programs.forms import Finding, LatentLayout, Opaque, all_known
from conjugant.inference.programs.interpreter import Interpreter
from conjugant.inference.programs.survey import Outline, in_float64, unwrap

#: Each step tries every value of each entry, so an entry may have at most this many.
MOST_VALUES = 10_000

#: For each discrete latent, the least and the greatest value of each entry.
Ranges = dict[str, tuple[Array, Array]]


def discrete_ranges(call: Callable[[], None], latents: Mapping[str, Outline]) -> Ranges:
    """The values that the discrete latents can take.

    The two kinds of step alternate, so neither may move the support of the other's latents.
    """
    discrete = [name for name, site in latents.items() if site.discrete]
    if not discrete:
        return {}

    def bounds(values: dict[str, jax.Array]) -> dict[str, list[Tensor]]:
        trace, found = handlers.trace(handlers.substitute(call, values)).get_trace(), {}
        for name, site in latents.items():
            support = unwrap(trace[name]["fn"])[0].support
            if site.discrete and not site.enumerable:
                raise _too_many(name)
            if site.discrete and isinstance(support, type(constraints.boolean)):
                support = constraints.integer_interval(0, 1)
            found[name] = jax.tree.leaves(support)
        return found

    def bounds_without(unknown: list[str]) -> dict[str, list[Finding]]:
        inputs: list[Finding] = [
            Opaque("", (name,)) if name in unknown else ones[name] for name in sorted(ones)
        ]
        outputs = Interpreter(LatentLayout({}, {})).run(closed, inputs)
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs)

    ones = {k: np.ones(site.shape, int if site.discrete else float) for k, site in latents.items()}
    with in_float64(), np.errstate(all="ignore"):
        closed, shapes = jax.make_jaxpr(bounds, return_shape=True)(ones)
        fixed, given_continuous = bounds_without(list(latents)), bounds_without(discrete)
    ranges = {}
    for name, site in latents.items():
        if not all_known(found := (fixed if site.discrete else given_continuous)[name]):
            raise DataError(
                f"The support of {name!r} depends on another latent, and one of the two is "
                "discrete, so Gibbs steps cannot sample them. Sum the discrete one out."
            )
        if site.discrete:
            if len(found) != 2 or np.max(found[1] - found[0]) >= MOST_VALUES:
                raise _too_many(name)
            low, high = (np.broadcast_to(x, site.shape).astype(int).ravel() for x in found)
            ranges[name] = low, high
    return ranges


def _too_many(name: str) -> DataError:
    return DataError(
        f"Site {name!r} is discrete, unobserved, and has too many values to list, so NUTS cannot "
        "sample it. Pass its observations, or sum it out of the program."
    )


def gibbs_step(
    call: Callable[[], None],
    latents: list[str],
    ranges: Ranges,
    rng_key: jax.Array,
    gibbs_sites: dict[str, jax.Array],
    hmc_sites: dict[str, jax.Array],
) -> dict[str, jax.Array]:
    """Draw each entry of each discrete latent in turn, given all the other latents."""
    values = {name: (hmc_sites | gibbs_sites)[name] for name in latents}
    for name, key in zip(ranges, jax.random.split(rng_key, len(ranges)), strict=True):
        values[name] = _redraw(call, values, name, *ranges[name], key)
    return {name: values[name] for name in ranges}


def _redraw(
    call: Callable[[], None],
    values: dict[str, jax.Array],
    name: str,
    low: Array,
    high: Array,
    key: jax.Array,
) -> jax.Array:
    shape, steps = values[name].shape, np.arange(np.max(high - low) + 1)

    def redraw_entry(i: jax.Array, flat: jax.Array) -> jax.Array:
        def log_joint(value: jax.Array) -> jax.Array:
            return log_density(call, (), {}, values | {name: flat.at[i].set(value).reshape(shape)})[
                0
            ]

        choices = (jnp.asarray(low)[i] + steps).astype(flat.dtype)
        logs = jax.lax.map(log_joint, choices)
        logs = jnp.where((choices <= jnp.asarray(high)[i]) & ~jnp.isnan(logs), logs, -jnp.inf)
        return flat.at[i].set(choices[jax.random.categorical(jax.random.fold_in(key, i), logs)])

    return jax.lax.fori_loop(0, len(low), redraw_entry, values[name].ravel()).reshape(shape)
