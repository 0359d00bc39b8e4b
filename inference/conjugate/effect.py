"""One mean or two, with a Cauchy prior on the effect δ = (c · μ − null) / σ.

The contrast c is (1) for one mean, and (−1, 1) for two. The Cauchy is a mixture of Normals,

    δ | g ~ Normal(0, g),    g ~ InverseGamma(1/2, scale²/2)

so given g the prior says what one more row would, with the inputs c/√g and the response 0. The
posterior is the mixture over g of those Gaussian updates.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.family import Family, Update
from conjugant.inference.conjugate.gaussian import GaussianLinear, update_noise, with_noise
from conjugant.inference.conjugate.line import left_out
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.conjugate.quadrature import integrate
from conjugant.inference.distributions.continuous import InverseGamma, StudentT
from conjugant.inference.distributions.links import Log
from conjugant.inference.distributions.roots import normal_score
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.statistics.moments import Moments

#: p(σ²) ∝ 1/σ²
REFERENCE = InverseGamma(0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Effect(Family):
    """The sites ``effect``, ``sigma2`` and ``mu``, given the ``moments`` of one sample or of two.

    With no moments it is the prior. The effect follows from the other two sites. It is δ over
    ``unit``, which is 1 unless the rows have precisions.
    """

    null: float
    scale: float
    moments: Moments
    unit: float = 1.0

    @property
    def _scale(self) -> float:
        """That of the Cauchy prior on δ."""
        return self.scale * self.unit

    @property
    def improper(self) -> tuple[str, ...]:
        return ("sigma2",) if len(self._sizes) == 1 else ("mu", "sigma2")

    @property
    def error(self) -> float:
        return self._over_g.error

    def update(self, moments: Moments) -> Update[Self]:
        posterior = replace(self, moments=self.moments.merge(moments))
        return Update(posterior, lambda: posterior.log_integral - self.log_integral)

    @property
    def log_integral(self) -> float:
        """log ∫ likelihood × prior."""
        if not self._sizes.any():
            return 0.0
        return float(self._flat.log_evidence) + self._over_g.quadrature.log_evidence

    @property
    def log_integral_at_null(self) -> float:
        """The same where δ = 0. Two groups then share one flat mean, which takes a row."""
        flat_means, n = len(self._sizes) - 1, self._sizes.sum()
        squares = self._squares + self._precision * self._departure**2
        return (
            update_noise(REFERENCE, self._n - flat_means, squares)[1] - flat_means * np.log(n) / 2
        )

    # The statistics.

    @cached_property
    def _sizes(self) -> Array:
        """The summed precision of each group's rows."""
        return np.atleast_1d(self.moments.mass)

    @cached_property
    def _n(self) -> float:
        return np.sum(self.moments.n)

    @cached_property
    def _contrast(self) -> Array:
        return np.array([-1.0, 1.0])[-len(self._sizes) :]

    @cached_property
    def _departure(self) -> float:
        """D = c · ȳ − null."""
        return self._contrast @ self.moments.mean.ravel() - self.null

    @cached_property
    def _precision(self) -> float:
        """m, for which D has the variance σ²/m."""
        return 1 / np.sum(1 / self._sizes)

    @cached_property
    def _squares(self) -> float:
        """S, the squared deviations within the groups."""
        return np.sum(self.moments.root**2)

    # The posterior given g, and the integral over g.

    @cached_property
    def _flat(self) -> Update[GaussianLinear]:
        """The update of a flat prior, for means that are measured from a point at which δ = 0."""
        p = len(self._sizes)
        factor = np.diag(np.sqrt([*self._sizes, self._squares]))
        factor[p - 1, p] = np.sqrt(self._sizes[-1]) * self._departure
        prior = GaussianLinear(np.zeros(p), np.zeros((0, p)), REFERENCE, "mu")
        return prior.update(self._n, factor)

    @cached_property
    def _origin(self) -> Array:
        """That point. Measuring from it keeps the digits of data that are far from 0."""
        first = self.moments.mean.flat[0]
        return np.array([self.null] if len(self._sizes) == 1 else [first, first + self.null])

    def _given(self, log_g: Array) -> Update[GaussianLinear]:
        """For log g (nodes, 1). The evidence is relative to the flat prior's."""
        row = np.exp(-log_g / 2)[..., None] * np.append(self._contrast, 0)
        return self._flat.posterior.update(1.0, row).times(-log_g[:, 0] / 2)

    @cached_property
    def _over_g(self) -> Integrated:
        prior = InverseGamma(0.5, self._scale**2 / 2)

        def log_density(log_g: Array) -> Array:
            return self._given(log_g).log_evidence + (prior.log_prob(np.exp(log_g)) + log_g)[:, 0]

        start = 2 * np.log([[self._scale], [np.hypot(self._scale, self._observed_effect)]])
        rule = integrate(log_density, start, what="the size of the effect")
        return Integrated(
            replace(rule, links=(Log(),)), {"g": ()}, lambda x: self._given(x).posterior
        )

    @property
    def _observed_effect(self) -> float:
        return self._departure / np.sqrt(self._squares / self._n)

    def combinations(self, rows: Array, noise: float = 0.0) -> Distribution:
        """The distribution of ``rows`` @ μ, for rows (..., p), plus noise of ``noise`` · σ²."""
        nodes = self._given(self._over_g.quadrature.nodes).posterior
        variance = np.sum(np.einsum("...i,kij->k...j", rows, nodes.inverse_root) ** 2, axis=-1)
        mean = nodes.location @ rows.T + rows @ self._origin
        return self._over_g.mix(with_noise(nodes.noise, mean, np.sqrt(variance + noise)))

    @property
    def each_mean(self) -> Array:
        """The rows that pick the entries of ``mu``."""
        return np.ones(1) if len(self._sizes) == 1 else np.eye(2)

    @quietly
    def leave_one_out(self, group: Array, y: Array, share: Array, precisions: Array) -> Array:
        """log p(yᵢ | the others), from 1 / p(yᵢ | the others) = E[1 / p(yᵢ | the others, g)]."""
        rule, inverse = self._over_g.quadrature, np.full(len(y), -np.inf)
        nodes = self._given(rule.nodes).posterior
        assert isinstance(nodes.noise, InverseGamma)
        a, b = np.broadcast_arrays(nodes.noise.a, nodes.noise.b)
        variances, offsets = np.sum(nodes.inverse_root**2, axis=-1), y - self._origin[group]
        for k, log_weight in enumerate(rule.log_weights):
            e = (offsets - nodes.location[k, group]) * np.sqrt(precisions)
            h = variances[k, group] * precisions
            logs = left_out(InverseGamma(a[k], b[k]), e, h, 1 - share * h, share)
            inverse = np.logaddexp(inverse, log_weight - logs)
        return np.log(precisions) / 2 - inverse

    def _log_density_of_effect(self, delta: Array) -> Array:
        """Up to a constant, for δ (nodes, 1). With u = 1/σ, and ν = n less the flat means,

            p(δ | y) ∝ Cauchy(δ) ∫ u^ν exp(−(S u² + m (δ − D u)²) / 2) d log u

        The integrand has one peak, at the root of a quadratic, and a fixed rule serves around it.
        """
        nu, m = self._n - len(self._sizes) + 1, self._precision
        D = self._departure / np.sqrt(self._squares)  # in the units that make S equal to 1
        a, b = 1 + m * D**2, m * D * delta
        far = np.abs(b) + np.sqrt(b**2 + 4 * a * nu)
        peak = np.where(b > 0, far / (2 * a), 2 * nu / far)
        width, t = 1 / np.sqrt(nu + a * peak**2), np.linspace(-4.5, 4.5, 91)
        v = np.log(peak / np.sqrt(nu)) + width * np.sinh(t)  # log(u / √ν), which is near 0
        misfit = m * (delta - D * np.sqrt(nu) * np.exp(v)) ** 2
        logs = nu * (v - np.expm1(2 * v) / 2) - misfit / 2 + np.log(width * np.cosh(t))
        return special.logsumexp(logs, axis=1) - np.log1p((delta[:, 0] / self._scale) ** 2)

    # What every family has.

    def marginals(self) -> dict[str, Distribution]:
        return dict(self._marginals)

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        def log_density(effect: Array) -> Array:
            return self._log_density_of_effect(self.unit * effect)

        starts = [[0.0], [self._observed_effect / self.unit]]
        effect = integrate(log_density, starts, what="the effect").marginal(0)
        sigma2 = self._over_g.marginals()["sigma2"]
        return {"effect": effect, "sigma2": sigma2, "mu": self.combinations(self.each_mean)}

    def _to_sites(self, values: Sites) -> Sites:
        """From means (..., p) that are measured from the origin."""
        effect = values["mu"] @ self._contrast / (self.unit * np.sqrt(values["sigma2"]))
        mu = (values["mu"] + self._origin) @ self.each_mean.T
        return {"effect": effect, "sigma2": values["sigma2"], "mu": mu}

    def _from_origin(self, values: Sites) -> Array:
        mu = np.asarray(values["mu"])
        return (mu[..., None] if len(self._sizes) == 1 else mu) - self._origin

    def mode(self) -> Sites:
        """By EM: the mode given g, and then 1/g = E[1/g | δ] = 2 / (scale² + δ²), in turn."""
        ends = []
        for effect in 0.0, self._observed_effect:  # the density can have a peak near each
            for _ in range(500):
                log_g = np.log(np.full((1, 1), (self._scale**2 + effect**2) / 2))
                mode = self._to_sites(
                    {k: x[0] for k, x in self._given(log_g).posterior.mode().items()}
                )
                effect, before = self.unit * float(mode["effect"]), effect
                if abs(effect - before) <= 1e-12 * abs(effect):
                    break
            ends.append(mode)
        return max(ends, key=lambda mode: float(self.log_prob(mode)))

    @quietly
    def log_prob(self, values: Sites) -> Array:
        """The posterior under a flat prior on μ, times the Cauchy. It is a density of μ and σ²."""
        flat, mu = self._flat, self._from_origin(values)
        cauchy = StudentT(1.0, 0.0, self._scale * np.sqrt(np.abs(values["sigma2"])))
        density = flat.posterior.log_prob(values | {"mu": mu}) + cauchy.log_prob(
            mu @ self._contrast
        )
        return np.where(
            values["sigma2"] > 0, density - self._over_g.quadrature.log_evidence, -np.inf
        )

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        return self._to_sites(self._over_g.sample(n, rng))

    @quietly
    def scores(self, draws: Sites) -> Sites:
        """σ², then δ given σ², which is a mixture of Normals, and then the mean of all the rows."""
        mu, sigma2, rule = self._from_origin(draws), draws["sigma2"], self._over_g.quadrature
        nodes = self._given(rule.nodes).posterior
        shares = rule.log_weights + nodes.marginals()["sigma2"].log_prob(sigma2[:, None])
        spread = (
            np.linalg.norm(self._contrast @ nodes.inverse_root, axis=-1) * np.sqrt(sigma2)[:, None]
        )
        z = ((mu @ self._contrast)[:, None] - nodes.location @ self._contrast) / spread
        effect = normal_score(np.sum(special.softmax(shares, axis=1) * special.ndtr(z), axis=1))
        excess = (mu + self._origin - self.moments.mean.ravel()) @ self._sizes
        level = excess / np.sqrt(self._sizes.sum() * sigma2)
        return {
            "effect": effect,
            "sigma2": self._marginals["sigma2"].scores(sigma2),
            "mu": np.full(len(mu), np.nan)
            if len(self._sizes) == 1
            else np.column_stack([level, level * np.nan]),
        }

    def variances(self) -> dict[str, str]:
        return {"mu": "sigma2"}

    @quietly
    def violation(self, draws: Sites) -> str:
        sigma = self.unit * np.sqrt(draws["sigma2"])
        error = np.abs(self._from_origin(draws) @ self._contrast / sigma - draws["effect"])
        rounding = 1e-5 * (1 + np.abs(draws["effect"]) + np.abs(self._origin).max() / sigma)
        return (
            "Some draws of effect do not follow from mu and sigma2."
            if np.any(error > rounding)
            else ""
        )
