"""The difference and the ratio of two independent parameters X and Y, by quadrature.

P(X − Y ≤ d) = E[F_X(Y + d)]        P(X / Y − 1 ≤ d) = E[F_X((1 + d) Y)]  where Y > 0

The expectation is a sum over panels that end at quantiles of Y, and at the values of Y that carry
the argument to quantiles of X. So both are resolved, however narrow either is.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.panels import gauss_legendre
from conjugant.inference.distributions.roots import normal_score, solve
from conjugant.inference.distributions.special import quietly
from conjugant.inference.distributions.univariate import Distribution

#: The normal scores at which panels end. The mass beyond the last is 10⁻⁵⁷.
_SCORES = np.append(np.arange(0, 6, 1 / 2), np.arange(6.0, 17))
#: The multiples of a contrast at which panels end. They crowd towards 1, where x meets a boundary.
_MULTIPLES = np.exp([-20, -8, -3, -0.2, -0.01, 0, 0.01, 0.2, 3, 8, 20])


def _panel_ends(theta: Distribution) -> Array:
    """Quantiles far into both tails, on the line, and the link's bends among them."""

    def score(t: Array) -> Array:
        lower, upper = theta._line_cdf(t[0]), theta._line_sf(t[1])
        return np.array([normal_score(lower), -normal_score(upper)])

    ends, bends = (
        solve(score, np.array([-_SCORES, _SCORES]), *theta._line_bulk()),
        theta._link.bends,
    )
    return np.union1d(ends, bends[(ends.min() < bends) & (bends < ends.max())])


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Distribution):
    """One number that compares ``x`` with ``y``, two continuous distributions of one family."""

    x: Distribution
    y: Distribution

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @abstractmethod
    def _compare(self, x: Array, y: Array) -> Array:
        """The contrast of two values."""

    @abstractmethod
    def _x_at(self, t: Array, d: float) -> Array:
        """The position of the x whose contrast is ``d`` with the y at position ``t``."""

    @abstractmethod
    def _y_at(self, t: Array, d: float) -> Array:
        """The position of the y with which the x at position ``t`` has the contrast ``d``."""

    @abstractmethod
    def _slope(self, t: Array) -> tuple[Numbers, Numbers]:
        """The sign and the log size of that x's derivative by d, for the y at position ``t``."""

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        return _panel_ends(self.x), _panel_ends(self.y)

    def _rule(self, d: float) -> tuple[Array, Array, Array]:
        """Positions of y, their probabilities, and the positions of x that make ``d``."""
        theirs, own = self._ends
        # Adding d bends a log or a logit where y, or 1 − y, is about as large as d.
        bends = self.y._link.to_line(abs(d) * _MULTIPLES)
        others = np.concatenate([self._y_at(theirs, d), bends, -bends])
        t, weights = gauss_legendre(np.union1d(own, others[(own[0] < others) & (others < own[-1])]))
        mass = weights * np.exp(self.y._line_log_prob(t))
        return t, mass / mass.sum(), self._x_at(t, d)

    def _tail(self, d: float, upper: bool) -> float:
        low, high = self.support
        if not low < d < high:
            return np.nan if np.isnan(d) else float((d >= high) != upper)
        t, mass, x = self._rule(d)
        falls = np.broadcast_to(self._slope(t)[0], t.shape) < 0  # a negative y turns a ratio round
        above = falls != upper
        return mass[above] @ self.x._line_sf(x[above]) + mass[~above] @ self.x._line_cdf(x[~above])

    def _density(self, d: float) -> float:
        if not np.isfinite(d):
            return np.nan if np.isnan(d) else 0.0
        t, mass, x = self._rule(d)
        logs = self.x._line_log_prob(x) - self.x._link.log_slope(x) + self._slope(t)[1]
        return np.exp(logs + np.log(mass))[np.isfinite(x)].sum()

    def _bulk(self) -> tuple[Array, Array]:
        centre, step = self._compare(self.x.quantile([0.5, 0.75]), self.y.quantile([0.5, 0.25]))
        return centre, np.abs(step - centre)

    def _cdf(self, x: Array) -> Array:
        return np.vectorize(self._tail, [float])(x, False)

    def _sf(self, x: Array) -> Array:
        return np.vectorize(self._tail, [float])(x, True)

    def _log_prob(self, x: Array) -> Array:
        return np.log(np.vectorize(self._density, [float])(x))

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
    """x − y + offset."""

    offset: float = 0.0

    @property
    def support(self) -> tuple[float, float]:
        (x_low, x_high), (y_low, y_high) = self.x.support, self.y.support
        return x_low - y_high + self.offset, x_high - y_low + self.offset

    def _compare(self, x: Array, y: Array) -> Array:
        return x - y + self.offset

    def _x_at(self, t: Array, d: float) -> Array:
        return self.y._link.add(t, d - self.offset)

    def _y_at(self, t: Array, d: float) -> Array:
        return self.y._link.add(t, self.offset - d)

    def _slope(self, t: Array) -> tuple[Numbers, Numbers]:
        return 1.0, 0.0

    def _mean(self) -> Numbers:
        return self._compare(self.x.mean(), self.y.mean())

    def _sd(self) -> Numbers:
        return np.sqrt(self.x.sd() ** 2 + self.y.sd() ** 2)


def difference(x: Distribution, y: Distribution) -> Distribution:
    """The distribution of x − y, in closed form where there is one."""
    (x_location, x_centred), (y_location, y_centred) = x._centred(), y._centred()
    return x._minus(y) or Difference(x_centred, y_centred, float(x_location - y_location))


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Contrast):
    """x / y − 1. It has no mean where y may have either sign, and so be near zero."""

    @property
    def support(self) -> tuple[float, float]:
        return -1.0 if self.y.support[0] >= 0 else -np.inf, np.inf

    def _compare(self, x: Array, y: Array) -> Array:
        return x / y - 1

    def _x_at(self, t: Array, d: float) -> Array:
        return self.y._link.grow(t, d)

    def _y_at(self, t: Array, d: float) -> Array:
        return self.y._link.shrink(t, d)

    def _slope(self, t: Array) -> tuple[Numbers, Numbers]:
        return np.sign(self.y._link.from_line(t)), self.y._link.log_size(t)

    def _inverse_moment(self, power: int) -> float:
        """E[(m / y − 1)ᵖ], where m is the median of y. Its own digits survive if y is narrow."""
        if self.y.support[0] < 0:
            return np.nan
        ends = self._ends[1]
        t, weights = gauss_legendre(ends)
        t = np.append(ends[:2], t)
        logs = self.y._line_log_prob(t)
        ratios = np.log(self.y.quantile(0.5)) - self.y._link.log_size(t)
        # Below the first panel the integrand is an exponential, which must fall to have a sum.
        first, second = logs[:2] + power * ratios[:2]
        decay = (second - first) / (t[1] - t[0])
        if not decay > 1e-9:
            return np.inf
        terms = np.exp(logs[2:]) * np.expm1(ratios[2:]) ** power
        return (weights @ terms + np.exp(first) / decay) / (weights @ np.exp(logs[2:]))

    def _mean(self) -> Numbers:
        return self.x.mean() / self.y.quantile(0.5) * (1 + self._inverse_moment(1)) - 1

    def _sd(self) -> Numbers:
        first, second = self._inverse_moment(1), self._inverse_moment(2)
        if not np.isfinite(second):
            return second
        mean, sd, variance = self.x.mean(), self.x.sd(), second - first**2
        spread = np.hypot(sd * (1 + first), np.hypot(mean, sd) * np.sqrt(variance))
        return spread / self.y.quantile(0.5)
