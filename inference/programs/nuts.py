"""NumPyro's NUTS as it comes, in float64, for any program."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs, log_likelihood

from conjugant.core.arguments import whole
from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Seed
from conjugant.inference.checking.check import MOST_KEPT_ROWS
from conjugant.inference.programs.indexes import require_indexes_in_range
from conjugant.inference.programs.survey import axes_of, bind, in_float64

#: ArviZ's name for each of the sampler's statistics, and NumPyro's.
STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "potential_energy",
    "acceptance_rate": "accept_prob",
    "n_steps": "num_steps",
    "step_size": "adapt_state.step_size",
}


def sample_program(
    function: Callable[..., Any],
    data: Any,
    options: Mapping[str, Any],
    *,
    seed: Seed,
    chains: int,
    draws: int,
    warmup: int,
) -> Any:
    """Draws of a function's latent and deterministic sites, as an ArviZ DataTree.

    NUTS cannot move a discrete latent. One with finitely many values gets a Gibbs step between
    the steps of NUTS. Any other, such as an unobserved Poisson count, raises a DataError.
    """
    from arviz_base import from_dict

    chains, draws = whole(chains, "chains", 1), whole(draws, "draws", 1)
    warmup = whole(warmup, "warmup", 1)
    call, sites = bind(function, data, options)
    latents = {name: site for name, site in sites.items() if not site.observed}
    for name, site in latents.items():
        if site.discrete and not site.enumerable:
            raise DataError(
                f"Site {name!r} is discrete, unobserved, and has too many values to list, so "
                "NUTS cannot sample it. Pass its observations, or sum it out of the program."
            )
    if all(site.discrete for site in latents.values()):
        raise DataError("The program has no continuous latent site, so NUTS has nothing to sample.")
    size = sum(math.prod(site.shape) for site in latents.values())
    require_room(chains * draws * size, "The draws", "Ask for fewer")

    validated = partial(call.in_jax, validate=True)  # so data outside a support stop the sampler
    kernel: Any = NUTS(validated, target_accept_prob=0.85)
    prefix = ""
    if any(site.discrete for site in latents.values()):
        plain = handlers.infer_config(validated, lambda _: {"enumerate": None})
        kernel, prefix = DiscreteHMCGibbs(NUTS(plain, target_accept_prob=0.85)), "hmc_state."
    mcmc = MCMC(
        kernel,
        num_warmup=warmup,
        num_samples=draws,
        num_chains=chains,
        chain_method=lambda chain: lambda starts: jax.lax.map(chain, starts),  # compiles once
        progress_bar=False,
    )
    key = np.random.default_rng(seed).integers(2**32, size=2, dtype=np.uint32)
    rows = sum(math.prod(site.shape) for site in sites.values() if site.observed)
    with in_float64():
        mcmc.run(jax.numpy.asarray(key), extra_fields=[prefix + f for f in STATISTICS.values()])
        _require_moving(mcmc.last_state.hmc_state if prefix else mcmc.last_state)
        values, extra = mcmc.get_samples(True), mcmc.get_extra_fields(True)
        groups = {
            "posterior": values,
            "sample_stats": {name: extra[prefix + field] for name, field in STATISTICS.items()},
        }
        if 0 < rows <= MOST_KEPT_ROWS:
            drawn = {name: values[name] for name in latents}
            each = log_likelihood(validated, drawn, batch_ndims=2)
            groups["log_likelihood"] = {k: v for k, v in each.items() if all(sites[k].shape)}
        groups = jax.tree.map(np.asarray, groups)
    require_indexes_in_range(call, {name: groups["posterior"][name][0, -1] for name in latents})
    stats = groups["sample_stats"]
    stats["lp"] = -stats["lp"]
    stats["tree_depth"] = np.log2(np.maximum(stats["n_steps"], 1)).astype(int) + 1
    groups["posterior"] = {name: groups["posterior"][name] for name in (*latents, *values)}
    dims = {name: list(axes) for name, axes in axes_of(latents).items()}
    tree = from_dict(groups, dims=dims, check_conventions=False)
    tree["posterior"].attrs["inference_library"] = "numpyro"
    return tree


def _require_moving(state: Any) -> None:
    """Compiled chains cannot raise, so one that found no valid start stays there, and diverges."""
    numbers = jax.tree.leaves((state.potential_energy, state.z_grad))
    if not all(np.isfinite(x).all() for x in numbers):
        raise DataError(
            "A chain found no start at which the log density and its gradient are finite. Look for "
            "a missing value, or one outside its site's support. If the data bound a latent, give "
            "its prior that bound."
        )
