import numpy as np
import pytest
from scipy import stats

from conjugant.inference.conjugate.dirichlet import Dirichlet


@pytest.mark.parametrize("alpha", [[2.0, 3.0, 4.0], [0.5, 1.0, 40.0]])
def test_density_moments_draws_and_scores_match_scipy(alpha):
    ours, theirs = Dirichlet("p", np.array(alpha)), stats.dirichlet(alpha)
    x, marginal = theirs.rvs(4000, random_state=0), ours.marginals()["p"]
    np.testing.assert_allclose(ours.log_prob({"p": x}), theirs.logpdf(x.T), atol=1e-10)
    np.testing.assert_allclose([marginal.mean(), marginal.sd() ** 2], [theirs.mean(), theirs.var()])
    z = ours.scores({"p": x})["p"][:, :2]
    np.testing.assert_allclose(z.T @ z / len(z), np.eye(2), atol=0.1)
    drawn = ours.sample(4000, np.random.default_rng(1))["p"]
    assert stats.ks_2samp(drawn, x).pvalue.min() > 1e-4


def test_boundaries_and_points_off_the_simplex():
    family = Dirichlet("p", np.array([1.0, 3.0]))
    points = np.array([[0.0, 1.0], [1.0, 0.0], [0.5, 0.6]])
    np.testing.assert_allclose(family.log_prob({"p": points}), [np.log(3), -np.inf, -np.inf])
    np.testing.assert_array_equal(family.mode()["p"], [0, 1])


def test_tiny_concentrations_still_give_probabilities(rng):
    np.testing.assert_allclose(Dirichlet("p", np.full(3, 1e-4)).sample(99, rng)["p"].sum(1), 1)
