"""The search for every mode of the scalars' density, and the tests of what the quadrature saw.

The probes cover each prior from end to end, and every order of magnitude besides. A spike that is
too narrow for those is usually centred on a number of the program, so those are tried too.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from conjugant.core.types import Array
from conjugant.inference.conjugate.interpolation import DEGREE, Interpolant
from conjugant.inference.conjugate.peaks import LogDensity, Peak, climb
from conjugant.inference.conjugate.quadrature import Quadrature
from conjugant.inference.distributions.links import Link
from conjugant.inference.integration.plan import Plan
from conjugant.inference.integration.tape import Tape

#: The probes take about this many numbers to compute, within these bounds on their count.
PROBE_CELLS, LEAST_PROBES, MOST_PROBES = 2**21, 256, 2**13
#: The most probes from which to climb.
MOST_CLIMBS = 12
#: By the number of coordinates: how far the root of a probe's weight may be from the interpolated
#: one, as a share of the greatest.
MISMATCH = {1: 0.01, 2: 0.1, 3: 0.15}
#: The reciprocal powers of the root of x^(d + 1) = x + 1, whose multiples fill a cube evenly.
_STRIDES = {
    d: root ** -np.arange(1.0, d + 1) for d, root in ((1, 1.618034), (2, 1.324718), (3, 1.220744))
}


class Search(NamedTuple):
    """The modes, highest first, and all the points (n, d) that were tried, with their heights."""

    peaks: list[Peak]
    points: Array
    heights: Array


def _is_line(link: Link) -> bool:
    return link.support == Link.support


def _wide(link: Link, chances: Array) -> Array:
    """Positions that give each order of magnitude the same share."""
    return 1e-3 * np.sinh(48 * (chances - 0.5)) if _is_line(link) else 36 * (chances - 0.5)


def _prior_quantiles(plan: Plan, centre: Array, axis: int, chances: Array) -> Array:
    """Roughly, those of one coordinate's own prior, with the others at ``centre``."""
    scalars, link = plan.scalars, plan.scalars.links[axis]
    own = [logs for site, logs in plan.densities if site == scalars.owners[axis]]
    if not own:
        return _wide(link, chances)
    tape, middle = Tape(plan.tape.inputs, own), 0.0
    offsets = 1e-8 * np.sinh(np.linspace(-1, 1, 511) * (50 if _is_line(link) else 22.5))
    for _ in range(5 if _is_line(link) else 2):  # each pass closes in on the top
        phi = np.tile(centre, (len(offsets), 1))
        t = phi[:, axis] = middle + offsets
        (logs,), accurate = tape(list(scalars.values(phi, np.zeros(len(t), int)).values()), len(t))
        logs = np.where(accurate & np.isfinite(logs), logs + link.log_slope(t), -np.inf)
        middle = t[np.argmax(logs)]
    masses = np.exp(logs - logs.max()) * np.gradient(offsets)
    if not max(masses[0], masses[-1]) < 1e-3 * masses.sum():  # it is improper, or nearly so
        return _wide(link, chances)
    return np.interp(chances, (np.cumsum(masses) - masses / 2) / masses.sum(), t)


def _local_maxima(places: Array, heights: Array) -> Array:
    """The probes that none of their nearest neighbours exceeds, the highest first."""
    from scipy.spatial import KDTree

    best = np.argsort(-heights)[: min(np.isfinite(heights).sum(), 4096)]
    nearest = KDTree(places).query(places[best], min(3 ** places.shape[1] + 2, len(places)))[1]
    return best[heights[best] >= heights[nearest].max(axis=1)]


