"""The gallery against stock NUTS, and against brute force where that is at hand."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from jax.flatten_util import ravel_pytree
from numpyro.infer.util import constrain_fn, potential_energy, unconstrain_fn
from scipy import special, stats

import conjugant as cj
from conjugant.core.lazy import arviz
from tests.inference.integration import gallery
from tests.inference.integration.gallery import GALLERY

SCHOOLS = "centred_schools", "noncentred_schools", "reparametrised_schools"
#: Their other latents are not Normal given the scalars, or a scalar is discrete.
BY_NUTS = (
    "ridge_with_conjugate_variance",
    "beta_binomial",
    "gamma_poisson",
    "tumours_with_a_factor",
    "dirichlet_hierarchy",
    "gamma_with_unknown_shape",
    "poisson_with_a_conjugate_baseline",
    "spike_and_slab",
)
BY_HAND = *SCHOOLS, "change_point", "change_of_mean", "bioassay"
#: The points on each axis of a grid, by the number of its axes.
POINTS = {1: 200, 2: 120, 3: 40}


def fit(name):
    program, data, over = GALLERY[name]
    post = cj.integrate(program, *data)
    assert post.over == over
    return post


def assert_mixture(marginal, weights, means, sds, tolerance=1e-5):
    """The moments and the CDF of a mixture of Normals, whose components are on the first axis."""
    mean = weights @ means
    sd = np.sqrt(weights @ (sds**2 + (means - mean) ** 2))
    np.testing.assert_allclose((marginal.mean() - mean) / sd, 0, atol=tolerance)
    np.testing.assert_allclose(marginal.sd(), sd, rtol=tolerance)
    below = weights @ stats.norm.cdf(marginal.quantile(0.1), means, sds)
    np.testing.assert_allclose(below, 0.1, atol=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("name", BY_NUTS)
def test_a_program_agrees_with_stock_nuts(name):
    post = fit(name)
    draws = cj.nuts(GALLERY[name].program, *GALLERY[name].data, chains=1, draws=8000, warmup=700)
    for site in post.mean():
        # The share of the draws below each of three quantiles, in Monte Carlo standard errors.
        marginal, x = post.marginal(site), draws["posterior"][site]
        for point in marginal.quantile([0.1, 0.5, 0.9]):
            chance, below = marginal.cdf(point), (x <= point).astype(float)
            if np.all(chance < 1 - 1e-9):
                effective = arviz("stats").ess(below, method="mean").values
                error = np.sqrt(chance * (1 - chance) / effective)
                assert np.all(effective > 100), site
                assert np.all(np.abs(below.mean(("chain", "draw")).values - chance) < 4.5 * error)


def on_a_grid(program, data, post):
    """NumPyro's own density on a wide grid of the scalars. JAX's Hessian gives the other latents.

    Returns the log evidence, the weights, and the means and sds of all the entries at each point.
    """
    chances, count = [1e-4, 1 - 1e-7], sum(np.size(post.mean()[site]) for site in post.over)
    ends = {site: jnp.asarray(post.marginal(site).quantile(chances)) for site in post.axes}
    low, high = (
        unconstrain_fn(program, data, {}, {site: x[i] for site, x in ends.items()}) for i in (0, 1)
    )
    (start, scalars), (stop, _) = (ravel_pytree({k: x[k] for k in post.over}) for x in (low, high))
    middle, others = ravel_pytree({k: (low[k] + high[k]) / 2 for k in low if k not in post.over})

    def at(u):
        def energy(x):
            return potential_energy(program, data, {}, scalars(u) | others(x))

        covariance = jnp.linalg.inv(jax.hessian(energy)(middle))
        mean = middle - covariance @ jax.grad(energy)(middle)
        log = jnp.linalg.slogdet(2 * jnp.pi * covariance)[1] / 2 - energy(mean)
        sds = others(jnp.sqrt(covariance.diagonal()))
        return log, constrain_fn(program, data, {}, scalars(u) | others(mean)), sds

    lines = np.linspace(start - 0.25 * (stop - start), stop + 0.1 * (stop - start), POINTS[count])
    grid = np.stack(np.meshgrid(*lines.T), axis=-1).reshape(-1, count)
    logs, means, sds = jax.tree.map(np.asarray, jax.jit(partial(jax.lax.map, at))(grid))
    logs = np.where(np.isnan(logs), -np.inf, logs) + np.log(lines[1] - lines[0]).sum()
    kept = logs > logs.max() - 30
    means, sds = jax.tree.map(lambda x: x[kept].reshape(kept.sum(), -1), (means, sds))
    return special.logsumexp(logs), special.softmax(logs[kept]), means, sds


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in GALLERY if name not in BY_NUTS + BY_HAND])
def test_a_program_agrees_with_brute_force(name):
    (program, data, _), post = GALLERY[name], fit(name)
    with jax.enable_x64(True), numpyro.validation_enabled(False):
        data = tuple(map(jnp.asarray, data)) if "scan" in name else data
        log_evidence, weights, means, sds = on_a_grid(program, data, post)
    assert post.log_marginal() == pytest.approx(log_evidence, abs=1e-3)
    for site in post.axes:
        mean = weights @ means[site]
        sd = np.sqrt(weights @ (sds.get(site, 0) ** 2 + (means[site] - mean) ** 2))
        np.testing.assert_allclose((np.ravel(post.mean()[site]) - mean) / sd, 0, atol=1e-3)
        np.testing.assert_allclose(np.ravel(post.sd()[site]), sd, rtol=1e-3)


@pytest.mark.parametrize("name", SCHOOLS)
def test_eight_schools_match_a_grid_however_they_are_written(name):
    (sigma, y), tau = gallery.SCHOOLS, np.exp(t := np.arange(-25, 12, 0.02))
    prior = 25 + tau[:, None, None] ** 2 * np.eye(8)
    total = prior + np.diag(sigma**2)
    logs = -(np.linalg.slogdet(2 * np.pi * total)[1] + y @ np.linalg.inv(total) @ y) / 2
    logs += stats.halfcauchy.logpdf(tau, scale=5) + t + np.log(0.02)
    gain, weights, post = prior @ np.linalg.inv(total), special.softmax(logs), fit(name)
    assert_mixture(
        post.marginal("theta"), weights, gain @ y, np.sqrt(gain.diagonal(0, 1, 2)) * sigma
    )
    assert post.log_evidence() == pytest.approx(special.logsumexp(logs), abs=1e-7)
    assert post["tau"].cdf(tau[1300] * np.exp(0.01)) == pytest.approx(
        weights[:1301].sum(), abs=1e-4
    )


def test_a_change_point_matches_a_sum_over_the_days():
    counts, day, post = gallery.before_and_after, np.arange(1, 30), fit("change_point")
    a = 1 + np.array([np.cumsum(counts)[:-1], counts.sum() - np.cumsum(counts)[:-1]])
    b = 0.3 + np.array([day, 30 - day])
    logs = (np.log(0.3) + special.gammaln(a) - a * np.log(b)).sum(axis=0)
    logs -= np.log(29) + special.gammaln(counts + 1).sum()
    np.testing.assert_allclose(
        np.exp(post["day"].log_prob(day)), special.softmax(logs), 1e-9, 1e-17
    )
    assert post.mean()["late"] == pytest.approx(special.softmax(logs) @ (a / b)[1])
    assert post.log_evidence() == pytest.approx(special.logsumexp(logs))
    assert post.error == 0


@pytest.mark.slow
def test_a_discrete_and_a_continuous_scalar_together_match_a_grid():
    y, sigma, post = (
        gallery.shifted,
        np.exp(t := np.arange(-2, 3, 0.02))[:, None],
        fit("change_of_mean"),
    )
    logs, means, sds = [], [], []
    for day in range(24):
        X = np.eye(2)[(np.arange(24) >= day).astype(int)]
        each = [
            stats.multivariate_normal.logpdf(y, cov=4 * X @ X.T + s**2 * np.eye(24))
            for s in sigma[::5, 0]
        ]
        logs.append(each + (stats.halfcauchy.logpdf(sigma[:, 0]) + t)[::5])
        sds.append((1 / 4 + X.sum(axis=0) / sigma[::5] ** 2) ** -0.5)
        means.append(y @ X / sigma[::5] ** 2 * sds[-1] ** 2)
    weights = special.softmax(logs)
    assert_mixture(post["means"], weights.ravel(), np.vstack(means), np.vstack(sds))
    np.testing.assert_allclose(
        np.exp(post["day"].log_prob(np.arange(24))), weights.sum(axis=1), atol=1e-7
    )
    draws = post.sample(2000, seed=0)
    assert draws["day"].dtype.kind == "i"
    assert (
        cj.agreement(post, {k: x.reshape(4, 500, *x.shape[1:]) for k, x in draws.items()}).verdict
        == "agree"
    )


def test_the_bioassay_matches_a_grid():
    (dose, n, deaths), post = GALLERY["bioassay"].data, fit("bioassay")
    a, b = np.meshgrid(np.arange(-8, 20, 0.1), np.arange(-8, 120, 0.2))
    logs = stats.binom.logpmf(deaths, n, special.expit(a[..., None] + b[..., None] * dose))
    weights = special.softmax(logs.sum(axis=-1))
    for site, x in (("alpha", a), ("beta", b)):
        mean = np.sum(weights * x)
        sd = np.sqrt(np.sum(weights * (x - mean) ** 2))
        assert (post.mean()[site], post.sd()[site]) == pytest.approx((mean, sd), abs=1e-4 * sd)
    chances = post.predict(np.array([0.0, 0.2]), np.array([1, 4])).mean()
    expected = [np.sum(weights * special.expit(a + b * x)) * k for x, k in ((0, 1), (0.2, 4))]
    np.testing.assert_allclose(chances, expected, 1e-4)
