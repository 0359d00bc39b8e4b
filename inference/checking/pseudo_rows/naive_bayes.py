"""A few weighted rows on which NUTS samples naive Bayes, or a marginal of it."""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.checking.pseudo_rows.base import (
    Surrogate,
    representative,
    surrogate,
)
from conjugant.inference.conjugate.dirichlet import Dirichlet, lump
from conjugant.inference.conjugate.family import Independent
from conjugant.inference.labelling import Labelled
from conjugant.inference.posteriors.naive_bayes.features import Features
from conjugant.inference.posteriors.naive_bayes.multinomial import OTHERS
from conjugant.inference.posteriors.naive_bayes.posterior import NaiveBayesPosterior, feature_axes
from conjugant.models.base import Program
from conjugant.models.features import Part
from conjugant.models.naive_bayes import naive_bayes


@surrogate.register
def _naive_bayes(post: NaiveBayesPosterior, most: int, rng: np.random.Generator) -> Surrogate:
    """Given the labels, classes and blocks are independent, so any subset has its own posterior.

    The classes left out become one cell of π, as the words left out become one cell of θ.
    """
    post._require_classes()
    blocks, stats, class_alpha = post.blocks, post.stats, post.model.class_alpha
    total, width = len(stats.classes), sum(block.table.width for block in blocks)
    kept, covered = np.arange(total), width
    if total * (1 + sum(block.table.width * len(block.sites) for block in blocks)) > most:
        kept = representative(stats.sizes, max(isqrt(most), most // (2 * width + 1)), rng)
        blocks, covered = _subsets(blocks, most // len(kept) - 1, rng)
        blocks = [replace(b, table=b.table.each(lambda a: a[kept])) for b in blocks]
    classes = tuple(stats.classes[c] for c in kept)
    sizes, prior, axis = stats.sizes, np.full(total, class_alpha), {"class": classes}
    if len(kept) < total:
        sizes, prior = lump(sizes, kept), lump(prior, kept)
        axis = {"lumped_class": (*classes, OTHERS)}

    pseudo = [block.pseudo_rows() for block in blocks]
    copies = max((len(X) for X, _ in pseudo), default=1)

    def stacked(values: Array) -> Array:
        padding = [(0, copies - len(values)), (0, len(sizes) - len(kept)), (0, 0)]
        return np.pad(values, padding[: values.ndim]).reshape(-1, *values.shape[2:])

    rows = {"labels": np.tile(np.arange(len(sizes)), copies)}
    rows["weights"] = np.tile(sizes / copies, copies)
    for i, (X, weights) in enumerate(pseudo):
        rows |= {f"X{i}": stacked(X), f"weights{i}": stacked(weights)}
    parts = [Part(b.table.kind, b.names, b.table.values.shape, b.prior) for b in blocks]
    family = Independent(
        (Dirichlet("pi", prior).update(sizes).posterior, *(b.family for b in blocks))
    )
    shares = (len(kept), total, "classes"), (covered, width, "features")
    coverage = " and ".join(f"{k:,} of {n:,} {what}" for k, n, what in shares if k < n)
    return Surrogate(
        Program(naive_bayes, rows, {"class_alpha": prior, "parts": parts}),
        Labelled(family, {"pi": {**axis}, **feature_axes(blocks, classes)}),
        coverage and f"{coverage}, with the rarest and commonest",
    )


def _subsets(
    blocks: Sequence[Features], most: int, rng: np.random.Generator
) -> tuple[list[Features], int]:
    """Blocks with about ``most`` parameters a class in all, and the number of their features."""
    widths = np.array([block.table.width for block in blocks])
    picked = sorted(representative(widths, most // 3, rng), key=lambda i: widths[i])
    subsets, covered = {}, 0
    for done, i in enumerate(picked):  # narrow blocks first, which leave room for the wide
        block, table = blocks[i], blocks[i].table
        share = most // (len(picked) - done) // len(block.sites)
        counts = (table.seen if table.kind == "gaussian" else table.values).sum(axis=0)
        room = share - 1 if table.width > share else share  # the others may need a cell
        chosen = representative(counts, room, rng)
        subsets[i], covered = block.subset(chosen), covered + len(chosen)
        most -= subsets[i].table.width * len(block.sites)
    return [subsets[i] for i in sorted(subsets)], covered