def find_modes(plan: Plan, density: LogDensity) -> Search:
    links = plan.scalars.links
    d, cost = len(links), (plan.cells + plan.tape.cells) * len(plan.scalars.cases)
    n = int(np.clip(d * PROBE_CELLS // cost, d * LEAST_PROBES, MOST_PROBES))
    cube = (0.5 + np.outer(np.arange(n), _STRIDES[d])) % 1
    # Half of the probes follow the priors, a quarter their far tails, and a quarter ignore them.
    share = np.arange(n)[:, None] / n
    chances = np.where(share < 0.5, cube, special.ndtr(12 * (cube - 0.5)))
    points, centre = np.empty((n, d)), np.zeros(d)
    for axis, link in enumerate(links):
        points[:, axis] = _prior_quantiles(plan, centre, axis, chances[:, axis])
        centre[axis] = points[0, axis]
        points[share[:, 0] >= 0.75, axis] = _wide(link, cube[share[:, 0] >= 0.75, axis])
    heights = density(points)
    ranks = points.argsort(axis=0).argsort(axis=0)
    search = _climb_from(density, Search([], points, heights), _local_maxima(ranks, heights))
    if not search.peaks:
        return search

    # Along each axis through the top: the numbers of the program, and points at every distance.
    top, constants = search.peaks[0], plan.tape.constants()
    constants = constants[:: len(constants) // n + 1]
    for axis, link in enumerate(links):
        around = np.linalg.norm(top.basis[axis]) * np.sinh(np.linspace(-5, 5, n // (8 * d)))
        t = np.append(link.to_line(constants), top.centre[axis] + around)
        t = np.unique(t[np.abs(t) < (np.inf if _is_line(link) else 30)])
        line = np.tile(top.centre, (len(t), 1))
        line[:, axis] = t
        along = np.pad(density(line), 1, constant_values=-np.inf)
        crests = np.flatnonzero((along[1:-1] > along[:-2]) & (along[1:-1] >= along[2:]))
        crests = len(search.points) + crests[np.argsort(-along[1:-1][crests])]
        every = np.vstack([search.points, line]), np.append(search.heights, along[1:-1])
        search = _climb_from(density, Search(search.peaks, *every), crests)
    return search


def _climb_from(density: LogDensity, search: Search, starts: Array) -> Search:
    peaks, climbs = list(search.peaks), 0
    for point, height in zip(search.points[starts], search.heights[starts], strict=True):
        if climbs == MOST_CLIMBS:
            break
        if any(_rises_to(density, point, height, peak) for peak in peaks[:3]):
            continue
        climbs += 1
        found = climb(density, point, height, np.diag(np.maximum(np.abs(point) / 100, 0.3)))
        if all(max(p.distance(found.centre), found.distance(p.centre)) > 1 for p in peaks):
            peaks = sorted([*peaks, found], key=lambda peak: -peak.height)
    return search._replace(peaks=peaks)


def _rises_to(density: LogDensity, point: Array, height: float, peak: Peak) -> bool:
    """Whether the density rises all the way from a point to a mode, so that it is on that hill."""
    if (distance := peak.distance(point)) < 1 and height < peak.height + 0.5:
        return True
    steps = 0.5 ** np.arange(1, 9)
    way = np.concatenate([steps[::-1], 1 - steps[1:]])
    way = way[(1 - way) * distance > 0.7]
    heights = np.append(height, density(point + np.outer(way, peak.centre - point)))
    return bool(height < peak.height and np.all(np.diff(heights) >= 0))


def unseen(rule: Quadrature, search: Search) -> Array:
    """The probes at which the density is not what the nodes around them suggest."""
    from scipy.ndimage import map_coordinates

    kept = np.flatnonzero(search.heights > -np.inf)
    at = rule.lattice.positions(search.points[kept])
    box = Interpolant.of(rule.lattice, rule.index, rule.log_weights)
    expected = np.abs(map_coordinates(box.roots, (at - box.corner).T, order=DEGREE))
    found = np.exp((search.heights[kept] + rule.lattice.log_volume(at) - rule.log_evidence) / 2)
    allowed = np.where(expected > 0, MISMATCH[at.shape[1]], 1e-3) * box.roots.max()
    missed = np.flatnonzero(np.abs(found - expected) > allowed)
    return search.points[kept[missed[np.argsort(-found[missed])]]]


def level_tail(density: LogDensity, rule: Quadrature) -> Array | None:
    """A direction in which the mass has stopped falling, as far out as it can be computed.

    A tail may level off long after it has become negligible, and its integral is still infinite.
    """
    centre, d = rule.lattice.centre, len(rule.links)
    lines, widths = (
        np.array(list(map(_is_line, rule.links))),
        np.linalg.norm(rule.lattice.root, axis=1),
    )
    for direction in filter(np.any, map(np.array, product((0, -1, 1), repeat=d))):
        out = np.arange(3.0, 40, 0.5 if np.any(direction * lines) else 3)[:, None]
        heights = density(centre + direction * np.where(lines, widths * np.exp(out / 1.5), out))
        # On the line, the steps grow, and so does the volume that each stands for.
        masses = heights + out[:, 0] / 1.5 * np.count_nonzero(direction * lines)
        # Rounding may bend the very last step, so the three last are read.
        if np.any(np.diff(masses[np.abs(masses) < 1e9])[-3:] > -1e-3):
            return direction
    return None
