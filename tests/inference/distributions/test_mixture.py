import numpy as np
import pytest
from scipy import stats

from conjugant.inference.distributions import mixture
from conjugant.inference.distributions.continuous import Beta, InverseGamma, Normal, StudentT
from conjugant.inference.distributions.discrete import BetaBinomial
from conjugant.inference.distributions.mixture import Mixture
from conjugant.inference.distributions.stacked import Stacked

WEIGHTS = np.array([0.2, 0.5, 0.3])
A = np.array([[3.0, 9.0], [4.0, 5.0], [30.0, 6.0]])
B = np.array([[1.0], [2.0], [0.7]])
Q = np.array([1e-6, 0.025, 0.6, 0.975])
PAIRS = [
    (Normal(A, B), stats.norm(A, B)),
    (StudentT(5.0, A, B), stats.t(5, A, B)),
    (Beta(A, B + 1), stats.beta(A, B + 1)),
    (InverseGamma(A, B), stats.invgamma(A, scale=B)),
]


@pytest.mark.parametrize(("components", "peer"), PAIRS)
@pytest.mark.parametrize("cells", [3, 2**18])
def test_a_mixture_is_the_weighted_sum_of_its_components(components, peer, cells, monkeypatch):
    monkeypatch.setattr(mixture, "BLOCK_CELLS", cells)
    mixed = Mixture(np.log(WEIGHTS), components)
    mean = WEIGHTS @ peer.mean()
    np.testing.assert_allclose(mixed.mean(), mean)
    np.testing.assert_allclose(mixed.sd() ** 2, WEIGHTS @ (peer.var() + peer.mean() ** 2) - mean**2)
    for q, x in zip(Q, mixed.quantile(Q), strict=True):
        np.testing.assert_allclose(WEIGHTS @ peer.cdf(x), q, rtol=1e-8)
        np.testing.assert_allclose(mixed.sf(x), 1 - q)
        np.testing.assert_allclose(mixed.log_prob(x), np.log(WEIGHTS @ peer.pdf(x)))
    np.testing.assert_allclose(mixed.entry(1).quantile(Q), mixed.quantile(Q)[:, 1])
    np.testing.assert_array_equal(mixed.entry(0).quantile([0, 1]), components.support)
    assert stats.kstest(mixed.sample(2000, seed=0)[:, 0], mixed.entry(0).cdf).pvalue > 1e-3


@pytest.mark.parametrize(("components", "peer"), PAIRS)
def test_the_mode_has_the_greatest_density(components, peer):
    mixed = Mixture(np.log(WEIGHTS), components)
    others = mixed.quantile(np.linspace(0.01, 0.99, 99))
    assert np.all(mixed.log_prob(mixed.mode()) >= mixed.log_prob(others) - 1e-9)


def test_quantiles_of_counts_are_whole():
    mixed = Mixture(np.log(WEIGHTS), BetaBinomial(20, A, B))
    cdf = np.array([WEIGHTS @ stats.betabinom(20, A, B).cdf(k) for k in range(21)])
    np.testing.assert_array_equal(mixed.quantile(Q), (cdf < Q[:, None, None]).sum(axis=1))
    np.testing.assert_array_equal(mixed.quantile(1), [20, 20])


def test_a_point_mass_takes_a_range_of_quantiles():
    mixed = Mixture(np.log([0.6, 0.4]), StudentT(5.0, np.array([0.0, 3.0]), np.array([0.0, 0.1])))
    np.testing.assert_allclose(mixed.quantile([0.1, 0.5, 0.8]), [0, 0, 3], atol=1e-9)


def test_a_moment_that_a_component_lacks_is_lacking():
    mixed = Mixture(np.log(WEIGHTS), InverseGamma(np.array([0.5, 3, 3]), 1.0))
    assert mixed.mean() == mixed.sd() == np.inf
    assert mixed.cdf(mixed.quantile(0.9)) == pytest.approx(0.9)


def test_stacked_entries_keep_their_own_families():
    both, peers = (
        Stacked((Normal(1.0, 2.0), Beta(2.0, 3.0)), (2,)),
        [stats.norm(1, 2), stats.beta(2, 3)],
    )
    np.testing.assert_allclose(both.quantile(Q).T, [peer.ppf(Q) for peer in peers])
    np.testing.assert_allclose(both.cdf(-1), [peer.cdf(-1) for peer in peers])
    np.testing.assert_allclose(both.sd(), [peer.std() for peer in peers])
    assert both.sample(7, seed=0).shape == (7, 2)
    assert both.entry(1).mean() == 0.4
