"""The chance of each state of one node of a network, given the states of some others.

P(node | given) ∝ Σ ∏ᵥ table_v,  summed over the nodes that are neither asked for nor given
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from conjugant.core.arguments import listing, plain, refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Index, Levels
from conjugant.inference.conjugate.dirichlet import log_gamma_draws
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.posteriors.network import elimination
from conjugant.reading import frames
from conjugant.reading.graph import Graph, ancestors, require_node
from conjugant.reading.states import states as read_states

#: Cases and draws are taken in batches whose largest array has about this many cells.
BATCH_CELLS = 2**19

Tables = Mapping[Hashable, Array]


@dataclass(frozen=True)
class Query:
    """A question to a network.

    Attributes
    ----------
    given
        For some nodes, the code of the state. For a frame of cases, codes (cases,), with -1 where
        the state is unknown.
    cases
        The number of rows of that frame, or None.
    prune
        Whether to drop the tables that only scale the answer. They are needed only to find that
        the evidence is impossible, which it never is under a posterior mean or a draw.
    """

    graph: Graph
    states: Mapping[Hashable, Levels]
    node: Hashable
    given: dict[Hashable, Array]
    cases: int | None = None
    prune: bool = True

    @classmethod
    def read(
        cls, graph: Graph, states: Mapping[Hashable, Levels], node: Hashable, given: Data
    ) -> Self:
        """From a dict of states, or from a frame, whose other columns are ignored."""
        require_node(graph, node, "node")
        given = {} if given is None else given
        if frames.index_of(given) is not None and isinstance(given, pd.Series):  # a frame's row
            given = given.to_dict()
        for name in given if isinstance(given, Mapping) else ():
            require_node(graph, name, "A key of given")
        if isinstance(given, Mapping) and all(isinstance(x, Hashable) for x in given.values()):
            for name, state in given.items():
                if name == node:
                    raise DataError(f"{node!r} is both asked for and given: drop it from given.")
                if plain(state) not in dict.fromkeys(states[name]):
                    raise refuse("given", [name], state, f"be one of {listing(states[name])}")
            codes = {v: np.array(states[v].index(x)) for v, x in given.items()}
            return cls(graph, states, node, codes)
        if (frame := frames.as_frame(given, "given")) is None:
            raise refuse("given", (), type(given), "be a dict of states by node, or a frame")
        if not (columns := [v for v in frame.columns if v in graph and v != node]):
            raise DataError(
                f"given has the columns {listing(frame.columns)}, and none is another node of the "
                f"network: name them as in {listing(list(graph))}."
            )
        read = {
            v: read_states(frames.column_of(frame, v), f"given[{v!r}]", states[v], "states")
            for v in columns
        }
        codes = {
            v: column.values.copy() for v, column in read.items()
        }  # the frame may change later
        return cls(graph, states, node, codes, len(frame))

    @cached_property
    def fixed(self) -> dict[Hashable, Array]:
        """The nodes whose state is known in every case."""
        single = [v for v, levels in self.states.items() if len(levels) == 1 and v != self.node]
        known = {v: x for v, x in self.given.items() if np.all(x >= 0)}
        return known | dict.fromkeys(single, np.array(0))

    @cached_property
    def scopes(self) -> dict[Hashable, Levels]:
        """For each table that bears on the answer, its nodes that are not fixed."""
        needed = ancestors(self.graph, [self.node, *self.given])  # the others sum to one
        scopes = {
            v: tuple(u for u in (*parents, v) if u not in self.fixed)
            for v, parents in self.graph.items()
            if v in needed
        }
        if not self.prune:
            return scopes
        neighbours: Graph = dict.fromkeys(needed, ())
        for scope in scopes.values():
            for u in scope:
                neighbours[u] += scope
        linked = ancestors(neighbours, [self.node])
        return {v: scope for v, scope in scopes.items() if scope and scope[0] in linked}

    @property
    def is_table_row(self) -> bool:
        """Whether the answer is simply one row of the node's own table."""
        return self.scopes == {self.node: (self.node,)}

    def row(self, table: Array) -> Array:
        """That row."""
        return table[tuple(self.fixed[parent] for parent in self.graph[self.node])]

    @quietly
    def log_probs(self, logs: Tables) -> Array:
        """The answer (cases, states) from the logs of the tables. It has one row for a dict."""

        def factor(v: Hashable, batch: slice) -> Array:
            family = (*self.graph[v], v)
            known = [axis for axis, u in enumerate(family) if u in self.fixed]
            at = [np.atleast_1d(self.fixed[family[axis]]) for axis in known]
            table: Array = logs[v].transpose(
                [a for a in range(len(family)) if a not in known] + known
            )
            if known:
                index: Index = (..., *(x if len(x) == 1 else x[batch] for x in at))
                table = table[index]
            else:
                table = table[..., None]
            return table

        answer = self.solve(factor, 1 if self.cases is None else self.cases)
        if np.isnan(answer).any():
            raise self._impossible(int(np.argmax(np.isnan(answer[:, 0]))))
        return answer

    def draws(self, alphas: Tables, n: int, rng: np.random.Generator) -> Array:
        """The answer (n, states) under each of ``n`` draws of the tables from their Dirichlets."""
        require_room(n * len(self.states[self.node]), "The draws", "Ask for fewer")
        rows = {}
        for v in self.scopes:
            alpha = alphas[v][tuple(self.fixed.get(u, slice(None)) for u in self.graph[v])]
            rows[v] = alpha[..., None]

        def factor(v: Hashable, batch: slice) -> Array:
            logs = log_gamma_draws(rows[v], (*rows[v].shape[:-1], batch.stop - batch.start), rng)
            total = elimination.log_sum(logs, (logs.ndim - 2,))
            if v in self.fixed:
                return logs[..., self.fixed[v], :] - total
            return logs - total[..., None, :]

        return np.exp(self.solve(factor, n, max(alpha.size for alpha in rows.values())))

    @quietly
    def solve(self, factor: Callable[[Hashable, slice], Array], n: int, cells: int = 1) -> Array:
        """The logs (n, states) of the answers to ``n`` cases or draws.

        ``factor(v, batch)`` is the log of v's table over its scope, with a last axis for the
        ``batch``. It may use ``cells`` cells for each member of the batch.
        """

        def restricted(v: Hashable, batch: slice) -> Array:
            if v not in self.given or v in self.fixed:
                return factor(v, batch)
            codes = self.given[v][batch]  # known in some cases only
            allowed = (codes < 0) | (codes == np.arange(len(self.states[v]))[:, None])
            return factor(v, batch) + np.log(allowed)

        number = {v: i for i, v in enumerate(self.graph)}
        scopes = [[number[u] for u in scope] for scope in self.scopes.values()]
        sizes = tuple(len(self.states[v]) for v in self.graph)
        plan = elimination.plan(tuple(tuple(sorted(s)) for s in scopes), sizes, number[self.node])
        what = f"A step in the elimination for {self.node!r}"
        require_room(plan.cells, what, "Give the states of more nodes, or use a sparser graph")
        orders = [(*np.argsort(scope), len(scope)) for scope in scopes]  # a plan's axes are sorted
        answer = np.empty((n, sizes[number[self.node]]))
        width = max(BATCH_CELLS // max(plan.cells, cells, len(scopes)), 1)
        for start in range(0, n, width):
            batch = slice(start, min(start + width, n))
            factors = [
                restricted(v, batch).transpose(axes)
                for v, axes in zip(self.scopes, orders, strict=True)
            ]
            joint = elimination.eliminate(factors, plan)
            answer[batch] = (joint - elimination.log_sum(joint, (0,))).T
        return answer

    def _impossible(self, case: int) -> DataError:
        codes = {v: x if self.cases is None else x[case] for v, x in self.given.items()}
        evidence = {v: self.states[v][code] for v, code in codes.items() if code >= 0}
        where = "" if self.cases is None else f" in row {case}"
        return DataError(
            f"The evidence {evidence!r}{where} is impossible: these tables give it probability 0. "
            "Use estimate='mean', under which the prior leaves every case possible."
        )
