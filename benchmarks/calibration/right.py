"""Kinds of right draws. Each function gives the arguments of ``cj.agreement``.

Those in ``OF_ANY_POSTERIOR`` are made from exact draws, which are cheap. Those in ``SPECIAL`` pick
a posterior on which their kind is hard to judge.
"""

import numpy as np
from scipy import signal, special, stats

import conjugant as cj

STANDARD = cj.exact(cj.NormalMean(1), [0])  # mu ~ Normal(0, 1)


def taken(draws, positions):
    return {site: x[positions] for site, x in draws.items()}


def independent(post, rng, shape=(4, 1000)):
    n = np.prod(shape)
    return post, taken(post.sample(n, rng), np.arange(n).reshape(shape))


def sticky(post, rng, shape=(4, 2000)):
    """Chains that repeat their last draw half of the time, as Metropolis does."""
    moves = rng.uniform(size=shape) < 0.5
    moves[:, 0] = True
    positions = moves.cumsum().reshape(shape) - 1
    return post, taken(post.sample(int(moves.sum()), rng), positions)


def in_float32(post, rng):
    return post, {site: x.astype(np.float32) for site, x in independent(post, rng)[1].items()}


def weighted(post, rng, n=4000):
    """Importance sampling. The proposal keeps an exact draw less often the lower it is."""
    draws = post.sample(3 * n, rng)
    site, mean = next(iter(post.mean().items()))
    z = ((draws[site] - mean) / post.sd()[site]).reshape(3 * n, -1)[:, 0]
    chance = 0.1 + 0.9 * special.expit(2 * z)
    kept = np.flatnonzero(rng.uniform(size=3 * n) < chance)[:n].reshape(4, -1)
    return post, taken(draws, kept) | {"log_weights": -np.log(chance[kept])}


def resampled(post, draws, rng, shape=(4, 2500)):
    weights = special.softmax(draws.pop("log_weights").ravel())
    flat = {site: x.reshape(len(weights), *x.shape[2:]) for site, x in draws.items()}
    return post, taken(flat, rng.choice(len(weights), shape, p=weights))


OF_ANY_POSTERIOR = {
    "independent": independent,
    "sticky chains": sticky,
    "float32": in_float32,
    "weighted": weighted,
    "resampled": lambda post, rng: resampled(*weighted(post, rng), rng, (4, 1000)),
    "256 chains of 16": lambda post, rng: sticky(post, rng, (256, 16)),
}


def autocorrelated(rng, rho, shape=(4, 2500)):
    """Stationary chains of standard normals, with this correlation from one draw to the next."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise)


def proposed(rng, proposal, n=10_000):
    mu = proposal.rvs((1, n), random_state=rng)
    return STANDARD, {"mu": mu, "log_weights": stats.norm.logpdf(mu) - proposal.logpdf(mu)}


def metropolis(rng, shape=(8, 1500)):
    """A random walk on a skewed posterior."""
    post = cj.exact(cj.Rate(), [2])
    path, x = [], post.sample(shape[0], rng)["rate"]
    steps, bars = rng.normal(0, 3, shape[::-1]), -rng.exponential(size=shape[::-1])
    for step, bar in zip(steps, bars, strict=True):
        new = np.abs(x + step)
        x = np.where(bar < 1.5 * np.log(new / x) - (new - x), new, x)
        path.append(x)
    return post, {"rate": np.transpose(path)}


def six_digits(post, rng):
    draws = independent(post, rng)[1]
    return post, {site: np.strings.mod("%.6g", x).astype(float) for site, x in draws.items()}


NEAR_ONE = cj.exact(cj.Coin(0.1, 0.1), 5, trials=5)
SPARSE = cj.exact(cj.Die(0.01, faces=list("abcd")))
FAR_FROM_ZERO = cj.exact(cj.NormalMean(0.05), [1e6])  # float32 has steps of 0.06 there

SPECIAL = {
    "correlation −0.5": lambda rng: (STANDARD, {"mu": autocorrelated(rng, -0.5)}),
    "correlation 0.85": lambda rng: (STANDARD, {"mu": autocorrelated(rng, 0.85)}),
    "Metropolis": metropolis,
    "1,024 chains of 25": lambda rng: (STANDARD, {"mu": autocorrelated(rng, 0.9, (1024, 25))}),
    "4,096 chains of 1": lambda rng: independent(STANDARD, rng, (4096, 1)),
    "Beta(5.1, 0.1) in float32": lambda rng: in_float32(NEAR_ONE, rng),
    "Beta(5.1, 0.1) to 6 digits": lambda rng: six_digits(NEAR_ONE, rng),
    "Dirichlet(0.01) in float32": lambda rng: in_float32(SPARSE, rng),
    "float32 steps of 1.2 sd": lambda rng: in_float32(FAR_FROM_ZERO, rng),
    "weighted, from Student's t": lambda rng: proposed(rng, stats.t(3, 1, 1)),
    "weighted, from 0.9 times as wide": lambda rng: proposed(rng, stats.norm(0, 0.9)),
    "weighted, from 20 times too wide": lambda rng: proposed(rng, stats.norm(0, 20)),
    "resampled, from 20 times too wide": lambda rng: resampled(
        *proposed(rng, stats.norm(0, 20)), rng
    ),
}
