"""The posterior of a Bayesian network: an independent Dirichlet for each row of each table.

table_v[u] | data ~ Dirichlet(α + counts_v[u])
p(data | graph) = ∏ᵥ ∏ᵤ B(α + counts_v[u]) / B(α)
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import or_
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, Self, cast

import numpy as np

from conjugant.core.arguments import refuse, whole
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Seed, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet, proportions
from conjugant.inference.conjugate.family import Independent, Update
from conjugant.inference.distributions.continuous import dirichlet_mode
from conjugant.inference.distributions.discrete import Categorical
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import Posterior
from conjugant.inference.posteriors.network.joint import draw_states
from conjugant.inference.posteriors.network.queries import Query
from conjugant.inference.statistics.counts import Counts
from conjugant.inference.statistics.crosstabs import crosstabs
from conjugant.inference.statistics.signature import Signature
from conjugant.models.base import observed
from conjugant.models.network import BayesianNetwork, Cases
from conjugant.reading.arrays import probability
from conjugant.reading.frames import row_labels
from conjugant.reading.graph import parents_first, require_node, unused

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork

Estimate = Literal["mean", "map", "mle"]


@dataclass(frozen=True, eq=False)
class TableCounts:
    """For each node, the counts (parents..., node)."""

    tables: dict[Hashable, Counts]

    @property
    def n(self) -> float:
        return next(iter(self.tables.values())).values.sum()

    def blank(self) -> Self:
        return type(self)({v: table.blank() for v, table in self.tables.items()})

    def signature(self) -> Signature:
        """Of each node's own states, whatever the graph."""
        return reduce(or_, (table.signature(v) for v, table in self.tables.items()))

    def merge(self, other: Self) -> Self:
        return type(self)({v: table.merge(other.tables[v]) for v, table in self.tables.items()})


