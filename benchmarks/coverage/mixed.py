"""Mixed models with 10 groups of 3 to 12 rows. Spreads are in sds of the noise."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import conjugant as cj
from benchmarks.coverage import Setting, covered

FORMULAS = {
    "intercepts": "y ~ x + (1 | g)",
    "correlated slopes": "y ~ x + (x | g)",
    "crossed": "y ~ x + (1 | g) + (1 | h)",
}


def run(kind, spread, wanted, rng):
    """The columns have awkward units and zeros, which the defaults must not mind."""
    g = np.repeat(np.arange(10), rng.integers(3, 13, size=10))
    h, x = rng.permutation(np.arange(len(g)) % 10), rng.normal(size=len(g))
    u = spread * rng.multivariate_normal([0, 0], [[1, 0.25], [0.25, 0.25]], 10)
    slopes = 2 + u[:, 1] * (kind == "correlated slopes")
    others = spread / 2 * rng.normal(size=10) * (kind == "crossed")
    mean = 5 + u[g, 0] + slopes[g] * x + others[h]
    rows = pd.DataFrame({"y": 1e3 * rng.normal(mean), "x": 20 + x / 10, "g": g, "h": h})
    post = cj.exact(cj.MixedRegression(FORMULAS[kind]), rows)
    if wanted == "the population's weights":
        return covered(post["w"], 1e3 * np.array([5 - 400, 20]))
    first = np.unique(g, return_index=True)[1]
    return covered(post.predict(rows.iloc[first], noise=False), 1e3 * mean[first])


def settings():
    both = "the population's weights", "the groups' means"
    for kind, spread, wanted in product(FORMULAS, (0, 0.3, 1, 30), both):
        yield Setting(f"{kind}, spread {spread}: {wanted}", partial(run, kind, spread, wanted))
