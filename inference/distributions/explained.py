"""The posterior of R²: the variance of the line, over that variance plus the noise's.

With Q the line's sum of squares over σ², and m its divisor, R² = Q / (Q + m). For independent
standard normals z, and 1/σ² ~ Gamma(a, b),

    Q = Σⱼ (μⱼ/σ + √vⱼ zⱼ)²
    E[exp(−s Q)] = ∏ⱼ (1 + 2 s vⱼ)^(−1/2) · (1 + T/b)^(−a),    T = Σⱼ s μⱼ² / (1 + 2 s vⱼ)

The CDF and the density invert that Laplace transform by Abate and Whitt's Euler algorithm.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.univariate import Distribution, quietly

#: The error of the inversion is exp(−DAMPING). It sums TERMS, and then averages AVERAGED more sums.
DAMPING, TERMS, AVERAGED = 24.0, 60, 24
#: Q has no mass this many sds below its mean, so the inversion starts there.
DEPTH = 12

_K = np.arange(TERMS + AVERAGED + 1)
_POINTS = DAMPING / 2 + 1j * np.pi * _K
_EULER = (-1.0) ** _K * np.append(np.ones(TERMS + 1), special.bdtrc(_K[:AVERAGED], AVERAGED, 0.5))
_EULER[0] /= 2


@dataclass(frozen=True, eq=False, repr=False)
class Explained(Distribution):
    """R², mixed over the nodes of any quadrature.

    Attributes
    ----------
    weights
        Of the nodes, (nodes,).
    mu, v
        Shapes (nodes, p).
    noise
        The distribution of σ² at each node, or the known σ.
    divisor
        m.
    """

    weights: Array
    mu: Array
    v: Array
    noise: InverseGamma | float
    divisor: float

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    @cached_property
    def _terms(self) -> tuple[Array, Array, int, float]:
        """μ² E[1/σ²], v, how many terms each stands for, and a. Equal v make one term."""
        noise, p = self.noise, self.v.shape[1]
        unknown = isinstance(noise, InverseGamma)
        sigma = np.sqrt(noise.b / noise.a) if isinstance(noise, InverseGamma) else noise
        squares, a = (self.mu / np.reshape(sigma, (-1, 1))) ** 2, noise.a if unknown else np.inf  # type: ignore[union-attr]
        if np.allclose(self.v, self.v[:, :1], rtol=1e-11, atol=0):
            return squares.sum(axis=1, keepdims=True), self.v[:, :1], p, float(a)
        return squares, self.v, 1, float(a)

    def _log_transform(self, s: Array) -> Array:
        """log E[exp(−s Q)] at each node, for s (points, nodes)."""
        squares, v, each, a = self._terms
        growth = 2 * s[..., None] * v
        T = s * (squares / (1 + growth)).sum(axis=-1)
        logs = -each / 2 * special.log1p(growth).sum(axis=-1)
        return logs - (T if np.isinf(a) else a * special.log1p(T / a))

    @cached_property
    def _mean_and_sd_of_q(self) -> tuple[Array, Array]:
        squares, v, each, a = self._terms
        variance = (2 * each * v**2 + 4 * squares * v).sum(axis=1) + squares.sum(axis=1) ** 2 / a
        return (each * v + squares).sum(axis=1), np.sqrt(variance)

    def _inverse(self, r2: float, density: bool) -> float:
        """The CDF of R², or its density."""
        if not 0 < r2 < 1:
            return np.nan if np.isnan(r2) else float(r2 >= 1 and not density)
        mean, sd = self._mean_and_sd_of_q
        start = np.maximum(mean - DEPTH * sd, 0)
        x = self.divisor * r2 / (1 - r2) - start
        reached = (start == 0) | (x > 3 * sd)
        s = _POINTS[:, None] / (x := np.where(reached, x, 3 * sd))
        values = np.exp(self._log_transform(s) + s * start + DAMPING / 2)
        each = _EULER @ (values if density else values / s).real / x
        total = max(self.weights @ np.where(reached, each, 0), 0)
        return total * self.divisor / (1 - r2) ** 2 if density else min(total, 1)

    def _cdf(self, x: Array) -> Array:
        return np.vectorize(self._inverse, [float])(x, False)

    def _log_prob(self, x: Array) -> Array:
        return np.log(np.vectorize(self._inverse, [float])(x, True))

    @cached_property
    @quietly
    def _moments(self) -> tuple[float, float]:
        """E[(1 − R²)ᵏ] = ∫ uᵏ e⁻ᵘ E[exp(−u Q / m)] d log u, for k of 1 and 2."""
        u = np.exp(np.arange(-70, 4, 0.2))
        logs = self._log_transform(u[:, None] / self.divisor)
        rule = 0.2 * u * np.exp(-u)
        transform = np.exp(logs) @ self.weights
        if (rest := rule @ transform) < 0.5:
            return 1 - rest, np.sqrt(max(rule * u @ transform - rest**2, 0))
        complement = -np.expm1(logs) @ self.weights  # which keeps the digits of a small R²
        mean = rule @ complement
        return mean, np.sqrt(max(rule * (2 - u) @ complement - mean**2, 0))

    def _mean(self) -> Numbers:
        return self._moments[0]

    def _sd(self) -> Numbers:
        return self._moments[1]

    @quietly
    def mode(self) -> Array:
        low, high = self.quantile([1e-6, 1 - 1e-6])
        for _ in range(12):
            grid = np.linspace(low, high, 9)
            peak = int(np.argmax(self._log_prob(grid)))
            low, high = grid[max(peak - 1, 0)], grid[min(peak + 1, 8)]
        return (low + high) / 2

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        squares, v, each, a = self._terms
        node = rng.choice(len(self.weights), size, p=self.weights)
        precision = np.ones(size) if np.isinf(a) else rng.gamma(a, 1 / a, size)
        q = np.zeros(size)
        for j in range(v.shape[1]):
            z = np.sqrt(v[node, j]) * rng.standard_normal(size)
            q += (np.sqrt(squares[node, j] * precision) + z) ** 2
            q += v[node, j] * 2 * rng.gamma((each - 1) / 2, 1, size)
        return q / (q + self.divisor)
