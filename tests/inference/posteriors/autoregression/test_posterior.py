import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter
from statsmodels.tsa.ar_model import AutoReg

import conjugant as cj
from tests.cases import assert_same


def simulate(n, seed=0):
    return lfilter([1], [1, -0.6, 0.3], np.random.default_rng(seed).normal(0.5, size=n))


@pytest.mark.parametrize("lags", [0, 2, [1, 4]])
@pytest.mark.parametrize("trend", ["n", "c", "t", "ct"])
@pytest.mark.parametrize("period", [None, 4])
def test_weights_and_forecasts_are_those_of_autoreg(lags, trend, period, rng):
    y, x = simulate(400), rng.normal(size=(406, 2))
    theirs = AutoReg(y, lags, trend, bool(period), x[:400], period=period).fit()
    model = cj.AutoRegression(lags, "c" in trend, trend="t" in trend, period=period)
    post = cj.exact(model, y, x[:400])
    np.testing.assert_allclose(np.sort(post.mle()["w"]), np.sort(theirs.params), atol=1e-9)
    assert post.mle()["sigma2"] == pytest.approx(theirs.sigma2)
    ours, plug_in = post.forecast(6, x[400:]).mean(), theirs.forecast(6, x[400:])
    assert ours[0] == pytest.approx(plug_in[0])
    np.testing.assert_allclose(ours, plug_in, atol=0.03)


@pytest.mark.parametrize("spike", [0, 1e9])
def test_a_long_series_gives_the_regression_on_its_lags(spike):
    y = 1e4 + simulate(20_000)
    y[-1] += spike
    X = np.column_stack([y[3 - lag : -lag] for lag in (1, 2, 3)])
    expected = cj.exact(cj.LinearRegression(), X, y[3:]).summary()
    np.testing.assert_allclose(cj.exact(cj.AutoRegression(3), y).summary(), expected, rtol=1e-8)


def test_no_data_give_the_prior_and_no_forecast():
    prior = cj.NormalInverseGamma(mean=[1, 2, 3], precision=1, shape=3, scale=4)
    post = cj.exact(cj.AutoRegression(2, prior=prior))
    assert [*post.mean()["w"], post.mean()["sigma2"]] == pytest.approx([1, 2, 3, 2])
    with pytest.raises(cj.DataError, match="last 2 steps, but the series has 0"):
        post.forecast()


def test_no_pair_spans_a_gap():
    post = cj.exact(cj.AutoRegression(1, intercept=False), [1, 2, np.nan, 8, 16, 32])
    assert (post.n, post.mle()["w"][0]) == (3, pytest.approx(2))


def test_a_sine_wave_is_ar2_and_its_forecast_continues_it():
    wave = np.sin(0.3 * np.arange(150))
    post = cj.exact(cj.AutoRegression(2, intercept=False), wave[:30])
    np.testing.assert_allclose(post.mle()["w"], [2 * np.cos(0.3), -1])
    forecast = post.forecast(120, draws=100)
    np.testing.assert_allclose([forecast.mean(), *forecast.interval()], [wave[30:]] * 3, atol=1e-9)
    assert forecast.sd().max() < 1e-9


def test_sunspot_bands_from_30_years_cover_93_5_percent():
    y, hits = cj.datasets.sunspots().to_numpy(), []
    for end in range(30, len(y)):
        low, high = cj.exact(cj.AutoRegression(9), y[end - 30 : end]).forecast().interval()
        hits.append(low[0] <= y[end] <= high[0])
    assert (len(hits), round(np.mean(hits), 3)) == (279, 0.935)


@pytest.mark.parametrize(("freq", "lags"), [("D", [1, 3]), ("B", 2), ("ME", 1), ("h", 2)])
@given(seed=st.integers(0, 99), cuts=st.lists(st.integers(0, 56), min_size=1, max_size=6))
def test_dated_batches_equal_one_fit(freq, lags, seed, cuts):
    rng, model = np.random.default_rng(seed), cj.AutoRegression(lags, trend=True, period=3)
    times = pd.date_range("2021-10-30", periods=60, freq=freq, tz="Europe/Paris")
    frame = pd.DataFrame({"t": times, "y": simulate(60, 100), "x": rng.normal(size=60)})
    frame.loc[rng.integers(50), "y"] = np.nan
    frame, named = frame.drop(rng.choice(50, 2, replace=False)), {"time": "t", "exog": "x"}
    whole = cj.exact(model, frame, **named)
    batches = [frame.iloc[rows] for rows in np.split(np.arange(58), sorted(cuts))]
    updated = merged = cj.exact(model)
    for batch, mirrored in zip(batches, batches[::-1], strict=True):
        updated = updated.update(batch, **named)
        merged = merged.merge(cj.exact(model, mirrored, **named))
    for post in (updated, merged):
        assert_same(post, whole)
        pd.testing.assert_frame_equal(*(p.forecast(exog=[1]).summary() for p in (post, whole)))


