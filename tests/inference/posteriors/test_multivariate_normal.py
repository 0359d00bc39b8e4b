import numpy as np
import pandas as pd
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.checking.bayes_rule import bayes_rule
from conjugant.inference.checking.pseudo_rows import surrogate

COV = np.array([[2.0, 0.9, -0.3], [0.9, 1.0, 0.1], [-0.3, 0.1, 0.5]])
PRIOR = cj.NormalInverseWishart(mean=[1, 0, -1], precision=0.5, df=7, scale=COV)
Y = np.random.default_rng(0).multivariate_normal([1, 2, 3], COV, 20)
MODELS = [cj.MultivariateNormal(prior, cov) for prior in (None, PRIOR) for cov in (None, COV)]


def test_the_reference_posterior_is_the_textbook_one():
    post = cj.exact(cj.MultivariateNormal(), Y)
    mu, scatter = np.array([1.0, 2, 3]), 19 * np.cov(Y.T)
    expected = stats.invwishart.logpdf(COV, 19, scatter)
    expected += stats.multivariate_normal.logpdf(mu, Y.mean(axis=0), COV / 20)
    assert post.log_prob({"mu": mu, "cov": COV}) == pytest.approx(expected)
    assert post.log_prob({"mu": mu, "cov": -COV}) == -np.inf
    np.testing.assert_allclose(post.mle()["cov"], scatter / 20)


def test_one_column_is_the_normal_model():
    wide = cj.NormalInverseWishart(mean=1, precision=2, df=6, scale=4)
    narrow = cj.NormalInverseGamma(mean=1, precision=2, shape=3, scale=2)
    a, b = cj.exact(cj.MultivariateNormal(wide), Y[:, 0]), cj.exact(cj.Normal(narrow), Y[:, 0])
    np.testing.assert_allclose(a.summary(), b.summary())
    assert a.log_evidence() == pytest.approx(b.log_evidence())


@pytest.mark.slow
def test_with_fewer_rows_than_columns_only_a_proper_prior_gives_a_posterior():
    post = cj.exact(cj.MultivariateNormal(), Y[:2])
    assert np.linalg.matrix_rank(post.mle()["cov"]) == 1
    with pytest.raises(cj.ImproperPosteriorError, match="2 rows are too few"):
        post.mean()
    report = cj.check(cj.MultivariateNormal(PRIOR), Y[:2])
    assert report.verdict == "agree", report


@pytest.mark.parametrize("last", [Y[:, 0] - Y[:, 1], Y[:, 0] + 1e6, np.full(20, 0.1)])
def test_a_constant_or_collinear_column_is_named(last):
    frame = pd.DataFrame({"a": Y[:, 0], "b": Y[:, 1], "c": last})
    with pytest.raises(cj.ImproperPosteriorError, match="'c' are constant or collinear"):
        cj.exact(cj.MultivariateNormal(), frame).mean()


def test_a_known_covariance_has_a_gaussian_evidence_and_mean():
    post = cj.exact(cj.MultivariateNormal(PRIOR, COV), Y)
    joint = stats.multivariate_normal(np.tile(PRIOR.mean, 20), np.kron(np.eye(20) + 2, COV))
    assert post.log_evidence() == pytest.approx(joint.logpdf(Y.ravel()))
    np.testing.assert_allclose(post.mean()["mu"], (0.5 * PRIOR.mean + Y.sum(axis=0)) / 20.5)
    np.testing.assert_allclose(post.sd()["mu"], np.sqrt(np.diag(COV) / 20.5))


@pytest.mark.parametrize("model", MODELS)
def test_the_predictive_is_joint_and_is_a_ratio_of_evidences(model):
    post = cj.exact(model, Y[2:])
    new = post.predict()
    np.testing.assert_allclose(new.log_prob(Y[:2]), [post.score(Y[:1]), post.score(Y[1:2])])
    np.testing.assert_allclose(np.cov(new.sample(100_000, seed=0).T), new.cov(), atol=0.06)


@pytest.mark.parametrize("model", MODELS)
def test_a_subset_of_columns_keeps_their_marginal_posterior(model, rng):
    post = cj.exact(model, Y)
    program, target, coverage = surrogate(post, 2, rng)
    assert coverage == "2 of 3 columns"
    np.testing.assert_allclose(target.summary(), post.summary().loc[target.labels()])
    assert bayes_rule(program, target.family, None, rng).holds


def test_the_verdict_sees_a_covariance_whose_entries_are_right_only_one_by_one(rng):
    post = cj.exact(
        cj.MultivariateNormal(cj.NormalInverseWishart(mean=0, df=200, scale=1)), Y[:, :2] * 3
    )
    draws = post.sample(4000, seed=0)
    assert cj.agreement(post, chains(draws)).verdict == "agree"
    draws["cov"][:, 0, 1] = draws["cov"][:, 1, 0] = rng.permutation(draws["cov"][:, 0, 1])
    assert cj.agreement(post, chains(draws)).verdict == "disagree"


def chains(draws):
    return {site: x.reshape(4, -1, *x.shape[1:]) for site, x in draws.items()}


def test_columns_go_by_name():
    frame = pd.DataFrame(Y, columns=list("abc"))
    whole, other = cj.exact(cj.MultivariateNormal(), frame), frame[list("cab")]
    parts = cj.exact(cj.MultivariateNormal(), frame[:9]).update(other[9:])
    pd.testing.assert_frame_equal(parts.summary(), whole.summary())
    np.testing.assert_allclose(whole.predict().log_prob(other), whole.predict().log_prob(Y))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cj.NormalInverseWishart(mean=0, scale=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: cj.MultivariateNormal(PRIOR, np.eye(2)), "no one size"),
        (lambda: cj.exact(cj.MultivariateNormal(PRIOR), Y[:, :2]), r"\(rows, 3\)"),
        (
            lambda: cj.exact(
                cj.MultivariateNormal(cj.NormalInverseWishart(mean=0, df=2, scale=1)), Y
            ),
            "exceed 2",
        ),
        (lambda: cj.exact(cj.MultivariateNormal(), np.zeros((1, 20_000))), "the limit is"),
    ],
)
def test_a_setting_that_cannot_fit_is_refused(call, message):
    with pytest.raises(cj.DataError, match=message):
        call()
