import numpy as np
import pytest
from scipy import integrate, special, stats

from conjugant.inference.distributions.continuous import Beta, Normal, StudentT
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.groups.contrast import Lift, difference

UNIFORM = Beta(1.0, 1.0)


def test_the_difference_of_uniforms_is_triangular():
    ours, theirs = difference(UNIFORM, UNIFORM), stats.triang(0.5, -1, 2)
    d, q = [-2, -1, -0.7, 0, 0.2, 0.999, 1, 3], [0, 1e-6, 0.3, 0.5, 0.975, 1]
    np.testing.assert_allclose(ours.cdf(d), theirs.cdf(d), atol=1e-9)
    np.testing.assert_allclose(ours.sf(d), theirs.sf(d), atol=1e-9)
    np.testing.assert_allclose(np.exp(ours.log_prob(d)), theirs.pdf(d), atol=1e-9)
    np.testing.assert_allclose(ours.quantile(q), theirs.ppf(q), atol=1e-9)
    assert (ours.mean(), ours.sd()) == pytest.approx((0, theirs.std()))


def test_the_ratio_of_uniforms_has_its_known_law_and_no_mean():
    lift = Lift(UNIFORM, UNIFORM)
    np.testing.assert_allclose(lift.cdf([-1, -0.5, 0, 3]), [0, 1 / 4, 1 / 2, 7 / 8], atol=1e-9)
    np.testing.assert_allclose(np.exp(lift.log_prob([-0.5, 3])), [1 / 2, 1 / 32], atol=1e-9)
    assert lift.quantile(0.999) == pytest.approx(499)
    assert (lift.mean(), lift.sd()) == (np.inf, np.inf)


def test_the_ratio_of_rare_rates_is_beta_prime():
    lift, ratio = Lift(Beta(7.0, 1e12), Beta(5.0, 1e12)), stats.betaprime(7, 5, loc=-1)
    assert lift.interval() == pytest.approx(ratio.interval(0.95), rel=1e-8)
    assert (lift.mean(), lift.sd()) == pytest.approx((ratio.mean(), ratio.std()))
    assert lift.mode() == pytest.approx(6 / 6 - 1, abs=1e-6)


def test_infinite_densities_at_a_boundary_do_no_harm():
    x, y = stats.beta(0.5, 20.5), stats.beta(0.5, 10.5)
    expected = integrate.quad(lambda u: y.cdf(x.ppf(u) + 0.01), 0, 1)[0]
    ours = difference(Beta(0.5, 20.5), Beta(0.5, 10.5))
    assert ours.sf(-0.01) == pytest.approx(expected, abs=1e-7)


def test_a_spike_less_a_uniform_is_uniform():
    for sign, pair in ((1, (Beta(3e11, 7e11), UNIFORM)), (-1, (UNIFORM, Beta(3e11, 7e11)))):
        ends = sorted(sign * np.array([-0.675, 0.275]))
        assert difference(*pair).interval() == pytest.approx(ends, abs=1e-9)


def test_a_far_tail_keeps_its_digits():
    """For Beta(1, n) and Beta(n, 1), P(first > second) = n B(n, n + 1) = 1 / C(2n, n)."""
    tail = difference(Beta(1.0, 50.0), Beta(50.0, 1.0)).sf(0)
    assert tail == pytest.approx(1 / 100891344545564193334812497256, rel=1e-6, abs=0)


def test_the_difference_of_cauchys_is_cauchy_at_any_offset():
    ours = difference(StudentT(1.0, 1e8 + 1, 2.0), StudentT(1.0, 1e8, 1.0))
    assert ours.interval() == pytest.approx(stats.cauchy(1, 3).interval(0.95), rel=1e-7)
    assert ours.log_prob(4) == pytest.approx(stats.cauchy(1, 3).logpdf(4))
    assert np.isnan(ours.mean())


