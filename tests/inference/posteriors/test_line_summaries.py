import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, stats

import conjugant as cj
from tests.cases.regression import PRIOR, data

X, y = data(np.random.default_rng(0), 14)


def test_the_covariance_is_statsmodels_times_that_of_a_student_t():
    cov = cj.exact(cj.LinearRegression(), X, y).cov()
    np.testing.assert_allclose(
        cov, sm.OLS(y, sm.add_constant(X)).fit().cov_params() * 11 / 9, 1e-10
    )
    assert list(cov.index) == list(cov.columns) == ["intercept", "x0", "x1"]


@pytest.mark.parametrize("prior", [cj.Ridge(), cj.GPrior(), PRIOR])
def test_the_covariance_gives_the_variance_of_any_contrast(prior):
    post, c = cj.exact(cj.LinearRegression(prior=prior), X, y), np.array([1, -2, 0.5])
    sd = post.contrast(dict(zip(post.coefficients, c, strict=True))).sd()
    assert c @ post.cov() @ c == pytest.approx(sd**2, rel=1e-9)


def test_a_covariance_that_does_not_exist_is_not_finite():
    assert not np.isfinite(cj.exact(cj.LinearRegression(), X[:5], y[:5]).cov()).any(axis=None)


@pytest.mark.parametrize(("n", "p", "slope"), [(8, 1, 0.1), (30, 3, 1), (10**5, 2, 1), (500, 1, 0)])
def test_r2_is_a_noncentral_chi_square_mixed_over_the_noise(n, p, slope):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, p))
    y = slope * X.sum(axis=1) + rng.normal(size=n)
    fit, r2 = sm.OLS(y, sm.add_constant(X)).fit(), cj.exact(cj.LinearRegression(), X, y).r2()
    chi2 = stats.chi2(fit.df_resid)
    u = np.linspace(*np.log(chi2.ppf([1e-14, 1 - 1e-14])), 2001)
    for q, x in zip([0.025, 0.5, 0.975], r2.quantile([0.025, 0.5, 0.975]), strict=True):
        given = stats.ncx2.cdf((n - 1) * x / (1 - x), p, fit.ess / fit.ssr * np.exp(u))
        below = integrate.trapezoid(given * chi2.pdf(np.exp(u)) * np.exp(u), u)
        assert below == pytest.approx(q, abs=1e-8)


@pytest.mark.parametrize(
    "settings",
    [
        {"prior": cj.Ridge()},
        {"prior": cj.GPrior(), "intercept": False},
        {"prior": PRIOR, "sigma": 1.5},
    ],
)
def test_r2_is_that_of_the_exact_draws(settings):
    post = cj.exact(cj.LinearRegression(**settings), X, y)
    draws, r2 = post.sample(40_000, seed=0), post.r2()
    line = draws["w"][:, -2:] @ X.T
    variance = line.var(axis=1, ddof=1) if post.intercept else np.mean(line**2, axis=1)
    for each in variance / (variance + draws.get("sigma2", 1.5**2)), r2.sample(40_000, seed=1):
        quartiles = np.quantile(each, [0.25, 0.5, 0.75])
        np.testing.assert_allclose(r2.cdf(quartiles), [0.25, 0.5, 0.75], atol=0.01)
        np.testing.assert_allclose([r2.mean(), r2.sd()], [each.mean(), each.std()], atol=0.004)
    slope = np.diff(r2.cdf([0.4, 0.4001]))[0] / 0.0001
    assert np.exp(r2.log_prob(0.40005)) == pytest.approx(slope, rel=1e-4)


def test_r2_needs_a_slope():
    with pytest.raises(cj.DataError, match="add a column"):
        cj.exact(cj.LinearRegression("y ~ 1"), {"y": y}).r2()
