"""Every distribution's CDF gives back the level of its quantile."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats

from conjugant.inference.distributions.continuous import Beta, InverseGamma, Normal, StudentT
from conjugant.inference.distributions.covariance import InverseWishartEntries
from conjugant.inference.distributions.discrete import BetaBinomial, Categorical, NegativeBinomial
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.multivariate_t import MultivariateStudentT
from conjugant.inference.distributions.roots import verified
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.groups.best import compete
from conjugant.inference.groups.contrast import Lift, difference

Q = np.array([1e-9, 0.025, 0.5, 0.975, 1 - 1e-6])
POWERS = 10.0 ** np.arange(4, 16)
SHAPES = np.concatenate([[0.01, 0.5], np.arange(1, 3001), POWERS, POWERS / 3])
FEW = np.array([0.5, 1, 30, 1000, 2150, 1e6, 1e10, 1e15])


def levels(distribution):
    return Q.reshape(-1, *[1] * len(distribution.shape))


def assert_inverse(distribution, rtol=1e-9):
    """Where floats are too coarse for any to give q back, the quantile is within a few of it."""
    q, x = levels(distribution), distribution.quantile(Q)
    slack, step = rtol * np.minimum(q, 1 - q) + 1e-15 * q, 4 * np.abs(np.spacing(x))
    step = np.nan_to_num(np.maximum(step, 1e-300))
    below = np.where(np.isinf(x), np.sign(x) * 1e300, x - step)
    assert np.all(distribution.cdf(np.minimum(below, x)) <= q + slack)
    assert np.all(distribution.cdf(x + step) >= q - slack)


@pytest.mark.parametrize("other", [0.5, 1, 1000, 9090, 1e6, 1e15])
def test_beta_quantiles_invert_the_cdf(other):
    assert_inverse(Beta(SHAPES, other))
    assert_inverse(Beta(other, SHAPES))


@pytest.mark.parametrize(
    "distribution",
    [
        Beta(SHAPES, SHAPES),
        Gamma(SHAPES, 3.0),
        InverseGamma(SHAPES, 3.0),
        StudentT(SHAPES[1:], 1.0, 2.0),
        Normal(1.0, SHAPES),
        MultivariateStudentT(1000.0, np.ones(2), root=np.array([[1.0, 2], [0, 3]])),
    ],
    ids=repr,
)
def test_continuous_quantiles_invert_the_cdf(distribution):
    assert_inverse(distribution)


@pytest.mark.parametrize("df", [2, 30, 1000, 2001, 4301, 1e6, 1e10, 1e15])
@pytest.mark.parametrize("rho", [0.1, -0.9])
def test_quantiles_of_covariances_invert_the_cdf(df, rho):
    assert_inverse(InverseWishartEntries(df, np.array([[1, rho], [rho, 1]])), rtol=1e-7)


@pytest.mark.parametrize("kind", [difference, Lift])
@pytest.mark.parametrize("a", [0.5, 1000, 1e15])
def test_quantiles_of_contrasts_invert_the_cdf(kind, a):
    assert_inverse(kind(Beta(a, 9 * a), Beta(a, 8 * a)))


@pytest.mark.parametrize(
    "distribution",
    [
        BetaBinomial(100.0, SHAPES, 9090.0),
        BetaBinomial(np.arange(3001.0)[::7], 1000.0, 2.0),
        BetaBinomial(np.array([1e5, 1e15])[:, None, None], FEW[::2, None], FEW[1::2]),
        NegativeBinomial(SHAPES, 0.3),
        NegativeBinomial(FEW[:, None], np.array([1, 1e3, 1e15])),
        Categorical(np.log([[0.2, 0.8], [0.99, 0.01]]), levels=(0, 1)),
    ],
    ids=repr,
)
def test_the_quantile_of_a_count_is_the_first_to_reach_its_level(distribution):
    q, k = levels(distribution), distribution.quantile(Q)
    assert np.all(distribution.cdf(k) >= q * (1 - 1e-11))
    assert np.all(distribution.cdf(k - 1) < q * (1 + 1e-11))


def test_a_wrong_inverse_is_mended():
    quantile = verified(lambda scale, q: q, lambda scale, x: special.ndtr(x / scale), -9e9, 9e9)
    np.testing.assert_allclose(quantile(np.full(5, 2.0), Q), 2 * special.ndtri(Q), 1e-9, 1e-15)


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Distribution):
    """Equal parts of the components along the last axis, with only the methods that are needed."""

    parts: Distribution

    @property
    def shape(self):
        return self.parts.shape[:-1]

    @property
    def support(self):
        return self.parts.support

    def _mean(self):
        return self.parts.mean().mean(axis=-1)

    def _sd(self):
        return np.sqrt(self.parts.mean().var(axis=-1) + (self.parts.sd() ** 2).mean(axis=-1))

    def _cdf(self, x):
        return self.parts._cdf(x[..., None]).mean(axis=-1)

    def _sf(self, x):
        return self.parts._sf(x[..., None]).mean(axis=-1)

    def _log_prob(self, x):
        return np.log(np.exp(self.parts._log_prob(x[..., None])).mean(axis=-1))

    def _sample(self, rng, size):
        return self._quantile(rng.uniform(size=size))


@pytest.mark.parametrize(
    "parts",
    [
        Normal(np.array([[0, 1], [-1e6, 1e6], [1e9, 1e9]]), np.array([1e-3, 2])),
        StudentT(np.array([1, 5.0]), np.array([[0, 1], [1e-9, 0]]), 1e-9),
        Beta(np.array([[0.01, 2], [1e9, 5]]), 7.0),
        Gamma(np.array([0.5, 1e6]), 1e-20),
    ],
)
def test_a_new_family_gets_its_quantiles_from_its_cdf(parts):
    assert_inverse(Mixture(parts))
    assert np.all(parts.support == Mixture(parts).quantile([0, 1]).T)


def test_the_groups_of_a_new_family_can_be_compared():
    loc, scale = np.array([[0, 3.0], [1, 1.5]]), np.array([[1, 0.01], [2, 0.5]])
    groups = Mixture(Normal(loc, scale))
    gaps = stats.norm(loc[0, :, None] - loc[1], np.hypot(scale[0, :, None], scale[1]))
    chances, _ = compete(groups)
    assert chances[0] == pytest.approx(gaps.sf(0).mean(), abs=1e-9)
    contrast = difference(groups.entry(0), groups.entry(1))
    assert contrast.cdf(0.7) == pytest.approx(gaps.cdf(0.7).mean(), abs=1e-8)
