import numpy as np
import pytest
from scipy import integrate, stats

from conjugant.inference.distributions.covariance import InverseWishartEntries

Q = np.array([0.001, 0.025, 0.5, 0.9])


def pair(df, rho):
    return InverseWishartEntries(df, np.array([[4, 6 * rho], [6 * rho, 9]]))


def test_the_variance_off_the_diagonal():
    assert InverseWishartEntries(8, np.eye(2)).sd()[0, 1] ** 2 == pytest.approx(1 / 90)


def test_moments_that_do_not_exist_are_inf_or_nan():
    np.testing.assert_array_equal(pair(3, 0.5).mean(), [[np.inf, np.nan], [np.nan, np.inf]])
    assert np.isinf(pair(5, 0.5).sd()).all()


def test_quantiles_match_scipys_draws():
    scale = np.array([[2.0, 1.3, -0.3], [1.3, 1.0, 0.0], [-0.3, 0.0, 0.5]])
    draws = stats.invwishart.rvs(6, scale, size=40_000, random_state=0)
    below = (draws[:, None] < InverseWishartEntries(6, scale).quantile(Q)).mean(axis=0)
    assert np.abs((below.T - Q) / np.sqrt(Q * (1 - Q) / 40_000)).max() < 4.5


@pytest.mark.parametrize("df", [2, 5, 300])
@pytest.mark.parametrize("rho", [0, 0.55, -0.6, 0.99])
def test_quantiles_and_densities_match_simpsons_rule_on_a_fine_grid(df, rho):
    entry = pair(df, rho).entry(0, 1)
    x, slope = entry.quantile(Q), stats.t(df, rho, np.sqrt((1 - rho**2) / df))
    low, high = np.log(stats.chi2.ppf([1e-13, 1 - 1e-13], df - 1))
    log_g = np.linspace(low, high, 20_001)[:, None]
    g = np.exp(log_g)
    weight = g * stats.chi2.pdf(g, df - 1)
    cdf = integrate.simpson(weight * slope.cdf(x * g / 6), x=log_g[:, 0], axis=0)
    pdf = integrate.simpson(weight * slope.pdf(x * g / 6) * g / 6, x=log_g[:, 0], axis=0)
    np.testing.assert_allclose(cdf, Q, rtol=1e-6)
    np.testing.assert_allclose(np.exp(entry.log_prob(x)), pdf, rtol=1e-5)
    np.testing.assert_allclose(entry.sf(x), 1 - Q, rtol=1e-6)


def test_the_interpolated_quantiles_of_a_large_matrix_keep_six_digits(rng):
    entries = InverseWishartEntries(40, np.cov(rng.normal(size=(30, 35)) + rng.normal(size=35)))
    np.testing.assert_allclose(entries.cdf(entries.quantile(0.025)), 0.025, rtol=1e-6)
