"""The default priors give answers that hold up, which no agreement with NUTS can show."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import conjugant as cj

RIDGE = cj.LinearRegression(prior=cj.Ridge())


def test_ridge_intervals_cover_a_modest_difference_between_two_groups(rng):
    x = np.repeat([0.0, 1.0], 50)
    slopes = [cj.exact(RIDGE, x, 0.3 * x + rng.normal(size=100)).marginal("w") for _ in range(300)]
    covered = [0.025 < slope.cdf(0.3)[1] < 0.975 for slope in slopes]
    assert np.mean(covered) > 0.91  # three standard errors below 95%
    assert min(slope.sd()[1] for slope in slopes) > 0.1  # least squares gives 0.2


def test_ridge_leaves_room_for_noise_when_columns_outnumber_rows(rng):
    covered = []
    for _ in range(20):
        X = rng.normal(size=(50, 200))
        y = X @ rng.normal(size=200) / np.sqrt(200) + rng.normal(size=50)
        sigma2 = cj.exact(RIDGE, X, y).marginal("sigma2")
        assert sigma2.quantile(0.5) > 0.1
        covered.append(0.025 < sigma2.cdf(1) < 0.975)
    assert sum(covered) >= 16


def test_the_g_prior_finds_the_curve_in_the_weights_of_women():
    """R's `women`. The figure is that of R's BayesFactor, with scale 1."""
    weight = [115, 117, 120, 123, 126, 129, 132, 135, 139, 142, 146, 150, 154, 159, 164]
    women = pd.DataFrame({"height": np.arange(58, 73), "weight": weight})
    line, curve = (
        cj.exact(cj.LinearRegression(formula, prior=cj.GPrior()), women).log_evidence()
        for formula in ("weight ~ height", "weight ~ height + I(height**2)")
    )
    assert np.exp(curve - line) == pytest.approx(220_549, rel=1e-5)


def test_the_g_prior_does_not_inflate_the_noise_of_a_smooth_series():
    gdp = np.log(sm.datasets.macrodata.load_pandas().data["realgdp"].to_numpy())
    shrunk, plain = (cj.exact(cj.AutoRegression(2, prior=p), gdp) for p in (cj.GPrior(), None))
    assert shrunk.forecast().sd()[0] == pytest.approx(0.0084, abs=1e-4)  # 0.0082 is the noise alone
    np.testing.assert_allclose(shrunk.forecast(8).sd(), plain.forecast(8).sd(), rtol=0.02)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (cj.NormalInverseGamma, "mean"),
        (cj.NormalInverseWishart, "mean"),
        (lambda: cj.Normal(cj.NormalInverseGamma(mean=0)), "scale"),
        (lambda: cj.LinearRegression(prior=cj.NormalInverseGamma(mean=0, precision=1)), "scale"),
        (lambda: cj.AutoRegression(1, prior=cj.NormalInverseGamma(mean=0, precision=1)), "scale"),
        (lambda: cj.NaiveBayes("gaussian", prior=cj.NormalInverseGamma(mean=0)), "scale"),
        (lambda: cj.MultivariateNormal(cj.NormalInverseWishart(mean=0)), "scale"),
        (lambda: cj.LinearRegression(prior=cj.NormalInverseGamma(mean=0, scale=1)), "precision"),
    ],
)
def test_numbers_in_the_units_of_the_data_have_no_default(make, name):
    with pytest.raises(cj.DataError, match=f"needs {name}=.*free of units"):
        make()


def test_known_noise_needs_no_scale():
    model = cj.LinearRegression(prior=cj.NormalInverseGamma(mean=0, precision=2), sigma=1)
    assert cj.exact(model, np.zeros((2, 0)), [3, 5]).mean()["w"] == pytest.approx(2)
    model = cj.MultivariateNormal(cj.NormalInverseWishart(mean=0, precision=2), cov=1)
    assert cj.exact(model, [[3], [5]]).mean()["mu"] == pytest.approx(2)


def test_the_prior_that_errors_recommend_is_free_of_units_and_works(rng):
    X, y = rng.normal(size=(3, 5)), rng.normal(size=3)
    for post, ask in [
        (cj.exact(cj.LinearRegression(), X, y), "mean"),
        (cj.exact(cj.LinearRegression(), X[:, 0], y), "log_evidence"),
    ]:
        with pytest.raises(
            cj.ImproperPosteriorError, match=r"cj.Ridge\(\), which is free of units"
        ):
            getattr(post, ask)()
        assert np.isfinite(post.with_prior(cj.Ridge()).log_evidence())


def test_a_fixed_g_has_no_scale():
    with pytest.raises(cj.DataError, match="g or scale"):
        cj.GPrior(5, scale=2)


def test_another_prior_gives_what_a_new_fit_gives(rng):
    X, y = rng.normal(size=(20, 2)), rng.normal(size=20)
    post = cj.exact(RIDGE, X, y)
    for prior in None, cj.GPrior(), cj.Ridge(2):
        refit = cj.exact(cj.LinearRegression(prior=prior), X, y)
        assert post.with_prior(prior).summary().equals(refit.summary())
    assert post.model == RIDGE
    with pytest.raises(cj.DataError, match="in 'intercept'"):
        post.with_prior(cj.LinearRegression(intercept=False))
    with pytest.raises(cj.DataError, match=r"must be a cj.Coin.*'alpha', 'beta'"):
        cj.exact(cj.Coin(), [1, 0]).with_prior(cj.Ridge())


@pytest.mark.parametrize("g", [None, 4])
def test_a_g_prior_refuses_collinear_columns_even_with_no_flat_part(g):
    model = cj.LinearRegression(intercept=False, prior=cj.GPrior(g), sigma=1)
    with pytest.raises(cj.ImproperPosteriorError, match="collinear"):
        cj.exact(model, [[1, 2], [2, 4], [3, 6]], [1, 3, 2]).mean()
