"""The sufficient statistics of Gaussian columns."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.linalg import lapack

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Levels
from conjugant.inference.statistics.counts import spread
from conjugant.reading.arrays import some
from conjugant.reading.labels import union


def triangle(*blocks: Array) -> Array:
    """A square upper-triangular T with TᵀT = Σ BᵀB over blocks B of shape (..., rows, m)."""
    m = blocks[0].shape[-1]
    if (short := m - sum([block.shape[-2] for block in blocks])) > 0:
        blocks = (*blocks, np.zeros((short, m)))
    if batch := max([block.shape[:-2] for block in blocks], key=len):
        blocks = tuple(np.broadcast_to(block, batch + block.shape[-2:]) for block in blocks)
    stacked = np.concatenate(blocks, axis=-2)
    if batch or not 0 < stacked.size <= 4096:
        return np.linalg.qr(stacked, mode="r")
    return small_triangle(stacked)


def small_triangle(rows: Array) -> Array:
    """The same for one small block, which it overwrites, without NumPy's overhead."""
    m = rows.shape[1]
    if len(rows) < m:
        return triangle(rows)
    return lapack.dgeqrf(rows, overwrite_a=True)[0][:m] * _upper(m)


@cache
def _upper(m: int) -> Array:
    return np.triu(np.ones((m, m)))


def _as_scale(values: Array) -> Array:
    return np.asarray(values)[..., None, None]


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
    """

    n: Array
    mean: Array
    root: Array
    groups: Levels | None = None

    @classmethod
    def empty(cls, m: int) -> Self:
        return cls(np.float64(0), np.zeros(m), np.zeros((m, m)))

    @classmethod
    def by_group(cls, y: Array, weights: Array, group: Array, groups: Levels) -> Self:
        """The moments of one column ``y`` (rows,) within each group."""

        def total(values: Array) -> Array:
            return np.bincount(group, values, minlength=len(groups)).astype(float, copy=False)

        n = total(weights)
        divisor = np.where(n > 0, n, 1)
        rough = total(weights * y) / divisor
        residual = y - rough[group]
        error = total(weights * residual) / divisor
        scatter = np.maximum(total(weights * residual**2) - n * error**2, 0)
        return cls(n, (rough + error)[:, None], _as_scale(np.sqrt(scatter)), groups)

    def merge(self, other: Self) -> Self:
        """The moments of both sets of rows.

        S = S₁ + S₂ + (n₁ n₂ / n) (mean₂ − mean₁)(mean₂ − mean₁)ᵀ
        """
        if (self.groups is None) != (other.groups is None):
            raise DataError("One side has groups and the other has none: pass by= to both.")
        if self.groups is not None and other.groups is not None and self.groups != other.groups:
            groups = union(self.groups, other.groups, "by")
            return self.over(groups).merge(other.over(groups))
        n = self.n + other.n
        share = other.n / np.where(n > 0, n, 1)
        step = other.mean - self.mean
        between = _as_scale(np.sqrt(self.n * share)) * step[..., None, :]
        mean = self.mean + share[..., None] * step
        return type(self)(n, mean, triangle(self.root, other.root, between), self.groups)

    def is_like(self, other: Self) -> bool:
        """Whether two sets of rows without groups have the same moments, up to rounding."""
        if self.n == other.n and not (
            some(self.mean != other.mean) or some(self.root != other.root)
        ):
            return True
        mine, theirs = (T.T.dot(T) for T in (self.factor(True), other.factor(True)))
        size = np.sqrt(1e-9 * mine.diagonal())
        return not some(abs(mine - theirs) > size[:, None] * size)

    def over(self, groups: Levels) -> Self:
        """The same moments among more ``groups``, of which the new ones are empty."""
        n, mean, root = (spread(a, 0, self.groups, groups) for a in (self.n, self.mean, self.root))
        return type(self)(n, mean, root, groups)

    def of_groups(self, chosen: Array) -> Self:
        """The moments of the groups at the positions ``chosen``."""
        groups = tuple((self.groups or ())[i] for i in chosen)
        return type(self)(self.n[chosen], self.mean[chosen], self.root[chosen], groups)

    def factor(self, intercept: bool) -> Array:
        """A triangular T with TᵀT = ZᵀZ, for Z the uncentred columns after an optional 1."""
        m = self.mean.shape[-1]
        T = np.zeros((*self.mean.shape[:-1], m + 1, m + 1))
        T[..., 0, 0] = root = np.sqrt(self.n)
        T[..., 0, 1:] = (root * self.mean.T).T
        T[..., 1:, 1:] = self.root
        return T if intercept else triangle(T[..., 1:])

    def pseudo_rows(self) -> tuple[Array, Array]:
        """Rows (..., 2m, m) and weights (..., 2m) that have these very moments.

        They are mean ± √(m/n) rootⱼ, for each row j of the factor, each of weight n / 2m.
        """
        m = self.mean.shape[-1]
        step = self.root * _as_scale(np.sqrt(m / np.where(self.n > 0, self.n, 1)))
        rows = self.mean[..., None, :] + np.concatenate([step, -step], axis=-2)
        return rows, np.repeat(self.n[..., None] / (2 * m), 2 * m, axis=-1)
