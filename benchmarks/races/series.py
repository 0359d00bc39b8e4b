"""Time series"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels.tsa.ar_model import AutoReg, ar_select_order

import conjugant as cj
from benchmarks.timing import Race


def simulate(n):
    return lfilter([1], [1, -0.6, 0.3], np.random.default_rng(0).normal(0.5, size=n))


def same_weights(ours, theirs):
    np.testing.assert_allclose(np.sort(ours), np.sort(theirs), atol=1e-7)


def same_first_step(ours, theirs):
    np.testing.assert_allclose(ours[0], theirs[0])


def fit(y, order, target, kind="", trend=False, period=None):
    model = cj.AutoRegression(order, trend=trend, period=period)
    terms = {"trend": "ct" if trend else "c", "seasonal": bool(period), "period": period}
    return Race(
        f"AR({order}){kind}, {len(y):,} points",
        lambda: cj.exact(model, y).mean()["w"],
        {"AutoReg": lambda: AutoReg(y, order, **terms).fit().params},
        target,
        same=same_weights,
    )


def select(y, most, target):
    return Race(
        f"Order selection up to {most}, {len(y):,} points",
        lambda: cj.select_order(y, most).best,
        {"ar_select_order": lambda: len(ar_select_order(y, most).ar_lags or ())},
        target,
        same=np.testing.assert_equal,
    )


def races(scale=1.0):
    small, large = simulate(200), simulate(max(int(1_000_000 * scale), 2000))
    fifth = large[: len(large) // 5]
    yield fit(large, 20, 20)
    hours = pd.date_range("2001", periods=len(fifth), freq="h")
    yield fit(pd.Series(fifth, hours), 3, 2, " on hours, with trend and seasons", True, 24)
    yield select(fifth, 20, 20)

    post, theirs = cj.exact(cj.AutoRegression(2), small), AutoReg(small, 2).fit()

    def ours(steps):
        forecast = post.forecast(steps)
        return forecast.mean()[0], forecast.interval()

    def plug_in(steps):
        forecast = theirs.get_prediction(200, 199 + steps)
        return forecast.predicted_mean[0], forecast.conf_int()

    peer = "AutoReg, with no parameter uncertainty"
    yield Race(
        "Forecast, 24 steps from 10,000 paths",
        lambda: ours(24),
        {peer: lambda: plug_in(24)},
        None,
        same=same_first_step,
    )

    def eigenvalues():
        companions = np.zeros((20_000, 2, 2))
        companions[:, 0], companions[:, 1, 0] = post.sample(20_000, 0)["w"][:, 1:], 1
        return (np.abs(np.linalg.eigvals(companions)).max(axis=1) < 1).mean()

    yield Race(
        "Probability of stationarity, 20,000 draws",
        post.prob_stationary,
        {"NumPy eigenvalues": eigenvalues},
        None,
        same=np.testing.assert_allclose,
    )