def test_a_later_batch_can_shorten_the_step_or_rule_out_business_days():
    y = pd.Series(simulate(90), pd.date_range("2021-01-04", periods=90))
    for model in (cj.AutoRegression(1, trend=True), cj.AutoRegression(0, trend=True, period=3)):
        for early in (y.iloc[:14:2], y.iloc[:14][y.index[:14].day_of_week < 5]):
            whole = cj.exact(model, pd.concat([early, y.iloc[14:]]))
            assert_same(cj.exact(model, early).update(y.iloc[14:]), whole)
    with pytest.raises(cj.DataError, match="freq="):
        cj.exact(cj.AutoRegression([2]), y.iloc[:14:2]).update(y.iloc[14:])


def test_rows_without_times_continue_and_overlapping_times_are_refused():
    y, model = cj.datasets.sunspots(), cj.AutoRegression(2, trend=True)
    post = cj.exact(model, y.loc[:1999])
    assert_same(post.update(y.loc[2000:].tolist()), cj.exact(model, y))
    with pytest.raises(cj.DataError, match=r"overlap.*1700 to 1999.*1999 to 2008"):
        post.update(y.loc[1999:])


def test_two_steps_ahead_match_quadrature_over_the_first():
    y = simulate(25)
    post = cj.exact(cj.AutoRegression(2), y)
    middles = post.forecast().quantile((np.arange(200) + 0.5) / 200)[:, 0]
    following = [post.update([value]).forecast() for value in middles]
    forecast = post.forecast(2, draws=100_000)
    low = forecast.quantile(0.1)[1]
    assert np.mean([f.cdf(low) for f in following]) == pytest.approx(0.1, abs=0.004)
    density = np.mean([np.exp(f.log_prob(low)) for f in following])
    assert np.exp(forecast.log_prob(low)[1]) == pytest.approx(density, rel=0.01)


def test_moments_that_do_not_exist_are_not_simulated():
    forecast = cj.exact(cj.AutoRegression(1), simulate(8)).forecast(6)  # 5 degrees of freedom
    assert np.isfinite(forecast.mean()).tolist() == [True] * 4 + [False] * 2
    assert np.isfinite(forecast.sd()[:2]).all()
    np.testing.assert_equal(forecast.sd()[2:], [np.inf, np.inf, np.nan, np.nan])
    assert np.isfinite(forecast.interval()).all()


def test_a_forecast_passes_through_a_gap_unless_it_needs_a_missing_lag():
    y, model = simulate(50), cj.AutoRegression(2)
    ahead = cj.exact(model, np.append(y, [np.nan] * 2)).forecast(2).summary()
    pd.testing.assert_frame_equal(ahead, cj.exact(model, y).forecast(4).summary().iloc[2:])
    y[-2] = np.nan
    chosen = cj.exact(cj.AutoRegression([1, 4]), y)
    assert chosen.forecast(2).mean()[0] == pytest.approx(chosen.mean()["w"] @ [1, y[-1], y[-4]])
    with pytest.raises(cj.DataError, match="value at 48, which is missing"):
        chosen.forecast(3)


def test_stationarity_is_that_of_the_roots(rng):
    y = rng.normal(size=40).cumsum() + 0.3 * np.arange(40)
    post = cj.exact(cj.AutoRegression([1, 3]), y)
    w = post.sample(2000, seed=1)["w"]
    inside = np.mean([np.abs(np.roots([1, -a, 0, -b])).max() < 1 for _, a, b in w])
    assert 0 < inside == post.prob_stationary(draws=2000, seed=1) < 1
    line = stats.linregress(y[:-1], y[1:])
    expected = np.diff(stats.t.cdf([-1, 1], 37, line.slope, line.stderr))[0]
    assert cj.exact(cj.AutoRegression(1), y).prob_stationary() == pytest.approx(expected)


def test_loo_is_the_score_of_each_row_given_the_others():
    y, model = simulate(20), cj.AutoRegression(2, trend=True)
    others = cj.exact(model, y[:-1])
    assert cj.exact(model, y).loo(y)[-1] == pytest.approx(others.forecast().log_prob(y[-1])[0])
    assert others.score(y[-1:]) == pytest.approx(others.forecast().log_prob(y[-1])[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cj.AutoRegression(-1), "order is -1"),
        (lambda: cj.AutoRegression([1, 0]), r"order\[1\] is 0"),
        (lambda: cj.AutoRegression([2, 2]), "each lag once"),
        (lambda: cj.AutoRegression(10**9), "limit"),
        (lambda: cj.AutoRegression(1, period=1), "period is 1"),
        (lambda: cj.AutoRegression(1, trend="ct"), "trend is 'ct'"),
        (lambda: cj.exact(cj.AutoRegression(1), [1, np.inf]), r"series\[1\] is inf"),
        (lambda: cj.exact(cj.AutoRegression(1), simulate(9)).forecast(0), "steps is 0"),
        (lambda: cj.exact(cj.AutoRegression(1), simulate(9)).forecast(10**12), "limit"),
        (lambda: cj.exact(cj.AutoRegression(1), simulate(9), range(9)).forecast(), "exog is not"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(cj.DataError, match=message):
        call()