def test_the_ratio_of_centred_normals_is_cauchy():
    lift, ratio = Lift(Normal(0.0, 3.0), Normal(0.0, 1.5)), stats.cauchy(-1, 2)
    d = [-30, -1, 0, 5]
    np.testing.assert_allclose(lift.cdf(d), ratio.cdf(d), atol=1e-9)
    np.testing.assert_allclose(lift.log_prob(d), ratio.logpdf(d), atol=1e-8)
    assert lift.interval() == pytest.approx(ratio.interval(0.95))
    assert np.isnan(lift.mean())


@pytest.mark.parametrize("kind", [difference, Lift])
def test_draws_follow_the_quadrature(kind):
    contrast = kind(Beta(310.0, 3438.0), Beta(84.0, 1042.0))
    draws = contrast.sample(40_000, seed=0)
    below = (draws[:, None] < contrast.quantile([0.1, 0.5, 0.9])).mean(axis=0)
    np.testing.assert_allclose(below, [0.1, 0.5, 0.9], atol=0.01)
    assert draws.std() == pytest.approx(contrast.sd(), rel=0.02)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_the_difference_of_exponentials_is_laplace(unit):
    ours, theirs = difference(Gamma(1.0, 1 / unit), Gamma(1.0, 1 / unit)), stats.laplace(0, unit)
    d = unit * np.array([-30, -1, 0, 1e-3, 2, 30])
    np.testing.assert_allclose([ours.cdf(d), ours.sf(d)], [theirs.cdf(d), theirs.sf(d)], rtol=1e-8)
    np.testing.assert_allclose(ours.log_prob(d), theirs.logpdf(d), atol=1e-8)
    np.testing.assert_allclose(ours.interval(), theirs.interval(0.95), rtol=1e-8)


@pytest.mark.parametrize(
    ("a1", "a2"), [(0.5, 0.5), (3.5, 1), (2, 1.01), (0.5, 1.5), (7, 2.05), (40, 30), (3, 1e9)]
)
def test_the_ratio_of_gammas_is_beta_prime(a1, a2):
    lift = Lift(Gamma(a1, 2.0), Gamma(a2, 5.0 * a2))
    ratio = stats.betaprime(a1, a2, loc=-1, scale=2.5 * a2)
    d = ratio.ppf([0.01, 0.5, 0.99])
    np.testing.assert_allclose(lift.cdf(d), ratio.cdf(d), rtol=1e-7)
    np.testing.assert_allclose(lift.quantile(ratio.cdf(d)), d, rtol=1e-6)
    np.testing.assert_allclose([lift.mean(), lift.sd()], [ratio.mean(), ratio.std()], rtol=1e-7)


@pytest.mark.parametrize(("a", "b"), [(2.5, 0.5), (3, 1), (84, 1042), (3e11, 7e11)])
def test_the_moments_of_a_lift_match_those_of_a_betas_reciprocal(a, b):
    x = Beta(4e11, 6e11)
    ratio, top, bottom = 0.4 * (a + b - 1) / (a - 1), (x.sd() / 0.4) ** 2, b / (a - 2) / (a + b - 1)
    lift, sd = Lift(x, Beta(a, b)), ratio * np.sqrt(top + bottom + top * bottom)
    np.testing.assert_allclose([lift.mean(), lift.sd()], [ratio - 1, sd], rtol=1e-7)


@pytest.mark.parametrize("a", [0.01, 0.1])
def test_contrasts_under_a_vague_prior_follow_their_power_laws(a):
    """Near zero a Beta's CDF is yᵃ / (a B(a, b)), so P(x / y > r) is that at x / r, averaged."""
    x, y = Beta(a, 10.0), Beta(a, 20.0)
    factor = special.beta(2 * a, 10) / special.beta(a, 10) / (a * special.beta(a, 20))
    low, high = Lift(x, y).interval()
    assert high == pytest.approx((factor / 0.025) ** (1 / a), rel=1e-5)
    assert low == pytest.approx(-1, abs=1e-9)
    mirror = difference(Beta(20.0, a), Beta(10.0, a))  # the same difference, of values near 1
    np.testing.assert_allclose(
        mirror.quantile([0.4, 0.6]), difference(x, y).quantile([0.4, 0.6]), 1e-5
    )
