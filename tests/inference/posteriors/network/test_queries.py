from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import conjugant as cj

PARENTS = {"a": [], "b": ["a"], "c": ["a"], "d": ["c", "b"], "e": ["d"], "f": []}
SIZES = {"a": 2, "b": 3, "c": 2, "d": 4, "e": 2, "f": 2}


@pytest.fixture(scope="module")
def post():
    rng = np.random.default_rng(0)
    data = {v: rng.binomial(size - 1, 0.4, 60) for v, size in SIZES.items()}
    states = {v: range(size) for v, size in SIZES.items()}
    return cj.exact(cj.BayesianNetwork(PARENTS, alpha=0.5, states=states), data)


def from_the_joint(tables, node, given):
    joint = np.einsum("...a,...ab,...ac,...cbd,...de,...f->...abcdef", *tables.values())
    for v, state in given.items():
        joint = np.take(joint, [state], "abcdef".index(v) - 6)
    margin = np.einsum(f"...abcdef->...{node}", joint)
    return margin / margin.sum(axis=-1, keepdims=True)


def test_every_query_equals_the_sum_over_the_full_joint(post):
    for node, known in product(PARENTS, product([False, True], repeat=5)):
        others = [v for v in PARENTS if v != node]
        given = {v: 1 for v, chosen in zip(others, known, strict=True) if chosen}
        expected = from_the_joint(post.mean(), node, given)
        np.testing.assert_allclose(post.predict(node, given).probs, expected, rtol=1e-12)


@pytest.mark.parametrize(("node", "given"), [("a", {"e": 1}), ("d", {}), ("b", {"d": 3, "a": 0})])
def test_an_interval_holds_its_share_of_the_posterior(post, node, given):
    answer = post.query(node, given, prob=0.8)
    draws = from_the_joint(post.sample(10_000, seed=1), node, given)
    np.testing.assert_allclose((draws < answer["low"].to_numpy()).mean(axis=0), 0.1, atol=0.025)
    np.testing.assert_allclose((draws > answer["high"].to_numpy()).mean(axis=0), 0.1, atol=0.025)
    assert list(answer) == ["mean", "low", "high"]
    assert answer.equals(post.query(node, given, prob=0.8))


def test_a_row_of_a_table_has_an_exact_interval(post):
    alpha = post.counts["b"][1] + 0.5
    expected = stats.beta(alpha, alpha.sum() - alpha).interval(0.95)
    np.testing.assert_allclose(post.query("b", {"a": 1, "c": 0})[["low", "high"]].T, expected)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, dict])
def test_a_frame_of_cases_equals_a_query_for_each(post, library):
    cases = {"e": [0, 1, 1], "b": [2, None, 0], "c": [None, None, 1]}
    cases |= {} if library is dict else {"note": list("xyz")}
    each = [{"e": 0, "b": 2}, {"e": 1}, {"e": 1, "b": 0, "c": 1}]
    expected = [from_the_joint(post.mean(), "a", given) for given in each]
    np.testing.assert_allclose(post.predict("a", library(cases | {"a": [0] * 3})).probs, expected)


def test_long_evidence_does_not_underflow():
    children = [f"x{i}" for i in range(1500)]
    model = cj.BayesianNetwork({"class": []} | {x: ["class"] for x in children})
    post = cj.exact(model, pd.DataFrame(np.tile([[0], [1]], 1501), columns=["class", *children]))
    given = {x: int(i < 751) for i, x in enumerate(children)}  # each is 2 to 1, and two are over
    assert post.predict("class", given).probs[1] == pytest.approx(special.expit(2 * np.log(2)))


def test_a_faint_prior_leaves_unseen_evidence_wide_open():
    model = cj.BayesianNetwork({"a": [], "b": ["a"]}, alpha=1e-6, states={"b": list("xz")})
    answer = cj.exact(model, {"a": [0, 1], "b": ["x", "x"]}).query("a", {"b": "z"})
    np.testing.assert_allclose(answer, [[0.5, 0, 1]] * 2, atol=1e-9)


def test_impossible_evidence_is_named():
    model = cj.BayesianNetwork({"a": [], "b": ["a"], "c": []})
    post = cj.exact(model, {"a": [0, 1], "b": ["x", "y"], "c": [0, 1]})
    assert post.predict("a", {"b": "y"}, "mle").probs.tolist() == [0, 1]
    with pytest.raises(cj.DataError, match=r"evidence \{'a': 0, 'b': 'y'\} is impossible"):
        post.predict("c", {"a": 0, "b": "y"}, "mle")
    with pytest.raises(cj.DataError, match=r"\{'a': 1, 'b': 'x'\} in row 1 is impossible"):
        post.predict("c", {"a": [0, 1], "b": ["x", "x"]}, "mle")


def test_an_elimination_too_large_for_memory_is_refused():
    roots = [f"r{i}" for i in range(30)]
    pairs = {f"{u}-{v}": [u, v] for u, v in product(roots, roots) if u < v}
    parents = {root: [] for root in roots} | pairs
    post = cj.exact(cj.BayesianNetwork(parents, states=dict.fromkeys(parents, (0, 1))))
    with pytest.raises(cj.DataError, match=r"elimination for 'r0' would have [\d,]+ cells"):
        post.query("r0", dict.fromkeys(pairs, 0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda post: post.query("z"), "node is 'z': it must be one of the nodes"),
        (lambda post: post.table("z"), "node is 'z'"),
        (lambda post: post.table("a", "median"), "estimate is 'median'"),
        (lambda post: post.query("a", {"z": 0}), "given is 'z': it must be one of the nodes"),
        (lambda post: post.query("a", {"b": "1"}), r"given\['b'\] is '1': it must be one of 0, 1"),
        (lambda post: post.query("a", {"b": None}), r"given\['b'\] is None"),
        (lambda post: post.query("a", {"a": 0}), "both asked for and given"),
        (lambda post: post.query("a", {"b": [0, 1]}), "use predict"),
        (lambda post: post.query("a", ["b"]), "dict of states"),
        (lambda post: post.query("a", prob=95), "prob is 95"),
        (lambda post: post.query("d", draws=10**9), "The draws would have"),
        (lambda post: post.predict("a", {"b": [0, 9]}), r"given\['b'\]\[1\] is 9"),
        (lambda post: post.predict("a", {"b": [0], "z": [0]}), "given is 'z'"),
        (lambda post: post.predict("a", pd.DataFrame({"B": [0]})), "none is another node"),
        (lambda post: post.simulate(10**9), "The simulated frame would have"),
    ],
)
def test_a_bad_question_is_refused_by_name(post, call, message):
    with pytest.raises(cj.DataError, match=message):
        call(post)
