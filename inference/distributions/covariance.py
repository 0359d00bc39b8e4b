"""Draws of an inverse-Wishart matrix, and the exact distribution of each of its entries.

For Σ ~ InverseWishart(ν, Ψ) of size d, let k = ν − d + 1 and ρ = Ψᵢⱼ / √(Ψᵢᵢ Ψⱼⱼ). An entry is the
variance Σᵢᵢ times the slope Σᵢⱼ / Σᵢᵢ, and those two are independent:

    Σᵢⱼ / √(Ψᵢᵢ Ψⱼⱼ) = B / G,    G ~ χ²(k),    B ~ StudentT(k + 1, ρ, √((1 − ρ²) / (k + 1)))

So its CDF is one integral, over G or over B. On the diagonal, ρ = 1 and it is inverse-gamma.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.continuous import InverseGamma, StudentT
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.special import gamma_tail
from conjugant.inference.distributions.univariate import TINY, Distribution, EntryOf

#: A quantile depends on the entry through ρ alone. Past this many values of ρ it is interpolated.
MOST_CORRELATIONS = 257
_CHUNK = 2**11


def square(factor: Array) -> Array:
    """F Fᵀ for factors (..., d, d). NumPy mirrors one triangle, so it is symmetric to the bit."""
    factor = np.ascontiguousarray(factor)
    return factor @ factor.mT


def solve_lower(C: Array, B: Array) -> Array:
    """C⁻¹B for lower-triangular C (..., d, d). Reversed it is upper, so no rows are exchanged."""
    return np.linalg.solve(C[..., ::-1, ::-1], B[..., ::-1, :])[..., ::-1, :]


def bartlett_shapes(df: float, d: int) -> Array:
    """Half the degrees of freedom of each χ² on the diagonal of Bartlett's factor."""
    return (df - d + 1 + np.arange(d)) / 2


