"""The difference and the ratio of two independent parameters X and Y, by quadrature.

P(X − Y ≤ d) = E[F_X(Y + d)]        P(X / Y − 1 ≤ d) = E[F_X((1 + d) Y)]  where Y > 0

The expectation is a Gauss-Legendre sum over panels that end at quantiles of Y, and at the values
of Y that carry the argument to quantiles of X. So both are resolved, however narrow either is.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from conjugant.core.types import Array
from conjugant.inference.distributions.continuous import Beta, Normal
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.groups.line import mirrored, on_line

_POINTS, _WEIGHTS = legendre.leggauss(8)
_TAILS = special.ndtr(-np.append(np.arange(0, 6, 1 / 3), np.arange(6.0, 17)))
#: Where a logit bends. A weak prior's quantiles are too far apart to show it.
_LOGITS = np.sinh(np.linspace(-4.5, 4.5, 31))


def _ladder(line: Distribution) -> Array:
    """Quantiles from about 10⁻⁵⁷ to 1 − 10⁻⁵⁷."""
    rungs = np.append(line.quantile(_TAILS), -mirrored(line).quantile(_TAILS))
    return rungs[np.isfinite(rungs)]


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Distribution):
    """One number that compares ``x`` with ``y``: two Betas, two Normals or two Student-ts."""

    x: Any
    y: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @abstractmethod
    def _compare(self, x: Array, y: Array) -> Array:
        """The contrast of two values."""

    @abstractmethod
    def _gap(self, y: Array, d: float) -> Array:
        """x − y, for the x whose contrast with ``y`` is ``d``."""

    @abstractmethod
    def _reverse(self, d: float) -> float:
        """The contrast of y with x, where that of x with y is ``d``."""

    @abstractmethod
    def _slope(self, y: Array) -> Array:
        """The derivative of :meth:`_gap` by d."""

    @property
    def _bounded(self) -> bool:
        return isinstance(self.x, Beta)

    @cached_property
    def _lines(self) -> tuple[Distribution, Distribution, Array, Array]:
        """x and y on the real line, and the ends of the panels that resolve each."""
        x, y = on_line(self.x), on_line(self.y)
        ladders = _ladder(x), _ladder(y)
        bends = _LOGITS if self._bounded else np.zeros(1)
        return x, y, *(np.append(r, bends[(r.min() < bends) & (bends < r.max())]) for r in ladders)  # type: ignore[return-value]

    def _carry(self, t: Array, d: float) -> Array:
        """On the line, the x whose contrast with y = ``t`` is ``d``."""
        if not self._bounded or d == 0:
            return t + self._gap(t, d)
        y, rest = special.expit(t), special.expit(-t)
        gap = self._gap(y, d)
        return np.log(np.maximum(y + gap, 0)) - np.log(np.maximum(rest - gap, 0))

    def _rule(self, d: float) -> tuple[Array, Array, Array]:
        """Values of y, their probabilities, and for each the x on the line that makes ``d``."""
        _, y, theirs, own = self._lines
        carried = self._carry(theirs, self._reverse(d))
        ends = np.unique(np.append(own, carried[(carried > own.min()) & (carried < own.max())]))
        half = np.diff(ends)[:, None] / 2
        t = (ends[:-1, None] + half * (1 + _POINTS)).ravel()
        mass = (half * _WEIGHTS).ravel() * np.exp(y._log_prob(t))
        return special.expit(t) if self._bounded else t, mass / mass.sum(), self._carry(t, d)

    def _tail(self, d: float, upper: bool) -> float:
        low, high = self.support
        if not low < d < high:
            return np.nan if np.isnan(d) else float((d >= high) != upper)
        y, mass, x = self._rule(d)
        line = self._lines[0]
        if self._bounded:
            return mass @ (line._sf(x) if upper else line._cdf(x))
        side = np.where((self._slope(y) < 0) != upper, -1, 1)  # a negative y turns a ratio round
        return mass @ replace(line, loc=0.0)._cdf(side * (x - self.x.loc))  # type: ignore[call-arg]

    def _density(self, d: float) -> float:
        if not np.isfinite(d):
            return np.nan if np.isnan(d) else 0.0
        y, mass, x = self._rule(d)
        log = self._lines[0]._log_prob(x) + np.log(mass * np.abs(self._slope(y)))
        if self._bounded:
            log -= special.log_expit(x) + special.log_expit(-x)
        return np.exp(log[np.isfinite(x)]).sum()

    def _root(self, q: float) -> float:
        from scipy import optimize

        if q in (0, 1):
            return self.support[int(q)]
        x, y = self.x.quantile([0.5, 0.75]), self.y.quantile([0.5, 0.25])
        centre, step = self._compare(x, y)
        centre = centre if np.isfinite(centre) else 0.0
        scale = abs(step - centre) if 0 < abs(step - centre) < np.inf else 1.0

        def miss(u: float) -> float:
            """In normal scores, which are nearly linear in the contrast."""
            tail = self._tail(centre + scale * np.sinh(u), q > 0.5)
            score = special.ndtri(np.clip(tail, 1e-300, 1 - 1e-16))
            return special.ndtri(1 - q) - score if q > 0.5 else score - special.ndtri(q)

        side = -1 if miss(0) > 0 else 1
        inner, outer = 0.0, 2.0 * side
        while side * miss(outer) < 0:
            inner, outer = outer, 2 * outer
        root = optimize.brentq(miss, inner, outer, xtol=1e-11, maxiter=200)
        return np.clip(centre + scale * np.sinh(root), *self.support)

    def _cdf(self, x: Array) -> Array:
        return np.reshape([self._tail(d, False) for d in np.ravel(x)], np.shape(x))

    def _sf(self, x: Array) -> Array:
        return np.reshape([self._tail(d, True) for d in np.ravel(x)], np.shape(x))

    def _log_prob(self, x: Array) -> Array:
        return np.log(np.reshape([self._density(d) for d in np.ravel(x)], np.shape(x)))

    def _quantile(self, q: Array) -> Array:
        return np.reshape([self._root(p) for p in np.ravel(q)], np.shape(q))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._compare(self.x._sample(rng, size), self.y._sample(rng, size))

    @quietly
    def mode(self) -> Array:
        from scipy import optimize

        grid = self.quantile(special.ndtr(np.linspace(-4, 4, 9)))
        peak = int(np.argmax(self._log_prob(grid)))
        low, high = grid[max(peak - 1, 0)], grid[min(peak + 1, len(grid) - 1)]
        found = optimize.minimize_scalar(
            lambda u: -self._density(low + u * (high - low)), bounds=(0, 1), options={"xatol": 1e-8}
        )
        return low + found.x * (high - low)


@dataclass(frozen=True, eq=False, repr=False)
class Difference(Contrast):
    """x − y."""

    @property
    def support(self) -> tuple[float, float]:
        return (-1.0, 1.0) if self._bounded else (-np.inf, np.inf)

    def _compare(self, x: Array, y: Array) -> Array:
        return x - y

    def _gap(self, y: Array, d: float) -> Array:
        return d

    def _reverse(self, d: float) -> float:
        return -d

    def _slope(self, y: Array) -> Array:
        return 1.0

    def _mean(self) -> Array:
        return self.x.mean() - self.y.mean()

    def _sd(self) -> Array:
        return np.sqrt(self.x.sd() ** 2 + self.y.sd() ** 2)


def difference(x: Any, y: Any) -> Distribution:
    """The distribution of x − y, in closed form where there is one."""
    if isinstance(x, Normal):
        return Normal(x.loc - y.loc, np.hypot(x.scale, y.scale))
    if isinstance(x, Beta):
        return Difference(x, y)
    return Difference(replace(x, loc=x.loc - y.loc), replace(y, loc=0.0))  # a common offset cancels


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Contrast):
    """x / y − 1. It has no mean where y is a Normal or a Student-t, which can be near zero."""

    @property
    def support(self) -> tuple[float, float]:
        return -1.0 if self._bounded else -np.inf, np.inf

    def _compare(self, x: Array, y: Array) -> Array:
        return x / y - 1

    def _gap(self, y: Array, d: float) -> Array:
        return d * y

    def _reverse(self, d: float) -> float:
        return np.divide(-d, 1 + d)

    def _slope(self, y: Array) -> Array:
        return y

    def _ratio(self) -> Array:
        """E[x / y] for Betas, as E[1 / y] = (a + b − 1) / (a − 1)."""
        a, b = self.y.a, self.y.b
        return self.x.mean() * (a + b - 1) / (a - 1) if a > 1 else np.inf

    def _mean(self) -> Array:
        return self._ratio() - 1 if self._bounded else np.nan

    def _sd(self) -> Array:
        if not self._bounded or self.y.a <= 2:
            return np.inf if self._bounded else np.nan
        a, b = self.y.a, self.y.b
        top, bottom = (
            (self.x.sd() / self.x.mean()) ** 2,
            b / (a - 2) / (a + b - 1),
        )  # variance / mean²
        return self._ratio() * np.sqrt(top + bottom + top * bottom)
