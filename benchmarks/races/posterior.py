"""What every posterior has"""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import conjugant as cj
from benchmarks.races.regression import data, ols
from benchmarks.timing import Race
from conjugant.core.lazy import arviz

from_dict = arviz("base").from_dict
close = np.testing.assert_allclose


def coins(groups):
    """A coin for each group, beside the same answers from SciPy's Beta."""
    rng = np.random.default_rng(0)
    trials = rng.integers(1, 200, groups)
    heads, by = rng.binomial(trials, rng.beta(2, 8, groups)), np.arange(groups)
    post, size = cj.exact(cj.Coin(), heads, trials=trials, by=by), f"{groups:,} coins"
    a, b = 1.0 + heads, 1.0 + trials - heads
    beta, theta = stats.beta(a, b), rng.uniform(size=groups)

    def table():
        low, high = beta.interval(0.95)
        columns = {"mean": beta.mean(), "sd": beta.std(), "low": low, "high": high}
        return pd.DataFrame(columns, [f"theta[{group}]" for group in range(groups)])

    for name, ours, theirs in [
        ("quantile", lambda: post.quantile(0.1)["theta"], lambda: beta.ppf(0.1)),
        ("summary", post.summary, table),
        ("log_prob", lambda: post.log_prob({"theta": theta}), lambda: beta.logpdf(theta).sum()),
        (
            "fit and log_evidence",
            lambda: cj.exact(cj.Coin(), heads, trials=trials, by=by).log_evidence(),
            lambda: stats.betabinom.logpmf(heads, trials, 1, 1).sum(),
        ),
        (
            "score",
            lambda: post.score(heads, trials=trials, by=by),
            lambda: stats.betabinom.logpmf(heads, trials, a, b).sum(),
        ),
    ]:
        yield Race(f"{name}, {size}", ours, {"scipy.stats": theirs}, same=close)
    peer = {"scipy.stats": lambda: beta.rvs((100, groups), random_state=0)}
    yield Race(f"100 draws, {size}", lambda: post.sample(100, seed=0), peer)


def regression(rows, columns):
    """Merging, comparing, exporting and testing the posterior of a regression."""
    X, y = data(rows, columns)
    size, model = f"{rows:,} × {columns}", cj.LinearRegression(prior=cj.GPrior(rows))
    post, halves = cj.exact(model, X, y), (slice(rows // 2), slice(rows // 2, None))
    first, second = (cj.exact(model, X[half], y[half]) for half in halves)
    refit = {"statsmodels OLS, refitted": lambda: ols(X, y)}
    yield Race(f"merge, {size}", lambda: first.merge(second).mean(), refit)
    yield Race(
        f"fit and mle, {size}",
        lambda: cj.exact(model, X, y).mle()["w"],
        {"NumPy lstsq": lambda: np.linalg.lstsq(np.column_stack([np.ones(rows), X]), y)[0]},
        same=lambda ours, theirs: close(ours, theirs, atol=1e-9),
    )
    designs = {"all": X, "fewer": X[:, 1:]}
    yield Race(
        f"fit and compare two designs, {size}",
        lambda: cj.compare({name: cj.exact(model, Z, y) for name, Z in designs.items()}),
        {"statsmodels BIC": lambda: pd.DataFrame([ols(Z, y).bic for Z in designs.values()])},
        None,
    )
    tree, draws = post.to_arviz(), {k: x[None] for k, x in post.sample(4000, seed=0).items()}
    export = {"ArviZ from_dict, with no draws to make": lambda: from_dict({"posterior": draws})}
    yield Race(f"to_arviz, {columns + 1} weights", post.to_arviz, export, None)
    summary = {"ArviZ summary, with no verdict": lambda: arviz("stats").summary(tree)}
    yield Race(f"agreement, {columns + 1} weights", lambda: cj.agreement(post, tree), summary, None)


def figure():
    post = cj.exact(cj.LinearRegression(), *data(100, 5))
    tree = post.to_arviz()

    def theirs():
        drawn = arviz("plots").plot_dist(tree, backend="matplotlib").viz["figure"].item()
        drawn.savefig(io.BytesIO())
        plt.close(drawn)

    peer = {"ArviZ plot_dist of draws": theirs}
    return Race("plot, 7 parameters", lambda: post.plot().savefig(io.BytesIO()), peer, None)


def races():
    yield from coins(100_000)
    yield from regression(200_000, 100)
    yield figure()
