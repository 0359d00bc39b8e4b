"""One order of a smoothed language model.

p(w | h) = (count(h, w) + αₕ p(w | h without its oldest word)) / (count(h) + αₕ)
αₕ = a × (distinct followers of h)ᵇ

An order that only centres the prior of a higher one also moves a discount from each count to αₕ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from conjugant.core.types import Array
from conjugant.reading.text.keys import KeyLayout, find, runs

#: Words as codes: a column for each position in many n-grams, or a number for each in one.
Codes: TypeAlias = Sequence[Array | int]


def blend(count: Array, total: Array, alpha: Array, centre: Array) -> Array:
    """The posterior mean of a Dirichlet with concentration ``alpha`` and mean ``centre``."""
    return (count + alpha * centre) / (total + alpha)


def concentration(followers: Array, a: float, b: float, discount: float) -> Array:
    """αₕ. A context that never occurred has the a of one follower."""
    return a * np.maximum(followers, 1) ** b + discount * followers


@dataclass(frozen=True, eq=False, repr=False)
class Level:
    """The sparse counts of one order, by context.

    Attributes
    ----------
    keys, counts
        (grams,), sorted by key.
    contexts, totals
        (contexts,): the sorted keys of the contexts that occurred, and their counts.
    starts
        (contexts + 1,): where each context's n-grams start.
    discount
        What each count has already given up to αₕ.
    fitted
        The level whose followers set αₕ, if it is not this one.
    """

    layout: KeyLayout
    keys: Array
    counts: Array
    contexts: Array
    totals: Array
    starts: Array
    a: float = 1.0
    b: float = 0.0
    discount: float = 0.0
    fitted: "Level | None" = None

    @classmethod
    def of(cls, layout: KeyLayout, keys: Array, counts: Array) -> Self:
        contexts = layout.contexts(keys)
        starts = runs(contexts)
        contexts = contexts[starts[:-1]]
        return cls(layout, keys, counts, contexts, np.add.reduceat(counts, starts[:-1]), starts)

    @cached_property
    def _cumulative(self) -> Array:
        return np.cumsum(self.counts)

    @cached_property
    def _masses(self) -> Array:
        """count(h) + αₕ, for each context that occurred."""
        contexts = self.layout.shorter.unpack(self.contexts)
        return self.totals + self.alpha(contexts, np.diff(self.starts))

    def count(self, gram: Codes) -> Array:
        """The count of each n-gram, given as columns of codes. Only the last ones are read."""
        if not len(self.keys):
            return np.zeros(np.shape(gram[-1]))
        at, found = find(self.keys, self.layout.pack(gram[-self.layout.width :]))
        return np.where(found, self.counts[at], 0.0)

    def context(self, context: Codes) -> tuple[Array, Array, Array]:
        """Each context's count, its number of distinct followers, and where those start."""
        if not len(self.keys):
            return np.array(0.0), np.array(0), np.array(0)
        at, found = self._find(context)
        start = self.starts[at]
        return self.totals[at] * found, (self.starts[at + 1] - start) * found, start

    def _find(self, context: Codes) -> tuple[Array, Array]:
        layout = self.layout.shorter
        return find(self.contexts, layout.pack(context[len(context) - layout.width :]))

    def draw(self, context: Sequence[int], uniform: float) -> int | None:
        """With odds count(h) : αₕ, a word that followed the context, or else None."""
        if not len(self.keys):
            return None
        at, found = self._find(context)
        if not found or (position := uniform * self._masses[at]) >= self.totals[at]:
            return None
        start, stop = self.starts[at], self.starts[at + 1]
        before = self._cumulative[start - 1] if start else 0.0
        gram = start + self._cumulative[start : stop - 1].searchsorted(before + position, "right")
        return int(self.layout.column(self.keys[gram : gram + 1], self.layout.width - 1)[0])

    def alpha(self, context: Codes, followers: Array) -> Array:
        """The prior's concentration, for contexts with these numbers of followers."""
        if self.fitted is not None:
            followers = self.fitted.context(context)[1]
        return concentration(followers, self.a, self.b, self.discount)

    def with_prior(self, a: float, b: float, discount: float = 0.0) -> Self:
        """A level that has no prior yet, with this one."""
        if not discount:
            return replace(self, a=a, b=b)
        counts, totals = self.counts - discount, self.totals - discount * np.diff(self.starts)
        return replace(self, counts=counts, totals=totals, a=a, b=b, discount=discount)

    def followers(self, context: Sequence[int], size: int) -> Array:
        """The counts (size,) of all the outcomes of one context."""
        _, distinct, start = self.context(context)
        span, counts = slice(start, start + distinct), np.zeros(size)
        counts[self.layout.column(self.keys[span], self.layout.width - 1)] = self.counts[span]
        return counts
