"""Where the mass of a density of a few coordinates is: a coarse scan, then a climb to each mode.

The quadrature needs each mode only to a fraction of its width, and evaluations may be dear. So the
climb is Newton's method with differences that are one standard deviation wide, in a few batches.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from conjugant.core.types import Array

#: The log density (nodes,) at nodes (nodes, d). It need not be normalised.
LogDensity: TypeAlias = Callable[[Array], Array]

MOST_STEPS = 50


class Peak(NamedTuple):
    """A mode, its log density, and B (d, d) such that B Bᵀ is roughly the covariance there."""

    centre: Array
    height: float
    basis: Array
    #: Whether the height is only that of a point nearby.
    estimated: bool = False

    def distance(self, point: Array) -> float:
        """How far a point is from the mode, in standard deviations."""
        return float(np.linalg.norm(np.linalg.lstsq(self.basis, point - self.centre)[0]))


@cache
def _grid(count: int, d: int) -> Array:
    """Points from −1 to 1 on each axis, which are closest together near 0."""
    line = np.sinh(np.linspace(-2, 2, count)) / np.sinh(2) if count > 1 else np.zeros(1)
    return line[np.indices((count,) * d).reshape(d, -1).T]


def _summits(heights: Array) -> Array:
    """The flat positions of the eight highest cells of an array that no neighbour exceeds."""
    nearby = heights.copy()
    for axis in range(heights.ndim):
        line = nearby.swapaxes(0, axis)
        pairs = np.maximum(line[1:], line[:-1])
        line[1:] = pairs
        line[:-1] = np.maximum(line[:-1], pairs)
    top = np.flatnonzero((heights == nearby) & (heights > -np.inf))
    return top[np.argsort(-heights.flat[top])[:8]]


def _parabola(points: Array, heights: Array) -> Peak | None:
    """The mode through three points of a line, if they are spaced well for its width."""
    (a, b, c), (low, middle, high) = points[:, 0].tolist(), heights.tolist()
    if not 0.01 < 2 * middle - low - high < 10:
        return None
    rise, fall = (middle - low) / (b - a), (high - middle) / (c - b)
    curvature = 2 * (rise - fall) / (c - a)
    centre = (a + b) / 2 + rise / curvature
    return Peak(np.array([centre]), middle, np.array([[curvature**-0.5]]), estimated=True)


def climb(log_density: LogDensity, centre: Array, height: float, basis: Array) -> Peak:
    """The mode above ``centre``. ``basis`` is a first guess at its widths."""
    d = len(centre)
    pairs = list(combinations(range(d), 2))
    forward = np.array([*np.eye(d), *(np.eye(d)[i] + np.eye(d)[j] for i, j in pairs)])
    offsets = np.concatenate([forward, -forward])
    for attempt in range(MOST_STEPS):
        points = centre + offsets @ basis.T
        heights = log_density(points)
        ahead, behind = (heights - height).reshape(2, -1)
        if np.isfinite(heights).all():
            # The slope g and the curvature H, in the units of the basis. Newton's step is H⁻¹ g.
            slope, bend = (ahead - behind)[:d] / 2, -(ahead + behind)
            curvature = np.diag(bend[:d])
            for (i, j), both in zip(pairs, bend[d:], strict=True):
                curvature[i, j] = curvature[j, i] = (both - bend[i] - bend[j]) / 2
            values, vectors = np.linalg.eigh(curvature)
            values = np.maximum(np.abs(values), 1 / 9)
            step = vectors @ (slope @ vectors / values)
            rescale = vectors / np.minimum(values, 100) ** (0.5 if attempt < 10 else 0.25)
            fitted = bool(np.all((values > 0.4) & (values < 2.5)))
            if fitted and step @ slope < 0.1:
                return Peak(centre, height, basis @ rescale)
            lengths = 0.25 ** np.arange(2 + min(np.log1p(np.linalg.norm(step)) // np.log(4), 6))
            trials = centre + np.outer(lengths, basis @ step)
            points, heights = np.vstack([points, trials]), np.append(heights, log_density(trials))
        else:
            rescale, fitted = np.eye(d) / 3, False
        basis, best = basis @ rescale, heights.argmax()
        if heights[best] > height:
            centre, height = points[best], heights[best]
        elif fitted:
            break
    return Peak(centre, height, basis)


def find_peaks(log_density: LogDensity, starts: Array, reach: Array, count: int) -> list[Peak]:
    """The modes above the other starts and a scan around the first, highest first.

    The scan has ``count`` points on each axis.
    """
    d = len(reach)
    points = starts[0] + reach * _grid(count, d)
    scanned = len(points)
    points = np.concatenate([points, starts[1:]])
    heights = log_density(points)
    peaks: list[Peak] = []
    for i in [*_summits(heights[:scanned].reshape((count,) * d)), *range(scanned, len(points))]:
        if heights[i] == -np.inf or any(peak.distance(points[i]) <= 2 for peak in peaks):
            continue
        found, around = None, slice(i - 1, i + 2)
        if d == 1 and 0 < i < count - 1:
            found = _parabola(points[around], heights[around])
        found = found or climb(log_density, points[i], heights[i], np.diag(reach / max(count, 4)))
        if all(max(p.distance(found.centre), found.distance(p.centre)) > 1 for p in peaks):
            peaks.append(found)
    return sorted(peaks, key=lambda peak: -peak.height)
