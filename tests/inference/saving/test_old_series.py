"""Each file was saved by a release of format 1, from the first ``rows`` of a series below."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import conjugant as cj
from tests.cases import assert_same

FOLDER = Path(__file__).parents[2] / "saved" / "format-1-series"
MODEL = cj.AutoRegression([1, 2], trend=True, period=3)
Y = np.cos(np.arange(63.0) ** 2)
HOLIDAY = pd.offsets.CustomBusinessDay(holidays=["1969-12-25", "1970-01-01", "1970-02-02"])


def dates(start, freq, **options):
    return pd.date_range(start, periods=63, freq=freq, **options)


#: The times, how many rows were saved, and the frequency that was declared.
SERIES = {
    "one-row": (dates("2021-03-31", "ME"), 1, None),
    "weekdays-so-far": (dates("2021-03-01 16:00", "B"), 4, None),
    "holidays": (dates("1969-12-01", HOLIDAY), 30, HOLIDAY),
    "quarters": (dates("1961-01-01", "QS"), 30, "QS"),
    "day-30": (dates("2001-01-30", pd.DateOffset(months=1, day=30)), 26, None),
    "first-weekdays": (dates("2001-01-01 09:30", "BMS", tz="Asia/Tokyo"), 30, None),
    "last-weekdays": (dates("1965-01-01", "BME"), 30, None),
    "hours": (dates("2021-10-29 12:00", "h", tz="Europe/Paris"), 30, None),
    "fixed-offset": (dates("2021-01-01", "D", tz="+02:00"), 30, None),
    "periods": (pd.period_range("2001Q2", periods=63, freq="Q"), 30, None),
    "many-gaps": (pd.Index(np.arange(70)).drop([3, 7, 11, 15, 19, 23, 27]), 30, None),
}


@pytest.mark.parametrize("name", SERIES)
def test_a_series_of_format_1_forecasts_and_continues(name, tmp_path):
    (times, rows, freq), post = SERIES[name], cj.load(FOLDER / f"{name}.conjugant")
    positions = np.asarray(times if name == "many-gaps" else range(63))
    if rows > 4:
        assert_same(post, cj.exact(MODEL, Y[:rows], time=positions[:rows], freq=1))
        assert list(post.forecast(3, draws=10).labels) == list(times[rows : rows + 3])
    post.save(tmp_path / "again")
    for opened in (post, cj.load(tmp_path / "again")):
        whole = opened.update(Y[rows:60], time=list(times[rows:60]), freq=freq)
        assert_same(whole, cj.exact(MODEL, Y[:60], time=positions[:60], freq=1))
        assert list(whole.forecast(3, draws=10).labels) == list(times[60:])
