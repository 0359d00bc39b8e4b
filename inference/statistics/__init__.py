"""Sufficient statistics: records that merge, and the passes over rows that make them."""

from typing import Protocol, Self, runtime_checkable

from conjugant.core.types import Array, Levels, Numbers
from conjugant.inference.statistics.signature import Signature


class Statistics(Protocol):
    """All that a posterior keeps of its data."""

    @property
    def n(self) -> Numbers:
        """The number of observations, each counted with its weight; perhaps for each group."""

    def merge(self, other: Self) -> Self:
        """The statistics of both sets of rows. Merging is associative."""

    def blank(self) -> Self:
        """The statistics of no rows, with the same groups, labels and columns."""


@runtime_checkable
class HasSignature(Protocol):
    """Statistics that can tell ``cj.compare`` which observations they came from."""

    def signature(self) -> Signature:
        """What every model of the same observations shares."""


class GroupedStatistics(Statistics, Protocol):
    """Statistics that may have a first axis over the groups of ``by=``."""

    @property
    def groups(self) -> Levels | None:
        """The labels of that axis, if there is one."""

    def of_groups(self, chosen: Array) -> Self:
        """The statistics of the groups at the positions ``chosen``."""
