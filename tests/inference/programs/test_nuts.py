from functools import partial

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers, sample
from numpyro.contrib.control_flow import scan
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
@pytest.mark.parametrize("chains", [1, 4])
def test_data_that_leave_no_valid_start_are_refused(x, y, chains):
    def logistic(x, y):
        w = numpyro.sample("w", dist.Normal(0.0, 1.0))
        numpyro.sample("y", dist.Bernoulli(logits=w * x), obs=y)

    with pytest.raises(cj.DataError, match="no start"):
        cj.nuts(logistic, x, y, chains=chains, draws=10, warmup=10)


def test_a_latent_may_bound_the_support_of_numpy_observations():
    def tanks(y):
        most = numpyro.sample("most", dist.Pareto(1.0, 4.0))
        numpyro.sample("y", dist.Uniform(0.0, most), obs=y)

    draws = cj.nuts(tanks, np.array([0.5, 0.9]), chains=2).posterior["most"]
    assert float(draws.median()) == pytest.approx(stats.pareto(4 + 2).median(), abs=0.02)


@pytest.mark.slow
def test_a_discrete_latent_reaches_every_value_wherever_they_start():
    def die():
        k, m = sample("k", dist.DiscreteUniform(1, 6)), sample("m", dist.Normal())
        sample("y", dist.Normal(k + m), obs=6.0)
        sample("other", dist.DiscreteUniform(np.array([-2, 4]), np.array([0, 5])))

    draws = cj.nuts(die, chains=1, draws=10_000).posterior
    weights = stats.norm.pdf(6, np.arange(1, 7), np.sqrt(2))
    assert float((draws["k"] == 6).mean()) == pytest.approx(weights[5] / weights.sum(), abs=0.04)
    assert [set(np.unique(x)) for x in draws["other"].values[0].T] == [{-2, -1, 0}, {4, 5}]


@pytest.mark.parametrize("bounded", [partial(dist.Uniform, 0), dist.Binomial])
def test_a_support_that_a_discrete_latent_moves_is_refused(bounded):
    def program():
        k, m = sample("k", dist.DiscreteUniform(1, 6)), sample("m", dist.Uniform())
        sample("x", bounded(k, m) if bounded is dist.Binomial else bounded(k))

    with pytest.raises(cj.DataError, match="support of 'x' depends on another latent"):
        cj.nuts(program)


@pytest.mark.slow
def test_any_names_masks_and_scales_give_the_groups_of_arviz():
    def program(y):
        energy = sample("energy", dist.Normal(0.0, 1.0).expand([2]))
        with handlers.scope(prefix="a"):
            mean = energy[0] + sample("lp", dist.Normal())
            with handlers.mask(mask=~y.mask), handlers.scale(scale=2.0):
                sample("y", dist.Normal(mean, 1.0), obs=y)

    tree = cj.nuts(program, np.ma.masked_invalid([1.0, np.nan, 3.0]), chains=1, draws=20, warmup=20)
    energy, other = (tree.posterior[name].values for name in ("energy", "a\N{DIVISION SLASH}lp"))
    each = 2 * stats.norm.logpdf([1.0, 3.0], (energy[..., 0] + other)[..., None])
    np.testing.assert_allclose(tree.log_likelihood["a\N{DIVISION SLASH}y"], each)
    prior = stats.norm.logpdf(energy).sum(axis=-1) + stats.norm.logpdf(other)
    np.testing.assert_allclose(tree.sample_stats["lp"], prior + each.sum(axis=-1))
    assert tree.sample_stats["energy"].dims == ("chain", "draw")


@pytest.mark.slow
def test_a_gap_in_a_masked_array_is_a_missing_value():
    def program(y):
        sample("y", dist.Normal(sample("mu", dist.Normal())), obs=y)

    with pytest.raises(cj.DataError, match="missing value"):
        cj.nuts(program, np.ma.masked_greater([1.0, 99.0], 9), chains=1, draws=5, warmup=5)


@pytest.mark.slow
def test_discrete_latents_inside_a_scan_are_sampled():
    def program():
        sample("m", dist.Normal())
        scan(lambda last, _: (sample("z", dist.Bernoulli(0.2 + 0.5 * last)), None), 0, None, 2)

    draws = cj.nuts(program, chains=1, draws=5000).posterior["z"].values[0]
    assert draws.mean(axis=0) == pytest.approx([0.2, 0.2 + 0.5 * 0.2], abs=0.04)
