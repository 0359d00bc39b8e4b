"""The nodes of a quadrature while it is being built: where to add more, and when to stop."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.conjugate.lattice import Lattice
from conjugant.inference.conjugate.peaks import LogDensity, Peak
from conjugant.inference.distributions.mixture import REMOTE

#: From nodes (nodes, d) to some numbers at each (nodes, m).
Quantities: TypeAlias = Callable[[Array], Array]

MOST_NODES = 200_000
#: A node's index along each axis takes 21 bits of one whole number, which is its key.
_PLACES = 2 ** (21 * np.arange(3))


def keys(index: Array) -> Array:
    return index @ _PLACES[: index.shape[-1]]


def _root(peak: Peak) -> Array:
    """A triangular factor of the covariance at a mode, or a diagonal one if that serves as well.

    A weak correlation seldom lasts into the tails, where axes that followed it would miss the mass.
    """
    if len(peak.basis) == 1:
        return np.abs(peak.basis)
    root = np.transpose(np.linalg.qr(peak.basis.T, mode="r"))
    root = root * np.where(root.diagonal() < 0, -1, 1)
    given_the_rest = 1 / np.linalg.norm(np.linalg.pinv(root, rcond=0), axis=0)
    weak = np.all(given_the_rest > 0.7 * np.linalg.norm(root, axis=1))
    return np.diag(given_the_rest) if weak else root


class Grid:
    """The nodes that have been evaluated so far.

    Attributes
    ----------
    index, points
        Each node's place on the lattice, and its φ. Both are (nodes, d).
    heights, logs
        Its log density, and the log of its term of the integral.
    values
        The watched quantities there (nodes, m), whose means and variances are wanted.
    """

    def __init__(
        self, density: LogDensity, watch: Quantities, peaks: list[Peak], tolerance: float
    ) -> None:
        self.density, self.watch, self.tolerance = density, watch, tolerance
        #: A term that is this far below the greatest, in nats, is negligible.
        self.depth = -np.log(tolerance * min(tolerance, 1e-3))
        masses = [peak.height + np.linalg.slogdet(peak.basis)[1] for peak in peaks]
        least = max(masses) - self.depth
        top, *self.lesser = (p for p, mass in zip(peaks, masses, strict=True) if mass >= least)
        d = len(top.centre)
        # Each batch adds the neighbours of the nodes that matter. An accurate rule on a line has
        # few nodes, and costs more in batches than in nodes, so it starts fine and looks far ahead.
        if d == 1 and tolerance <= 1e-4:
            step, ahead, first = 0.25, np.arange(1, 7)[:, None], np.arange(-36, 37)[:, None]
        else:
            step, ahead, first = 1.0, np.eye(d, dtype=int), np.zeros((1, d), dtype=int)
        self.lattice = Lattice(top.centre, _root(top), np.full(d, step))
        self.moves = np.concatenate([ahead, -ahead])
        self.index, self.points = first, self.lattice.points(first)
        self.heights, unknown = np.full(len(first), top.height), first.any(axis=1) | top.estimated
        self.heights[unknown] = density(self.points[unknown])
        self.logs, self.values = self.heights + self.lattice.log_volume(first), watch(self.points)

    def _add(self, index: Array) -> None:
        points = self.lattice.points(index)
        heights = self.density(points)
        self.index = np.concatenate([self.index, index])
        self.points = np.concatenate([self.points, points])
        self.heights = np.concatenate([self.heights, heights])
        self.logs = np.concatenate([self.logs, heights + self.lattice.log_volume(index)])
        self.values = np.concatenate([self.values, self.watch(points)])

    def matters(self) -> Array:
        """Whether each node adds to the integral, or to the mean or the variance of a quantity.

        A moment that does not exist would lead on for ever, so it is followed only so far.
        """
        top = self.logs.argmax()
        logs = (self.logs - self.logs[top])[:, None]
        sizes = np.log(np.abs(self.values - self.values[top]))
        terms = np.concatenate([logs, logs + sizes, logs + 2 * sizes], axis=1)
        terms = np.where(logs > 1.5 * REMOTE, terms, -np.inf)
        return (terms > terms.max(axis=0) - self.depth).any(axis=1)

    def spread(self) -> bool:
        """Add nodes until all that matter have their neighbours. False if they are too many."""
        places = (self.lattice.positions(peak.centre[None]) for peak in self.lesser)
        seeds = [np.rint(np.nan_to_num(place)).astype(int) for place in places]
        done = np.zeros(len(self.index), dtype=bool)
        while len(self.index) <= MOST_NODES:
            edge, (known, d) = self.matters() & ~done, self.index.shape
            around = (self.index[edge, None] + self.moves).reshape(-1, d)
            every = np.concatenate([self.index, around, *seeds])
            first = np.unique(keys(every), return_index=True)[1]
            if len(first) == known:
                return True
            self._add(every[first[first >= known]])
            done = np.append(done | edge, np.zeros(len(first) - known, dtype=bool))
        return False

    def halve(self, axes: Array) -> None:
        """Halve the spacing along some axes. The nodes stay, and :meth:`spread` fills the gaps."""
        factor = np.where(axes, 2, 1)
        self.index, self.logs = self.index * factor, self.logs - np.log(factor.prod())
        self.lattice = replace(self.lattice, steps=self.lattice.steps / factor)

    def changes(self, locations: Quantities | None) -> Array:
        """For each axis, what leaving out every other node does to the evidence and the moments."""
        logs = self.logs - self.logs.max()
        kept = logs > 3 * REMOTE
        index, logs = self.index[kept], logs[kept]
        weights, values = np.exp(logs)[:, None], np.concatenate([index, self.values[kept]], axis=1)
        offsets = values - values[logs.argmax()]
        # The terms of the integral, of each mean and of each variance, in their own units. An sd
        # changes half as much as a variance.
        terms = np.concatenate([weights, weights * offsets, weights * offsets**2], axis=1)
        sizes = np.abs(terms).sum(axis=0)
        exists = (logs < REMOTE) @ np.abs(terms) < self.tolerance * sizes
        sizes[1 + values.shape[1] :] *= 2
        # The rule on the even nodes, less the whole rule, is the sum with alternating signs.
        signs = 1 - 2 * (index.T % 2)
        changes = np.abs(signs @ terms / sizes)[:, exists].max(axis=1)
        if locations is None:
            return changes
        return np.maximum(changes, self._ripples(locations, index, weights[:, 0] / sizes[0]))

    def _ripples(self, locations: Quantities, index: Array, weights: Array) -> Array:
        """For each axis, the mass that ripples misplace in the density of a mixture over the nodes.

        Normals that are a distance δ apart, in sds, add up to ripples of height 2 exp(−2π² / δ²).
        """
        n, d = index.shape
        shifted = index + np.eye(d + 1, d, -1)[:, None]  # by nothing, then by 1 along each axis
        at = locations(self.lattice.points(shifted.reshape(-1, d))).reshape(d + 1, n, -1)
        gaps = np.fmax(np.abs(at[1:] - at[0]).max(axis=2), 0)
        return 2 * np.exp(-2 * np.pi**2 / gaps**2) @ weights

    def misses_a_peak(self) -> Array:
        """For each axis, whether one of the lesser modes could lie unseen between its nodes."""
        missed = np.zeros(self.index.shape[1], dtype=bool)
        for peak in self.lesser:
            gaps = self.lattice.root * self.lattice.spacing(self.lattice.positions(peak.centre))
            missed |= np.linalg.norm(np.linalg.lstsq(peak.basis, gaps)[0], axis=0) > 2
        return missed

    def ends_abruptly(self) -> bool:
        """Whether a node of some weight is next to one where the density cannot be computed."""
        if np.isfinite(self.heights).all():
            return False
        share = np.maximum(self.logs - self.logs.max(), self.heights - self.heights.max())
        heavy = self.index[share > np.log(min(self.tolerance, 1e-3))]
        steps = self.moves[np.abs(self.moves).sum(axis=1) == 1]
        lost = self.index[~np.isfinite(self.heights)]
        return not len(heavy) or bool(np.isin(keys(lost[:, None] + steps), keys(heavy)).any())
