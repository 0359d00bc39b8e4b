import numpy as np
import pytest
from scipy import stats

from conjugant.inference.distributions.discrete import BetaBinomial, Categorical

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
