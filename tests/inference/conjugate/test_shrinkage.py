"""Ridge() and GPrior(), whose strength is integrated out."""

import numpy as np
import pytest
from scipy import linalg, special, stats

import conjugant as cj

PRIORS = pytest.mark.parametrize("prior", [cj.Ridge(), cj.GPrior()], ids=repr)


def fit(prior, X, y, **settings):
    return cj.exact(cj.LinearRegression(prior=prior, **settings), X, y)


def rows(rng, n, p, effect, noise=1.0):
    X = rng.normal(size=(n, p)) * np.logspace(-1, 1, p) + 2
    return X, 3 + X @ (effect * rng.normal(size=p) / X.std(axis=0)) + noise * rng.normal(size=n)


def brute_force(prior, X, y, sigma=None, intercept=True):
    """On an even grid of log t, with one dense least-squares problem for each point.

    Gives the log evidence, the weights, t, and at each t: the slopes' means and variances, and the
    shape and scale of σ².
    """
    n, p = X.shape
    contrasts = linalg.helmert(n) if intercept else np.eye(n)
    Z, y, log_t = contrasts @ X, contrasts @ y, np.arange(-45, 60, 0.05)
    if isinstance(prior, cj.Ridge):
        U = np.diag(np.linalg.norm(Z, axis=0) / np.sqrt(n))
        logs = stats.logistic.logpdf(log_t, -np.log(p))
    else:
        U = np.linalg.qr(Z, mode="r")
        logs = stats.invgamma.logpdf(np.exp(log_t), 0.5, scale=n * prior.scale**2 / 2) + log_t
    means, variances, squares = [], [], []
    for i, t in enumerate(np.exp(log_t)):
        T = np.linalg.qr(np.block([[Z, y[:, None]], [U / np.sqrt(t), np.zeros((p, 1))]]), mode="r")
        inverse = linalg.solve_triangular(T[:p, :p], np.eye(p))
        means.append(inverse @ T[:p, p])
        variances.append((inverse**2).sum(axis=1))
        squares.append(T[p, p] ** 2)
        logs[i] += np.log(np.abs(np.diag(U) / np.diag(T)[:p]) / np.sqrt(t)).sum()
    half, squares = len(y) / 2, np.array(squares)
    if sigma is None:
        logs += special.gammaln(half) - half * np.log(np.pi * squares)
    else:
        logs += -half * np.log(2 * np.pi * sigma**2) - squares / sigma**2 / 2
    evidence = special.logsumexp(logs) + np.log(0.05) - intercept * np.log(n) / 2
    given = np.array(means), np.array(variances), half, squares / 2
    return evidence, special.softmax(logs), np.exp(log_t), *given


@pytest.mark.parametrize(
    ("prior", "n", "p", "effect", "noise", "settings"),
    [
        (prior, *case)
        for prior in (cj.Ridge(), cj.GPrior(scale=0.5))
        for case in [
            (30, 4, 0.5, 1, {}),
            (30, 4, 1, 1e-7, {}),
            (200, 2, 0, 1, {}),
            (12, 3, 1, 1, {"sigma": 0.8}),
            (12, 3, 1, 1, {"intercept": False}),
        ]
    ]
    + [(cj.Ridge(), 12, 25, 0.3, 1, {})],
    ids=str,
)
def test_the_posterior_matches_a_brute_force_integral(rng, prior, n, p, effect, noise, settings):
    X, y = rows(rng, n, p, effect, noise)
    post = fit(prior, X, y, **settings)
    evidence, weights, t, means, variances, a, b = brute_force(prior, X, y, **settings)
    assert post.log_evidence() == pytest.approx(evidence, abs=1e-6)
    assert 0 < post.error < 1e-6
    sigma2 = np.full(len(b), settings["sigma"] ** 2) if "sigma" in settings else b / (a - 1)
    mean = weights @ means
    sd = np.sqrt(weights @ (sigma2[:, None] * variances + (means - mean) ** 2))
    np.testing.assert_allclose((post.mean()["w"][-p:] - mean) / sd, 0, atol=1e-6)
    np.testing.assert_allclose(post.sd()["w"][-p:], sd, rtol=1e-6)
    low = post.quantile(0.025)
    site, log_values = ("strength", -np.log(t)) if "strength" in low else ("g", np.log(t))
    below = np.clip((np.log(low[site]) - log_values) / 0.05 + 0.5, 0, 1)
    assert weights @ below == pytest.approx(0.025, abs=2e-4)
    if "sigma" not in settings:
        assert post.mean()["sigma2"] == pytest.approx(weights @ sigma2, rel=1e-6)
        assert weights @ stats.invgamma.cdf(low["sigma2"], a, scale=b) == pytest.approx(0.025)
        scales = np.sqrt(b / a * variances[:, -1])
        assert weights @ stats.t.cdf(low["w"][-1], 2 * a, means[:, -1], scales) == pytest.approx(
            0.025
        )


