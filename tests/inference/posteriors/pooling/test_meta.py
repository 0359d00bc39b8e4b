import json

import numpy as np
import pytest
from scipy import integrate, stats

import conjugant as cj
from tests.cases import assert_same

SCHOOLS = cj.datasets.eight_schools()
Y, SE = SCHOOLS["effect"].to_numpy(float), SCHOOLS["se"].to_numpy(float)


@pytest.fixture(scope="module")
def post():
    return cj.exact(cj.MetaAnalysis(), Y, SE, by=SCHOOLS["school"])


def test_eight_schools_match_the_reference_grid(reference):
    listed = json.loads((reference / "posteriordb" / "integrated.json").read_text())
    figures = listed["posteriors"]["eight_schools-eight_schools_noncentered"]
    post = cj.exact(cj.MetaAnalysis(0, 5, 5), Y, SE, by=range(1, 9))
    for name, grid in figures["quadrature"].items():
        assert post[name].mean() == pytest.approx(grid["mean"], abs=1e-5 * grid["sd"])
        assert post[name].sd() == pytest.approx(grid["sd"], rel=1e-5)
    assert post.log_evidence() == pytest.approx(figures["quadrature_log_evidence"], abs=1e-8)


def test_the_default_matches_a_brute_force_integral(post):
    mu, log_tau = np.linspace(-150, 165, 316)[:, None], np.linspace(-16, 6, 221)
    tau = np.exp(log_tau)
    weights = stats.norm.pdf(Y, mu[..., None], np.hypot(SE, tau[:, None])).prod(axis=-1)
    weights *= stats.halfcauchy.pdf(tau, 0, np.mean(SE**-2) ** -0.5) * tau
    weights /= weights.sum()
    theta = (Y[0] / SE[0] ** 2 + mu / tau**2) / (1 / SE[0] ** 2 + 1 / tau**2)
    for name, values in ("mu", mu), ("tau", tau), ("A", theta):
        assert post[name].mean() == pytest.approx(np.sum(weights * values), rel=1e-5)
    above = np.sum(weights * stats.norm.sf(0, mu, np.hypot(tau, 10)))
    assert post.predict(10).sf(0) == pytest.approx(above, abs=1e-6)


def test_comparisons_count_the_dependence_between_studies(post):
    theta = post.sample(100_000, seed=0)["theta"]
    shares = np.bincount(theta.argmin(axis=1)) / 1e5
    np.testing.assert_allclose(post.best(minimize=True)["p_best"], shares, atol=0.005)
    a, c, levels = theta[:, 0], theta[:, 2], [0.025, 0.3, 0.9]
    for contrast, x in (post.difference("A", "C"), a - c), (post.lift("A", "C"), a / c - 1):
        below = (x[:, None] < contrast.quantile(levels)).mean(axis=0)
        np.testing.assert_allclose(below, levels, atol=0.005)
    lift = post.lift("A", "C")
    mass = integrate.quad(lambda d: np.exp(lift.log_prob(d)), 0.2, 3)[0]
    assert mass == pytest.approx(lift.cdf(3) - lift.cdf(0.2))
    assert np.isnan(lift.mean())


def test_new_studies_share_the_mean_and_a_fitted_one_has_its_own(post):
    assert post.predict().interval() == pytest.approx(post.new_group().interval())
    assert post.predict(5).log_prob(20) == pytest.approx(post.score(20, 5, by=["new"]))
    assert post.predict(5, by="A").log_prob(20) == pytest.approx(post.score(20, 5, by=["A"]))
    covariance = np.cov(post.predict([0, 0]).sample(40_000, seed=0).T)[0, 1]
    assert covariance == pytest.approx(post.sd()["mu"] ** 2, rel=0.1)


def test_studies_without_names_are_numbered_as_they_come():
    whole = cj.exact(cj.MetaAnalysis(), Y, SE)
    assert_same(cj.exact(cj.MetaAnalysis(), Y[:1], SE[:1]).update(Y[1:], SE[1:]), whole)
    with pytest.raises(cj.DataError, match="by= to both"):
        whole.update(1, 1, by=["new"])


def test_a_proper_prior_needs_no_studies():
    summary = cj.exact(cj.MetaAnalysis(prior_mean=3, prior_sd=2, tau_scale=1)).summary()
    np.testing.assert_allclose(summary.loc["mu", ["mean", "sd"]], [3, 2])


def test_the_units_do_not_matter(post):
    other = cj.exact(cj.MetaAnalysis(), Y * 1e-30, SE * 1e-30, by=SCHOOLS["school"])
    np.testing.assert_allclose(other.summary() * 1e30, post.summary(), rtol=1e-5)


def test_a_moment_that_does_not_exist_is_not_a_number():
    two = cj.exact(cj.MetaAnalysis(), [0, 3], 1)
    assert two.mean()["mu"] == pytest.approx(1.5)
    assert two.sd()["mu"] == two.sd()["tau"] == two.predict().sd() == np.inf
    assert np.isfinite(two.sd()["theta"]).all()
    one = cj.exact(cj.MetaAnalysis(tau_scale=1), [3], [1])
    assert np.isnan(one.mean()["mu"])
    assert one.mean()["tau"] == np.inf
    assert one["tau"].quantile(0.5) == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "studies"), [(cj.MetaAnalysis(), 1), (cj.MetaAnalysis(tau_scale=np.inf), 2)]
)
def test_too_few_studies_are_an_error(model, studies):
    with pytest.raises(cj.ImproperPosteriorError, match="too few"):
        cj.exact(model, Y[:studies], SE[:studies]).mean()
    assert cj.exact(model, Y[: studies + 1], SE[: studies + 1])["tau"].quantile(0.5) > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [({}, "se is not given"), ({"se": [1, 0]}, "positive"), ({"se": 1, "weights": [1, 2]}, "by=")],
)
def test_bad_errors_are_refused(options, words):
    with pytest.raises(cj.DataError, match=words):
        cj.exact(cj.MetaAnalysis(), [1, 2], **options)


def test_the_plot_has_raw_and_pooled_estimates(post):
    pooled, raw = post.plot().axes[0].lines[:2]
    assert sorted(raw.get_xdata()) == sorted(Y)
    assert np.ptp(pooled.get_xdata()) < np.ptp(Y) / 3
