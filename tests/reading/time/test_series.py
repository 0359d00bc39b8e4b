import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import conjugant as cj
from tests.cases import assert_same

MODEL = cj.AutoRegression(1)
Y = np.random.default_rng(0).normal(size=24)


def dates(start, freq, **options):
    return pd.date_range(start, periods=26, freq=freq, **options)


def loose(index):
    return pd.Index(list(index))  # without a set frequency


GRIDS = {
    "integers": pd.Index(range(2001, 2027)),
    "floats": pd.Index(np.arange(2001.0, 2027)),
    "decades": pd.Index(range(1700, 1960, 10)),
    "tenths": pd.Index(np.arange(26) / 10),
    "periods": pd.period_range("2001Q2", periods=26, freq="Q"),
    "durations": pd.timedelta_range("1s", periods=26, freq="250ms"),
    **{f: dates("2001-01-01", f) for f in ("YS", "QE", "ME", "BME", "BMS", "W", "B", "D", "7min")},
    "days-in-a-zone": dates("2021-03-15", "D", tz="Europe/Paris"),
    "hours-as-clocks-go-back": dates("2021-10-30 15:00", "h", tz="Europe/Paris"),
    "hours-as-clocks-go-on": dates("2021-03-27 15:00", "h", tz="Europe/Paris"),
}


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_a_row_left_out_is_a_gap_in_any_order_and_the_labels_continue(grid):
    series = pd.Series(Y, loose(grid[:24])).drop(grid[9])
    expected = cj.exact(MODEL, np.where(np.arange(24) == 9, np.nan, Y))
    for given in (series, series.iloc[::-1]):
        post = cj.exact(MODEL, given.rename_axis("t"))
        assert_same(post, expected)
        assert list(post.forecast(2).labels) == list(grid[24:])


def test_five_years_are_followed_by_2006():
    years = np.arange(2001, 2006)
    for index in (years, years * 1.0, years[::-1], years.astype(str)):
        assert cj.exact(MODEL, pd.Series(Y[:5], index)).forecast().labels[0] == 2006
    post = cj.exact(MODEL, pd.Series(Y[:5], pd.to_datetime(years.astype(str))))
    assert post.forecast().labels[0] == pd.Timestamp("2006")


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d.%m.%Y", "%m/%d/%Y %H:%M"],
)
def test_dates_are_read_from_text(spelling):
    days = dates("2001-01-20", "D")
    post = cj.exact(MODEL, Y, time=days[:24].strftime(spelling))
    assert (post.n, post.forecast().labels[0]) == (23, days[24])


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%YM%m", "%m/%Y"])
def test_months_are_read_from_text(spelling):
    post = cj.exact(MODEL, Y, time=dates("2001", "MS")[:24].strftime(spelling))
    assert (post.n, post.forecast().labels[0]) == (23, pd.Timestamp("2003"))


def test_quarters_offsets_rounded_years_and_holidays_are_read():
    quarters = [f"Q{q} {year}" for year in range(2001, 2007) for q in range(1, 5)]
    assert cj.exact(MODEL, Y, time=quarters).forecast().labels[0] == pd.Period("2007Q1")
    for name in ("days-in-a-zone", "hours-as-clocks-go-back"):
        assert cj.exact(MODEL, Y, time=GRIDS[name][:24].astype(str)).n == 23
    assert cj.exact(MODEL, Y, time=(2001 + np.arange(24) / 12).round(3)).n == 23
    trading = dates("2021-12-20", pd.offsets.CustomBusinessDay(holidays=["2021-12-24"]))
    assert cj.exact(MODEL, Y, time=trading[:24]).n == 23
    assert cj.exact(MODEL, Y, time=trading[:24], freq="B").n == 22


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_a_frame_names_its_times_and_inputs(frame):
    days, x = dates("2001", "D"), np.cos(np.arange(24))
    data = frame({"x": x[::-1].copy(), "day": list(days.date[:24])[::-1], "y": Y[::-1].copy()})
    post = cj.exact(MODEL, data, time="day", exog=["x"])
    np.testing.assert_allclose(post.summary(), cj.exact(MODEL, Y, x).summary())
    assert post.forecast(exog=frame({"x": [0.5]})).labels[0] == days[24]


