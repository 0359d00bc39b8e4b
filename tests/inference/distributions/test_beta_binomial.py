import tracemalloc

import mpmath
import numpy as np
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.distributions.discrete import BetaBinomial


@pytest.mark.parametrize("n", [10_000, 10_001])
@pytest.mark.parametrize(
    ("a", "b"), [(0.01, 0.02), (0.5, 30), (1, 1), (40, 0.3), (1000, 9090), (3e4, 2e4), (2, 1e5)]
)
def test_the_table_and_the_integral_match_sums_of_masses(n, a, b):
    masses = stats.betabinom.pmf(np.arange(n + 1), n, a, b)
    below, above = masses.cumsum()[:-1], masses[::-1].cumsum()[::-1][1:]
    k = np.flatnonzero(np.minimum(below, above) > 1e-30)
    k = k[np.linspace(0, len(k) - 1, 15).astype(int)]
    heads = BetaBinomial(float(n), float(a), float(b))
    np.testing.assert_allclose([heads.cdf(k), heads.sf(k)], [below[k], above[k]], rtol=1e-7)


def test_a_uniform_bias_makes_every_count_of_a_huge_number_equally_likely():
    heads = BetaBinomial(1e15 - 1, 1.0, 1.0)
    np.testing.assert_allclose(heads.cdf([0, 3e14 - 1]), [1e-15, 0.3], rtol=1e-9)
    np.testing.assert_allclose(heads.log_prob([0, 7, 3e14]), np.log(1e-15), rtol=1e-12)
    np.testing.assert_allclose(heads.interval(), [2.5e13, 9.75e14], rtol=1e-9)


def test_a_coin_with_half_of_a_quadrillion_flips_predicts_a_half():
    post = cj.exact(cj.Coin(), 5 * 10**14, trials=10**15)
    assert np.exp(post.predict().log_prob(1)) == pytest.approx(0.5, rel=1e-13)


@pytest.mark.parametrize(("n", "k"), [(100, 37), (1e9, 3e8 + 2e4), (1e15, 3e14 + 1e7)])
def test_masses_keep_their_digits_at_huge_counts(n, k):
    with mpmath.workdps(50):
        N, K, A, B = map(mpmath.mpf, (n, k, 3e14, 7e14))
        mass = mpmath.binomial(N, K) * mpmath.beta(A + K, B + N - K) / mpmath.beta(A, B)
        expected = float(mpmath.log(mass))
    assert BetaBinomial(n, 3e14, 7e14).log_prob(k) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("groups", [50_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_intervals_take_memory_in_proportion_to_the_groups(groups, rng):
    a, b = rng.uniform(1, 500, (2, groups))
    BetaBinomial(100.0, a[:2000], b[:2000]).interval()  # so that no import is counted
    tracemalloc.start()
    try:
        low, high = BetaBinomial(100.0, a, b).interval()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300 * groups + 10**7  # one table of the outcomes would take 808 bytes a group
    expected = stats.betabinom.interval(0.95, 100, a[-5:], b[-5:])
    np.testing.assert_array_equal([low[-5:], high[-5:]], expected)
