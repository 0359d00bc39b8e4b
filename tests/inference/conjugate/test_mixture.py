"""Eight schools, set up by hand, against a brute-force grid."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import stats

from conjugant.inference.checking.sampler import sample
from conjugant.inference.checking.verdict import judge
from conjugant.inference.conjugate.family import Elementwise
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.conjugate.quadrature import integrate
from conjugant.inference.distributions.continuous import Normal
from conjugant.inference.distributions.links import Link, Log
from conjugant.inference.labelling import Labelled
from conjugant.models.base import Program

Y = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
SE = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def log_density(phi):
    mu, tau = phi[:, :1], np.exp(phi[:, 1:])
    prior = stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, scale=5) + np.log(tau)
    return stats.norm.logpdf(Y, mu, np.hypot(SE, tau)).sum(axis=1) + prior[:, 0]


def given(phi):
    share = 1 / (1 + SE**2 * np.exp(-2 * phi[:, 1:]))
    return Elementwise("theta", Normal(phi[:, :1] + share * (Y - phi[:, :1]), SE * np.sqrt(share)))


@pytest.fixture(scope="module")
def family():
    rule = integrate(log_density, [0, 1], links=[Link(), Log()])
    return Integrated(rule, {"mu": (), "tau": ()}, given)


def test_marginals_match_a_fine_grid(family):
    grid = np.stack(np.meshgrid(np.linspace(-25, 35, 121), np.linspace(-20, 8, 141)), -1)
    phi = grid.reshape(-1, 2)
    weights = np.exp(log_density(phi)) / np.exp(log_density(phi)).sum()
    theta, marginals = given(phi).distribution, family.marginals()
    np.testing.assert_allclose(marginals["theta"].mean(), weights @ theta.loc, atol=1e-5)
    assert marginals["tau"].mean() == pytest.approx(weights @ np.exp(phi[:, 1]), abs=1e-5)
    assert 0 < family.error < 1e-3


def test_the_joint_density_obeys_bayes_rule(family):
    draws = family.sample(6, np.random.default_rng(0))
    mu, tau, theta = draws["mu"][:, None], draws["tau"][:, None], draws["theta"]
    prior = stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, scale=5)
    rest = stats.norm.logpdf(theta, mu, tau) + stats.norm.logpdf(Y, theta, SE)
    expected = prior[:, 0] + rest.sum(axis=1) - family.quadrature.log_evidence
    np.testing.assert_allclose(family.log_prob(draws), expected)
    assert family.log_prob({"mu": 0.0, "tau": -1.0, "theta": Y}) == -np.inf


def test_draws_are_continuous_and_their_scores_are_independent_normals(family):
    draws = family.sample(3000, np.random.default_rng(0))
    assert len(np.unique(draws["tau"])) == 3000
    scores = np.column_stack(list(family.scores(draws).values()))
    np.testing.assert_allclose(np.cov(scores.T), np.eye(10), atol=0.1)
    assert (
        stats.kstest(draws["theta"][:, 0], family.marginals()["theta"].entry(0).cdf).pvalue > 1e-3
    )


def test_a_site_may_take_several_coordinates(family):
    both = Integrated(family.quadrature, {"both": (2,)}, given)
    np.testing.assert_allclose(
        both.marginals()["both"].quantile(0.3),
        [family.marginals()[site].quantile(0.3) for site in ("mu", "tau")],
    )
    assert both.mode()["both"].shape == (2,)


def centred():
    mu, tau = numpyro.sample("mu", dist.Normal(0, 5)), numpyro.sample("tau", dist.HalfCauchy(5))
    theta = numpyro.sample("theta", dist.Normal(mu, tau).expand([8]))
    numpyro.sample("y", dist.Normal(theta, SE), obs=Y)


@pytest.mark.slow
def test_nuts_passes_through_the_funnel_of_the_centred_program(family):
    draws, figures = sample(
        Program(centred, {}), family, np.random.default_rng(0), 4, 500, 2500, lambda: None
    )
    target = Labelled(family, {"theta": {"school": range(8)}, "mu": {}, "tau": {}})
    judgement = judge(target, draws, int(figures["diverging"].sum()), 1e-3)
    assert judgement.verdict == "agree", judgement
