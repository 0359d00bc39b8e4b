"""Which of several independent parameters is the greatest, by adaptive quadrature.

G = ∏ⱼ Fⱼ is the CDF of the maximum, and for any c

    P(θᵢ is the greatest) = ∫ G d(log Fᵢ)
    E[max θ] = c + ∫_c^∞ (1 − G) dx − ∫_−∞^c G dx

Each log Fᵢ is interpolated on panels, and the panel with the worst interpolant is halved until
all are good. No density is evaluated. A posterior that is a spike is a step in its CDF, which
shows in a panel's values wherever the nodes fall, so no sample size can hide it.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre
from scipy import special

from conjugant.core.threads import over_rows
from conjugant.core.types import Array
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.distributions.univariate import TINY, Distribution, quietly
from conjugant.inference.groups.line import entries, mirrored, on_line, parameters

TOLERANCE = 1e-9
#: Mass that may be left out, at either end and in the groups that cannot win.
NEGLIGIBLE = 1e-13
#: Only the rounding noise in a CDF of over 10¹² observations keeps the halving going this long.
MOST_PANELS = 200
#: sinh overflows soon after this.
WIDEST = 600.0

_DEGREE = 24
_NODES = chebyshev.chebpts2(_DEGREE + 1)
_FINE, _WEIGHTS = legendre.leggauss(64)
# From values at the nodes to Chebyshev coefficients, and to values and slopes at the fine points.
_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_VALUES = chebyshev.chebvander(_FINE, _DEGREE) @ _COEFFICIENTS
_SLOPES = chebyshev.chebvander(_FINE, _DEGREE - 1) @ chebyshev.chebder(_COEFFICIENTS)


class _Panel(NamedTuple):
    """A range of u, the groups that have mass above its start, and its share of the integrals."""

    error: float
    start: float
    stop: float
    groups: Array
    wins: Array
    area: float


@dataclass(frozen=True)
class _Contest:
    """Distinct posteriors on the real line, in the coordinate u: t = centre + scale · sinh(u).

    ``copies`` counts the groups that have each. The parameter x is expit(t) if ``bounded``, or
    else t. ``unit`` is the scale on which an error in E[max x] is judged.
    """

    line: Distribution
    copies: Array
    centre: float
    scale: float
    bounded: bool
    unit: float

    def x(self, u: Array) -> Array:
        t = self.centre + self.scale * np.sinh(u)
        return special.expit(t) if self.bounded else t

    def log_cdf(self, u: Array, groups: Array) -> Array:
        """Of shape (groups, points)."""
        t = self.centre + self.scale * np.sinh(u)

        def work(start: int, stop: int) -> Array:
            part = entries(self.line, groups[start:stop, None])
            if self.bounded:
                return np.log(np.maximum(part._cdf(t), TINY))
            # Both tails keep their digits, as a heavy one counts towards the mean.
            loc = parameters(part)["loc"]
            tail = replace(part, loc=0.0)._cdf(-np.abs(t - loc))  # type: ignore[call-arg]
            return np.where(t < loc, np.log(np.maximum(tail, TINY)), np.log1p(-tail))

        return np.concatenate(over_rows(work, len(groups), 64 * len(groups) * len(t)))

    def reach(self, u: Array) -> float:
        """How much more an error in G at ``u`` matters to the mean than to a probability."""
        return 1.0 if self.bounded else 1 + np.abs(self.x(u)).max() / self.unit

    def contenders(self, logs: Array, groups: Array, u: Array) -> Array:
        """Those of ``groups`` with mass above ``u``, at which their log CDFs are ``logs``."""
        return groups[-logs * self.reach(u) > NEGLIGIBLE / self.copies.sum()]

    def bounds(self) -> tuple[float, float, Array]:
        """A range of u that holds the maximum, and the groups that reach into it."""
        groups = np.arange(len(self.copies))

        def log_g(u: float) -> tuple[float, Array]:
            logs = self.log_cdf(np.array([u]), groups)[:, 0]
            return self.copies[groups] @ logs, logs

        def empty(total: float, u: float) -> bool:
            return np.exp(total) * self.reach(u) < NEGLIGIBLE or u == -WIDEST

        low, high = -3.0, 3.0
        while not empty((found := log_g(low))[0], low):
            low = max(1.5 * low, -WIDEST)
        groups = self.contenders(found[1], groups, low)
        while -log_g(high)[0] * self.reach(high) > NEGLIGIBLE and high < WIDEST:
            high = min(1.5 * high, WIDEST)
        above = high
        for _ in range(7 if len(groups) > 16 else 0):  # many groups put the maximum far up
            total, logs = log_g(middle := (low + above) / 2)
            if empty(total, middle):
                low, groups = middle, self.contenders(logs, groups, middle)
            else:
                above = middle
        return low, high, groups

    def panel(self, start: float, stop: float, groups: Array) -> _Panel:
        middle, half = (start + stop) / 2, (stop - start) / 2
        logs, copies = self.log_cdf(middle + half * _NODES, groups), self.copies[groups]
        total = copies @ logs
        log_g = np.clip(_VALUES @ total, total[0], total[-1])
        wins = logs @ (_SLOPES.T @ (_WEIGHTS * np.exp(log_g)))
        u = middle + half * _FINE
        t = self.centre + self.scale * np.sinh(u)
        dx = half * _WEIGHTS * self.scale * np.cosh(u)
        width = np.ptp(self.x(np.array([start, stop])))
        slip = 0.0
        if self.bounded:
            dx *= special.expit(t) * special.expit(-t)
            slip = abs(dx.sum() - width) / self.unit
        area = dx @ (-np.expm1(log_g) if middle > 0 else -np.exp(log_g))
        rough = copies @ np.abs(logs @ _COEFFICIENTS[-2:].T).max(axis=1)
        rough += abs(copies @ wins - np.exp(total[-1]) + np.exp(total[0])) * (total[0] < -1)
        error = rough * np.exp(total[-1]) * (1 + width / self.unit) + slip
        kept = np.isin(groups, self.contenders(logs[:, 0], groups, start), assume_unique=True)
        return _Panel(error, start, stop, groups[kept], wins[kept], area)

    def integrate(self) -> tuple[Array, float]:
        """Each group's chance of being the greatest, and the mean of the greatest."""
        low, high, groups = self.bounds()
        pivot = max(low, 0.0)
        spans = [(low, pivot), (pivot, high)] if low < pivot else [(low, high)]
        panels = [self.panel(*span, groups) for span in spans]
        while sum(p.error for p in panels) > TOLERANCE and len(panels) < MOST_PANELS:
            worst = panels.pop(int(np.argmax([p.error for p in panels])))
            middle = (worst.start + worst.stop) / 2
            panels.append(self.panel(worst.start, middle, worst.groups))
            panels.append(self.panel(middle, worst.stop, worst.groups))
        wins = np.zeros(len(self.copies))
        for panel in panels:
            wins[panel.groups] += panel.wins
        return np.clip(wins, 0, 1), self.x(pivot) + sum(panel.area for panel in panels)


