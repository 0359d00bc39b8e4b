import mpmath
import numpy as np
import pytest

from conjugant.inference.distributions.continuous import Beta, InverseGamma
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.special import log_rising


@pytest.fixture(autouse=True)
def digits():
    with mpmath.workdps(40):
        yield


def tail(log_density, x, step):
    """The mass beyond ``x`` in the direction of ``step``, which is about a standard deviation."""
    ends = [mpmath.mpf(x) + k * step for k in (0, 1, 3, 12)]
    peak = log_density(ends[0])
    area = mpmath.quad(
        lambda t: mpmath.exp(log_density(t) - peak), ends, method="gauss-legendre", maxdegree=4
    )
    return float(abs(area) * mpmath.exp(peak))


@pytest.mark.parametrize("a", [1e4, 2e5, 1e8, 1e15])
@pytest.mark.parametrize("z", [-9, -4.6, -3.9, 0.3, 4.6])
def test_gamma_and_inverse_gamma_keep_their_digits_at_a_large_shape(a, z):
    def log_density(t):
        return (a - 1) * mpmath.log(t) - t - mpmath.loggamma(a)

    x = a + z * a**0.5
    gamma, inverse = Gamma(a, 1.0), InverseGamma(a, x)
    tails = (gamma.cdf(x), inverse.sf(1)) if z < 0 else (gamma.sf(x), inverse.cdf(1))
    np.testing.assert_allclose(tails, tail(log_density, x, np.sign(z) * a**0.5), rtol=1e-9)
    expected = float(log_density(mpmath.mpf(x)))
    assert gamma.log_prob(x) == pytest.approx(expected, abs=1e-10)
    assert inverse.log_prob(1) == pytest.approx(expected + np.log(x), abs=1e-10)


@pytest.mark.parametrize(
    ("a", "b"), [(1000, 9090), (9e4, 900), (1e3, 1e15), (2e6, 3e7), (1e11, 1e11), (5e14, 5e14)]
)
@pytest.mark.parametrize("z", [-7, 0.01, 5])
def test_a_beta_keeps_its_digits_at_large_shapes(a, b, z):
    log_beta = mpmath.loggamma(a) + mpmath.loggamma(b) - mpmath.loggamma(a + b)

    def log_density(t):
        return (a - 1) * mpmath.log(t) + (b - 1) * mpmath.log1p(-t) - log_beta

    beta = Beta(float(a), float(b))
    x = beta.mean() + z * beta.sd()
    expected = tail(log_density, x, np.sign(z) * beta.sd())
    np.testing.assert_allclose(beta.cdf(x) if z < 0 else beta.sf(x), expected, rtol=1e-7)
    assert beta.log_prob(x) == pytest.approx(float(log_density(mpmath.mpf(x))), abs=1e-7)


@pytest.mark.parametrize("a", [0.5, 999, 1000, 1e15])
@pytest.mark.parametrize("n", [0.5, 3, 1e9])
def test_a_rising_factorial_keeps_its_digits(a, n):
    expected = mpmath.loggamma(mpmath.mpf(a) + n) - mpmath.loggamma(a)
    assert log_rising(a, n) == pytest.approx(float(expected), rel=1e-12)
