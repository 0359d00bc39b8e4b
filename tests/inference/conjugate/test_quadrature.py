import numpy as np
import pytest
from scipy import special, stats

from conjugant.core.errors import ImproperPosteriorError, NotConjugateError
from conjugant.inference.conjugate.quadrature import integrate
from conjugant.inference.distributions.links import Link, Log, Logit, Scaled

Q = np.array([0.001, 0.025, 0.5, 0.975, 0.999])


def on_line(distribution, link):
    return lambda phi: distribution.logpdf(link.from_line(phi[:, 0])) + link.log_slope(phi[:, 0])


@pytest.mark.parametrize(
    ("truth", "link"),
    [
        (stats.norm(1234.5, 1e-4), Link()),
        (stats.norm(-3e5, 1e4), Link()),
        (stats.t(3.5, 2, 0.1), Link()),
        (stats.gamma(0.5, scale=1e-7), Log()),
        (stats.gamma(1e6), Log()),
        (stats.invgamma(2.6), Log()),
        (stats.lognorm(2.0), Log()),
        (stats.beta(0.8, 40), Logit()),
        (stats.beta(2, 5, loc=-1, scale=2), Scaled(Logit(), -1, 2)),
    ],
)
def test_one_coordinate_has_the_evidence_moments_and_quantiles_of_its_density(truth, link):
    rule = integrate(on_line(truth, link), [0.0], links=[link])
    marginal = rule.marginal(0)
    assert abs(rule.log_evidence) < 1e-8
    assert rule.error < 1e-6
    assert marginal.mean() == pytest.approx(truth.mean(), abs=1e-6 * truth.std())
    assert marginal.sd() == pytest.approx(truth.std(), rel=1e-6)
    np.testing.assert_allclose(truth.cdf(marginal.quantile(Q)), Q, atol=1e-6)
    np.testing.assert_allclose(marginal.sf(truth.ppf(Q)), 1 - Q, atol=1e-6)
    np.testing.assert_allclose(
        marginal.log_prob(truth.ppf(Q)), truth.logpdf(truth.ppf(Q)), atol=1e-3
    )
    assert stats.kstest(marginal.sample(4000, seed=0), truth.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("shape", "finite"), [(0.5, 0), (1, 0), (1.5, 1), (2, 1), (2.5, 2)])
def test_a_moment_that_does_not_exist_is_infinite(shape, finite):
    truth = stats.invgamma(shape)
    marginal = integrate(on_line(truth, Log()), [0.0], links=[Log()]).marginal(0)
    expected = [truth.mean(), truth.std()][:finite] + [np.inf] * (2 - finite)
    np.testing.assert_allclose([marginal.mean(), marginal.sd()], expected, rtol=1e-6)


def chain(phi, slope):
    """log Gamma(2), then each coordinate is the one before times a slope, plus Normal(0, 1)."""
    steps = phi[:, 1:] - slope * phi[:, :-1]
    return 2 * phi[:, 0] - np.exp(phi[:, 0]) + stats.norm.logpdf(steps).sum(axis=1)


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("slope", [0.3, 1.5, 30])
def test_dependent_coordinates_have_the_right_marginals_draws_and_scores(d, slope):
    rule = integrate(lambda phi: chain(phi, slope), np.zeros(d))
    assert abs(rule.log_evidence) < 1e-5
    last, gain = rule.marginal(d - 1), slope ** (d - 1)
    noise = np.sqrt(sum(slope ** (2 * k) for k in range(d - 1)))
    assert last.mean() == pytest.approx(gain * special.digamma(2), abs=1e-4 * last.sd())
    t = np.linspace(-15, 4, 20001)
    below = stats.norm.cdf(last.quantile(Q)[:, None], gain * t, noise) * np.exp(2 * t - np.exp(t))
    np.testing.assert_allclose(np.trapezoid(below, t), Q, atol=1e-4)
    draws = rule.sample(2000, np.random.default_rng(0))
    first = special.ndtri(stats.gamma(2).cdf(np.exp(draws[:, :1])))
    exact = np.hstack([first, draws[:, 1:] - slope * draws[:, :-1]])
    assert np.abs(rule.scores(draws) - exact).max() < 0.01
    assert stats.kstest(exact.ravel(), "norm").pvalue > 1e-3
    np.testing.assert_allclose(rule.mode()[0], np.log(2), atol=1e-4)


def test_a_loose_tolerance_takes_few_nodes_and_none_twice():
    seen = []

    def density(phi):
        seen.extend(map(tuple, phi))
        return (200 * phi - 50 * np.exp(phi)).sum(axis=1)

    rule = integrate(density, [1.0, 1.0], 1.0, scan=1, tolerance=0.2)
    assert len(seen) == len(set(seen)) < 130
    assert rule.log_evidence == pytest.approx(
        2 * (special.gammaln(200) - 200 * np.log(50)), abs=1e-4
    )


@pytest.mark.parametrize("d", [1, 2])
def test_separate_modes_each_get_their_mass(d):
    def density(phi):
        near, far = (stats.norm.logpdf(phi, *at).sum(axis=1) for at in [(-4, 0.3), (6, 0.2)])
        return np.logaddexp(np.log(0.7) + near, np.log(0.3) + far)

    rule = integrate(density, np.zeros(d))
    assert abs(rule.log_evidence) < 1e-6
    assert rule.marginal(0).cdf(0) == pytest.approx(0.7, abs=1e-5)


@pytest.mark.parametrize("link", [Link(), Log()])
@pytest.mark.parametrize(
    "density", [lambda t: 0 * t, lambda t: -np.logaddexp(0, t), lambda t: 0.5 * t]
)
def test_tails_that_do_not_fall_are_refused(density, link):
    with pytest.raises(ImproperPosteriorError, match="tau does not fall"):
        integrate(lambda phi: density(phi[:, 0]), [0.0], links=[link], what="tau")


def test_a_jump_is_refused():
    with pytest.raises(NotConjugateError, match="not settled"):
        integrate(lambda phi: -(phi[:, 0] ** 2) + (phi[:, 0] > 0.3), [0.0])
    with pytest.raises(ImproperPosteriorError, match="jump"):
        integrate(lambda phi: np.where(phi[:, 0] > 0.3, np.nan, -(phi[:, 0] ** 2)), [0.0])
    with pytest.raises(NotConjugateError, match="is 0 wherever"):
        integrate(lambda phi: np.full(len(phi), -np.inf), [0.0])
