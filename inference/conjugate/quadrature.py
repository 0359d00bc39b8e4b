"""The library's one quadrature: a density of one to three real coordinates φ, on a lattice.

1. Scan for modes, and whiten at the highest (``peaks.py``).
2. Lay the trapezoid rule on a stretched lattice (``lattice.py``), and add nodes outwards from the
   modes until their weights are negligible (``grid.py``).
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

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from conjugant.core.errors import ImproperPosteriorError, NotConjugateError
from conjugant.core.types import Array
from conjugant.inference.conjugate.grid import MOST_NODES, Grid, Quantities, keys
from conjugant.inference.conjugate.interpolation import Interpolant, Marginal
from conjugant.inference.conjugate.lattice import Lattice
from conjugant.inference.conjugate.peaks import LogDensity, Peak, find_peaks
from conjugant.inference.distributions.links import FAR, Link
from conjugant.inference.distributions.mixture import REMOTE
from conjugant.inference.distributions.special import EPSILON, quietly

#: By the number of coordinates: the default tolerance, and the scan's points on each axis.
TOLERANCE = {1: 1e-6, 2: 1e-3, 3: 3e-3}
SCAN = {1: 41, 2: 13, 3: 7}
#: The lattice is never finer than this, in standard deviations.
LEAST_STEP = 2.0**-10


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
        values = link.from_line(self.nodes[:, axis])
        return Marginal(lambda: self._interpolant.profile(axis), link, self.log_weights, values)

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
    peaks: list[Peak] | None = None,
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
    peaks
        The modes, highest first, from a search of the caller's own. There is then no scan.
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
    peaks = peaks or find_peaks(density, starts, np.full(d, reach), scan or SCAN[d])
    if not peaks:
        raise NotConjugateError(f"The density of {what} is 0 wherever it was tried. {remedy}.")

    def parameters(points: Array) -> Array:
        return np.stack([link.from_line(points[:, j]) for j, link in enumerate(links)], axis=1)

    grid = Grid(density, watch or parameters, peaks, tolerance or TOLERANCE[d])
    while grid.spread():
        changes = grid.changes(locations)
        # A log density of 10¹² has only four decimals, and no rule can settle further than those.
        rounding = min(4 * EPSILON * abs(grid.heights.max()), 1e-2)
        coarse = (changes > max(grid.tolerance, rounding)) | grid.misses_a_peak()
        if not coarse.any() and not grid.ends_abruptly():
            return _finish(grid, log_density, links, float(changes.max()))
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
    cause = "separate modes, or jumps" if grid.lesser else "a jump, a kink or a curved ridge"
    raise NotConjugateError(
        f"The integral over {what} has not settled with {len(grid.index):,} nodes: the posterior "
        f"seems to have {cause}. {remedy}."
    )


def _guarded(log_density: LogDensity, links: tuple[Link, ...]) -> LogDensity:
    """The log density, with −inf where it is not finite or where a parameter would overflow."""
    limits = np.array([1e100 if link.support == Link.support else FAR for link in links])

    def guarded(points: Array) -> Array:
        logs, inside = np.full(len(points), -np.inf), (np.abs(points) < limits).all(axis=1)
        if inside.any():
            logs[inside] = log_density(points[inside])
        return np.where(np.isfinite(logs), logs, -np.inf)

    return quietly(guarded)


def _finish(
    grid: Grid, log_density: LogDensity, links: tuple[Link, ...], error: float
) -> Quadrature:
    relative = grid.logs - grid.logs.max()
    kept = np.flatnonzero(relative > 3 * REMOTE)
    kept = kept[np.argsort(keys(grid.index[kept]))]
    total = np.log(np.exp(relative[kept]).sum())  # apart from the maximum, which would round it
    weighted = grid.points[kept], relative[kept] - total, float(grid.logs.max() + total)
    return Quadrature(*weighted, error, log_density, links, grid.lattice, grid.index[kept])