@dataclass(frozen=True, eq=False, repr=False)
class BayesianNetworkPosterior(Posterior[Independent]):
    model: BayesianNetwork
    stats: TableCounts

    @classmethod
    def statistics(cls, model: BayesianNetwork, rows: Cases) -> TableCounts:
        codes = {v: observed(x, rows.weights, "data") for v, x in rows.codes.items()}
        families = [model.family(v) for v in model.parents]
        sizes = {v: len(levels) for v, levels in rows.states.items()}
        tables = zip(families, crosstabs(codes, sizes, families, rows.weights), strict=True)
        return TableCounts(
            {
                f[-1]: Counts(table, {f"data[{v!r}]": rows.states[v] for v in f})
                for f, table in tables
            }
        )

    @property
    def counts(self) -> dict[Hashable, Array]:
        """For each node, how often each state went with each setting of its parents."""
        return {v: self.stats.tables[v].values for v in self.model.parents}

    @cached_property
    def states(self) -> Mapping[Hashable, Levels]:
        """Each node's states, in the order of every axis over them."""
        tables = self.stats.tables
        return MappingProxyType(
            {v: [*tables[v].axes.values()][-1] or () for v in self.model.parents}
        )

    def _require_states(self) -> None:
        for node, levels in self.states.items():
            if not levels:
                raise ImproperPosteriorError(
                    f"{node!r} has no states yet: add data, or pass states=."
                )

    @cached_property
    def prior(self) -> Independent:
        self._require_states()
        sites, alpha = self.model.sites, self.model.pseudo_counts
        return Independent(
            tuple(Dirichlet(sites[v], alpha(x.shape)) for v, x in self.counts.items())
        )

    def condition(self, prior: Independent, stats: TableCounts) -> Update[Independent]:
        tables = self._by_node(prior).items()
        return Independent.of(*(table.update(stats.tables[v].values) for v, table in tables))

    def _by_node(self, family: Independent) -> dict[Hashable, Dirichlet]:
        """Each node's table, of the prior or of the posterior."""
        return dict(zip(self.model.parents, cast(tuple[Dirichlet, ...], family.parts), strict=True))

    @cached_property
    def alpha(self) -> Mapping[Hashable, Array]:
        """The posterior's parameters for each node's table."""
        return MappingProxyType({v: table.alpha for v, table in self._by_node(self.family).items()})

    @property
    def axes(self) -> Axes:
        """No two tables share an axis's name, as ArviZ would then put their axes in one order."""
        taken = set(self.model.sites.values())
        axes: Axes = {}
        for v, site in self.model.sites.items():
            axes[site] = {}
            for u in self.model.family(v):
                taken.add(name := unused(f"{site}_state" if u == v else f"{site}_given_{u}", taken))
                axes[site][name] = self.states[u]
        return axes

    def mle(self) -> Sites:
        """Ratios of counts: nan in a row whose setting of the parents never occurred."""
        return {self.model.sites[v]: proportions(table) for v, table in self.counts.items()}

    def table(self, node: Hashable, estimate: Estimate = "mean") -> "pd.DataFrame":
        """A node's table, with a column for each state and a row for each setting of the parents.

        ``estimate`` is the posterior ``"mean"``, the ``"map"``, or the ``"mle"``.
        """
        require_node(self.model.parents, node, "node")
        values, parents = self._estimate(node, estimate), self.model.parents[node]
        rows = self._index(parents[0]) if len(parents) == 1 else None
        if len(parents) > 1:
            codes = np.indices(values.shape[:-1], dtype=np.int32).reshape(len(parents), -1)
            rows = pd.MultiIndex(list(map(self._index, parents)), list(codes), names=parents)
        return pd.DataFrame(values.reshape(-1, values.shape[-1]), rows, self._index(node))

    def predict(
        self, node: Hashable, given: Data = None, estimate: Estimate = "mean"
    ) -> Categorical:
        """The state of ``node`` in a new case, with the tables integrated out.

        Parameters
        ----------
        given
            A dict of states by node, or a frame with a row for each case. A node that has no
            column, or a missing cell, is summed over.
        estimate
            ``"map"`` or ``"mle"`` plugs in those tables instead.
        """
        query, joint = self._query(node, given), None
        if estimate == "mean":
            logs = query.log_probs(self._log_means)
            if len(logs) > 1:
                joint = partial(draw_states, query, dict(self.alpha), self._log_means)
        else:
            logs = replace(query, prune=False).log_probs(self._logs(estimate))
        logs = logs[0] if query.cases is None else logs
        labels = None if query.cases is None else row_labels(given, len(logs))
        return Categorical(logs, levels=self.states[node], labels=labels, name=node, joint=joint)

    def query(
        self,
        node: Hashable,
        given: Data = None,
        *,
        prob: float = 0.95,
        draws: int = 4000,
        seed: Seed = 0,
    ) -> "pd.DataFrame":
        """The probability of each state of ``node``, ``given`` a dict of other nodes' states.

        Returns
        -------
        pandas.DataFrame
            ``mean`` is the exact probability for a new case. ``low`` and ``high`` hold ``prob``
            of that probability's posterior: exactly where the answer is a row of a table, and
            otherwise over ``draws`` seeded draws of the tables.
        """
        query, tail = self._query(node, given), (1 - float(probability(prob, "prob"))) / 2
        draws = whole(draws, "draws", 1)
        if query.cases is not None:
            raise DataError("given must have one state for each node. For many cases, use predict.")
        mean = np.exp(query.log_probs(self._log_means)[0])
        if query.is_table_row:
            row = Dirichlet("row", query.row(self.alpha[node]))
            low, high = row.marginals()["row"].interval(prob)
        else:
            sample = query.draws(self.alpha, draws, np.random.default_rng(seed))
            low, high = np.quantile(sample, [tail, 1 - tail], axis=0)
        return pd.DataFrame(
            np.array([mean, low, high]).T, self._index(node), ["mean", "low", "high"]
        )

    def simulate(
        self, n: int, seed: Seed = None, estimate: Estimate | Literal["draw"] = "mean"
    ) -> "pd.DataFrame":
        """``n`` new cases, as a frame of categorical columns.

        With ``estimate="draw"`` they share one draw of the tables, and so make a replicate data
        set that carries the posterior's uncertainty.
        """
        require_room(whole(n, "n") * len(self.states), "The simulated frame", "Ask for fewer rows")
        rng = np.random.default_rng(seed)
        codes: dict[Hashable, Array] = {}
        for v in parents_first(self.model.parents):
            if estimate == "draw":
                table = Dirichlet("table", self.alpha[v]).sample(1, rng)["table"][0]
            else:
                table = self._complete(v, estimate)
            row = np.zeros((), np.intp)
            for parent in self.model.parents[v]:
                row = row * len(self.states[parent]) + codes[parent].astype(np.intp)
            codes[v] = _draw_from_rows(table.reshape(-1, table.shape[-1]), row, rng.random(n))
        columns = {
            v: pd.Categorical.from_codes(codes[v], self._index(v).rename(None), validate=False)
            for v in self.states
        }
        return pd.DataFrame(columns, copy=False)

    def to_pgmpy(self, estimate: Estimate = "mean") -> "DiscreteBayesianNetwork":
        """A ``pgmpy.models.DiscreteBayesianNetwork``, whose ``save`` writes BIF and others."""
        try:
            from pgmpy.factors.discrete import TabularCPD
            from pgmpy.models import DiscreteBayesianNetwork
        except ImportError as error:
            raise ImportError("to_pgmpy needs pgmpy: pip install 'conjugant[pgmpy]'.") from error

        exported = DiscreteBayesianNetwork()
        exported.add_nodes_from(self.states)
        exported.add_edges_from([(u, v) for v, us in self.model.parents.items() for u in us])
        for v, parents in self.model.parents.items():
            table = self._complete(v, estimate)
            *sizes, size = table.shape
            names = {u: list(self.states[u]) for u in (v, *parents)}
            values = table.reshape(-1, size).T
            exported.add_cpds(
                TabularCPD(v, size, values, list(parents) or None, sizes or None, names)
            )
        return exported

    def _query(self, node: Hashable, given: Data) -> Query:
        self._require_states()
        return Query.read(self.model.parents, dict(self.states), node, given)

    def _index(self, node: Hashable) -> "pd.Index":
        return pd.Index(self.states[node], name=node, tupleize_cols=False)

    def _estimate(self, node: Hashable, estimate: str) -> Array:
        if estimate not in ("mean", "map", "mle"):
            raise refuse("estimate", (), estimate, "be 'mean', 'map' or 'mle'")
        alpha = self.alpha[node]
        if estimate == "map":
            return dirichlet_mode(alpha)
        return proportions(alpha if estimate == "mean" else self.stats.tables[node].values)

    def _complete(self, node: Hashable, estimate: str) -> Array:
        """The estimate, uniform in the rows that it leaves undefined."""
        return np.nan_to_num(self._estimate(node, estimate), nan=1 / len(self.states[node]))

    @quietly
    def _logs(self, estimate: str) -> dict[Hashable, Array]:
        return {v: np.log(self._complete(v, estimate)) for v in self.states}

    @cached_property
    def _log_means(self) -> dict[Hashable, Array]:
        return self._logs("mean")


def _draw_from_rows(table: Array, row: Array, uniform: Array) -> Array:
    """For each uniform number, the state at which it falls in its ``row`` of ``table``."""
    rows, width = table.shape
    edges = np.cumsum(table, axis=1)
    if width > 16:  # one search of all the rows, laid end to end
        found = np.searchsorted((edges + np.arange(rows)[:, None]).ravel(), row + uniform, "right")
        return np.clip(found - row * width, 0, width - 1)
    codes = np.zeros(len(uniform), dtype=np.int8)
    for edge in edges.T[:-1]:
        codes += uniform >= edge[row]
    return codes
