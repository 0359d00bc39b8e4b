import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

from conjugant.inference.distributions.continuous import Beta, InverseGamma, Normal, StudentT
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.groups.best import compete


def floats(*columns):
    return [np.array(column, dtype=float) for column in columns]


def second_wins(a1, b1, a2, b2):
    """The finite sum that P(θ₂ > θ₁) is when a₂ is whole."""
    with mpmath.workdps(50):
        a1, b1, b2, beta = *map(mpmath.mpf, (a1, b1, b2)), mpmath.beta
        terms = (beta(a1 + i, b1 + b2) / (b2 + i) / beta(1 + i, b2) for i in range(a2))
        return float(sum(terms) / beta(a1, b1))


@pytest.mark.parametrize(
    "betas",
    [
        (84, 1042, 310, 3438),
        (0.5, 10.5, 1, 20.5),
        (0.001, 10, 1, 1e6),
        (10, 0.001, 12, 0.002),  # half of each rounds to 1
        (3, 1e12, 5, 1e12),
        (3e11, 7e11, 2, 3),
    ],
)
def test_two_betas_match_the_finite_sum(betas):
    a1, b1, a2, b2 = betas
    chances, _ = compete(Beta(*floats([a1, a2], [b1, b2])))
    np.testing.assert_allclose(chances, [1 - second_wins(*betas), second_wins(*betas)], atol=1e-9)


def test_a_trillion_trials_match_the_normal_limit():
    theta = Beta(*floats([3e11, 3e11 + 1e6], [7e11, 7e11 - 1e6]))
    sd = np.sqrt(2 * 0.21 / 1e12)
    z = 1e-6 / sd
    chances, losses = compete(theta)
    assert chances[1] == pytest.approx(stats.norm.cdf(z), abs=1e-6)
    assert losses[1] == pytest.approx(sd * (stats.norm.pdf(z) - z * stats.norm.sf(z)), rel=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs", "arguments", "ends"),
    [
        (Beta, stats.beta, ([3, 10, 5, 5], [18, 32, 18, 18]), (0, 1)),
        (StudentT, stats.t, ([2, 5, 30], [0, 1, 1.2], [2, 0.5, 0.3]), (-np.inf, np.inf)),
    ],
)
def test_several_groups_match_the_defining_integrals(ours, theirs, arguments, ends):
    each = theirs(*arguments)

    def winning(x):
        others = [np.delete(each.cdf(x), i).prod() for i in range(len(arguments[0]))]
        return np.outer([1, x], each.pdf(x) * others)

    wins, parts = integrate.quad_vec(winning, *ends, epsrel=1e-10)[0]
    chances, losses = compete(ours(*floats(*arguments)))
    np.testing.assert_allclose(chances, wins, atol=1e-9)
    np.testing.assert_allclose(losses, parts.sum() - each.mean(), atol=1e-7)


@pytest.mark.parametrize("locations", [[0, 1], [1, 0]])
def test_a_spike_competes_with_a_wide_posterior(locations):
    chances, _ = compete(Normal(*floats(locations, [1e-14, 2])))
    assert chances[1] == pytest.approx(stats.norm.sf(locations[0], locations[1], 2), abs=1e-9)
    assert chances.sum() == pytest.approx(1, abs=1e-9)


def test_a_large_common_offset_costs_no_digits():
    near, far = (compete(Normal(*floats([x, x + 2**-10], [1e-3, 2e-3]))) for x in (0, 1e9))
    np.testing.assert_allclose(far, near, rtol=1e-9)


def test_tails_too_heavy_for_a_mean_have_a_chance_and_an_infinite_loss():
    chances, losses = compete(StudentT(*floats([1, 1], [0, 1], [1, 2])))
    assert chances[1] == pytest.approx(stats.cauchy(1, 3).sf(0), abs=1e-9)
    assert list(losses) == [np.inf, np.inf]


@pytest.mark.slow
def test_a_hundred_thousand_groups_match_the_law_of_powers(rng):
    """Beta(a, 1) has the CDF xᵃ: the maximum is Beta(Σa, 1), and each wins a / Σa of the time."""
    a = rng.uniform(0.5, 50, 100_000)
    chances, losses = compete(Beta(a, np.ones_like(a)))
    np.testing.assert_allclose(chances, a / a.sum(), rtol=1e-7)
    np.testing.assert_allclose(losses, a.sum() / (a.sum() + 1) - a / (a + 1), atol=1e-10)


def test_equal_groups_share_the_chance():
    chances, losses = compete(Beta(np.ones(100_000), np.ones(100_000)))
    np.testing.assert_allclose(chances, 1e-5, rtol=1e-8)
    np.testing.assert_allclose(losses, 100_000 / 100_001 - 0.5, atol=1e-10)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([3.5, 7.5], [2, 3]),
        ([0.5, 0.5], [1e-30, 3e-30]),
        ([0.001, 0.002], [1, 1e6]),
        ([0.5, 1e6], [1, 1e6]),
        ([1e12, 1e12 + 1e6], [1e3, 1e3]),
    ],
)
def test_two_gammas_match_the_beta_law_of_their_share(a, b):
    def first_wins(a1, a2):
        return stats.beta.sf(b[0] / (b[0] + b[1]), a1, a2)

    theta = Gamma(*floats(a, b))
    (chances, losses), (least, gains) = compete(theta), compete(theta, minimize=True)
    p, mean = first_wins(*a), theta.mean()
    np.testing.assert_allclose([chances, least], [[p, 1 - p], [1 - p, p]], atol=1e-8)
    # x times a Gamma density is its mean times the density with one more in its shape.
    loss = mean[1] * (1 - first_wins(a[0], a[1] + 1)) - mean[0] * (1 - first_wins(a[0] + 1, a[1]))
    if a[0] < 1e12:  # there, this formula cancels
        np.testing.assert_allclose([losses[0], gains[1]], loss, rtol=1e-6)


def test_the_greatest_inverse_gamma_is_the_least_gamma():
    a, b = floats([0.7, 4, 30], [1, 5, 28])
    chances, losses = compete(InverseGamma(a, b))
    np.testing.assert_allclose(chances, compete(Gamma(a, b), minimize=True)[0], atol=1e-9)
    assert np.isinf(losses[1:]).all()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_change_of_units_scales_the_losses_alone(unit):
    for family, first, powers in (Gamma, [3, 5], (0, -1)), (Normal, [3, 5], (1, 1)):
        parameters = floats(first, [2, 3])
        chances, losses = compete(family(*parameters))
        scaled = compete(family(*(x * unit**k for x, k in zip(parameters, powers, strict=True))))
        np.testing.assert_allclose([scaled[0], scaled[1] / unit], [chances, losses], rtol=1e-8)
