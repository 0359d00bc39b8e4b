import numpy as np
import pytest
from scipy import stats

import conjugant as cj

GRAPH = {"a": [], "b": ["a"], "c": ["b", "a"], "d": ["c"], "one": ["d"]}
ROWS = {"a": [0, 0, 0, 1], "b": [0, 0, 1, 2], "c": [0, 0, 1, 1], "d": [0, 0, 0, 1], "one": [0] * 4}


@pytest.mark.parametrize(
    ("node", "given"),
    [
        ("a", {"d": [0, 1, 1]}),
        ("a", {"b": [0, 2, None], "d": [1, None, 1]}),
        ("b", {"c": [1, 0, None], "one": [0, None, 0]}),
        ("d", {"b": [2, 1, 0]}),
        ("c", {"a": [1, None, 0], "b": [0, 1, None]}),
    ],
)
@pytest.mark.parametrize("alpha", [0.3, 1e-4])
def test_each_cases_draws_have_its_exact_predictive(node, given, alpha):
    predictive = cj.exact(cj.BayesianNetwork(GRAPH, alpha), ROWS).predict(node, given)
    draws = predictive.sample(20_000, seed=0)
    shares = (draws[..., None] == np.array(predictive.levels)).mean(axis=0)
    np.testing.assert_allclose(shares, predictive.probs, atol=4 * 0.5 / np.sqrt(len(draws)))


def test_given_its_parents_a_nodes_count_is_beta_binomial():
    post = cj.exact(cj.BayesianNetwork(GRAPH), ROWS)
    counts = post.predict("d", {"c": [0] * 6}).sample(20_000, seed=0).sum(axis=1)
    expected = stats.betabinom(6, 1, 3).pmf(range(7)) * len(counts)
    assert stats.chisquare(np.bincount(counts), expected).pvalue > 0.001


def test_given_a_child_the_share_of_a_state_is_as_uncertain_as_its_probability():
    rows = {"a": [0, 0, 1, 1] * 50, "b": [1, 1, 1, 0] * 50}
    post = cj.exact(cj.BayesianNetwork({"a": [], "b": ["a"]}), rows)
    shares = post.predict("a", {"b": [1] * 2000}).sample(300, seed=0).mean(axis=1)
    rng = np.random.default_rng(1)
    pi, a, b = (stats.beta(*x).rvs(10**5, rng) for x in ((101, 101), (101, 1), (51, 51)))
    chance = pi * a / (pi * a + (1 - pi) * b)
    expected = np.sqrt(chance.var() + np.mean(chance * (1 - chance)) / 2000)
    assert shares.std() == pytest.approx(expected, rel=0.15)


def test_plugged_in_tables_leave_the_cases_independent():
    post = cj.exact(cj.BayesianNetwork(GRAPH), ROWS)
    counts = post.predict("d", {"c": [1] * 6}, "mle").sample(20_000, seed=0).sum(axis=1)
    assert counts.var() == pytest.approx(6 * 0.5 * 0.5, rel=0.05)
