import numpy as np
import pandas as pd
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.checking.pseudo_rows import surrogate

ROLLS = list("aabbbbca")


def test_the_posterior_adds_counts_to_the_prior():
    post = cj.exact(cj.Die(2, list("abcd")), ROLLS)
    theirs = stats.dirichlet([5, 6, 3, 2])
    np.testing.assert_allclose(post.mean()["theta"], theirs.mean())
    np.testing.assert_allclose(post.sd()["theta"] ** 2, theirs.var())
    np.testing.assert_allclose(post.map()["theta"], np.array([4, 5, 2, 1]) / 12)
    np.testing.assert_allclose(post.mle()["theta"], np.array([3, 4, 1, 0]) / 8)
    theta = [0.1, 0.2, 0.3, 0.4]
    assert post.log_prob({"theta": theta}) == pytest.approx(theirs.logpdf(theta))
    assert post.predict().log_prob("d") == pytest.approx(np.log(2 / 16))
    assert post.score(["d", "d"]) == pytest.approx(np.log(2 / 16 * 3 / 17))


def test_faces_and_groups_grow_with_the_data():
    grown = cj.exact(cj.Die(), [], by=[]).update(["c"], by=[2]).update(["a", "b"], by=[1, 2])
    assert grown.summary().equals(cj.exact(cj.Die(), list("cab"), by=[2, 1, 2]).summary())


def test_a_die_without_faces_says_so():
    with pytest.raises(cj.ImproperPosteriorError, match="pass faces="):
        cj.exact(cj.Die(), []).mean()


def test_a_face_is_a_coin_against_the_others():
    by = list("xxxxyyyy")
    post = cj.exact(cj.Die({"a": 1, "b": 2, "c": 3}), ROLLS, by=by)
    coin = cj.exact(cj.Coin(2, 4), np.equal(ROLLS, "b"), by=by)
    pd.testing.assert_frame_equal(post.best("b"), coin.best())
    assert post.face("b").summary().equals(coin.summary())
    with pytest.raises(cj.DataError, match="face is None: it must be one of 'a', 'b', 'c'"):
        post.best()
    with pytest.raises(cj.DataError, match=r"post.face\(label\)"):
        post.difference("x", "y")


def test_the_bayes_factor_against_a_fair_die_is_a_ratio_of_likelihoods():
    post, counts, null = cj.exact(cj.Die(), ROLLS), [3, 4, 1], [0.5, 0.3, 0.2]
    free = stats.dirichlet_multinomial.pmf(counts, np.ones(3), 8)
    expected = free / stats.multinomial.pmf(counts, 8, null)
    assert post.bayes_factor(null) == pytest.approx(expected)
    assert post.bayes_factor({"c": 0.2, "a": 0.5, "b": 0.3}) == pytest.approx(expected)
    with pytest.raises(cj.DataError, match="3 chances that sum to one"):
        post.bayes_factor([0.5, 0.5, 0.5])


def test_nuts_checks_a_wide_die_with_most_faces_lumped(rng):
    model, rolls = cj.Die(faces=range(5000)), np.minimum(rng.zipf(1.3, 1000), 4999)
    report = cj.check(model, rolls, max_parameters=8, draws=1000)
    assert report.verdict == "agree", report
    assert report.coverage.startswith("7 of 5,000 faces")
    lumped, whole = report.target.summary(), report.posterior.summary()
    assert "theta[1]" in lumped.index
    pd.testing.assert_frame_equal(lumped.iloc[:-1], whole.loc[lumped.index[:-1]])
    assert lumped["mean"].sum() == pytest.approx(1)


def test_many_groups_of_wide_dice_are_cut_both_ways(rng):
    post = cj.exact(cj.Die(), rng.integers(50, size=2000), by=rng.integers(30, size=2000))
    _, target, coverage = surrogate(post, 20, rng)
    assert target.shapes == {"theta": (2, 10)}
    assert "2 of 30 groups" in coverage
    kept = target.summary().filter(regex=r"\d\]", axis=0)
    pd.testing.assert_frame_equal(kept, post.summary().loc[kept.index])


def test_another_prior_may_name_the_faces_that_the_fit_found():
    post = cj.exact(cj.Die(), list("abb")).with_prior(cj.Die({"b": 5, "a": 2}))
    np.testing.assert_allclose(post.mean()["theta"], [3 / 10, 7 / 10])
    np.testing.assert_allclose(post.update(["a"]).mean()["theta"], [4 / 11, 7 / 11])
    np.testing.assert_allclose(post.with_prior(cj.Die(2)).mean()["theta"], [3 / 7, 4 / 7])
    with pytest.raises(cj.DataError, match="this fit has 'a', 'b'"):
        post.with_prior(cj.Die({"a": 1, "c": 1}))
