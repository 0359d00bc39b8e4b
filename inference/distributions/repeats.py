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


def distinct(*columns: Array) -> tuple[Array, Array]:
    """The position of one copy of each distinct row, and which of those each row equals."""
    codes = np.zeros(len(columns[0]), dtype=int)
    for column in columns:
        codes = pd.factorize(codes + 1j * column, use_na_sentinel=False)[0]
    positions = np.empty(codes.max(initial=-1) + 1, dtype=int)
    positions[codes] = np.arange(len(codes))
    return positions, codes


def on_vectors(function: Callable[..., Array], *arguments: Numbers) -> Array:
    """A function of equally long vectors, applied to arrays that broadcast."""
    arrays = np.broadcast_arrays(*arguments)
    return function(*(x.astype(float).ravel() for x in arrays)).reshape(arrays[0].shape)


def once_each(function: Callable[..., Array], q: Array, *shapes: Numbers) -> Array:
    """``function(*shapes, q)`` of vectors, worked out once for each distinct set of shapes."""
    table = np.broadcast(*shapes)
    if table.size < LEAST_ENTRIES or any(size > 1 for size in np.shape(q)[-table.ndim :]):
        return on_vectors(function, *shapes, q)
    columns = [column.ravel() for column in np.broadcast_arrays(*shapes)]
    (positions, codes), levels = distinct(*columns), np.reshape(q, (-1, 1))

    def work(start: int, stop: int) -> Array:
        return on_vectors(function, *(x[positions[start:stop]] for x in columns), levels)

    runs = over_rows(work, len(positions), INVERSION_CELLS * levels.size * len(positions))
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
