import mpmath
import numpy as np
import pytest
from scipy import stats

from conjugant.inference.distributions.discrete import BetaBinomial, Categorical, NegativeBinomial

P = np.array([0.2, 0.5, 0.3])
TABLE = [
    (BetaBinomial(10.0, 2.0, 3.0), stats.betabinom(10, 2, 3)),
    (BetaBinomial(1.0, 0.5, 0.7), stats.betabinom(1, 0.5, 0.7)),
    (Categorical(np.log(P), levels=(0, 1, 2)), stats.rv_discrete(values=([0, 1, 2], P))),
]


@pytest.mark.parametrize(("ours", "theirs"), TABLE)
def test_every_method_matches_scipy(ours, theirs):
    k, q = np.arange(theirs.support()[1] + 1), [0.01, 0.45, 0.99, 1]
    x = [-3, -0.5, *k, 40]
    np.testing.assert_allclose(ours.log_prob(k), theirs.logpmf(k))
    np.testing.assert_allclose(ours.cdf(x), theirs.cdf(x))
    np.testing.assert_allclose(ours.sf(x), theirs.sf(x), atol=1e-12)
    np.testing.assert_array_equal(ours.quantile(q), theirs.ppf(q))
    np.testing.assert_allclose([ours.mean(), ours.sd()], [theirs.mean(), theirs.std()])
    assert ours.mode() == np.argmax(theirs.pmf(k))
    counts = np.bincount(ours.sample(5000, seed=0), minlength=len(k))
    assert stats.chisquare(counts, 5000 * theirs.pmf(k)).pvalue > 1e-4


def test_an_impossible_count_has_no_mass():
    assert (BetaBinomial(3.0, 1.0, 1.0).log_prob([-1, 0.5, 4]) == -np.inf).all()


def test_a_tiny_upper_tail_keeps_its_digits():
    expected = stats.betabinom.pmf([99, 100], 100, 2, 200).sum()
    assert BetaBinomial(100.0, 2.0, 200.0).sf(98) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.1), (7.0, 2.0), (300.0, 0.25)])
def test_a_negative_binomial_matches_scipy(a, b):
    ours, theirs = NegativeBinomial(a, b), stats.nbinom(a, b / (1 + b))
    q = [1e-9, 0.025, 0.45, 0.9, 1 - 1e-9, 1]
    x = [-2, -0.5, 0, 1.5, *theirs.ppf(q[:-1])]
    np.testing.assert_array_equal(ours.quantile(q), theirs.ppf(q))
    np.testing.assert_allclose(ours.log_prob(x), theirs.logpmf(x), rtol=1e-10)
    np.testing.assert_allclose([ours.cdf(x), ours.sf(x)], [theirs.cdf(x), theirs.sf(x)], rtol=1e-9)
    np.testing.assert_allclose([ours.mean(), ours.sd()], [theirs.mean(), theirs.std()])
    assert theirs.pmf(ours.mode()) == pytest.approx(theirs.pmf(np.arange(2000)).max())
    assert abs(ours.sample(4000, seed=0).mean() - theirs.mean()) < 4 * theirs.std() / 4000**0.5


def test_a_count_with_no_exposure_is_zero():
    count = NegativeBinomial(3.0, np.inf)
    assert list(count.log_prob([0, 1])) == [0, -np.inf]
    assert list(count.cdf([-1, 0])) == [0, 1]
    assert not np.any([count.mean(), count.sd(), count.mode(), count.sf(0), *count.interval(1)])
    assert not count.sample(5).any()


@pytest.mark.parametrize(("b", "k"), [(1e15, 2), (1e6, 1e9 + 5e4), (1.0, 1e15 + 4e7)])
def test_a_negative_binomial_keeps_its_digits_at_a_huge_shape(b, k):
    with mpmath.workdps(50):
        A, B, K, gamma = *map(mpmath.mpf, (1e15, b, k)), mpmath.loggamma
        ways = gamma(A + K) - gamma(A) - gamma(K + 1)
        expected = float(ways + A * mpmath.log(B) - (A + K) * mpmath.log1p(B))
    assert NegativeBinomial(1e15, b).log_prob(k) == pytest.approx(expected, abs=1e-10)


def test_entries_with_one_parameter_share_its_draw():
    heads = BetaBinomial(np.array([1e6, 2e6]), 2.0, 3.0).sample(200, seed=0)
    counts = NegativeBinomial(3.0, np.array([1e-6, 0.5e-6])).sample(200, seed=0)
    for draws in heads, counts:
        np.testing.assert_allclose(draws[:, 1], 2 * draws[:, 0], rtol=0.05)
    apart = BetaBinomial(1e6, np.full(2, 2.0), 3.0).sample(2000, seed=0)
    assert abs(np.corrcoef(apart.T)[0, 1]) < 0.1


def test_an_entry_of_a_categorical_draws_its_levels():
    rows = Categorical(np.log([[0.5, 0.5], [1e-300, 1]]), levels=("no", "yes"))
    assert rows.entry(1).sample(3).tolist() == ["yes"] * 3
