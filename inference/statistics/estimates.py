"""The sufficient statistics of estimates whose standard errors are known."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Levels
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.signature import Signature
from conjugant.models.base import observed
from conjugant.models.meta_analysis import Estimates


@dataclass(frozen=True, eq=False)
class StudyMoments:
    """The moments of each study's estimates.

    Attributes
    ----------
    precise, plain
        With each estimate weighted by its precision se⁻², and with each counted once.
    log_errors
        Σ log se.
    named
        Whether the studies have names. If not they are numbered, and a merge adds new ones.
    """

    precise: Moments
    plain: Moments
    log_errors: float
    named: bool

    @classmethod
    def of(cls, rows: Estimates) -> Self:
        y, weights = observed(rows.y, rows.weights, "y"), rows.weights
        precise = Moments.by_group(y, weights / rows.se**2, rows.group, rows.groups)
        plain = Moments.by_group(y, weights, rows.group, rows.groups).with_cubes(y, weights)
        return cls(precise, plain, float(weights @ np.log(rows.se)), rows.named)

    @property
    def n(self) -> Array:
        return self.plain.n

    @property
    def groups(self) -> Levels:
        return self.plain.groups or ()

    @property
    def estimate(self) -> Array:
        """Each study's estimates, combined."""
        return self.precise.mean[:, 0]

    @property
    def precision(self) -> Array:
        """The se⁻² of that combination, which is 0 for a study with no estimate."""
        return self.precise.n

    @property
    def log_constant(self) -> float:
        """The greatest log likelihood, at which each study's effect is its combined estimate."""
        within = np.sum(self.precise.root**2) + self.n.sum() * np.log(2 * np.pi)
        return -within / 2 - self.log_errors

    def blank(self) -> Self:
        return type(self)(self.precise.blank(), self.plain.blank(), 0.0, self.named)

    def signature(self) -> Signature:
        return self.plain.signature()

    def of_groups(self, chosen: Array) -> Self:
        """The moments of the studies at the positions ``chosen``, without ``log_errors``."""
        both = self.precise.of_groups(chosen), self.plain.of_groups(chosen)
        return type(self)(*both, np.nan, True)

    def merge(self, other: Self) -> Self:
        if not (self.groups and other.groups):
            return self if self.groups else other
        if self.named != other.named:
            raise DataError("One side names its studies and the other does not: pass by= to both.")
        precise, plain = other.precise, other.plain
        if not self.named:
            numbers = tuple(range(len(self.groups), len(self.groups) + len(other.groups)))
            precise, plain = replace(precise, groups=numbers), replace(plain, groups=numbers)
        both = self.precise.merge(precise), self.plain.merge(plain)
        return type(self)(*both, self.log_errors + other.log_errors, self.named)
