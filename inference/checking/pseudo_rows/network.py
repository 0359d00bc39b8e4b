"""What NUTS runs for a network: a weighted pseudo-row for each cell of each table."""

from collections.abc import Hashable

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.checking.pseudo_rows.base import (
    Surrogate,
    representative,
    surrogate,
)
from conjugant.inference.checking.pseudo_rows.groups import some_faces
from conjugant.inference.conjugate.dirichlet import Dirichlet, lump
from conjugant.inference.conjugate.family import Independent
from conjugant.inference.labelling import Axes, Labelled
from conjugant.inference.posteriors.network.posterior import BayesianNetworkPosterior
from conjugant.models.base import Program
from conjugant.models.network import BayesianNetwork, Node, network

#: Each table adds to the time that compilation takes, so a subset is drawn from only this many.
MOST_TABLES = 6


@surrogate.register
def _network(post: BayesianNetworkPosterior, most: int, rng: np.random.Generator) -> Surrogate:
    """All the tables or, where they have over ``most`` cells, some rows of some of them."""
    model, counts = post.model, post.counts
    alpha = {v: table.alpha for v, table in post._by_node(post.prior).items()}
    if post._labelled.size <= most:
        return Surrogate(_program(model, counts, alpha), post._labelled)
    flat = {v: table.reshape(-1, table.shape[-1]) for v, table in counts.items()}
    nodes, rarest = list(flat), np.array([table.sum(axis=1).min() for table in flat.values()])
    chosen = [nodes[i] for i in representative(rarest, MOST_TABLES, rng)]
    share, row_names = most // len(chosen), model.names("parents")
    some, prior = {}, {}
    axes: Axes = {}
    for v in chosen:
        kept, labels = some_faces(post.states[v], flat[v].sum(axis=0), share // 2, rng)
        rows = representative(flat[v].sum(axis=1), share // len(labels), rng)
        *_, own = post.axes[model.sites[v]]
        axes[model.sites[v]] = {own: labels}
        if model.parents[v]:
            settings = zip(*np.unravel_index(rows, counts[v].shape[:-1]), strict=True)
            states = [post.states[parent] for parent in model.parents[v]]
            named = [
                ", ".join(str(s[i]) for s, i in zip(states, at, strict=True)) for at in settings
            ]
            axes[model.sites[v]] = {row_names[v]: named, own: labels}
        table = flat[v][rows] if model.parents[v] else counts[v]
        some[v], prior[v] = (
            lump(table, kept),
            lump(np.full(table.shape, alpha[v].flat[0]), kept),
        )
    updates = (Dirichlet(model.sites[v], prior[v]).update(some[v]) for v in chosen)
    target = Labelled(Independent.of(*updates).posterior, axes)
    coverage = (
        f"{target.size:,} of {post._labelled.size:,} cells, in {len(chosen)} of {len(nodes):,} "
        "tables, with the rarest and commonest row of each"
    )
    return Surrogate(_program(model, some, prior), target, coverage)


def _program(
    model: BayesianNetwork, counts: dict[Hashable, Array], prior: dict[Hashable, Array]
) -> Program:
    """The tables' counts do not tell how their rows went together, so each has its own columns."""
    height = max(table.size for table in counts.values())
    data = np.zeros((height, sum(table.ndim for table in counts.values())), dtype=int)
    weights, observed = np.zeros((height, len(counts))), model.names("observed")
    nodes, first = [], 0
    for j, (v, table) in enumerate(counts.items()):
        last = first + table.ndim - 1
        data[: table.size, first : last + 1] = np.indices(table.shape).reshape(table.ndim, -1).T
        weights[: table.size, j] = table.reshape(-1)
        nodes.append(Node(model.sites[v], observed[v], last, tuple(range(first, last))))
        first = last + 1
    settings = {"nodes": nodes, "alphas": [prior[v] for v in counts]}
    return Program(network, {"data": data, "weights": weights}, settings)
