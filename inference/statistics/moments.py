"""The sufficient statistics of Gaussian columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from conjugant.core.errors import DataError
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Levels, Numbers
from conjugant.inference.statistics.counts import spread
from conjugant.inference.statistics.signature import Signature, Variable
from conjugant.inference.statistics.tables import class_moments, pool, spans
from conjugant.reading.columns import is_unit
from conjugant.reading.labels import union
from conjugant.reading.weighting import BOTH_OR_NEITHER

#: Past this many tiny factorisations, LAPACK's cost for each call outweighs its speed.
MANY = 256
#: The values in a run that stays in cache.
CUBED_AT_ONCE = 2**15


def triangle(*blocks: Array) -> Array:
    """A square upper-triangular T with TᵀT = Σ BᵀB over blocks B of shape (..., rows, m)."""
    m = blocks[0].shape[-1]
    if (short := m - sum([block.shape[-2] for block in blocks])) > 0:
        blocks = (*blocks, np.zeros((short, m)))
    batch = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    stacked = np.concatenate([np.broadcast_to(b, batch + b.shape[-2:]) for b in blocks], axis=-2)
    if stacked.shape[-2] <= 6 and math.prod(batch) > MANY:
        return by_rotations(stacked)
    return np.asarray(np.linalg.qr(stacked, mode="r"))


def by_rotations(stacked: Array) -> Array:
    """The same for many tiny blocks, by Givens rotations of them all. It may overwrite them."""
    rows = np.ascontiguousarray(np.moveaxis(stacked, (-2, -1), (0, 1)))
    m = rows.shape[1]
    for j in range(m):
        for i in range(j + 1, len(rows)):
            top, low = rows[j, j:], rows[i, j:]
            if low[0].any():
                length = np.hypot(top[0], low[0])
                c = np.divide(top[0], length, out=np.ones(length.shape), where=length > 0)
                s = np.divide(low[0], length, out=np.zeros(length.shape), where=length > 0)
                top[1:], low[1:] = c * top[1:] + s * low[1:], c * low[1:] - s * top[1:]
                top[0], low[0] = length, 0
    return np.moveaxis(rows[:m], (0, 1), (-2, -1))


def _merged_triangle(first: Array, second: Array, row: Array) -> Array:
    """The same for two triangles and one row (..., m). LAPACK can skip the triangles' zeros."""
    if row.ndim > 1:
        return triangle(first, second, row[..., None, :])
    return lapack.dtpqrt(len(row), min(len(row), 32), first, np.vstack([row, second]))[0]


@dataclass(frozen=True, eq=False)
class Precisions:
    """What rows of unequal precision add to their moments.

    Attributes
    ----------
    total, logs
        Σ weight · precision and Σ weight · log precision, of shape () or (groups,).
    plain
        The moments of the observed columns without precisions or groups, for the signature.
    """

    total: Array
    logs: Array
    plain: "Moments"

    def each(self, change: Callable[[Array], Array]) -> Self:
        return replace(self, total=change(self.total), logs=change(self.logs))


