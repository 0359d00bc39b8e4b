"""One tool's way to sample and summarise a problem, timed in a new process.

``python -m benchmarks.checkers TOOL PROBLEM`` prints, as JSON, the seconds and the least bulk
effective sample size for each of the problem's jobs. Imports are not timed, and no cache on disk is
used. This file imports only NumPy up front, because PyMC runs it in an environment of its own.
"""

import json
import sys
import time

import numpy as np


def regression(rows, columns):
    def data(rng):
        X = rng.standard_normal((rows, columns))
        return X, X @ rng.standard_normal(columns) + rng.standard_normal(rows)

    return data


def twice(data):
    return {"first": data, "next": data}


#: Each problem's model, and the data of its jobs. "warm-up" lets us compile for the large shape.
PROBLEMS = {
    "regression, 100 × 10": (
        "regression",
        twice(regression(100, 10)) | dict.fromkeys(["warm-up", "large"], regression(100_000, 10)),
    ),
    "regression, 1,000 × 30": ("regression", twice(regression(1000, 30))),
    "coins, 4 arms": ("coins", twice(lambda rng: (rng.binomial(1000, 0.1, 4), np.full(4, 1000)))),
    "die, 1,000 rolls": ("die", twice(lambda rng: (rng.integers(6, size=1000),))),
    "Normal, 100 rows": ("normal", twice(lambda rng: (rng.normal(3, 2, 100),))),
}


def conjugant(model):
    import arviz_stats  # noqa: F401

    import conjugant as cj
    import conjugant.inference.checking.sampler

    check = {
        "regression": lambda X, y: cj.check(cj.LinearRegression(), X, y),
        "coins": lambda heads, trials: cj.check(cj.Coin(), heads, trials, by=range(len(heads))),
        "die": lambda rolls: cj.check(cj.Die(faces=range(6)), rolls),
        "normal": lambda y: cj.check(cj.Normal(), y),
    }[model]

    def run(*data):
        report = check(*data)
        assert report, report
        return report.summary()

    return run


def numpyro(model, chain_method):
    import arviz_base
    import arviz_stats
    import jax
    import numpyro.distributions as dist
    from numpyro import sample
    from numpyro.infer import MCMC, NUTS

    def regression(X, y):
        w = sample("w", dist.Normal(0, 100).expand([X.shape[1] + 1]))
        sample("y", dist.Normal(w[0] + X @ w[1:], sample("sigma", dist.HalfNormal(100))), obs=y)

    def coins(heads, trials):
        theta = sample("theta", dist.Beta(1, 1).expand([len(heads)]))
        sample("heads", dist.Binomial(trials, theta), obs=heads)

    def die(rolls):
        sample("rolls", dist.Categorical(sample("theta", dist.Dirichlet(np.ones(6)))), obs=rolls)

    def normal(y):
        mu = sample("mu", dist.Normal(0, 100))
        sample("y", dist.Normal(mu, sample("sigma", dist.HalfNormal(100))), obs=y)

    program = {"regression": regression, "coins": coins, "die": die, "normal": normal}[model]

    def run(*data):
        options = {"num_chains": 4, "chain_method": chain_method, "progress_bar": False}
        mcmc = MCMC(NUTS(program), num_warmup=1000, num_samples=1000, **options)
        mcmc.run(jax.random.key(0), *data)
        return arviz_stats.summary(arviz_base.from_numpyro(mcmc), round_to="none")

    return run


def pymc(model):
    import arviz
    import nutpie  # noqa: F401
    import pymc as pm

    def regression(X, y):
        with pm.Model():
            w = pm.Normal("w", 0, 100, shape=X.shape[1] + 1)
            pm.Normal("y", w[0] + X @ w[1:], pm.HalfNormal("sigma", 100), observed=y)
            return arviz.summary(pm.sample(chains=4, nuts_sampler="nutpie", progressbar=False))

    return {"regression": regression}[model]


def main(tool, problem):
    (name, *options), (model, jobs) = tool.split(":"), PROBLEMS[problem]
    run = {"conjugant": conjugant, "numpyro": numpyro, "pymc": pymc}[name](model, *options)
    results = {}
    for seed, (job, make) in enumerate(jobs.items()):
        if job == "warm-up" and name != "conjugant":  # the peers compile anew for each data set
            continue
        data = make(np.random.default_rng(seed))
        start = time.perf_counter()
        summary = run(*data)
        results[job] = time.perf_counter() - start, float(summary["ess_bulk"].min())
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
