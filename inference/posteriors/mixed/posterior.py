"""The posterior of a mixed model.

Given the covariances over σ², it is that of a linear regression on [Z X] in which the effects have
a Gaussian prior. ``conjugate/effects/`` computes that, and integrates the covariances out.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import NotConjugateError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data, Sites
from conjugant.inference.combinations import line_combination
from conjugant.inference.conjugate.effects.covariances import Covariance
from conjugant.inference.conjugate.effects.family import Effects
from conjugant.inference.conjugate.effects.integrand import Integrand
from conjugant.inference.conjugate.family import Family, Update
from conjugant.inference.conjugate.gaussian import GaussianLinear
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes
from conjugant.inference.posteriors.line_summaries import covariance, labelled_square
from conjugant.inference.posteriors.mixed.groups import forests, joint_draws, mean_of, sums_of
from conjugant.inference.posteriors.mixed.preparation import (
    FREE_OF_UNITS,
    covariances_of,
    integrand_of,
    require_size,
)
from conjugant.inference.posteriors.mixed.statistics import MixedStatistics
from conjugant.inference.posteriors.regression import LinearRegressionPosterior, inputs_of
from conjugant.inference.posteriors.residuals import Fitted, WithResiduals, row_index
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.signature import Signature
from conjugant.models.base import observed
from conjugant.models.mixed import MixedRegression
from conjugant.models.regression import Design, LinearRegression
from conjugant.reading.formula.bars import GroupedRows, split
from conjugant.reading.frames import row_labels

if TYPE_CHECKING:
    from conjugant.inference.plots.canvas import Figure

#: The most parameters that the quadrature integrates out.
MOST_INTEGRATED = 3


@dataclass(frozen=True, eq=False, repr=False)
class MixedPosterior(WithResiduals[Effects]):
    model: MixedRegression
    stats: MixedStatistics

    remedy = FREE_OF_UNITS
    separable = False

    @classmethod
    def statistics(cls, model: MixedRegression, rows: GroupedRows) -> MixedStatistics:
        name = f"The response's column in {model.formula!r}"
        return MixedStatistics.of(rows, observed(rows.fixed.y, rows.fixed.weights, name))

    def statistics_of(self, /, *data: Data, **options: Data) -> MixedStatistics:
        """Rows that join the fit would move a learnt centre or knot, which ``merge`` then sees."""
        like = self.stats.fixed
        like = replace(like, encoding=like.encoding and like.encoding.only_levels())
        return self.statistics(self.model, self.model.read(*data, **options, like=like))  # type: ignore[arg-type]

    @cached_property
    def _ungrouped(self) -> LinearRegressionPosterior:
        """The regression without the bars, which has the same weights and the same prior."""
        model = LinearRegression(split(self.model.formula)[0], prior=self.model.prior)
        return LinearRegressionPosterior(model, self.stats.fixed)

    @property
    def prior(self) -> GaussianLinear:  # type: ignore[override]
        """That of w and σ². The covariances' own is always proper."""
        return self._ungrouped.prior

    @cached_property
    def _covariances(self) -> list[Covariance]:
        return covariances_of(self.stats, self.model.sd_scale)

    def _integrand_of(self, stats: MixedStatistics) -> Integrand:
        """Under this fit's prior, whose scales are those of its own rows."""
        line = self._ungrouped
        return integrand_of(stats, self._covariances, line.linear_prior, line.coefficients)

    @cached_property
    def _integrand(self) -> Integrand:
        return self._integrand_of(self.stats)

    def condition(self, prior: Family, stats: MixedStatistics) -> Update[Effects]:
        self.require_closed_form()
        family = Effects.of(self._integrand if stats is self.stats else self._integrand_of(stats))
        constant = stats.fixed.moments.log_constant
        return Update(family, lambda: family.quadrature.log_evidence + constant)

    @property
    def _integrated(self) -> dict[str, int]:
        """How many parameters of each site are not conjugate."""
        sizes = {s: math.prod(x) for g in self.stats.groupings for s, x in g.shapes.items()}
        hyperprior = self._ungrouped.linear_prior.hyperprior
        return sizes | ({hyperprior.site: 1} if hyperprior else {})

    @property
    def _is_integrable(self) -> bool:
        return sum(self._integrated.values()) <= MOST_INTEGRATED

    def require_closed_form(self) -> None:
        require_size(self.stats)
        if not self._is_integrable:
            sites, remedy = self._integrated, "write (x || g) for effects that are not correlated"
            if hyperprior := self._ungrouped.linear_prior.hyperprior:
                remedy = f"give the prior a number for {hyperprior.site}"
            raise NotConjugateError(
                f"{self.model.formula!r} has {sum(sites.values())} variance and correlation "
                f"parameters, in {listing(list(sites))}, and at most {MOST_INTEGRATED} can be "
                f"integrated out. Sample the model with cj.nuts, drop an effect, or {remedy}."
            )

    def require_density(self) -> None:
        self._integrand  # noqa: B018

    def require_proper_prior(self) -> None:
        self._ungrouped.require_proper_prior()

    def signature(self) -> Signature:
        return self._ungrouped.signature()

    @property
    def axes(self) -> Axes:
        axes = self._ungrouped.axes
        effects: Axes = {}
        for grouping in self.stats.groupings:
            g, names = grouping.name, grouping.names
            pairs = [f"{names[i]}, {names[j]}" for i, j in grouping.pairs]
            each: dict[str, Sequence[Hashable]] = {f"{g}_effect": names} if len(names) > 1 else {}
            axes[f"sd_{g}"] = dict(each)
            if pairs:
                axes[f"corr_{g}"] = {f"{g}_pair": pairs} if len(pairs) > 1 else {}
            effects[f"u_{g}"] = {f"{g}_group": self.stats.labels(grouping), **each}
        return axes | effects

    def _combination(self, site: str, c: Array) -> Distribution:
        if site == "w":
            return self.family.mix(line_combination(self.family._line, c))
        if site.startswith("u_"):
            return self.family.of_effects(site, c)
        return super()._combination(site, c)

    def cov(self) -> "pd.DataFrame":
        """The posterior covariance of the weights, labelled by their names."""
        shares = np.exp(self.family.quadrature.log_weights)
        return labelled_square(covariance(self.family._line, shares), self._ungrouped.coefficients)

    @property
    def moments(self) -> Moments:
        return self.stats.fixed.moments

    def _fitted(self, /, *data: Data, **options: Data) -> Fitted:
        """The line includes the effects of each row's own groups."""
        rows = self.read(*data, **options)
        fixed, line = (
            Design(*rows.fixed),
            mean_of(sums_of(rows, self.stats, self.family), self.family),
        )
        return Fitted(fixed, line, row_index(fixed, *data, *options.values()))

    def mle(self) -> Sites:
        """Maximum likelihood with the effects integrated out, and their modes at that estimate."""
        post = self if self.model.prior is None else self.with_prior(None)
        family = post.family
        phi, others = family.integrand.most_likely(family.quadrature.mode())
        return {site: x[0] for site, x in family.to_sites(phi, others).items()}

    def score(self, /, *data: Data, **options: Data) -> float:
        """The joint log density of held-out responses, whose groups may be known or new."""
        held_out = self.statistics(self.model, self.read(*data, **options))
        both = self.condition(self.prior, self.stats.merge(held_out))
        return np.float64(both.log_evidence - self.log_marginal())

    def predict(self, frame: Data, *, noise: bool = True, precisions: Data = None) -> Distribution:
        """The response at each row of ``frame``, or with ``noise=False`` its mean in that group.

        A label that the fit has not seen is a new group, with effects from the population.
        """
        family = self.family
        rows = self.read(frame, precisions=precisions, response=False)
        sums = sums_of(rows, self.stats, family)
        variance = self.moments.noise_of(rows.fixed.precisions) if noise else 0.0
        inside = (name for bar in split(self.model.formula)[1] for name in bar.side.columns)
        used = {*self._ungrouped._variables, *inside, *self.stats.cells.levels}
        return replace(
            family.of_sums(sums, variance),
            joint=partial(joint_draws, family, sums, variance),
            labels=row_labels(frame, len(sums.X)),
            inputs=partial(inputs_of, frame, used),
            name=self.model._outcome(),
        )

    def plot(self, parameters: Data = None) -> "Figure":
        """A forest plot of the groups' raw and pooled effects, or densities of ``parameters``."""
        if parameters is not None:
            return super().plot(parameters)
        from conjugant.inference.plots.forest import Forest, plot_forest

        return plot_forest(*(Forest(*parts) for parts in forests(self.stats, self.family)))
