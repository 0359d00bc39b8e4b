import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers, sample

import conjugant as cj
from tests.inference.programs.gallery import GALLERY


@pytest.mark.parametrize("name", GALLERY)
def test_a_conjugate_program_has_the_textbook_posterior(name):
    model, data, expected = GALLERY[name]()
    post = cj.exact(model, *data)
    assert list(post.mean()) == list(expected)
    for site, marginal in expected.items():
        np.testing.assert_allclose(post.mean()[site], marginal.mean(), rtol=1e-9, strict=True)
        np.testing.assert_allclose(post.sd()[site], marginal.std(), rtol=1e-9)
        if hasattr(marginal, "ppf"):
            np.testing.assert_allclose(post.quantile(0.1)[site], marginal.ppf(0.1), rtol=1e-8)
    assert [line.partition(":")[0] for line in post.explain().splitlines()] == list(expected)
    assert list(post.prior_marginals()) == list(post.map()) == list(expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", GALLERY)
def test_a_conjugate_program_agrees_with_nuts(name):
    model, data, _ = GALLERY[name]()
    report = cj.check(model, *data, draws=1000, false_alarm=0.001 / len(GALLERY))
    assert report.verdict == "agree", report


def latent(name="x", fn=None):
    return sample(name, fn or dist.Normal())


def beta():
    return latent("theta", dist.Beta(2.0, 2.0))


def rate(name="rate"):
    return latent(name, dist.Gamma(2.0, 1.0))


def variance():
    return latent("v", dist.InverseGamma(2.0, 1.0))


def covariance():
    return latent("cov", dist.InverseWishart(4.0, jnp.eye(2)))


def shares():
    return latent("p", dist.Dirichlet(jnp.ones(3)))


class Tilted(dist.Poisson):
    def log_prob(self, value):
        return super().log_prob(value) - self.rate**2


@jax.custom_jvp
def disguised(x):
    return x


disguised.defjvp(lambda x, t: (x[0], 2 * t[0]))


def with_factor():
    x = latent()
    numpyro.factor("penalty", -(x**4))
    return dist.Normal(x)


def with_masked_prior():
    with handlers.mask(mask=False):
        x = latent()
    return dist.Normal(x)


def with_two_variances():
    v = variance()
    return dist.Normal(latent("x", dist.Normal(0, jnp.sqrt(v))), rate() ** -0.5)


def with_unscaled_mean():
    return dist.MultivariateNormal(latent("x", dist.Normal(jnp.zeros(2))), covariance())


def with_two_means():
    cov = covariance()
    x, z = (latent(name, dist.MultivariateNormal(jnp.zeros(2), cov)) for name in "xz")
    return dist.MultivariateNormal(x + z, cov)


# The distribution of an observation y = (1, 1), the site to blame, and the reason.
NEAR_MISSES = {
    "logit link": (lambda: dist.Bernoulli(logits=latent()), "y", "logit link"),
    "sigmoid": (lambda: dist.Bernoulli(jax.nn.sigmoid(latent())), "y", "'x' through logistic"),
    "log link": (lambda: dist.Poisson(jnp.exp(latent())), "y", "'x' through exp"),
    "theta squared": (lambda: dist.Bernoulli(beta() ** 2), "y", "power 2"),
    "half theta": (lambda: dist.Bernoulli(beta() / 2), "y", "mixes 'theta'"),
    "false positives": (lambda: dist.Bernoulli(0.1 + 0.9 * beta()), "y", "mixes 'theta'"),
    "product": (lambda: dist.Normal(latent() * latent("z")), "y", "product of latents"),
    "product of rates": (lambda: dist.Poisson(rate() * rate("other")), "y", "product of latents"),
    "sum of rates": (lambda: dist.Poisson(rate() + rate("other")), "y", "is a sum"),
    "rate plus one": (lambda: dist.Poisson(rate() + 1), "y", "is a sum"),
    "rate plus a trifle": (lambda: dist.Poisson(rate() + 1e-30), "y", "is a sum"),
    "nearly the rate": (lambda: dist.Poisson(rate() ** (1 + 1e-12)), "y", "needs the power 1"),
    "root of a square": (lambda: dist.Normal(jnp.sqrt(latent() ** 2)), "y", "power 2"),
    "truncated prior": (
        lambda: dist.Normal(latent("x", dist.TruncatedNormal(low=-50.0))),
        "x",
        "Truncated",
    ),
    "narrow uniform": (lambda: dist.Bernoulli(latent("x", dist.Uniform(0, 0.9))), "x", "0 to 1"),
    "half-Normal scale": (lambda: dist.Normal(0, latent("x", dist.HalfNormal())), "x", "HalfNorm"),
    "Gamma scale": (lambda: dist.Normal(0, rate()), "y", "needs the power -0.5"),
    "Gamma variance": (lambda: dist.Normal(0, jnp.sqrt(rate())), "y", "needs the power -0.5"),
    "variance as scale": (lambda: dist.Normal(0, variance()), "y", "needs the power 0.5"),
    "variance with a floor": (lambda: dist.Normal(0, jnp.sqrt(variance() + 1e-9)), "y", "power"),
    "semi-conjugate": (lambda: dist.Normal(latent(), jnp.sqrt(variance())), "y", "another var"),
    "two variances": (with_two_variances, "y", "another variance"),
    "Student-t": (lambda: dist.StudentT(1e6, latent()), "y", "StudentT likelihood"),
    "far clip": (lambda: dist.Normal(jnp.clip(latent(), -1e6, 1e6)), "y", "'x' through clip"),
    "far where": (lambda: dist.Normal(jnp.where((x := latent()) < 99, x, 0)), "y", "comparison"),
    "abs": (lambda: dist.Normal(jnp.abs(latent() + 1e3)), "y", "'x' through abs"),
    "relu": (lambda: dist.Normal(jax.nn.relu(latent() + 1e3)), "y", "custom derivative"),
    "stop_gradient": (lambda: dist.Normal(jax.lax.stop_gradient(latent())), "y", "stop_gradient"),
    "custom derivative": (lambda: dist.Normal(disguised(latent())), "y", "custom derivative"),
    "rounding": (lambda: dist.Normal(latent().astype(jnp.float16)), "y", "float16"),
    "factor": (with_factor, "penalty", "factor"),
    "discrete latent": (lambda: dist.Normal(latent("z", dist.Bernoulli(0.5))), "z", "discrete"),
    "unknown shape": (lambda: dist.Gamma(rate(), 1.0), "y", "concentration .* must be known"),
    "hyperprior": (lambda: dist.Poisson(latent("x", dist.Gamma(2, rate()))), "x", "must be known"),
    "Gamma mean": (lambda: dist.Normal(rate()), "y", "whose prior is Gamma"),
    "Beta rate": (lambda: dist.Poisson(beta()), "y", "whose prior is Beta"),
    "subclass": (lambda: Tilted(rate()), "y", "Tilted"),
    "masked prior": (with_masked_prior, "x", "masked"),
    "latent mask": (lambda: dist.Normal(x := latent()).mask(x < 99), "y", "mask"),
    "mixed categories": (lambda: dist.Categorical(shares() / 2 + 1 / 6), "y", "mixes 'p'"),
    "some categories": (lambda: dist.Categorical(shares()[:2]), "y", "sum to 1"),
    "covariance with jitter": (
        lambda: dist.MultivariateNormal(0.0, covariance() + 1e-12 * jnp.eye(2)),
        "y",
        "factorises",
    ),
    "covariance as precision": (
        lambda: dist.MultivariateNormal(0.0, precision_matrix=covariance()),
        "y",
        "factorises",
    ),
    "mean that the covariance does not scale": (with_unscaled_mean, "y", "another variance"),
    "two means": (with_two_means, "y", "one latent vector"),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_refused_by_its_structure(name):
    likelihood, site, reason = NEAR_MISSES[name]
    with pytest.raises(cj.NotConjugateError, match=f"site '{site}': .*{reason}.*cj.nuts"):
        cj.exact(lambda: sample("y", likelihood(), obs=np.ones(2, dtype=int)))


BAD_DATA = {
    r"y\[1\] is 2.0: it must be 0 or 1": (lambda: dist.Bernoulli(beta()), [0, 2]),
    r"y\[0\] is 7.0: .* to total_count": (lambda: dist.Binomial(5, beta()), [7]),
    r"y\[1\] is 0.5: it must be a whole": (lambda: dist.Poisson(rate()), [1, 0.5]),
    r"y\[1, 0\] is nan: it must be finite": (lambda: dist.Normal(latent()), [[1], [np.nan]]),
    r"y\[0\] is 3.0: it must be less than 3": (lambda: dist.Categorical(shares()), [3]),
    r"y\[0\] is -1.0: it must be positive": (lambda: dist.LogNormal(latent()), [-1.0]),
    r"total_count of y is 1.0": (lambda: dist.Multinomial(probs=shares()), [1, 2, 3]),
    r"scale of y\[0\] is -1.0": (lambda: dist.Normal(latent(), -1.0), [0.0]),
    r"rate of x is 0.0": (lambda: dist.Poisson(latent("x", dist.Gamma(1.0, 0.0))), [1]),
    r"count where the rate": (lambda: dist.Poisson(rate() * 0), [1]),
    r"loc of y\[1\] is nan": (lambda: dist.Normal(latent() * np.array([1, np.nan])), [0, 0]),
    r"y\[1\] depends on an index that is out of range": (
        lambda: dist.Poisson(latent("x", dist.Gamma(jnp.ones(2)))[np.array([1, 2])]),
        [0, 0],
    ),
    r"y depends on an index that is out of range": (
        lambda: dist.Normal(latent("x", dist.Normal(jnp.zeros(2)))[2]),
        0.0,
    ),
    r"covariance of y must be .* positive definite": (
        lambda: dist.MultivariateNormal(latent() * jnp.ones(2), -jnp.eye(2)),
        [0.0, 0.0],
    ),
}


@pytest.mark.parametrize("message", BAD_DATA)
def test_bad_data_are_refused_by_position(message):
    likelihood, y = BAD_DATA[message]
    with pytest.raises(cj.DataError, match=message):
        cj.exact(lambda y: sample("y", likelihood(), obs=y), y)


def test_a_python_branch_on_a_latent_is_refused():
    def model():
        sample("y", dist.Normal(1.0 if latent() > 0 else 0.0), obs=1.0)

    with pytest.raises(cj.NotConjugateError, match="cannot be traced"):
        cj.exact(model)


def test_a_function_that_changes_between_calls_fails_the_certificate():
    rates = iter(range(1, 10))

    def model():
        sample("y", dist.Poisson(rate() * next(rates)), obs=3)

    with pytest.raises(cj.NotConjugateError, match="could not be certified"):
        cj.exact(model)
