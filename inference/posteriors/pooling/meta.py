"""The posterior of a meta-analysis."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Array, Data, Sites
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.studies import Effects, NormalMixture, NormalPopulation, Studies
from conjugant.inference.distributions.continuous import Normal
from conjugant.inference.distributions.mixture import Mixture
from conjugant.inference.distributions.ratio import NormalRatio
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.groups.dependent import compete_given
from conjugant.inference.posteriors.pooling.base import PooledPosterior, Wanted
from conjugant.inference.statistics.estimates import StudyMoments
from conjugant.models.meta_analysis import Estimates, MetaAnalysis
from conjugant.reading.columns import vector


@dataclass(frozen=True, eq=False, repr=False)
class MetaAnalysisPosterior(PooledPosterior[Studies]):
    model: MetaAnalysis
    stats: StudyMoments

    _outcome: ClassVar[str] = "estimate"
    remedy: ClassVar[str] = "a finite prior_sd, and no infinite tau_scale"

    @classmethod
    def statistics(cls, model: MetaAnalysis, rows: Estimates) -> StudyMoments:
        return StudyMoments.of(rows)

    @property
    def _population(self) -> NormalPopulation:
        """The prior of ``mu`` and ``tau``."""
        studies, precision = int(np.count_nonzero(self._informed)), self.stats.precision.sum()
        scale = self.model.scale_of_tau(studies, precision)
        return NormalPopulation(self.model.prior_mean, self.model.prior_sd, scale)

    def _pool(self, stats: StudyMoments) -> Update[Studies]:  # type: ignore[override]
        return self._population.update(stats.estimate, stats.precision).times(stats.log_constant)

    def improper_in(self) -> tuple[str, ...]:
        scales = {"mu": self.model.prior_sd, "tau": self.model.tau_scale}
        return tuple(site for site, scale in scales.items() if scale == np.inf)

    def _require_enough(self, groups: int) -> None:
        """The likelihood of τ falls as τ^(−J), or as τ^(1 − J) if the prior of μ is flat."""
        if self.model.tau_scale is None:
            super()._require_enough(groups)
        flat = self.improper_in()
        if groups < (least := ("mu" in flat) + 2 * ("tau" in flat)):
            raise ImproperPosteriorError(
                f"The posterior is improper: there are too few studies, {groups} where this prior "
                f"needs {least}. Add studies with update(), or pass {self.remedy}."
            )

    def mle(self) -> Sites:
        """Each study's own estimate, with no pooling."""
        return {"theta": np.where(self._informed, self.stats.estimate, np.nan)}

    @quietly
    def _unpooled(self) -> Array:
        return np.array(Normal(self.stats.estimate, self.stats.precision**-0.5).interval(0.95))

    def predict(self, se: Data = 0, *, by: Data = None) -> Distribution:
        """The estimate of a new study with the standard error ``se``, or its true effect if 0.

        With ``by``, those of the studies named, each of which may be fitted or new. Without it,
        each of several standard errors belongs to another new study.
        """
        errors = vector(se, "se").allow(lambda s: s >= 0, "be at least 0")
        if by is None:
            errors.refuse_first(~np.isfinite(errors.values), "be finite")
            shape, new = (-1,) if np.ndim(se) else (), np.full(len(errors), len(self.stats.groups))  # type: ignore[arg-type]
            wanted = Wanted(
                None, new, np.arange(len(new)).reshape(shape), errors.values.reshape(shape)
            )
        else:
            wanted = self._wanted(errors, by)
        return self._predict(
            wanted,
            lambda theta, se: Normal(theta.mean(), np.hypot(theta.sd(), se)),
            lambda rng, theta, se: rng.normal(theta, se),
        )

    def _mix(self, log_weights: Array, components: Distribution) -> Mixture:
        return NormalMixture(log_weights, components)

    def _compete(self, minimize: bool) -> tuple[Array, Array]:
        """The studies are independent given μ as well, so each τ gets Gauss-Hermite nodes of μ."""
        effects, (points, weights) = self.family.effects, hermegauss(16)
        node, point = np.indices((len(effects.tau), len(points))).reshape(2, -1)
        log_weights = (
            self.family.quadrature.log_weights[node] + np.log(weights / weights.sum())[point]
        )
        tau, z = effects.tau[node], points[point]

        def studies_at(k: int) -> Distribution:
            mu = effects.mu._take(node[[k]])
            one = Effects(mu, tau[[k]], effects.y, effects.precision)  # type: ignore[arg-type]
            return one.given_mean(mu.mean() + mu.sd() * z[k])._take(0, np.arange(len(effects.y)))

        return compete_given(log_weights, tau, z, studies_at, minimize)

    def _difference(self, group: Hashable, baseline: Hashable) -> Distribution:
        mean, loadings = self._pair_at_nodes(group, baseline)
        return self.family.mix(Normal(mean[0], np.hypot.reduce(loadings[0])))

    @quietly
    def _sum(self, groups: Array, c: Array) -> Distribution:
        """Given τ the studies share only μ, which moves each by its shrinkage."""
        effects = self.family.select(groups).effects
        theta = effects.given_mean(effects.mu.mean())
        shared = effects.shrinkage(*np.indices(theta.shape, sparse=True)) @ c * effects.mu.sd()
        own = np.hypot.reduce(theta.sd() * c, axis=1)
        return self.family.mix(Normal(theta.mean() @ c, np.hypot(shared, own)))

    def _lift(self, group: Hashable, baseline: Hashable) -> Distribution:
        """The difference D over the baseline Y. D less its regression on Y is independent of Y."""
        (top, bottom), (of_top, of_bottom) = self._pair_at_nodes(group, baseline)
        bottom_sd = np.hypot.reduce(of_bottom)
        slope = np.sum(of_top / bottom_sd * (of_bottom / bottom_sd), axis=0)
        top_sd = np.hypot.reduce(of_top - slope * of_bottom)
        ratio = NormalRatio(slope, top - slope * bottom, top_sd, bottom, bottom_sd)
        return Mixture(self.family.quadrature.log_weights, ratio)

    @quietly
    def _pair_at_nodes(self, group: Hashable, baseline: Hashable) -> tuple[Array, Array]:
        """The means (2, nodes) of the difference and of the baseline, and their loadings.

        Those (2, 3, nodes) are on three independent Normals: μ's, the group's and the baseline's.
        """
        effects = self.family.select(self._positions(group, baseline)).effects
        theta = effects.given_mean(effects.mu.mean())
        (x, y), (own_x, own_y) = theta.mean().T, theta.sd().T
        B = effects.shrinkage(np.arange(len(x)), np.array([[0], [1]])) * effects.mu.sd()
        loadings = [[B[0] - B[1], own_x, -own_y], [B[1], 0 * own_x, own_y]]
        return np.array([x - y, y]), np.array(loadings)
