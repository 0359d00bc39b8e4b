"""The probability of each subset, and what is kept as the sweep passes: sums and the best few."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.selection.evidence import Evidence
from conjugant.inference.selection.sweep import Tree
from conjugant.inference.selection.terms import Subsets
from conjugant.inference.selection.thinning import MOST, Thinning

#: Whether each value of a byte has each of its bits.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")


class Weighed(NamedTuple):
    """Some subsets, with the k and u of each, and its log prior plus its log Bayes factor."""

    subsets: Array
    width: Array
    unexplained: Array
    log_weight: Array

    def take(self, at: Array) -> "Weighed":
        return Weighed(*(values[at] for values in self))


def _joined(parts: Iterable[Weighed]) -> Weighed:
    return Weighed(*map(np.concatenate, zip(*parts, strict=True)))


class Tally(NamedTuple):
    """The number of subsets, the log of their summed weights, each bit's share of it, the best."""

    subsets: int
    log_total: float
    inclusion: Array
    best: Weighed


def _tally(batches: Iterable[Weighed], most: int) -> Tally:
    """One pass over the subsets, which keeps the ``most`` heaviest in order.

    The weights are summed by the value of each of a subset's four bytes, and only then by bit.
    """
    count, peak, by_byte = 0, -np.inf, np.zeros((4, 256))
    best: list[Weighed] = []
    bar, held = -np.inf, 0
    for batch in batches:
        count += len(batch.subsets)
        # The sums are in units of the greatest weight so far.
        before, peak = peak, max(peak, batch.log_weight.max())
        weights = np.exp(batch.log_weight - peak)
        by_byte *= np.exp(before - peak)
        for sums, byte in zip(by_byte, batch.subsets.view(np.uint8).reshape(-1, 4).T, strict=True):
            sums += np.bincount(byte, weights, 256)
        if len(entrants := np.flatnonzero(batch.log_weight >= bar)):
            best.append(batch.take(entrants))
            held += len(entrants)
        if held > 2 * most:
            every = _joined(best)
            best = [every.take(np.argpartition(-every.log_weight, most)[:most])]
            bar, held = best[0].log_weight.min(), most
    every, total = _joined(best), by_byte[0].sum()
    ranked = every.take(np.lexsort([every.subsets, -every.log_weight])[:most])
    return Tally(
        count, peak + np.log(total), np.minimum(by_byte @ _BITS / total, 1).ravel(), ranked
    )


@dataclass(frozen=True, eq=False)
class Weigher:
    """p(subset | y) ∝ p(subset) · B. Each call that needs every subset sweeps the tree again."""

    subsets: Subsets
    tree: Tree
    evidence: Evidence

    def batches(self) -> Iterator[Weighed]:
        for leaves in self.tree.leaves():
            u = self.tree.unexplained(leaves)
            log_bayes_factor = self.evidence.log_bayes_factor(leaves.width, u)
            log_weight = log_bayes_factor + self.subsets.log_prior(leaves.subsets)
            yield Weighed(leaves.subsets, leaves.width, u, log_weight)

    @cached_property
    def tally(self) -> Tally:
        return _tally(self.batches(), MOST)

    def probability(self, log_weight: Array) -> Array:
        return np.exp(log_weight - self.tally.log_total)

    def best(self, n: int) -> Weighed:
        tally = self.tally if min(n, self.tally.subsets) <= MOST else _tally(self.batches(), n)
        return tally.best.take(np.arange(min(n, tally.subsets)))

    def thinned(self, most: int) -> tuple[Weighed, Array, float]:
        """At most ``most`` subsets that stand for all, their probabilities, and the error."""
        thin = Thinning(self.probability(self.tally.best.log_weight), most)
        kept, probabilities = [], []
        for batch in self.batches():
            at, new = thin(self.probability(batch.log_weight))
            if len(at):
                kept.append(batch.take(at))
                probabilities.append(new)
        return _joined(kept), np.concatenate(probabilities), thin.error
