"""Which of several independent parameters is the greatest, by quadrature.

With densities fᵢ and CDFs Fᵢ, G = ∏ⱼ Fⱼ is the CDF of the maximum, and

    P(θᵢ is the greatest) = ∫ G fᵢ / Fᵢ dx        E[max θ] = Σᵢ ∫ x G fᵢ / Fᵢ dx

The worst panel is halved until, on every panel, each density adds up to the rise of its CDF. So a
posterior too narrow for the nodes to see is still found, whatever the sample size.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conjugant.core.threads import BLOCK_CELLS, over_rows
from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.links import FAR
from conjugant.inference.distributions.panels import gauss_legendre
from conjugant.inference.distributions.special import EPSILON, TINY, quietly
from conjugant.inference.distributions.univariate import Distribution

TOLERANCE = 1e-10
#: Mass that may be left out, at either end and in the groups that cannot win.
NEGLIGIBLE = 1e-13
#: Only rounding noise in the CDFs keeps the halving going this long.
MOST_PANELS = 200


class _Panel(NamedTuple):
    """A range of u, the groups that have mass above its start, and its share of the integrals."""

    error: float
    start: float
    stop: float
    groups: Array
    wins: Array
    moment: float


@dataclass(frozen=True)
class _Maximum:
    """The greatest of sign · (θᵢ + offsetᵢ), where ``copies`` counts the groups like each.

    It is integrated over u, with t = centre + sign · scale · sinh(u) on the line of θ's link, which
    reaches heavy tails in a few steps. ``unit`` is the scale on which an error in a mean is judged.
    """

    theta: Distribution
    offsets: Array
    copies: Array
    sign: int
    centre: float
    scale: float
    unit: float

    def t(self, u: Numbers) -> Array:
        return self.centre + self.sign * self.scale * np.sinh(u)

    def x(self, u: Numbers) -> Array:
        """The parameter, measured from its value at the centre."""
        link = self.theta._link
        return self.sign * (link.from_line(self.t(u)) - link.from_line(self.t(0)))

    def importance(self, u: Numbers) -> float:
        """How much more an error at ``u`` matters to the mean than to a probability."""
        return 1 + np.abs(self.x(u)).max() / self.unit

    def evaluate(self, method: str, u: Array, groups: Array) -> Array:
        """A method of each group's distribution, of shape (points, groups)."""

        def work(start: int, stop: int) -> Array:
            height = BLOCK_CELLS // len(u)
            parts = np.split(groups[start:stop], range(height, stop - start, height))
            t = self.t(u)[:, None]
            return np.hstack(
                [getattr(self.theta._take(at), method)(t - self.offsets[at]) for at in parts]
            )

        return np.hstack(over_rows(work, len(groups), 64 * len(groups) * len(u)))

    def tail(self, u: Array, groups: Array, upper: bool) -> Array:
        return self.evaluate("_line_sf" if upper == (self.sign > 0) else "_line_cdf", u, groups)

    def log_cdf(self, u: float, groups: Array) -> Array:
        """Both tails keep their digits, since a heavy one counts towards the mean."""
        above = self.tail(np.array([u]), groups, upper=True)[0]
        logs, low = np.log1p(-above), above > 0.99
        if low.any():
            below = self.tail(np.array([u]), groups[low], upper=False)[0]
            logs[low] = np.log(np.maximum(below, TINY))
        return logs

    def contend(self, logs: Array, u: float) -> Array:
        """Which groups have mass above ``u``, at which their log CDFs are ``logs``."""
        return -logs * self.importance(u) > NEGLIGIBLE / self.copies.sum()

    def bounds(self) -> tuple[float, float, Array]:
        """A range of u that holds the maximum, and the groups that reach into it."""
        groups = np.arange(len(self.copies))

        def is_below(u: float) -> bool:
            """Whether the maximum is surely above u. If so, drop the groups that are not."""
            nonlocal groups
            logs = self.log_cdf(u, groups)
            below = np.exp(self.copies[groups] @ logs) * self.importance(u) < NEGLIGIBLE
            groups = groups[self.contend(logs, u)] if below else groups
            return below

        def is_above(u: float) -> bool:
            return -self.copies[groups] @ self.log_cdf(u, groups) * self.importance(u) < NEGLIGIBLE

        low, high = -3.0, 3.0
        while low > -FAR and not is_below(low):
            low = max(1.5 * low, -FAR)
        inside = high
        for _ in range(8):  # many groups put the maximum far up, where few of them reach
            middle = (low + inside) / 2
            low, inside = (middle, inside) if is_below(middle) else (low, middle)
        while high < FAR and not is_above(high):
            high = min(1.5 * high, FAR)
        return low, high, groups

    def panel(self, start: float, stop: float, groups: Array) -> _Panel:
        first = self.log_cdf(start, groups)
        kept = self.contend(first, start)
        groups, first = groups[kept], first[kept]
        if not len(groups):
            return _Panel(0, start, stop, groups, first, 0)
        last, copies = self.log_cdf(stop, groups), self.copies[groups]
        u, weights = gauss_legendre(np.array([start, stop]))
        masses = np.exp(self.evaluate("_line_log_prob", u, groups))
        masses *= (weights * self.scale * np.cosh(u))[:, None]
        logs = np.log(np.maximum(self.tail(u, groups, upper=False), TINY))
        wins = masses * np.exp((logs @ copies)[:, None] - logs)
        maximum = wins @ copies
        # A rise is F(stop) (1 − F(start) / F(stop)). Each error counts in proportion to G(stop).
        top, shares = np.exp(copies @ last), masses.sum(axis=0) * np.exp(-last)
        error = top * copies @ np.abs(shares + np.expm1(first - last))
        error += abs(maximum.sum() + top * np.expm1(copies @ (first - last)))
        error *= self.importance(np.array([start, stop]))
        return _Panel(error, start, stop, groups, wins.sum(axis=0), maximum @ self.x(u))

    def integrate(self) -> tuple[Array, float]:
        """Each group's chance of being the greatest, and the mean of the greatest ``x``."""
        panels = [self.panel(*self.bounds())]
        tolerance = TOLERANCE + 10 * EPSILON * abs(self.centre) / self.scale
        while sum(p.error for p in panels) > tolerance and len(panels) < MOST_PANELS:
            worst = panels.pop(int(np.argmax([p.error for p in panels])))
            middle = (worst.start + worst.stop) / 2
            panels.append(self.panel(worst.start, middle, worst.groups))
            panels.append(self.panel(middle, worst.stop, worst.groups))
        wins = np.zeros(len(self.copies))
        for panel in panels:
            wins[panel.groups] += panel.wins
        return np.clip(wins, 0, 1), sum(panel.moment for panel in panels)


