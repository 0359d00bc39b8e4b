"""The weights w of a line y = w · x + noise, which are learnt from rows [x y].

prior        w | σ² ~ Normal(m, σ² Λ⁻¹),    σ² ~ InverseGamma(a, b), unless it is known
likelihood   yᵢ ~ Normal(w · xᵢ, σ²)
posterior    Λₙ = Λ + XᵀX,  mₙ = Λₙ⁻¹ (Λ m + Xᵀy)
             aₙ = a + n/2,  bₙ = b + (|y − X mₙ|² + (mₙ − m)ᵀ Λ (mₙ − m)) / 2

A mean is the weight of the constant x = 1: a prior sd of σ₀ is Λ = σ²/σ₀², and XᵀX is n. An
autoregression's x are its earlier values. Each direction in which the prior is flat takes 1 from n
in aₙ.

With Λ = UᵀU, the prior says the same as extra rows [U, U m] would, and mₙ is least squares on the
real rows and those. So all is computed from triangular factors: no matrix is squared or jittered.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from conjugant.core.types import Array, Numbers, Sites
from conjugant.inference.conjugate.family import Family, Update, total
from conjugant.inference.conjugate.gamma import Rates
from conjugant.inference.distributions.continuous import InverseGamma, Normal, StudentT
from conjugant.inference.distributions.triangular import (
    LOG_2PI,
    apply,
    invert_upper,
    log_det,
    solve_upper,
)
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.statistics.moments import triangle

#: The distribution of an unknown σ², or a known σ.
Noise = InverseGamma | float


class Weights(NamedTuple):
    """The weights given the noise, and what they leave for the noise to explain.

    Attributes
    ----------
    mean, root
        mₙ (..., p, q), and R (..., p, p) with RᵀR = Λₙ.
    rows, residual
        The number of residuals, and S (..., q, q), where SᵀS is the sum of their squares.
    """

    mean: Array
    root: Array
    rows: Numbers
    residual: Array


@quietly
def update_weights(mean: Array, root: Array, n: Numbers, data: Array) -> Weights:
    """The Gaussian update, for p weights and q responses.

    The prior is m = ``mean`` (..., p, q) and U = ``root`` (..., k, p). With k < p it is flat in
    the directions that U leaves out. ``data`` is a triangular factor of the n rows [X Y]: it has
    their sums of squares and products, and so can stand for them in this QR decomposition.

        [X   Y ]       [R  r]        Λₙ = XᵀX + UᵀU = RᵀR
        [U  U m]  =  Q [0  S]        mₙ = Λₙ⁻¹ (Λ m + XᵀY) = R⁻¹ r

    For one response, S² = |y − X mₙ|² + (mₙ − m)ᵀ Λ (mₙ − m), from n + k − p residuals.
    """
    k, p = root.shape[-2:]
    target = root @ mean
    prior_rows = np.concatenate([np.broadcast_to(root, (*target.shape[:-1], p)), target], axis=-1)
    T = triangle(data, prior_rows) if k else data
    R, r, S = T[..., :p, :p], T[..., :p, p:], T[..., p:, p:]
    return Weights(solve_upper(R, r), R, n + k - p, S)


def log_shrinkage(before: Array, after: Array) -> Array:
    """log |U| / |R|: the factor of the evidence that each response's weights bring."""
    k, p = before.shape[-2:]
    square = before if k == p else triangle(before.mT)
    return log_det(square) - log_det(after)


def update_noise(noise: Noise, rows: Numbers, squares: Numbers) -> tuple[Noise, Array]:
    """The noise after ``rows`` residuals whose squares sum to ``squares``, and their log evidence.

    Their likelihood is (2π σ²)^(−rows/2) exp(−squares / 2σ²), so that

        aₙ = a + rows / 2,  bₙ = b + squares / 2
    """
    if not isinstance(noise, InverseGamma):
        return noise, -rows * (LOG_2PI / 2 + np.log(noise)) - squares / noise**2 / 2
    update = Rates("sigma2", noise).update(rows / 2, squares / 2)
    posterior = update.posterior.distribution
    return InverseGamma(posterior.a, posterior.b), update.log_evidence - rows * LOG_2PI / 2


