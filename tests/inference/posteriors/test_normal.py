import json

import numpy as np
import pytest
from scipy import stats

import conjugant as cj

NIST = "NumAcc1 NumAcc2 NumAcc3 NumAcc4 Lew Lottery Mavro Michelso PiDigits"


@pytest.mark.parametrize("name", NIST.split())
def test_nist_means_and_deviations_have_eight_digits(reference, name):
    certified = json.loads((reference / "nist/certified.json").read_text())["univariate"][name]
    y = np.loadtxt(reference / "nist" / certified["file"], skiprows=1)
    mle = cj.exact(cj.Normal(), y).mle()
    sd = np.sqrt(mle["sigma2"] * len(y) / (len(y) - 1))
    assert mle["mu"] == pytest.approx(float(certified["mean"]), rel=1e-8, abs=0)
    assert sd == pytest.approx(float(certified["sd"]), rel=1e-8, abs=0)


def test_newcombs_speed_of_light(textbook):
    given, matches = textbook["newcomb"]
    post = cj.exact(cj.Normal(), given["y"])
    mean, low = post.mean()["mu"], post.quantile(0.025)["mu"]
    matches(sample_mean=mean, t_multiplier=(mean - low) / stats.sem(given["y"]), mu_q025=low)


def test_hoffs_midge_wings(textbook):
    given, matches = textbook["midge_unknown_variance"]
    a = given["nu0"] / 2
    prior = cj.NormalInverseGamma(
        mean=given["mu0"], precision=given["kappa0"], shape=a, scale=a * given["sigma0_sq"]
    )
    post = cj.exact(cj.Normal(prior), given["y"])
    mu, sigma2 = post.marginal("mu"), post.marginal("sigma2")
    typical = sigma2.b / sigma2.a
    matches(mu_n=mu.mean(), sigma_n_sq=typical, kappa_n=typical / mu.scale**2, nu_n=mu.df)


def test_the_default_gives_the_classical_intervals_and_the_mle_divides_by_n(rng):
    y = rng.normal(5, 2, size=9)
    post = cj.exact(cj.Normal(), y)
    expected = [
        stats.t.interval(0.95, 8, y.mean(), stats.sem(y)),
        9 * y.var() / stats.chi2.ppf([0.975, 0.025], 8),
    ]
    np.testing.assert_allclose(post.summary()[["low", "high"]], expected)
    new = stats.t(8, y.mean(), y.std(ddof=1) * np.sqrt(10 / 9))
    assert post.score([7.0]) == pytest.approx(new.logpdf(7))
    assert post.predict().interval(0.9) == pytest.approx(new.interval(0.9))
    assert post.mle() == pytest.approx({"mu": y.mean(), "sigma2": y.var()})


@pytest.mark.parametrize("by", [None, ["a"] * 3])
def test_an_offset_leaves_the_variance_alone(by):
    post = cj.exact(cj.Normal(), 1e8 + np.array([1, 2, 3]), by=by)
    assert post.quantile(0.5)["sigma2"] == pytest.approx(stats.invgamma.median(1), rel=1e-12)


def test_a_group_of_one_is_named():
    with pytest.raises(cj.ImproperPosteriorError, match="group 'b'"):
        cj.exact(cj.Normal(), [1, 2, 3], by=["a", "b", "a"]).mean()


def test_a_prior_of_another_model_is_refused():
    with pytest.raises(cj.DataError, match="NormalInverseGamma"):
        cj.Normal(cj.NormalInverseWishart(mean=0, scale=1))
