"""The nodes of a plan's posterior, and the tests of a mixture over them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array
from conjugant.inference.conjugate.quadrature import Quadrature
from conjugant.inference.distributions.mixture import moments
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.integration.plan import Plan

#: The mass that the ripples of a mixture may misplace, and the relative change that leaving out
#: every other node, or the outermost nodes, may make to a moment.
MOST_RIPPLE, MOST_CHANGE, MOST_AT_EDGE = 2e-3, 2e-2, 2e-3


@dataclass(frozen=True, eq=False)
class Nodes:
    """Each node of a quadrature with each case of the discrete scalars that has any weight.

    ``index`` is each node's place on the lattice. Without continuous scalars it has no columns.
    """

    phi: Array
    case: Array
    log_weights: Array
    index: Array
    rule: Quadrature | None

    @classmethod
    def of(cls, plan: Plan, rule: Quadrature | None) -> Self:
        phi, index = (rule.nodes, rule.index) if rule else (np.zeros((1, 0)), np.zeros((1, 0), int))
        logs = rule.log_weights[:, None] if rule else np.zeros((1, 1))
        if len(plan.scalars.cases) > 1:
            given_phi = special.log_softmax(plan.log_joint(phi), axis=1)
            logs = np.where(given_phi > -40, logs + given_phi, -np.inf)
        row, case = np.nonzero(logs > -np.inf)
        return cls(phi[row], case, logs[row, case], index[row], rule)

    def __len__(self) -> int:
        return len(self.case)

    @cached_property
    def _next(self) -> Array:
        """For each axis, the node after each node and in the same case, or −1."""
        d = self.index.shape[1]
        places = np.column_stack([self.index - self.index.min(axis=0), self.case])
        sizes, found = places.max(axis=0) + 2, np.full((d, len(self)), -1)
        keys = np.ravel_multi_index(tuple(places.T), sizes)
        order = np.argsort(keys)
        for axis in range(d):
            wanted = keys + np.prod(sizes[axis + 1 :])
            at = order[np.minimum(np.searchsorted(keys[order], wanted), len(self) - 1)]
            found[axis] = np.where(keys[at] == wanted, at, -1)
        return found

    @cached_property
    def _at_edge(self) -> Array:
        """Whether each node lacks a neighbour."""
        neighbours = (self._next >= 0).sum(axis=0)
        neighbours += np.bincount(self._next[self._next >= 0], minlength=len(self))
        return neighbours < 2 * len(self._next)

    @quietly
    def rough(self, means: Array, sds: Array) -> Array:
        """For components (nodes, m), whether they are too far apart for each mixture to be smooth.

        Normals that are a distance δ apart, in sds, add up to ripples of height 2 exp(−2π² / δ²).
        """
        ripples, weights = np.zeros(means.shape[1]), np.exp(self.log_weights)
        for after in self._next:
            gaps = np.abs(means[after] - means) / np.hypot(sds[after], sds) * np.sqrt(2)
            heights = np.nan_to_num(2 * np.exp(-2 * np.pi**2 / gaps**2))
            ripples = np.maximum(ripples, (weights * (after >= 0)) @ heights)
        return ripples > MOST_RIPPLE

    @quietly
    def unsettled(self, means: Array, sds: Array) -> tuple[Array, Array]:
        """Whether the nodes are too sparse, or end too soon, for each mixture's mean and its sd."""
        mean, sd = moments(self.log_weights, means, sds)
        weights, signs = np.exp(self.log_weights), 1 - 2 * (self.index.T % 2)

        def doubtful(terms: Array, scale: Array) -> Array:
            coarse = np.abs((signs * weights) @ terms).max(axis=0, initial=0) > MOST_CHANGE * scale
            return coarse | ((weights * self._at_edge) @ np.abs(terms) > MOST_AT_EDGE * scale)

        distances = np.hypot(sds, means - mean)
        typical = weights @ np.where(
            np.isfinite(sds), distances, np.abs(means - mean) + np.abs(means)
        )
        moves = typical > 1e-9 * np.abs(mean)
        first = doubtful(means - mean, typical) & np.isfinite(mean) & moves
        return first, first | (
            doubtful((distances / sd) ** 2, np.array(2.0)) & np.isfinite(sd) & moves
        )
