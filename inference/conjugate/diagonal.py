"""The Gaussian update of ``gaussian.py`` for many strengths of one prior, from one SVD.

The prior is U · slopes | σ², t ~ Normal(0, t σ² I), and flat on an intercept. With the factor R of
the centred columns, R U⁻¹ = Q diag(s) Vᵀ. In the coordinates v = Vᵀ U · slopes the prior and the
data are both diagonal: the data say that sⱼ vⱼ is cⱼ = (Qᵀr)ⱼ, up to noise. So

    precisionⱼ = sⱼ² + 1/t,    meanⱼ = sⱼ cⱼ / precisionⱼ
    squares = residual + Σ cⱼ² / (1 + t sⱼ²)
    evidence = ∏ (1 + t sⱼ²)^(−1/2) · the evidence of the residuals

and each t costs O(p).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.family import Family
from conjugant.inference.conjugate.gaussian import Noise, update_noise, with_noise
from conjugant.inference.conjugate.rank import RANK_TOLERANCE
from conjugant.inference.distributions.continuous import InverseGamma, Normal
from conjugant.inference.distributions.triangular import invert_upper, log_det
from conjugant.inference.distributions.univariate import EPSILON, TINY, Distribution, quietly


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Rows [X y] in the coordinates v. With an intercept, v₀ is the line's height at the mean row.

    Attributes
    ----------
    root, n, data
        The arguments of :meth:`of`.
    basis, inverse, log_volume
        w = basis v and v = inverse w, both (p, p), and log |inverse|.
    s, c, shrunk
        Shapes (p,). ``shrunk`` is 1 where the prior acts, and 0 for v₀.
    residual
        The sum of squares that least squares leaves.
    exact
        Whether that sum is only rounding error, so that σ² is as good as 0.
    """

    root: Array
    n: float
    data: Array
    basis: Array
    inverse: Array
    log_volume: float
    s: Array
    c: Array
    shrunk: Array
    residual: float
    exact: bool

    @classmethod
    def of(cls, root: Array, n: float, data: Array, spare: int) -> Self:
        """From a triangular U (slopes, slopes) and the triangular factor of the n rows [X y].

        If the rows outnumber the rank by at most ``spare``, a perfect fit still leaves room for
        noise. With more, it is ``exact``, and its residual is taken to be one rounding error.
        """
        p, first = len(data) - 1, len(data) - 1 - len(root)
        # W takes w to [v₀, U · slopes].
        W = np.zeros((p, p))
        W[first:, first:] = root
        if first:
            W[0] = data[0, :p] / data[0, 0]
        basis, inverse = invert_upper(W), W.copy()
        s, c = np.full(p, data[0, 0]), data[:p, p].copy()
        if np.array_equal(root, data[first:p, first:p]):  # as for a g-prior
            s[first:] = 1
        else:
            Q, s[first:], Vt = np.linalg.svd(data[first:p, first:p] @ basis[first:, first:])
            c[first:], inverse[first:] = c[first:] @ Q, Vt @ W[first:]
            basis[:, first:] = basis[:, first:] @ Vt.T
        shrunk = (np.arange(p) >= first).astype(float)
        unseen = (shrunk > 0) & (s <= RANK_TOLERANCE * s[first:].max())
        residual = data[p, p] ** 2 + c[unseen] @ c[unseen]
        s[unseen], c[unseen] = 0, 0
        w = basis @ np.divide(c, s, out=np.zeros(p), where=~unseen)
        terms = np.abs(data) @ np.append(np.abs(w), 1)
        rounding = (EPSILON * terms.max()) ** 2 + TINY / EPSILON**2
        exact = bool(residual <= 16**2 * rounding)
        if exact and n <= np.count_nonzero(s) + spare and c[first:] @ c[first:] > 16**2 * rounding:
            residual, exact = 0.0, False
        elif exact:
            residual = max(residual, rounding)
        return cls(root, n, data, basis, inverse, float(log_det(W)), s, c, shrunk, residual, exact)

    @property
    def rows(self) -> float:
        """The number of residuals. An intercept takes one."""
        return self.n - (len(self.s) - len(self.root))

    @property
    def rank(self) -> int:
        """The number of directions of the slopes that the data say something about."""
        return int(np.count_nonzero(self.s * self.shrunk))

    def growth(self, t: Array) -> Array:
        """t sⱼ², of shape (nodes, p): how far the data outweigh the prior. It is 0 for v₀."""
        return t[:, None] * self._squares[0]

    @cached_property
    def _squares(self) -> tuple[Array, Array]:
        return self.shrunk * self.s**2, self.shrunk * self.c**2

    def shrunk_away(self, growth: Array) -> Array:
        """Σ cⱼ² / (1 + t sⱼ²): what the prior adds to the residual sum of squares."""
        return (1 / (1 + growth)) @ self._squares[1]

    def log_constant(self, noise: Noise) -> float:
        """The part of log p(y | t) that is free of t. A flat prior on an intercept brings 1/s₀."""
        squares = self.residual or float(isinstance(noise, InverseGamma))
        flat = 0.0 if self.shrunk[0] else np.log(abs(self.s[0]))
        return float(update_noise(noise, self.rows, squares)[1] - flat)

    def log_kernel(self, noise: Noise, t: Array) -> Array:
        """The rest of it, for t (nodes,). Kept apart, it has all its digits for any number of rows.

        Under the prior 1/σ², the evidence of the residuals is proportional to squares^(−rows/2).
        """
        added = self.shrunk_away(growth := self.growth(t))
        if not isinstance(noise, InverseGamma):
            misfit = added / noise**2
        else:
            misfit = self.rows * (
                np.log1p(added / self.residual) if self.residual else np.log(added)
            )
        return -(misfit + np.log1p(growth).sum(axis=1)) / 2

    def update(self, noise: Noise, t: Array) -> "GaussianDiagonal":
        """The posterior given each t (nodes,)."""
        variance = 1 / (self.s**2 + self.shrunk / t[:, None])
        noise = update_noise(noise, self.rows, self.residual + self.shrunk_away(self.growth(t)))[0]
        return GaussianDiagonal(self, self.s * self.c * variance, variance, noise)