def test_moments_of_the_strength_that_do_not_exist_are_infinite(rng):
    assert fit(cj.Ridge(), *rows(rng, 500, 3, 5)).mean()["strength"] == np.inf
    for p, finite in (1, 0), (2, 1), (3, 1), (4, 2):
        X, y = rows(rng, 40, p, 2)
        g = fit(cj.GPrior(), X, y).marginal("g")
        assert np.isfinite([g.mean(), g.sd()]).sum() == finite
    _, weights, t, *_ = brute_force(cj.GPrior(), X, y)
    assert g.mean() == pytest.approx(weights @ t, rel=1e-6)
    assert g.sd() == pytest.approx(np.sqrt(weights @ (t - g.mean()) ** 2), rel=1e-4)


@PRIORS
@pytest.mark.parametrize("sigma", [None, 1.5])
def test_predictive_summaries_match_its_joint_draws_and_the_weights(rng, prior, sigma):
    X, y = rows(rng, 15, 3, 0.5)
    post = fit(prior, X, y, sigma=sigma)
    line = post.predict(np.zeros((1, 3)), noise=False)
    np.testing.assert_allclose(line.interval(), post.summary().iloc[0, 2:].to_numpy()[:, None])
    np.testing.assert_allclose(line.sd(), post.sd()["w"][0])
    new = post.predict(X[:2] * 3)
    draws, w = new.sample(20_000, seed=0), post.sample(20_000, seed=1)["w"]
    np.testing.assert_allclose(draws.std(axis=0), new.sd(), rtol=0.03)
    np.testing.assert_allclose((draws < new.quantile(0.1)).mean(axis=0), 0.1, atol=0.01)
    shared = np.cov((w[:, :1] + w[:, 1:] @ (X[:2] * 3).T).T)[0, 1]
    assert np.cov(draws.T)[0, 1] == pytest.approx(shared, abs=0.04 * new.sd().prod())


@pytest.mark.parametrize(("n", "p", "outlier"), [(12, 2, 0), (8, 12, 0), (12, 2, 300)])
def test_leave_one_out_is_the_ratio_of_two_evidences(rng, n, p, outlier):
    """Columns of ±1 keep their scales without an intercept, so refits have the same prior."""
    X = rng.choice([-1.0, 1.0], size=(n, p))
    y = X[:, 0] * (1 + outlier / 3) + rng.normal(size=n) + outlier * (np.arange(n) == 0)
    weights = np.append([1, 2], np.ones(n - 2))
    model = cj.LinearRegression(prior=cj.Ridge(), intercept=False)
    post = cj.exact(model, X, y, weights=weights)
    others = [cj.exact(model, X, y, weights=weights - row) for row in np.eye(n)]
    expected = [post.log_evidence() - other.log_evidence() for other in others]
    np.testing.assert_allclose(post.loo(X, y, weights=weights), expected, atol=1e-7)
    assert others[0].score(X[:1], y[:1]) == pytest.approx(expected[0])


@PRIORS
@pytest.mark.parametrize("slope", [0, 2])
def test_rows_on_a_line_give_a_point_mass(prior, slope):
    x = np.arange(8.0)
    post = fit(prior, x, 5 + slope * x)
    np.testing.assert_allclose(post.mean()["w"], [5, slope], atol=1e-12)
    np.testing.assert_allclose(post.predict([10]).interval(), 5 + slope * 10)
    with pytest.raises(cj.ImproperPosteriorError, match="exactly"):
        post.log_evidence()


def test_a_g_prior_predicts_where_collinear_columns_determine_the_line(rng):
    X, y = rows(rng, 20, 2, 0.5)
    twice = np.column_stack([X, 2 * X[:, 0] + 1])
    post = fit(cj.GPrior(), twice, y)
    expected = fit(cj.GPrior(), X, y).predict(X[:3]).interval()
    np.testing.assert_allclose(post.predict(twice[:3]).interval(), expected)
    with pytest.raises(cj.ImproperPosteriorError, match=r"collinear.*Ridge"):
        post.mean()


def test_a_model_without_slopes_has_no_strength(rng):
    assert list(fit(cj.Ridge(), np.zeros((9, 0)), rng.normal(size=9)).mean()) == ["w", "sigma2"]


@PRIORS
def test_vast_weights_give_least_squares(rng, prior):
    X, y = rows(rng, 20, 3, 1)
    shrunk, plain = (
        cj.exact(cj.LinearRegression(prior=p), X, y, weights=np.full(20, 1e12))
        for p in (prior, None)
    )
    assert shrunk.error < 1e-6
    np.testing.assert_allclose(shrunk.sd()["w"], plain.sd()["w"], rtol=1e-6)


def test_the_noise_has_a_smooth_density_when_the_strength_all_but_decides_it(rng):
    sigma2 = fit(cj.Ridge(), *rows(rng, 150, 400, 0.1)).marginal("sigma2")
    logs = sigma2.log_prob(np.geomspace(*sigma2.interval(0.999), 300))
    assert np.count_nonzero(np.diff(np.sign(np.diff(logs)))) <= 3


@PRIORS
def test_the_plot_of_the_strength_shows_its_prior(rng, prior):
    post = fit(prior, *rows(rng, 20, 3, 1))
    site = list(post.mean())[-1]
    (line,) = (x for x in post.plot(site).axes[0].lines if x.get_label() == "prior")
    x, density = line.get_data()
    truth = stats.invgamma(0.5, scale=10) if site == "g" else stats.fisk(1, scale=3)
    np.testing.assert_allclose(density[x > 0.5], truth.pdf(x[x > 0.5]), rtol=1e-3, atol=1e-6)
