"""The posterior of a linear regression.

Λₙ = Λ + XᵀX,  mₙ = Λₙ⁻¹ (Λ m + Xᵀy)
w | σ², y ~ Normal(mₙ, σ² Λₙ⁻¹)
σ² | y ~ InverseGamma(a + n/2, b + (|y − X mₙ|² + (mₙ − m)ᵀ Λ (mₙ − m)) / 2)

``families/gaussian.py`` computes these from a triangular factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from conjugant.inference.families.univariate import Distribution
from conjugant.inference.linear import DesignPosterior
from conjugant.inference.posterior import observed
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.named import NamedMoments
from conjugant.inference.statistics.scan import scan
from conjugant.models.regression import Design, LinearRegression


@dataclass(frozen=True, eq=False, repr=False)
class LinearRegressionPosterior(DesignPosterior):
    model: LinearRegression
    stats: NamedMoments

    has_columns: ClassVar[bool] = True

    @classmethod
    def statistics(cls, model: LinearRegression, rows: Design) -> NamedMoments:
        y = observed(rows.y, rows.weights, "y")
        return NamedMoments(scan([rows.X, y[:, None]], rows.weights), rows.X.shape[1], rows.names)

    def predict(self, X: Any, *, noise: bool = True) -> Distribution:
        """The response at each row of ``X``, or with ``noise=False`` the regression line there."""
        return self.predictive(self.read(X).X, noise)

    @property
    def moments(self) -> Moments:
        return self.stats.moments

    @property
    def columns(self) -> Sequence[Any]:
        return self.stats.names or [f"x{j}" for j in range(self.stats.width)]
