"""Bayes' rule at nodes across the grid.

NumPyro's own log joint, less the closed form's log density, must be the log evidence everywhere.
"""

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import NotConjugateError
from conjugant.core.types import Array, Sites
from conjugant.inference.checking.bayes_rule import bayes_rule_at
from conjugant.inference.checking.compiled import Closure
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.integration.joint import Joint
from conjugant.inference.integration.nodes import Nodes

#: The nodes that are tried have at least this log weight, relative to the heaviest.
DEPTH = -15.0


def _across(nodes: Nodes, rng: np.random.Generator) -> Array:
    """The heaviest node, the last at each end of each axis, and some others."""
    kept = np.flatnonzero(nodes.log_weights > nodes.log_weights.max() + DEPTH)
    places = np.column_stack([nodes.phi, nodes.case, nodes.log_weights])[kept]
    return kept[
        np.r_[places.argmax(axis=0), places.argmin(axis=0), rng.integers(len(kept), size=8)]
    ]


def interior_draws(joint: Joint, chosen: Array, rng: np.random.Generator) -> Sites:
    """A draw at each of some nodes, moved off any boundary that it may have rounded to."""
    draws = joint.sample_at(joint.nodes.phi[chosen], joint.nodes.case[chosen], rng)
    for site, kind in joint.plan.columns.kinds.items():
        if kind in ("Beta", "Dirichlet"):
            draws[site] = 0.999 * draws[site] + 0.001 / (
                2 if kind == "Beta" else draws[site].shape[-1]
            )
        elif kind != "Normal":
            draws[site] = np.clip(draws[site], 1e-50, 1e50)
    return draws


@quietly
def certify(joint: Joint, program: Closure) -> None:
    """Raise unless the posterior and the function itself satisfy Bayes' rule."""
    rng = np.random.default_rng(0)
    points = interior_draws(joint, _across(joint.nodes, rng), rng)
    rule = bayes_rule_at(points, program, joint, joint.log_evidence)
    if not rule.holds:
        raise NotConjugateError(
            f"The closed form given {listing(joint.plan.scalars.names) or 'the data'} could not be "
            f"certified: by Bayes' rule it differs from the program by {rule.error:.3g} nats, "
            f"where rounding explains {rule.tolerance:.1g}. The function may not do the same on "
            "every call, or its numbers may be too extreme for float64. Sample it with cj.nuts."
        )
