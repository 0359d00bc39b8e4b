"""The ratio D / Y of two jointly Normal variables.

It is at most r when W = D − rY and Y have opposite signs, and that chance is a sum of two values of
Owen's T function. It has no mean, since Y may be as near to zero as you like.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.continuous import Normal
from conjugant.inference.distributions.univariate import Distribution


@dataclass(frozen=True, eq=False, repr=False)
class NormalRatio(Distribution):
    """shift + E / Y, for independent E ~ Normal(top, top_sd²), Y ~ Normal(bottom, bottom_sd²).

    Any D is shift · Y plus such an independent E.
    """

    shift: Numbers
    top: Numbers
    top_sd: Numbers
    bottom: Numbers
    bottom_sd: Numbers

    def _mean(self) -> Numbers:
        return np.nan

    def _sd(self) -> Numbers:
        return np.nan

    def _standard(self, x: Array) -> tuple[Array, Array, Array]:
        """The ratio and the two means, in units in which both sds are 1."""
        r = (x - self.shift) * self.bottom_sd / self.top_sd
        e, y = np.divide(self.top, self.top_sd), np.divide(self.bottom, self.bottom_sd)
        return np.clip(r, -1e150, 1e150), e, np.where(y == 0, 1e-150, y)

    def _cdf(self, x: Array) -> Array:
        r, e, y = self._standard(x)
        w = np.where(e == r * y, 1e-150 * y, e - r * y)
        first = special.owens_t(w / np.hypot(1, r), (y + r * e) / w)
        return np.clip(2 * first + 2 * special.owens_t(y, e / y) + (w / y < 0), 0, 1)

    def _log_prob(self, x: Array) -> Array:
        """The density of W at 0, times the mean of |Y| given that W is 0."""
        r, e, y = self._standard(x)
        length = np.hypot(1, r)
        m = (y + r * e) / length
        size = m * special.erf(m / np.sqrt(2)) + np.sqrt(2 / np.pi) * np.exp(-m * m / 2)
        at_zero = Normal(e - r * y, length)._log_prob(np.zeros(()))
        return at_zero + np.log(size / length * self.bottom_sd / self.top_sd)

    def _bulk(self) -> tuple[Array, Array]:
        size = np.hypot(self.bottom, self.bottom_sd)
        centre = self.top * self.bottom / size**2
        return self.shift + centre, np.hypot(self.top_sd, self.top * self.bottom_sd / size) / size

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        top = rng.normal(self.top, self.top_sd, size)
        return self.shift + top / rng.normal(self.bottom, self.bottom_sd, size)
