"""Programs that are made to mislead a quadrature. Each must come out right, or be refused."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy import special as special_jax
from numpyro import factor, plate, sample
from numpyro.distributions import constraints
from scipy import special, stats

import conjugant as cj
from tests.inference.integration import gallery
from tests.inference.integration.gallery import flat

pytestmark = pytest.mark.slow

rng = np.random.default_rng(1)
TWO_CLUSTERS = np.r_[rng.normal(-2, 1, 25), rng.normal(3, 1, 25)]


def assert_moments(marginal, x, logs, tolerance=1e-4):
    """Against the trapezoid rule on the points x."""
    weights = special.softmax(logs + np.log(np.gradient(x)))
    mean = weights @ x
    sd = np.sqrt(weights @ (x - mean) ** 2)
    assert (marginal.mean(), marginal.sd()) == pytest.approx((mean, sd), abs=tolerance * sd)


def test_two_distant_modes_are_both_found():
    def square():
        sample("y", dist.Normal(sample("x", dist.Normal(5.0, 30.0)) ** 2, 20.0), obs=1600.0)

    x = np.arange(-50, 50, 0.01)
    logs = stats.norm.logpdf(x, 5, 30) + stats.norm.logpdf(1600, x**2, 20)
    post = cj.integrate(square)
    assert_moments(post["x"], x, logs)
    assert post["x"].cdf(0) == pytest.approx(special.softmax(logs)[x < 0].sum(), abs=1e-5)


def test_a_narrow_likelihood_far_out_in_a_wide_prior_is_found():
    def far():
        sample("y", dist.Normal(sample("x", dist.Cauchy(0.0, 100.0)), 1e-3), obs=123456.0)

    x = cj.integrate(far)["x"]
    assert (x.mean(), x.sd()) == pytest.approx((123456, 1e-3), abs=1e-7)


@pytest.mark.parametrize(("place", "width"), [(3.7, 0.01), (37.0, 1e-3), (0.3, 1e-7)])
def test_a_spike_in_a_slab_is_right_or_refused(place, width):
    def spiked():
        parts = dist.Normal(jnp.array([0.0, place]), jnp.array([10.0, width]))
        sample("x", dist.MixtureSameFamily(dist.Categorical(jnp.array([0.7, 0.3])), parts))

    try:
        post = cj.integrate(spiked)
    except cj.NotConjugateError:
        return
    assert post["x"].mean() == pytest.approx(0.3 * place, abs=1e-4)
    assert post.log_evidence() == pytest.approx(0, abs=1e-5)


def test_the_true_frequency_is_found_among_many_modes():
    t = np.sort(rng.uniform(0, 30, 25))
    y = np.sin(7.3 * t) + rng.normal(0, 0.5, 25)

    def wave(t, y):
        sample("y", dist.Normal(jnp.sin(sample("w", dist.Uniform(0.0, 20.0)) * t), 0.5), obs=y)

    w = np.arange(0, 20, 5e-4)
    logs = stats.norm.logpdf(y, np.sin(w[:, None] * t), 0.5).sum(axis=1)
    assert_moments(cj.integrate(wave, t, y)["w"], w, logs)


def test_a_straight_ridge_is_followed():
    def ridge():
        a, b = sample("a", dist.Normal(0.0, 10.0)), sample("b", dist.Normal(0.0, 10.0))
        sample("y", dist.Normal(a + b, 1e-3), obs=2.0)

    a = cj.integrate(ridge, over=["a", "b"])["a"]
    assert (a.mean(), a.sd(), a.quantile(0.9)) == pytest.approx(
        (1, 50**0.5, stats.norm.ppf(0.9, 1, 50**0.5)), abs=2e-3
    )


def test_a_latent_that_the_scalar_all_but_determines_has_smooth_quantiles():
    def tied():
        a, b = sample("a", dist.Normal(0.0, 1.0)), sample("b", dist.Normal(0.0, 1.0))
        sample("y", dist.Normal(a + b, 0.02), obs=0.0)

    chances, sd = np.linspace(0.02, 0.98, 17), (1 - 1 / 2.0004) ** 0.5
    b = cj.integrate(tied, over="a")["b"]
    np.testing.assert_allclose(b.quantile(chances), stats.norm.ppf(chances, 0, sd), atol=1e-4)


def test_a_thin_curved_ridge_is_refused():
    def product():
        a, b = (sample(name, dist.LogNormal(0.0, 1.0)) for name in "ab")
        sample("y", dist.Normal(a + b, 1e-3), obs=3.0)

    with pytest.raises(cj.NotConjugateError, match=r"not settled.*cj\.nuts"):
        cj.integrate(product)


def test_both_labellings_of_a_mixture_are_found():
    def mixture(y):
        means = sample("means", dist.Normal(0.0, 5.0).expand([2]))
        halves = dist.Categorical(jnp.ones(2) / 2)
        sample("y", dist.MixtureSameFamily(halves, dist.Normal(means, 1.0)), obs=y)

    x = np.arange(-5, 6, 0.05)
    each, prior = stats.norm.pdf(TWO_CLUSTERS, x[:, None]), stats.norm.logpdf(x, 0, 5)
    logs = np.log(each[:, None] + each).sum(axis=-1) + prior + prior[:, None]
    post = cj.integrate(mixture, TWO_CLUSTERS)
    for i in range(2):
        assert_moments(post["means"].entry(i), x, special.logsumexp(logs, axis=1), 1e-3)


def test_a_kink_is_integrated():
    def lasso():
        sample("y", dist.Normal(sample("x", dist.Laplace(0.0, 0.5)), 1.0), obs=1.5)

    x = np.arange(-8, 8, 1e-3)
    assert_moments(cj.integrate(lasso)["x"], x, -2 * np.abs(x) - (x - 1.5) ** 2 / 2)


def test_mass_at_a_boundary_is_integrated():
    def rare():
        sample("k", dist.Binomial(50, sample("p", dist.Beta(0.3, 2.0))), obs=0)

    p, exact = cj.integrate(rare, over="p")["p"], stats.beta(0.3, 52)
    found = p.mean(), p.sd(), *p.quantile([0.01, 0.9])
    assert found == pytest.approx((exact.mean(), exact.std(), *exact.ppf([0.01, 0.9])), rel=1e-4)


def test_a_heavy_tail_has_its_quantiles_and_no_finite_sd():
    x = cj.integrate(lambda: sample("x", dist.StudentT(1.5, 2.0, 3.0)))["x"]
    assert x.quantile(0.999) == pytest.approx(stats.t.ppf(0.999, 1.5, 2, 3), rel=1e-4)
    assert not np.isfinite(x.sd())


def test_a_conjugate_latent_has_no_finite_sd_if_the_scale_of_its_prior_has_none():
    def funnel():
        sample("x", dist.Normal(0.0, jnp.exp(sample("log_tau", dist.Logistic(0.0, 0.75)))))

    assert not np.isfinite(cj.integrate(funnel).sd()["x"])


def test_a_tail_that_rounding_cuts_short_gives_no_false_moment():
    def collapsed(n, y):
        ab = sample("ab", flat(2, support=constraints.positive))
        factor("prior", -2.5 * jnp.log(ab.sum()))
        sample("y", dist.BetaBinomial(ab[0], ab[1], n), obs=y)

    data = gallery.trials, gallery.successes
    found, whole = (
        cj.integrate(f, *data)["ab"] for f in (collapsed, gallery.tumours_with_a_factor)
    )
    np.testing.assert_allclose(found.quantile([0.1, 0.9]), whole.quantile([0.1, 0.9]), 5e-3)
    assert not np.isfinite(found.mean()).any()


def test_huge_shapes_beside_invalid_ones_make_no_false_modes():
    def in_logs(n, y):
        mean, log_sum = special_jax.expit(sample("logit", flat())), sample("log_sum", flat())
        a = jnp.exp(log_sum) * mean
        b = jnp.exp(log_sum) - a
        factor("prior", jnp.log(a * b) - 2.5 * log_sum)
        sample("y", dist.Binomial(n, sample("theta", dist.Beta(a, b).expand([len(n)]))), obs=y)

    data = gallery.trials, gallery.successes
    found, whole = (
        cj.integrate(f, *data)["theta"] for f in (in_logs, gallery.tumours_with_a_factor)
    )
    np.testing.assert_allclose(found.mean(), whole.mean(), 1e-4)


def step(y):
    x = sample("x", dist.Normal(0.0, 1.0))
    sample("y", dist.Normal(jnp.where(x > 0.3, 1.0, 0.0), 1.0), obs=y)


def taxicab(y):
    sample("y", dist.Uniform(0.0, sample("top", dist.LogNormal(0.0, 1.0))), obs=y)


@pytest.mark.parametrize("program", [step, taxicab])
def test_a_discontinuous_likelihood_is_refused(program):
    with pytest.raises((cj.NotConjugateError, cj.ImproperPosteriorError), match=r"jump.*cj\.nuts"):
        cj.integrate(program, np.array([0.9, 1.2, 0.4]))


def log_uniform_spread(y, centred=True):
    mu, tau = sample("mu", flat()), jnp.exp(sample("log_tau", flat()))
    with plate("group", len(y)):
        theta = (
            sample("x", dist.Normal(mu, tau)) if centred else mu + tau * sample("x", dist.Normal())
        )
        sample("y", dist.Normal(theta, 1.0), obs=y)


def flat_spread(y):
    mu, tau = sample("mu", flat()), sample("tau", flat(support=constraints.positive))
    sample("y", dist.Normal(mu, jnp.sqrt(1 + tau**2)), obs=y)


def separated(y):
    sample("y", dist.Bernoulli(logits=sample("b", flat()) * (y - 0.5)), obs=y)


def collinear(y):
    w, sigma = sample("w", flat(2)), sample("sigma", dist.HalfNormal(1.0))
    sample("y", dist.Normal(np.c_[np.arange(4.0), 3 * np.arange(4.0)] @ w, sigma), obs=y)


def perfect_fit(y):
    sample("y", dist.Normal(sample("mu", dist.Normal()), sample("s", dist.HalfNormal(1.0))), obs=y)


def flat_shapes(y):
    ab = sample("ab", flat(2, support=constraints.positive))
    sample("y", dist.Binomial(40, sample("theta", dist.Beta(*ab).expand([len(y)]))), obs=y)


def growing_factor(y):
    factor("f", sample("x", dist.Cauchy()) ** 2 / 1e4)


@pytest.mark.parametrize(
    ("program", "data"),
    [
        (log_uniform_spread, ([0.3, -1.0, 2.0, 0.7],)),
        # The tail levels off only after the density has fallen by a hundred nats.
        (log_uniform_spread, ([10.0, -9.0, 2.0, 0.7],)),
        (log_uniform_spread, ([10.0, -9.0, 2.0, 0.7], False)),
        (flat_spread, ([1.0, 4.0],)),
        (separated, ([0, 0, 1, 1],)),
        (collinear, ([0.1, 1.2, 1.9, 3.3],)),
        (perfect_fit, ([0.5] * 5,)),
        (flat_shapes, ([1, 30, 5, 22, 38, 2, 11, 35],)),
        (growing_factor, (None,)),
    ],
)
@pytest.mark.slow
def test_an_improper_posterior_is_an_error(program, data):
    with pytest.raises(cj.ImproperPosteriorError, match="improper"):
        cj.integrate(program, *(np.array(x) if isinstance(x, list) else x for x in data))


def test_four_scalars_are_refused():
    def four(y):
        a, b, c, d = (sample(name, dist.HalfNormal(1.0)) for name in "abcd")
        sample("y", dist.Normal(a - b, c + d), obs=y)

    def logistic(X, y):
        sample("y", dist.Bernoulli(logits=X @ sample("w", dist.Normal().expand([4]))), obs=y)

    with pytest.raises(cj.NotConjugateError, match=r"'a', 'b', 'c', 'd', which are 4 .*cj\.nuts"):
        cj.integrate(four, 1.0)
    with pytest.raises(cj.NotConjugateError, match=r"site 'y', it depends on 'w'.*cj\.nuts"):
        cj.integrate(logistic, np.eye(4), np.ones(4))


def test_a_mean_that_is_linear_only_for_likely_values_is_not_taken_to_be_conjugate():
    def clipped():
        w, s = sample("w", dist.Normal().expand([4])), sample("s", dist.HalfNormal(1.0))
        sample("y", dist.Normal(jnp.where(s > 50, w**2, w), s), obs=np.ones(4))

    with pytest.raises(cj.NotConjugateError):
        cj.integrate(clipped)


def test_a_function_that_differs_from_call_to_call_is_not_certified():
    noise = np.random.default_rng(0)

    def restless(y):
        gallery.exponential_regression(noise.normal(size=len(y)), y)

    with pytest.raises(cj.NotConjugateError, match="could not be certified"):
        cj.integrate(restless, gallery.y)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_units_of_the_data_do_not_matter(unit):
    X, y = gallery.X, gallery.y
    (w, (squares,), *_), post = (
        np.linalg.lstsq(X, y),
        cj.integrate(gallery.flat_regression, X, y * unit),
    )
    np.testing.assert_allclose(post.mean()["w"], w * unit, 1e-7)
    median = np.sqrt(stats.invgamma.median(18, scale=squares / 2)) * unit
    assert post["sigma"].quantile(0.5) == pytest.approx(median, rel=1e-6)
