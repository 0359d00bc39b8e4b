"""Groups of chances or of rates, with the mean μ and the sd τ of their population integrated out.

    θⱼ | μ, τ, data = the population, updated by group j's own counts

The coordinates of the quadrature are φ = (logit(τ / the greatest τ), t), where t is the logit or
the log of μ. A row of nodes has one value of the first.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.family import Family, Update
from conjugant.inference.conjugate.interpolation import Marginal, Profile
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.conjugate.populations import LogDensity, Member, Population
from conjugant.inference.conjugate.quadrature import Quadrature, integrate
from conjugant.inference.distributions.blockwise import Blockwise, Repeated, in_blocks
from conjugant.inference.distributions.links import Link, Logit
from conjugant.inference.distributions.mixture import BLOCK_CELLS, Mixture
from conjugant.inference.distributions.repeats import distinct
from conjugant.inference.distributions.univariate import Distribution, quietly

TOLERANCE = 1e-4
#: Where τ is below this share of the gap between nodes of μ, their components do not overlap.
NECK = 0.7
MANY = 500
_integrate = partial(integrate, tolerance=TOLERANCE, what="mu and tau")


def pool(population: Population, first: Array, second: Array) -> Update["Pooled"]:
    """The posterior, given the two numbers that each group's update adds to a and b."""
    log_joint, constant = population.log_joint(first, second)

    def log_density(phi: Array) -> Array:
        t, tau = _mean_and_sd(population, phi)
        return log_joint(t, tau) + np.log(tau) + special.log_expit(-phi[:, 0])

    start = [-2.0, np.log((first.sum() + 0.5) / (second.sum() or 0.5))]
    rule = _integrate(log_density, start, links=[Logit(), population.link])
    family = Pooled.of(rule, population, log_joint, first, second)
    return Update(family, lambda: rule.log_evidence + constant)


def _mean_and_sd(population: Population, phi: Array) -> tuple[Array, Array]:
    """t and τ."""
    return phi[:, 1], special.expit(phi[:, 0]) * population.greatest(phi[:, 1])


