"""Bayesian networks"""

import logging
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyagrum as gum

import conjugant as cj
from benchmarks.timing import Race

with warnings.catch_warnings(action="ignore"):
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator
    from pgmpy.sampling import BayesianModelSampling
    from pgmpy.structure_score import K2

logging.getLogger("pgmpy").setLevel(logging.ERROR)
STATES = ["high", "low", "normal", "zero"]


def network(nodes, rows):
    """A seeded graph of 2 to 4 states and up to 3 parents a node, and rows drawn from it."""
    rng = np.random.default_rng(0)
    names = [f"n{i}" for i in range(nodes)]
    parents = {
        v: rng.choice(names[:i], min(i, rng.choice([0, 1, 1, 2, 2, 3])), replace=False).tolist()
        for i, v in enumerate(names)
    }
    states = {v: STATES[: rng.integers(2, 5)] for v in names}
    truth = cj.exact(cj.BayesianNetwork(parents, states=states))
    return cj.BayesianNetwork(parents), truth.simulate(rows, rng, "draw")


def edges(model):
    return [(u, v) for v, parents in model.parents.items() for u in parents]


def pgmpy_fit(model, frame):
    graph = DiscreteBayesianNetwork(edges(model))
    graph.add_nodes_from(model.parents)
    return graph.fit(frame, DiscreteBayesianEstimator(prior_type="K2"))


def agrum_fit(model, frame):
    learner = gum.BNLearner(frame)
    learner.useSmoothingPrior(1)
    dag = gum.DAG()
    for v in model.parents:
        dag.addNodeWithId(learner.idFromName(v))
    for u, v in edges(model):
        dag.addArc(learner.idFromName(u), learner.idFromName(v))
    return learner.learnParameters(dag, False)


def same_tables(post, theirs):
    for cpd in theirs.get_cpds():
        axes = [cpd.variables.index(v) for v in post.model.family(cpd.variable)]
        np.testing.assert_allclose(post.mean()[cpd.variable], cpd.values.transpose(axes))


def fit_race(name, model, ours, theirs, target, agrum=True):
    peers = {"pgmpy": pgmpy_fit} | ({"pyAgrum": agrum_fit} if agrum else {})
    return Race(
        name,
        lambda: (post := cj.exact(model, ours), post.mean())[0],
        {peer: partial(fit, model, theirs) for peer, fit in peers.items()},
        target,
        same=same_tables,
    )


def agrum_query(net, node, given):
    engine = gum.VariableElimination(net)
    engine.setEvidence(given)
    return engine.posterior(node).toarray()


def query_races(model, frame, cases):
    post, exported = cj.exact(model, frame), pgmpy_fit(model, frame)
    engine, net = VariableElimination(exported), agrum_fit(model, frame)
    node, *others = model.parents
    known = others[-5:]
    given = frame.loc[0, known].to_dict()
    size = f"{len(model.parents)} nodes"
    peers = {
        "pgmpy": lambda: engine.query([node], given, show_progress=False).values,
        "pyAgrum": lambda: agrum_query(net, node, given),
    }
    close = np.testing.assert_allclose
    yield Race(
        f"query with a 4,000-draw interval, against no interval, {size}",
        lambda: post.query(node, given),
        peers,
        None,
        same=lambda ours, theirs: close(ours["mean"], theirs),
    )
    new = frame[known][:cases]
    records = new.to_dict("records")
    yield Race(
        f"predict, {size}, {len(new):,} cases",
        lambda: post.predict(node, new).probs,
        {
            "pgmpy": lambda: [engine.query([node], x, show_progress=False).values for x in records],
            "pyAgrum": lambda: [agrum_query(net, node, x) for x in records],
        },
        same=close,
    )

    def agrum_sample():
        generator = gum.BNDatabaseGenerator(net)
        generator.drawSamples(len(frame))
        return generator.to_pandas()

    sampler = BayesianModelSampling(exported)
    yield Race(
        f"simulate, {size}, {len(frame):,} rows",
        lambda: post.simulate(len(frame), 0),
        {
            "pgmpy": lambda: sampler.forward_sample(len(frame), seed=0, show_progress=False),
            "pyAgrum": agrum_sample,
        },
    )
    yield Race(
        f"evidence, {size}, {len(frame):,} rows",
        lambda: cj.exact(model, frame).log_evidence(),
        {"pgmpy": lambda: K2(frame).score(exported)},
        same=close,
    )


def races(scale=1.0):
    rows = max(int(1_000_000 * scale), 3000)
    model, frame = network(37, rows)
    yield from query_races(model, frame[:20_000], max(int(300 * scale), 2))
    size = f"37 nodes, {rows:,} rows"
    yield fit_race(f"tables, {size}, pandas categoricals", model, frame, frame, 10.0)
    integers = pd.DataFrame({v: frame[v].cat.codes.astype(np.int64) for v in frame})
    # pyAgrum reads every frame as text, so the other types race pgmpy alone, to save time.
    strings = frame.astype("string[pyarrow]")
    for name, ours, theirs in [
        ("pandas integers", integers, integers),
        ("Polars integers", pl.from_pandas(integers), integers),
        ("Polars categoricals", pl.from_pandas(frame), frame),
        ("pandas strings", strings, strings),
        ("Polars strings", pl.from_pandas(strings), strings),
    ]:
        yield fit_race(f"tables, {size}, {name}", model, ours, theirs, 10.0, agrum=False)
