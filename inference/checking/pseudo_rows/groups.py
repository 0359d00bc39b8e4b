"""Pseudo-rows of the models that take ``by=``. Groups are independent, so a subset can stand in."""

from typing import TypeVar

import numpy as np

from conjugant.core.types import Array, Levels
from conjugant.inference.checking.pseudo_rows.base import (
    Surrogate,
    representative,
    rows_with,
    surrogate,
)
from conjugant.inference.conjugate.dirichlet import lump
from conjugant.inference.posteriors.die import DiePosterior
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.posteriors.ttest import TTestPosterior
from conjugant.inference.statistics.counts import Counts
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.totals import Totals
from conjugant.models.counted import CountedRows
from conjugant.models.die import Die, Rolls
from conjugant.models.measurements import Measurements
from conjugant.reading.graph import unused

G = TypeVar("G", bound=GroupedPosterior)


def _some_groups(post: G, most: int, rng: np.random.Generator) -> tuple[G, str]:
    """The posterior of groups with about ``most`` parameters in all, and words that say so."""
    if post.groups is None or (size := post._labelled.size) <= most:
        return post, ""
    total = len(post.groups)
    chosen = representative(post.sizes, most * total // size, rng)
    note = f"{len(chosen):,} of {total:,} groups, with the smallest and largest"
    return post.of_groups(chosen), note if len(chosen) < total else ""


def _codes(groups: Levels | None, each: int) -> Array | None:
    """The group of each pseudo-row, where a group has ``each`` in a row."""
    return None if groups is None else np.repeat(np.arange(len(groups)), each)


def counted_rows(stats: Totals) -> CountedRows:
    """Two weighted rows for each group, with counts of 1 and of 0, that have these totals."""
    count, exposure = np.atleast_1d(stats.count, stats.exposure)
    each = np.divide(exposure, count, out=np.ones(len(count)), where=count > exposure)
    weights = np.column_stack([count, np.maximum(exposure - count, 0)]).ravel()
    exposures = np.column_stack([each, np.ones(len(each))]).ravel()
    counts = np.tile([1.0, 0.0], len(count))
    return CountedRows(counts, exposures, weights, _codes(stats.groups, 2), stats.groups)


def measured_rows(stats: Moments) -> Measurements:
    y, weights, precisions = rows_with(stats)
    return Measurements(
        y.ravel(), weights.ravel(), _codes(stats.groups, 2), stats.groups, precisions
    )


@surrogate.register
def _grouped(post: GroupedPosterior, most: int, rng: np.random.Generator) -> Surrogate | None:
    part, coverage = _some_groups(post, most, rng)
    if isinstance(part.stats, Totals):
        return Surrogate(part.model.program(counted_rows(part.stats)), part._labelled, coverage)
    if isinstance(part.stats, Moments):
        return Surrogate(part.model.program(measured_rows(part.stats)), part._labelled, coverage)
    return None


def some_faces(
    faces: Levels, counts: Array, most: int, rng: np.random.Generator
) -> tuple[Array, Levels]:
    """The positions to keep for :func:`lump` to leave about ``most`` cells, and their labels."""
    if len(faces) <= max(most, 3):
        return np.arange(len(faces)), faces
    kept = representative(counts, most - 1, rng)
    labels = [faces[k] for k in kept]
    return kept, (*labels, unused("others", set(map(str, labels))))


@surrogate.register
def _die(post: DiePosterior, most: int, rng: np.random.Generator) -> Surrogate:
    """A row for each face, weighted by its count. A wide die has most of its faces lumped."""
    alpha, (part, note) = post.prior.alpha, _some_groups(post, most, rng)
    notes, totals = [note], part.stats.values.reshape(-1, len(alpha)).sum(axis=0)
    kept, faces = some_faces(post.faces, totals, most // np.size(part.sizes), rng)
    if len(kept) < len(alpha):
        notes.append(
            f"{len(kept):,} of {len(alpha):,} faces, with the rarest and commonest, "
            "and the sum of the others"
        )
        counts = Counts(lump(part.stats.values, kept), part.stats.axes | {"rolls": faces})
        part = DiePosterior(Die(lump(alpha, kept), faces), counts)
    weights, group = part.stats.values.ravel(), _codes(part.groups, len(faces))
    rolls = Rolls(np.arange(len(weights)) % len(faces), weights, faces, group, part.groups)
    return Surrogate(part.model.program(rolls), part._labelled, "; ".join(filter(None, notes)))


@surrogate.register
def _t_test(post: TTestPosterior, most: int, rng: np.random.Generator) -> Surrogate:
    return Surrogate(post.model.program(measured_rows(post.stats)), post._labelled)
