"""The posterior of a mixed model: the conditional of the effects, over the quadrature of φ."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Self, TypeAlias, cast

import numpy as np

from conjugant.core.limits import require_room
from conjugant.core.types import Array, Numbers, Sites
from conjugant.inference.conjugate.derived import Derived
from conjugant.inference.conjugate.effects.conditional import Conditional, Sums, positions_of
from conjugant.inference.conjugate.effects.elimination import KEPT_CELLS, batches
from conjugant.inference.conjugate.effects.integrand import Integrand, split
from conjugant.inference.conjugate.gaussian import GaussianLinear, with_noise
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.distributions.blockwise import Blockwise
from conjugant.inference.distributions.continuous import InverseGamma, StudentT
from conjugant.inference.distributions.links import Log, Logit, Scaled
from conjugant.inference.distributions.mixture import REMOTE, Mixture
from conjugant.inference.distributions.special import log_rising
from conjugant.inference.distributions.stacked import Stacked
from conjugant.inference.distributions.univariate import Distribution, quietly

#: From positions of nodes and of sums, which broadcast, to the means and the variances over σ².
Moments: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
CORRELATION = Scaled(Logit(), -1, 2)


@dataclass(frozen=True, eq=False)
class Effects(Integrated):
    """Each sd is σ times a function of φ, and each correlation is a function of φ."""

    integrand: Integrand = field(kw_only=True)

    @classmethod
    def of(cls, integrand: Integrand) -> Self:
        shapes = {s: x for c in integrand.covariances for s, x in c.grouping.shapes.items()}
        shapes |= {integrand.hyperprior.site: ()} if integrand.hyperprior else {}
        system = integrand.system
        batch = max(2**21 // (system.width**2 + 8 * system.factors[0].effects), 1)
        quadrature = integrand.integrate(", ".join(shapes))
        return cls(quadrature, shapes, integrand.given, batch, integrand=integrand)

    def to_sites(self, phi: Array, others: Sites) -> Sites:
        sigma, columns = np.sqrt(others["sigma2"])[:, None], []
        covariances = self.integrand.covariances
        for covariance, own in zip(covariances, split(covariances, phi), strict=True):
            ratios, correlations = covariance.parameters(own)
            columns += [sigma * ratios, correlations]
        columns += [np.exp(phi[:, -1:])] if self.integrand.hyperprior else []
        return others | self._split(np.hstack(columns))

    def to_coordinates(self, values: Sites) -> tuple[Array, Array]:
        covariances, sigma = self.integrand.covariances, np.sqrt(values["sigma2"])[:, None]
        x = np.hstack([values[site].reshape(len(sigma), -1) for site in self.shapes])
        phi, log_slope = [], np.zeros(len(x))
        for covariance, own in zip(covariances, split(covariances, x), strict=True):
            k = covariance.k
            phi.append(covariance.coordinates(own[:, :k] / sigma, own[:, k:]))
            log_slope += covariance.log_slope(phi[-1]) + k * np.log(sigma[:, 0])
        if self.integrand.hyperprior:
            phi.append(np.log(x[:, -1:]))
            log_slope += phi[-1][:, 0]
        return np.hstack(phi), log_slope

    def log_prob_given(self, phi: Array, values: Sites) -> Array:
        logs = np.empty(len(phi))
        for span in self._spans(len(phi)):
            own = {site: x[span] for site, x in values.items()}
            logs[span] = self.integrand.given(phi[span]).log_probs(own)
        return logs

    def variances(self) -> dict[str, str]:
        return dict.fromkeys(["w", *positions_of(self.integrand.system.factors)], "sigma2")

    @cached_property
    def _weighted(self) -> tuple[Array, Array]:
        """The nodes and their log weights, and one more node for each tail that has no variance.

        Rounding keeps the quadrature from following such a tail. A remote node far along it stands
        in: what grows with that sd then has an infinite variance, and nothing else changes.
        """
        rule, contrasts = self.quadrature, self.integrand.contrasts
        far = np.maximum(rule.lattice.centre, 0) + np.where(contrasts, 35, 65)
        remote = np.where(np.eye(len(far)), far, rule.lattice.centre)[contrasts < 2]
        return np.vstack([rule.nodes, remote]), np.append(
            rule.log_weights, [REMOTE - 1] * len(remote)
        )

    @cached_property
    def at_nodes(self) -> Conditional:
        return quietly(self.integrand.given)(self._weighted[0])

    def mix(self, components: Distribution) -> Mixture:
        return Mixture(self._weighted[1], components)

    @cached_property
    def _line(self) -> GaussianLinear:
        """w and σ² at each node."""
        return quietly(self.integrand.regression)(self._weighted[0]).posterior

    @property
    def _noise(self) -> InverseGamma:
        return cast(InverseGamma, self._line.noise)

    @cached_property
    @quietly
    def _marginals(self) -> dict[str, Distribution]:
        factors, line = self.integrand.system.factors, self._line
        every = self._moments_of(Sums.of_effects(factors, line.location.shape[1]))
        effects = {s: self._mixture(every, at) for s, at in positions_of(factors).items()}
        return {"w": self.mix(line.marginals()["w"])} | self.own_marginals() | effects

    def own_marginals(self) -> dict[str, Distribution]:
        """With σ² and its multiples. Given φ, log σ² = log b − log G, for G ~ Gamma(a, 1)."""
        rule, noise, integrand = self.quadrature, self._noise, self.integrand
        nodes, log_weights = self._weighted
        a, log_b = float(noise.a), np.log(noise.b)
        sigma = np.exp(log_b / 2 - log_rising(a - 0.5, 0.5)) if a > 0.5 else log_b + np.inf
        sigma_sd = np.sqrt(np.maximum(noise.mean() - sigma**2, 0))

        def multiple(logs: Array, power: float, means: Array, sds: Array) -> Distribution:
            """Of exp(logs) σ^(2 power)."""

            def cdf(t: Array) -> Array:
                return InverseGamma(a, a)._cdf(np.exp(t / power))

            ends = power * np.log(InverseGamma(a, a).quantile([1e-12, 1 - 1e-12]))
            t, factor = logs + power * (log_b - np.log(a)), np.exp(logs)
            return Derived.of(
                rule, log_weights, t, Log(), factor * means, factor * sds, (cdf, ends)
            )

        parts = []
        for covariance, L in zip(integrand.covariances, integrand.roots(nodes), strict=True):
            root = covariance.basis @ L
            ratios = np.linalg.norm(root, axis=2).T
            parts += [multiple(np.log(ratio), 0.5, sigma, sigma_sd) for ratio in ratios]
            for (
                i,
                j,
            ) in covariance.grouping.pairs:  # on the line, where one near ±1 keeps its digits
                t = 2 * np.arcsinh(root[:, j, i] / root[:, j, j])
                parts.append(Derived.of(rule, log_weights, t, CORRELATION, np.tanh(t / 2)))
        parts += [rule.marginal(len(parts))] if self.integrand.hyperprior else []
        marginals = {"sigma2": multiple(0 * log_b, 1.0, noise.mean(), noise.sd())}
        for site, at in self._split(np.arange(len(parts))[None]).items():
            own = tuple(parts[j] for j in at.flat)
            marginals[site] = Stacked(own, at.shape[1:]) if at.ndim > 1 else own[0]
        return marginals

    def of_sums(self, sums: Sums, noise: Numbers) -> Distribution:
        """The distribution of each sum, with noise of the variance ``noise`` · σ²."""
        return self._mixture(self._moments_of(sums), np.arange(len(sums.X)), noise)

    @quietly
    def of_effects(self, site: str, c: Array) -> Distribution:
        """The distribution of Σ c · u, over the effects u of one factor."""
        nodes, width = self.quadrature.nodes, self.integrand.system.width
        spans = batches(len(nodes), width**2 + c.size)
        each = [self.integrand.given(nodes[span]).combination(site, c) for span in spans]
        return self.mix(with_noise(self._noise, *np.concatenate(each, axis=1)))

    def _mixture(self, of: Moments, positions: Array, noise: Numbers = 0.0) -> Distribution:
        a, b = self._noise.a, np.asarray(self._noise.b)
        own = np.broadcast_to(noise, positions.shape)

        @quietly
        def components(nodes: Array, *at: Array) -> Distribution:
            mean, variance = of(nodes, positions[at])
            return StudentT(2 * a, mean, np.sqrt(b[nodes] / a * (variance + own[at])))

        return self.mix(Blockwise((len(b), *positions.shape), components))

    def _moments_of(self, sums: Sums) -> Moments:
        """Many sums are worked out in blocks, if the conditional at every node can be kept.

        Otherwise they are all worked out on first use, in one pass over the nodes.
        """
        nodes, width = self._weighted[0], self.integrand.system.width
        cells = len(nodes) * len(sums.X)
        if cells > 2**20 and len(nodes) * width**2 < KEPT_CELLS / 4:
            return partial(self._in_blocks, sums)

        @cache
        def whole() -> Array:
            require_room(2 * cells, f"The results at {len(nodes):,} nodes", "Ask for fewer at once")
            both = np.empty((2, len(nodes), len(sums.X)))
            for span in batches(len(nodes), width**2 + math.isqrt(len(sums.X))):
                both[:, span] = self.integrand.given(nodes[span]).moments(sums)
            return both

        return lambda some, entries: tuple(whole()[:, some, entries])

    def _in_blocks(self, sums: Sums, nodes: Array, entries: Array) -> tuple[Array, Array]:
        (nodes, node), (entries, entry) = np.unique_inverse(nodes), np.unique_inverse(entries)
        mean, variance = self.at_nodes.at(nodes).moments(sums.take(entries))
        return mean[node, entry], variance[node, entry]
