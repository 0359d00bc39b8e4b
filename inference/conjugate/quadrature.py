"""The library's one quadrature: a density of one to three real coordinates φ, on a lattice.

1. Scan for modes, and whiten at the highest (``peaks.py``).
2. Lay the trapezoid rule on a stretched lattice (``lattice.py``), and add nodes outwards from the
   modes until their weights are negligible.
3. Leave out every other node along an axis. If that changes the evidence or the moments, halve the
   spacing along that axis, and go back to 2.

For a smooth density each halving squares the error, so the last change, which is reported as
``error``, is far above the true error. No node is evaluated twice.

Examples
--------
A scale τ with the density τ² exp(−τ), whose coordinate is φ = log τ. The density that is passed is
that of φ, so it has the Jacobian τ.

>>> import numpy as np
>>> from conjugant.inference.distributions.links import Log
>>> rule = integrate(lambda phi: 3 * phi[:, 0] - np.exp(phi[:, 0]), start=[0.0], links=[Log()])
>>> print(np.exp(rule.log_evidence).round(9), rule.error < 1e-6)
2.0 True
>>> tau = rule.marginal(0)
>>> print(tau.mean().round(9), tau.quantile(0.5).round(5))
3.0 2.67406
>>> draws = rule.sample(5, np.random.default_rng(0))
>>> draws.shape, rule.scores(draws).shape
((5, 1), (5, 1))
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from conjugant.core.errors import ImproperPosteriorError, NotConjugateError
from conjugant.core.types import Array
from conjugant.inference.conjugate.interpolation import Interpolant, Marginal
from conjugant.inference.conjugate.lattice import Lattice
from conjugant.inference.conjugate.peaks import LogDensity, Peak, find_peaks
from conjugant.inference.distributions.links import FAR, Link
from conjugant.inference.distributions.mixture import REMOTE, moments
from conjugant.inference.distributions.special import quietly

#: From nodes (nodes, d) to some numbers at each (nodes, m).
Quantities: TypeAlias = Callable[[Array], Array]

#: By the number of coordinates: the default tolerance, and the scan's points on each axis.
TOLERANCE = {1: 1e-6, 2: 1e-3, 3: 3e-3}
SCAN = {1: 41, 2: 13, 3: 7}
MOST_NODES = 200_000
#: The lattice is never finer than this, in standard deviations.
LEAST_STEP = 2.0**-10
#: A node's index along each axis takes 21 bits of one whole number, which is its key.
_PLACES = 2 ** (21 * np.arange(3))


@dataclass(frozen=True, eq=False)
class Quadrature:
    """A density of φ, as weighted nodes and as a continuous interpolant.

    Attributes
    ----------
    nodes, log_weights
        Shapes (nodes, d) and (nodes,). The weights sum to 1, and none is 0.
    log_evidence
        The log of the integral of the density.
    error
        The greatest change, when every other node is left out, in the log evidence or in a mean or
        a standard deviation, which are measured in standard deviations.
    log_density, links
        As they were passed to :func:`integrate`.
    lattice, index
        The nodes are ``lattice.points(index)``.
    """

    nodes: Array
    log_weights: Array
    log_evidence: float
    error: float
    log_density: LogDensity
    links: tuple[Link, ...]
    lattice: Lattice
    index: Array

    def log_prob(self, points: Array) -> Array:
        """The normalised log density at points (n, d). It is evaluated, and not interpolated."""
        return _guarded(self.log_density, self.links)(points) - self.log_evidence

    @quietly
    def marginal(self, axis: int, link: Link | None = None) -> Marginal:
        """The continuous distribution of ``link.from_line(φ[axis])``, by default with its own link.

        A moment that does not exist is inf.
        """
        link = link or self.links[axis]
        mean, sd = moments(self.log_weights, link.from_line(self.nodes[:, axis]), 0.0)
        return Marginal(lambda: self._interpolant.profile(axis), link, float(mean), float(sd))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Continuous draws of φ, of shape (n, d)."""
        return self._interpolant.quantiles(rng.uniform(size=(n, len(self.links))))

    def scores(self, points: Array) -> Array:
        """Points (n, d) through the CDF of each coordinate given those before, as normal scores."""
        return self._interpolant.scores(points)

    @quietly
    def mode(self) -> Array:
        """The φ of greatest density."""
        from scipy.optimize import minimize

        start, root = self.nodes[np.argmax(self._log_heights)], self.lattice.root
        found = minimize(
            lambda z: -self.log_prob(start + (root @ z)[None])[0], 0 * start, jac="3-point"
        )
        return start + root @ found.x

    @property
    def _log_heights(self) -> Array:
        return self.log_weights - self.lattice.log_volume(self.index)

    @cached_property
    def _interpolant(self) -> Interpolant:
        return Interpolant.of(self.lattice, self.index, self.log_weights)


