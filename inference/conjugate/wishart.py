"""The Normal-inverse-Wishart family, on a triangular factor of its scale matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.gaussian import LOG_2PI, log_det
from conjugant.inference.conjugate.joint import Family
from conjugant.inference.distributions.continuous import InverseGamma, StudentT
from conjugant.inference.distributions.covariance import (
    InverseWishartEntries,
    bartlett_shapes,
    inverse_wishart_factors,
    solve_lower,
    square,
)
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.statistics.moments import Moments
from conjugant.models.multivariate_normal import WishartPrior


def pooled(prior: WishartPrior | None, moments: Moments) -> Moments:
    """κₙ, mₙ and the root of Ψₙ: the prior counts as κ more rows with mean m and scatter Ψ."""
    if prior is None:
        return moments
    return Moments(np.float64(prior.precision), prior.mean, prior.root).merge(moments)


def _log_normaliser(precision: float, df: float, root: Array) -> float:
    """log of (2π/κ)^(d/2) · 2^(νd/2) Γ_d(ν/2) / |Ψ|^(ν/2)."""
    d = len(root)
    gaussian = d / 2 * (LOG_2PI - np.log(precision))
    return gaussian + df * d / 2 * np.log(2) + special.multigammaln(df / 2, d) - df * log_det(root)


def _factors(cov: Array) -> tuple[Array, Array]:
    """Lower Cholesky factors of (..., d, d), and which are covariances. The others' are I."""
    variances = np.abs(np.diagonal(cov, axis1=-2, axis2=-1))
    size = np.sqrt(variances[..., :, None]) * np.sqrt(variances[..., None, :])
    valid = np.array((np.abs(cov - np.swapaxes(cov, -1, -2)) <= 1e-4 * size).all(axis=(-1, -2)))
    cov = np.where(valid[..., None, None], cov, np.eye(cov.shape[-1]))
    try:
        return np.linalg.cholesky(cov), valid
    except np.linalg.LinAlgError:  # which does not say where
        for at in np.ndindex(valid.shape):
            try:
                cov[at] = np.linalg.cholesky(cov[at])
            except np.linalg.LinAlgError:
                cov[at], valid[at] = np.eye(cov.shape[-1]), False
        return cov, valid


@dataclass(frozen=True, eq=False)
class GaussianWishart(Family):
    """Σ ~ InverseWishart(df, rootᵀroot) and μ | Σ ~ Normal(location, Σ / precision).

    Attributes
    ----------
    location, root
        Shapes (d,) and (d, d). The root is upper triangular.
    site, covariance_site
        The names of μ and of Σ.
    """

    location: Array
    precision: float
    df: float
    root: Array
    site: str = "mu"
    covariance_site: str = "cov"

    @classmethod
    def update(cls, prior: WishartPrior | None, moments: Moments, **names: str) -> Self:
        """The posterior, from n rows with mean ȳ and scatter S.

        κₙ = κ + n,  mₙ = (κ m + n ȳ) / κₙ
        νₙ = ν + n,  Ψₙ = Ψ + S + (κ n / κₙ)(ȳ − m)(ȳ − m)ᵀ

        The reference prior, None, is the limit κ = 0, ν = −1, Ψ = 0.
        """
        both = pooled(prior, moments)
        df = (-1 if prior is None else prior.df) + moments.n
        return cls(both.mean, both.n, df, both.root, **names)

    def log_marginal(self, prior: WishartPrior | None, n: float) -> float:
        """log p(Y), for the prior and the n rows that :meth:`update` made this posterior from.

        It is (2π)^(−nd/2) times the ratio of the normalisers. The reference prior has none.
        """
        before = 0.0 if prior is None else _log_normaliser(prior.precision, prior.df, prior.root)
        after = _log_normaliser(self.precision, self.df, self.root)
        return after - before - n * len(self.root) / 2 * LOG_2PI

    @cached_property
    def factor(self) -> Array:
        """The lower Cholesky factor L of the scale matrix."""
        return self.root.T * np.where(np.diag(self.root) < 0, -1, 1)

    @cached_property
    def scale(self) -> Array:
        """The scale matrix Ψ."""
        return square(self.factor)

    @property
    def marginal_df(self) -> float:
        """ν − d + 1, the degrees of freedom of μ and of each variance."""
        return self.df - len(self.root) + 1

    def marginals(self) -> dict[str, Distribution]:
        spread = np.hypot.reduce(self.factor, axis=1) / np.sqrt(self.precision * self.marginal_df)
        return {
            self.site: StudentT(self.marginal_df, self.location, spread),
            self.covariance_site: InverseWishartEntries(self.df, self.scale),
        }

    def mode(self) -> Sites:
        cov = self.scale / (self.df + len(self.root) + 2)
        return {self.site: self.location.copy(), self.covariance_site: cov}

    @quietly
    def log_prob(self, values: Sites) -> Array:
        """−((ν + d + 2) log |Σ| + tr(Ψ Σ⁻¹) + κ (μ − m)ᵀ Σ⁻¹ (μ − m)) / 2, less the normaliser."""
        C, valid = _factors(values[self.covariance_site])
        squares = (self._standardise(values[self.site], C) ** 2).sum(axis=(-1, -2))
        kernel = -(self.df + len(self.root) + 2) * log_det(C) - squares / 2
        density = kernel - _log_normaliser(self.precision, self.df, self.root)
        return np.where(valid, density, -np.inf)

    @quietly
    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        C = inverse_wishart_factors(self.df, self.factor, n, rng)
        noise = (C @ rng.standard_normal((n, len(self.root), 1)))[..., 0]
        mu = self.location + noise / np.sqrt(self.precision)
        return {self.site: mu, self.covariance_site: square(C)}

    def scores(self, draws: Sites) -> Sites:
        """Bartlett's decomposition: for Σ = CCᵀ, the entries of A = C⁻¹L are independent.

        Those below the diagonal are standard normal, and Aⱼⱼ² is χ² with ν − d + j degrees of
        freedom, for j = 1 … d. The scores above the diagonal are nan.
        """
        d, C = len(self.root), _factors(draws[self.covariance_site])[0]
        both = self._standardise(draws[self.site], C)
        z = np.where(np.tri(d, dtype=bool), -both[..., :d], np.nan)
        j = np.arange(d)
        z[:, j, j] = InverseGamma(bartlett_shapes(self.df, d), 0.5).scores(both[:, j, j] ** -2)
        return {self.site: both[..., d], self.covariance_site: z}

    def violation(self, draws: Sites) -> str:
        if _factors(draws[self.covariance_site])[1].all():
            return ""
        return f"Some draws of {self.covariance_site} are not symmetric and positive definite."

    def _standardise(self, mu: Array, C: Array) -> Array:
        """C⁻¹ [L, √κ (μ − m)], of shape (..., d, d + 1)."""
        offset = np.sqrt(self.precision) * (mu - self.location)[..., None]
        both = np.concatenate([np.broadcast_to(self.factor, C.shape), offset], axis=-1)
        return solve_lower(C, both)
