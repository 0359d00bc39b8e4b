import numpy as np
from scipy import integrate, stats

import conjugant as cj
from tests.cases import Case


def quadrature(counts, exposure):
    def joint(rate):
        return stats.poisson.pmf(counts, rate * exposure).prod() * stats.gamma.pdf(
            rate, 2, 0, 1 / 3
        )

    return np.log(integrate.quad(joint, 0, 30, epsabs=0, epsrel=1e-12)[0])


def claims(rng):
    exposure = rng.uniform(0.2, 3, size=12)
    return rng.poisson(1.5 * exposure), exposure, np.resize(list("cab"), 12)


CASES = [
    Case(
        "rate-by-group",
        cj.Rate(2, 3),
        claims,
        lambda counts, exposure, by: sum(
            quadrature(counts[by == g], exposure[by == g]) for g in "abc"
        ),
        lambda _, exposure, by: ({"exposure": exposure, "by": by}, {"counts": (12,), "rate": (3,)}),
        by=True,
    ),
]