def inverse_wishart_factors(df: float, L: Array, n: int, rng: np.random.Generator) -> Array:
    """Lower factors C = L A⁻¹, (n, d, d), of draws from InverseWishart(df, LLᵀ)."""
    d = len(L)
    below, row_starts = rng.standard_normal((d * (d - 1) // 2, n)), np.arange(d).cumsum()[:-1]
    chi2 = 2 * rng.standard_gamma(bartlett_shapes(df, d)[:, None], (d, n))
    diagonal, C = np.sqrt(np.maximum(chi2, TINY)), np.zeros((d, d, n))
    for j in reversed(range(d)):  # substitution in C A = L, for all the draws at once
        known = np.einsum("ikn,kn->in", C[j:, j + 1 :], below[row_starts[j:] + j])
        np.divide(L[j:, j, None] - known, diagonal[j], out=C[j:, j])
    return np.ascontiguousarray(C.transpose(2, 0, 1))


@dataclass(frozen=True)
class _Ratio:
    """B / G. Its methods work entry by entry, on arrays that broadcast.

    Each integral is over whichever of B and G varies less in proportion, so that the integrand is
    smooth. It is the trapezoid rule in that variable's normal score.
    """

    k: float

    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        step = np.clip(0.07 * np.sqrt(self.k), 0.02, 0.4)
        z = step * np.arange(-(reach := int(8.2 / step)), reach + 1)
        return z, np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()

    @cached_property
    def _g(self) -> Array:
        z, chi2 = self._nodes[0], Gamma(self.k / 2, 0.5)
        upper = 2 * special.gammainccinv(chi2.a, special.ndtr(-z))  # 1 − Φ(z) has the digits here
        return np.where(z < 0, chi2.quantile(special.ndtr(z)), upper)

    def _slope(self, rho: Array) -> StudentT:
        spread = np.sqrt(np.maximum((1 - rho) * (1 + rho), TINY) / (self.k + 1))
        return StudentT(self.k + 1, rho, spread)

    def _positive_slopes(self, rho: Array) -> tuple[Array, Array]:
        """Nodes (entries, nodes) for B given B > 0, and the probability of that."""
        distinct, at = np.unique(rho, return_inverse=True)
        slope, z = self._slope(distinct[:, None]), self._nodes[0]
        mass = slope._sf(np.zeros(()))
        above, below = mass * special.ndtr(-z), slope._cdf(np.zeros(())) + mass * special.ndtr(z)
        t = special.stdtrit(slope.df, np.maximum(np.minimum(above, below), 1e-100))
        nodes = slope.loc + slope.scale * np.where(above < below, -t, t)
        return np.maximum(nodes, TINY)[at], mass[at]

    def _integrate(
        self, x: Array, rho: Array, over_g: Callable[..., Array], over_b: Callable[..., Array]
    ) -> Array:
        x, rho = np.broadcast_arrays(x, rho)
        shape, x, rho = x.shape, x.ravel(), rho.ravel()
        result, steep = np.empty(len(x)), (rho**2 > 1 / 3) & (x != 0)
        for integrand, marked in ((over_g, ~steep), (over_b, steep)):
            chosen = np.flatnonzero(marked)
            for first in range(0, len(chosen), _CHUNK):
                at = chosen[first : first + _CHUNK]
                result[at] = integrand(x[at, None], rho[at, None]) @ self._nodes[1]
        return result.reshape(shape)

    def cdf(self, x: Array, rho: Array) -> Array:
        def over_b(x: Array, rho: Array) -> Array:
            rho = rho * np.sign(x)  # −B / G has the law of B / G with −ρ
            b, mass = self._positive_slopes(rho[:, 0])
            half, left = b / np.abs(2 * x), x[:, 0] < 0
            half[left] = gamma_tail(self.k / 2, half[left], upper=False)
            half[~left] = gamma_tail(self.k / 2, half[~left], upper=True)
            return mass * half + (x > 0) * self._slope(rho)._cdf(np.zeros(()))

        return self._integrate(x, rho, lambda x, rho: self._slope(rho)._cdf(x * self._g), over_b)

    def density(self, x: Array, rho: Array) -> Array:
        def over_g(x: Array, rho: Array) -> Array:
            return self._g * np.exp(self._slope(rho)._log_prob(x * self._g))

        def over_b(x: Array, rho: Array) -> Array:
            b, mass = self._positive_slopes((rho * np.sign(x))[:, 0])
            return mass * np.exp(InverseGamma(self.k / 2, b / 2)._log_prob(np.abs(x)))

        return self._integrate(x, rho, over_g, over_b)

    def quantile(self, q: Array, rho: Array) -> Array:
        """For ``q`` (..., 1) and ``rho`` (entries,)."""
        from scipy.interpolate import CubicSpline

        distinct, at = np.unique(rho, return_inverse=True)
        inner = np.where((q == 0) | (q == 1), 0.5, q)
        if len(distinct) <= MOST_CORRELATIONS:
            x = self._solve(inner, distinct)
        else:
            angles = np.linspace(np.arcsin(distinct[0]), np.arcsin(distinct[-1]), MOST_CORRELATIONS)
            spline = CubicSpline(angles, self._solve(inner, np.sin(angles)), axis=-1)
            x = spline(np.arcsin(distinct))
        return np.where(q == 0, -np.inf, np.where(q == 1, np.inf, x[..., at]))

    def _solve(self, q: Array, rho: Array) -> Array:
        from scipy.optimize.elementwise import find_root

        sign = np.where(q > 0.5, -1, 1)  # work in the lower tail, which keeps its digits
        q, rho = np.minimum(q, 1 - q), sign * rho

        def bound(tail: Numbers, b: Array, outer: Callable[..., Array]) -> Array:
            """B / G lies beyond this only if B or G is in one of three tails of this size."""
            a = self.k / 2
            low, high = special.gammaincinv(a, tail), special.gammainccinv(a, tail)
            return outer(b / np.maximum(low, 1e-300), b / high) / 2

        def excess(x: Array, rho: Array, z: Array) -> Array:
            return special.ndtri(np.clip(self.cdf(x, rho), TINY, 1 - 1e-16)) - z

        slope = self._slope(rho)
        low = bound(q / 4, slope._quantile(q / 4), np.minimum)
        high = bound(0.1, slope._quantile(np.array(0.9)), np.maximum)
        arguments, close = (rho, special.ndtri(q)), {"fatol": 1e-11}
        return sign * find_root(excess, (low, high), args=arguments, tolerances=close).x


@dataclass(frozen=True, eq=False, repr=False)
class InverseWishartEntries(Distribution):
    """Each entry of an InverseWishart(``df``, ``scale``) matrix."""

    df: float
    scale: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scale.shape

    @cached_property
    def _ratio(self) -> _Ratio:
        return _Ratio(float(self.df - len(self.scale) + 1))

    @cached_property
    def _unit(self) -> Array:
        return np.outer(*[np.sqrt(np.diag(self.scale))] * 2)

    @property
    def _rho(self) -> Array:
        return np.clip(self.scale / self._unit, -1, 1)

    @property
    def _variances(self) -> InverseGamma:
        return InverseGamma(self._ratio.k / 2, np.diag(self.scale) / 2)

    def mode(self) -> Array:
        """The matrix of greatest joint density."""
        return self.scale / (self.df + len(self.scale) + 1)

    def entry(self, *index: int) -> Distribution:
        """One entry, which depends only on its own two rows and columns of the scale."""
        i, j = index[-2:]
        if i == j:
            return self._variances.entry(i)
        pair = InverseWishartEntries(self._ratio.k + 1, self.scale[np.ix_([i, j], [i, j])])
        return EntryOf(pair, (1, 0))

    def _mean(self) -> Array:
        if (k := self._ratio.k) > 2:
            return self.scale / (k - 2)
        return np.where(np.eye(len(self.scale)), np.inf, np.nan)

    def _sd(self) -> Array:
        if (k := self._ratio.k) > 4:
            return self._unit / (k - 2) * np.sqrt((k * self._rho**2 + k - 2) / (k - 1) / (k - 4))
        return np.where(np.isnan(self._mean()), np.nan, np.inf)

    def _quantile(self, q: Array) -> Array:
        d = len(self.scale)
        result, (i, j) = np.empty((*q.shape[:-2], d, d)), np.tril_indices(d, -1)
        result[..., range(d), range(d)] = self._variances._quantile(q[..., 0])
        if d > 1:
            below = self._unit[i, j] * self._ratio.quantile(q[..., 0], self._rho[i, j])
            result[..., i, j] = result[..., j, i] = below
        return result

    def _by_entry(
        self, x: Array, diagonal: Callable[[Array], Array], other: Callable[..., Array]
    ) -> Array:
        """``diagonal`` of the variances in ``x``, and ``other(x, ρ, unit)`` of the rest."""
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        result, on = np.empty(x.shape), np.eye(len(self.scale), dtype=bool)
        result[..., on] = diagonal(x[..., on])
        unit = self._unit[~on]
        result[..., ~on] = other(x[..., ~on] / unit, self._rho[~on], unit)
        return result

    def _cdf(self, x: Array) -> Array:
        return self._by_entry(x, self._variances.cdf, lambda x, rho, _: self._ratio.cdf(x, rho))

    def _sf(self, x: Array) -> Array:
        return self._by_entry(x, self._variances.sf, lambda x, rho, _: self._ratio.cdf(-x, -rho))

    def _log_prob(self, x: Array) -> Array:
        return self._by_entry(
            x,
            self._variances.log_prob,
            lambda x, rho, unit: np.log(self._ratio.density(x, rho) / unit),
        )

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        factor = np.linalg.cholesky(self.scale)
        return square(inverse_wishart_factors(self.df, factor, size[0], rng))