def with_noise(noise: Noise, location: Numbers, spread: Numbers) -> Distribution:
    """The distribution of location + σ · spread · Normal(0, 1), with σ integrated out."""
    if not isinstance(noise, InverseGamma):
        return Normal(location, noise * spread)
    a, b = noise.a, noise.b
    if isinstance(b, np.ndarray) and np.ndim(location) > b.ndim > 0:
        a, b = np.expand_dims(a, -1), b[..., None]
    return StudentT(2 * a, location, np.sqrt(b / a) * spread)


@dataclass(frozen=True, eq=False)
class GaussianLinear(Family):
    """w | σ² ~ Normal(location, σ² (RᵀR)⁻¹), where σ² is known or inverse-gamma.

    Attributes
    ----------
    location, root
        Shapes (..., p) and (..., p, p): independent copies along the leading axes. The root is
        triangular. That of an improper prior has fewer than p rows.
    noise
        The distribution of σ², of shape (...), or the known σ.
    site, variance_site
        The names of w and of σ².
    scalar
        Whether p is 1 and the site has no axis for it.
    """

    location: Array
    root: Array
    noise: Noise
    site: str = "w"
    variance_site: str = "sigma2"
    scalar: bool = False

    @property
    def improper(self) -> tuple[str, ...]:
        k, p = self.root.shape[-2:]
        flat = (self.site,) if k < p else ()
        if isinstance(self.noise, InverseGamma):
            return flat + Rates(self.variance_site, self.noise).improper
        return flat

    def update(self, n: Numbers, data: Array) -> Update[Self]:
        """The posterior after n rows [X y], of which ``data`` is a triangular factor.

        evidence = |U| / |R| · the evidence of the residuals
        """
        w = update_weights(self.location[..., None], self.root, n, data)
        noise, log_evidence = update_noise(self.noise, w.rows, w.residual[..., 0, 0] ** 2)
        posterior = replace(self, location=w.mean[..., 0], root=w.root, noise=noise)
        return Update(posterior, lambda: log_shrinkage(self.root, w.root) + log_evidence)

    @cached_property
    def inverse_root(self) -> Array:
        """R⁻¹, a factor of the covariance of w / σ."""
        lower = not np.triu(self.root, 1).any()  # as a prior's is
        return invert_upper(self.root.mT).mT if lower else invert_upper(self.root)

    def marginals(self) -> dict[str, Distribution]:
        return dict(self._marginals)

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        spread = np.hypot.reduce(self.inverse_root, axis=-1, initial=0)
        w = with_noise(self.noise, self._outward(self.location), self._outward(spread))
        if isinstance(self.noise, InverseGamma):
            return {self.site: w, self.variance_site: self.noise}
        return {self.site: w}

    def mode(self) -> Sites:
        mode = {self.site: self._outward(self.location.copy())}
        if isinstance(self.noise, InverseGamma):
            mode[self.variance_site] = self.noise.b / (self.noise.a + 1 + self.root.shape[-1] / 2)
        return mode

    def log_prob(self, values: Sites) -> Array:
        return total(self.log_probs(values), self.location.ndim - 1)

    @quietly
    def log_probs(self, values: Sites) -> Array:
        """The log density of each of the independent copies."""
        z, sigma = self._standardise(values)
        density = log_det(self.root) - (z**2 / 2 + LOG_2PI / 2 + np.log(sigma)).sum(axis=-1)
        if isinstance(self.noise, InverseGamma):
            sigma2 = values[self.variance_site]
            density = np.where(sigma2 > 0, density + self.noise.log_prob(sigma2), -np.inf)
        return density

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
