"""A rate λ, which is learnt from a count of events and the exposure in which they happened.

prior        λ ~ Gamma(a, b)
likelihood   λ^count exp(−exposure λ)
posterior    λ ~ Gamma(a + count, b + exposure)

The precision 1/σ² of Gaussian noise is such a rate: each residual e adds ½ to the count and e²/2
to the exposure. So σ² ~ InverseGamma(a, b) has the very same update.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.conjugate.family import Elementwise, Update
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.special import log_rising
from conjugant.inference.distributions.univariate import quietly


@dataclass(frozen=True, eq=False)
class Rates(Elementwise):
    """Independent rates, or variances. A prior whose ``b`` is 0 is improper."""

    distribution: Gamma | InverseGamma

    @property
    def improper(self) -> tuple[str, ...]:
        return (self.site,) if np.any(self.distribution.b == 0) else ()

    def update(self, count: Numbers, exposure: Numbers) -> Update[Self]:
        """The posterior, and the evidence of each entry.

        aₙ = a + count,  bₙ = b + exposure
        evidence = Γ(aₙ) / Γ(a) · b^a / bₙ^aₙ

        An improper prior has no constant b^a / Γ(a).
        """
        a, b = self.distribution.a, self.distribution.b
        a_n, b_n = a + count, b + exposure

        @quietly
        def log_evidence() -> Array:
            proper = log_rising(a, count) - a * np.log1p(np.divide(exposure, b))
            improper = special.gammaln(a_n) - a * np.log(b_n)
            return np.where(b > 0, proper, improper) - count * np.log(b_n)

        posterior = replace(self.distribution, a=a_n, b=b_n)
        return Update(replace(self, distribution=posterior), log_evidence)
