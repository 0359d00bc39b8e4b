"""The effects θ of studies with estimates y and precisions p, whose population is Normal(μ, τ²).

Given τ, precisions add twice. With θⱼ integrated out, yⱼ ~ Normal(μ, 1/pⱼ + τ²), so that

    Bⱼ = 1 / (1 + pⱼ τ²)
    μ | τ, y ~ Normal(m, 1/P),   P = 1/σ₀² + Σ pⱼ Bⱼ,   m = (μ₀/σ₀² + Σ pⱼ Bⱼ yⱼ) / P
    θⱼ | μ, τ, y ~ Normal(yⱼ + Bⱼ (μ − yⱼ), Bⱼ τ²)

Bⱼ is how far study j is drawn towards μ. τ is integrated out, in the coordinate φ = log τ.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.family import Family, Update, total
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.conjugate.quadrature import Quadrature, integrate
from conjugant.inference.distributions.blockwise import Blockwise, in_blocks
from conjugant.inference.distributions.continuous import Normal
from conjugant.inference.distributions.links import Log
from conjugant.inference.distributions.mixture import BLOCK_CELLS, Mixture, expectation
from conjugant.inference.distributions.univariate import Distribution, quietly


@dataclass(frozen=True, eq=False)
class Effects(Family):
    """μ and θ given τ. The first two fields have shape (nodes,), and the others (studies,)."""

    mu: Normal
    tau: Array
    y: Array
    precision: Array

    def shrinkage(self, nodes: Array, studies: Array) -> Array:
        return 1 / (1 + self.precision[studies] * self.tau[nodes] ** 2)

    def given_mean(self, mu: Array) -> Normal:
        """θ (..., nodes, studies) given μ (..., nodes)."""
        B = self.shrinkage(*np.indices((len(self.tau), len(self.y)), sparse=True))
        return Normal(B * mu[..., None] + (1 - B) * self.y, np.sqrt(B) * self.tau[:, None])

    def theta(self, nodes: Array, studies: Array) -> Normal:
        """Some entries of θ, with μ integrated out."""
        B, mu = self.shrinkage(nodes, studies), self.mu._take(nodes)
        spread = np.hypot(np.sqrt(B) * self.tau[nodes], B * mu.sd())
        return Normal(B * mu.mean() + (1 - B) * self.y[studies], spread)

    def marginals(self) -> dict[str, Distribution]:
        return {"mu": self.mu, "theta": Blockwise((len(self.tau), len(self.y)), self.theta)}

    def mode(self) -> Sites:
        return {"mu": self.mu.mean(), "theta": self.given_mean(self.mu.mean()).mean()}

    def log_prob(self, values: Sites) -> Array:
        theta = self.given_mean(values["mu"]).log_prob(values["theta"])
        return total(self.mu.log_prob(values["mu"]), 1) + total(theta, 2)

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        theta = self.given_mean(mu := self.mu.sample(n, rng))
        return {"mu": mu, "theta": theta._sample(rng, theta.shape)}

    def scores(self, draws: Sites) -> Sites:
        both = {"mu": self.mu, "theta": self.given_mean(draws["mu"])}
        return {site: (draws[site] - each.loc) / each.scale for site, each in both.items()}


@dataclass(frozen=True, eq=False)
class NormalPopulation:
    """μ ~ Normal(mean, sd²) and τ ~ HalfCauchy(scale). An infinite sd or scale is a flat prior."""

    mean: float
    sd: float
    scale: float

    def given(self, y: Array, precision: Array, tau: Array) -> Array:
        """For each τ: m, 1/√P, and the log evidence less the greatest log likelihood.

        evidence = ∏ √Bⱼ · exp(−Σ pⱼ Bⱼ (yⱼ − m)² / 2) · prior(m) · √(2π / P)
        """

        def work(tau: Array) -> Array:
            ratio = precision * tau[:, None] ** 2
            weights = precision / (1 + ratio)
            P = self.sd**-2 + weights.sum(axis=1)
            m = (self.mean / self.sd**2 + weights @ y) / P
            misfit = np.log1p(ratio) + weights * (y - m[:, None]) ** 2
            prior = 0.0 if np.isinf(self.sd) else Normal(self.mean, self.sd)._log_prob(m)
            log_evidence = prior + (np.log(2 * np.pi / P) - misfit.sum(axis=1)) / 2
            return np.column_stack([m, P**-0.5, log_evidence])

        return in_blocks(work, len(y), tau).T

    def log_prior(self, tau: Array) -> Array:
        if np.isinf(self.scale):
            return np.zeros(len(tau))
        return np.log(2 / np.pi / self.scale) - np.log1p((tau / self.scale) ** 2)

    def update(self, y: Array, precision: Array) -> Update["Studies"]:
        def log_density(phi: Array) -> Array:
            tau = np.exp(phi[:, 0])
            return self.log_prior(tau) + self.given(y, precision, tau)[2] + phi[:, 0]

        # The mass may be near the standard errors, the estimates' range or the prior's scale.
        seen = precision > 0
        places = np.r_[precision[seen].mean() ** -0.5, np.ptp(y[seen])] if seen.any() else []
        starts = np.log([x for x in (*places, self.scale) if 0 < x < np.inf])[:, None]
        rule = integrate(log_density, starts, links=[Log()], what="tau")
        family = Studies.of(rule, partial(self.given, y, precision), y, precision)
        return Update(family, lambda: rule.log_evidence)


@dataclass(frozen=True, eq=False, kw_only=True)
class Studies(Integrated):
    """μ, τ, and the studies whose data are ``y`` and ``precision``: all of them, or any others."""

    mean_given: partial[Array]
    y: Array
    precision: Array

    @classmethod
    def of(cls, rule: Quadrature, mean_given: partial[Array], y: Array, precision: Array) -> Self:
        def given(phi: Array) -> Effects:
            tau = np.exp(phi[:, 0])
            return Effects(Normal(*mean_given(tau)[:2]), tau, y, precision)

        batch = max(BLOCK_CELLS // max(len(y), 1), 1)
        return cls(rule, {"tau": ()}, given, batch, mean_given=mean_given, y=y, precision=precision)

    def select(self, groups: Array) -> Self:
        """The marginal of the studies at some positions. One past the last is a new study."""
        at = np.minimum(groups, len(self.y))
        y, precision = (np.append(x, 0.0)[at] for x in (self.y, self.precision))
        return self.of(self.quadrature, self.mean_given, y, precision)

    @property
    def effects(self) -> Effects:
        """The conditional family at the nodes."""
        return self.at_nodes  # type: ignore[return-value]

    def mix(self, components: Distribution) -> Mixture:
        return NormalMixture(self.quadrature.log_weights, components)

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        mu, theta = map(self.mix, self.effects.marginals().values())
        theta = replace(theta, joint=lambda n, rng: self.sample(n, rng)["theta"])
        return {"mu": mu, **self.own_marginals(), "theta": theta}


@dataclass(frozen=True, eq=False, repr=False)
class NormalMixture(Mixture):
    """A mixture of Normals has no mean if their standard deviations have none."""

    @cached_property
    @quietly
    def _moments(self) -> Array:
        both = np.array(Mixture(self.log_weights, self.components)._moments)
        flat, entries = both.reshape(2, -1), np.flatnonzero(np.isinf(both[1]))
        for span, block in self._blocks(self._present, entries):
            undefined = np.isinf(expectation(self.log_weights[self._present], block.sd()))
            flat[:, entries[span][undefined]] = np.nan
        return both

    def _mean(self) -> Array:
        return self._moments[0]

    def _take(self, *index: Array | int) -> Distribution:
        return NormalMixture(self.log_weights, super()._take(*index).components)  # type: ignore[attr-defined]
