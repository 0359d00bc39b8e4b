"""The posterior of a t-test, and its Bayes factor against no effect."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.types import Array, Data, Levels, Sites
from conjugant.inference.conjugate.effect import Effect
from conjugant.inference.conjugate.family import Update
from conjugant.inference.distributions.univariate import EPSILON, Distribution, quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import Posterior
from conjugant.inference.posteriors.measurements import moments_of_rows
from conjugant.inference.statistics.moments import Moments
from conjugant.models.measurements import Measurements
from conjugant.models.ttest import TTest, groups_with_rows, two_groups
from conjugant.reading.weighting import one_precision


@dataclass(frozen=True, eq=False, repr=False)
class TTestPosterior(Posterior[Effect]):
    model: TTest
    stats: Moments

    def __post_init__(self) -> None:
        super().__post_init__()
        self._groups_at()

    @classmethod
    def statistics(cls, model: TTest, rows: Measurements) -> Moments:
        return moments_of_rows(rows)

    def _groups_at(self) -> Array:
        """The positions of the groups that have rows."""
        return groups_with_rows(self.stats.groups or (), np.ravel(self.stats.n))

    @property
    def groups(self) -> Levels | None:
        """The two groups. The effect is that of the second over the first."""
        every = self.stats.groups
        return None if every is None else tuple(every[i] for i in self._groups_at())

    def _compared(self, stats: Moments) -> Moments:
        """``stats`` without the levels that have no rows in this fit."""
        if self.stats.groups is None:
            return stats
        return stats.of_groups(two_groups(self.stats.groups, np.ravel(self.stats.n)))

    @property
    def _unit(self) -> float:
        """The sd of a row of average precision, over σ. The effect is measured in that sd."""
        return float(np.sqrt(self.n / np.sum(self.stats.mass))) if self.n else 1.0

    @cached_property
    def prior(self) -> Effect:
        return Effect(
            self.model.null, self.model.scale, self._compared(self.stats).blank(), self._unit
        )

    def condition(self, prior: Effect, stats: Moments) -> Update[Effect]:
        update = prior.update(self._compared(stats))
        both = update.posterior.moments
        n, mean, root = both.n, both.mean, both.root
        rounding = 16 * EPSILON * np.sqrt(np.sum(both.mass)) * np.abs(mean).max()
        if np.sum(n) <= np.size(n) or np.abs(root).max() <= rounding:
            raise ImproperPosteriorError(
                f"A t-test needs measurements that vary{' within a group' if self.groups else ''}, "
                f"and these {np.sum(n):g} do not. Add data with update()."
            )
        return update.times(np.sum(stats.log_constant))

    def _held_out(self, /, *data: Data, **options: Data) -> Moments:
        stats = self.stats.blank().merge(self.statistics_of(*data, **options))
        if stats.groups != self.stats.groups or np.any(
            np.greater(stats.n, 0) & np.equal(self.stats.n, 0)
        ):
            raise DataError(
                f"The held-out data have a group other than {self.groups}: leave it out."
            )
        return stats

    def require_proper_prior(self) -> None:
        """Its improper factors cancel between t-tests of the same data."""

    @property
    def axes(self) -> Axes:
        return {
            "effect": {},
            "sigma2": {},
            "mu": {} if self.groups is None else {"group": self.groups},
        }

    @quietly
    def mle(self) -> Sites:
        moments = self._compared(self.stats)
        mu, sigma2 = moments.mean[..., 0].copy()[()], np.sum(moments.root**2) / np.float64(self.n)
        tested = mu if self.groups is None else mu[1] - mu[0]
        effect = (tested - self.model.null) / (self._unit * np.sqrt(sigma2))
        return {"effect": effect, "sigma2": sigma2, "mu": mu}

    def predict(self, *, precisions: Data = None) -> Distribution:
        """The next measurement, of each group if there are two, and of one given precision."""
        noise = float(self.stats.noise_of(one_precision(precisions)))
        each = self.family.combinations(self.family.each_mean, noise)
        each = replace(each, joint=partial(_new_values, self.family, noise))
        return self._predicted(each, "y", self.groups)

    def difference(self, group: Hashable = None, baseline: Hashable = None) -> Distribution:
        """In the data's own units, the mean of ``group`` less that of ``baseline``.

        By default that is the second group's less the first's, or with no groups the one mean.
        """
        first, second = self.groups or (None, None)
        if group is None and baseline is None:
            if self.groups is None:
                return self.marginal("mu")
            group, baseline = second, first
        if (group, baseline) not in ((second, first), (first, second)):
            raise DataError(
                f"group and baseline are {group!r} and {baseline!r}: they must be the two groups "
                f"of by=, which are {self.groups}, or both be left out."
            )
        contrast = np.array([-1.0, 1.0] if group == second else [1.0, -1.0])
        name = f"mu[{group}] − mu[{baseline}]"
        return self.family.combinations(contrast)._named(name, kind="difference")

    def loo(self, /, *data: Data, **options: Data) -> Array:
        """Exact leave-one-out: log p(yᵢ | the other rows), for the rows of this fit.

        Of a weighted row, one copy is left out. A row of weight zero has no entry.
        """
        family, rows = self.family, self.read(*data, **options)
        again = moments_of_rows(rows)
        same = np.shape(again.n) == np.shape(self.stats.n) and np.allclose(again.n, self.stats.n)
        if (
            rows.y is None
            or rows.summarised
            or not (same and again.signature().matches(self.stats.signature()))
        ):
            raise DataError("loo needs the very rows of this fit. For other data, use score().")
        sizes, kept = np.atleast_1d(family.moments.n), rows.weights > 0
        if sizes.min() <= 1 or sizes.sum() <= len(sizes) + 1:
            raise ImproperPosteriorError(
                "Without one of its rows this t-test has too few, so none can be left out."
            )
        group = np.zeros(len(kept), dtype=int)
        if rows.group is not None:
            group = np.searchsorted(self._groups_at(), rows.group)
        precisions = np.ones(len(kept)) if rows.precisions is None else rows.precisions
        share = np.minimum(rows.weights, 1)
        return family.leave_one_out(group[kept], rows.y[kept], share[kept], precisions[kept])

    def log_bayes_factor(self) -> float:
        """The log of :meth:`bayes_factor`, which does not overflow."""
        return np.float64(self.family.log_integral - self.family.log_integral_at_null)

    @quietly
    def bayes_factor(self) -> float:
        """p(data | some effect) / p(data | no effect): above 1, the data speak for an effect."""
        return np.exp(self.log_bayes_factor())


def _new_values(family: Effect, noise: float, n: int, rng: np.random.Generator) -> Array:
    draws = family.sample(n, rng)
    return rng.normal(draws["mu"].T, np.sqrt(noise * draws["sigma2"])).T