def test_a_blank_row_is_ignored_among_times_and_is_a_gap_without_them():
    frame = pd.DataFrame({"t": np.arange(24), "y": Y, "x": np.cos(np.arange(24))})
    blank = frame.reindex([*range(9), 99, *range(9, 24)]).reset_index(drop=True)
    assert cj.exact(MODEL, blank, exog="x", time="t").n == 23
    assert cj.exact(MODEL, blank[["y", "x"]], exog="x").n == 22


def test_a_huge_gap_takes_no_room():
    times = np.r_[:12, 10**15 : 10**15 + 12]
    assert cj.exact(cj.AutoRegression([1, 3], period=2), Y, time=times, freq=1).n == 18


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": [1, 2, 3, 3, 4, 5]}, "3 twice, in rows 2 and 3"),
        ({"time": [0, 1, 2.5, 3.7, 5.15, 9]}, "not evenly spaced"),
        ({"time": [0, 2, 5, 7, 10, 12]}, "7 times have no row"),
        ({"time": [0, 2, 4, 6, 8, 9], "freq": 2}, "steps of freq="),
        ({"time": [f"0{m}/01/2001" for m in range(1, 7)]}, "ambiguous: '02/01/2001'"),
        ({"time": [f"2001-0{m}" for m in range(1, 6)] + ["Total"]}, r"time\[5\] is 'Total'"),
        ({"time": list("abcdef")}, "time=False"),
        ({"time": [200110, 200111, 200112, 200201, 200202, 200203]}, "written as numbers"),
        ({"time": [1, 2, None, 4, 5, 6]}, r"time\[2\] is None"),
        ({"time": [1, 2]}, "6 rows and time has 2"),
        ({"time": "day"}, "no frame"),
        ({"time": dates("2001", "D")[:6], "freq": "often"}, "freq is 'often'"),
        ({"freq": "D"}, "no times"),
        ({"exog": [1, 2, np.nan, 4, 5, 6]}, r"exog\[2, 0\] is nan"),
        ({"weights": [1, 1, -1, 1, 1, 1]}, r"weights\[2\] is -1"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(cj.DataError, match=message):
        cj.exact(MODEL, Y[:6], **options)


def test_shuffled_row_numbers_are_not_taken_for_times():
    series = pd.Series(Y).sort_values()
    with pytest.raises(cj.DataError, match="row numbers out of order"):
        cj.exact(MODEL, series)
    assert_same(cj.exact(MODEL, series, time=False), cj.exact(MODEL, np.sort(Y)))


@pytest.mark.parametrize(
    ("freq", "spelling", "run"),
    [("M", "%Y%m", 12), ("M", "%Y.%m", 12), ("Q", "%Y%q", 4), ("h", "%Y%m%d%H", 24)],
)
def test_dates_written_as_numbers_are_refused_even_a_year_at_a_time(rng, freq, spelling, run):
    times = pd.period_range("2010-01-01", periods=48, freq=freq).strftime(spelling)
    series = pd.Series(rng.normal(size=48), pd.to_numeric(times))
    with pytest.raises(cj.DataError, match="written as numbers"):
        cj.exact(MODEL, series)
    with pytest.raises(cj.DataError, match="written as numbers"):
        cj.stream(MODEL, (series.iloc[i : i + run] for i in range(0, 48, run)))


@pytest.mark.parametrize(
    "times", [np.arange(200101, 200405), 20001 + 10 * np.arange(304), 2001 + np.arange(304) / 12]
)
def test_counters_that_pass_through_such_numbers_are_times(rng, times):
    series = pd.Series(rng.normal(size=304), times).drop(times[50:70])
    assert cj.stream(MODEL, (series.iloc[i : i + 2] for i in range(0, 284, 2))).n == 282


def test_a_missing_repeated_hour_is_a_gap(rng):
    hours = pd.date_range("2021-10-29", periods=100, freq="h", tz="Europe/London")
    series = pd.Series(rng.normal(size=100), hours).drop(hours[50])
    assert_same(cj.exact(MODEL, series), cj.exact(MODEL, series.tz_convert("UTC")))
