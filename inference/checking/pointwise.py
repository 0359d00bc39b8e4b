"""A program at each of many draws: its log prior, each observation's log density, and new data."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro  # before its submodules: see conjugant/core/lazy.py
from numpyro.primitives import Message

from conjugant.core.types import Array, Sites
from conjugant.inference.checking.compiled import Closure, compile_once, tracing
from conjugant.models.base import ROW, Program

#: The name of the log likelihood of a row that has several observed sites.
WHOLE_ROW = "observed"


class Pointwise(NamedTuple):
    """The groups of ArviZ's tree. All but ``observed_data`` have a first axis of draws."""

    log_prior: Sites
    log_likelihood: Sites
    posterior_predictive: Sites
    observed_data: Sites


def pointwise(program: Program, draws: Sites, rng: np.random.Generator | None) -> Pointwise:
    """For draws (n, ...), and a program whose rows have weight 1. New data need ``rng``."""
    n = len(next(iter(draws.values())))
    keys = None if rng is None else rng.integers(2**32, size=(n, 2), dtype=np.uint32)
    if isinstance(program, Closure):
        with jax.enable_x64(True), tracing:
            found, _ = _at_draws(program.function, draws, keys, False)
            return _without_masked(jax.tree.map(np.asarray, found))
    # Rows are padded to one of a few sizes, so that other data can share the compiled code.
    rows = len(program)
    padded = program.window(0, max(32, 2 ** (rows - 1).bit_length()))
    (prior, *by_row), masked = _compiled(padded, draws, keys)
    likelihood, new = ({site: x[:, :rows] for site, x in group.items()} for group in by_row[:2])
    observed = {site: x[:rows] for site, x in by_row[2].items()}
    for site, gaps in masked.items() if WHOLE_ROW in likelihood else ():
        if gaps[:rows].any():  # a row of several sites may lack some of them
            for group in (group for group in (new, observed) if site in group):
                group[site] = np.where(gaps[:rows], np.nan, group[site])
    return Pointwise(prior, likelihood, new, observed)


def one_row_each(program: Program) -> Program:
    """The program in which a row of weight k is k rows of weight 1."""
    row = np.repeat(np.arange(len(program)), program.rows["weights"].astype(int))
    rows = {name: x if x is None else x[row] for name, x in program.rows.items()}
    return replace(program, rows=rows | {"weights": np.ones(len(row))})


def _without_masked(found: Pointwise) -> Pointwise:
    """An entry that is masked out is no observation. Its site is flattened, without it."""
    prior, likelihood, new, observed = map(dict, found)
    for site, logs in found.log_likelihood.items():
        if not (kept := logs.any(axis=0)).all():
            likelihood[site] = logs[:, kept]
            if site in observed and observed[site].shape[: kept.ndim] == kept.shape:
                observed[site] = observed[site][kept]
                new |= {site: new[site][:, kept]} if site in new else {}
    return Pointwise(prior, likelihood, new, observed)


@compile_once()
def _compiled(
    model: Callable[[], None], draws: Sites, keys: Array | None
) -> tuple[Pointwise, Sites]:
    return _at_draws(model, draws, keys, True)


def _at_draws(
    model: Callable[..., None], draws: Sites, keys: Array | None, by_row: bool
) -> tuple[Pointwise, Sites]:
    """The groups, and which observations are masked out, and so have a log density of 0.

    With ``by_row``, the data are the sites in the plate of rows. Else, the observed sites.
    """

    def sites_at(point: dict[str, jax.Array]) -> dict[str, Message]:
        trace = numpyro.handlers.trace(numpyro.handlers.substitute(model, point)).get_trace()
        return {name: site for name, site in trace.items() if site["type"] == "sample"}

    def is_data(site: Message) -> bool:
        in_rows = any(plate.name == ROW for plate in site["cond_indep_stack"])
        return in_rows if by_row else site["is_observed"]

    def with_values(sites: dict[str, Message]) -> dict[str, Message]:
        """The observations. A factor is a term of the likelihood that has no value."""
        return {k: site for k, site in sites.items() if is_data(site) and jnp.size(site["value"])}

    def at(point_and_key: tuple[dict[str, jax.Array], jax.Array | None]) -> tuple[dict, dict, dict]:
        point, key = point_and_key
        prior: dict[str, jax.Array] = {}
        likelihood = {}
        for name, site in (sites := sites_at(point)).items():
            log = site["fn"].log_prob(site["value"])
            log = log if site["scale"] is None else log * site["scale"]
            if is_data(site):
                likelihood[name] = log.reshape(len(log), -1).sum(axis=1) if by_row else log
            else:  # the factor "rate_prior" is the density of the site "rate"
                own = name.removesuffix("_prior") if site["is_observed"] else name
                prior[own] = prior.get(own, 0) + log.sum()
        if by_row and len(likelihood) > 1:
            likelihood = {WHOLE_ROW: sum(likelihood.values())}
        new = {}
        for i, (name, site) in enumerate(with_values(sites).items() if key is not None else ()):
            new[name] = _replicate(site, jax.random.fold_in(key, i))  # type: ignore[arg-type]
        return prior, likelihood, new

    first = with_values(sites_at({site: x[0] for site, x in draws.items()}))
    observed = {name: _observed(site) for name, site in first.items()}
    masked = {name: site["fn"].log_prob(site["value"]) == 0 for name, site in first.items()}
    return Pointwise(*jax.lax.map(at, (draws, keys)), observed), masked  # type: ignore[call-arg]


def _replicate(site: Message, key: jax.Array) -> jax.Array:
    """A new value for each entry that is observed."""
    law, shape = site["fn"], jnp.shape(site["value"])
    batch = jnp.broadcast_shapes(law.batch_shape, shape[: len(shape) - law.event_dim])
    return law.expand(batch).sample(key)


def _observed(site: Message) -> jax.Array:
    """The value of a site, as whole numbers if it is discrete: ArviZ's plots go by the type."""
    return jnp.asarray(site["value"], int if site["fn"].is_discrete else float)
