"""No default prior depends on the units of the data: rescaled data give the rescaled answer."""

import numpy as np
import pandas as pd
import pytest

import conjugant as cj

RNG = np.random.default_rng(0)
X, GROUP, COUNTS = RNG.normal(size=(40, 2)), np.arange(40) % 8, RNG.poisson(6, 40)
Y = 3 + X @ [1, -0.5] + RNG.normal(size=8)[GROUP] + RNG.normal(size=40)
EXPOSURE = RNG.uniform(0.5, 2, 40)
#: The power of the unit that each site has. Any other site has none.
POWERS = {"mu": 1, "sigma2": 2, "cov": 2, "rate": -1}


def regression(prior):
    """Both the inputs and the response are rescaled, so only the intercept has the unit."""
    return lambda u: cj.exact(cj.LinearRegression(prior=prior), u * X, u * Y), {"w": [1, 0, 0]}


def autoregression(prior):
    return lambda u: cj.exact(cj.AutoRegression(2, prior=prior), u * Y), {"w": [1, 0, 0]}


#: Each model with data that have units: its fit in the unit u, and its own powers.
FITS = {
    "rate": (lambda u: cj.exact(cj.Rate(), COUNTS, exposure=u * EXPOSURE), {}),
    "normal-mean": (lambda u: cj.exact(cj.NormalMean(u), u * Y), {}),
    "normal": (lambda u: cj.exact(cj.Normal(), u * Y, by=GROUP), {}),
    "t-test": (lambda u: cj.exact(cj.TTest(), u * Y, by=GROUP < 4), {}),
    "multivariate-normal": (lambda u: cj.exact(cj.MultivariateNormal(), u * X), {}),
    "naive-bayes": (lambda u: cj.exact(cj.NaiveBayes("gaussian"), u * X, GROUP), {}),
    "hierarchical-rate": (
        lambda u: cj.exact(cj.HierarchicalRate(), COUNTS, exposure=u * EXPOSURE, by=GROUP),
        {"mu": -1, "tau": -1},
    ),
    "meta-analysis": (
        lambda u: cj.exact(cj.MetaAnalysis(), u * Y[:8], u * EXPOSURE[:8]),
        {"tau": 1, "theta": 1},
    ),
    "mixed": (
        lambda u: cj.exact(
            cj.MixedRegression("y ~ x + (x || g)"), {"y": u * Y, "x": u * X[:, 0], "g": GROUP}
        ),
        {"w": [1, 0], "sd_g": [1, 0], "u_g": [1, 0]},
    ),
    "regression": regression(None),
    "ridge": regression(cj.Ridge()),
    "g-prior": regression(cj.GPrior()),
    "autoregression": autoregression(None),
    "autoregression-g-prior": autoregression(cj.GPrior()),
}


@pytest.mark.parametrize("unit", [1e-7, 3e8])
@pytest.mark.parametrize("name", FITS)
def test_rescaled_data_give_the_rescaled_posterior(name, unit):
    fit, own = FITS[name]
    plain, rescaled = (fit(u).quantile([0.1, 0.5, 0.9]) for u in (1.0, unit))
    for site, expected in plain.items():
        power = np.array((POWERS | own).get(site, 0), dtype=float)
        slack = 1e-4 * (expected[2] - expected[0])
        assert np.all(np.abs(rescaled[site] / unit**power - expected) <= slack), site


def test_the_choice_of_variables_does_not_depend_on_their_units():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": EXPOSURE, "y": Y})
    plain, rescaled = (
        cj.select_variables("y ~ .", f) for f in (frame, frame * [1e-6, 1, 1e5, 1e9])
    )
    np.testing.assert_allclose(rescaled.inclusion, plain.inclusion, rtol=1e-7)
