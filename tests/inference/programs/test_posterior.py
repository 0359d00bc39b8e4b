import pickle

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpyro import plate, sample
from scipy import integrate, stats

import conjugant as cj
from tests.inference.programs.gallery import GALLERY


def claims(exposure, counts=None):
    rate = sample("rate", dist.Gamma(2.0, 1.0))
    numpyro.deterministic("gap", 1 / rate)
    sample("counts", dist.Poisson(rate * exposure), obs=counts)


def line(x, y=None):
    sigma2 = sample("sigma2", dist.InverseGamma(3.0, 2.0))
    with plate("coefficient", 2):
        w = sample("w", dist.Normal(0.0, 2 * jnp.sqrt(sigma2)))
    sample("y", dist.Normal(w[0] + w[1] * x, jnp.sqrt(sigma2)), obs=y)


EXPOSURE, COUNTS = np.array([1.0, 2.5, 0.5]), np.array([3, 4, 0])
X, Y = np.random.default_rng(1).normal(size=(2, 12))


@pytest.fixture(scope="module")
def post():
    return cj.exact(claims, EXPOSURE, counts=COUNTS)


def test_the_evidence_is_the_integral_of_the_joint(post):
    def joint(rate):
        return stats.gamma.pdf(rate, 2) * stats.poisson.pmf(COUNTS, rate * EXPOSURE).prod()

    assert post.log_evidence() == pytest.approx(np.log(integrate.quad(joint, 0, 50)[0]))


def test_the_estimates_are_the_modes(post):
    assert (post.n, post.map()["rate"], post.mle()["rate"]) == (3, 8 / 5, 7 / 4)


def test_explain_names_the_rule(post):
    assert post.explain() == (
        "rate: its prior is Gamma, and it enters the rate of counts (Poisson). "
        "Its posterior is Gamma(a=9, b=5)."
    )


def test_a_posterior_can_be_shown_plotted_and_pickled(post):
    assert repr(post) == "<Posterior of claims given 3 observations: rate>"
    assert "rate" in post._repr_html_()
    assert post.plot().axes[0].get_xlabel() == "rate"
    assert pickle.loads(pickle.dumps(post)).update(1.0, 2).mean() == {"rate": 11 / 6}


@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array, jnp.asarray, np.float32])
def test_columns_of_any_library_give_the_same_posterior(column):
    assert cj.exact(claims, column(EXPOSURE), column(COUNTS)).mean() == {"rate": 1.8}


def test_a_regression_is_the_built_in_one():
    prior = cj.NormalInverseGamma(mean=0, precision=0.25, shape=3, scale=2)
    ours, theirs = cj.exact(line, X, Y), cj.exact(cj.LinearRegression(prior=prior), X, Y)
    assert list(ours.summary().index) == ["sigma2", "w[0]", "w[1]"]
    for method in ("mean", "sd", "map", "mle"):
        for site, value in getattr(theirs, method)().items():
            assert getattr(ours, method)()[site] == pytest.approx(value)
    assert ours.score(X[:3], Y[3:6]) == pytest.approx(theirs.score(X[:3], Y[3:6]))
    assert ours.predict(X[:3]).quantile(0.1) == pytest.approx(theirs.predict(X[:3]).quantile(0.1))
    assert cj.agreement(ours, theirs.to_arviz())
    assert cj.agreement(theirs, ours.to_arviz())
    assert cj.agreement(ours, cj.exact(line, X, Y + 0.2).to_arviz()).verdict == "disagree"


def test_batches_give_one_fit_and_agree_with_nuts():
    y = Y.copy()
    first = cj.exact(line, X[:5], y[:5])
    y[:5] = 99  # the posterior has its own copy
    both = first.update(X[5:5], y[5:5]).merge(cj.exact(line, X[5:], y[5:]))
    whole = cj.exact(line, X, Y)
    np.testing.assert_allclose(both.summary(), whole.summary())
    assert (both.n, both.log_evidence()) == (12, pytest.approx(whole.log_evidence()))
    report = cj.check(both)
    assert report, report
    assert report.tree.posterior["w"].dims == ("chain", "draw", "coefficient")


def test_a_function_agrees_with_nuts():
    report = cj.check(claims, EXPOSURE, COUNTS)
    assert report, report
    assert report.bayes_rule.error < 1e-10


def test_functions_are_compared_only_on_the_same_data():
    def flat(y):
        sample("y", dist.Normal(sample("mu", dist.Normal())), obs=y)

    sloped = cj.exact(line, X, Y)
    table = cj.compare({"line": sloped, "flat": cj.exact(flat, Y)})
    expected = stats.multivariate_normal(cov=np.eye(12) + 1).logpdf(Y)
    assert table.loc["flat", "log_evidence"] == pytest.approx(expected)
    with pytest.raises(cj.DataError, match="different data"):
        cj.compare({"line": sloped, "flat": cj.exact(flat, X)})


