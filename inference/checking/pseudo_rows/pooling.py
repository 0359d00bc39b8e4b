"""Pseudo-rows of pooled groups.

Every group informs the population, so none can be left out. Where they are too many to sample, the
values of most are integrated out, and their likelihood of μ and τ is a factor of the program.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Array, Tensor
from conjugant.inference.checking.pseudo_rows.base import Surrogate, representative, surrogate
from conjugant.inference.checking.pseudo_rows.groups import counted_rows
from conjugant.inference.labelling import Axes, Labelled
from conjugant.inference.posteriors.pooling.base import PooledPosterior
from conjugant.inference.posteriors.pooling.meta import MetaAnalysisPosterior
from conjugant.inference.statistics.estimates import StudyMoments
from conjugant.inference.statistics.totals import Totals
from conjugant.models.base import Program, ProgramFunction
from conjugant.models.meta_analysis import Estimates
from conjugant.models.narrow import log_peak


def _with_others(
    function: ProgramFunction,
    likelihood: Callable[..., Tensor],
    others: tuple[Tensor, ...],
    **arguments: object,
) -> None:
    with numpyro.handlers.trace() as sites:
        function(**arguments)
    numpyro.factor("others", likelihood(sites["mu"]["value"], sites["tau"]["value"], *others))


def _tally(counts: Array) -> Array:
    """The distinct counts above 0, and the copies of each."""
    return np.array(np.unique(counts[counts > 0], return_counts=True), dtype=float)


def _rising(a: Tensor, tally: Tensor) -> Tensor:
    """Σ log Γ(a + count) / Γ(a), up to a constant."""
    n, copies = tally
    return (log_peak(a) - log_peak(a + n) + a * jnp.log1p(n / a) + n * jnp.log(a + n)) @ copies


def _of_coins(mu: Tensor, tau: Tensor, heads: Tensor, tails: Tensor, flips: Tensor) -> Tensor:
    size = mu * (1 - mu) / tau**2 - 1
    return _rising(mu * size, heads) + _rising((1 - mu) * size, tails) - _rising(size, flips)


def _of_rates(mu: Tensor, tau: Tensor, tally: Tensor, counts: Tensor, exposure: Tensor) -> Tensor:
    a, b = (mu / tau) ** 2, mu / tau**2
    return _rising(a, tally) - (a + counts) @ jnp.log1p(exposure / b) - counts.sum() * jnp.log(b)


def _of_studies(mu: Tensor, tau: Tensor, y: Tensor, variance: Tensor) -> Tensor:
    return jnp.sum(dist.Normal(mu, jnp.sqrt(variance + tau**2)).log_prob(y))


def _study_rows(stats: StudyMoments) -> Estimates:
    """One row for each study that has an estimate."""
    at = np.flatnonzero(stats.precision)
    se = stats.precision[at] ** -0.5
    return Estimates(stats.estimate[at], se, np.ones(len(at)), at, stats.groups)


def _program(post: PooledPosterior, chosen: Array) -> Program:
    """The groups ``chosen``, under the prior that all the groups have."""
    if isinstance(post, MetaAnalysisPosterior):
        model = replace(post.model, tau_scale=post._population.scale)
        return model.program(_study_rows(post.stats.of_groups(chosen)))
    assert isinstance(post.stats, Totals)
    whole = post.model.program(counted_rows(post.stats))
    part = post.model.program(counted_rows(post.stats.of_groups(chosen)))
    return replace(part, settings=whole.settings | {"n_groups": len(chosen)})


def _likelihood(post: PooledPosterior, rest: Array) -> dict[str, object]:
    """That of the groups at the positions ``rest``, and its arguments."""
    stats = post.stats.of_groups(rest)
    if isinstance(stats, StudyMoments):
        rows = _study_rows(stats)
        return {"likelihood": _of_studies, "others": (rows.y, rows.se**2)}
    assert isinstance(stats, Totals)
    count, exposure = stats.count, stats.exposure
    if post.site == "rate":
        return {"likelihood": _of_rates, "others": (_tally(count), count, exposure)}
    return {
        "likelihood": _of_coins,
        "others": tuple(map(_tally, (count, exposure - count, exposure))),
    }


@surrogate.register
def _pooled(post: PooledPosterior, most: int, rng: np.random.Generator) -> Surrogate:
    family, groups = post.family, post.groups or ()
    chosen = representative(post.sizes, most - 2, rng)
    program = _program(post, chosen)
    if len(chosen) == len(groups):
        return Surrogate(program, post._labelled)
    others = _likelihood(post, np.delete(np.arange(len(groups)), chosen))
    settings = program.settings | others | {"function": program.function}
    axes: Axes = {**post.axes, post.site: {"group": [groups[i] for i in chosen]}}
    note = f"mu, tau, and {len(chosen):,} of {len(groups):,} groups, with the smallest and largest"
    target = Labelled(family.select(chosen), axes)
    return Surrogate(Program(_with_others, program.rows, settings), target, note)
