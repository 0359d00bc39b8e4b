"""NumPyro's NUTS as it comes, in float64, for any program."""

import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, HMCGibbs
from numpyro.infer.hmc import HMCState
from numpyro.infer.mcmc import MCMCKernel

from conjugant.core.arguments import whole
from conjugant.core.errors import DataError
from conjugant.core.lazy import arviz
from conjugant.core.limits import MOST_KEPT_ROWS, require_room
from conjugant.core.types import Seed, Sites, Tensor
from conjugant.inference.labelling import Axes, tree_names
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.gibbs import discrete_ranges, gibbs_step
from conjugant.inference.programs.indexes import log_density, require_indexes_in_range
from conjugant.inference.programs.survey import axes_of, bind, in_float64, needing_gradients, unwrap

if TYPE_CHECKING:
    from xarray import DataTree

TARGET_ACCEPT = 0.85
#: ArviZ's name for each of the sampler's statistics, and NumPyro's.
STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "potential_energy",
    "acceptance_rate": "accept_prob",
    "n_steps": "num_steps",
    "step_size": "adapt_state.step_size",
}
_NO_START = (
    "A chain found no start at which the log density and its gradient are finite. Look for a "
    "missing value, or one outside its site's support. If the data bound a latent, give its prior "
    "that bound."
)


def sample_program(call: Call, *, seed: Seed, chains: int, draws: int, warmup: int) -> "DataTree":
    """Draws of a function's latent and deterministic sites, as an ArviZ DataTree.

    NUTS cannot move a discrete latent. One with finitely many values gets a Gibbs step between
    the steps of NUTS. Any other, such as an unobserved Poisson count, raises a DataError.
    """
    chains, draws = whole(chains, "chains", 1), whole(draws, "draws", 1)
    warmup = whole(warmup, "warmup", 1)
    call, sites = bind(call)
    latents = {name: site for name, site in sites.items() if not site.observed}
    discrete = discrete_ranges(call, latents)
    if all(site.discrete for site in latents.values()):
        raise DataError("The program has no continuous latent site, so NUTS has nothing to sample.")
    size = sum(math.prod(site.shape) for site in latents.values())
    require_room(chains * draws * size, "The draws", "Ask for fewer")

    validated = partial(call.in_jax, validate=True)  # so data outside a support stop the sampler
    kernel: MCMCKernel = NUTS(validated, target_accept_prob=TARGET_ACCEPT)
    if discrete:
        plain = handlers.infer_config(validated, lambda _: {"enumerate": None})
        step = partial(gibbs_step, validated, list(latents), discrete)
        kernel = HMCGibbs(NUTS(plain, target_accept_prob=TARGET_ACCEPT), step, list(discrete))
    prefix = "hmc_state." if discrete else ""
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
    with in_float64(), needing_gradients(), _needing_a_start():
        mcmc.run(jax.numpy.asarray(key), extra_fields=[prefix + f for f in STATISTICS.values()])
        _require_moving(mcmc.last_state.hmc_state if discrete else mcmc.last_state)
        values, extra = jax.tree.map(
            np.asarray, (mcmc.get_samples(True), mcmc.get_extra_fields(True))
        )
    drawn = {name: values[name] for name in latents}
    require_indexes_in_range(call, {name: x[0, -1] for name, x in drawn.items()}, True)
    stats = {name: extra[prefix + field] for name, field in STATISTICS.items()}
    stats["lp"] = -stats["lp"]
    stats["tree_depth"] = np.log2(np.maximum(stats["n_steps"], 1)).astype(int) + 1
    groups = {"posterior": drawn | values, "sample_stats": stats}
    if 0 < rows <= MOST_KEPT_ROWS:
        groups["log_likelihood"] = _log_likelihood(validated, drawn)
    return _tree(groups, axes_of(latents, taken=values))


def _log_likelihood(call: Callable[[], None], draws: Sites) -> Sites:
    """Each observation's term of the log density, for draws (chain, draw, ...).

    An entry that is masked out is no observation. A site that has any is flattened, without them.
    """

    def terms(point: dict[str, jax.Array]) -> dict[str, tuple[Tensor, jax.Array]]:
        found = {}
        for name, site in handlers.trace(handlers.substitute(call, point)).get_trace().items():
            if site["type"] == "sample" and site["is_observed"] and jnp.size(site["value"]):
                logs, (base, masks) = log_density(site), unwrap(site["fn"])
                counts = jnp.full(jnp.shape(logs), site["scale"] is None or site["scale"] > 0)
                for mask, axes in masks:
                    if axes == site["fn"].event_dim - base.event_dim:  # it masks whole events
                        counts &= mask
                found[name] = logs, counts
        return found

    with in_float64():
        each = jax.tree.map(np.asarray, jax.lax.map(partial(jax.lax.map, terms), draws))
    kept = {name: counts.any(axis=(0, 1)) for name, (_, counts) in each.items()}
    return {
        name: logs if kept[name].all() else logs[:, :, kept[name]]
        for name, (logs, _) in each.items()
        if kept[name].any()
    }


def _tree(groups: dict[str, Sites], axes: Axes) -> "DataTree":
    """The groups as a tree. Only the posterior has the ``axes``, whatever its sites are named."""
    for name in (name for group in groups.values() for name in group):
        if name in ("chain", "draw"):
            raise DataError(f"A site is named {name!r}, as an axis of the draws is: rename it.")
    base = arviz("base")
    dims = tree_names({name: list(tree_names(own)) for name, own in axes.items()})
    tree = base.from_dict(
        {"posterior": tree_names(groups["posterior"])}, dims=dims, check_conventions=False
    )
    others = {
        name: tree_names(group) for name, group in groups.items() if name != "posterior" and group
    }
    tree.update(base.from_dict(others, check_conventions=False).children)
    tree["posterior"].attrs["inference_library"] = "numpyro"
    return tree


@contextmanager
def _needing_a_start() -> Iterator[None]:
    """A single chain starts before it is compiled, so NumPyro itself finds the bad values."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Out-of-support")
        try:
            yield
        except (RuntimeError, ValueError) as error:
            if re.search("valid initial parameters|got invalid", str(error)):
                raise DataError(_NO_START) from error
            raise


def _require_moving(state: HMCState) -> None:
    """Compiled chains cannot raise, so one that found no valid start stays there, and diverges."""
    numbers = jax.tree.leaves((state.potential_energy, state.z_grad))
    if not all(np.isfinite(x).all() for x in numbers):
        raise DataError(_NO_START)
