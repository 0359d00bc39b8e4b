"""Counts, measurements and series, under their default priors."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import conjugant as cj
from benchmarks.coverage import Setting, covered


def coin(n, theta, rng):
    """The truth varies a little, as coverage at any one value of it jumps with the counts."""
    theta = theta * rng.uniform(0.5, 1.5, 20)
    post = cj.exact(cj.Coin(), rng.binomial(n, theta), trials=n, by=np.arange(20))
    return covered(post.marginal("theta"), theta)


def rate(events, rng):
    truth = events * rng.uniform(0.5, 1.5, 20) / 1e3
    post = cj.exact(cj.Rate(), rng.poisson(truth * 1e3), exposure=1e3, by=np.arange(20))
    return covered(post.marginal("rate"), truth)


def die(n, skew, rng):
    theta = rng.dirichlet(np.full(6, skew))
    post = cj.exact(cj.Die(faces=range(6)), rng.choice(6, n, p=theta))
    return covered(post.marginal("theta"), theta)


def normal(n, rng):
    y = rng.normal(1e3, 1e-2, n)
    post, known = cj.exact(cj.Normal(), y), cj.exact(cj.NormalMean(sigma=1e-2), y)
    both = covered(post.marginal("mu"), 1e3), covered(post.marginal("sigma2"), 1e-4)
    return np.mean([*both, covered(known.marginal("mu"), 1e3)])


def multivariate_normal(n, correlation, rng):
    cov = (1 - correlation) * np.eye(3) + correlation
    post = cj.exact(cj.MultivariateNormal(), rng.multivariate_normal(np.zeros(3), cov, n))
    return (covered(post.marginal("mu"), np.zeros(3)) + covered(post.marginal("cov"), cov)) / 2


def autoregression(n, weight, rng):
    series = lfilter([1], [1, -weight], rng.normal(size=n + 200))[200:]
    return covered(cj.exact(cj.AutoRegression(1), series).marginal("w"), [0, weight], 1)


def naive_bayes(n, effect, rng):
    labels = np.arange(n) % 2
    means = np.array([[0.0] * 4, [effect] * 4]) * 1e3
    X = rng.normal(means[labels], 1e3)
    return covered(cj.exact(cj.NaiveBayes("gaussian"), X, labels).marginal("mu"), means)


def network(n, effect, rng):
    chances = 0.5 + np.array([-effect, effect]) + rng.uniform(-0.05, 0.05, 2)
    cause = rng.integers(2, size=n)
    frame = pd.DataFrame({"cause": cause, "result": rng.binomial(1, chances[cause])})
    model = cj.BayesianNetwork(
        {"cause": (), "result": ("cause",)}, states=dict.fromkeys(frame, (0, 1))
    )
    return covered(
        cj.exact(model, frame).marginal("result"), np.column_stack([1 - chances, chances])
    )


def settings():
    for n, theta in product((20, 2000), (0.05, 0.5)):
        yield Setting(f"Coin: {n} flips, θ near {theta}", partial(coin, n, theta))
    for events in (3, 1000):
        yield Setting(f"Rate: about {events} events", partial(rate, events))
    for n, (skew, words) in product((30, 3000), ((50, "nearly fair"), (1, "loaded"))):
        yield Setting(f"Die: {n} rolls, {words}", partial(die, n, skew))
    for n in (4, 400):
        yield Setting(f"Normal and NormalMean: {n} rows", partial(normal, n))
    for n, r in product((12, 400), (0, 0.9)):
        yield Setting(
            f"MultivariateNormal: {n} rows, correlation {r}", partial(multivariate_normal, n, r)
        )
    for n, weight in product((50, 1000), (0, 0.2, 0.8)):
        yield Setting(
            f"AutoRegression: {n} values, weight {weight}", partial(autoregression, n, weight)
        )
    # Its prior on the variances is proper and a little narrow, which shows at ten rows a class.
    for (n, target), effect in product(((20, 0.90), (1000, 0.92)), (0, 0.3, 3)):
        name = f"NaiveBayes: {n} rows, means {effect} sd apart"
        yield Setting(name, partial(naive_bayes, n, effect), target)
    for n, effect in product((30, 3000), (0, 0.1, 0.4)):
        yield Setting(
            f"BayesianNetwork: {n} rows, chances ½ ± {effect}", partial(network, n, effect)
        )