@quietly
def compete(theta: Any, minimize: bool = False) -> tuple[Array, Array]:
    """P(θᵢ is the best) and E|best θ − θᵢ|, for Beta, Normal or Student-t marginals (groups,)."""
    if theta.shape == (1,):
        return np.ones(1), np.zeros(1)
    theta = mirrored(theta) if minimize else theta
    table = np.column_stack(list(parameters(theta).values())).astype(float)
    rows = table.view(f"V{table.itemsize * table.shape[1]}")[:, 0]
    _, first, which, copies = np.unique(rows, True, True, True)
    theta = entries(theta, first)
    if bounded := isinstance(theta, Beta):
        centres, scales, spreads = np.log(theta.a / theta.b), on_line(theta).sd(), theta.sd()
    else:
        centres, scales, spreads = theta.loc, theta.scale, theta.scale
    # Nothing wins far below this group's mass, so any spike that matters is near it.
    leader = np.argmax(centres - 8 * scales)
    if not bounded:  # measured from there, so that a large common offset costs no digits
        centres = centres - centres[leader]
        theta = replace(theta, loc=centres)
    mean = theta.mean()
    finite = np.isfinite(mean).all()
    unit = spreads[np.argmax(mean + 3 * spreads)] if finite else np.inf
    contest = _Contest(on_line(theta), copies, centres[leader], scales[leader], bounded, unit)
    wins, greatest = contest.integrate()
    loss = np.maximum(greatest, mean.max()) - mean if finite else np.full(len(mean), np.inf)
    return wins[which], loss[which]
