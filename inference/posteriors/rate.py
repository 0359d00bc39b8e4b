"""The posterior of a rate of events.

λ | data ~ Gamma(α + Σ count, β + Σ exposure)
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Data, Sites
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.gamma import Rates
from conjugant.inference.distributions.discrete import NegativeBinomial
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.statistics.totals import Totals
from conjugant.models.counted import CountedRows
from conjugant.models.rate import Rate
from conjugant.reading.columns import vector


@dataclass(frozen=True, eq=False, repr=False)
class RatePosterior(GroupedPosterior[Rates]):
    model: Rate
    stats: Totals

    remedy = "beta above 0"

    @classmethod
    def statistics(cls, model: Rate, rows: CountedRows) -> Totals:
        counts, exposure = rows.require_counts(), 1.0 if rows.exposure is None else rows.exposure
        return Totals.of(rows, 1.0, special.xlogy(counts, exposure) - special.gammaln(counts + 1))

    @property
    def prior(self) -> Rates:
        return Rates("rate", Gamma(self.model.alpha, self.model.beta))

    def condition(self, prior: Rates, stats: Totals) -> Update[Rates]:
        if np.any(unexposed := prior.distribution.b + stats.exposure == 0):
            raise ImproperPosteriorError(
                f"The posterior is improper: there is no exposure{self.where(unexposed)}. Add "
                f"data with update(), or pass {self.remedy}."
            )
        return prior.update(stats.count, stats.exposure).times(stats.log_constant)

    @property
    def axes(self) -> Axes:
        return {"rate": self._group_axis}

    @quietly
    def mle(self) -> Sites:
        return {"rate": self.stats.count / self.stats.exposure}

    @quietly
    def predict(self, exposure: Data = 1) -> NegativeBinomial:
        """The number of events in a further ``exposure``: one number, or one for each group."""
        column = vector(exposure, "exposure").allow(lambda e: e >= 0, "be at least 0")
        rate, further = self.family.distribution, self._for_each_group(column)
        return self._predicted(NegativeBinomial(rate.a, rate.b / further), "count", self.groups)
