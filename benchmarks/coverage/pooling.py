"""Pooled chances, rates and effects, under their default priors.

The spread is the population's sd, as a multiple of the noise in a typical group's own estimate.
"""

from functools import cache, partial
from itertools import product

import numpy as np

import conjugant as cj
from benchmarks.coverage import Setting, covered


def sizes(groups, rng):
    """The groups' sizes differ ninefold."""
    return 3 ** rng.uniform(-1, 1, groups)


def coins(mu, flips, groups, spread, rng):
    n = np.ceil(flips * sizes(groups, rng)).astype(int)
    theta = np.full(groups, mu)
    if spread:
        size = flips / spread**2 - 1
        theta = rng.beta(mu * size, (1 - mu) * size, groups)
    post = cj.exact(cj.HierarchicalCoin(), rng.binomial(n, theta), n, by=range(groups))
    return covered(post["mu"], mu), covered(post["theta"], theta)


def rates(events, groups, spread, rng):
    exposure, rate = 1e3 * events * sizes(groups, rng), np.full(groups, 1e-3)
    if spread:
        shape = events / spread**2
        rate = rng.gamma(shape, 1e-3 / shape, groups)
    post = cj.exact(cj.HierarchicalRate(), rng.poisson(rate * exposure), exposure, by=range(groups))
    return covered(post["mu"], 1e-3), covered(post["rate"], rate)


def studies(groups, spread, rng):
    se, theta = sizes(groups, rng) ** -0.5, rng.normal(5, spread, groups)
    post = cj.exact(cj.MetaAnalysis(), rng.normal(theta, se), se)
    return covered(post["mu"], 5.0), covered(post["theta"], theta)


def both(name, simulate):
    """Two settings that share their fits."""
    run = cache(lambda seed: simulate(np.random.default_rng(seed)))
    for i, what in enumerate(("the mean", "the groups")):
        yield Setting(f"{name}: {what}", lambda rng, i=i: run(int(rng.integers(2**63)))[i])


def settings():
    spreads = 0, 1, 3, 30
    models = [
        ("Studies", studies, spreads),
        ("Coins at ½, 10⁴ flips", partial(coins, 0.5, 1e4), spreads),
        ("Coins at 10⁻⁶, 3 heads", partial(coins, 1e-6, 3e6), spreads[:3]),
        ("Coins at 10⁻⁶, 1,000 heads", partial(coins, 1e-6, 1e9), spreads[3:]),
        ("Rates, 3 events", partial(rates, 3), spreads[:3]),
        ("Rates, 1,000 events", partial(rates, 1000), spreads),
        ("Rates, 100 events", partial(rates, 100), spreads[3:]),
    ]
    for (name, simulate, tried), groups in product(models, (10, 40)):
        for spread in tried:
            label = f"{name}, {groups} groups, spread {spread}"
            yield from both(label, partial(simulate, groups, spread))
