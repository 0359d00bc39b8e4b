"""The groups that ArviZ's workflow needs beside the posterior's draws."""

import math
import warnings
from typing import TYPE_CHECKING

import numpy as np

from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import arviz
from conjugant.core.limits import MOST_KEPT_CELLS, MOST_KEPT_ROWS
from conjugant.core.types import Data, Sites
from conjugant.inference.labelling import tree_names
from conjugant.inference.posterior import Posterior
from conjugant.models.base import Program

if TYPE_CHECKING:
    from xarray import DataTree

#: The most cells of the rows that are read, over all the draws.
MOST_READ_CELLS = 10**10
_BY_ROW = "observed_data, posterior_predictive and log_likelihood are left out"
WITHOUT_ROWS = f"{_BY_ROW}: they need the rows themselves, and draws of every parameter."


def tree_with_data(
    posterior: Posterior,
    draws: Sites,
    data: Data,
    options: dict[str, Data],
    rng: np.random.Generator,
) -> "DataTree":
    """The tree of ``to_arviz(data=...)``, for exact draws (chain, draw, ...)."""
    arguments = data if isinstance(data, tuple) else () if data is None else (data,)
    rows = posterior.read(*arguments, **options)
    _require_same_fit(posterior, rows, {site: x[0, :4] for site, x in draws.items()})
    tree = add_groups(posterior._labelled.tree(draws), posterior, rows, draws, rng)
    if "prior" in tree and "group" in tree["prior"].dims:
        for name in ("prior", "posterior"):  # plot_prior_posterior makes an axis named "group"
            tree[name] = tree[name].to_dataset().rename(group="group_")
    if "left_out" in tree.attrs:
        warnings.warn(tree.attrs["left_out"], stacklevel=3)
    return tree


def add_groups(
    tree: "DataTree",
    posterior: Posterior,
    rows: object,
    draws: Sites,
    rng: np.random.Generator | None,
) -> "DataTree":
    """``tree`` with the groups that ``rows`` give. With no ``rng``, those that need no new draws.

    Whatever is too large is left out, and the attribute ``left_out`` says why.
    """
    shape = next(iter(draws.values())).shape[:2]
    n, program = math.prod(shape), posterior.model.program(rows)
    if rng is not None and not posterior.improper_in():
        prior = posterior._prior_draws(n, rng)
        prior = {site: x.reshape(shape + x.shape[1:]) for site, x in prior.items()}
        tree["prior"] = posterior._labelled.tree(prior)["posterior"]
    summarised = getattr(rows, "summarised", False)
    if left_out := WITHOUT_ROWS if summarised else _too_large(program, posterior.n, n):
        tree.attrs["left_out"] = left_out
        if rng is None or not program.rows:
            return tree
        program = program.window(0, 1)  # the log prior needs no rows

    from conjugant.inference.checking.pointwise import one_row_each, pointwise

    program = one_row_each(program) if program.rows and not left_out else program
    flat = {site: x.reshape(n, *x.shape[2:]) for site, x in draws.items()}
    groups = pointwise(program, flat, None if left_out else rng)._asdict()
    groups["log_prior"] = _without_ties(groups["log_prior"])
    no_rows = left_out or not posterior.n
    for name, group in groups.items():
        if group and (name == "log_prior" or not no_rows):
            tree[name] = _dataset(group, () if name == "observed_data" else shape, name, program)
    return tree


def _too_large(program: Program, observations: float, draws: int) -> str:
    """A sentence on why the groups that have an entry for each observation are left out."""
    cells = 0.0
    if program.rows:
        weights = program.rows["weights"]
        if np.any(weights % 1):
            return f"{_BY_ROW}, since a row of fractional weight is no whole observation."
        observations = weights.sum()
        width = sum(math.prod(x.shape[1:]) for x in program.rows.values() if x is not None)
        cells = observations * width
    if observations > max(MOST_KEPT_ROWS, MOST_KEPT_CELLS // draws):
        return (
            f"{_BY_ROW}: {observations:,.0f} observations in each of {draws:,} draws are over the "
            f"limit of {MOST_KEPT_CELLS:,} values. Ask for fewer draws."
        )
    if cells * draws > MOST_READ_CELLS:
        return f"{_BY_ROW}: the rows are too wide for {draws:,} draws. Ask for fewer draws."
    return ""


def _without_ties(log_prior: Sites) -> Sites:
    """ArviZ's power-scaling fails on the equal values of a flat prior, whose sensitivity is 0.

    So that it gives that answer, they are moved apart by about 10⁻⁹.
    """
    if not log_prior or np.ptp(total := sum(log_prior.values())) > 1e-9:
        return log_prior
    site, apart = next(iter(log_prior)), np.random.default_rng(0).normal(0, 1e-9, np.shape(total))
    return log_prior | {site: log_prior[site] + apart}


def _dataset(group: Sites, sample: tuple[int, ...], name: str, program: Program) -> Data:
    """Arrays whose first axis is split into the ``sample`` axes, chain and draw, if it has them."""
    arrays = {k: x.reshape(sample + x.shape[1:]) if sample else x for k, x in group.items()}
    arrays = tree_names(arrays)
    by_row = program.rows and name != "log_prior"
    return arviz("base").dict_to_dataset(
        arrays,
        dims={site: ["observation"] for site in arrays} if by_row else None,
        sample_dims=["chain", "draw"] if sample else [],
        check_conventions=False,
    )


def _require_same_fit(posterior: Posterior, rows: object, points: Sites) -> None:
    """Refuse rows that give another posterior: their log likelihood would mislead ``loo``."""
    again = type(posterior)(posterior.model, posterior.statistics(posterior.model, rows))
    try:
        same = (
            math.isclose(again.n, posterior.n)
            and again._labelled.labels() == posterior._labelled.labels()
            and np.allclose(
                again.family.log_prob(points), posterior.family.log_prob(points), 1e-7, 1e-4
            )
        )
    except ImproperPosteriorError:
        same = False
    if not same:
        raise DataError(
            f"These data ({again.n:,.12g} observations) are not those of the fit "
            f"({posterior.n:,.12g}). Pass all of its arguments again, as in to_arviz(data=frame), "
            "to_arviz(data=(X, y)) or to_arviz(data=y, by=groups). For other data, use score()."
        )
