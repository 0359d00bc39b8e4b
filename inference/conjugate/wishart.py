"""The mean μ and the covariance Σ of rows with d entries, from n rows of mean ȳ and scatter S.

prior        Σ ~ InverseWishart(ν, Ψ),    μ | Σ ~ Normal(m, Σ/κ)
likelihood   yᵢ ~ Normal(μ, Σ)
posterior    κₙ = κ + n,  mₙ = (κ m + n ȳ) / κₙ
             νₙ = ν + n,  Ψₙ = Ψ + S + (κ n / κₙ)(ȳ − m)(ȳ − m)ᵀ

This is the update of ``gaussian.py`` for one weight and d responses, with Σ in the place of σ².
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.family import Family, Update
from conjugant.inference.conjugate.gaussian import log_shrinkage, update_weights
from conjugant.inference.distributions.continuous import InverseGamma, StudentT
from conjugant.inference.distributions.covariance import (
    InverseWishartEntries,
    bartlett_shapes,
    inverse_wishart_factors,
    solve_lower,
    square,
)
from conjugant.inference.distributions.special import log_rising
from conjugant.inference.distributions.triangular import LOG_2PI, invert_upper, log_det
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.statistics.moments import triangle


def update_covariance(
    df: float, root: Array, rows: float, residual: Array
) -> tuple[float, Array, Callable[[], float]]:
    """νₙ, the root of Ψₙ and the log evidence, after ``rows`` residuals whose scatter is SᵀS.

        νₙ = ν + rows,  Ψₙ = Ψ + SᵀS
        evidence = π^(−rows · d/2) · Γ_d(νₙ/2) / Γ_d(ν/2) · |Ψ|^(ν/2) / |Ψₙ|^(νₙ/2)

    A prior whose Ψ is 0 is improper, and has no constant.
    """
    d, df_n, root_n = len(root), df + rows, triangle(root, residual)

    def log_evidence() -> float:
        value = -rows * (d / 2 * np.log(np.pi) + log_det(root_n))
        if not root.any():
            constant = df * (d / 2 * np.log(2) - log_det(root_n))
            return value + constant + special.multigammaln(df_n / 2, d)
        growth = np.linalg.svdvals(residual @ invert_upper(root)) ** 2  # |Ψₙ| / |Ψ| = ∏ (1 + these)
        gammas = log_rising(bartlett_shapes(df, d), rows / 2)
        return value + gammas.sum() - df / 2 * np.log1p(growth).sum()

    return df_n, root_n, log_evidence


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

    @property
    def improper(self) -> tuple[str, ...]:
        """The reference prior is the limit κ = 0, ν = 0, Ψ = 0."""
        return () if self.precision else (self.site, self.covariance_site)

    def update(self, n: float, data: Array, mass: float | None = None) -> Update[Self]:
        """The posterior after n rows [1 Y], of which ``data`` is a triangular factor.

        Where the rows have precisions, ``mass`` is their sum.
        """
        U = np.full((1 if self.precision else 0, 1), np.sqrt(self.precision))
        mu = update_weights(self.location[None], U, n, data)
        df, root, log_evidence = update_covariance(self.df, self.root, float(mu.rows), mu.residual)
        posterior = replace(
            self, location=mu.mean[0], precision=self.precision + (mass or n), df=df, root=root
        )
        return Update(posterior, lambda: len(root) * log_shrinkage(U, mu.root) + log_evidence())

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

    def log_normaliser(self) -> float:
        """log of (2π/κ)^(d/2) · 2^(νd/2) Γ_d(ν/2) / |Ψ|^(ν/2)."""
        d, df = len(self.root), self.df
        wishart = df * d / 2 * np.log(2) + special.multigammaln(df / 2, d) - df * log_det(self.root)
        return d / 2 * (LOG_2PI - np.log(self.precision)) + wishart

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
        density = kernel - self.log_normaliser()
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
