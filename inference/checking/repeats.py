"""Draws that repeat, though a continuous posterior never gives the same value twice.

A rejected proposal repeats the last draw, which the autocorrelation shows. Resampling scatters its
copies along the chains, where only their values show them. Clipping piles draws on a few values.

The arrays here are (draws, entries), with nan for a draw that rounding alone could have repeated.
"""

from typing import NamedTuple

import numpy as np

from conjugant.core.types import Array

#: More values than this, each with many visits, may be the particles of a small sample.
MOST_ATOMS = 32


class Copies(NamedTuple):
    """Which draws are copies of one another, judged by the entry that has the most.

    Attributes
    ----------
    original
        For each draw, the position of one draw that stands for all of its copies.
    scattered
        The factor by which copies that are not neighbours reduce the effective number of draws.
    """

    original: Array
    scattered: float


def _count_repeats(values: Array) -> Array:
    """For each entry, the number of draws that equal the draw before."""
    return np.count_nonzero(values[1:] == values[:-1], axis=0)


def _arrivals(column: Array) -> Array:
    """Whether each draw differs from the draw before."""
    return np.append(True, column[1:] != column[:-1])


def find_copies(values: Array, weights: Array, rng: np.random.Generator) -> Copies:
    column = values[:, np.argmax(_count_repeats(np.sort(values, axis=0)))]
    # Any copy may stand for the rest. If the first did, early draws would gather all the weight.
    order = rng.permutation(len(column))
    _, first, group = np.unique(
        column[order], return_index=True, return_inverse=True, equal_nan=False
    )
    original = np.empty_like(order)
    original[order] = order[first][group]
    by_value, by_visit = (
        np.bincount(label, weights) for label in (original, np.cumsum(_arrivals(column)))
    )
    return Copies(original, float((by_value @ by_value) / (by_visit @ by_visit)))


def find_atom(values: Array) -> tuple[int, float, int] | None:
    """An entry, a value and its number of draws, where a few values recur far more than the rest.

    Resampling visits its particles in numbers that fall away smoothly, with no such cliff.
    """
    returns = _count_repeats(np.sort(values, axis=0)) - _count_repeats(values)
    for entry in np.flatnonzero(returns >= 9):
        column = values[:, entry]
        distinct, visits = np.unique(column[_arrivals(column)], return_counts=True, equal_nan=False)
        top = np.append(np.sort(visits)[::-1], 0)[: MOST_ATOMS + 1]
        if np.any(top[:-1] >= np.maximum(20 * top[1:] - 10, 10)):
            value = float(distinct[np.argmax(visits)])
            return int(entry), value, int(np.count_nonzero(column == value))
    return None
