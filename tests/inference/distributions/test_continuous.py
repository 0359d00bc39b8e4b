import mpmath
import numpy as np
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.distributions.continuous import Beta, InverseGamma, Normal, StudentT

Q = np.array([1e-9, 0.025, 0.5, 0.9])
TABLE = [
    (Normal(1.0, 2.0), stats.norm(1, 2)),
    (StudentT(7.0, -1.0, 0.5), stats.t(7, -1, 0.5)),
    (StudentT(1.5, 0.0, 3.0), stats.t(1.5, 0, 3)),
    (Beta(2.0, 5.0), stats.beta(2, 5)),
    (Beta(0.5, 0.5), stats.beta(0.5, 0.5)),
    (InverseGamma(4.0, 3.0), stats.invgamma(4, scale=3)),
    (InverseGamma(1.5, 2.0), stats.invgamma(1.5, scale=2)),
]


@pytest.mark.parametrize(("ours", "theirs"), TABLE)
def test_every_method_matches_scipy(ours, theirs):
    x = np.append(theirs.ppf(Q), [-50, 50])
    np.testing.assert_allclose(ours.quantile([0, *Q, 1]), theirs.ppf([0, *Q, 1]), 1e-7, 1e-15)
    np.testing.assert_allclose(ours.cdf(x), theirs.cdf(x), rtol=1e-9)
    np.testing.assert_allclose(ours.sf(x), theirs.sf(x), rtol=1e-7)
    np.testing.assert_allclose(ours.log_prob(x), theirs.logpdf(x), rtol=1e-10)
    np.testing.assert_allclose([ours.mean(), ours.sd()], [theirs.mean(), theirs.std()])
    draws = ours.sample(2000, seed=0)
    assert stats.kstest(draws, theirs.cdf).pvalue > 1e-4
    np.testing.assert_allclose(ours.scores(draws), stats.norm.ppf(theirs.cdf(draws)), atol=1e-7)


@pytest.mark.parametrize(
    ("distribution", "mean", "sd"),
    [
        (StudentT(1.0, 0.0, 1.0), np.nan, np.nan),
        (StudentT(2.0, 3.0, 1.0), 3, np.inf),
        (StudentT(1.0, 3.0, 0.0), 3, 0),
        (InverseGamma(1.0, 1.0), np.inf, np.inf),
        (InverseGamma(2.0, 1.0), 1, np.inf),
        (InverseGamma(0.5, 0.0), 0, 0),
    ],
)
def test_a_moment_that_does_not_exist_is_inf_or_nan(distribution, mean, sd):
    np.testing.assert_array_equal([distribution.mean(), distribution.sd()], [mean, sd])


@pytest.mark.parametrize(
    ("distribution", "x", "expected"),
    [
        (Beta(1.0, 3.0), 0, np.log(3)),
        (Beta(3.0, 1.0), 1, np.log(3)),
        (Beta(2.0, 2.0), 0, -np.inf),
        (Beta(0.5, 2.0), 0, np.inf),
        (InverseGamma(2.0, 1.0), 0, -np.inf),
    ],
)
def test_a_density_at_a_boundary_is_its_limit(distribution, x, expected):
    assert distribution.log_prob(x) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("point_mass", "at"), [(StudentT(3.0, 2.0, 0.0), 2), (InverseGamma(3.0, 0.0), 0)]
)
def test_a_point_mass_steps_at_its_point(point_mass, at):
    x = [at - 1, at, at + 1]
    np.testing.assert_array_equal(point_mass.cdf(x), [0, 1, 1])
    np.testing.assert_array_equal(point_mass.sf(x), [1, 0, 0])


def test_large_parameters_keep_their_digits():
    assert Beta(3_000_001, 7_000_001).sd() == pytest.approx(1.44914e-4, rel=1e-5)
    with mpmath.workdps(40):
        df = mpmath.mpf(10) ** 9
        top = mpmath.loggamma((df + 1) / 2) - mpmath.loggamma(df / 2)
        expected = top - mpmath.log(df * mpmath.pi) / 2 - (df + 1) / 2 * mpmath.log1p(4 / df)
    assert StudentT(1e9, 0.0, 1.0).log_prob(2) == pytest.approx(float(expected), rel=1e-12)


def test_the_interval_at_999_heads_is_right():
    """SciPy's inverse is far out where a shape is exactly 1000."""
    interval = cj.exact(cj.Coin(), 999, trials=10_088).marginal("theta").interval()
    assert interval == pytest.approx((0.0933537, 0.1050128), abs=1e-7)
