"""Quantiles as roots of a CDF, by bisection, which no shape of the CDF can mislead.

SciPy's root finders need a bracket and a continuous function. A count's CDF is a staircase, and so
is that of a posterior that is a few floats wide. So the search here is over whole numbers: either
the counts themselves, or the positions of the floats in their order.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from conjugant.core.types import Array, Numbers

#: Whether each of an array of values is at or past its root.
Test: TypeAlias = Callable[[Array], Array]


def first_whole(reached: Test, guess: Array, low: Array | int, high: Array | int) -> Array:
    """The least whole number above ``low`` that has ``reached``, or ``high`` if none below it has.

    The steps away from ``guess`` grow until they pass the root, so a good guess saves time.
    """
    probe, step = np.clip(guess, low + 1, high), 1
    while True:
        passed = reached(probe)
        low = np.where(passed, low, np.minimum(probe, high - 1))
        high = np.where(passed, probe, high)
        if np.all(low + 1 >= high):
            return high
        half = (high >> 1) - (low >> 1)  # high − low itself could overflow
        probe = np.where(passed, high - np.minimum(step, half), low + np.minimum(step, half))
        probe, step = np.clip(probe, low + 1, high), min(8 * step, 2**62)


def first_float(reached: Test, guess: Numbers, low: float, high: float) -> Array:
    """The least float from ``low`` to ``high`` that has ``reached``."""

    def position(x: Numbers) -> Array:
        return np.where(np.less(x, 0), -1, 1) * np.abs(x, dtype=float).view(np.int64)

    def value(position: Array) -> Array:
        return np.copysign(np.abs(position).view(float), position)

    ends = position(low) - 1, position(high)
    return value(first_whole(lambda i: reached(value(i)), position(guess), *ends))


def verified(
    inverse: Callable[..., Array], cdf: Callable[..., Array], low: float, high: float
) -> Callable[..., Array]:
    """The quantile function ``inverse(*shapes, q)``, mended where ``cdf`` does not give q back.

    SciPy's inverses are fast, but some are far out at particular shapes, such as exactly 1000.
    """

    def quantile(*vectors: Array) -> Array:
        *shapes, q = vectors
        x = np.select([q == 0, q == 1], [low, high], inverse(*shapes, q))
        right = np.abs(cdf(*shapes, x) - q) <= 1e-10 * np.minimum(q, 1 - q) + np.spacing(q)
        wrong = ~right & (q > 0) & (q < 1) & ~np.isnan(sum(shapes))
        if wrong.any():
            shapes, q = [shape[wrong] for shape in shapes], q[wrong]
            x[wrong] = first_float(lambda x: cdf(*shapes, x) >= q, x[wrong], low, high)
        return x

    return quantile
