"""The sufficient statistics of counts: heads in trials, or events in an exposure."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from conjugant.core.types import Array, Levels
from conjugant.inference.statistics.counts import Counts, tally
from conjugant.inference.statistics.crosstabs import crosstabs
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.signature import Signature
from conjugant.models.counted import CountedRows
from conjugant.reading.columns import is_unit


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums over the rows, each of shape () or (groups,).

    Attributes
    ----------
    n
        The number of observations.
    count, exposure
        The heads and the trials, or the events and their exposure.
    log_constant
        The part of the log likelihood that no parameter enters, such as binomial coefficients.
    observed
        The moments of the rows' own counts, for the signature. Files of format 1 lack them.
    """

    n: Array
    count: Array
    exposure: Array
    log_constant: Array
    groups: Levels | None
    observed: Moments | None

    @classmethod
    def of(cls, rows: CountedRows, n: Array | float, log_constant: Array) -> Self:
        """``n`` and ``log_constant`` are those of each row."""

        def total(values: Array | float | None) -> Array:
            weighted = rows.weights if values is None else values * rows.weights
            if rows.group is None or rows.groups is None:
                return np.asarray(np.sum(weighted, dtype=float))
            return tally(rows.group, len(rows.groups), weighted)

        counts = rows.require_counts()
        observed = _moments_of(counts, rows.weights)
        count, exposure = total(counts), total(rows.exposure)
        return cls(total(n), count, exposure, total(log_constant), rows.groups, observed)

    @classmethod
    def of_flips(cls, rows: CountedRows) -> Self:
        """The same where each count is 0 or 1 in one trial, so that counting them is enough."""
        flips = rows.require_counts()
        if rows.group is not None and rows.groups is not None:
            codes, sizes = {0: rows.group, 1: flips != 0}, {0: len(rows.groups), 1: 2}
            tails, heads = crosstabs(codes, sizes, [(0, 1)], rows.weights)[0].T
        elif is_unit(rows.weights):
            heads = np.float64(np.count_nonzero(flips))
            tails = len(flips) - heads
        else:
            heads, tails = rows.weights @ flips, rows.weights @ (flips == 0)
        return cls.of_outcomes(heads, tails, rows.groups)

    @classmethod
    def of_outcomes(cls, heads: Array, tails: Array, groups: Levels | None) -> Self:
        """The totals of so many single flips."""
        outcomes, weights = np.array([0.0, 1.0]), np.array([tails.sum(), heads.sum()])
        observed = _moments_of(outcomes, weights)
        return cls(heads + tails, heads, heads + tails, 0 * heads, groups, observed)

    @classmethod
    def _of_table(cls, table: Counts, observed: Moments | None) -> Self:
        n, count, exposure, log_constant = table.values.T
        return cls(n, count, exposure, log_constant, table.axes.get("by"), observed)

    def _table(self) -> Counts:
        by: dict[str, Levels | None] = {} if self.groups is None else {"by": self.groups}
        values = np.array([self.n, self.count, self.exposure, self.log_constant]).T
        return Counts(values, by | {"total": None})

    def merge(self, other: Self) -> Self:
        observed = self.observed and other.observed and self.observed.merge(other.observed)
        return self._of_table(self._table().merge(other._table()), observed)

    def blank(self) -> Self:
        return self._of_table(self._table().blank(), Moments.empty(1))

    def of_groups(self, chosen: Array) -> Self:
        """The totals of the groups at the positions ``chosen``."""
        return self._of_table(self._table().of_groups(chosen), None)

    def signature(self) -> Signature:
        if self.observed is None:
            return Signature({})
        return self.observed.signature(discrete=True)


def _moments_of(counts: Array, weights: Array) -> Moments:
    """The moments of the rows' own counts."""
    if not (n := weights.sum()):
        return Moments.empty(1)
    mean = np.sum(weights * counts) / n
    squares = np.sum(weights * (counts - mean) ** 2)
    return Moments(n, np.array([mean]), np.sqrt([[squares]])).with_cubes(counts, weights)
