"""Coins, dice and A/B tests"""

import numpy as np
import pandas as pd
from scipy import integrate, stats

import conjugant as cj
from benchmarks.timing import Race

#: Simulation, the usual route, gets about two digits from this many draws. Ours has nine.
DRAWS = 100_000
close = np.testing.assert_allclose


def die_interval(rolls):
    counts = rolls.value_counts().sort_index().to_numpy() + 1.0
    return stats.beta(counts, counts.sum() - counts).interval(0.95)


def grouped_mean(flips, by):
    totals = pd.Series(flips).groupby(by).agg(["sum", "count"])
    return (1 + totals["sum"]) / (2 + totals["count"])


def fits(rng, rows, groups):
    flips, by = rng.random(rows) < 0.3, rng.integers(groups, size=rows)
    rolls = pd.Series(list("abcdef")).take(rng.integers(6, size=rows))
    yield Race(
        f"Coin means, {rows:,} flips in {groups:,} groups",
        lambda: cj.exact(cj.Coin(), flips, by=by).mean()["theta"],
        {"pandas groupby": lambda: grouped_mean(flips, by)},
        same=close,
    )
    yield Race(
        f"Die intervals, {rows:,} rolls",
        lambda: cj.exact(cj.Die(), rolls).marginal("theta").interval(),
        {"pandas and scipy.stats": lambda: die_interval(rolls)},
        same=close,
    )


def simulated_best(a, b, draws):
    rng, wins, loss = np.random.default_rng(0), np.zeros(len(a)), np.zeros(len(a))
    batches = max(draws * len(a) // 10**6, 1)
    for _ in range(batches):
        theta = rng.beta(a, b, (draws // batches, len(a)))
        wins += np.bincount(theta.argmax(axis=1), minlength=len(a))
        loss += theta.max(axis=1).sum() - theta.sum(axis=0)
    return np.column_stack([wins, loss]) / wins.sum()


def comparisons():
    post = cj.exact(cj.Coin(), [83, 309], trials=[1124, 3746], by=["A", "B"])
    a, b = post.marginal("theta").a, post.marginal("theta").b
    first, second = stats.beta(a[0], b[0]), stats.beta(a[1], b[1])
    simulation = f"{DRAWS:,} NumPy draws"

    def simulated(contrast):
        theta = np.random.default_rng(0).beta(a, b, (DRAWS, 2))
        return np.quantile(contrast(theta[:, 1], theta[:, 0]), [0.025, 0.975])

    def quadrature():
        return integrate.quad(lambda x: second.pdf(x) * first.cdf(x), *second.interval(1 - 1e-12))[
            0
        ]

    yield Race(
        "best, 2 groups",
        post.best,
        {"scipy quad": quadrature, simulation: lambda: simulated_best(a, b, DRAWS)},
        1.0,
        same=lambda ours, theirs: close(ours.loc["B", "p_best"], theirs),
    )
    for name, contrast in ("difference", np.subtract), ("lift", lambda x, y: x / y - 1):
        yield Race(
            f"interval of a {name}",
            lambda name=name: getattr(post, name)("B", "A").interval(),
            {simulation: lambda contrast=contrast: simulated(contrast)},
            None,
            same=lambda ours, theirs: close(ours, theirs, rtol=0.03),
        )


def races(scale=1.0):
    rng, groups = np.random.default_rng(0), max(int(100_000 * scale), 3)
    yield from fits(rng, int(10_000_000 * scale), groups)
    yield from comparisons()
    trials = rng.integers(500, 5000, groups)
    heads = rng.binomial(trials, rng.beta(20, 380, groups))
    post = cj.exact(cj.Coin(), heads, trials=trials, by=np.arange(groups))
    yield Race(
        f"best, {groups:,} groups",
        post.best,
        {
            "1,000 NumPy draws": lambda: simulated_best(
                post.marginal("theta").a, post.marginal("theta").b, 1000
            )
        },
        same=lambda ours, theirs: close(ours, theirs, atol=0.06),
    )
