"""Contrasts, residuals, precisions and summaries"""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.stats.weightstats import DescrStatsW

import conjugant as cj
from benchmarks.races.regression import MODEL, data, ols
from benchmarks.timing import Race


def same(ours, theirs):
    np.testing.assert_allclose(np.ravel(ours), np.ravel(theirs), rtol=1e-6, atol=1e-9)


def regressions(rows, columns):
    """Each call is timed with its fit, since statsmodels does part of the work there."""
    (X, y), size = data(rows, columns), f"{rows:,} × {columns}"
    precisions = np.random.default_rng(1).gamma(2, size=rows)
    c = np.zeros(columns + 1)
    c[1:3] = 1, -1
    df = rows - columns - 1

    def fit():
        return cj.exact(MODEL, X, y)

    yield Race(
        f"fit with precisions, {size}",
        lambda: np.transpose(cj.exact(MODEL, X, y, precisions=precisions)["w"].interval()),
        {"statsmodels WLS": lambda: sm.WLS(y, sm.add_constant(X), precisions).fit().conf_int()},
        same=same,
    )
    yield Race(
        f"fit and a contrast's interval, {size}",
        lambda: fit().contrast({"x0": 1, "x1": -1}).interval(),
        {"statsmodels t_test": lambda: ols(X, y).t_test(c).conf_int()},
        same=same,
    )
    yield Race(
        f"fit and covariance, {size}",
        lambda: fit().cov(),
        {"statsmodels cov_params": lambda: ols(X, y).cov_params() * df / (df - 2)},
        same=same,
    )
    yield Race(
        f"fit and residuals, {size}",
        lambda: fit().residuals(X, y),
        {"statsmodels resid": lambda: ols(X, y).resid},
        same=same,
    )
    yield Race(
        f"fit and an interval for R², {size}",
        lambda: fit().r2().interval(),
        {"statsmodels rsquared (a point only)": lambda: ols(X, y).rsquared},
    )


def groups(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(100, size=rows), "b": rng.integers(50, size=rows)})
    frame["y"] = rng.standard_normal(rows)

    def each_group():
        return [
            DescrStatsW(y.to_numpy()).tconfint_mean() for _, y in frame.groupby(["a", "b"])["y"]
        ]

    return Race(
        f"intervals by two columns, {rows:,} rows in 5,000 groups",
        lambda: np.transpose(
            cj.exact(cj.Normal(), frame["y"], by=frame[["a", "b"]])["mu"].interval()
        ),
        {"statsmodels DescrStatsW, by group": each_group},
        same=same,
    )


def races():
    yield from regressions(500_000, 20)
    yield groups(10**6)
