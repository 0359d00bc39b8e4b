import numpy as np
from scipy import stats

import conjugant as cj
from tests.cases import Case

CASES = [
    Case(
        "normal-mean",
        cj.NormalMean(sigma=2, prior_mean=1, prior_sd=3),
        lambda rng: (rng.normal(4, 2, size=15),),
        lambda y: stats.multivariate_normal.logpdf(y, np.ones(15), 4 * np.eye(15) + 9),
        lambda y: ({"size": 7}, {"y": (7,)}),
    ),
    Case(
        "normal-mean-flat-by-group",
        cj.NormalMean(sigma=0.5),
        lambda rng: (rng.normal(1, 0.5, size=15), np.resize([3, 1, 2], 15)),
        by=True,
    ),
]
