"""The posterior of a plan: p(φ) p(case | φ) p(conjugate latents | φ, case)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy import special

from conjugant.core.limits import require_room
from conjugant.core.types import Array, Sites
from conjugant.inference.combinations import combination, otherwise
from conjugant.inference.conjugate.family import Family
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.conjugate.quadrature import Quadrature
from conjugant.inference.distributions.continuous import StudentT
from conjugant.inference.distributions.mixture import Mixture
from conjugant.inference.distributions.roots import normal_score
from conjugant.inference.distributions.stacked import Stacked
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.integration.conditional import Conditional
from conjugant.inference.integration.marginals import Integers, Moved, jitter
from conjugant.inference.integration.nodes import Nodes
from conjugant.inference.integration.plan import Plan
from conjugant.inference.integration.scalars import split


def end_to_end(parts: Iterable[Sites]) -> Sites:
    parts = list(parts)
    return {site: np.concatenate([part[site] for part in parts]) for site in parts[0]}


def concatenated(parts: list[Distribution]) -> Distribution:
    """Distributions of one family, end to end along their first axis."""
    parameters = end_to_end(
        {name: np.broadcast_to(x, part.shape) for name, x in part._parameters().items()}
        for part in parts
    )
    return replace(parts[0], **cast(dict, parameters))


def centres_and_widths(components: Distribution) -> tuple[Array, Array]:
    """Those of components (nodes, ...), as (nodes, entries). A t may have no sd."""
    both = (
        (components.loc, components.scale)
        if isinstance(components, StudentT)
        else (components.mean(), components.sd())
    )
    centres, widths = (np.reshape(x, (components.shape[0], -1)) for x in both)
    return centres, widths


@dataclass(frozen=True, eq=False)
class Joint(Family):
    """All the latents, in the program's order."""

    plan: Plan
    nodes: Nodes
    log_evidence: float

    @property
    def error(self) -> float:
        return self.nodes.rule.error if self.nodes.rule else 0.0

    def _ordered(self, values: dict) -> dict:
        return {site: values[site] for site in self.plan.first.latents}

    def _each(self, phi: Array, case: Array, work: Callable[[Conditional, slice], Sites]) -> Sites:
        spans = self.plan.spans(len(case))
        return end_to_end(work(self.plan.given(phi[span], case[span]), span) for span in spans)

    @cached_property
    def components(self) -> dict[str, Distribution]:
        """The marginals of each conjugate site at each node."""
        nodes, plan = self.nodes, self.plan
        require_room(3 * len(nodes) * plan.columns.one, "The marginals at the nodes", "Use cj.nuts")
        each = [
            plan.given(nodes.phi[at], nodes.case[at]).marginals() for at in plan.spans(len(nodes))
        ]
        return {site: concatenated([part[site] for part in each]) for site in each[0]}

    def mix(self, components: Distribution) -> Distribution:
        """The mixture of components (nodes, ...). A moment that the nodes cannot settle is nan."""
        if len(self.nodes) == 1:
            return components._take(0, *np.indices(components.shape[1:]))
        mixture = Mixture(self.nodes.log_weights, components)
        return self._settled(mixture, components.mean(), components.sd())

    def _settled(self, marginal: Distribution, means: Array, sds: Array) -> Distribution:
        n = len(self.nodes)
        lost = self.nodes.unsettled(means.reshape(n, -1), sds.reshape(n, -1))
        if not lost[1].any():
            return marginal
        return Moved(marginal, 0.0, 1.0, *(x.reshape(marginal.shape) for x in lost))

    def marginals(self) -> dict[str, Distribution]:
        return dict(self._marginals)

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        nodes, scalars, own = self.nodes, self.plan.scalars, []
        for axis, link in enumerate(scalars.links):
            values = link.from_line(nodes.phi[:, axis])
            own.append(
                self._settled(cast(Quadrature, nodes.rule).marginal(axis), values, 0 * values)
            )
        for column, each in zip(scalars.cases.T, scalars.ranges, strict=True):
            probs = np.bincount(
                column[nodes.case] - each.start, np.exp(nodes.log_weights), len(each)
            )
            own.append(Integers(probs=probs, low=each.start))
        found = {site: self.mix(components) for site, components in self.components.items()}
        for site, at in split(
            np.arange(len(own))[None], scalars.continuous | scalars.discrete
        ).items():
            parts = tuple(own[i] for i in at.flat)
            found[site] = Stacked(parts, at.shape[1:]) if at.ndim > 1 else parts[0]
        return self._ordered(found)

    @quietly
    def mode(self) -> Sites:
        """The peak of the joint density above the most probable node.

        In a funnel there may be none: the density rises without limit as a scale falls to 0. The
        result is then the most probable φ itself, and the mode of the other sites given it.
        """
        from scipy.optimize import minimize

        nodes, plan = self.nodes, self.plan
        start = nodes.rule.mode() if nodes.rule else np.zeros(0)

        def at(phi: Array) -> tuple[Sites, float]:
            cases = np.unique(nodes.case[nodes.log_weights > nodes.log_weights.max() - 25])
            phi = np.tile(phi, (len(cases), 1))
            sites = plan.scalars.values(phi, cases) | self._each(
                phi, cases, lambda given, _: given.mode()
            )
            best = np.argmax(logs := self.log_prob(sites))
            return {site: sites[site][best] for site in plan.first.latents}, logs[best]

        if not nodes.rule:
            return at(start)[0]
        bulk, unit = (
            nodes.phi[nodes.log_weights > -25],
            np.linalg.norm(nodes.rule.lattice.root, axis=1),
        )
        bounds = (np.array([bulk.min(axis=0), bulk.max(axis=0)]) - start) / unit
        found = minimize(
            lambda z: -at(start + unit * z)[1], 0 * start, jac="3-point", bounds=bounds.T, tol=1e-12
        )
        peaks = np.isfinite(found.fun) and np.all((bounds[0] < found.x) & (found.x < bounds[1]))
        return at(start + unit * found.x if peaks else start)[0]

    @quietly
    def log_prob(self, values: Sites) -> Array:
        site, outline = next(iter(self.plan.first.latents.items()))
        leading = np.shape(values[site])[: np.ndim(values[site]) - len(outline.shape)]
        flat = {
            k: np.reshape(values[k], (-1, *x.shape)) for k, x in self.plan.first.latents.items()
        }
        phi, case = self.plan.scalars.nodes(flat)
        inside = np.flatnonzero(np.isfinite(phi).all(axis=1) & (case >= 0))

        def work(given: Conditional, span: slice) -> Sites:
            here = {site: x[inside[span]] for site, x in flat.items()}
            return {"logs": given.log_joint + given.log_prob(here)}

        logs = np.full(len(case), -np.inf)
        if len(inside):
            logs[inside] = self._each(phi[inside], case[inside], work)["logs"] - self.log_evidence
        return np.where(np.isnan(logs), -np.inf, logs).reshape(leading)

    def _cumulative(self, phi: Array) -> Array:
        """P(case < k | φ) for each k up to the number of cases, (n, cases + 1) or else (1, ...)."""
        if len(self.plan.scalars.cases) == 1:
            return np.array([[0.0, 1.0]])
        logs = self.plan.log_joint(phi if self.nodes.rule else phi[:1])
        return np.cumsum(np.pad(special.softmax(logs, axis=1), ((0, 0), (1, 0))), axis=1)

    def _blocks(self, n: int) -> list[slice]:
        size = max(2**20 // len(self.plan.scalars.cases), 1)
        return [slice(start, start + size) for start in range(0, n, size)]

    def _within(self, phi: Array) -> Array:
        """φ moved to the range of the nodes, past which the conditional may not be computable."""
        return np.clip(np.nan_to_num(phi), self.nodes.phi.min(axis=0), self.nodes.phi.max(axis=0))

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        if not n:
            return {site: x[:0] for site, x in self.sample(1, rng).items()}
        phi = self._within(self.nodes.rule.sample(n, rng)) if self.nodes.rule else np.zeros((n, 0))
        chance = rng.uniform(size=(n, 1))
        case = [
            (self._cumulative(phi[at])[:, 1:-1] <= chance[at]).sum(axis=1) for at in self._blocks(n)
        ]
        return self.sample_at(phi, np.concatenate(case), rng)

    def sample_at(self, phi: Array, case: Array, rng: np.random.Generator) -> Sites:
        """One draw of all the sites at each of some nodes."""
        others = self._each(phi, case, lambda given, _: given.sample(rng))
        return self._ordered(self.plan.scalars.values(phi, case) | others)

    @quietly
    def scores(self, draws: Sites) -> Sites:
        scalars, rule = self.plan.scalars, self.nodes.rule
        phi, case = scalars.nodes(draws)
        phi, n = self._within(phi), len(case)

        def work(given: Conditional, span: slice) -> Sites:
            return given.scores({site: x[span] for site, x in draws.items()})

        found = self._each(phi, case, work) | split(
            rule.scores(phi) if rule else phi, scalars.continuous
        )
        # The case has one score, at a random place within its step of the CDF.
        z, within = np.full((n, len(scalars.ranges)), np.nan), jitter((n,))
        for at in self._blocks(n) if scalars.ranges else ():
            low, high = np.take_along_axis(
                self._cumulative(phi[at]), case[at, None] + [0, 1], axis=1
            ).T
            z[at, 0] = normal_score(low + within[at] * (high - low))
        return self._ordered(found | split(z, scalars.discrete))

    def violation(self, draws: Sites) -> str:
        if np.any(self.plan.scalars.nodes(draws)[1] < 0):
            return (
                f"Some draws of {', '.join(self.plan.scalars.discrete)} are not among its values."
            )
        parts = self.plan.given(self.nodes.phi[:1], self.nodes.case[:1]).parts.values()
        return next(filter(None, (part.violation(draws) for part in parts)), "")


@combination.register
def _of_joint(family: Joint, site: str, c: Array) -> Distribution:
    nodes, plan, each = family.nodes, family.plan, []
    for at in plan.spans(len(nodes)):
        if (part := plan.given(nodes.phi[at], nodes.case[at]).combination(site, c)) is None:
            return otherwise(family, site, c)
        each.append(part)
    return family.mix(concatenated(each))


@dataclass(frozen=True, eq=False)
class Funnelled(Integrated):
    """A :class:`Joint` whose scalars are all continuous, as the check's coordinates need it."""

    joint: Joint | None = None

    @classmethod
    def of(cls, joint: Joint) -> "Funnelled":
        rule = cast(Quadrature, joint.nodes.rule)
        return cls(rule, joint.plan.scalars.continuous, lambda _: joint, joint=joint)

    def marginals(self) -> dict[str, Distribution]:
        return cast(Joint, self.joint).marginals()

    def variances(self) -> dict[str, str]:
        return {}

    def sample_at(self, phi: Array, rng: np.random.Generator) -> Sites:
        return cast(Joint, self.joint).sample_at(phi, np.zeros(len(phi), int), rng)

    def sample_given(self, phi: Array, n: int, rng: np.random.Generator) -> Sites:
        return self.sample_at(np.tile(phi, (n, 1)), rng)
