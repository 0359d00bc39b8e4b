"""The posterior of a Normal mean.

1/σₙ² = 1/σ₀² + n/σ²
μ | y ~ Normal(σₙ² (μ₀/σ₀² + n ȳ/σ²), σₙ²)

That is the Gaussian-linear update, with the prior as one more measurement, μ₀, of weight σ²/σ₀².
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from conjugant.inference.posteriors.measurements import MeasurementPosterior
from conjugant.models.normal_mean import NormalMean
from conjugant.models.priors import LinearPrior


@dataclass(frozen=True, eq=False, repr=False)
class NormalMeanPosterior(MeasurementPosterior):
    model: NormalMean

    remedy: ClassVar[str] = "a finite prior_sd"

    @cached_property
    def linear_prior(self) -> LinearPrior:
        ratio = self.model.sigma / self.model.prior_sd
        root = np.full((1 if ratio else 0, 1), ratio)
        return LinearPrior(root, np.array([self.model.prior_mean]), 0.0, None)
