"""What the posteriors of single measurements share: each is a regression on a constant."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from conjugant.core.types import Array, Levels, Sites
from conjugant.inference.conjugate.gaussian import with_noise
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import observed
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.posteriors.linear import LinearPosterior
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.scan import scan
from conjugant.models.measurements import MeasurementModel, Measurements


@dataclass(frozen=True, eq=False, repr=False)
class MeasurementPosterior(LinearPosterior, GroupedPosterior):
    stats: Moments

    site: ClassVar[str] = "mu"

    @classmethod
    def statistics(cls, model: MeasurementModel, rows: Measurements) -> Moments:
        y = observed(rows.y, rows.weights, "y")
        if rows.groups is None:
            return scan([y[:, None]], rows.weights)
        return Moments.by_group(y, rows.weights, rows.group, rows.groups)

    @quietly
    def mle(self) -> Sites:
        """The sample mean and, where it is unknown, the variance with the divisor n."""
        n, mean, root = self.stats.n, self.stats.mean[..., 0], self.stats.root[..., 0, 0]
        return self.with_variance({"mu": np.where(n > 0, mean, np.nan)[()]}, root**2 / n)

    def predict(self) -> Distribution:
        """The next measurement, of each group if there are groups."""
        mean, spread = self.family.location[..., 0], self.family.inverse_root[..., 0, 0]
        return replace(with_noise(self.family.noise, mean, np.hypot(1, spread)), labels=self.groups)

    @property
    def moments(self) -> Moments:
        return self.stats

    @property
    def axes(self) -> Axes:
        return self.with_variance({"mu": self.group_axis}, self.group_axis)

    @property
    def groups(self) -> Levels | None:
        return self.stats.groups

    @property
    def sizes(self) -> Array:
        return self.stats.n

    def of_groups(self, chosen: Array) -> Self:
        return replace(self, stats=self.stats.of_groups(chosen))

    def pseudo_rows(self) -> Measurements:
        y, weights = self.stats.pseudo_rows()
        return Measurements(y.reshape(-1), weights.reshape(-1), self.group_codes(2), self.groups)
