"""One tool's way to sample and summarise a regression, timed in a new process.

``python -m benchmarks.checkers TOOL`` prints, as JSON, the seconds and the least bulk effective
sample size for each of ``JOBS``. Imports are not timed, and no cache on disk is used. This file
imports only NumPy up front, because PyMC runs it in an environment of its own.
"""

import json
import sys
import time

import numpy as np

#: Each job's rows. "warm-up" lets a tool compile for the large shape.
JOBS = {"first": 100, "next": 100, "warm-up": 100_000, "large": 100_000}


def conjugant():
    import arviz_stats  # noqa: F401

    import conjugant as cj
    import conjugant.inference.checking.sampler

    def run(X, y):
        report = cj.check(cj.LinearRegression(), X, y)
        assert report, report
        return report.summary()

    return run


def numpyro(chain_method):
    import arviz_base
    import arviz_stats
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    def model(X, y):
        w = numpyro.sample("w", dist.Normal(0, 100).expand([X.shape[1] + 1]))
        sigma = numpyro.sample("sigma", dist.HalfNormal(100))
        numpyro.sample("y", dist.Normal(w[0] + X @ w[1:], sigma), obs=y)

    def run(X, y):
        options = {"num_chains": 4, "chain_method": chain_method, "progress_bar": False}
        mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=1000, **options)
        mcmc.run(jax.random.key(0), X, y)
        return arviz_stats.summary(arviz_base.from_numpyro(mcmc), round_to="none")

    return run


def pymc():
    import arviz
    import nutpie  # noqa: F401
    import pymc as pm

    def run(X, y):
        with pm.Model():
            w = pm.Normal("w", 0, 100, shape=X.shape[1] + 1)
            pm.Normal("y", w[0] + X @ w[1:], pm.HalfNormal("sigma", 100), observed=y)
            return arviz.summary(pm.sample(chains=4, nuts_sampler="nutpie", progressbar=False))

    return run


def main(tool):
    name, *options = tool.split(":")
    run = {"conjugant": conjugant, "numpyro": numpyro, "pymc": pymc}[name](*options)
    rng, results = np.random.default_rng(0), {}
    for job, rows in JOBS.items():
        if job == "warm-up" and name != "conjugant":  # the peers compile anew for each data set
            continue
        X = rng.standard_normal((rows, 10))
        y = X @ rng.standard_normal(10) + rng.standard_normal(rows)
        start = time.perf_counter()
        summary = run(X, y)
        results[job] = time.perf_counter() - start, float(summary["ess_bulk"].min())
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
