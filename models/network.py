"""A Bayesian network of discrete nodes, on a fixed graph.

table_v[u] ~ Dirichlet(α)                    for each node v and each setting u of its parents
xᵢᵥ ~ Categorical(table_v[parents of v in row i])

Each row of each table is a die, whose posterior is Dirichlet(α + counts): see
``inference/conjugate/dirichlet.py``.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.limits import require_room
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Data, Levels, Missing, Tensor
from conjugant.models.base import ROW, Model, Program, observations
from conjugant.reading import frames
from conjugant.reading.columns import Column, line_up
from conjugant.reading.graph import Graph, parents_first, read_graph, require_node, unused
from conjugant.reading.labels import declare
from conjugant.reading.states import states

if TYPE_CHECKING:
    from conjugant.inference.posteriors.network.posterior import BayesianNetworkPosterior  # noqa: F401

#: Each parent is an axis of an array. Only parents with a single state can be this many.
MOST_PARENTS = 30


class Node(NamedTuple):
    """The names of a node's two sites, its column of the data, and its parents' columns."""

    table: str
    observed: str
    column: int
    parents: tuple[int, ...]


def network(data: Tensor | None, weights: Tensor, nodes: list[Node], alphas: list[Tensor]) -> None:
    """``nodes`` has parents first. ``weights`` are (rows,), or (rows, nodes) to weigh each cell."""
    value = {} if data is None else dict(enumerate(data.T))
    for j, (node, alpha) in enumerate(zip(nodes, alphas, strict=True)):
        prior = dist.Dirichlet(alpha).to_event(len(node.parents))
        table = jnp.asarray(numpyro.sample(node.table, prior))
        chances = table[tuple(value[parent] for parent in node.parents)]
        with observations(weights if weights.ndim == 1 else weights[:, j]):
            value[node.column] = numpyro.sample(
                node.observed, dist.Categorical(chances), obs=value.get(node.column)
            )


class Cases(NamedTuple):
    """For each node, the codes (rows,) of its states, or None to generate them, and the states."""

    codes: dict[Hashable, Array | None]
    states: dict[Hashable, Levels]
    weights: Array


@dataclass(frozen=True, eq=False, repr=False)
class BayesianNetwork(Model["BayesianNetworkPosterior"]):
    """Discrete nodes on a fixed graph, with a Dirichlet prior on each row of each table.

    Each node has a site of its own name: its table, of shape (first parent, ..., last parent,
    node). The data's sites are ``<node>_observed``.

    Parameters
    ----------
    parents
        Maps every node, a column of the data, to the list of its parents.
    alpha
        The pseudo-count of every cell of every table.
    bdeu
        In place of ``alpha``, an equivalent sample size that each table spreads evenly over its
        cells. Graphs that state the same independences then have the same evidence.
    states
        Maps some nodes to their states, in order. By default, a categorical column's levels, or
        else the labels present, sorted.

    Examples
    --------
    >>> import conjugant as cj
    >>> model = cj.BayesianNetwork({"rain": [], "grass": ["rain"]})
    >>> days = {"rain": ["yes", "yes", "no", "no"], "grass": ["wet", "wet", "wet", "dry"]}
    >>> cj.exact(model, days).table("grass")
    grass   dry   wet
    rain
    no     0.50  0.50
    yes    0.25  0.75
    """

    parents: Graph
    alpha: float = 1.0
    bdeu: float | None = None
    states: dict[Hashable, Levels] | None = None

    posterior = "conjugant.inference.posteriors.network.posterior:BayesianNetworkPosterior"
    hyperparameters = ("alpha", "bdeu")

    def __post_init__(self) -> None:
        self._set("parents", read_graph(self.parents))
        self._real("alpha", positive=True)
        if self.bdeu is not None:
            if isinstance(self.bdeu, bool):
                raise refuse("bdeu", (), self.bdeu, "be an equivalent sample size, such as 10")
            self._real("bdeu", positive=True)
            if self.alpha != 1:
                raise DataError("Both alpha and bdeu are given: give one of them.")
        if self.states is not None:
            if not isinstance(self.states, Mapping):
                raise refuse("states", (), self.states, "map nodes to lists of their states")
            for node in self.states:
                require_node(self.parents, node, "A key of states")
            declared = {v: declare(x, f"states[{v!r}]") for v, x in self.states.items()}
            self._set("states", declared)
            self.require_room({v: len(declared.get(v, [None])) for v in self.parents})

    def family(self, node: Hashable) -> Levels:
        """The nodes along the axes of a table: the parents, then the node itself."""
        return (*self.parents[node], node)

    def pseudo_counts(self, shape: tuple[int, ...]) -> Array:
        """The prior's α for a table of this shape."""
        each = self.alpha if self.bdeu is None else self.bdeu / math.prod(shape)
        return np.broadcast_to(each, shape)

    @cached_property
    def sites(self) -> dict[Hashable, str]:
        """Each node's site: its name, with an underscore if NumPyro or ArviZ has a use for that."""
        reserved = {ROW, "chain", "draw", "diverging"}
        taken = reserved | set(map(str, self.parents))
        return {v: unused(str(v), taken if v in reserved else set()) for v in self.parents}

    def names(self, suffix: str) -> dict[Hashable, str]:
        """``<node>_<suffix>`` for each node, kept apart from the names of the sites."""
        taken = set(self.sites.values())
        return {node: unused(f"{site}_{suffix}", taken) for node, site in self.sites.items()}

    def require_room(self, sizes: dict[Hashable, int]) -> None:
        """Refuse tables that are too large, given each node's number of states."""
        cells = {v: math.prod(sizes[u] for u in self.family(v)) for v in self.parents}
        remedy = "Use fewer parents, or fewer states"
        for node, parents in self.parents.items():
            what = f"The table of {node!r}, with {len(parents)} parents,"
            require_room(cells[node], what, remedy)
        require_room(sum(cells.values()), "The tables together", remedy)

    def read(
        self,
        data: Data = None,
        *,
        weights: Data = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> Cases:
        """Read a frame with a column for each node, or prepare to generate ``size`` rows."""
        keys = {node: f"node {node}" for node in self.parents}
        columns = [] if data is None else self._columns(data)
        given: dict[str, Column | None] = dict(zip(keys.values(), columns, strict=False))
        sheet = line_up(given, weights=weights, missing=missing, size=size)
        declared = self.states or {}
        levels = {v: sheet.levels(key) or declared.get(v, ()) for v, key in keys.items()}
        self.require_room({node: len(found) for node, found in levels.items()})
        for node, parents in self.parents.items():
            if len(parents) > MOST_PARENTS:
                raise DataError(
                    f"{node!r} has {len(parents)} parents, and the limit is {MOST_PARENTS}: with "
                    f"two states each, its table has {2 ** (len(parents) + 1):,} cells. Use fewer."
                )
        return Cases({v: sheet.values(key) for v, key in keys.items()}, levels, sheet.weights)

    def _columns(self, data: Data) -> list[Column]:
        frame = frames.as_frame(data, "data")
        if frame is None:
            raise DataError(
                f"data is a {type(data).__name__}: it must be a pandas, Polars or Arrow frame, or "
                "a dict of columns, with a column for each node."
            )
        frames.require_columns(tuple(frame.columns), tuple(self.parents), "data")
        arguments = [
            (frames.column_of(frame, v), f"data[{v!r}]", (self.states or {}).get(v), "states")
            for v in self.parents
        ]
        runs = over_rows(
            lambda first, last: [states(*each) for each in arguments[first:last]],
            len(arguments),
            len(frame) * len(arguments),
        )
        return [column for run in runs for column in run]

    def program(self, rows: Cases) -> Program:
        for node, levels in rows.states.items():
            if not levels:
                raise DataError(
                    f"There are no rows to find the states of {node!r} in: pass states=."
                )
        column = {node: j for j, node in enumerate(parents_first(self.parents))}
        observed = self.names("observed")
        nodes = [
            Node(self.sites[v], observed[v], j, tuple(column[u] for u in self.parents[v]))
            for v, j in column.items()
        ]
        shapes = (tuple(len(rows.states[u]) for u in self.family(v)) for v in column)
        codes = [rows.codes[node] for node in column]
        data = None if codes[0] is None else np.array(codes, dtype=np.int32).T
        settings = {"nodes": nodes, "alphas": list(map(self.pseudo_counts, shapes))}
        return Program(network, {"data": data, "weights": rows.weights}, settings)
