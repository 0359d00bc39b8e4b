"""One order of a smoothed language model, and the tuning of its concentration.

p(w | h) = (count(h, w) + αₕ p(w | h without its oldest word)) / (count(h) + αₕ)
αₕ = a × (distinct followers of h)ᵇ
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from conjugant.models.ngram_keys import Layout, find, runs
from conjugant.models.types import Array

#: Tuning scores every count up to this many n-grams, and as many evenly spaced counts beyond it.
MOST_LEFT_OUT = 2**14
#: A weak Normal prior on (log a, b), at Witten and Bell's rule, which decides on tiny corpora.
CENTRE, SPREAD = np.array([0.0, 1.0]), np.array([1.0, 0.5])
BOUNDS = (np.log(0.01), np.log(1e6)), (-1.0, 3.0)


def blend(count: Array, total: Array, alpha: Array, centre: Array) -> Array:
    """The posterior mean of a Dirichlet with concentration ``alpha`` and mean ``centre``."""
    return (count + alpha * centre) / (total + alpha)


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
    fitted
        The level whose followers set αₕ, if it is not this one.
    """

    layout: Layout
    keys: Array
    counts: Array
    contexts: Array
    totals: Array
    starts: Array
    a: float = 1.0
    b: float = 0.0
    fitted: "Level | None" = None

    @classmethod
    def of(cls, layout: Layout, keys: Array, counts: Array, **prior: Any) -> Self:
        contexts = layout.contexts(keys)
        starts = runs(contexts)
        contexts = contexts[starts[:-1]]
        return cls(
            layout, keys, counts, contexts, np.add.reduceat(counts, starts[:-1]), starts, **prior
        )

    @cached_property
    def cumulative(self) -> Array:
        return np.cumsum(self.counts)

    def count(self, gram: Sequence[Array]) -> Array:
        """The count of each n-gram, given as columns of codes. Only the last ones are read."""
        if not len(self.keys):
            return 0.0 * gram[-1]
        at, found = find(self.keys, self.layout.pack(gram[-self.layout.width :]))
        return self.counts[at] * found

    def context(self, context: Sequence[Array]) -> tuple[Array, Array, Array]:
        """Each context's count, its number of distinct followers, and where those start."""
        if not len(self.keys):
            return 0.0, 0, 0
        layout = self.layout.shorter
        at, found = find(self.contexts, layout.pack(context[len(context) - layout.width :]))
        if not isinstance(found, np.ndarray) and not found:
            return 0.0, 0, 0
        start, total = self.starts[at], self.totals[at]
        followers = self.starts[at + 1] - start
        if isinstance(found, np.ndarray):
            return total * found, followers * found, start
        return float(total), int(followers), int(start)

    def alpha(self, context: Sequence[Array], followers: Array) -> Array:
        """The prior's concentration. A context that never occurred has that of one follower."""
        if self.fitted is not None:
            followers = self.fitted.context(context)[1]
        return self.a * (followers + (followers == 0)) ** self.b

    def followers(self, context: Sequence[int], size: int) -> Array:
        """The counts (size,) of all the outcomes of one context."""
        _, distinct, start = self.context(context)
        span, counts = slice(start, start + distinct), np.zeros(size)
        counts[self.layout.column(self.keys[span], self.layout.width - 1)] = self.counts[span]
        return counts

    def tuned(self, lower: Sequence["Level"], base: Array) -> Self:
        """This level, with the a and b that best predict each count from all the others."""
        from scipy.optimize import minimize

        if not len(self.keys):
            return self
        keys, weights = self.keys, self.counts
        if len(keys) > MOST_LEFT_OUT:
            cumulative = np.cumsum(self.counts)
            step = cumulative[-1] / MOST_LEFT_OUT
            keys = keys[cumulative.searchsorted((np.arange(MOST_LEFT_OUT) + 0.5) * step)]
            weights = np.full(MOST_LEFT_OUT, step)
        gram = self.layout.unpack(keys)
        count, total, followers, gone = self._without(gram, True)
        centre = _left_out(lower, base, gram, gone)
        logs, size = np.log(followers), max(weights.sum(), 1)

        def loss(x: Array) -> tuple[float, Array]:
            alpha = np.exp(x[0] + x[1] * logs)
            p = blend(count, total, alpha, centre)
            slope = weights * alpha * (centre / p - 1) / (total + alpha)
            z = (x - CENTRE) / SPREAD
            gradient = z / SPREAD - [slope.sum(), (slope * logs).sum()]
            return (z @ z / 2 - (weights * np.log(p)).sum()) / size, gradient / size

        log_a, b = minimize(loss, CENTRE, jac=True, method="L-BFGS-B", bounds=BOUNDS).x
        return replace(self, a=float(np.exp(log_a)), b=float(b))

    def _without(self, gram: Sequence[Array], out: Array) -> tuple[Array, Array, Array, Array]:
        """Count, total and followers with one count ``out``, and whether that was the last."""
        count, (total, followers, _) = self.count(gram), self.context(gram[:-1])
        removed, gone = np.minimum(count, 1) * out, (count <= 1 + 1e-9) & out
        return count - removed, total - removed, np.maximum(followers - gone, 1), gone


def _left_out(levels: Sequence[Level], base: Array, gram: Sequence[Array], out: Array) -> Array:
    """The probability of each n-gram, with one count taken away where ``out``."""
    terms = []
    for level in reversed(levels):  # a lower order loses a count when an n-gram above it is gone
        count, total, followers, out = level._without(gram, out)
        terms.append((count, total, level.a * followers**level.b))
    p = base[gram[-1]]
    for term in reversed(terms):
        p = blend(*term, p)
    return p
