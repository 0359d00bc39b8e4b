"""Costly functions of large tables. Counts repeat, so few of a table's entries are distinct."""

from collections.abc import Callable

import numpy as np
from scipy import special

from conjugant.core.lazy import pd
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Numbers

#: A table with fewer entries is not worth searching for repeats.
LEAST_ENTRIES = 1024
#: One inversion takes about as long as reading this many numbers.
INVERSION_CELLS = 512


def inverse_cdf(function: Callable[..., Array], q: Array, *shapes: Numbers) -> Array:
    """``function(*shapes, q)`` for one or two shape parameters, once for each distinct value."""
    table = np.broadcast(*shapes)
    if table.size < LEAST_ENTRIES or any(size > 1 for size in np.shape(q)[-table.ndim :]):
        return function(*shapes, q)
    keys = shapes[0] + 1j * shapes[1] if shapes[1:] else shapes[0]
    codes, distinct = pd.factorize(keys.ravel(), use_na_sentinel=False)
    parts, levels = (distinct.real, distinct.imag)[: len(shapes)], np.reshape(q, (-1, 1))

    def work(start: int, stop: int) -> Array:
        return function(*(part[start:stop] for part in parts), levels)

    runs = over_rows(work, len(distinct), INVERSION_CELLS * levels.size * len(distinct))
    return np.hstack(runs).take(codes, axis=1).reshape(np.shape(q)[: -table.ndim] + table.shape)


def gammaln(x: Numbers) -> Array:
    """log Γ(x), which is looked up where x is a pseudo-count plus small whole numbers."""
    if isinstance(x, np.ndarray) and x.size >= LEAST_ENTRIES:
        least = x.min()
        if (span := x.max() - least) < x.size / 4:
            table, steps = least + np.arange(round(span) + 1), (x - (least - 0.5)).astype(np.intp)
            if np.array_equal(table.take(steps, mode="clip"), x):
                return special.gammaln(table).take(steps, mode="clip")
    return special.gammaln(x)


def betaln(a: Numbers, b: Numbers) -> Array:
    """log B(a, b). SciPy's keeps more digits where one is far larger than the other."""
    total = a + b
    if not isinstance(total, np.ndarray) or total.size < LEAST_ENTRIES or not total.max() < 1e4:
        return special.betaln(a, b)
    return gammaln(a) + gammaln(b) - gammaln(total)
