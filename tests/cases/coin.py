import numpy as np
from scipy import integrate, stats

import conjugant as cj
from tests.cases import Case


def quadrature(heads, trials=1):
    def joint(theta):
        return stats.binom.pmf(heads, trials, theta).prod() * stats.beta.pdf(theta, 2, 3)

    return np.log(integrate.quad(joint, 0, 1, epsabs=0, epsrel=1e-12)[0])


def binomial_counts(rng):
    trials = rng.integers(1, 9, size=12)
    return rng.binomial(trials, 0.4), trials


CASES = [
    Case(
        "coin",
        cj.Coin(2, 3),
        lambda rng: (rng.binomial(1, 0.3, size=20),),
        quadrature,
        lambda flips: ({"size": 7}, {"flips": (7,)}),
    ),
    Case(
        "coin-counts-by-group",
        cj.Coin(2, 3),
        lambda rng: (*binomial_counts(rng), np.resize(list("cab"), 12)),
        lambda heads, trials, by: sum(quadrature(heads[by == g], trials[by == g]) for g in "abc"),
        lambda heads, trials, by: ({"trials": trials, "by": by}, {"heads": (12,), "theta": (3,)}),
        by=True,
    ),
]
