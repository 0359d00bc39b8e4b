"""The weights of a regression whose prior has an unknown strength, which is integrated out.

    p(φ | y) ∝ p(φ) p(y | t),  where φ is the log of the strength or of g, and t is a function of it

``diagonal.py`` gives p(y | t) and the posterior given t.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.diagonal import GaussianDiagonal, Spectrum
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.gaussian import Noise
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.conjugate.quadrature import Quadrature, integrate
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.links import Log
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.statistics.moments import triangle
from conjugant.models.hyperpriors import Hyperprior


def prior_marginal(hyperprior: Hyperprior) -> Distribution:
    """The prior of the strength or of g, for a plot."""
    start = [np.log(hyperprior.typical)]
    return integrate(lambda phi: hyperprior.log_prob(phi[:, 0]), start, links=[Log()]).marginal(0)


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """The data, and the priors of the strength and of the noise."""

    spectrum: Spectrum
    hyperprior: Hyperprior
    noise: Noise

    def on(self, n: float, data: Array) -> Self:
        """The very same priors, for n other rows whose triangular factor is ``data``."""
        spectrum = Spectrum.of(self.spectrum.root, n, data, self.hyperprior.spare)
        return replace(self, spectrum=spectrum)

    @property
    def is_point_mass(self) -> bool:
        """Whether σ² is only the rounding error of rows that lie on a line."""
        return self.spectrum.exact and isinstance(self.noise, InverseGamma)

    def factor(self, phi: Array) -> Array:
        """t (nodes,) at φ (nodes, 1)."""
        return np.exp(self.hyperprior.log_factor(phi[:, 0]))

    def given(self, phi: Array) -> GaussianDiagonal:
        return self.spectrum.update(self.noise, self.factor(phi))

    def log_density(self, phi: Array) -> Array:
        """log p(φ) + log p(y | φ), less the spectrum's constant."""
        log_kernel = self.spectrum.log_kernel(self.noise, self.factor(phi))
        return self.hyperprior.log_prob(phi[:, 0]) + log_kernel

    def integrate(self) -> Quadrature:
        return integrate(
            self.log_density,
            [np.log(self.hyperprior.typical)],
            30.0,
            links=[Log()],
            scan=81,
            watch=lambda phi: np.sqrt(self.factor(phi))[:, None],
            locations=self._noise_level if isinstance(self.noise, InverseGamma) else None,
            what=f"the prior's {self.hyperprior.site}",
            remedy=f"Fix it, by passing a number as {self.hyperprior.site}=",
        )

    def _noise_level(self, phi: Array) -> Array:
        """log σ² given φ, in its own sds. With more columns than rows, φ all but decides it."""
        spectrum = self.spectrum
        squares = spectrum.residual + spectrum.shrunk_away(spectrum.growth(self.factor(phi)))
        return np.sqrt(spectrum.rows / 2) * np.log(squares)[:, None]


@dataclass(frozen=True, eq=False)
class Shrunk(Integrated):
    """The posterior of w, of σ² and of the strength."""

    given: Callable[[Array], GaussianDiagonal]
    problem: Shrinkage = field(kw_only=True)

    @classmethod
    def of(cls, problem: Shrinkage) -> Self:
        return cls(
            problem.integrate(), {problem.hyperprior.site: ()}, problem.given, problem=problem
        )

    def update(self, n: float, data: Array) -> Update[Self]:
        """The posterior after n more rows, under the very prior that the first rows had."""
        old = self.problem.spectrum
        after = self.of(self.problem.on(old.n + n, triangle(old.data, data)))
        return Update(after, lambda: after.log_evidence() - self.log_evidence())

    def log_evidence(self) -> float:
        return self.problem.spectrum.log_constant(self.problem.noise) + self.quadrature.log_evidence

    @property
    def noise(self) -> Noise:
        """The noise given the most probable node."""
        noise, top = self.at_nodes.noise, int(self.quadrature.log_weights.argmax())
        return noise._take(top) if isinstance(noise, InverseGamma) else noise  # type: ignore[return-value]

    @cached_property
    def at_nodes(self) -> GaussianDiagonal:
        return self.given(self.quadrature.nodes)

    @cached_property
    def location(self) -> Array:
        """The centre of the posterior of w, which is its mean if it has one."""
        return self.problem.spectrum.basis @ (
            np.exp(self.quadrature.log_weights) @ self.at_nodes.mean
        )

    def sigma(self, values: Sites) -> Array:
        """σ for each of ``values``, with a last axis of 1."""
        return self.at_nodes.sigma(values)

    def log_prob_given(self, phi: Array, values: Sites) -> Array:
        return self.given(phi).log_probs(values)

    def own_marginals(self) -> dict[str, Distribution]:
        """A tail may be too far below the mode for the nodes to show that it has no moments."""
        hyperprior, spectrum = self.problem.hyperprior, self.problem.spectrum
        saturated = not spectrum.residual and isinstance(self.problem.noise, InverseGamma)
        order = hyperprior.moments(0 if saturated else spectrum.rank)
        return {hyperprior.site: replace(self.quadrature.marginal(0), order=order)}
