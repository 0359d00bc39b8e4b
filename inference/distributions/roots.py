"""Quantiles as roots of a CDF.

A fast method proposes each root: an inverse from SciPy, or SciPy's root finder. The CDF then checks
it. Where it fails, bisection takes over, which no shape of CDF can mislead. That search is over
whole numbers, either counts or the positions of the floats in their order, so it also serves a CDF
that is a staircase.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.special import EPSILON, TINY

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


def normal_score(mass: Array) -> Array:
    """Φ⁻¹(mass), kept finite."""
    return special.ndtri(np.clip(mass, TINY, 1 - EPSILON / 2))


def solve(score: Callable[[Array], Array], z: Array, centre: Numbers, scale: Numbers) -> Array:
    """The x at which the rising function ``score``, which works entry by entry, equals ``z``.

    The search is over u, with x = centre + scale · sinh(u). Normal scores are nearly linear there,
    for light tails and heavy ones, so it takes about ten calls.
    """
    from scipy.optimize.elementwise import find_root

    z, centre, scale = np.broadcast_arrays(z, centre, scale)
    u, every = np.array(np.arcsinh(z)), np.arange(z.size)

    def miss(values: Array, at: Array) -> Array:
        u.flat[at] = values  # SciPy passes only the entries that are still unsolved
        return np.ravel(score(centre + scale * np.sinh(u)) - z)[at]

    inner = outer = u.flatten()
    side = np.where(miss(inner, every) > 0, -1, 1)
    short = np.ones(z.size, dtype=bool)
    for step in 0.25, 1, 4, 16, 64, 256:
        inner, outer = np.where(short, outer, inner), np.where(short, outer + side * step, outer)
        short = side * miss(outer, every) < 0
        if not short.any():
            break
    bracket = np.minimum(inner, outer), np.maximum(inner, outer)
    found = find_root(miss, bracket, args=(every,), tolerances={"fatol": 1e-12, "xatol": 1e-14})
    return centre + scale * np.sinh(np.where(short, outer, found.x).reshape(z.shape))


def _is_wrong(mass: Array, q: Array) -> Array:
    """Whether the mass below a proposed quantile fails to give q back. The ends need no check."""
    right = np.abs(mass - q) <= 1e-10 * np.minimum(q, 1 - q) + 4 * np.spacing(q)
    return ~right & (q > 0) & (q < 1)


def invert(
    cdf: Callable[[Array], Array],
    q: Array,
    centre: Numbers,
    scale: Numbers,
    support: tuple[float, float],
) -> Array:
    """The quantiles of any continuous CDF, from a rough centre and scale of its mass."""
    usable = np.isfinite(centre) & np.isfinite(scale) & np.greater(scale, 0)
    centre, scale = np.where(usable, centre, 0), np.where(usable, scale, 1)
    z = normal_score(np.where((q == 0) | (q == 1), 0.5, q))
    x = np.clip(
        solve(lambda x: normal_score(cdf(np.clip(x, *support))), z, centre, scale), *support
    )
    if np.any(wrong := _is_wrong(cdf(x), q)):
        x = np.where(wrong, first_float(lambda x: cdf(x) >= q, x, *support), x)
    return np.select([q == 0, q == 1], support, x)


def verified(
    inverse: Callable[..., Array], cdf: Callable[..., Array], low: float, high: float
) -> Callable[..., Array]:
    """The quantile function ``inverse(*shapes, q)``, mended where ``cdf`` does not give q back.

    SciPy's inverses are fast, but some are far out at particular shapes, such as exactly 1000.
    """

    def quantile(*vectors: Array) -> Array:
        *shapes, q = vectors
        x = np.select([q == 0, q == 1], [low, high], inverse(*shapes, q))
        wrong = _is_wrong(cdf(*shapes, x), q) & ~np.isnan(sum(shapes))
        if wrong.any():
            shapes, q = [shape[wrong] for shape in shapes], q[wrong]
            x[wrong] = first_float(lambda x: cdf(*shapes, x) >= q, x[wrong], low, high)
        return x

    return quantile
