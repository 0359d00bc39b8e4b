import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import integrate, linalg, special, stats

import conjugant as cj
from tests.cases import Case

PRECISION = np.array([[0.5, 0.1, 0.0], [0.1, 2.0, 0.3], [0.0, 0.3, 1.0]])
PRIOR = cj.NormalInverseGamma(mean=[0.5, 0, -0.2], precision=PRECISION, shape=3, scale=2)


def data(rng, n=30):
    X = rng.normal(size=(n, 2)) @ [[1, 0.7], [0, 0.7]] + 1
    return X, 1 + X @ [0.5, -1] + rng.normal(size=n)


def prior_predictive(X, y, sigma=None):
    """The density of y itself, an n-dimensional Student-t or Normal."""
    Z = np.column_stack([np.ones(len(y)), X])
    spread = np.eye(len(y)) + Z @ np.linalg.solve(PRECISION, Z.T)
    if sigma:
        return stats.multivariate_normal.logpdf(y, Z @ PRIOR.mean, sigma**2 * spread)
    return stats.multivariate_t.logpdf(y, Z @ PRIOR.mean, 2 / 3 * spread, df=6)


def generate(X, y):
    return {"X": X}, {"y": y.shape, "w": (3,)}


CASES = [
    Case("regression", cj.LinearRegression(), data),
    Case("regression-flat", cj.LinearRegression(prior=cj.Flat()), data),
    Case("regression-proper", cj.LinearRegression(prior=PRIOR), data, prior_predictive, generate),
    Case(
        "regression-known-noise",
        cj.LinearRegression(prior=PRIOR, sigma=1.5),
        data,
        lambda X, y: prior_predictive(X, y, 1.5),
        generate,
    ),
]


def frame(rng):
    X, y = data(rng)
    kind = pd.Categorical(rng.permutation(np.resize(list("bac"), len(y))))
    return (pd.DataFrame({"y": y, "u": X[:, 0], "v": np.exp(X[:, 1]), "kind": kind}),)


def zellner(frame, g=7):
    """The null model's evidence times the Bayes factor of Liang and others (2008), from R²."""
    fit = smf.ols("y ~ u + np.log(v) + kind", frame).fit()
    half, slopes = (fit.nobs - 1) / 2, fit.df_model
    null = special.gammaln(half) - half * np.log(np.pi * fit.centered_tss) - np.log(fit.nobs) / 2
    return null + (half - slopes / 2) * np.log1p(g) - half * np.log1p(g * (1 - fit.rsquared))


CASES.append(
    Case(
        "formula-g-prior",
        cj.LinearRegression("y ~ u + np.log(v) + kind", prior=cj.GPrior(7)),
        frame,
        zellner,
    )
)


def zellner_siow(frame):
    """The same, integrated over log g."""
    log_g = np.linspace(-10, 40, 1001)
    prior = stats.invgamma.logpdf(np.exp(log_g), 0.5, scale=len(frame) / 2) + log_g
    return special.logsumexp(zellner(frame, np.exp(log_g)) + prior) + np.log(0.05)


def ridge(X, y):
    """The density of the contrasts of y, an (n − 1)-dimensional Normal, over σ² and R²."""
    n, p = X.shape
    contrasts = linalg.helmert(n)
    Z, y = contrasts @ (X / X.std(axis=0)), contrasts @ y
    half = (n - 1) / 2

    def given(share):
        spread = np.eye(n - 1) + Z @ Z.T * share / (p * (1 - share))
        squares = y @ np.linalg.solve(spread, y)
        return (np.pi * squares) ** -half / np.sqrt(n * np.linalg.det(spread))

    return special.gammaln(half) + np.log(integrate.quad(given, 0, 1, epsabs=0, epsrel=1e-11)[0])


CASES += [
    Case(
        "regression-ridge", cj.LinearRegression(prior=cj.Ridge()), data, ridge, heavy=("strength",)
    ),
    Case(
        "formula-zellner-siow",
        cj.LinearRegression("y ~ u + np.log(v) + kind", prior=cj.GPrior()),
        frame,
        zellner_siow,
        heavy=("g",),
    ),
]
