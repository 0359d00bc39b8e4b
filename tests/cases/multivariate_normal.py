import numpy as np
from scipy import stats

import conjugant as cj
from tests.cases import Case

SCALE = np.array([[2.0, 0.6], [0.6, 1.0]])
PRIOR = cj.NormalInverseWishart(mean=[0.5, -1], precision=0.7, df=6, scale=SCALE)


def data(rng):
    return (rng.normal(size=(30, 2)) @ [[1, 0.7], [0, 0.7]] + [1, -2],)


def evidence(Y):
    """The chain rule: each row is Student-t given those before it."""
    mean, precision, df, scale, total = PRIOR.mean, 0.7, 6, SCALE, 0.0
    for y in Y:
        shape = scale * (1 + 1 / precision) / (df - 1)
        total += stats.multivariate_t.logpdf(y, mean, shape, df=df - 1)
        scale = scale + precision / (precision + 1) * np.outer(y - mean, y - mean)
        mean, precision, df = mean + (y - mean) / (precision + 1), precision + 1, df + 1
    return total


CASES = [
    Case("multivariate-normal", cj.MultivariateNormal(), data),
    Case(
        "multivariate-normal-proper",
        cj.MultivariateNormal(PRIOR),
        data,
        evidence,
        lambda Y: ({"size": 7}, {"Y": (7, 2), "cov": (2, 2)}),
    ),
]
