import numpy as np
import pandas as pd
import pytest

import conjugant as cj

HOLIDAY = pd.offsets.CustomBusinessDay(holidays=["2024-12-25"])


def fit(index, period, **options):
    values = np.random.default_rng(0).normal(size=len(index))
    return cj.exact(cj.AutoRegression(0, False, period=period), pd.Series(values, index), **options)


@pytest.mark.parametrize(
    ("index", "period", "names"),
    [
        (pd.date_range("2020-11-30", periods=60, freq="ME"), 12, ["November", "December"]),
        (pd.period_range("2020Q3", periods=60, freq="Q"), 4, ["Q3", "Q4", "Q1"]),
        (pd.date_range("2024-01-06", periods=60), 7, ["Saturday", "Sunday"]),
        (pd.bdate_range("2024-01-05", periods=60), 5, ["Friday", "Monday"]),
        (pd.date_range("2024-01-01 23:00", periods=60, freq="h"), 24, ["23:00", "00:00"]),
        (pd.date_range("2024-01-01", periods=60, freq="h", tz="Europe/Oslo"), 24, ["23:00 UTC"]),
        (pd.date_range("2024-01-01", periods=60, freq="12h"), 14, ["Monday 00:00", "Monday 12:00"]),
        (pd.date_range("2020-01-01", periods=60, freq="MS"), 4, ["season 1", "season 2"]),
        (pd.date_range("2020-01-01", periods=60, freq="30D"), 12, ["season 1"]),
        (pd.date_range("2024-01-01", periods=400, freq=HOLIDAY), 5, ["season 1"]),
        (pd.RangeIndex(60), 12, ["season 1"]),
    ],
)
def test_seasons_take_the_calendars_names_where_those_come_round(index, period, names):
    assert fit(index, period).coefficients[: len(names)] == names


def test_a_months_weight_is_that_months_mean_however_the_batches_come():
    months = pd.date_range("2020-05-01", periods=50, freq="MS")
    series = pd.Series(np.random.default_rng(0).normal(size=50), months)
    post = cj.exact(cj.AutoRegression(0, False, period=12), series[17:]).update(series[:17])
    assert post["March"].mean() == pytest.approx(series[months.month == 3].mean())
