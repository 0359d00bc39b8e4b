"""The sufficient statistics of a regression whose groups have effects of their own.

A cell is a combination of the labels of all the grouping factors, so its rows share their effects.
Those multiply the first k columns of [1, slopes, X, y]. Rotating a cell's rows changes no sum of
squares, and can leave only k rows that are not zero in those columns. The cell keeps these k. All
the other rows, of all the cells, say nothing of any effect, and share one triangular factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from conjugant.core.limits import require_room
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Levels, Matrix
from conjugant.inference.statistics.moments import triangle
from conjugant.inference.statistics.scan import scan
from conjugant.reading.arrays import dense
from conjugant.reading.codes import positions
from conjugant.reading.columns import is_unit, unit_weights
from conjugant.reading.labels import combine, union

#: A column that a projection shrinks to less than this share is only rounding error.
ROUNDING = 1e-14


def absorb(columns: Array, k: int, group: Array, count: int) -> Array:
    """The first k rows (count, k, m) of each group's triangular factor, by Gram-Schmidt.

    ``columns`` (m, rows) is overwritten: its first k become orthonormal within each group, and the
    others become what is left after their projection on those.
    """

    def total(values: Array) -> Array:
        return np.bincount(group, values, minlength=count).astype(float, copy=False)

    top = np.zeros((count, k, len(columns)))

    def project(i: int, scratch: Array) -> None:
        for j, q in enumerate(columns[: min(i, k)]):
            part = total(np.multiply(q, columns[i], out=scratch))
            top[:, j, i] += part
            columns[i] -= np.multiply(q, part.take(group, out=scratch, mode="clip"), out=scratch)

    def project_others(start: int, stop: int) -> None:
        scratch = np.empty(len(group))
        for i in range(k + start, k + stop):
            project(i, scratch)
            # Where nearly all of a column cancels, a second pass removes the errors of the first.
            if columns[i] @ columns[i] < 1e-6 * np.sum(top[:, :, i] ** 2):
                project(i, scratch)

    scratch = np.empty(len(group))
    for i, column in enumerate(columns[:k]):
        project(i, scratch)
        project(i, scratch)
        length = np.sqrt(total(np.square(column, out=scratch)))
        length[length <= ROUNDING * np.linalg.norm(top[:, :, i], axis=1)] = 0
        top[:, i, i], inverse = length, np.divide(1, length, out=np.zeros(count), where=length > 0)
        column *= inverse.take(group, out=scratch, mode="clip")
    over_rows(project_others, len(columns) - k, columns.size)
    return top


def factor_of(columns: Array) -> Array:
    """The triangular factor of ``columns`` (m, rows)."""
    return scan([columns.T], unit_weights(columns.shape[1])).factor(intercept=False)


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows [1, slopes, X, y], of k + m columns, cell by cell.

    Attributes
    ----------
    levels, codes
        The labels of each column of groups, and each cell's position among them (cells, columns).
    top
        Shape (cells, k, k + m). A cell's first row is √n times its means.
    within
        Shape (m, m): the factor of what the cells' own lines leave of [X y].
    """

    levels: dict[str, Levels]
    codes: Array
    top: Array
    within: Array

    @classmethod
    def of(
        cls,
        slopes: Array,
        others: Sequence[Matrix],
        weights: Array,
        codes: dict[str, Array],
        levels: dict[str, Levels],
    ) -> Self:
        """From rows, in which ``others`` are X and y."""
        k = 1 + slopes.shape[1]
        width = k + sum(part.shape[1] for part in others)
        require_room(width * len(weights), "The rows of a mixed model", "Use cj.stream")
        columns = np.empty((width, len(weights)))
        np.concatenate([dense(part).T for part in (slopes, *others)], out=columns[1:])
        columns[0] = 1
        if not is_unit(weights):
            columns *= np.sqrt(weights)
        return cls._reduced(columns, k, [codes[name] for name in levels], levels)

    @classmethod
    def _reduced(
        cls, columns: Array, k: int, codes: Sequence[Array], levels: dict[str, Levels]
    ) -> Self:
        cell, found = combine(codes, [len(labels) for labels in levels.values()])
        require_room(len(found) * k * len(columns), "The groups' statistics", "Use fewer columns")
        top = absorb(columns, k, cell, len(found))
        return cls(levels, found, top, factor_of(columns[k:]))

    @property
    def rows(self) -> Array:
        """The cells' rows, end to end."""
        return self.top.reshape(-1, self.top.shape[2])

    def factor(self) -> Array:
        """The triangular factor of [1, X, y], over all the rows."""
        k = self.top.shape[1]
        between = factor_of(np.delete(self.rows, np.s_[1:k], axis=1).T)
        return triangle(between, np.pad(self.within, ((0, 0), (1, 0))))

    def groups(self, by: tuple[str, ...]) -> tuple[Array, Array]:
        """Each cell's group of the factor ``by``, and the codes (groups, len(by)) of the groups."""
        columns = [self.codes[:, list(self.levels).index(name)] for name in by]
        return combine(columns, [len(self.levels[name]) for name in by])

    def blank(self) -> Self:
        return replace(self, top=0 * self.top, within=0 * self.within)

    def merge(self, other: Self) -> Self:
        """The cells' rows stand for the real ones, so they are reduced again together."""
        k = self.top.shape[1]
        levels = {name: union(own, other.levels[name], name) for name, own in self.levels.items()}
        codes = [
            np.concatenate(
                [positions(part.levels[name], labels)[part.codes[:, j]] for part in (self, other)]
            ).repeat(k)
            for j, (name, labels) in enumerate(levels.items())
        ]
        both = self._reduced(np.concatenate([self.rows, other.rows]).T.copy(), k, codes, levels)
        return replace(both, within=triangle(self.within, other.within, both.within))
