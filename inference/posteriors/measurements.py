"""What the posteriors of single measurements share: each is a regression on a constant."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from conjugant.core.types import Sites
from conjugant.inference.conjugate.gaussian import GaussianLinear, with_noise
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.posteriors.linear import LinearPosterior
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.scan import scan
from conjugant.models.base import observed
from conjugant.models.measurements import MeasurementModel, Measurements


def moments_of_rows(rows: Measurements) -> Moments:
    y = observed(rows.y, rows.weights, "y")
    if rows.group is None or rows.groups is None:
        moments = scan([y[:, None]], rows.weights)
    else:
        moments = Moments.by_group(y, rows.weights, rows.group, rows.groups)
    return moments.with_cubes(y, rows.weights)


@dataclass(frozen=True, eq=False, repr=False)
class MeasurementPosterior(GroupedPosterior[GaussianLinear], LinearPosterior[GaussianLinear]):
    stats: Moments

    site: ClassVar[str] = "mu"

    @classmethod
    def statistics(cls, model: MeasurementModel, rows: Measurements) -> Moments:
        return moments_of_rows(rows)

    @quietly
    def mle(self) -> Sites:
        """The sample mean and, where it is unknown, the variance with the divisor n."""
        n, mean, root = self.stats.n, self.stats.mean[..., 0], self.stats.root[..., 0, 0]
        return self.with_variance({"mu": np.where(n > 0, mean, np.nan)[()]}, root**2 / n)

    def predict(self) -> Distribution:
        """The next measurement, of each group if there are groups."""
        mean, spread = self.family.location[..., 0], self.family.inverse_root[..., 0, 0]
        each = with_noise(self.family.noise, mean, np.hypot(1, spread))
        return self._predicted(each, "y", self.groups)

    def moments_of(self, stats: Moments) -> Moments:
        return stats

    @property
    def axes(self) -> Axes:
        return self.with_variance({"mu": self._group_axis}, self._group_axis)