def heads(k, trials=None):
    p = sample("p", dist.Beta(1.0, 1.0))
    sample("k", dist.Bernoulli(p) if trials is None else dist.Binomial(trials, p), obs=k)


def test_a_function_and_a_built_in_model_of_the_same_observations_are_compared():
    def rolls(y):
        sample("y", dist.Categorical(sample("p", dist.Dirichlet(jnp.ones(3)))), obs=y)

    prior = cj.NormalInverseGamma(mean=0, precision=0.25, shape=3, scale=2)
    pairs = [
        (cj.exact(cj.Coin(), [1, 0, 1, 1]), cj.exact(heads, [1, 1]).update([1, 0])),
        (cj.exact(cj.Coin(), [2, 5], trials=[4, 9]), cj.exact(heads, [2, 5], np.r_[4, 9])),
        (cj.exact(cj.Die(1), list("abcc")), cj.exact(rolls, [0, 1, 2, 2])),
        (cj.exact(cj.LinearRegression(prior=prior), X, Y), cj.exact(line, X, Y)),
        (cj.exact(cj.Rate(2, 1), COUNTS, exposure=EXPOSURE), cj.exact(claims, EXPOSURE, COUNTS)),
    ]
    for built_in, function in pairs:
        table = cj.compare({"built-in": built_in, "function": function})
        assert table["bayes_factor"].tolist() == pytest.approx([1, 1])


def test_a_function_and_a_built_in_model_of_other_observations_are_not_compared():
    prior = cj.NormalInverseGamma(mean=0, precision=0.25, shape=3, scale=2)
    x, y = stats.zscore(X), stats.zscore(Y)
    pairs = [
        (cj.exact(cj.Coin(), [1, 0, 1, 1]), cj.exact(heads, [1, 0, 0, 1])),
        (cj.exact(cj.Coin(), 3, trials=4), cj.exact(heads, [1, 0, 1, 1])),
        (cj.exact(cj.Coin(), 3, trials=4), cj.exact(heads, 3, 9)),
        (cj.exact(cj.LinearRegression(prior=prior), x, y), cj.exact(line, y, x)),
    ]
    for built_in, function in pairs:
        with pytest.raises(cj.DataError, match="different"):
            cj.compare({"built-in": built_in, "function": function})


def test_the_evidence_keeps_its_digits_under_a_strong_prior():
    def nearly_fair(y):
        sample("y", dist.Bernoulli(sample("p", dist.Beta(1e8, 1e8))), obs=y)

    assert cj.exact(nearly_fair, 1).log_evidence() == pytest.approx(np.log(0.5), abs=1e-12)


def test_a_score_keeps_its_digits_after_huge_counts():
    post = cj.exact(heads, 5 * 10**11, 10**12)
    assert post.score(1, 1) == pytest.approx(np.log(0.5), abs=1e-12)


def test_latents_that_the_data_leave_open_have_no_mle():
    model, data, _ = GALLERY["coins_by_group"]()
    assert np.isnan(cj.exact(model, *data).mle()["theta"]).tolist() == [False] * 3 + [True]
    with pytest.raises(cj.ImproperPosteriorError, match="do not determine"):
        cj.exact(line, np.ones(12), Y).mle()


def test_the_mle_of_a_covariance_has_the_divisor_n():
    model, (Y,), _ = GALLERY["normal_inverse_wishart"]()
    mle = cj.exact(model, Y).mle()
    np.testing.assert_allclose(mle["cov"], np.cov(Y.T, ddof=0))
    np.testing.assert_allclose(mle["mu"], Y.mean(axis=0))


def test_vague_priors_on_groups_without_data_are_certified():
    def model(group, y):
        with plate("group", 40):
            tau = sample("tau", dist.Gamma(0.001, 0.001))
            mu = sample("mu", dist.Normal(0.0, 100 * tau**-0.5))
            sample("p", dist.Dirichlet(jnp.full(3, 0.001)))
        sample("y", dist.Normal(mu[group], tau[group] ** -0.5), obs=y)

    assert cj.exact(model, [0, 0], [1.0, 2.0]).marginal("tau").a[:2] == pytest.approx([1.001, 1e-3])


def test_a_row_with_no_exposure_changes_nothing(post):
    assert post.update([0.0], [0]).log_evidence() == pytest.approx(post.log_evidence())