@quietly
def compete(theta: Distribution, minimize: bool = False) -> tuple[Array, Array]:
    """P(θᵢ is the best) and E|best θ − θᵢ|, for independent continuous marginals (groups,)."""
    if theta.shape == (1,):
        return np.ones(1), np.zeros(1)
    sign = -1 if minimize else 1
    positions, which = theta._distinct()
    locations, theta = theta._take(positions)._centred()
    locations, centres, scales = np.broadcast_arrays(locations, *theta._line_bulk())
    # Nothing wins far below this group's mass, so any spike that matters is near it. Locations
    # are measured from its own, so that a large common offset costs no digits.
    leader = np.argmax(sign * (locations + centres) - 8 * scales)
    offsets, link = locations - locations[leader], theta._link
    means = sign * (theta.mean() - link.from_line(centres[leader]) + offsets)
    widths = (link.from_line(centres + scales) - link.from_line(centres - scales)) / 2
    spreads = np.fmin(theta.sd(), widths)
    finite = np.isfinite(means).all()
    unit = spreads[np.argmax(means + 3 * spreads)] if finite else np.inf
    copies = np.bincount(which)
    maximum = _Maximum(theta, offsets, copies, sign, centres[leader], scales[leader], unit)
    wins, greatest = maximum.integrate()
    # A group whose mean is infinite in the losing direction costs the others nothing infinite.
    if finite or (means < np.inf).all():
        return wins[which], (max(greatest, means.max()) - means)[which]
    return wins[which], np.full(len(which), np.inf)
