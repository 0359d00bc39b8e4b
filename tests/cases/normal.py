import numpy as np
from scipy import stats

import conjugant as cj
from tests.cases import Case

PRIOR = cj.NormalInverseGamma(mean=1, precision=0.5, shape=3, scale=2)


def evidence(y, by):
    """Each group's measurements are jointly Student-t."""
    parts = [y[by == label] for label in np.unique(by)]
    return sum(
        stats.multivariate_t.logpdf(x, np.ones(len(x)), 2 / 3 * (np.eye(len(x)) + 2), df=6)
        for x in parts
    )


CASES = [
    Case("normal", cj.Normal(), lambda rng: (rng.normal(40, 3, size=25),)),
    Case(
        "normal-proper-by-group",
        cj.Normal(PRIOR),
        lambda rng: (rng.normal(2, 1.5, size=40), np.resize(["b", "a"], 40)),
        evidence,
        lambda y, by: ({"by": by}, {"y": y.shape, "mu": (2,), "sigma2": (2,)}),
        by=True,
    ),
]