def test_huge_counts_are_certified():
    assert cj.exact(claims, [1e9, 3e9], [2 * 10**12, 6 * 10**12]).marginal("rate").a == 8e12 + 2


def test_predictive_draws_have_the_closed_form(post):
    draws = post.sample_predictive(4000, [1.0, 10.0], seed=0)
    expected = stats.nbinom(9, 5 / np.array([6, 15]))
    assert sorted(draws) == ["counts", "gap"]
    assert draws["counts"].mean(axis=0) == pytest.approx(expected.mean(), rel=0.05)
    assert draws["counts"].std(axis=0) == pytest.approx(expected.std(), rel=0.05)
    assert post.predict([1.0, 10.0]).quantile(0.9).tolist() == expected.ppf(0.9).tolist()
    assert post.predict(2.0).plot().axes


def positive():
    return sample("x", dist.Gamma(3.0, 2.0))


def chance():
    return sample("x", dist.Beta(3.0, 2.0))


def vector():
    cov = sample("cov", dist.InverseWishart(4.0, jnp.eye(1)))
    return dist.MultivariateNormal(sample("x", dist.MultivariateNormal(1.0, 2 * cov)) / 2, 3 * cov)


PREDICTED = {
    "Binomial": lambda: dist.Binomial(5, 1 - chance()),
    "Geometric": lambda: dist.Geometric(chance()),
    "NegativeBinomial": lambda: dist.NegativeBinomialProbs(4, chance()),
    "Categorical": lambda: dist.Categorical(sample("x", dist.Dirichlet(jnp.arange(1.0, 5)))),
    "Exponential": lambda: dist.Exponential(3 * positive()),
    "Gamma": lambda: dist.Gamma(2.5, 3 * positive()),
    "InverseGamma": lambda: dist.InverseGamma(2.5, 3 * positive()),
    "Weibull": lambda: dist.Weibull(3 * positive() ** -0.5, 2.0),
    "Normal": lambda: dist.Normal(1.0, 3 * positive() ** -0.5),
    "LogNormal": lambda: dist.LogNormal(2 * sample("x", dist.Normal()) + 1, 0.5),
    "MultivariateNormal": vector,
}


@pytest.mark.parametrize("name", PREDICTED)
def test_the_predictive_density_is_a_ratio_of_evidences(name):
    def model(y=None):
        sample("y", PREDICTED[name](), obs=y)

    post = cj.exact(model, np.array([3]))
    predicted = post.predict().log_prob([2])
    assert predicted == pytest.approx(post.score(np.array([2])), abs=1e-9)


@pytest.mark.parametrize("name", PREDICTED)
def test_the_draws_of_a_predictive_have_its_distribution(name):
    def model(y=None):
        sample("y", PREDICTED[name](), obs=y)

    predicted = cj.exact(model, np.array([3])).predict()
    draws, cuts = predicted.sample(20_000, seed=0), predicted.quantile([0.2, 0.5, 0.8])
    assert draws.shape == (20_000, *predicted.shape)
    for cut in cuts:
        assert np.mean(draws <= cut) == pytest.approx(predicted.cdf(cut), abs=0.015)


def test_the_entries_of_a_predictive_draw_share_one_draw_of_the_latents(post):
    draws = post.predict([10.0, 20.0]).sample(20_000, seed=0)
    assert np.cov(draws.T)[0, 1] == pytest.approx(10 * 20 * 9 / 5**2, rel=0.06)  # rate ~ Γ(9, 5)
    draws = cj.exact(line, X, Y).predict(np.array([1e4, -1e4])).sample(1000, seed=0)
    assert np.corrcoef(draws.T)[0, 1] < -0.999


def test_a_predictive_without_a_closed_form_points_to_draws():
    model, data, _ = GALLERY["polls"]()
    with pytest.raises(cj.NotConjugateError, match="sample_predictive"):
        cj.exact(model, *data).predict(*data)


def test_lists_and_series_keep_their_own_meaning_where_the_function_can_use_them():
    def joined(first, second):
        sample("y", dist.Poisson(positive()), obs=first + second)

    def spread(y):
        sample("y", dist.Normal(sample("x", dist.Normal(0.0, y.std())), 1.0), obs=y)

    assert cj.exact(joined, [1, 2], [3, 4]).marginal("x").b == 6
    assert cj.exact(spread, pd.Series([0.0, 2.0])).prior_marginals()[
        "x"
    ].sd() ** 2 == pytest.approx(2)


def test_series_in_different_orders_are_not_paired_by_position():
    with pytest.raises(cj.DataError, match="argument 2 has the index 2 at position 0"):
        cj.exact(claims, pd.Series([1.0, 2.0, 3.0]), pd.Series([1, 2, 3])[::-1])
