import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import integrate, special, stats

import conjugant as cj


def test_nuts_samples_a_program_that_is_not_conjugate():
    def logistic(y):
        with numpyro.plate("coin", 1):
            eta = numpyro.sample("eta", dist.Normal(0.0, 2.0))
        numpyro.deterministic("p", 1 / (1 + 2.718281828459045**-eta))
        numpyro.sample("y", dist.Bernoulli(logits=eta), obs=y)

    tree = cj.nuts(logistic, [1, 1, 0, 1, 1], chains=2)
    grid = np.linspace(-15, 15, 4001)
    density = stats.norm.pdf(grid, 0, 2) * special.expit(grid) ** 4 * special.expit(-grid)
    mean = integrate.trapezoid(grid * density) / integrate.trapezoid(density)
    eta = tree.posterior["eta"]
    assert (eta.dims, eta.shape, eta.dtype) == (("chain", "draw", "coin"), (2, 2500, 1), np.float64)
    assert float(eta.mean()) == pytest.approx(mean, abs=0.1)
    assert np.allclose(tree.posterior["p"], special.expit(eta.values))
    assert tree.log_likelihood["y"].shape == (2, 2500, 5)
    assert not tree.sample_stats["diverging"].any()


@pytest.mark.slow
def test_a_discrete_latent_with_few_values_gets_gibbs_steps():
    def switch(y):
        on = numpyro.sample("on", dist.Bernoulli(0.3), infer={"enumerate": "parallel"})
        x = numpyro.sample("x", dist.Normal(0.0, 1.0))
        numpyro.sample("y", dist.Normal(x + on, 1.0), obs=y)

    on, off = np.array([0.3, 0.7]) * stats.norm.pdf(2.0, [1, 0], np.sqrt(2))
    draws = cj.nuts(switch, 2.0, chains=1, draws=6000).posterior["on"]
    assert float(draws.mean()) == pytest.approx(on / (on + off), abs=0.04)


def test_a_discrete_latent_with_endless_values_is_refused():
    def claims(counts=None):
        rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
        numpyro.sample("counts", dist.Poisson(rate), obs=counts)

    with pytest.raises(cj.DataError, match="'counts' is discrete, unobserved"):
        cj.nuts(claims)


@pytest.mark.parametrize(("x", "y"), [([1.0, np.nan], [1, 0]), ([1.0, 2.0], [1, 2])])
def test_data_that_leave_no_valid_start_are_refused(x, y):
    def logistic(x, y):
        w = numpyro.sample("w", dist.Normal(0.0, 1.0))
        numpyro.sample("y", dist.Bernoulli(logits=w * x), obs=y)

    with pytest.raises(cj.DataError, match="no start"):
        cj.nuts(logistic, x, y, draws=10, warmup=10)


def test_a_latent_may_bound_the_support_of_numpy_observations():
    def tanks(y):
        most = numpyro.sample("most", dist.Pareto(1.0, 4.0))
        numpyro.sample("y", dist.Uniform(0.0, most), obs=y)

    draws = cj.nuts(tanks, np.array([0.5, 0.9]), chains=2).posterior["most"]
    assert float(draws.median()) == pytest.approx(stats.pareto(4 + 2).median(), abs=0.02)