@dataclass(frozen=True, eq=False, kw_only=True)
class Pooled(Integrated):
    """μ, τ, and the groups whose data are ``first`` and ``second``: all of them, or any others."""

    population: Population
    log_joint: LogDensity = field(repr=False)
    first: Array
    second: Array

    @classmethod
    def of(
        cls,
        rule: Quadrature,
        population: Population,
        log_joint: LogDensity,
        first: Array,
        second: Array,
    ) -> Self:
        def given(phi: Array) -> Family:
            t, tau = _mean_and_sd(population, phi)
            prior = population.given(t[:, None], tau[:, None])
            return population.update(prior, first, second).posterior

        batch, shapes = max(BLOCK_CELLS // max(len(first), 1), 1), {"tau": (), "mu": ()}
        own = {"population": population, "log_joint": log_joint, "first": first, "second": second}
        return cls(rule, shapes, given, batch, **own)  # type: ignore[arg-type]

    def select(self, groups: Array) -> Self:
        """The marginal of the groups at some positions. One past the last is a new group."""
        at = np.minimum(groups, len(self.first))
        first, second = (np.append(x, 0.0)[at] for x in (self.first, self.second))
        return self.of(self.quadrature, self.population, self.log_joint, first, second)

    def conditional(self, phi: Array) -> Member:
        """The groups (nodes, groups), which are independent given φ."""
        return self.given(phi).marginals()[self.population.site]  # type: ignore[return-value]

    def to_sites(self, phi: Array, others: Sites) -> Sites:
        t, tau = _mean_and_sd(self.population, phi)
        return {"mu": self.population.link.from_line(t), "tau": tau} | others

    def to_coordinates(self, values: Sites) -> tuple[Array, Array]:
        link, tau = self.population.link, values["tau"]
        t = link.to_line(values["mu"])
        share = special.logit(tau / self.population.greatest(t))
        log_slope = link.log_slope(t) + np.log(tau) + special.log_expit(-share)
        return np.column_stack([share, t]), log_slope

    def variances(self) -> dict[str, str]:
        return {}

    @quietly
    def own_marginals(self) -> dict[str, Distribution]:
        rule, link = self.quadrature, self.population.link_of_sd
        values = _mean_and_sd(self.population, rule.nodes)[1]
        tau = Marginal(self._profile_of_sd, link, rule.log_weights, values)
        return {"mu": rule.marginal(1), "tau": tau}

    @quietly
    def _profile_of_sd(self) -> Profile:
        """τ depends on both coordinates, so its density needs a quadrature of its own."""
        population = self.population

        def log_density(psi: Array) -> Array:
            t, tau, log_slope = population.sd_first(psi)
            return self.log_joint(t, tau) + log_slope

        heaviest = self.quadrature.log_weights.argmax()
        t, tau = _mean_and_sd(population, self.quadrature.nodes[[heaviest]])
        start = population.link_of_sd.to_line(tau[0]), t[0]
        return _integrate(log_density, start, 4.0, scan=5).marginal(0, Link()).make_profile()

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        positions, codes = distinct(self.first, self.second)
        each = Repeated.of(_mixture(self.select(positions)), codes)
        site = self.population.site
        return self.own_marginals() | {
            site: replace(each, joint=lambda n, rng: self.sample(n, rng)[site])
        }

    @cached_property
    def rule(self) -> tuple[Array, Array, Array]:
        """Nodes, their log weights and their gaps in t: every other one, for many groups.

        Each of many groups hardly varies between nodes, and the rule's error is that of this half.
        """
        rule = self.quadrature
        stride = 2 if len(self.first) >= MANY else 1
        kept = (rule.index % stride == 0).all(axis=1)
        logs = rule.log_weights[kept]
        gaps = stride * rule.lattice.root[1, 1] * rule.lattice.spacing(rule.index[kept])[:, 1]
        return rule.nodes[kept], logs - special.logsumexp(logs), gaps


@quietly
def _mixture(family: Pooled) -> Mixture:
    """Each group's marginal.

    As τ falls to 0 the components become spikes at the nodes of μ, where the truth is smooth. So
    each row in that neck of the funnel is replaced by one component with the row's mean and sd.
    That is exact at τ = 0, where the prior of μ is conjugate.
    """
    population, (phi, log_weights, gaps) = family.population, family.rule
    t, tau = _mean_and_sd(population, phi)
    row = np.unique(phi[:, 0], return_inverse=True)[1]
    weights = np.exp(log_weights)
    narrow = np.bincount(row, weights * (tau / population.scale(t) - NECK * gaps)) < 0
    wide, neck = np.flatnonzero(~narrow[row]), [row == i for i in np.flatnonzero(narrow)]
    prior = population.given(t[wide], tau[wide])
    merged = [_merged(family, phi[nodes], log_weights[nodes]) for nodes in neck]
    # A component's a and b are its node's own plus a row of a table, whose first row is the data.
    a, b = (np.append(own, np.zeros(len(neck))) for own in (prior.a, prior.b))
    tables = np.stack([np.array([family.first, family.second]), *merged], axis=1)
    line = np.append(np.zeros(len(wide), dtype=int), 1 + np.arange(len(neck)))

    def make(nodes: Array, groups: Array) -> Member:
        first, second = tables[:, line[nodes], groups] if neck else tables[:, 0, groups]
        return population.member(a[nodes] + first, b[nodes] + second)

    logs = np.append(log_weights[wide], [special.logsumexp(log_weights[nodes]) for nodes in neck])
    return Mixture(logs, Blockwise((len(logs), len(family.first)), make))


def _merged(family: Pooled, phi: Array, log_weights: Array) -> Array:
    """The a and b (2, groups) that match the moments of each group's mixture over some nodes."""
    population, weights = family.population, special.softmax(log_weights)
    prior = population.given(*_mean_and_sd(population, phi))
    a, b = np.reshape(prior.a, (-1, 1)), np.reshape(prior.b, (-1, 1))

    def match(first: Array, second: Array) -> Array:
        each = population.member(a + first, b + second)
        mean = weights @ each._mean()
        sd = mean * np.sqrt(weights @ ((each._sd() / mean) ** 2 + (each._mean() / mean - 1) ** 2))
        one = population.matching(mean, sd)
        return np.column_stack([one.a, one.b])

    return in_blocks(match, len(phi), family.first, family.second).T
