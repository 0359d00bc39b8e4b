"""Where the mass of a density of a few coordinates is: a coarse scan, then a climb to each mode.

The quadrature needs each mode only to a fraction of its width, and evaluations may be dear. So the
climb is Newton's method with differences that are one standard deviation wide, in a few batches.
"""

from collections.abc import Callable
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

    def distance(self, point: Array) -> float:
        """How far a point is from the mode, in standard deviations."""
        return float(np.linalg.norm(np.linalg.lstsq(self.basis, point - self.centre)[0]))


def scan(log_density: LogDensity, centre: Array, reach: Array, count: int) -> tuple[Array, Array]:
    """The points of a grid that no neighbour exceeds, and their log densities.

    The grid has ``count`` points on each axis, which are closest together near its centre.
    """
    d = len(centre)
    line = np.sinh(np.linspace(-2, 2, count)) / np.sinh(2) if count > 1 else np.zeros(1)
    points = centre + reach * line[np.indices((count,) * d).reshape(d, -1).T]
    heights = log_density(points)
    nearby = heights.reshape((count,) * d)
    before, after = np.maximum(np.arange(count) - 1, 0), np.minimum(np.arange(count) + 1, count - 1)
    for axis in range(d):
        nearby = np.maximum(nearby, np.maximum(nearby.take(before, axis), nearby.take(after, axis)))
    top = (heights == nearby.ravel()) & np.isfinite(heights)
    return points[top], heights[top]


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
    """The modes above the scan around ``starts[0]`` and above the other starts, highest first."""
    points, heights = scan(log_density, starts[0], reach, count)
    best = np.argsort(-heights)[:8]
    points, heights = points[best], heights[best]
    if len(starts) > 1:
        points = np.vstack([points, starts[1:]])
        heights = np.append(heights, log_density(starts[1:]))
    peaks: list[Peak] = []
    for point, height in zip(points, heights, strict=True):
        if np.isfinite(height) and all(peak.distance(point) > 2 for peak in peaks):
            found = climb(log_density, point, height, np.diag(reach / max(count, 4)))
            if all(max(p.distance(found.centre), found.distance(p.centre)) > 1 for p in peaks):
                peaks.append(found)
    return sorted(peaks, key=lambda peak: -peak.height)
