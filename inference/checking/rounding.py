"""A rounded draw stands for an interval: all the numbers that would have rounded to it.

Each draw is moved to a random point of its interval, chosen by the exact marginal. Right draws are
then right again, even if a fifth of them had rounded to 1, and wrong ones stay wrong.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.family import Family
from conjugant.inference.distributions.univariate import BRINK, TINY, Distribution, quietly

#: The density counts as flat across an interval that holds less probability than this.
FLAT = 1e-4
#: Steps below this share of the draws' range change nothing that a test could see.
NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Format(ABC):
    """A way to store numbers. Those below ``tiny`` may have become 0."""

    name: str
    digits: int
    tiny: float

    @abstractmethod
    def step(self, x: Array) -> Array:
        """The distance from each number to the next one away from 0."""

    @abstractmethod
    def round(self, x: Array) -> Array: ...


class Binary(Format):
    def step(self, x: Array) -> Array:
        return np.ldexp(1.0, np.frexp(np.maximum(np.abs(x), self.tiny))[1] - self.digits)

    def round(self, x: Array) -> Array:
        step = self.step(x)
        return np.rint(x / step) * step


class Decimal(Format):
    def step(self, x: Array) -> Array:
        return 10 ** (np.floor(np.log10(np.maximum(np.abs(x), self.tiny))) + 1 - self.digits)

    def round(self, x: Array) -> Array:
        step = self.step(x)
        nearest = np.rint(x / step) * step
        return np.where(np.abs(nearest - x) < 1e-6 * step, x, nearest)  # 0.1 is not exact


FLOAT64 = Binary("float64", 53, TINY)
#: From coarse to fine. Stan's files have 6 or 8 digits.
FORMATS = (
    Binary("bfloat16", 8, 2.0**-126),
    Binary("float16", 11, 2.0**-14),
    Decimal("6 digits", 6, TINY),
    Binary("float32", 24, 2.0**-126),
    Decimal("8 digits", 8, TINY),
)


def format_of(x: Array) -> Format:
    """The coarsest format that holds these numbers, whatever array they have since been put in."""
    for form in FORMATS:
        if all(np.array_equal(form.round(part), part) for part in (x[:20], x)):
            return form
    return FLOAT64


class Unrounded(NamedTuple):
    """Draws (n, ...) that have been moved within their intervals.

    Attributes
    ----------
    mass
        The probability of each draw's interval.
    formats
        Those of the sites at which rounding could matter.
    """

    draws: Sites
    mass: Sites
    formats: dict[str, Format]


@quietly
def unround(family: Family, draws: Sites, rng: np.random.Generator) -> Unrounded:
    result = Unrounded(dict(draws), {site: np.zeros(x.shape) for site, x in draws.items()}, {})
    for site, marginal in family.marginals().items():
        if marginal.discrete:  # its draws are meant to repeat
            result.mass[site] = np.ones(draws[site].shape)
            continue
        x, form = draws[site], format_of(draws[site])
        low, high = marginal.support
        # Arithmetic is off by a few steps near a bound, and samplers clip there.
        floor = low + form.tiny
        ceiling = high - BRINK * float(form.step(np.array(high / 2))) if high < np.inf else high
        at_floor, at_ceiling = x <= floor, x >= ceiling
        fine = form.step(np.abs(x).max(axis=0)) <= NEGLIGIBLE * np.ptp(x, axis=0)
        if form == FLOAT64 and fine.all():  # `Distribution.scores` sees to its bounds
            result.mass[site] = (at_floor | at_ceiling).astype(float)
            continue
        # At a power of the base, the step towards 0 is the smaller.
        outward, inward = form.step(x) / 2, form.step(x * (1 - 1e-12)) / 2
        start, end = x - np.where(x > 0, inward, outward), x + np.where(x < 0, inward, outward)
        start = np.select([at_floor, at_ceiling], [low, ceiling], start)
        end = np.select([at_floor, at_ceiling], [floor, high], end)
        result.draws[site], result.mass[site] = _within(marginal, start, end, rng)
        result.formats[site] = form
    return result


def _within(
    marginal: Distribution, start: Array, end: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A draw of ``marginal`` within each interval, and the interval's probability."""
    u = rng.uniform(size=start.shape)
    x = start + u * (end - start)
    # The draws themselves tell the density well enough to find the intervals that matter.
    mass = (end - start) / _local_spacing(x) / len(x)
    bounded = (start == marginal.support[0]) | (end == marginal.support[1])
    wide = bounded | ~(mass < FLAT)
    for at in map(tuple, np.argwhere(wide.any(axis=0))):
        entry, rows = marginal.entry(*at), (np.flatnonzero(wide[:, *at]), *at)
        below = entry.cdf(start[rows])
        mass[rows] = entry.cdf(end[rows]) - below
        inside = entry.quantile(np.clip(below + u[rows] * mass[rows], 0, 1))
        x[rows] = np.where((start[rows] <= inside) & (inside <= end[rows]), inside, x[rows])
    return x, mass


def _local_spacing(x: Array) -> Array:
    """Around each draw, the mean distance between neighbours in sorted order."""
    order, rank = x.argsort(axis=0), np.arange(len(x))
    ordered, reach = np.take_along_axis(x, order, axis=0), max(len(x) // 100, 1)
    first, last = np.maximum(rank - reach, 0), np.minimum(rank + reach, len(x) - 1)
    spacing = np.empty(x.shape)
    between = ((ordered[last] - ordered[first]).T / (last - first)).T
    np.put_along_axis(spacing, order, between, axis=0)
    return spacing
