"""cj.integrate against NumPyro's NUTS (4 chains of 1,000 draws), with compilation on both sides"""

import tracemalloc
from functools import partial

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

import conjugant as cj
from benchmarks.races.programs import cold
from benchmarks.timing import Race

SCHOOLS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18]), np.array([28.0, 8, -3, 7, -1, 1, 18, 12])


def schools(sigma, y):
    mu = numpyro.sample("mu", dist.Normal(0.0, 5.0))
    tau = numpyro.sample("tau", dist.HalfCauchy(5.0))
    with numpyro.plate("school", len(y)):
        numpyro.sample(
            "y", dist.Normal(mu + tau * numpyro.sample("z", dist.Normal()), sigma), obs=y
        )


def regression(X, y):
    w = numpyro.sample("w", dist.Normal(0.0, 10.0).expand([X.shape[1]]))
    numpyro.sample("y", dist.Normal(X @ w, numpyro.sample("sigma", dist.HalfNormal(5.0))), obs=y)


def three_scales(group, x, y):
    mean = numpyro.sample("mean", dist.Normal(0.0, 10.0).expand([2]))
    sd = numpyro.sample("sd", dist.HalfNormal(3.0).expand([3]))
    with numpyro.plate("group", int(group.max()) + 1):
        a = numpyro.sample("a", dist.Normal(mean[0], sd[0]))
        b = numpyro.sample("b", dist.Normal(mean[1], sd[1]))
    numpyro.sample("y", dist.Normal(a[group] + b[group] * x, sd[2]), obs=y)


def data_for(program, rows, groups=20):
    rng = np.random.default_rng(0)
    if program is regression:
        X = rng.normal(size=(rows, 10))
        return X, X @ rng.normal(size=10) + rng.normal(size=rows)
    group, x = np.arange(rows) % groups, rng.normal(size=rows)
    a, b = rng.normal([[2], [1]], [[1], [0.5]], (2, groups))
    return group, x, a[group] + b[group] * x + rng.normal(size=rows)


def integrate(program, data):
    post = cj.integrate(program, *data)
    return post.mean(), post.sd()


def nuts(program, data, draws=1000):
    """In NumPyro's default float32. The chains run in turn, and share one compilation."""
    mcmc = MCMC(
        NUTS(partial(program, *data)),
        num_warmup=draws,
        num_samples=draws,
        num_chains=4,
        chain_method=lambda chain: partial(jax.lax.map, chain),
        progress_bar=False,
    )
    mcmc.run(jax.random.key(0))
    return {site: np.asarray(x).mean(axis=0) for site, x in mcmc.get_samples().items()}


def same(ours, theirs):
    for site, mean in ours[0].items():
        np.testing.assert_allclose((theirs[site] - mean) / ours[1][site], 0, atol=0.25)


def races(scale=1.0):
    rows = int(100_000 * scale)
    for name, program, data, target in [
        ("eight schools", schools, SCHOOLS, 10),
        (
            f"regression with a half-Normal σ, {rows:,} rows",
            regression,
            data_for(regression, rows),
            20,
        ),
        ("three scales, 20 groups of 10 rows", three_scales, data_for(three_scales, 200), 2),
    ]:
        ours, theirs = (partial(cold, side, program, data) for side in (integrate, nuts))
        yield Race(name, ours, {"NumPyro NUTS": theirs}, target, same=same)


def memory():
    """A table of the peak memory of a fit and its moments, without XLA's own buffers."""
    integrate(schools, SCHOOLS)  # imports
    print("| Program | Rows | Latents | Nodes | Peak MB | MB in nodes × rows |")
    print("| --- | --- | --- | --- | --- | --- |")
    for program, rows, groups in [
        (three_scales, 10_000, 20),
        (three_scales, 100_000, 20),
        (three_scales, 100_000, 200),
        (regression, 100_000, 0),
    ]:
        data = data_for(program, rows, groups)
        tracemalloc.start()
        post = cj.integrate(program, *data)
        latents, nodes = sum(np.size(sd) for sd in post.sd().values()), len(post.family.nodes)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        cells = (
            f"{rows:,} | {latents:,} | {nodes:,} | {peak / 1e6:.0f} | {8e-6 * nodes * rows:,.0f}"
        )
        print(f"| {program.__name__} | {cells} |")


if __name__ == "__main__":
    memory()
