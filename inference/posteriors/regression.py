"""The posterior of a linear regression.

Λₙ = Λ + XᵀX,  mₙ = Λₙ⁻¹ (Λ m + Xᵀy)
w | σ², y ~ Normal(mₙ, σ² Λₙ⁻¹)
σ² | y ~ InverseGamma(a + n/2, b + (|y − X mₙ|² + (mₙ − m)ᵀ Λ (mₙ − m)) / 2)

``families/gaussian.py`` computes these from a triangular factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.posterior import observed
from conjugant.inference.posteriors.linear import DesignPosterior
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.named import NamedMoments
from conjugant.inference.statistics.scan import scan
from conjugant.models.regression import Design, LinearRegression
from conjugant.reading.formula.encoding import Encoding
from conjugant.reading.frames import row_labels


@dataclass(frozen=True, eq=False)
class RegressionStatistics(NamedMoments):
    """The moments of [X y], with the formula's encoding if there is one."""

    encoding: Encoding | None = None

    def merge(self, other: Self) -> Self:
        if self.encoding and other.encoding:
            self.encoding.require_same(other.encoding)
        return super().merge(other)


@dataclass(frozen=True, eq=False, repr=False)
class LinearRegressionPosterior(DesignPosterior):
    model: LinearRegression
    stats: RegressionStatistics

    has_columns: ClassVar[bool] = True

    @classmethod
    def statistics(cls, model: LinearRegression, rows: Design) -> RegressionStatistics:
        response = "y" if model.formula is None else f"The response's column in {model.formula!r}"
        moments = scan([rows.X, observed(rows.y, rows.weights, response)[:, None]], rows.weights)
        return RegressionStatistics(moments, rows.X.shape[1], rows.names, rows.encoding)

    def predict(self, X: Any, *, noise: bool = True) -> Distribution:
        """The response at each row of ``X``, or with ``noise=False`` the regression line there."""
        rows = self.read(X, response=False).X
        predictive, labels = self.predictive(rows, noise), row_labels(X, rows.shape[0])
        return predictive if labels is None else replace(predictive, labels=labels)

    def statistics_of(self, *data: Any, held_out: bool = False, **options: Any) -> Any:
        """Rows that join the fit would move a learnt centre or knot, which ``merge`` then sees."""
        like = self.stats
        if like.encoding and not held_out:
            like = replace(like, encoding=like.encoding.only_levels())
        return self.reduce(self.model, data, options | {"like": like})

    def score(self, *data: Any, **options: Any) -> float:
        """The joint log density of held-out responses, given their inputs and the fitted data."""
        return super().score(*data, held_out=True, **options)

    def design_of(self, *data: Any, **options: Any) -> Design:
        return self.read(*data, **options)

    @property
    def moments(self) -> Moments:
        return self.stats.moments

    @property
    def columns(self) -> Sequence[Any]:
        return self.stats.names or [f"x{j}" for j in range(self.stats.width)]
