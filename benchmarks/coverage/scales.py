"""Regressions and t-tests, whose default priors integrate a scale out."""

from functools import partial
from itertools import product

import numpy as np

import conjugant as cj
from benchmarks.coverage import Setting, covered

PRIORS = {"The reference prior": None, "Ridge()": cj.Ridge(), "GPrior()": cj.GPrior()}
#: The share of the variance that the inputs explain.
SIGNALS = {"absent": 0.0, "weak": 0.1, "strong": 0.9}


def slopes(prior, n, p, r2, rng):
    """Correlated columns in all sorts of units, and slopes of random sizes."""
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    w = rng.normal(size=p)
    w *= np.sqrt(r2 / (1 - r2) / (w @ w + w.sum() ** 2 / 4))
    units = 10.0 ** rng.uniform(-3, 3, p)
    post = cj.exact(cj.LinearRegression(prior=prior), X * units, X @ w + rng.normal(size=n))
    return covered(post.marginal("w"), np.append(0, w / units), slice(1, None))


def two_groups(prior, effect, rng):
    x = np.arange(100) % 2
    post = cj.exact(cj.LinearRegression(prior=prior), x, effect * x + rng.normal(size=100))
    return covered(post.marginal("w"), [0, effect], 1)


def t_test(n, effect, rng):
    return covered(cj.exact(cj.TTest(), rng.normal(effect, 1, n)).marginal("effect"), effect)


def settings():
    for (name, prior), (n, p), signal in product(PRIORS.items(), ((20, 3), (500, 10)), SIGNALS):
        yield Setting(
            f"{name}: {n} × {p}, {signal} effects", partial(slopes, prior, n, p, SIGNALS[signal])
        )
    for name in ("Ridge()", "GPrior()"):
        yield Setting(
            f"{name}: two groups of 50, 0.3 sd apart", partial(two_groups, PRIORS[name], 0.3)
        )
    for signal, r2 in SIGNALS.items():
        yield Setting(
            f"Ridge(): 50 × 200, {signal} effects", partial(slopes, cj.Ridge(), 50, 200, r2), 0.88
        )
    for n, effect in product((10, 200), (0, 0.3, 1.5)):
        yield Setting(f"TTest: {n} rows, effect {effect}", partial(t_test, n, effect))
