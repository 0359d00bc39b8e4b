import numpy as np
from scipy.signal import lfilter

import conjugant as cj
from tests.cases import Case
from tests.cases.regression import PRIOR, prior_predictive, ridge


def series(rng):
    return (lfilter([1], [1, -0.9, 0.4], rng.normal(0.3, size=40)),)


CASES = [
    Case(
        "autoregression",
        cj.AutoRegression(2, prior=PRIOR),
        series,
        lambda y: prior_predictive(np.column_stack([y[1:-1], y[:-2]]), y[2:]),
        lambda y: ({"size": 7}, {"series": (7,)}),
        exchangeable=False,
    ),
    Case(
        "autoregression-ridge",
        cj.AutoRegression(2, prior=cj.Ridge()),
        series,
        lambda y: ridge(np.column_stack([y[1:-1], y[:-2]]), y[2:]),
        exchangeable=False,
        heavy=("strength",),
    ),
]

CASES.append(
    Case(
        "autoregression-every-term",
        cj.AutoRegression([1, 3], trend=True, period=3),
        lambda rng: (np.where(np.arange(40) == 17, np.nan, *series(rng)), rng.normal(size=(40, 1))),
        exchangeable=False,
    )
)
