import numpy as np
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.checking.bayes_rule import bayes_rule
from tests.cases import assert_same

BIRDS = cj.datasets.penguins().dropna()[::5]
TABLE = BIRDS.groupby("sex")["mass"].agg(mean="mean", sd="std", n="count")


@pytest.mark.parametrize("model", [cj.Normal(), cj.NormalMean(500), cj.TTest()])
def test_summaries_give_the_posterior_of_their_rows(model):
    post = cj.exact(model, **TABLE, by=TABLE.index)
    assert_same(post, rows := cj.exact(model, BIRDS["mass"], by=BIRDS["sex"]))
    assert post.signature().matches(rows.signature())


def test_one_summary_gives_the_classical_interval_however_far_from_zero():
    post = cj.exact(cj.Normal(), mean=1e12, sd=0.003, n=9)
    assert post["sigma2"].quantile(0.5) == pytest.approx(8 * 0.003**2 / stats.chi2.median(8), 1e-12)
    expected = stats.t.interval(0.95, 8, 5, 1)
    np.testing.assert_allclose(cj.exact(cj.Normal(), mean=5, sd=3, n=9)["mu"].interval(), expected)


def test_summaries_of_one_value_or_none_may_have_empty_cells():
    post = cj.exact(cj.Normal(), mean=[2, 7, np.nan], sd=[1, np.nan, np.nan], n=[3, 1, 0])
    assert_same(post, cj.exact(cj.Normal(), [1, 2, 3, 7]))


def test_a_tree_of_summaries_has_no_observations():
    post = cj.exact(cj.Normal(), mean=5, sd=3, n=8)
    with pytest.warns(UserWarning, match="need the rows themselves"):
        assert "log_likelihood" not in post.to_arviz(20, mean=5, sd=3, n=8)


@pytest.mark.slow
def test_the_program_on_summaries_obeys_bayes_rule():
    post = cj.exact(cj.TTest(), **TABLE, by=TABLE.index)
    program = post.model.program(post.read(**TABLE, by=TABLE.index))
    assert bayes_rule(program, post.family, post.log_marginal(), np.random.default_rng(0)).holds


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"mean": 1, "n": 3}, "pass 'sd' too"),
        ({"mean": 1, "sd": 1, "n": 3, "y": [1]}, "'y' cannot come with them"),
        ({"mean": 1, "sd": -1, "n": 3}, "at least 0"),
        ({"mean": 1, "sd": 1, "n": 2.5}, "whole number"),
        ({"mean": 1, "sd": np.nan, "n": 2}, "not be missing"),
        ({"mean": [1, 2], "sd": [1, 1, 1], "n": 3}, "2 rows"),
        ({"mean": [1, 2], "sd": 1, "n": 3}, "two groups, or two parts"),
    ],
)
def test_bad_summaries_are_refused(given, message):
    with pytest.raises(cj.DataError, match=message):
        cj.exact(cj.TTest(), **given)
