import mpmath
import numpy as np
import pytest
from scipy import stats

from conjugant.inference.distributions.continuous import Beta, InverseGamma, StudentT
from conjugant.inference.distributions.repeats import gammaln
from conjugant.inference.distributions.special import log_beta


def test_quantiles_of_a_large_table_equal_scipys(rng):
    a, b = 0.5 + rng.integers(9, size=(40, 50)), 1.0 + rng.integers(30, size=50)
    q = np.array([[0.01, 0.5], [0.9, 0.999]])
    for ours, theirs in [
        (Beta(a, b), stats.beta(a, b)),
        (InverseGamma(a, b), stats.invgamma(a, scale=b)),
        (StudentT(a, 1.0, b), stats.t(a, 1, b)),
    ]:
        np.testing.assert_allclose(ours.quantile(q), theirs.ppf(q[..., None, None]), rtol=1e-9)
        np.testing.assert_allclose(ours.quantile(0.3), theirs.ppf(0.3), rtol=1e-9)


@pytest.mark.parametrize("stray", [0, 0.25])
@pytest.mark.parametrize("alpha", [1e-9, 0.1, 1, 5000])
def test_log_gamma_is_right_with_and_without_a_table(stray, alpha):
    x = alpha + np.arange(2000) % 97
    x[7] += stray
    expected = [float(mpmath.loggamma(value)) for value in x[:97]]
    np.testing.assert_allclose(gammaln(x)[:97], expected, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("large", [0, 1e13])
def test_log_beta_keeps_its_digits_beside_a_large_count(large):
    a, b = 0.5 + np.arange(2000) % 31, large + 1.0 + np.arange(2000) % 7
    with mpmath.workdps(40):
        expected = [float(mpmath.log(mpmath.beta(*pair))) for pair in zip(a[:40], b, strict=False)]
    np.testing.assert_allclose(log_beta(a, b)[:40], expected, rtol=1e-12, atol=1e-13)
