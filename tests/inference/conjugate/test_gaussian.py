import numpy as np
import pytest
from scipy import stats

from conjugant.inference.conjugate.gaussian import GaussianLinear
from conjugant.inference.distributions.continuous import InverseGamma

LOCATION, ROOT = np.array([1.0, -2.0]), np.array([[-2.0, 1.0], [0.0, 0.5]])
SPREAD = np.linalg.inv(ROOT.T @ ROOT)


@pytest.mark.parametrize("noise", [InverseGamma(4.0, 3.0), 1.5])
def test_density_marginals_draws_and_scores_match_scipy(noise, rng):
    family, w, scale = GaussianLinear(LOCATION, ROOT, noise), np.array([0.3, 1]), np.diag(SPREAD)
    expected = stats.multivariate_normal.logpdf(w, LOCATION, 2.25 * SPREAD)
    marginal = stats.norm(LOCATION, np.sqrt(2.25 * scale))
    if isinstance(noise, InverseGamma):
        expected += stats.invgamma.logpdf(2.25, 4, scale=3)
        marginal = stats.t(8, LOCATION, np.sqrt(0.75 * scale))
    assert family.log_prob({"w": w, "sigma2": np.array(2.25)}) == pytest.approx(expected)
    np.testing.assert_allclose(family.marginals()["w"].quantile(0.1), marginal.ppf(0.1))
    draws = family.sample(5000, rng)
    assert stats.kstest(marginal.cdf(draws["w"]), "uniform").pvalue.min() > 1e-4
    z = np.column_stack(list(family.scores(draws).values()))
    np.testing.assert_allclose(z.T @ z / len(z), np.eye(z.shape[1]), atol=0.1)


def test_a_variance_that_is_not_positive_has_no_density():
    family = GaussianLinear(LOCATION, ROOT, InverseGamma(4.0, 3.0))
    assert (family.log_prob({"w": LOCATION, "sigma2": np.array([0.0, -1.0])}) == -np.inf).all()
