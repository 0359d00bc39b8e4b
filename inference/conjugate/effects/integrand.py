"""The density of the covariances' coordinates φ, with all else integrated out in closed form.

    p(φ | y) ∝ p(φ) · |V|^(−1/2) · the evidence of the regression that the effects leave

where σ² V is the covariance of y given w. If the prior on w has an unknown strength, its log is
the last coordinate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.effects.conditional import Conditional
from conjugant.inference.conjugate.effects.covariances import Covariance
from conjugant.inference.conjugate.effects.elimination import Elimination, batches
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.gaussian import GaussianLinear
from conjugant.inference.conjugate.peaks import Peak, climb
from conjugant.inference.conjugate.quadrature import Quadrature, integrate
from conjugant.inference.distributions.links import Link, Log
from conjugant.inference.distributions.mixture import moments
from conjugant.inference.distributions.triangular import LOG_2PI, log_det
from conjugant.inference.distributions.univariate import quietly
from conjugant.models.hyperpriors import Hyperprior

#: The density counts as 0 beyond this distance from φ = 0, where products would leave float64.
LIMIT = 130
#: A node is dear if it takes more numbers than this.
DEAR = 2**12
#: If the coordinates' sds are below ``NARROW``, their density is nearly Gaussian. A rule with the
#: tolerance ``COARSE`` then has a true error near 1e-4, with an eighth of the nodes in three.
COARSE, NARROW = 0.1, 0.4


def split(covariances: Sequence[Covariance], phi: Array) -> list[Array]:
    """Each covariance's own coordinates."""
    ends = np.cumsum([covariance.size for covariance in covariances])
    return [phi[..., end - c.size : end] for c, end in zip(covariances, ends, strict=True)]


@dataclass(frozen=True, eq=False)
class Integrand:
    """``prior`` is that of w and σ², at the strength 1 if there is a ``hyperprior``.

    Attributes
    ----------
    guess
        Rough values of φ, and then of their sds.
    contrasts
        For each coordinate that is the log of an sd, a count c such that the posterior of the sd
        has the tail sd^(−2−c). With c = 1, as for two groups, it has no variance. All others are 2.
    """

    system: Elimination
    prior: GaussianLinear
    hyperprior: Hyperprior | None
    guess: Array
    contrasts: Array
    _known: dict[bytes, tuple[Array, Array]] = field(default_factory=dict, init=False)

    @cached_property
    def covariances(self) -> list[Covariance]:
        return [factor.covariance for factor in self.system.factors]

    def roots(self, phi: Array) -> list[Array]:
        parts = zip(self.covariances, split(self.covariances, phi), strict=True)
        return [covariance.root(own) for covariance, own in parts]

    def left(self, roots: Sequence[Array]) -> tuple[Array, Array]:
        """The factor (nodes, p + 1, p + 1) of the regression that is left, and −½ log |V|.

        Where a node is dear these are kept, so that w needs no second pass over the nodes.
        """
        system, parts = self.system, []
        for span in batches(len(roots[0]), 2**40 if system.is_large else system.width**2):
            own = [root[span] for root in roots]
            key = b"".join(root.tobytes() for root in own)
            if (part := self._known.get(key)) is None:
                T, logs = system.factor(own)
                part = T[:, system.others :, system.others :].copy(), logs
                if system.is_large:
                    self._known[key] = part
            parts.append(part)
        return np.concatenate([T for T, _ in parts]), np.concatenate([x for _, x in parts])

    def _update(self, phi: Array, T: Array) -> Update[GaussianLinear]:
        prior = self.prior
        if self.hyperprior is not None:
            spread = np.exp(self.hyperprior.log_factor(phi[:, -1]) / 2)
            prior = replace(prior, root=prior.root / spread[:, None, None])
        return prior.update(self.system.n, T)

    def regression(self, phi: Array) -> Update[GaussianLinear]:
        """The posterior of w and σ² at each φ (nodes, d), and log p(y | φ)."""
        T, logs = self.left(self.roots(phi))
        return self._update(phi, T).times(logs)

    def given(self, phi: Array) -> Conditional:
        roots, at = self.roots(phi), self.system.others
        T = self.system.factor(roots)[0]
        return Conditional.of(self.system, roots, T, self._update(phi, T[:, at:, at:]).posterior)

    def log_density(self, phi: Array) -> Array:
        logs, inside = np.full(len(phi), -np.inf), (np.abs(phi) < LIMIT).all(axis=1)
        if len(phi := phi[inside]):
            parts = zip(self.covariances, split(self.covariances, phi), strict=True)
            priors = [covariance.log_prior(own) for covariance, own in parts]
            priors += [self.hyperprior.log_prob(phi[:, -1])] if self.hyperprior else []
            logs[inside] = sum(priors, self.regression(phi).log_evidence)
        return logs

    @quietly
    def peak(self) -> Peak:
        """The mode above the guess, for any number of coordinates."""
        start, sd = self.guess
        return climb(self.log_density, start, self.log_density(start[None])[0], np.diag(sd))

    def integrate(self, what: str) -> Quadrature:
        """Where nodes are dear it skips the scan, and trusts the guess to be near the mode."""
        links = [Log() if j < c.k else Link() for c in self.covariances for j in range(c.size)]
        links += [Log()] if self.hyperprior else []
        start, sd = self.guess
        powers = np.where(self.contrasts < 2, (self.contrasts + 1) / 4, 1)

        def watch(phi: Array) -> Array:
            """Each parameter, or a root of it that has a variance."""
            return np.transpose(
                [f.from_line(t) for f, t in zip(links, (phi * powers).T, strict=True)]
            )

        rule = partial(integrate, self.log_density, start, links=links, watch=watch, what=what)
        if len(links) == 1:  # each group's moments are sums over the nodes, so many want fewer
            return rule(6.0, tolerance=1e-3 if self.system.factors[0].size > DEAR else None)
        dear = self.system.cost > DEAR
        rule = partial(rule, 4 * sd, scan=1) if dear else partial(rule, 6.0)
        if dear or len(links) == 3:
            coarse = rule(tolerance=COARSE)
            if moments(coarse.log_weights, coarse.nodes, 0.0)[1].max() < NARROW:
                return coarse
        return rule(tolerance=COARSE / 10 if dear else None)

    @quietly
    def most_likely(self, start: Array) -> tuple[Array, Sites]:
        """The φ of greatest likelihood, with w, σ² and the effects' conditional modes there.

        −2 log likelihood = log |V| + n (1 + log 2πσ²),  where σ² = the least squares over n
        """
        from scipy.optimize import minimize

        system, d = self.system, sum(covariance.size for covariance in self.covariances)

        def deviance(phi: Array) -> float:
            T, logs = self.left(self.roots(phi[None]))
            return system.n * (LOG_2PI + 2 * log_det(T[0, -1:, -1:])) - 2 * logs[0]

        options = {"xatol": 1e-7, "fatol": 1e-10, "maxfev": 1000 * d}
        options["initial_simplex"] = start[:d] + np.eye(d + 1, d) * self.guess[1, :d]
        found = minimize(
            deviance, start[:d], method="Nelder-Mead", bounds=[(-30, 30)] * d, options=options
        )
        flat = replace(self.prior, root=self.prior.root[:0])
        sites = replace(self, prior=flat, hyperprior=None).given(phi := found.x[None]).mode()
        return phi, sites | {"sigma2": self.left(self.roots(phi))[0][:, -1, -1] ** 2 / system.n}
