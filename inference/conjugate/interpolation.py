"""The continuous density between the nodes of the quadrature, for its quantiles and its draws.

A spline runs through the square roots of the weights. Its square cannot be negative, and falls
smoothly to 0 where the nodes end, as a spline through the log weights would not.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from conjugant.core.types import Array, Numbers
from conjugant.inference.conjugate.lattice import Lattice
from conjugant.inference.distributions.links import Link
from conjugant.inference.distributions.mixture import expectation, moments
from conjugant.inference.distributions.roots import invert, normal_score
from conjugant.inference.distributions.univariate import Distribution

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

DEGREE = 5
#: Nodes of weight 0 around the others, on which the spline comes to rest.
MARGIN = 3
#: Conditional CDFs are linear on cells of this width, in standard deviations, or on finer ones.
CELL = 1 / 32
#: About the most numbers that one block of draws may need.
BLOCK_CELLS = 2**21
#: This Gauss-Legendre rule is exact for the square of the spline between two nodes.
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(DEGREE + 1)


def _spline(values: Array, axis: int = 0) -> "BSpline":
    """The spline through ``values`` at the positions 0, 1, 2, … of an axis."""
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(np.arange(values.shape[axis]), values, DEGREE, axis=axis)


@dataclass(frozen=True, eq=False)
class Profile:
    """The density of one coordinate: ``roots``² at the nodes of a line, from index ``first`` on."""

    lattice: Lattice
    first: int
    roots: Array

    def cdf(self, t: Array) -> Array:
        at, node = self._locate(t)
        return (self._below[node] + self._mass(node, at)) / self._below[-1]

    def sf(self, t: Array) -> Array:
        at, node = self._locate(t)
        return (self._above[node + 1] + self._mass(at, node + 1)) / self._above[0]

    def log_prob(self, t: Array) -> Array:
        at = self._locate(t)[0]
        logs = np.log(self._curve(at) ** 2 / self._below[-1])
        logs = logs - self.lattice.log_volume((at + self.first)[..., None])
        return np.where((at == 0) | (at == len(self.roots) - 1), -np.inf, logs)

    def points(self, per_node: int) -> Array:
        """Values of the coordinate that span its range."""
        at = np.arange(len(self.roots) * per_node) / per_node + self.first
        return self.lattice.points(at[:, None])[:, 0]

    def _locate(self, t: Array) -> tuple[Array, Array]:
        """The position of each t among the roots, and the node before it."""
        at = self.lattice.positions(np.asarray(t)[..., None])[..., 0] - self.first
        at = np.clip(at, 0, len(self.roots) - 1)
        return at, np.minimum(np.nan_to_num(at).astype(int), len(self.roots) - 2)

    def _mass(self, start: Array, stop: Array) -> Array:
        half = (stop - start) / 2
        inside = np.asarray(start + half)[..., None] + np.asarray(half)[..., None] * _POINTS
        return half * (self._curve(inside) ** 2 @ _WEIGHTS)

    @cached_property
    def _curve(self) -> "BSpline":
        return _spline(self.roots)

    @cached_property
    def _cells(self) -> Array:
        nodes = np.arange(len(self.roots))
        return self._mass(nodes[:-1], nodes[1:])

    @cached_property
    def _below(self) -> Array:
        return np.append(0, np.cumsum(self._cells))

    @cached_property
    def _above(self) -> Array:
        return np.append(np.cumsum(self._cells[::-1])[::-1], 0)


@dataclass(frozen=True, eq=False, repr=False)
class Marginal(Distribution):
    """The distribution of the parameter that one coordinate stands for.

    The moments are sums over its ``values`` at the nodes, and the profile is only made if more than
    those is asked for. ``order`` is that from which the moments are known to be infinite.
    """

    make_profile: Callable[[], Profile]
    link: Link
    log_weights: Array
    values: Array
    order: float = np.inf

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def support(self) -> tuple[float, float]:
        return self.link.support

    def mode(self) -> Array:
        t = self._profile.points(64)
        t = t[(self._profile.cdf(t) > 1e-6) & (self._profile.sf(t) > 1e-6)]
        return self.link.from_line(t[np.argmax(self._profile.log_prob(t) - self.link.log_slope(t))])

    @cached_property
    def _profile(self) -> Profile:
        return self.make_profile()

    def _mean(self) -> Numbers:
        return expectation(self.log_weights, self.values) if self.order > 1 else np.inf

    def _sd(self) -> Numbers:
        return moments(self.log_weights, self.values, 0.0)[1] if self.order > 2 else np.inf

    def _cdf(self, x: Array) -> Array:
        return self._profile.cdf(self.link.to_line(x))

    def _sf(self, x: Array) -> Array:
        return self._profile.sf(self.link.to_line(x))

    def _log_prob(self, x: Array) -> Array:
        t = self.link.to_line(np.clip(x, *self.support))
        return np.where(np.isinf(t), -np.inf, self._profile.log_prob(t) - self.link.log_slope(t))

    def _quantile(self, q: Array) -> Array:
        line = self._profile.lattice
        t = invert(self._profile.cdf, q, line.centre[0], line.root[0, 0], (-np.inf, np.inf))
        return np.select([q == 0, q == 1], self.support, self.link.from_line(t))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        t = self._profile.points(128)
        return self.link.from_line(np.interp(rng.uniform(size=size), self._profile.cdf(t), t))


@dataclass(frozen=True, eq=False)
class Interpolant:
    """The roots of the weights, in a box of the lattice whose lowest index is ``corner``."""

    lattice: Lattice
    corner: Array
    roots: Array

    @classmethod
    def of(cls, lattice: Lattice, index: Array, log_weights: Array) -> Self:
        heavy = log_weights > -60  # the others are there for the moments
        index, log_weights = index[heavy], log_weights[heavy]
        corner = index.min(axis=0) - MARGIN
        roots = np.zeros(index.max(axis=0) + MARGIN + 1 - corner)
        roots[tuple((index - corner).T)] = np.exp(log_weights / 2)
        return cls(lattice, corner, roots)

    def profile(self, axis: int) -> Profile:
        """The marginal density of a coordinate."""
        lattice, row = self.lattice, self.lattice.root[axis]
        own = np.linalg.norm(row).reshape(1, 1)
        if np.count_nonzero(row) == 1:
            others = tuple(k for k in range(len(row)) if k != axis)
            line = Lattice(lattice.centre[[axis]], own, lattice.steps[[axis]])
            return Profile(line, self.corner[axis], np.sqrt((self.roots**2).sum(axis=others)))
        line = Lattice(lattice.centre[[axis]], own, lattice.steps.min(keepdims=True) / 2)
        values = lattice.points(np.argwhere(self.roots) + self.corner)[:, axis]
        low, high = line.positions(np.array([[values.min()], [values.max()]]))[:, 0]
        index = np.arange(int(low) - MARGIN, int(high) + MARGIN + 1)[:, None]
        masses = self._slices(axis, line.points(index)[:, 0]) * line.spacing(index)[:, 0]
        return Profile(line, index[0, 0], np.sqrt(masses))

    def _slices(self, axis: int, values: Array) -> Array:
        """The density, up to a constant, at values of a coordinate that cuts across the lattice.

        Each line along the lattice's most nearly parallel axis takes each value once, and adds the
        density that it has there.
        """
        from scipy.ndimage import map_coordinates, spline_filter

        lattice, row, d = self.lattice, self.lattice.root[axis], self.roots.ndim
        along = int(np.abs(row).argmax())
        coefficients = spline_filter(self.roots, DEGREE, mode="mirror")
        per_node = 4 if d == 2 else 1
        heavy = (self.roots**2).sum(axis=along, keepdims=True) > 1e-13
        lines = np.argwhere(np.repeat(heavy, per_node, axis=1 - along) if d == 2 else heavy)
        lines = lines / per_node + self.corner
        lines[:, along] = 0
        rest = lattice.points(lines)[:, axis]
        line = Lattice(np.zeros(1), np.ones((1, 1)), lattice.steps[[along]])
        density = np.zeros(len(values))
        for i, value in enumerate(values):
            lines[:, [along]] = line.positions((value - rest[:, None]) / row[along])
            roots = map_coordinates(
                coefficients, (lines - self.corner).T, order=DEGREE, prefilter=False
            )
            density[i] = np.sum(roots**2 / lattice.spacing(lines)[:, along])
        return density

    def quantiles(self, chances: Array) -> Array:
        """The φ (n, d) at which each coordinate's CDF, given those before it, is ``chances``."""
        at = np.zeros(chances.shape)
        for rows, axis, width, cdf in self._conditionals(at):
            chance = chances[rows, axis]
            if len(cdf) == 1:
                at[rows, axis] = np.interp(chance, cdf[0], width * np.arange(cdf.shape[1]))
                continue
            cell = (cdf[:, 1:-1] <= chance[:, None]).sum(axis=1)
            low, high = np.take_along_axis(cdf, cell[:, None] + [0, 1], axis=1).T
            at[rows, axis] = width * (cell + (chance - low) / (high - low))
        return self.lattice.points(at + self.corner)

    def scores(self, points: Array) -> Array:
        """The inverse of :meth:`quantiles`, as normal scores."""
        at = np.nan_to_num(self.lattice.positions(points) - self.corner)
        at, chances = np.clip(at, 0, np.array(self.roots.shape) - 1), np.zeros(at.shape)
        for rows, axis, width, cdf in self._conditionals(at):
            place = at[rows, axis] / width
            cell = np.minimum(place.astype(int), cdf.shape[1] - 2)
            low, high = np.take_along_axis(cdf, cell[:, None] + [0, 1], axis=1).T
            chances[rows, axis] = low + (place - cell) * (high - low)
        return normal_score(chances)

    def _conditionals(self, at: Array) -> Iterator[tuple[slice, int, float, Array]]:
        """For each block of rows and each axis in turn: the width of a cell, and the CDFs.

        Those are given the positions ``at`` of the earlier axes, which the caller may be filling.
        """
        shape = self.roots.shape
        counts = np.maximum(self.lattice.steps / CELL, 2).astype(int)
        height = max(BLOCK_CELLS // max(self.roots[0].size, *(counts * shape)), 1)
        for start in range(0, len(at), height):
            rows, roots = slice(start, start + height), self.roots[None]
            for axis, (size, count) in enumerate(zip(shape, counts, strict=True)):
                roots = roots.reshape(len(roots), size, -1)
                middles = (np.arange((size - 1) * count) + 0.5) / count
                masses = _spline(np.linalg.norm(roots, axis=2), axis=1)(middles) ** 2 + 1e-300
                cdf = np.cumsum(np.pad(masses, ((0, 0), (1, 0))), axis=1)
                yield rows, axis, 1 / count, cdf / cdf[:, -1:]
                if axis == 0 and len(shape) > 1:
                    roots = _spline(roots[0])(at[rows, 0])
                elif axis + 1 < len(shape):
                    roots = _spline(np.eye(size))(at[rows, axis])[:, None] @ roots
