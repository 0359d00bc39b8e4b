"""What the posteriors of single measurements share: each is a regression on a constant."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from conjugant.core.types import Array, Data, Sites
from conjugant.inference.conjugate.gaussian import GaussianLinear, with_noise
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.posteriors.linear import LinearPosterior
from conjugant.inference.statistics.counts import tally
from conjugant.inference.statistics.moments import Moments, Precisions
from conjugant.inference.statistics.scan import scan
from conjugant.models.base import observed
from conjugant.models.measurements import MeasurementModel, Measurements
from conjugant.reading.weighting import positive


def moments_of_rows(rows: Measurements) -> Moments:
    y = observed(rows.y, rows.weights, "y")
    weights, precisions = rows.weights, rows.precisions

    def total(values: Array) -> Array:
        """The weighted sum within each group."""
        if rows.group is None or rows.groups is None:
            return weights @ values
        return tally(rows.group, len(rows.groups), weights * values)

    if rows.group is None or rows.groups is None:
        moments = scan([y[:, None]], weights, precisions)
    elif precisions is None:
        moments = Moments.by_group(y, weights, rows.group, rows.groups)
    else:
        moments = Moments.by_group(y, weights * precisions, rows.group, rows.groups)
        own = Precisions(moments.n, total(np.log(precisions)), scan([y[:, None]], weights))
        moments = replace(moments, n=total(np.ones(len(y))), precisions=own)
    if rows.spread is None:
        return moments.with_cubes(y, weights)
    within = np.sqrt(total(rows.spread**2))[..., None, None]
    return replace(moments, root=np.hypot(moments.root, within))  # summaries tell of no cubes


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

    def predict(self, *, precisions: Data = None) -> Distribution:
        """The next measurement, of each group if there are groups.

        After a fit with ``precisions`` it needs its own: one number, or one for each group.
        """
        own = None if precisions is None else self._for_each_group(positive(precisions))
        noise = np.sqrt(self.stats.noise_of(own))
        mean, spread = self.family.location[..., 0], self.family.inverse_root[..., 0, 0]
        each = with_noise(self.family.noise, mean, np.hypot(noise, spread))
        return self._predicted(each, "y", self.groups)

    def moments_of(self, stats: Moments) -> Moments:
        return stats

    @property
    def axes(self) -> Axes:
        return self.with_variance({"mu": self._group_axis}, self._group_axis)
