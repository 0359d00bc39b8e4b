"""A posterior that is conjugate given a few hyperparameters φ, which are integrated out.

    p(φ | y) ∝ p(φ) p(y | φ),  where p(y | φ) is the evidence of one conjugate update
    p(θ, φ | y) = p(φ | y) p(θ | φ, y)
    p(θ | y) = Σₖ wₖ p(θ | φₖ, y),  over the nodes of the quadrature

Examples
--------
Three estimates yⱼ ~ Normal(θⱼ, 1), with θⱼ ~ Normal(0, τ²), τ ~ Exponential(1) and φ = log τ.

>>> import numpy as np
>>> from conjugant.inference.conjugate.family import Elementwise
>>> from conjugant.inference.conjugate.quadrature import integrate
>>> from conjugant.inference.distributions.continuous import Normal
>>> from conjugant.inference.distributions.links import Log
>>> y = np.array([-2.0, 0.5, 3.0])
>>> def log_density(phi):  # (nodes, 1) to (nodes,), with the Jacobian of τ = exp φ
...     tau = np.exp(phi)
...     return Normal(0, np.hypot(1, tau)).log_prob(y).sum(axis=1) + (phi - tau)[:, 0]
>>> def given(phi):  # a family whose first axis is that of the nodes
...     share = 1 / (1 + np.exp(-2 * phi))
...     return Elementwise("theta", Normal(share * y, np.sqrt(share)))
>>> family = Integrated(integrate(log_density, [0.0], links=[Log()]), {"tau": ()}, given)
>>> {site: marginal.shape for site, marginal in family.marginals().items()}
{'theta': (3,), 'tau': ()}
>>> draws = family.sample(10, np.random.default_rng(0))
>>> family.log_prob(draws).shape, family.scores(draws)["theta"].shape
((10,), (10, 3))
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.family import Family
from conjugant.inference.conjugate.quadrature import Quadrature
from conjugant.inference.distributions.mixture import Mixture
from conjugant.inference.distributions.stacked import Stacked
from conjugant.inference.distributions.univariate import Distribution, quietly


@dataclass(frozen=True, eq=False)
class Integrated(Family):
    """Hyperparameters from a quadrature, and the other sites from their exact conditional.

    Attributes
    ----------
    quadrature
        Of p(φ) p(y | φ). Its links turn the coordinates into the hyperparameters.
    shapes
        The shape of each hyperparameter's site. The sites take the coordinates in order. Where a
        site depends on several, override ``to_sites``, ``to_coordinates`` and ``own_marginals``.
    given
        From φ (nodes, d) to the conditional family, whose sites each have a first axis of nodes.
    batch
        The most draws of φ to pass to ``given`` at once.
    """

    quadrature: Quadrature
    shapes: dict[str, tuple[int, ...]]
    given: Callable[[Array], Family]
    batch: int = 1024

    @property
    def error(self) -> float:
        return self.quadrature.error

    @cached_property
    def at_nodes(self) -> Family:
        """The conditional family at all the nodes."""
        return quietly(self.given)(self.quadrature.nodes)

    def mix(self, components: Distribution) -> Mixture:
        """The mixture of a distribution, such as a predictive, whose first axis is the nodes'."""
        return Mixture(self.quadrature.log_weights, components)

    def to_sites(self, phi: Array, others: Sites) -> Sites:
        """All the sites, from coordinates (n, d) and n values of the conjugate sites."""
        x = [link.from_line(phi[:, j]) for j, link in enumerate(self.quadrature.links)]
        return others | self._split(np.stack(x, axis=1))

    def to_coordinates(self, values: Sites) -> tuple[Array, Array]:
        """φ (n, d) for n values of the sites, and log |d hyperparameters / dφ|."""
        x = np.concatenate([values[site].reshape(len(values[site]), -1) for site in self.shapes], 1)
        links = self.quadrature.links
        phi = np.stack([link.to_line(x[:, j]) for j, link in enumerate(links)], axis=1)
        slopes = (np.asarray(link.log_slope(phi[:, j])) for j, link in enumerate(links))
        return phi, sum(slopes, np.zeros(len(phi)))

    def own_marginals(self) -> dict[str, Distribution]:
        """The hyperparameters' continuous marginals."""
        axes = self._split(np.arange(len(self.quadrature.links))[None])
        parts = {site: tuple(map(self.quadrature.marginal, at.flat)) for site, at in axes.items()}
        return {
            site: Stacked(parts[site], shape) if shape else parts[site][0]
            for site, shape in self.shapes.items()
        }

    def marginals(self) -> dict[str, Distribution]:
        return dict(self._marginals)

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        mixed = {site: self.mix(each) for site, each in self.at_nodes.marginals().items()}
        return mixed | self.own_marginals()

    @quietly
    def mode(self) -> Sites:
        """The peak of the joint density above the most probable φ.

        In a funnel there may be none: the density rises without limit as a scale falls to 0. The
        result is then the most probable φ itself, and the mode of the other sites given it.
        """
        from scipy.optimize import minimize

        def at(phi: Array) -> Sites:
            sites = self.to_sites(phi[None], self.given(phi[None]).mode())
            return {site: x[0] for site, x in sites.items()}

        rule, start = self.quadrature, self.quadrature.mode()
        bulk, unit = rule.nodes[rule.log_weights > -25], np.linalg.norm(rule.lattice.root, axis=1)
        bounds = (np.array([bulk.min(axis=0), bulk.max(axis=0)]) - start) / unit
        found = minimize(
            lambda z: -self.log_prob(at(start + unit * z)),
            np.zeros(len(start)),
            jac="3-point",
            bounds=bounds.T,
            tol=1e-12,
        )
        peaks = np.isfinite(found.fun) and np.all((bounds[0] < found.x) & (found.x < bounds[1]))
        return at(start + unit * found.x if peaks else start)

    @quietly
    def log_prob(self, values: Sites) -> Array:
        site, shape = next(iter(self.shapes.items()))
        leading = np.shape(values[site])[: np.ndim(values[site]) - len(shape)]
        flat = {k: np.reshape(x, (-1, *np.shape(x)[len(leading) :])) for k, x in values.items()}
        phi, log_slope = self.to_coordinates(flat)
        logs = self.quadrature.log_prob(phi)
        inside = np.flatnonzero(np.isfinite(logs))
        rest = {site: x[inside] for site, x in flat.items()}
        logs[inside] += self.log_prob_given(phi[inside], rest) - log_slope[inside]
        return logs.reshape(leading)

    def log_prob_given(self, phi: Array, values: Sites) -> Array:
        """log p(θᵢ | φᵢ) for each i. A family sums over its first axis, so they go one by one."""
        each = (
            self.given(phi[[i]]).log_prob({site: x[[i]] for site, x in values.items()})
            for i in range(len(phi))
        )
        return np.fromiter(each, float, len(phi))

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        if not n:
            return {site: np.zeros((0, *m.shape)) for site, m in self._marginals.items()}
        return self.sample_at(self.quadrature.sample(n, rng), rng)

    def sample_at(self, phi: Array, rng: np.random.Generator) -> Sites:
        """One draw of all the sites at each φ (n, d)."""
        parts = [self.given(phi[span]).sample(1, rng) for span in self._spans(len(phi))]
        return self.to_sites(phi, _joined(parts))

    def sample_given(self, phi: Array, n: int, rng: np.random.Generator) -> Sites:
        """``n`` draws of all the sites at one φ (d,)."""
        others = {site: x[:, 0] for site, x in self.given(phi[None]).sample(n, rng).items()}
        return self.to_sites(np.tile(phi, (n, 1)), others)

    @quietly
    def scores(self, draws: Sites) -> Sites:
        phi = self.to_coordinates(draws)[0]
        nodes = self.quadrature.nodes  # past which the conditional may not be computable
        inner = np.clip(np.nan_to_num(phi), nodes.min(axis=0), nodes.max(axis=0))
        parts = [
            self.given(inner[span]).scores({site: x[None, span] for site, x in draws.items()})
            for span in self._spans(len(phi))
        ]
        return _joined(parts) | self._split(self.quadrature.scores(inner))

    def variances(self) -> dict[str, str]:
        return self.at_nodes.variances()

    def _spans(self, n: int) -> Iterator[slice]:
        return (slice(start, start + self.batch) for start in range(0, n, self.batch))

    def _split(self, columns: Array) -> Sites:
        """An array (n, d) as the hyperparameters' sites."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        parts = zip(self.shapes.items(), np.split(columns, ends[:-1], axis=1), strict=True)
        return {site: part.reshape(len(part), *shape) for (site, shape), part in parts}


def _joined(parts: list[Sites]) -> Sites:
    """Batches whose sites have the shape (1, batch, ...), end to end."""
    return {site: np.concatenate([part[site][0] for part in parts]) for site in parts[0]}
