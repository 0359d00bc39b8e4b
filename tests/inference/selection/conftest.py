from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import conjugant as cj


@pytest.fixture
def frame(rng):
    """Four correlated columns with unlike units, and a factor of three levels."""
    n = 40
    X = rng.normal(size=(n, 4)) + 0.7 * rng.normal(size=(n, 1))
    g = np.resize(["p", "q", "r"], n)
    y = 0.6 * X[:, 0] - 0.35 * X[:, 1] + 0.7 * (g == "r") + 0.5 * X[:, 0] * (g == "q")
    columns = pd.DataFrame(X * [1, 30, 0.01, 2] + [5, -100, 0, 1], columns=list("abcd"))
    return columns.assign(g=g, y=3 + y + rng.normal(size=n))


@pytest.fixture
def separate_fits():
    """A posterior for each allowed subset, from its own formula, and their probabilities."""

    def fit(terms, frame, prior, model_prior="beta-binomial", keep=(), start="1", **options):
        free = [term for term in terms if term not in keep]
        fits, logs = {}, []
        for size in range(len(free) + 1):
            for chosen in combinations(free, size):
                subset = tuple(term for term in terms if term in chosen or term in keep)
                mains = {main for term in subset for main in term.split(":") if main in terms}
                if mains <= set(subset):
                    model = cj.LinearRegression(f"y ~ {' + '.join([start, *subset])}", prior=prior)
                    fits[subset] = cj.exact(model, frame, **options)
                    ways = 1 if model_prior == "uniform" else special.comb(len(free), size)
                    logs.append(fits[subset].log_evidence() - np.log(ways))
        shares = dict(zip(fits, special.softmax(logs), strict=True))

        def average(function):
            return sum(shares[subset] * function(post) for subset, post in fits.items())

        return SimpleNamespace(fits=fits, shares=shares, average=average)

    return fit