@quietly
def integrate(
    log_density: LogDensity,
    start: ArrayLike,
    reach: ArrayLike = 10.0,
    *,
    links: Sequence[Link] | None = None,
    tolerance: float | None = None,
    scan: int | None = None,
    watch: Quantities | None = None,
    locations: Quantities | None = None,
    what: str = "the hyperparameters",
    remedy: str = "Sample the model with cj.nuts",
) -> Quadrature:
    """Integrate a density over the whole of one to three real coordinates.

    Parameters
    ----------
    log_density
        From nodes (nodes, d) to their log densities (nodes,), which need not be normalised. One
        that is not finite counts as a density of 0, and is an error unless the mass ends before it.
    start, reach
        The scan for modes covers ``start ± reach``, and the mass may lie outside that. If ``start``
        is (k, d) and not (d,), its later rows are other places from which to climb to a mode.
    links
        The parameter that each coordinate stands for, such as ``Log()`` for exp φ. The nodes go far
        enough into the tails for its mean and variance. By default, the coordinate itself.
    tolerance
        The greatest ``error`` to accept: by default 1e-6, 1e-3 or 3e-3, for 1, 2 or 3 coordinates.
        Where nodes are dear, 0.2 takes about 10 on each axis and has a true error near 1e-4.
    scan
        The scan's points on each axis: by default 41, 13 or 7. With 1, climb from ``start`` alone.
    watch
        The quantities whose means and variances must settle, in place of the links' parameters.
    locations
        The centres of conditional distributions, each divided by its sd. The nodes are made close
        enough for a mixture of those to be smooth. Pass any that φ may all but determine.
    what, remedy
        For the errors: the names of the parameters, and what a user can do.

    Raises
    ------
    ImproperPosteriorError
        If the tails do not fall.
    NotConjugateError
        If the rule does not settle, as at a jump, or if separate modes need too many nodes.
    """
    starts = np.atleast_2d(np.asarray(start, dtype=float))
    d = starts.shape[1]
    links = tuple(links or [Link()] * d)
    density = _guarded(log_density, links)
    peaks = find_peaks(density, starts, np.broadcast_to(reach, d), scan or SCAN[d])
    if not peaks:
        raise NotConjugateError(f"The density of {what} is 0 wherever it was tried. {remedy}.")
    grid = _Grid(density, links, peaks, tolerance or TOLERANCE[d], watch)
    while grid.spread():
        changes = grid.changes()
        if locations is not None:
            changes = np.maximum(changes, grid.ripples(locations))
        coarse = (changes > grid.tolerance) | grid.misses_a_peak()
        if not coarse.any() and not grid.ends_abruptly():
            return grid.result(log_density, float(changes.max()))
        if not coarse.any() or grid.lattice.steps[coarse].min() <= LEAST_STEP:
            break
        if len(grid.index) * 2 ** coarse.sum() > MOST_NODES:
            break
        grid.halve(coarse)
    if grid.ends_abruptly():
        raise ImproperPosteriorError(
            f"The density of {what} does not fall away before the end of the range in which it can "
            f"be computed: the posterior is improper, or it ends in a jump. {remedy}."
        )
    cause = "separate modes" if len(grid.peaks) > 1 else "a jump, a kink or a curved ridge"
    raise NotConjugateError(
        f"The integral over {what} has not settled with {len(grid.index):,} nodes: the posterior "
        f"seems to have {cause}. {remedy}."
    )


