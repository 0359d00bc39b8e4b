import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

import conjugant as cj
from tests.cases import assert_same

Y = np.random.default_rng(0).normal(size=600)
ASKS = r"freq=.*time=False"


def series(times):
    return pd.Series(Y[: len(times)], pd.Index(list(times)))  # without a set frequency


@pytest.mark.parametrize(
    ("freq", "rows", "order"),
    [
        (pd.offsets.CustomBusinessDay(weekmask="Mon Tue Wed Thu Fri Sat"), 40, 2),
        (pd.offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar()), 600, 20),
    ],
    ids=["monday-to-saturday", "trading-days"],
)
def test_a_guess_that_costs_many_rows_is_refused_and_each_remedy_works(freq, rows, order):
    days, model = pd.date_range("2021-01-06", periods=rows + 3, freq=freq), cj.AutoRegression(order)
    y = series(days[:rows])
    with pytest.raises(cj.DataError, match=ASKS):
        cj.exact(model, y)
    post = cj.exact(model, y, freq=freq)
    assert post.n == rows - order
    assert list(post.forecast(3, draws=10).labels) == list(days[rows:])
    assert_same(post, cj.exact(model, y, time=False))
    assert cj.exact(model, y, freq="D").n == cj.exact(model, y.asfreq("D")).n < post.n


def test_row_numbers_with_holes_are_not_taken_for_times(rng):
    frame = pd.DataFrame({"shop": rng.permutation(np.arange(1200) % 2), "y": rng.normal(size=1200)})
    y, model = frame.loc[frame["shop"] == 0, "y"], cj.AutoRegression(3)
    with pytest.raises(cj.DataError, match=ASKS):
        cj.exact(model, y)
    assert cj.exact(model, y, time=False).n == 597


def test_a_few_gaps_in_a_long_series_need_no_question():
    y = series(pd.date_range("2021", periods=600))
    assert cj.exact(cj.AutoRegression(7), y.drop(y.index[np.r_[100:130, 200, 300]])).n == 540


@pytest.mark.parametrize(
    "freq",
    [
        *("SMS", "SME", "WOM-3FRI", "bh", "BQS-FEB", "BYE", "2W-WED", "3B", "QS-NOV"),
        *("SMS-10", "LWOM-MON", "RE-N-DEC-SAT"),
    ],
)
def test_what_pandas_can_name_works_whole_and_in_batches(freq, tmp_path):
    times, model = pd.date_range("2001", periods=32, freq=freq), cj.AutoRegression(2, trend=True)
    y, expected = series(times[:30]), cj.exact(model, Y[:30])
    guessed = freq not in ("SMS-10", "LWOM-MON", "RE-N-DEC-SAT")
    for options in [{"freq": freq}, {}] if guessed else [{"freq": freq}]:
        cj.exact(model, y.iloc[:1], **options).save(tmp_path / "first")
        batches = cj.load(tmp_path / "first").update(y.iloc[1:3], **options)
        for post in (cj.exact(model, y, **options), batches.update(y.iloc[3:], **options)):
            assert_same(post, expected)
            assert list(post.forecast(2, draws=10).labels) == list(times[30:])


def test_a_holiday_that_stops_a_forecast_names_remedies_that_work():
    days = pd.bdate_range("2024-09-02", "2024-12-26").drop("2024-12-25")
    y, model = series(days), cj.AutoRegression(2)
    with pytest.raises(cj.DataError, match="2024-12-25.*" + ASKS):
        cj.exact(model, y).forecast()
    forecast = cj.exact(model, y, freq=pd.offsets.CDay(holidays=["2024-12-25"])).forecast()
    assert forecast.labels[0] == pd.Timestamp("2024-12-27")
    assert forecast.mean() == pytest.approx(cj.exact(model, y, time=False).forecast().mean())


@pytest.mark.parametrize("start", ["2021-03-27", "2021-10-30"])
@pytest.mark.parametrize("freq", ["h", "D"])
@pytest.mark.parametrize("written", [str, lambda t: pd.Timestamp(str(t)).to_pydatetime()])
def test_offsets_from_utc_may_change_within_a_batch_or_between_two(start, freq, written):
    times = pd.date_range(start, periods=41, freq=freq, tz="Europe/Paris")
    given, model = [written(t) for t in times[:40]], cj.AutoRegression(2)
    for cut in (0, 1, 2, 26, 27):
        post = cj.exact(model, Y[:cut], time=given[:cut]).update(Y[cut:40], time=given[cut:])
        assert_same(post, cj.exact(model, Y[:40]))
        assert post.forecast().labels[0] == times[40]
