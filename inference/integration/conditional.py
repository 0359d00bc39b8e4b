"""The exact posterior of the conjugate latents at each of n nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet
from conjugant.inference.conjugate.family import Elementwise, Family
from conjugant.inference.conjugate.gamma import Rates
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.triangular import LOG_2PI
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.integration.columns import Columns
from conjugant.inference.integration.fronts import Factor
from conjugant.inference.integration.normals import Normals
from conjugant.inference.integration.scalars import join, split
from conjugant.inference.programs.joint import with_noise


@dataclass(frozen=True, eq=False)
class Conditional:
    """Each method takes or gives one value of each site for each node, as arrays (n, *shape).

        R (x − best) / σ  ~  Normal(0, I)    for the Normal latents x

    Attributes
    ----------
    parts
        The posterior of each latent that is not Normal, among them any σ² or 1 / σ².
    log_joint
        The log density of the scalars and the data together.
    """

    columns: Columns
    normals: Normals
    factor: Factor
    parts: dict[str, Family]
    log_joint: Array

    @property
    def n(self) -> int:
        return len(self.log_joint)

    @property
    def _normal_shapes(self) -> dict[str, tuple[int, ...]]:
        return {site: self.columns.shapes[site] for site in self.columns.of_kind("Normal")}

    @cached_property
    def location(self) -> Array:
        """The mean (n, p) of the Normal latents."""
        return self.factor.solve(np.zeros((*self.factor.diagonal.shape, 1)))[..., 0]

    def _by_latent(self, values: Sites, missing: float) -> Array:
        """Some sites side by side among all the latents, with a last column for latent −1."""
        table = np.full((self.n, self.columns.one + 1), missing)
        for site, value in values.items():
            table[:, self.columns.columns(site)] = value
        return table

    def parameters(self, latent: Array) -> tuple[Array, Array]:
        """The a and b of some latents (n or 1, m) that have them. Those of latent −1 are inf."""
        laws = {k: x.distribution for k, x in self.parts.items() if isinstance(x, Elementwise)}
        tables = (
            self._by_latent({k: getattr(x, name) for k, x in laws.items()}, np.inf) for name in "ab"
        )
        a, b = (np.take_along_axis(table, latent, axis=1) for table in tables)
        return a, b

    def _sigma(self, values: Sites) -> Array:
        sigma = {
            site: values[site] ** (-0.5 if isinstance(part.marginals()[site], Gamma) else 0.5)
            for site, part in self.parts.items()
        }
        return self._by_latent(sigma, 1.0)[:, self.normals.noise]

    def _standardise(self, values: Sites) -> Array:
        x = join(values, self._normal_shapes, self.n)
        return self.factor.standardise(x[..., None])[..., 0] / self._sigma(values)

    @quietly
    def marginals(self) -> dict[str, Distribution]:
        found = {site: part.marginals()[site] for site, part in self.parts.items()}
        spread, noise = np.sqrt(self.factor.variances()), self.parameters(self.normals.noise[None])
        each = [split(x, self._normal_shapes) for x in (self.location, spread, *noise)]
        return found | {site: with_noise(*(x[site] for x in each)) for site in each[0]}

    @quietly
    def combination(self, site: str, c: Array) -> Distribution | None:
        """Σ c · site at each node, or None unless those entries are Normal and share a variance."""
        if site not in (shapes := self._normal_shapes):
            return None
        c = join(
            {k: c[None] if k == site else np.zeros((1, *shapes[k])) for k in shapes}, shapes, 1
        )
        if len(noise := np.unique(self.normals.noise[c[0] != 0])) > 1:
            return None
        variance = self.factor.variances_of(np.repeat(c[..., None], self.n, axis=0))[:, 0]
        a, b = self.parameters(noise[None])
        return with_noise(self.location @ c[0], np.sqrt(variance), a[:, 0], b[:, 0])

    @quietly
    def mode(self) -> Sites:
        """The joint mode. Each Normal latent adds ½ to the shape of the variance that scales it."""
        modes, scaled = {}, np.bincount(self.normals.noise + 1, minlength=self.columns.one + 1)[1:]
        for site, part in self.parts.items():
            if isinstance(part, Rates):
                part = part.update(scaled[self.columns.columns(site)] / 2, 0.0).posterior
            modes[site] = part.mode()[site]
        return modes | split(self.location, self._normal_shapes)

    @quietly
    def sample(self, rng: np.random.Generator) -> Sites:
        values = {site: part.sample(1, rng)[site][0] for site, part in self.parts.items()}
        z = self._sigma(values) * rng.standard_normal(self.factor.diagonal.shape)
        return values | split(self.factor.solve(z[..., None])[..., 0], self._normal_shapes)

    @quietly
    def log_prob(self, values: Sites) -> Array:
        each = np.log(self.factor.diagonal / self._sigma(values)) - LOG_2PI / 2
        logs = (each - self._standardise(values) ** 2 / 2).sum(axis=1)
        for site, part in self.parts.items():
            if isinstance(part, Dirichlet):  # which would sum over the nodes
                rows = zip(part.alpha, values[site], strict=True)
                own = np.array([Dirichlet(site, alpha).log_prob({site: x}) for alpha, x in rows])
            else:
                own = part.marginals()[site].log_prob(values[site])
            logs = logs + own.reshape(self.n, -1).sum(axis=1)
        return np.where(np.isnan(logs), -np.inf, logs)

    @quietly
    def scores(self, values: Sites) -> Sites:
        own = {k: part.scores({k: values[k][None]})[k][0] for k, part in self.parts.items()}
        return own | split(self._standardise(values), self._normal_shapes)
