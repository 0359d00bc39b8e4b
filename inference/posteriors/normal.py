"""The posterior of a Normal's mean and variance.

κₙ = κ + n,  mₙ = (κ m + n ȳ) / κₙ
μ | σ², y ~ Normal(mₙ, σ²/κₙ)
σ² | y ~ InverseGamma(a + n/2, b + (Σ (yᵢ − ȳ)² + (κ n / κₙ)(ȳ − m)²) / 2)

That is the Gaussian-linear update for a regression on a constant. Under the reference prior, κ and
b are 0 and the shape is (n − 1)/2.
"""

from dataclasses import dataclass
from functools import cached_property

from conjugant.inference.posteriors.linear import IN_UNITS
from conjugant.inference.posteriors.measurements import MeasurementPosterior
from conjugant.models.normal import Normal
from conjugant.models.priors import LinearPrior


@dataclass(frozen=True, eq=False, repr=False)
class NormalPosterior(MeasurementPosterior):
    model: Normal

    remedy = f"{IN_UNITS} (to test a mean with a prior that is free of units, use cj.TTest)"

    @cached_property
    def linear_prior(self) -> LinearPrior:
        return self.model.settled()
