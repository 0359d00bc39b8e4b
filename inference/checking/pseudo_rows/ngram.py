"""A small marginal of a language model's posterior, for NUTS.

Contexts are independent, so any subset of them keeps its posterior. Sums of a Dirichlet's cells
are Dirichlet in the summed concentrations, so words can be lumped. They must be: a cell whose
concentration is far below 1 has a tail in which NUTS diverges.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.checking.pseudo_rows.base import (
    Surrogate,
    on_raw_rows,
    representative,
    surrogate,
)
from conjugant.inference.conjugate.dirichlet import Dirichlet
from conjugant.inference.conjugate.family import Update
from conjugant.inference.labelling import Axes, Labelled
from conjugant.inference.posteriors.ngram.posterior import SMALL_TABLE, NGramPosterior
from conjugant.models.base import Program
from conjugant.models.ngram import Text, bind, ngram
from conjugant.models.smoothing.prior import Smoothing

#: The rest comes first: it can be nearly empty, and floats resolve a share near 0, not near 1.
CELLS = "rest", "1st", "2nd", "3rd"
#: There are fewer cells if one would otherwise have less concentration than this.
LEAST_CONCENTRATION = 0.5


def cell_starts(concentrations: Array, cells: int) -> Array:
    """Where each cell starts among falling concentrations: it takes words until it holds 1."""
    cumulative, starts = np.cumsum(concentrations), [0]
    for left in range(cells, 1, -1):
        used = cumulative[starts[-1] - 1] if starts[-1] else 0.0
        end = cumulative.searchsorted(used + min(1, (cumulative[-1] - used) / left)) + 1
        starts.append(min(max(int(end), starts[-1] + 1), len(concentrations) - left + 1))
    return np.array(starts)


@dataclass(frozen=True, eq=False)
class Lumps:
    """Some contexts, each with its likeliest words in cells of their own and the rest in one.

    Attributes
    ----------
    contexts
        The sorted keys (contexts,).
    cell
        (contexts, outcomes): where each word goes.
    prior, counts
        (contexts, cells).
    """

    smoothing: Smoothing
    contexts: Array
    labels: list[str]
    cell: Array
    prior: Array
    counts: Array

    @classmethod
    def of(cls, smoothing: Smoothing, most: int, rng: np.random.Generator) -> Self:
        top = smoothing.top
        keys = top.contexts[representative(top.totals, most // len(CELLS), rng)]
        if not len(keys):  # no data: the start of a sentence
            keys = top.layout.contexts(top.layout.pack([np.zeros(1, int)] * top.layout.width))
        contexts = smoothing.codes_of(keys)
        for cells in range(min(len(CELLS), smoothing.size), 1, -1):
            rows = [_lump(smoothing, context, cells) for context in contexts]
            labels, *arrays = zip(*rows, strict=True)
            lumps = cls(smoothing, keys, list(labels), *map(np.array, arrays))
            if lumps.family.alpha.min() >= LEAST_CONCENTRATION:
                break
        return lumps

    @property
    def update(self) -> Update[Dirichlet]:
        return Dirichlet("theta", self.prior).update(self.counts)

    @property
    def family(self) -> Dirichlet:
        return self.update.posterior

    def surrogate(self) -> Surrogate:
        size, cells = self.prior.shape
        axes: Axes = {"theta": {"context": self.labels, "cell": CELLS[:cells]}}
        seen = len(self.smoothing.top.contexts)
        which = f"{size:,} of {seen:,} contexts, with the rarest and commonest"
        if size >= seen:
            which = "every context that occurred" if seen else "the start of a sentence"
        coverage = f"{which}, and the {self.smoothing.size:,} outcomes lumped into {cells} cells"
        target = Labelled(self.family, axes)
        return Surrogate(on_counts(self.prior, self.counts), target, coverage)

    def program(self, gram: list[Array], weights: Array) -> Program:
        """The program on those n-grams, given as columns of codes, that have these contexts."""
        keys = self.smoothing.top.layout.contexts(self.smoothing.top.layout.pack(gram))
        row = self.contexts[:-1].searchsorted(keys)
        ours = self.contexts[row] == keys
        words = self.cell[row[ours], gram[-1][ours]].astype(int)
        rows = {"contexts": row[ours], "words": words, "weights": weights[ours]}
        return Program(ngram, rows, {"alpha": self.prior})


@surrogate.register
def _ngram(post: NGramPosterior, most: int, rng: np.random.Generator) -> Surrogate:
    if post.smoothing.cells <= most and post.family.alpha.min() >= LEAST_CONCENTRATION:
        return Surrogate(on_counts(*post.smoothing.table()), post._labelled)
    return Lumps.of(post.smoothing, most, rng).surrogate()


@on_raw_rows.register
def _on_words(
    post: NGramPosterior, rows: Text, most: int, rng: np.random.Generator
) -> tuple[Program, Dirichlet, float]:
    grams = rows.grams(post.smoothing)
    if post.smoothing.cells <= SMALL_TABLE:
        return bind(post.smoothing, *grams), post.family, post.log_marginal()
    lumps = Lumps.of(post.smoothing, most, rng)
    return lumps.program(*grams), lumps.family, lumps.update.log_evidence.sum()


def on_counts(prior: Array, counts: Array) -> Program:
    """The program on one row for each cell, weighted by its count."""
    contexts, words = np.indices(counts.shape).reshape(2, -1)
    rows = {"contexts": contexts, "words": words, "weights": counts.reshape(-1)}
    return Program(ngram, rows, {"alpha": prior})


def _lump(smoothing: Smoothing, context: list[int], cells: int) -> tuple[str, Array, Array, Array]:
    prior, counts = smoothing.row(context)
    ranked = np.argsort(-(prior + counts), kind="stable")
    starts = cell_starts((prior + counts)[ranked], cells)
    cell = np.empty(smoothing.size, np.int8)
    cell[ranked] = np.repeat(
        np.arange(1, cells + 1) % cells, np.diff(starts, append=smoothing.size)
    )
    names = (
        smoothing.outcomes[ranked[start]] + (f" +{size - 1}" if size > 1 else "")
        for start, size in zip(starts, np.diff(starts), strict=False)
    )
    label = f"{smoothing.label(context)} → {' | '.join(names)}"
    return label, cell, np.bincount(cell, prior), np.bincount(cell, counts)
