"""Partial pooling"""

import time
import tracemalloc
from functools import cache

import numpy as np

import conjugant as cj
from benchmarks.timing import Race

GROUPS = 10_000


def coins(groups):
    rng = np.random.default_rng(0)
    trials = rng.integers(10, 1000, groups)
    return rng.binomial(trials, rng.beta(5, 45, groups)), trials, np.arange(groups)


def fit(heads, trials, by):
    return cj.exact(cj.HierarchicalCoin(), heads, trials, by=by)


def moments(data):
    post = fit(*data)
    return post.mean(), post.sd()


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


@cache
def nuts():
    """The seconds for one chain of 1,000 draws after 1,000, of the model with stock densities."""
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    def model(heads, trials):
        mu = numpyro.sample("mu", dist.Beta(0.5, 0.5))
        spread = numpyro.sample("spread", dist.HalfCauchy(4.0))
        size = 1 / (mu * (1 - mu) * spread**2)
        with numpyro.plate("group", len(heads)):
            theta = numpyro.sample("theta", dist.Beta(mu * size, (1 - mu) * size))
            numpyro.sample("heads", dist.Binomial(trials, theta), obs=heads)

    def sample(heads, trials, _):
        mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(jax.random.key(0), heads, trials)
        return np.asarray(mcmc.get_samples()["theta"]).mean(axis=0)

    return seconds(sample, *coins(GROUPS))


def peak_bytes(data):
    tracemalloc.start()
    moments(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def races():
    data, more = coins(GROUPS), coins(10 * GROUPS)
    fit(*coins(10)).summary()  # loads SciPy
    yield Race(
        "10,000 pooled coins, means and sds",
        lambda: min(seconds(moments, data) for _ in range(3)),
        {"NumPyro's NUTS, one chain": nuts},
        100,
        self_timed=True,
    )
    yield Race(
        "10,000 pooled coins, every interval",
        lambda: seconds(lambda: fit(*data).summary()),
        {"NumPyro's NUTS, one chain": nuts},
        10,
        self_timed=True,
    )

    def in_proportion(*_):
        assert peak_bytes(more) <= 12 * peak_bytes(data)

    yield Race(
        "100,000 pooled coins, means and sds",
        lambda: moments(more),
        {"12 fits of 10,000": lambda: [moments(data) for _ in range(12)]},
        1,
        same=in_proportion,
    )
