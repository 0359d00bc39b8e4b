import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import conjugant as cj

PUMPS = cj.exact(cj.Rate(), [5, 1, 14, 3], exposure=[94, 16, 126, 5], by=list("bbaa"))
A, B = stats.gamma(17.5, scale=1 / 131), stats.gamma(6.5, scale=1 / 110)


def test_the_default_interval_is_jeffreys_interval():
    """Which is χ² with 2k + 1 degrees of freedom, over twice the exposure."""
    low, high = cj.exact(cj.Rate(), 7, exposure=3.5).marginal("rate").interval()
    np.testing.assert_allclose([low, high], stats.chi2.ppf([0.025, 0.975], 15) / 7)


def test_the_unit_of_exposure_only_rescales_the_rate():
    hours = cj.exact(cj.Rate(), [5, 1, 14, 3], exposure=[94e3, 16e3, 126e3, 5e3], by=list("bbaa"))
    np.testing.assert_allclose(hours.summary() * 1000, PUMPS.summary())


def test_groups_are_compared_as_quadrature_compares_them():
    ahead = integrate.quad(lambda x: A.pdf(x) * B.cdf(x), 0, 2)[0]
    assert PUMPS.best().loc["a", "p_best"] == pytest.approx(ahead, abs=1e-8)
    assert PUMPS.difference("a", "b").sf(0) == pytest.approx(ahead, abs=1e-8)
    ratio = stats.f(35, 13, scale=A.mean() / B.mean())
    np.testing.assert_allclose(
        PUMPS.lift("a", "b").interval(), np.subtract(ratio.interval(0.95), 1)
    )


def test_the_predictive_is_negative_binomial():
    expected = stats.nbinom([17.5, 6.5], [131 / 141, 110 / 150])
    np.testing.assert_allclose(PUMPS.predict([10, 40]).log_prob([2, 3]), expected.logpmf([2, 3]))
    assert cj.exact(cj.Rate(), 3).predict(0).cdf(0) == 1


def test_draws_for_several_exposures_share_one_rate():
    draws = cj.exact(cj.Rate(), 2).predict([1000, 1000]).sample(2000, seed=0)
    assert np.corrcoef(draws.T)[0, 1] > 0.99


def test_the_bayes_factor_is_the_evidence_over_the_likelihood_at_the_null():
    post = cj.exact(cj.Rate(2, 3), 7, exposure=2)
    expected = stats.nbinom.pmf(7, 2, 3 / 5) / stats.poisson.pmf(7, 2 * 1.5)
    assert post.bayes_factor(1.5) == pytest.approx(expected)
    with pytest.raises(cj.ImproperPosteriorError, match="beta above 0"):
        PUMPS.bayes_factor(1.5)


@pytest.mark.parametrize(
    ("counts", "exposure", "words"),
    [
        ([1, -2], [1, 1], r"counts\[1\]"),
        ([1, 2.5], [1, 1], r"counts\[1\]"),
        ([1, 2], [1, 0], r"counts\[1\].*exposure is 0"),
        ([1, 2], [1, None], r"exposure\[1\]"),
        (pd.Series([1, 2]), [1, -1], r"exposure\[1\]"),
    ],
)
def test_a_bad_row_is_named(counts, exposure, words):
    with pytest.raises(cj.DataError, match=words):
        cj.exact(cj.Rate(), counts, exposure=exposure)


def test_a_group_with_no_exposure_is_named():
    post = cj.exact(cj.Rate(), [1, 0], exposure=[1, 0], by=["a", "b"])
    with pytest.raises(cj.ImproperPosteriorError, match="no exposure in group 'b'"):
        post.summary()
