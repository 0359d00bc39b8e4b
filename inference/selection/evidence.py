"""The evidence of a regression under the g-prior, from its size and its R² alone.

Take m rows, not counting one for the intercept, and k columns that leave a share u = 1 − R² of the
variance unexplained. Given g, the slopes are least squares times s = g / (1 + g). With t = 1 − s,
the Bayes factor against no columns is

    B(g) = t^(k/2) · (u + (1 − u) t)^(−m/2)

Zellner and Siow's prior is g ~ InverseGamma(1/2, n · scale² / 2). Millions of regressions each need
their own integral over it. The width and the range of every integrand are known beforehand, so they
all share one even grid in log g, and for each k the result is a smooth function of u to tabulate.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from conjugant.core.threads import BLOCK_CELLS
from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import TINY
from conjugant.models.hyperpriors import ZellnerSiow
from conjugant.models.scaled_priors import GPrior

#: The grid ends where the integrands have fallen by this many nats.
DEPTH = 30
#: A table is refined until its halfway points are this close. Those points then join it.
TOLERANCE = 1e-7
FEWEST_CELLS, MOST_CELLS = 32, 2**12


class Integrals(NamedTuple):
    """For each regression, log B and the posterior's E[s], E[t] and Var[s]."""

    log_bayes_factor: Array
    kept: Array
    lost: Array
    variance: Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """B for the regressions of one response. Its methods take vectors k and u of one length.

    Attributes
    ----------
    n, rows
        The number of observations, and m.
    """

    prior: GPrior
    n: float
    rows: float

    def nodes(self, k: Array, u: Array) -> tuple[Array, Array]:
        """Values of g (nodes,), and the log of each one's term of B (regressions, nodes)."""
        g, log_prior = self._grid(k, u.min())
        t, k, u = 1 / (1 + g), k[:, None], u[:, None]
        # log(u + (1 − u) t) = log u + log(1 + (1/u − 1) t)
        fit = np.log(u) + np.log1p((1 - u) / u * t)
        return g, log_prior - k / 2 * np.log1p(g) - self.rows / 2 * fit

    def _grid(self, k: Array, least_u: float) -> tuple[Array, Array]:
        """The trapezoid rule's values of g, and their log prior weights.

        In log g an integrand is about as wide as the log of a Gamma((k + 1)/2) variable. It falls
        like exp(−b/g) below the prior's scale b, and like g^(−(k + 1)/2) above both b and m/u.
        """
        if self.prior.g is not None:
            return np.array([self.prior.g]), np.zeros(1)
        b, step = self.n * self.prior.scale**2 / 2, 1 / np.sqrt(9 + k.max())
        low = np.log(b / (k.max() + 2 * DEPTH))
        high = np.log(max(b, 1, self.rows / least_u)) + 2 + 2 * DEPTH / (k.min() + 1)
        log_g = np.arange(low, high, step)
        return np.exp(log_g), ZellnerSiow(2 * b).log_prob(log_g) + np.log(step)

    def log_bayes_factor(self, k: Array, u: Array) -> Array:
        return self.integrals(k, u).log_bayes_factor

    def integrals(self, k: Array, u: Array) -> Integrals:
        height = BLOCK_CELLS // len(self._grid(k, u.min())[0]) + 1
        spans = [slice(start, start + height) for start in range(0, len(k), height)]
        return Integrals(*np.hstack([self._integrate(k[span], u[span]) for span in spans]))

    def _integrate(self, k: Array, u: Array) -> Array:
        g, logs = self.nodes(k, u)
        peak = logs.max(axis=1)
        weights = np.exp(logs - peak[:, None])
        total = weights.sum(axis=1)
        s, t = g / (1 + g), 1 / (1 + g)
        kept, lost = weights @ s / total, weights @ t / total
        # s − E[s] = E[t] − t, and the smaller of s and t has more digits.
        offsets = np.where(s < t, s - kept[:, None], lost[:, None] - t)
        variance = (weights * offsets**2).sum(axis=1) / total
        return np.array([peak + np.log(total), kept, lost, variance])

    def tabulated(self, widest: int, least_u: float, regressions: int) -> "Evidence":
        """The same from a table, if that is quicker for so many ``regressions``.

        It serves up to ``widest`` columns, and u from ``least_u`` to 1.
        """
        from scipy.interpolate import CubicSpline

        # B changes once the explained sum of squares is about 1 + g residuals' worth.
        unit = min(1.0, (1 + self.n * self.prior.scale**2) / self.rows)
        end = max(float(_position(np.array(least_u), unit)), 0.1)

        def exact(z: Array) -> Array:
            """The smooth functions that the table holds, of shape (4, sizes, positions)."""
            u = 1 / (1 + unit * np.expm1(np.expm1(z)))
            each = [self.integrals(np.full(len(z), k), u) for k in range(widest + 1)]
            log_b, *moments = np.stack(each, axis=1)
            return np.array([log_b + self.rows / 2 * np.log(u), *np.log(np.maximum(moments, TINY))])

        cells, spline = FEWEST_CELLS, None
        rounding = 4e-15 * self.rows * -np.log(least_u)
        while self.prior.g is None and cells <= min(MOST_CELLS, regressions / (2 * widest + 2)):
            z = np.linspace(0, end, cells + 1)
            values = exact(z)
            settled = spline is not None and np.abs(spline(z) - values).max() < TOLERANCE + rounding
            spline = CubicSpline(z, values, axis=2)
            if settled:
                cubics = spline.c.transpose(2, 0, 3, 1).reshape(4, 4, -1)
                return _Table(self.prior, self.n, self.rows, unit, end / cells, cells, cubics)
            cells *= 2
        return self


def _position(u: Array, unit: float) -> Array:
    """Where u lies in a table: the nearer to a perfect fit, the straighter the functions."""
    return np.log1p(np.log1p((1 - u) / (u * unit)))


@dataclass(frozen=True, eq=False)
class _Table(Evidence):
    """Cubic splines of log B + m/2 · log u and of the logs of the three moments.

    Attributes
    ----------
    cubics
        Shape (4 functions, 4 coefficients, sizes · cells), for ``cells`` of length ``step``.
    """

    unit: float
    step: float
    cells: int
    cubics: Array

    def log_bayes_factor(self, k: Array, u: Array) -> Array:
        return self._look_up(k, u, 1)[0] - self.rows / 2 * np.log(u)

    def integrals(self, k: Array, u: Array) -> Integrals:
        smooth, *logs = self._look_up(k, u, 4)
        return Integrals(smooth - self.rows / 2 * np.log(u), *np.exp(logs))

    def _look_up(self, k: Array, u: Array, functions: int) -> list[Array]:
        z = _position(u, self.unit)
        cell = np.minimum((z / self.step).astype(int), self.cells - 1)
        x, at = z - cell * self.step, k * self.cells + cell
        return [
            ((a[at] * x + b[at]) * x + c[at]) * x + d[at] for a, b, c, d in self.cubics[:functions]
        ]