def _guarded(log_density: LogDensity, links: tuple[Link, ...]) -> LogDensity:
    """The log density, with −inf where it is not finite or where a parameter would overflow."""
    limits = np.array([FAR if np.isfinite(link.support).any() else 1e100 for link in links])

    def guarded(points: Array) -> Array:
        logs, inside = np.full(len(points), -np.inf), (np.abs(points) < limits).all(axis=1)
        if inside.any():
            logs[inside] = log_density(points[inside])
        return np.where(np.isfinite(logs), logs, -np.inf)

    return quietly(guarded)


def _root(peak: Peak) -> Array:
    """A triangular factor of the covariance at a mode, or a diagonal one if that serves as well.

    A weak correlation seldom lasts into the tails, where axes that followed it would miss the mass.
    """
    root = np.transpose(np.linalg.qr(peak.basis.T, mode="r"))
    root = root * np.where(root.diagonal() < 0, -1, 1)
    given_the_rest = 1 / np.linalg.norm(np.linalg.pinv(root, rcond=0), axis=0)
    weak = np.all(given_the_rest > 0.7 * np.linalg.norm(root, axis=1))
    return np.diag(given_the_rest) if weak else root


class _Grid:
    """The nodes that have been evaluated so far, with their log densities."""

    def __init__(
        self,
        density: LogDensity,
        links: tuple[Link, ...],
        peaks: list[Peak],
        tolerance: float,
        watch: Quantities | None,
    ) -> None:
        d = len(links)
        self.density, self.links, self.tolerance = density, links, tolerance
        self.watch = watch or self.parameters
        #: A term that is this far below the greatest, in nats, is negligible.
        self.depth = -np.log(tolerance * min(tolerance, 1e-3))
        masses = np.array([peak.height + np.linalg.slogdet(peak.basis)[1] for peak in peaks])
        self.peaks = [peaks[i] for i in np.flatnonzero(masses >= masses.max() - self.depth)]
        top = self.peaks[0]
        self.lattice = Lattice(top.centre, _root(top), np.ones(d))
        self.index, self.heights = np.zeros((1, d), dtype=int), np.array([top.height])
        # Each batch adds the neighbours of the nodes that matter. A line can afford more of them.
        ahead = np.arange(1, 5)[:, None] if d == 1 else np.eye(d, dtype=int)
        self.moves = np.concatenate([ahead, -ahead])

    @property
    def logs(self) -> Array:
        """The log of each node's term of the integral."""
        return self.heights + self.lattice.log_volume(self.index)

    def keys(self, index: Array) -> Array:
        return index @ _PLACES[: len(self.links)]

    def values(self) -> Array:
        return self.watch(self.lattice.points(self.index))

    def parameters(self, points: Array) -> Array:
        return np.stack([link.from_line(points[:, j]) for j, link in enumerate(self.links)], 1)

    def matters(self) -> Array:
        """Whether each node adds to the integral, or to the mean or the variance of a parameter.

        A moment that does not exist would lead on for ever, so it is followed only so far.
        """
        logs, values = self.logs, self.values()
        logs = (logs - logs.max())[:, None]
        sizes = np.log(np.abs(values - values[logs.argmax()]))
        terms = np.concatenate([logs, logs + sizes, logs + 2 * sizes], axis=1)
        terms = np.where(logs > 1.5 * REMOTE, terms, -np.inf)
        return (terms > terms.max(axis=0) - self.depth).any(axis=1)

    def spread(self) -> bool:
        """Add nodes until all that matter have their neighbours. False if they are too many."""
        seeds = self.lattice.positions(np.array([peak.centre for peak in self.peaks]))
        seeds = np.rint(np.nan_to_num(seeds)).astype(int)
        done = np.zeros(0, dtype=bool)
        while len(self.index) <= MOST_NODES:
            done = np.append(done, np.zeros(len(self.index) - len(done), dtype=bool))
            edge = self.matters() & ~done
            done |= edge
            around = (self.index[edge, None] + self.moves).reshape(-1, len(self.links))
            wanted = np.concatenate([seeds, around])
            known = len(self.index)
            first = np.unique(self.keys(np.concatenate([self.index, wanted])), return_index=True)[1]
            new = wanted[first[first >= known] - known]
            if not len(new):
                return True
            self.heights = np.append(self.heights, self.density(self.lattice.points(new)))
            self.index = np.concatenate([self.index, new])
        return False

    def halve(self, axes: Array) -> None:
        factor = np.where(axes, 2, 1)
        self.index = self.index * factor
        self.lattice = replace(self.lattice, steps=self.lattice.steps / factor)

    def changes(self) -> Array:
        """For each axis, what leaving out every other node does to the evidence and the moments."""
        finite = np.isfinite(self.heights)
        index, logs, values = self.index[finite], self.logs[finite], self.values()[finite]
        logs = logs - logs.max()
        weights = np.exp(logs) / np.exp(logs).sum()
        values = np.concatenate([index, values], axis=1)
        offsets = values - values[logs.argmax()]
        # The terms of the integral, of each mean and of half of each variance, in their own units.
        first, second = weights[:, None] * offsets, weights[:, None] * offsets**2
        terms = np.concatenate([weights[:, None], first, second], axis=1)
        sizes = np.abs(terms).sum(axis=0)
        exists = np.abs(terms[logs < REMOTE]).sum(axis=0) < self.tolerance * sizes
        sizes[1 + values.shape[1] :] *= 2
        # The rule on the even nodes, less the whole rule, is the sum with alternating signs.
        signs = 1 - 2 * (index.T % 2)
        return np.abs(signs @ (terms[:, exists] / sizes[exists])).max(axis=1)

    def ripples(self, locations: Quantities) -> Array:
        """For each axis, the mass that ripples misplace in the density of a mixture over the nodes.

        Normals that are a distance δ apart, in sds, add up to ripples of height 2 exp(−2π² / δ²).
        """
        weights = np.exp(self.logs - np.logaddexp.reduce(self.logs))
        index, weights = self.index[weights > 0], weights[weights > 0]
        here, ripples = locations(self.lattice.points(index)), []
        for step in np.eye(len(self.links)):
            gaps = np.abs(locations(self.lattice.points(index + step)) - here).max(axis=1)
            ripples.append(np.nansum(2 * weights * np.exp(-2 * np.pi**2 / gaps**2)))
        return np.array(ripples)

    def misses_a_peak(self) -> Array:
        """For each axis, whether one of the lesser modes could lie unseen between its nodes."""
        missed = np.zeros(len(self.links), dtype=bool)
        for peak in self.peaks[1:]:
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
        return bool(np.isin(self.keys(lost[:, None] + steps), self.keys(heavy)).any())

    def result(self, log_density: LogDensity, error: float) -> Quadrature:
        logs = self.logs
        kept = np.flatnonzero(logs - logs.max() > 3 * REMOTE)
        kept = kept[np.argsort(self.keys(self.index[kept]))]
        index, relative = self.index[kept], logs[kept] - logs.max()
        total = np.log(np.exp(relative).sum())  # apart from the maximum, which would round it
        nodes, log_weights = self.lattice.points(index), relative - total
        log_evidence = float(logs.max() + total)
        return Quadrature(
            nodes, log_weights, log_evidence, error, log_density, self.links, self.lattice, index
        )
