"""Pseudo-rows of a mixed model: a few for each cell of its groups."""

from dataclasses import dataclass, field, replace

import numpy as np

from conjugant.inference.checking.pseudo_rows.base import Surrogate, representative, surrogate
from conjugant.inference.conjugate.effects.integrand import Integrand
from conjugant.inference.labelling import Labelled
from conjugant.inference.posteriors.mixed.posterior import MixedPosterior
from conjugant.inference.posteriors.mixed.statistics import MixedStatistics
from conjugant.inference.statistics.cells import Cells
from conjugant.models.base import Program
from conjugant.reading.formula.bars import GroupedRows
from conjugant.reading.formula.design import Matrices


@dataclass(frozen=True)
class MixedProgram(Program):
    """With the integrand from which the sampler takes its coordinates."""

    integrand: Integrand = field(kw_only=True)


@surrogate.register
def _mixed(post: MixedPosterior, most: int, rng: np.random.Generator) -> Surrogate:
    part, coverage = _some_groups(post, most, rng)
    program = part.model.program(_rows_with(part.stats, part.stats.cells))
    program = MixedProgram(
        program.function, program.rows, program.settings, integrand=part._integrand
    )
    # Past three variances there is no closed form, and cj.nuts needs only the axes.
    target = part._labelled if part._is_integrable else Labelled(part.prior, part.axes)
    return Surrogate(program, target, coverage)


def _rows_with(stats: MixedStatistics, cells: Cells) -> GroupedRows:
    """Rows that have these cells: each cell's mean, plus and minus each other row of its factor.

    The rows within the cells go to the largest cell.
    """
    (count, k, width), first = cells.top.shape, cells.top[:, 0, :1]
    n, mean = first[:, 0] ** 2, cells.top[:, 0, 1:] / np.where(first > 0, first, 1)
    within = np.pad(cells.within, ((0, 0), (k - 1, 0)))
    steps = np.vstack([cells.top[:, 1:, 1:].reshape(-1, width - 1), within])
    cell = np.append(np.arange(count).repeat(k - 1), np.full(len(within), n.argmax()))
    steps, cell = steps[steps.any(axis=1)], cell[steps.any(axis=1)]
    alone = np.setdiff1d(np.arange(count), cell)
    steps, cell = np.vstack([steps, -steps, 0 * mean[alone]]), np.concatenate([cell, cell, alone])
    weights = (n / np.bincount(cell))[cell]
    rows = mean[cell] + steps / np.sqrt(2 * np.where(weights > 0, weights, 1))[:, None]
    fixed = Matrices(rows[:, k - 1 : -1], rows[:, -1], weights, stats.fixed.names, stats.encoding)  # type: ignore[arg-type]
    if stats.fixed.moments.precisions is not None:  # each row gets their mean
        precisions = np.full(len(weights), stats.mean_precision)
        fixed = fixed._replace(weights=weights / precisions, precisions=precisions)
    codes = dict(zip(cells.levels, cells.codes[cell].T, strict=True))
    return GroupedRows(fixed, rows[:, : k - 1], codes, cells.levels, stats.groupings)


def _some_groups(
    post: MixedPosterior, most: int, rng: np.random.Generator
) -> tuple[MixedPosterior, str]:
    """The same model of fewer groups, with about ``most`` effects, and words that say so.

    All that the whole says of the slopes goes within those groups, so that none is left open.
    """
    integrand, stats, cells = post._integrand, post.stats, post.stats.cells
    factors, sizes = integrand.system.factors, cells.top[:, 0, 0] ** 2 / stats.mean_precision
    if sum(factor.effects for factor in factors) <= most:
        return post, ""
    kept = sizes > 0
    for waiting, factor in reversed(list(enumerate(factors, 1))):
        counts = np.bincount(factor.group, sizes * kept)
        present, room = np.flatnonzero(counts), max(most // waiting // factor.covariance.k, 8)
        chosen = present[representative(counts[present], room, rng)]
        kept, most = kept & np.isin(factor.group, chosen), most - len(chosen) * factor.covariance.k
    used = [np.unique(column, return_inverse=True) for column in cells.codes[kept].T]
    levels = {
        name: tuple(labels[i] for i in found)
        for (name, labels), (found, _) in zip(cells.levels.items(), used, strict=True)
    }
    m, share = len(cells.within), max(sizes[kept].sum() - kept.sum(), 1) / post.n
    within = np.sqrt(share) * integrand.left(integrand.roots(integrand.guess[:1]))[0][0, -m:, -m:]
    codes = np.column_stack([codes for _, codes in used])
    some = replace(cells, levels=levels, codes=codes, top=cells.top[kept], within=within)
    part = MixedPosterior(post.model, post.statistics(post.model, _rows_with(stats, some)))
    parts = (
        f"{len(part.stats.sizes(g)):,} of {len(stats.sizes(g)):,} groups of {g.name}"
        for g in stats.groupings
    )
    return part, f"the same model fitted to {' and '.join(parts)}"
