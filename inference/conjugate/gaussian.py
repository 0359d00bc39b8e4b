"""The Gaussian-linear family, on triangular factors: no matrix is squared, and none is jittered."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.joint import Family, total
from conjugant.inference.distributions.continuous import InverseGamma, Normal, StudentT
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.statistics.moments import triangle
from conjugant.models.priors import LinearPrior

LOG_2PI = np.log(2 * np.pi)


def solve_upper(R: Array, B: Array) -> Array:
    """R⁻¹B by back substitution, for upper-triangular R (..., p, p) and B (..., p, k)."""
    if R.ndim == B.ndim == 2:
        return blas.dtrsm(1.0, R, B)
    return B / R if R.shape[-1] == 1 else np.linalg.solve(R, B)


def invert_upper(R: Array) -> Array:
    """R⁻¹ of upper-triangular matrices (..., p, p)."""
    if R.shape[-1] == 1:
        return 1 / R
    return lapack.dtrtri(R)[0] if R.ndim == 2 else np.linalg.inv(R)


def log_det(R: Array) -> Array:
    """log |det R| of triangular matrices (..., p, p)."""
    return np.log(np.abs(R.diagonal(0, -2, -1))).sum(axis=-1)


def apply(matrix: Array, vectors: Array) -> Array:
    """Matrices (..., p, p) times vectors (draws..., ..., p)."""
    if matrix.ndim == 2:
        return vectors @ matrix.T
    return np.einsum("...ij,...j->...i", matrix, vectors)


def with_prior(data: Array, root: Array, mean: Array) -> Array:
    """The factor of [X Y] with the prior as extra rows: [U, U m], for m of shape (..., p, q)."""
    if not root.shape[-2]:
        return data
    target = root @ mean
    root = np.broadcast_to(root, target.shape[:-1] + root.shape[-1:])
    return triangle(data, np.concatenate([root, target], axis=-1))


def with_noise(noise: InverseGamma | float, location: Array, spread: Array) -> Distribution:
    """The distribution of location + σ · spread · Normal(0, 1), with σ integrated out."""
    if not isinstance(noise, InverseGamma):
        return Normal(location, noise * spread)
    a, b = noise.a, noise.b
    if isinstance(b, np.ndarray) and np.ndim(location) > b.ndim > 0:
        a, b = a[..., None], b[..., None]
    return StudentT(2 * a, location, np.sqrt(b / a) * spread)


@dataclass(frozen=True, eq=False)
class GaussianLinear(Family):
    """w | σ² ~ Normal(location, σ² (RᵀR)⁻¹), where σ² is known or inverse-gamma.

    Attributes
    ----------
    location, root
        Shapes (..., p) and (..., p, p): independent copies along the leading axes.
    noise
        The distribution of σ², of shape (...), or the known σ.
    site, variance_site
        The names of w and of σ².
    scalar
        Whether p is 1 and the site has no axis for it.
    """

    location: Array
    root: Array
    noise: InverseGamma | float
    site: str = "w"
    variance_site: str = "sigma2"
    scalar: bool = False

    @classmethod
    def update(
        cls, prior: LinearPrior, T: Array, n: Array, sigma: float | None, **names: str | bool
    ) -> Self:
        """The posterior, from the factor T of the n rows [X y] stacked on the prior's k [U, U m].

        T = [R  r]      location = R⁻¹ r
            [0  s]      aₙ = a + (n + k − p) / 2
                        bₙ = b + s² / 2
        """
        k, p = prior.root.shape[-2:]
        R, r, s = T[..., :p, :p], T[..., :p, p:], T[..., p, p]
        location = solve_upper(R, r)[..., 0]
        a = prior.shape + (n + k - p) / 2
        b = (0 if prior.scale is None else prior.scale) + s**2 / 2
        noise = InverseGamma(a, b) if sigma is None else sigma
        return cls(location, R, noise, **names)  # type: ignore[arg-type]

    def log_marginal(self, prior: LinearPrior, T: Array, n: Array) -> Array:
        """log p(y), (...), for the arguments that :meth:`update` made this posterior from.

        p(y) = (2π)^(−(n + k − p)/2) · |U| / |R| · Γ(aₙ) bₙ^(−aₙ) / (Γ(a) b^(−a))

        An improper factor of the prior has no constant to divide by.
        """
        k, p = prior.root.shape[-2:]
        rows = n + k - p
        volume = log_det(np.linalg.qr(np.swapaxes(prior.root, -1, -2), mode="r")) if k else 0.0
        value = volume - log_det(self.root) - rows / 2 * LOG_2PI
        if not isinstance(self.noise, InverseGamma):
            return value - rows * np.log(self.noise) - (T[..., p, p] / self.noise) ** 2 / 2
        if prior.scale is not None:
            value = value - InverseGamma(prior.shape, prior.scale).log_normaliser()
        return value + self.noise.log_normaliser()

    @cached_property
    def inverse_root(self) -> Array:
        """R⁻¹, a factor of the covariance of w / σ."""
        return invert_upper(self.root)

    def marginals(self) -> dict[str, Distribution]:
        return dict(self._marginals)

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        spread = np.hypot.reduce(self.inverse_root, axis=-1, initial=0)
        w = with_noise(self.noise, self._outward(self.location), self._outward(spread))
        known = not isinstance(self.noise, InverseGamma)
        return {self.site: w} if known else {self.site: w, self.variance_site: self.noise}  # type: ignore[dict-item]

    def mode(self) -> Sites:
        mode = {self.site: self._outward(self.location.copy())}
        if isinstance(self.noise, InverseGamma):
            mode[self.variance_site] = self.noise.b / (self.noise.a + 1 + self.root.shape[-1] / 2)
        return mode

    @quietly
    def log_prob(self, values: Sites) -> Array:
        z, sigma = self._standardise(values)
        density = log_det(self.root) - (z**2 / 2 + LOG_2PI / 2 + np.log(sigma)).sum(axis=-1)
        if isinstance(self.noise, InverseGamma):
            sigma2 = values[self.variance_site]
            density = np.where(sigma2 > 0, density + self.noise.log_prob(sigma2), -np.inf)
        return total(density, self.location.ndim - 1)

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        draws = {self.site: rng.standard_normal((n, *self.location.shape))}
        if isinstance(self.noise, InverseGamma):
            draws[self.variance_site] = self.noise.sample(n, rng)
        w = self.location + self.sigma(draws) * apply(self.inverse_root, draws[self.site])
        return draws | {self.site: self._outward(w)}

    def scores(self, draws: Sites) -> Sites:
        scores = {self.site: self._outward(self._standardise(draws)[0])}
        if isinstance(self.noise, InverseGamma):
            scores[self.variance_site] = self.noise.scores(draws[self.variance_site])
        return scores

    def variances(self) -> dict[str, str]:
        return {self.site: self.variance_site} if isinstance(self.noise, InverseGamma) else {}

    def sigma(self, values: Sites) -> Array:
        """σ for each of ``values``, with a last axis of 1."""
        unknown = isinstance(self.noise, InverseGamma)
        return np.asarray(np.sqrt(values[self.variance_site]) if unknown else self.noise)[..., None]

    def _standardise(self, values: Sites) -> tuple[Array, Array]:
        """R (w − location) / σ, with the signs that make each entry rise with its own weight."""
        w = np.asarray(values[self.site])[..., None] if self.scalar else values[self.site]
        sigma, signs = self.sigma(values), np.sign(np.diagonal(self.root, axis1=-2, axis2=-1))
        return signs * apply(self.root, w - self.location) / sigma, sigma

    def _outward(self, values: Array) -> Array:
        return values[..., 0][()] if self.scalar else values