@dataclass(frozen=True, eq=False)
class GaussianDiagonal(Family):
    """vⱼ | σ² ~ Normal(meanⱼ, σ² varianceⱼ), independently. Both have the shape (nodes, p)."""

    spectrum: Spectrum
    mean: Array
    variance: Array
    noise: Noise

    @property
    def location(self) -> Array:
        return self.mean @ self.spectrum.basis.T

    def marginals(self) -> dict[str, Distribution]:
        basis = self.spectrum.basis
        unit = np.abs(basis).max(axis=1)  # so that the squares cannot overflow
        spread = unit * np.sqrt(self.variance @ ((basis.T / unit) ** 2))
        w = with_noise(self.noise, self.location, spread)
        return {"w": w, "sigma2": self.noise} if isinstance(self.noise, InverseGamma) else {"w": w}

    def mode(self) -> Sites:
        if not isinstance(noise := self.noise, InverseGamma):
            return {"w": self.location}
        return {"w": self.location, "sigma2": noise.b / (noise.a + 1 + self.mean.shape[1] / 2)}

    def log_prob(self, values: Sites) -> Array:
        return self.log_probs(values).sum(axis=-1)

    @quietly
    def log_probs(self, values: Sites) -> Array:
        """The log density for each node."""
        v, given = self._given_noise(values)
        density = given._log_prob(v).sum(axis=-1) + self.spectrum.log_volume
        if not isinstance(self.noise, InverseGamma):
            return density
        sigma2 = values["sigma2"]
        return np.where(sigma2 > 0, density + self.noise.log_prob(sigma2), -np.inf)

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        z = rng.standard_normal((n, *self.mean.shape))
        draws = {"sigma2": self.noise.sample(n, rng)} if self.variances() else {}  # type: ignore[union-attr]
        v = self.mean + self.sigma(draws) * np.sqrt(self.variance) * z
        return {"w": (v.reshape(-1, v.shape[-1]) @ self.spectrum.basis.T).reshape(v.shape)} | draws

    def scores(self, draws: Sites) -> Sites:
        v, given = self._given_noise(draws)
        scores = {"w": (v - given.loc) / given.scale}
        if isinstance(self.noise, InverseGamma):
            scores["sigma2"] = self.noise.scores(draws["sigma2"])
        return scores

    def variances(self) -> dict[str, str]:
        return {"w": "sigma2"} if isinstance(self.noise, InverseGamma) else {}

    def sigma(self, values: Sites) -> Array:
        """σ for each of ``values``, with a last axis of 1."""
        return np.asarray(np.sqrt(values["sigma2"]) if self.variances() else self.noise)[..., None]

    def _given_noise(self, values: Sites) -> tuple[Array, Normal]:
        """v, and its distribution given σ."""
        v = values["w"] @ self.spectrum.inverse.T
        return v, Normal(self.mean, self.sigma(values) * np.sqrt(self.variance))
