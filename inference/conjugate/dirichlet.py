"""The Dirichlet family. Its update is α + counts, and its evidence is B(α + counts) / B(α)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.joint import Family, total
from conjugant.inference.distributions.continuous import Beta, dirichlet_mode
from conjugant.inference.distributions.repeats import gammaln
from conjugant.inference.distributions.univariate import TINY, Distribution, quietly


def log_beta(alpha: Array) -> Array:
    """log B(α) = Σ log Γ(αₖ) − log Γ(Σ αₖ), over the last axis."""
    return gammaln(alpha).sum(axis=-1) - gammaln(alpha.sum(axis=-1))


@quietly
def proportions(counts: Array) -> Array:
    """The maximum-likelihood probabilities along the last axis: nan where there is no count."""
    return counts / counts.sum(axis=-1, keepdims=True)


def lump(cells: Array, kept: Array) -> Array:
    """The cells ``kept`` of the last axis, and then the sum of any others.

    Sums of a Dirichlet's cells are Dirichlet, with the same sums of α.
    """
    if len(kept) == cells.shape[-1]:
        return cells
    others = np.delete(cells, kept, axis=-1).sum(axis=-1, keepdims=True)
    return np.concatenate([cells[..., kept], others], axis=-1)


def log_gamma_draws(alpha: Array, size: tuple[int, ...], rng: np.random.Generator) -> Array:
    """The logs of Gamma(α) draws, even of those that would underflow."""
    if alpha.min(initial=1) >= 0.1:
        return np.log(rng.standard_gamma(alpha, size))
    # Gamma(α) = Gamma(α + 1) U^(1/α)
    return np.log(rng.gamma(alpha + 1, size=size)) - rng.exponential(1 / alpha, size)


def _remaining(x: Array) -> Array:
    """The sum of each cell and of those after it."""
    return np.cumsum(x[..., ::-1], axis=-1)[..., ::-1]


@dataclass(frozen=True, eq=False)
class Dirichlet(Family):
    """An independent Dirichlet along the last axis of ``alpha``, for each index of the others."""

    site: str
    alpha: Array

    def marginals(self) -> dict[str, Distribution]:
        return {self.site: Beta(self.alpha, self.alpha.sum(axis=-1, keepdims=True) - self.alpha)}

    def mode(self) -> Sites:
        return {self.site: dirichlet_mode(self.alpha)}

    @quietly
    def log_prob(self, values: Sites) -> Array:
        theta = values[self.site]
        density = special.xlogy(self.alpha - 1, theta).sum(axis=-1) - log_beta(self.alpha)
        on_simplex = (theta >= 0).all(axis=-1) & (np.abs(theta.sum(axis=-1) - 1) < 1e-6)
        return total(np.where(on_simplex, density, -np.inf), self.alpha.ndim - 1)

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        size = (n, *self.alpha.shape)
        if self.alpha.min(initial=1) >= 0.1:
            return {self.site: proportions(rng.gamma(self.alpha, size=size))}
        return {self.site: special.softmax(log_gamma_draws(self.alpha, size, rng), axis=-1)}

    def scores(self, draws: Sites) -> Sites:
        """Break the stick: θₖ / (θₖ + … + θ_K) ~ Beta(αₖ, αₖ₊₁ + … + α_K), independently."""
        theta = draws[self.site]
        share = theta / np.maximum(_remaining(theta), TINY)
        z = np.full(theta.shape, np.nan)
        z[..., :-1] = Beta(self.alpha[..., :-1], _remaining(self.alpha)[..., 1:]).scores(
            share[..., :-1]
        )
        return {self.site: z}

    def violation(self, draws: Sites) -> str:
        off = np.abs(draws[self.site].sum(axis=-1) - 1).max(initial=0) > 1e-4  # float32 passes
        return f"Some draws of {self.site} do not sum to one." if off else ""
