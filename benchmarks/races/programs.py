"""Your own NumPyro function, with compilation on both sides"""

import tracemalloc
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

import conjugant as cj
from benchmarks.timing import Race

GROUPS = 1000


def claims(exposure, counts):
    rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
    numpyro.sample("counts", dist.Poisson(rate * exposure), obs=counts)


def regression(X, y):
    sigma = jnp.sqrt(numpyro.sample("sigma2", dist.InverseGamma(2.0, 1.0)))
    w = numpyro.sample("w", dist.Normal(jnp.zeros(X.shape[1]), 10 * sigma))
    numpyro.sample("y", dist.Normal(X @ w, sigma), obs=y)


def hierarchy(group, y):
    mu = numpyro.sample("mu", dist.Normal(0.0, 10.0))
    with numpyro.plate("group", int(group.max()) + 1):
        theta = numpyro.sample("theta", dist.Normal(mu, 1.0))
    numpyro.sample("y", dist.Normal(theta[group], 1.0), obs=y)


def data_for(program, rows, groups=GROUPS):
    rng = np.random.default_rng(0)
    if program is claims:
        exposure = rng.uniform(0.5, 2, rows)
        return exposure, rng.poisson(3 * exposure)
    if program is regression:
        X = rng.normal(size=(rows, 10))
        return X, X @ rng.normal(size=10) + rng.normal(size=rows)
    group = rng.integers(groups, size=rows)
    return group, rng.normal(3, 1, groups)[group] + rng.normal(size=rows)


def exact(program, data):
    return cj.exact(program, *data).mean()


def nuts(program, data):
    """One chain of 1,000 draws after 1,000 of warm-up, in NumPyro's default float32."""
    mcmc = MCMC(NUTS(program), num_warmup=1000, num_samples=1000, progress_bar=False)
    mcmc.run(jax.random.key(0), *data)
    return {site: np.asarray(x).mean(axis=0) for site, x in mcmc.get_samples().items()}


def cold(side, program, data):
    """Run one side with nothing compiled, in memory or on disk."""
    from jax.experimental.compilation_cache import compilation_cache

    before = jax.config.jax_enable_compilation_cache
    jax.config.update("jax_enable_compilation_cache", False)
    compilation_cache.reset_cache()
    jax.clear_caches()
    try:
        return side(program, data)
    finally:
        jax.config.update("jax_enable_compilation_cache", before)
        compilation_cache.reset_cache()


def same(ours, theirs):
    for site, mean in ours.items():
        np.testing.assert_allclose(theirs[site], mean, atol=0.15)


def races(scale=1.0):
    large = int(100_000 * scale)
    for program, rows, target in [
        (claims, 100, 1),
        (claims, large, 10),
        (regression, large, 10),
        (hierarchy, large, 10),
    ]:
        data = data_for(program, rows, max(int(GROUPS * scale), 2))
        ours, theirs = (partial(cold, side, program, data) for side in (exact, nuts))
        name = f"{program.__name__}, {rows:,} rows"
        yield Race(name, ours, {"NumPyro NUTS": theirs}, target, same=same)


def memory(scale=1.0):
    """A table of the peak memory of the analysis, which XLA's own buffers are not part of."""
    exact(claims, data_for(claims, 10))  # imports
    print("| Program | Rows | Latents | Peak MB | Bytes per row or latent |")
    print("| --- | --- | --- | --- | --- |")
    for program, rows, groups in [
        (hierarchy, 100_000, 1_000),
        (hierarchy, 100_000, 100_000),
        (hierarchy, 1_000_000, 100_000),
        (regression, 100_000, 0),
    ]:
        data = data_for(program, rows := int(rows * scale), int(groups * scale))
        tracemalloc.start()
        latents = cj.exact(program, *data)._labelled.size
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        cells = f"{rows:,} | {latents:,} | {peak / 1e6:.0f} | {peak / (rows + latents):.0f}"
        print(f"| {program.__name__} | {cells} |")


if __name__ == "__main__":
    memory()
