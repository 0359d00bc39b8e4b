"""Draws that must never agree. Each function takes a seed, and gives a posterior and draws."""

from functools import cache

import numpy as np
from numpy.random import default_rng as generator
from scipy import special, stats

import conjugant as cj
from benchmarks.calibration.right import (
    NEAR_ONE,
    STANDARD,
    autocorrelated,
    in_float32,
    independent,
    proposed,
)
from tests.cases.regression import data as regression_data


def regression_run(seed):
    report = cj.check(cj.LinearRegression(), *regression_data(generator(seed)), seed=seed)
    return report.posterior, {site: x.copy() for site, x in report.draws.items()}


def shifted_mean(seed):
    post, draws = regression_run(seed)
    draws["w"][..., 1] += 0.1 * post.sd()["w"][1]
    return post, draws


@cache
def normal_mean_run(seed):
    report = cj.check(cj.NormalMean(1), generator(seed).normal(size=10), seed=seed)
    return report.posterior, report.draws["mu"]


def shifted_lone_mean(seed):
    post, mu = normal_mean_run(seed)
    return post, {"mu": mu + 0.1 * post.sd()["mu"]}


def wrong_sd(seed):
    post, mu = normal_mean_run(seed)
    mean = post.mean()["mu"]
    return post, {"mu": mean + (1.1 if seed % 2 else 0.9) * (mu - mean)}


def dropped_correlation(seed):
    """The intercept and slope have a correlation of 0.3, and come from different chains."""
    rng = generator(seed)
    x = rng.normal(size=50)
    x = (x - x.mean()) / x.std() - 0.3 / np.sqrt(1 - 0.3**2)
    report = cj.check(cj.LinearRegression(sigma=1), x, x + rng.normal(size=50), seed=seed)
    w = report.draws["w"]
    return report.posterior, {"w": np.stack([w[..., 0], np.roll(w[..., 1], 1, axis=0)], axis=-1)}


def extra_pseudo_count(seed):
    flips = generator(seed).binomial(1, 0.5, size=10)
    return cj.exact(cj.Coin(), flips), cj.check(cj.Coin(alpha=2), flips, seed=seed).draws


def standard(change, rho=0.3, shape=(4, 2500)):
    """A fault that ``change`` plants in right chains of standard normals."""
    return lambda seed: (STANDARD, {"mu": change(autocorrelated(generator(seed), rho, shape))})


def four_values(z):
    """Gauss-Hermite nodes, whose first seven moments are the Normal's."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(4)
    return nodes[np.searchsorted(np.cumsum(weights)[:-1] / weights.sum(), special.ndtr(z))]


def rippled(z):
    return z + 0.1 * np.sin(6 * z)


def with_outlier(z):
    z[0, 0] = 8
    return z


def ignored_funnel(seed):
    """The mean and the variance each have the right marginal, but are independent."""
    rng = generator(seed)
    post, draws = independent(cj.exact(cj.Normal(), rng.normal(size=20)), rng, (4, 2500))
    return post, draws | {"mu": np.roll(draws["mu"], 1, axis=0)}


def tempered_weights(seed):
    post, draws = proposed(generator(seed), stats.norm(0, 2))
    return post, draws | {"log_weights": 0.75 * draws["log_weights"]}


def wrong_near_one(seed):
    return NEAR_ONE, in_float32(cj.exact(cj.Coin(0.1, 0.12), 5, trials=5), generator(seed))[1]


IN_NUTS_DRAWS = {
    "a regression weight off by 0.1 sd": shifted_mean,
    "a lone mean off by 0.1 sd": shifted_lone_mean,
    "an sd off by 10%": wrong_sd,
    "a correlation of 0.3 dropped": dropped_correlation,
    "one pseudo-count too many, 10 flips": extra_pseudo_count,
}
IN_EXACT_DRAWS = {
    "clipped at ±2.5 sd": standard(lambda z: np.clip(z, -2.5, 2.5)),
    "cut off at ±2.9 sd": standard(lambda z: special.ndtri(0.002 + 0.996 * special.ndtr(z))),
    "four values with the right moments": standard(four_values),
    "ripples of 0.1 sd": standard(rippled),
    "one draw at 8 sd": standard(with_outlier),
    "a funnel ignored, 20 rows": ignored_funnel,
    "a mean off by 50 sd, 262 effective draws": standard(lambda z: z + 50, 0.877, (4, 1000)),
    "a mean off by 1.5 sd, 262 effective draws": standard(lambda z: z + 1.5, 0.877, (4, 1000)),
    "a mean off by 10 sd, 4 × 5 draws": standard(lambda z: z + 10, 0.5, (4, 5)),
    "a mean off by 0.1 sd, 1,024 chains of 25": standard(lambda z: z + 0.1, 0.5, (1024, 25)),
    "log weights times 0.75": tempered_weights,
    "Beta(5.1, 0.12) for Beta(5.1, 0.1), in float32": wrong_near_one,
}
FAULTS = IN_NUTS_DRAWS | IN_EXACT_DRAWS


def stuck(seed):
    post, mu = normal_mean_run(seed)
    return post, {"mu": np.concatenate([np.full_like(mu[:1], mu[0, 0]), mu[1:]])}


def unmixed(seed):
    """Together the chains hold the right distribution, but each keeps to its own half."""
    post, mu = normal_mean_run(seed)
    mean = post.mean()["mu"]
    return post, {"mu": mean + np.abs(mu - mean) * np.array([[1], [-1], [1], [-1]])}


def short(seed):
    post, mu = normal_mean_run(seed)
    return post, {"mu": mu[:, :50]}


BAD_CHAINS = {
    "one chain stuck": stuck,
    "chains unmixed": unmixed,
    "4 × 50 draws": short,
    "four identical chains": standard(lambda z: z[[0, 0, 0, 0]]),
    "(draw, walker) order": standard(np.transpose, 0.9, (32, 2000)),
    "weighted, from 0.4 times as wide": lambda seed: proposed(generator(seed), stats.norm(0, 0.4)),
}
