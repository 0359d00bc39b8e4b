"""The chances θ of some outcomes, which are learnt from the count of each.

prior        θ ~ Dirichlet(α)
likelihood   ∏ₖ θₖ^countₖ
posterior    θ ~ Dirichlet(α + count)
evidence     B(α + count) / B(α),  where B(α) = ∏ₖ Γ(αₖ) / Γ(Σₖ αₖ)

With two outcomes, such as heads and tails, the Dirichlet is a Beta.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers, Sites
from conjugant.inference.conjugate.family import Elementwise, Family, Update, total
from conjugant.inference.distributions.continuous import Beta, dirichlet_mode
from conjugant.inference.distributions.special import log_rising
from conjugant.inference.distributions.univariate import TINY, Distribution, generator_of, quietly

#: Past this total of α, the terms of a log density cancel, and it is taken as a product of Betas.
LARGE = 1e5


def log_beta(alpha: Array) -> Array:
    """log B(α) over the last axis."""
    return special.gammaln(alpha).sum(axis=-1) - special.gammaln(alpha.sum(axis=-1))


def _log_evidence(alpha: Array, counts: Array, axis: int = -1) -> Array:
    """log B(α + count) / B(α) over the ``axis`` of outcomes, in a form that keeps its digits."""
    each = log_rising(alpha, counts).sum(axis)
    return each - log_rising(alpha.sum(axis), counts.sum(axis))


def sparse_log_evidence(
    cells: Iterable[tuple[Array, Array]], rows: Iterable[tuple[Array, Array]]
) -> float:
    """The same for a table too large to hold. A cell whose count is 0 cancels, and is left out.

    ``cells`` are runs of (α, count), and ``rows`` are runs of the totals (Σ α, Σ count).
    """
    return sum(log_rising(*run).sum() for run in cells) - sum(log_rising(*r).sum() for r in rows)


@dataclass(frozen=True, eq=False)
class Chances(Elementwise):
    """Independent chances of success, each with a Beta distribution."""

    distribution: Beta

    def update(self, successes: Numbers, failures: Numbers) -> Update[Self]:
        """θ | data ~ Beta(a + successes, b + failures)"""
        a, b = self.distribution.a, self.distribution.b
        posterior = replace(self, distribution=Beta(a + successes, b + failures))

        def log_evidence() -> Array:
            counts = np.array(np.broadcast_arrays(successes, failures, a, b)[:2], dtype=float)
            alpha = np.array(
                [np.array(x, ndmin=counts.ndim - 1) for x in np.broadcast_arrays(a, b)]
            )
            return _log_evidence(alpha, counts, axis=0)

        return Update(posterior, log_evidence)


@dataclass(frozen=True, eq=False)
class Dirichlet(Family):
    """An independent Dirichlet along the last axis of ``alpha``, for each index of the others."""

    site: str
    alpha: Array

    def update(self, counts: Array) -> Update[Self]:
        """θ | data ~ Dirichlet(α + counts)"""
        posterior = replace(self, alpha=self.alpha + counts)
        return Update(posterior, lambda: _log_evidence(self.alpha, counts))

    def marginals(self) -> dict[str, Distribution]:
        return {self.site: Beta(self.alpha, self.alpha.sum(axis=-1, keepdims=True) - self.alpha)}

    def mode(self) -> Sites:
        return {self.site: dirichlet_mode(self.alpha)}

    @quietly
    def log_prob(self, values: Sites) -> Array:
        theta, total_alpha = values[self.site], self.alpha.sum(axis=-1)
        density = special.xlogy(self.alpha - 1, theta).sum(axis=-1) - log_beta(self.alpha)
        if total_alpha.max(initial=0) > LARGE and theta.all():
            left = _remaining(theta)[..., :-1]
            pieces = self._pieces().log_prob(theta[..., :-1] / left)
            density = (pieces - np.log(left)).sum(axis=-1)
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
        if (lost := theta <= TINY).any():
            # These have underflowed. So close to 0, θₖ / TINY is a uniform draw to the power 1/αₖ.
            below = np.log(TINY) - generator_of(theta).exponential(1 / self.alpha, theta.shape)
            logs = np.where(lost, below, np.log(np.maximum(theta, TINY)))
            share = np.exp(logs - np.logaddexp.accumulate(logs[..., ::-1], axis=-1)[..., ::-1])
        else:
            share = theta / _remaining(theta)
        z = np.full(theta.shape, np.nan)
        z[..., :-1] = self._pieces().scores(share[..., :-1])
        return {self.site: z}

    def _pieces(self) -> Beta:
        return Beta(self.alpha[..., :-1], _remaining(self.alpha)[..., 1:])

    def violation(self, draws: Sites) -> str:
        off = np.abs(draws[self.site].sum(axis=-1) - 1).max(initial=0) > 1e-4  # float32 passes
        return f"Some draws of {self.site} do not sum to one." if off else ""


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


def one_more(theta: Array, seen: Numbers, total: Array, rng: np.random.Generator) -> Array:
    """From cells of a draw of Dirichlet(α), those of a draw after one more observation.

    θ′ = (1 − B) θ + B · seen,  for B ~ Beta(1, Σ α). ``seen`` is 1 in the cell that was observed,
    and 0 in the others. ``total`` is Σ α, and each of its entries gets its own B.
    """
    share = rng.beta(1, total)
    return (1 - share) * theta + share * seen


def log_gamma_draws(alpha: Array, size: tuple[int, ...], rng: np.random.Generator) -> Array:
    """The logs of Gamma(α) draws, even of those that would underflow."""
    if alpha.min(initial=1) >= 0.1:
        return np.log(rng.standard_gamma(alpha, size))
    # Gamma(α) = Gamma(α + 1) U^(1/α)
    return np.log(rng.gamma(alpha + 1, size=size)) - rng.exponential(1 / alpha, size)


def _remaining(x: Array) -> Array:
    """The sum of each cell and of those after it."""
    return np.cumsum(x[..., ::-1], axis=-1)[..., ::-1]
