"""Linear combinations of independent parameters, and of the chances of one die.

Both are built one term at a time. With x the combination so far, and y independent of it,

    a sum   is  x + c y
    a die's is  (1 − y) x + c y,  where y ~ Beta is the new face's share of the faces so far

Each step is one quadrature of ``contrast.py``. The CDF of x is tabulated for the next step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.affine import Affine, link_onto
from conjugant.inference.distributions.continuous import Beta, Normal
from conjugant.inference.distributions.links import Link
from conjugant.inference.distributions.roots import normal_score
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.groups.contrast import Contrast, difference

if TYPE_CHECKING:
    from scipy.interpolate import CubicSpline

#: The most terms that are added by quadrature, each of which takes a fraction of a second.
MOST_TERMS = 32
#: A table reaches this normal score, and is refined until its CDF changes by less than this.
REACH, TOLERANCE = 7.5, 1e-8
MOST_POINTS = 1000


def sum_of(parts: Sequence[Distribution], coefficients: Array) -> Distribution:
    """Σ cᵢ xᵢ for independent xᵢ, and coefficients that are not 0."""
    if len(parts) == 1:
        return parts[0] if coefficients[0] == 1 else Affine(parts[0], coefficients[0])
    if all(isinstance(part, Normal) for part in parts):
        means, sds = np.transpose([(part.mean(), part.sd()) for part in parts])
        return Normal(coefficients @ means, np.hypot.reduce(coefficients * sds, initial=0))
    if len(parts) == 2 and coefficients.sum() == 0 and type(parts[0]) is type(parts[1]):
        return Affine(difference(*parts), coefficients[0])
    require_few(len(parts))
    locations, centred = zip(*(part._centred() for part in parts), strict=True)
    total, ratios = centred[0], coefficients / coefficients[0]
    for part, ratio in zip(centred[1:], ratios[1:], strict=True):
        total = _Step(_quick(total), _quick(part), ratio)
    return Affine(total, coefficients[0], coefficients @ np.array(locations, dtype=float))


def die_sum(alpha: Array, coefficients: Array) -> Distribution:
    """Σ cᵢ θᵢ for θ ~ Dirichlet(α). Faces with one coefficient act as one face."""
    c, face = np.unique(coefficients, return_inverse=True)
    if len(c) == 1:
        raise DataError(
            f"Every face has the coefficient {c[0]:g}, and the chances sum to 1, so that is the "
            "combination's value for certain. Give some face another coefficient."
        )
    require_few(len(c))
    a = np.bincount(face, alpha)
    total: Distribution = Affine(Beta(a[1], a[0]), c[1] - c[0], c[0])
    for i in range(2, len(c)):
        share = Beta(a[i], a[:i].sum())
        total = _Step(_quick(total), share, c[i], of_die=True)
    return total


def _quick(part: Distribution) -> Distribution:
    return _Tabulated(part) if isinstance(part, _Step) else part


def require_few(terms: int) -> None:
    if terms > MOST_TERMS:
        raise DataError(
            f"The combination has {terms:,} terms that must be added by quadrature, and the limit "
            f"is {MOST_TERMS}. Combine the draws of post.sample() instead."
        )


@dataclass(frozen=True, eq=False, repr=False)
class _Step(Contrast):
    """x + c y or, for a die, (1 − y) x + c y with c above every x."""

    c: float
    of_die: bool = False

    @property
    def support(self) -> tuple[float, float]:
        low, high = self.x.support
        if self.of_die:
            return low, self.c
        least, most = sorted(self.c * end for end in self.y.support)
        return low + least, high + most

    def _kept(self, y: Numbers) -> Numbers:
        """The factor of x."""
        return 1 - y if self.of_die else 1.0

    def _compare(self, x: Array, y: Array) -> Array:
        return self._kept(y) * x + self.c * y

    def _x_at(self, t: Array, d: float) -> Array:
        y = self.y._link.from_line(t)
        return self.x._link.to_line(np.clip((d - self.c * y) / self._kept(y), *self.x.support))

    def _y_at(self, t: Array, d: float) -> Array:
        x = self.x._link.from_line(t)
        y = (d - x) / (self.c - x if self.of_die else self.c)
        return self.y._link.to_line(np.clip(y, *self.y.support))

    def _slope(self, t: Array) -> tuple[Numbers, Numbers]:
        return 1.0, -np.log(self._kept(self.y._link.from_line(t)))

    def _bulk(self) -> tuple[Array, Array]:
        return self._centre_and_scale

    @cached_property
    def _centre_and_scale(self) -> tuple[Array, Array]:
        x, y = self.x.quantile([0.5, 0.25, 0.75]), self.y.quantile([0.5, 0.25, 0.75])
        return self._compare(x[0], y[0]), np.ptp(self._compare(x[1:, None], y[1:])) / 2

    def _mean(self) -> Numbers:
        return self._compare(self.x.mean(), self.y.mean())

    def _sd(self) -> Numbers:
        if not self.of_die:
            return np.hypot(self.x.sd(), self.c * self.y.sd())
        # Var = E[(1 − y)²] Var x + (c − E x)² Var y
        kept = np.hypot(1 - self.y.mean(), self.y.sd())
        return np.hypot(kept * self.x.sd(), (self.c - self.x.mean()) * self.y.sd())


@dataclass(frozen=True, eq=False, repr=False)
class _Tabulated(Distribution):
    """``of``, with its normal scores as a spline in u = arcsinh of its standardised position."""

    of: Distribution

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def support(self) -> tuple[float, float]:
        return self.of.support

    @property
    def _link(self) -> Link:
        return link_onto(*self.support)

    @cached_property
    def _frame(self) -> tuple[Array, Array]:
        centre, scale = self.of._bulk()
        low, high = self.support
        ends = np.clip([centre - scale, centre + scale], (low + centre) / 2, (high + centre) / 2)
        return self._link.to_line(centre), np.ptp(self._link.to_line(ends))

    def _exact_scores(self, u: Array) -> Array:
        x = self._link.from_line(self._frame[0] + self._frame[1] * np.sinh(u))
        z = normal_score(self.of._cdf(x))
        z[z > 3] = -normal_score(self.of._sf(x[z > 3]))
        return z

    @cached_property
    @quietly
    def _spline(self) -> "CubicSpline":
        from scipy.interpolate import CubicSpline

        u = np.arange(-8, 9) / 4
        z = self._exact_scores(u)
        for side in -1, 1:
            while abs(z[end := np.argmax(side * u)]) < REACH and abs(u[end]) < 60:
                u = np.append(u, u[end] * 1.1)
                z = np.append(z, self._exact_scores(u[-1:]))
        kept = np.flatnonzero(np.abs(z) < 2 * REACH)  # further out, x may round to its bound
        u, z = u[kept[np.argsort(u[kept])]], z[kept[np.argsort(u[kept])]]
        rough = np.ones(len(u) - 1, dtype=bool)
        while rough.any() and len(u) < MOST_POINTS:
            at = np.flatnonzero(rough) + 1
            exact = self._exact_scores(middle := (u[at - 1] + u[at]) / 2)
            change = special.ndtr(CubicSpline(u, z)(middle)) - special.ndtr(exact)
            rough[at - 1] = np.abs(change) > TOLERANCE
            rough = np.insert(rough, at, rough[at - 1])
            u, z = np.insert(u, at, middle), np.insert(z, at, exact)
        return CubicSpline(u, z)

    def _scores(self, t: Array) -> tuple[Array, Array]:
        """z and dz/dt at positions t. Past the table, z goes on in a straight line in u."""
        spline, (centre, scale) = self._spline, self._frame
        u = np.arcsinh((t - centre) / scale)
        inner = np.clip(u, spline.x[0], spline.x[-1])
        slope = np.maximum(spline(inner, 1), 1e-3)
        return spline(inner) + slope * (u - inner), slope / np.hypot(scale, t - centre)

    def _line_cdf(self, t: Array) -> Array:
        return special.ndtr(self._scores(t)[0])

    def _line_sf(self, t: Array) -> Array:
        return special.ndtr(-self._scores(t)[0])

    def _line_log_prob(self, t: Array) -> Array:
        z, slope = self._scores(t)
        return Normal(0.0, 1.0)._log_prob(z) + np.log(slope)

    def _line_bulk(self) -> tuple[Array, Array]:
        return self._frame

    def _bulk(self) -> tuple[Array, Array]:
        return self.of._bulk()

    def _cdf(self, x: Array) -> Array:
        return self._line_cdf(self._link.to_line(x))

    def _log_prob(self, x: Array) -> Array:
        t = self._link.to_line(x)
        return self._line_log_prob(t) - self._link.log_slope(t)

    def _mean(self) -> Numbers:
        return self.of.mean()

    def _sd(self) -> Numbers:
        return self.of.sd()

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.of._sample(rng, size)
