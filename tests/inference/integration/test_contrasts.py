import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

import conjugant as cj

SE, Y = np.array([[15.0, 10, 16, 11], [28, 8, -3, 7]])


def schools(se, y):
    mu = numpyro.sample("mu", dist.Normal(0.0, 5.0))
    tau = numpyro.sample("tau", dist.HalfCauchy(5.0))
    with numpyro.plate("school", len(se)):
        theta = numpyro.sample("theta", dist.Normal(mu, tau))
        numpyro.sample("y", dist.Normal(theta, se), obs=y)


def test_a_contrast_of_normal_latents_has_the_distribution_of_the_combined_draws():
    post, c, q = cj.integrate(schools, SE, Y), [2, -1, 0, 0.5], [0.05, 0.5, 0.95]
    exact = post.contrast({f"theta[{j}]": x for j, x in enumerate(c)})
    draws = post.sample(20_000, seed=0)["theta"] @ c
    np.testing.assert_allclose(exact.cdf(np.quantile(draws, q)), q, atol=0.012)
    assert post.contrast({"theta[1]": 1}).sf(3) == pytest.approx(post["theta[1]"].sf(3))
    assert post.contrast({"tau": -1}).cdf(-2) == pytest.approx(post["tau"].sf(2))
