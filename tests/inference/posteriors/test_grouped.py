import numpy as np
import pandas as pd
import pytest
from scipy import stats

import conjugant as cj


def arms(heads, trials):
    return cj.exact(cj.Coin(), heads, trials=trials, by=list("ABCDE"[: len(heads)]))


def test_a_million_trials_an_arm_do_not_hide_the_spike():
    post = arms([30_000, 30_300], 1_000_000)
    assert post.best().loc["B", "p_best"] == pytest.approx(0.892610, abs=5e-7)
    assert post.difference("B", "A").sf(0) == pytest.approx(0.892610, abs=5e-7)
    assert post.lift("B", "A").sf(0) == pytest.approx(0.892610, abs=5e-7)


def test_best_has_a_row_for_each_group_with_its_chance_and_its_loss():
    table = arms([83, 309], [1124, 3746]).best()
    assert (list(table.index), list(table)) == (["A", "B"], ["p_best", "expected_loss"])
    assert list(table.loc["B"]) == pytest.approx([0.816790, 0.000949], abs=5e-7)


def test_minimizing_heads_is_maximizing_tails():
    least = arms([3, 9, 5], [20, 40, 22]).best(minimize=True)
    pd.testing.assert_frame_equal(least, arms([17, 31, 17], [20, 40, 22]).best())


def test_a_declared_group_without_rows_competes_with_its_prior():
    by = pd.Categorical(["old"] * 3, ["old", "new"])
    table = cj.exact(cj.Coin(), [1, 0, 0], by=by).best()
    assert table.loc["new", "p_best"] == pytest.approx(1 - 2 / 5)


def test_normal_means_are_compared_as_their_closed_form_says():
    post = cj.exact(cj.NormalMean(sigma=2), 1e4 + np.array([1, 3, 2, 4, 6]), by=list("aabbb"))
    gap = stats.norm(2, 2 * np.sqrt(1 / 2 + 1 / 3))
    assert post.best().loc["b", "p_best"] == pytest.approx(gap.sf(0), abs=1e-9)
    assert post.best().loc["a", "expected_loss"] == pytest.approx(gap.expect(lb=0), abs=1e-8)
    assert post.difference("b", "a").interval() == pytest.approx(gap.interval(0.95))


def test_one_group_is_the_best_at_no_loss():
    assert arms([3], 10).best().to_numpy().tolist() == [[1, 0]]


def test_tail_probabilities_keep_their_digits():
    post = cj.exact(cj.Coin(), 0, trials=999)  # P(θ > x) = (1 − x)¹⁰⁰⁰
    assert post.marginal("theta").sf(0.25) == pytest.approx(0.75**1000, rel=1e-10, abs=0)
    assert post.marginal("theta").cdf(0.001) == pytest.approx(1 - 0.999**1000)
    assert post.probability(above=0.25) == pytest.approx(0.75**1000, rel=1e-10, abs=0)
    between = post.probability(above=0.25, below=0.251)
    assert between == pytest.approx(0.75**1000 - 0.749**1000, rel=1e-10, abs=0)
    assert post.probability(below=1e-30) == pytest.approx(1e-27, rel=1e-10, abs=0)


def test_groups_label_their_probabilities_and_bayes_factors():
    post = arms([0, 1], 1)
    assert post.probability(above=0.5).to_dict() == pytest.approx({"A": 0.25, "B": 0.75})
    assert post.bayes_factor(0.2).to_dict() == pytest.approx({"A": 0.5 / 0.8, "B": 0.5 / 0.2})


def test_a_normal_mean_has_a_bayes_factor_only_under_a_proper_prior():
    y = [0.5, 1.5, 2.0]
    free = stats.multivariate_normal(np.zeros(3), np.eye(3) + 4).pdf(y)
    post = cj.exact(cj.NormalMean(sigma=1, prior_sd=2), y)
    assert post.bayes_factor(0.3) == pytest.approx(free / stats.norm(0.3).pdf(y).prod())
    with pytest.raises(cj.ImproperPosteriorError, match="prior is improper"):
        cj.exact(cj.NormalMean(sigma=1), y).bayes_factor(0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda post: post.difference("B", "Z"), "baseline is 'Z': it must be one of 'A', 'B'"),
        (lambda post: post.lift(["A"], "B"), r"group is \['A'\]"),
        (lambda post: post.lift("A", "A"), "two different groups"),
        (lambda post: post.probability(above=0.5, below=0.2), "above must be the lesser"),
        (lambda post: post.probability(above=np.nan), "above is nan"),
        (lambda post: cj.exact(post.model, [1, 0]).best(), "fit it with by="),
        (lambda post: cj.exact(post.model, [1, 0]).difference(0, 1), "fit it with by="),
    ],
)
def test_a_comparison_that_makes_no_sense_is_refused(call, message):
    with pytest.raises(cj.DataError, match=message):
        call(arms([1, 2], 5))
