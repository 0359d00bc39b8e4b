import numpy as np
import pandas as pd
import polars as pl
import pytest

import conjugant as cj

X, Y = np.random.default_rng(0).normal(size=(2, 33))
MODEL = cj.AutoRegression(1)
EXPECTED = cj.exact(MODEL, Y[:30], X[:30]).forecast(exog=X[30:], draws=10).mean()
TIMES = {
    "days": pd.date_range("2021-03-01", periods=33, tz="Europe/Paris"),
    "text": pd.date_range("2021-03-01", periods=33).astype(str),
    "years": np.arange(1990, 2023),
    "tenths": np.arange(33) / 10,
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
@pytest.mark.parametrize("holder", ["index", "column", "polars"])
def test_future_inputs_are_matched_by_their_times(times, holder):
    def rows(which):
        frame = pd.DataFrame({"t": times, "x": X, "y": Y}).iloc[which]
        if holder == "index":
            return frame.set_index("t").rename_axis(None)
        return pl.from_pandas(frame) if holder == "polars" else frame

    post = cj.exact(MODEL, rows(slice(30)), exog="x", time=None if holder == "index" else "t")
    for order in ([30, 31, 32], [32, 31, 30], [31, 32, 30]):
        assert post.forecast(exog=rows(order), draws=10).mean() == pytest.approx(EXPECTED)
    for wrong in ([27, 28, 29], [30, 32], [30, 30, 31]):
        with pytest.raises(cj.DataError, match="forecast begins with"):
            post.forecast(exog=rows(wrong))
    assert post.forecast(exog=X[30:], draws=10).mean() == pytest.approx(EXPECTED)


def test_row_numbers_of_future_inputs_are_not_times():
    frame = pd.DataFrame({"year": TIMES["years"], "x": X, "y": Y})
    post = cj.exact(MODEL, frame[:30], exog="x", time="year")
    assert post.forecast(exog=frame[["x"]][30:], draws=10).mean() == pytest.approx(EXPECTED)


def test_inputs_that_run_backwards_are_refused_by_a_series_without_times():
    with pytest.raises(cj.DataError, match="pass an array"):
        cj.exact(MODEL, Y[:30], X[:30]).forecast(exog=pd.Series(X, TIMES["days"])[:29:-1])
