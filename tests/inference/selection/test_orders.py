import numpy as np
import pytest
from scipy import special
from scipy.signal import lfilter

import conjugant as cj

SUNSPOTS = cj.datasets.sunspots()


@pytest.mark.parametrize(
    ("g", "terms"), [(None, {}), (40, {"trend": True, "period": 3}), (None, {"intercept": False})]
)
def test_probabilities_are_those_of_separate_fits_to_the_common_sample(g, terms):
    y = SUNSPOTS.to_numpy()[:60]
    chosen, common = cj.select_order(y, 5, g=g, **terms), np.arange(60) >= 5
    models = [cj.AutoRegression(k, prior=cj.GPrior(g), **terms) for k in chosen.orders]
    fits = [cj.exact(model, y, weights=common) for model in models]
    expected = special.softmax([fit.log_evidence() for fit in fits])
    np.testing.assert_allclose(chosen.probabilities, expected, rtol=1e-8)
    np.testing.assert_allclose(chosen.posterior().summary(), fits[expected.argmax()].summary())
    forecast, each = chosen.forecast(2), [fit.forecast() for fit in fits]
    low = forecast.quantile(0.05)
    assert expected @ [f.cdf(low[0])[0] for f in each] == pytest.approx(0.05, abs=1e-8)
    assert forecast.mean()[0] == pytest.approx(expected @ [f.mean()[0] for f in each])
    paths = forecast.sample(40_000, seed=0)
    np.testing.assert_allclose((paths < low).mean(axis=0), 0.05, atol=0.01)
    np.testing.assert_allclose(paths.std(axis=0), forecast.sd(), rtol=0.03)


def test_a_smooth_series_keeps_its_later_lags_and_its_noise(rng):
    y = lfilter([1], [1, -1.4, 0.4], rng.normal(0.5, size=250))
    chosen = cj.select_order(y, 6)
    assert chosen.best == 2
    least_squares = cj.exact(cj.AutoRegression(2), y).forecast()
    assert chosen.forecast().sd() == pytest.approx(least_squares.sd(), rel=0.03)


def test_a_series_that_ends_in_a_gap_is_forecast_past_it(rng):
    y = np.append(lfilter([1], [1, -0.25], rng.normal(size=80)), np.nan)
    chosen = cj.select_order(y, 2, missing="drop")
    each = [chosen.posterior(order).forecast(2) for order in chosen.orders]
    low = chosen.forecast(2).quantile(0.1)
    np.testing.assert_allclose(
        chosen.probabilities @ np.array([f.cdf(low) for f in each]), 0.1, atol=0.015
    )


def test_units_do_not_matter():
    chosen, rescaled = cj.select_order(SUNSPOTS, 12), cj.select_order(1e-9 * SUNSPOTS + 1e-5, 12)
    np.testing.assert_allclose(rescaled.probabilities, chosen.probabilities, rtol=1e-7)
    assert chosen.forecast().labels[0] == 2009


def test_noise_has_order_0_and_a_wave_has_order_2(rng):
    assert cj.select_order(rng.normal(size=2000), 6).best == 0
    wave = np.sin(0.3 * np.arange(60))
    chosen = cj.select_order(wave[:50], 5)
    assert chosen.probabilities[2] == pytest.approx(1)
    np.testing.assert_allclose(chosen.forecast(10).mean(), wave[50:], atol=1e-8)


@pytest.mark.parametrize(("series", "message"), [(range(9), "max_order"), ([3] * 40, "constant")])
def test_a_short_or_constant_series_is_refused(series, message):
    with pytest.raises(cj.ImproperPosteriorError, match=message):
        cj.select_order(series, 5)