@dataclass(frozen=True, eq=False)
class Moments:
    """The count, means and centred scatter of m columns, perhaps for each of several groups.

    Attributes
    ----------
    n
        The total weight, of shape () or (groups,).
    mean
        Shape (..., m).
    root
        Upper triangular, (..., m, m): rootᵀroot = Σ weightᵢ (zᵢ − mean)(zᵢ − mean)ᵀ. Holding the
        factor, never the scatter itself, keeps twice as many digits.
    groups
        The labels of the leading axis, if there is one.
    cubes
        The summed cubed deviations of the last column from its mean over all the groups, which
        only the signature needs. It is nan where it is not known, as in files of format 1.
    precisions
        If the rows have them, they multiply the weights in ``mean`` and ``root``, but not in ``n``.
    """

    n: Array
    mean: Array
    root: Array
    groups: Levels | None = None
    cubes: float = math.nan
    precisions: Precisions | None = None

    @property
    def mass(self) -> Array:
        """Σ weight · precision, which is n for rows without precisions."""
        return self.n if self.precisions is None else self.precisions.total

    @property
    def log_constant(self) -> Numbers:
        """The part of one column's log likelihood that no parameter enters: Σ log √precision."""
        return 0.0 if self.precisions is None else self.precisions.logs / 2

    @property
    def plain(self) -> "Moments":
        """Moments of the observations that do not depend on their precisions."""
        return self if self.precisions is None else self.precisions.plain

    def noise_of(self, precisions: Array | None) -> Numbers:
        """The variance of the noise of new rows, over σ²."""
        if precisions is None and self.precisions is not None:
            raise DataError(
                "The fitted rows have precisions, so the noise of a row depends on its own: pass "
                f"precisions=. Their mean is {np.sum(self.mass) / np.sum(self.n):.6g}. To predict "
                "the line of a regression alone, pass noise=False."
            )
        return 1.0 if precisions is None else 1 / precisions

    @classmethod
    def empty(cls, m: int) -> Self:
        return cls(np.zeros(())[()], np.zeros(m), np.zeros((m, m)), cubes=0.0)

    @classmethod
    def by_group(cls, y: Array, weights: Array, group: Array, groups: Levels) -> Self:
        """The moments of one column ``y`` (rows,) within each group."""
        n, mean, scatter = class_moments(y[:, None], group, len(groups), weights, complete=True)
        return cls(n[:, 0], mean, np.sqrt(scatter)[..., None], groups)

    @np.errstate(over="ignore", invalid="ignore")
    def with_cubes(self, y: Array, weights: Array) -> Self:
        """The same with ``cubes``, from the last column ``y`` of the rows."""
        if self.precisions is not None:
            plain = self.plain.with_cubes(y, weights)
            return replace(self, precisions=replace(self.precisions, plain=plain))
        mean = self._response().mean

        def work(start: int, stop: int) -> float:
            cubes, buffer = 0.0, np.empty(min(stop - start, CUBED_AT_ONCE))
            for span in spans(start, stop, 1, CUBED_AT_ONCE):
                step = np.subtract(y[span], mean, out=buffer[: span.stop - span.start], dtype=float)
                weighted = step if is_unit(weights) else step * weights[span]
                cubes += np.einsum("i,i,i", step, step, weighted)  # dot would wake BLAS's threads
            return cubes

        return replace(self, cubes=float(sum(over_rows(work, len(y), len(y)))))

    @np.errstate(over="ignore", invalid="ignore")
    def _response(self) -> Variable:
        """The last column, over all the groups."""
        squares = (self.root[..., -1] ** 2).sum(axis=-1)
        return Variable.pooled(self.n, self.mean[..., -1], squares, 0.0)._replace(cubes=self.cubes)

    def signature(self, discrete: bool = False) -> Signature:
        y = self.plain._response()
        return Signature({None: y._replace(discrete=y.n if discrete else 0.0)})

    def blank(self) -> Self:
        precisions = self.precisions and Precisions(0 * self.n, 0 * self.n, self.plain.blank())
        return type(self)(0 * self.n, 0 * self.mean, 0 * self.root, self.groups, 0.0, precisions)

    def merge(self, other: Self) -> Self:
        """The moments of both sets of rows."""
        if (self.groups is None) != (other.groups is None):
            raise DataError("One side has groups and the other has none: pass by= to both.")
        if self.groups is not None and other.groups is not None and self.groups != other.groups:
            groups = union(self.groups, other.groups, "by")
            return self.over(groups).merge(other.over(groups))
        n1, n2 = np.expand_dims(self.mass, -1), np.expand_dims(other.mass, -1)
        _, mean, between = pool(n1, self.mean, n2, other.mean)
        root = _merged_triangle(self.root, other.root, between)
        if self.precisions or other.precisions:
            precisions = self._merged_precisions(other)
            return type(self)(self.n + other.n, mean, root, self.groups, precisions=precisions)
        with np.errstate(over="ignore", invalid="ignore"):
            cubes = float(
                Variable.pooled(*np.transpose([self._response(), other._response()])).cubes
            )
        return type(self)(self.n + other.n, mean, root, self.groups, cubes)

    def _merged_precisions(self, other: Self) -> Precisions | None:
        mine, theirs = self.precisions, other.precisions
        if mine and theirs:
            plain = mine.plain.merge(theirs.plain)
            return Precisions(mine.total + theirs.total, mine.logs + theirs.logs, plain)
        if np.any(other.n if mine else self.n):
            raise DataError(BOTH_OR_NEITHER)
        return mine or theirs

    def is_like(self, other: Self) -> bool:
        """Whether two sets of rows without groups have the same moments, up to rounding."""
        mine, theirs = (T.T.dot(T) for T in (self.factor(True), other.factor(True)))
        size = np.sqrt(1e-9 * mine.diagonal())
        return not np.any(abs(mine - theirs) > size[:, None] * size)

    def over(self, groups: Levels) -> Self:
        """The same moments among more ``groups``, of which the new ones are empty."""
        n, mean, root = (spread(a, 0, self.groups, groups) for a in (self.n, self.mean, self.root))
        own = self.precisions and self.precisions.each(lambda x: spread(x, 0, self.groups, groups))
        return type(self)(n, mean, root, groups, self.cubes, own)

    def take(self, columns: Array) -> Self:
        """The moments of some columns, in the order given."""
        same_last = columns[-1] == len(self.mean) - 1
        root, cubes = triangle(self.root[:, columns]), self.cubes if same_last else math.nan
        precisions = self.precisions
        if precisions and len(self.plain.mean) > 1:  # every column is observed
            precisions = replace(precisions, plain=self.plain.take(columns))
        return type(self)(self.n, self.mean[columns], root, None, cubes, precisions)

    def of_groups(self, chosen: Array) -> Self:
        """The moments of the groups at the positions ``chosen``."""
        groups = tuple((self.groups or ())[i] for i in chosen)
        own = self.precisions and self.precisions.each(lambda x: x[chosen])
        parts = self.n[chosen], self.mean[chosen], self.root[chosen]
        return type(self)(*parts, groups, precisions=own)

    def factor(self, intercept: bool) -> Array:
        """A triangular T with TᵀT = ZᵀZ, for Z the uncentred columns after an optional 1."""
        m = self.mean.shape[-1]
        T = np.zeros((*self.mean.shape[:-1], m + 1, m + 1))
        T[..., 0, 0] = root = np.sqrt(self.mass)
        T[..., 0, 1:] = np.expand_dims(root, -1) * self.mean
        T[..., 1:, 1:] = self.root
        return T if intercept else triangle(T[..., 1:])
