"""Draws of one node in several cases, which share one draw θ of the tables.

A case's evidence e says something about the tables of its nodes and their ancestors, so
P(node | e, θ) averages to the predictive only over θ | data, e. That is drawn exactly:

    z  ~ P(the unknown ancestors of e | e, data)
    θ′ ~ p(θ | data, e, z)    the shared θ, moved by this one more case
    node ~ P(node | e, θ′)

Every other table stays as it was drawn. Given a node's parents, that is all that matters.
"""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.conjugate.dirichlet import Dirichlet, one_more
from conjugant.inference.distributions.discrete import draw_positions
from conjugant.inference.posteriors.network.queries import Query, Tables
from conjugant.inference.statistics.tables import spans
from conjugant.reading.graph import ancestors


def draw_states(
    query: Query, alphas: Tables, log_means: Tables, n: int, rng: np.random.Generator
) -> Array:
    """Codes (n, cases) of the states of the node that is asked for."""
    cases = query.cases or 1
    codes = np.empty((n, cases), np.intp)
    for run in spans(0, n, cases * len(query.scopes) + sum(alphas[v].size for v in query.scopes)):
        codes[run] = _some(query, alphas, log_means, run.stop - run.start, rng).reshape(-1, cases)
    return codes


def _some(
    query: Query, alphas: Tables, log_means: Tables, n: int, rng: np.random.Generator
) -> Array:
    """The same for as many draws as fit in memory, with the cases of all of them end to end."""
    draw = np.repeat(np.arange(n), query.cases or 1)
    given = {v: np.tile(codes, n) for v, codes in query.given.items()}
    query = replace(query, given=given, cases=len(draw))
    theta = {v: Dirichlet("table", alphas[v]).sample(n, rng)["table"] for v in query.scopes}
    informed = ancestors(query.graph, list(given))
    known = {v: np.broadcast_to(codes, len(draw)) for v, codes in query.fixed.items()}
    for v in query.scopes:
        if v in informed and v not in known:
            others = {u: codes for u, codes in (given | known).items() if u != v}
            drawn = draw_positions(replace(query, node=v, given=others).log_probs(log_means), rng)
            known[v] = np.where(given[v] >= 0, given[v], drawn) if v in given else drawn

    def factor(v: Hashable, batch: slice) -> Array:
        family = (*query.graph[v], v)
        grids = np.ix_(*(range(len(query.states[u])) for u in query.scopes[v]), [0])
        free = dict(zip(query.scopes[v], grids, strict=False))
        at = [free[u] if u in free else known[u][batch] for u in family]
        table = theta[v][draw[batch], *at]
        if v in informed:
            own = [known[u][batch] for u in family]
            *in_row, in_column = (a == b for a, b in zip(at, own, strict=True))
            total = np.broadcast_to(alphas[v].sum(axis=-1)[tuple(own[:-1])], len(own[-1]))
            table = np.where(math.prod(in_row), one_more(table, in_column, total, rng), table)
        return np.log(table)

    return draw_positions(query.solve(factor, len(draw)), rng)
