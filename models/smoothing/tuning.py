"""The default prior's hyperparameters: those that best predict each count from all the others."""

from collections.abc import Sequence

import numpy as np

from conjugant.core.types import Array
from conjugant.models.smoothing.levels import Level, blend, concentration

#: Every count is scored up to this many n-grams, and as many evenly spaced counts beyond it.
MOST_LEFT_OUT = 2**14
#: A weak Normal prior on (log a, b, discount), which decides on tiny corpora.
CENTRE, SPREAD = np.array([0.0, 1.0, 0.5]), np.array([1.0, 0.5, 0.5])
BOUNDS = (np.log(0.01), np.log(1e6)), (-1.0, 3.0), (0.0, 0.99)
#: A count no greater than this is a single occurrence. Sums of weights round.
ONCE = 1 + 1e-9


def tuned(level: Level, lower: Sequence[Level], base: Array, discounted: bool) -> Level:
    """``level``, with the prior that maximises its leave-one-out likelihood."""
    from scipy.optimize import minimize

    if not len(level.keys):
        return level
    keys, weights = level.keys, level.counts
    if len(keys) > MOST_LEFT_OUT:
        cumulative = np.cumsum(level.counts)
        step = cumulative[-1] / MOST_LEFT_OUT
        keys = keys[cumulative.searchsorted((np.arange(MOST_LEFT_OUT) + 0.5) * step)]
        weights = np.full(MOST_LEFT_OUT, step)
    gram = level.layout.unpack(keys)
    count, total, followers, gone = _without(level, gram, np.ones(len(keys), bool))
    centre = left_out(lower, base, gram, gone)
    logs, size = np.log(np.maximum(followers, 1)), max(weights.sum(), 1)
    remains = count > 0

    def loss(x: Array) -> tuple[float, Array]:
        alpha, discount = np.exp(x[0] + x[1] * logs), x[2]
        moved = discount * followers
        p = blend(count - discount * remains, total - moved, alpha + moved, centre)
        share = weights / (p * (total + alpha))
        slope = share * alpha * (centre - p)
        gradient = slope.sum(), (slope * logs).sum(), (share * (followers * centre - remains)).sum()
        z = (x - CENTRE) / SPREAD
        return (z @ z / 2 - (weights * np.log(p)).sum()) / size, (z / SPREAD - gradient) / size

    bounds = BOUNDS if discounted else (*BOUNDS[:2], (0.0, 0.0))
    start = CENTRE if discounted else np.append(CENTRE[:2], 0.0)
    log_a, b, discount = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return level.with_prior(float(np.exp(log_a)), float(b), float(discount))


def left_out(levels: Sequence[Level], base: Array, gram: Sequence[Array], out: Array) -> Array:
    """The probability of each n-gram, with one of its occurrences taken away where ``out``."""
    terms = []
    for level in reversed(levels):  # a lower order loses a count when an n-gram above it is gone
        count, total, followers, out = _without(level, gram, out)
        terms.append((count, total, concentration(followers, level.a, level.b, level.discount)))
    p = base[gram[-1]]
    for count, total, alpha in reversed(terms):
        p = blend(count, total, alpha, p)
    return p


def _without(level: Level, gram: Sequence[Array], out: Array) -> tuple[Array, Array, Array, Array]:
    """The count, total and followers with one occurrence ``out``, and whether it was the last."""
    count, (total, followers, _) = level.count(gram), level.context(gram[:-1])
    gone = (count <= ONCE) & out
    removed = np.where(gone, count, out)
    return count - removed, total - removed, np.maximum(followers - gone, 0), gone
