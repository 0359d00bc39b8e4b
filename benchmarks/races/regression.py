"""Linear regression"""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import sparse
from sklearn.linear_model import BayesianRidge, Ridge
from statsmodels.stats.outliers_influence import OLSInfluence

import conjugant as cj
from benchmarks.timing import Race

MODEL = cj.LinearRegression()


def data(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    return X, X @ rng.standard_normal(columns) + rng.standard_normal(rows)


def fit(X, y):
    """A fit is timed up to its means and standard deviations."""
    post = cj.exact(MODEL, X, y)
    return post.mean()["w"], post.sd()["w"]


def ols(X, y):
    fitted = sm.OLS(y, sm.add_constant(X)).fit()
    fitted.bse  # noqa: B018, since statsmodels computes it on first use
    return fitted


def close(ours, theirs):
    np.testing.assert_allclose(ours[0], theirs.params, rtol=1e-4, atol=1e-6)


def against_intervals(name, X, y, target):
    peers = {
        "statsmodels OLS": lambda: ols(X, y),
        "BayesianRidge": lambda: BayesianRidge().fit(X, y),
    }
    return Race(f"fit, {name}", lambda: fit(X, y), peers, target, same=close)


def against_a_point(name, X, y, target=2):
    peers = {"Ridge (a point only)": lambda: Ridge().fit(X, y)}
    return Race(f"fit, {name}", lambda: fit(X, y), peers, target)


def against_the_limit(name, X, y):
    return Race(f"fit, {name}", lambda: fit(X, y), {"one `X.T @ X`": lambda: X.T @ X}, None)


def fits():
    for (X, y), target in (data(1000, 20), 1), (data(200_000, 50), 2):
        yield Race(
            f"fit with the strength of a ridge integrated out, {len(X):,} × {X.shape[1]}",
            lambda X=X, y=y: cj.exact(cj.LinearRegression(prior=cj.Ridge()), X, y).mean(),
            {"BayesianRidge": lambda X=X, y=y: BayesianRidge().fit(X, y)},
            target,
        )
    yield against_intervals("10,000 × 30", *data(10_000, 30), 2)
    for rows, columns in (10**6, 10), (10**6, 100), (10**5, 1000):
        name, (X, y) = f"{rows:,} × {columns:,}", data(rows, columns)
        yield against_intervals(name, X, y, 20 if columns <= 100 else 2)
        yield against_a_point(name, X, y, 2 if columns <= 100 else None)
        yield against_the_limit(name, X, y)
    X, y = data(500_000, 40)
    yield against_intervals("500,000 × 40, Fortran order", np.asfortranarray(X), y, 2)
    yield against_intervals("500,000 × 40, float32", X.astype(np.float32), y, 2)
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    yield against_intervals("500,000 × 40, condition number 10⁷", X, y, 2)
    S = sparse.random_array((500_000, 300), density=0.01, format="csr", rng=0)
    yield against_a_point("500,000 × 300, sparse", S, S @ np.ones(300) + y, None)


def uses(rows, columns):
    X, y = data(rows, columns)
    size, post, theirs = f"{rows:,} × {columns}", cj.exact(MODEL, X, y), ols(X, y)
    bayes, more = BayesianRidge().fit(X, y), slice(rows // 10)

    def predict():
        predictive = post.predict(X)
        return predictive.mean(), predictive.sd()

    yield Race(
        f"predict with sd, {size}",
        predict,
        {
            "statsmodels OLS": lambda: theirs.get_prediction(sm.add_constant(X)).se_obs,
            "BayesianRidge": lambda: bayes.predict(X, return_std=True),
        },
    )
    yield Race(
        f"update with a tenth more, {size}",
        lambda: post.update(X[more], y[more]).mean(),
        {
            "BayesianRidge, refitted": lambda: BayesianRidge().fit(
                np.vstack([X, X[more]]), np.append(y, y[more])
            )
        },
    )
    yield Race(
        f"fit and leave-one-out, {size}",
        lambda: cj.exact(MODEL, X, y).loo(X, y),
        {"statsmodels PRESS residuals": lambda: OLSInfluence(ols(X, y)).resid_press},
    )


def formula(rows, target):
    X, y = data(rows, 3)
    kind = np.random.default_rng(1).choice(["north", "south", "east", "west"], rows)
    frame, text = (
        pd.DataFrame(X, columns=list("abc")).assign(kind=kind, y=y),
        "y ~ a + b + c + kind",
    )
    return Race(
        f"formula fit, {rows:,} rows",
        lambda: cj.exact(cj.LinearRegression(text), frame).mean(),
        {"statsmodels formula OLS": lambda: smf.ols(text, frame).fit()},
        target,
    )


def races():
    yield from fits()
    yield from uses(10**6, 10)
    yield formula(100, 1)
    yield formula(10**6, 3)
