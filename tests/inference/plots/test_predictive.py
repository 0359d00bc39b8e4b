import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.distributions.continuous import Beta, Normal
from conjugant.inference.distributions.discrete import Categorical

THREE = Normal(np.array([3.0, 1.0, 2.0]), 0.5)


def part(figure, label):
    handles, labels = figure.axes[0].get_legend_handles_labels()
    return handles[labels.index(label)]


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series, pd.DataFrame])
def test_bands_are_quantiles_in_the_order_of_x(column):
    figure = THREE.plot(column([30, 10, 20]), data=(column([10, 15]), column([0.5, 4.0])))
    assert part(figure, "median").get_xydata().tolist() == [[10, 1], [20, 2], [30, 3]]
    x, y = part(figure, "95% band").get_paths()[0].vertices.T
    np.testing.assert_allclose(np.unique(y[x == 10]), stats.norm.interval(0.95, 1, 0.5))
    assert part(figure, "data").get_xydata().tolist() == [[10, 0.5], [15, 4]]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(range(2001, 2007)),
        pd.date_range("2001", periods=6, freq="MS", tz="Europe/Paris"),
        pd.period_range("2001", periods=6, freq="Q"),
    ],
    ids=["years", "dates", "periods"],
)
def test_a_forecast_follows_its_series_on_one_axis(index):
    past = pd.Series([1.0, 2.0, 3.0], index[:3].rename("time"), name="$flow$")
    figure = replace(THREE, labels=index[3:]).plot(data=past)
    assert part(figure, "data").get_xdata().max() < part(figure, "median").get_xdata().min()
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("time", r"\$flow\$")
    assert figure.png()


@pytest.mark.parametrize("groups", [["b", "a", "b"], [20, 10, 20]])
def test_groups_get_a_row_each(groups):
    figure = cj.exact(cj.NormalMean(1), [4, 1, 6], by=groups).predict().plot()
    assert ticks(figure.axes[0].yaxis) == sorted(set(map(str, groups)))
    np.testing.assert_allclose(part(figure, "median").get_xdata(), [1, 5])


def test_one_continuous_predictive_is_its_density():
    x, density = part(Normal(1.0, 2.0).plot(data=[0, 30, np.nan]), "predictive").get_xydata().T
    np.testing.assert_allclose(density, stats.norm.pdf(x, 1, 2))
    assert x.max() > 29


def test_one_count_is_its_masses():
    bars = part(cj.exact(cj.Coin(), 2, trials=10).predict(20).plot(), "95% interval")
    heads = np.round([bar.get_center()[0] for bar in bars])
    np.testing.assert_allclose(bars.datavalues, stats.betabinom.pmf(heads, 20, 3, 9))


def test_of_many_levels_the_most_probable_are_shown():
    probs = np.arange(1, 101) / 5050
    figure = Categorical(np.log(probs), levels=tuple(range(100))).plot(data=[99, 0])
    assert ticks(figure.axes[0].yaxis) == [str(level) for level in range(99, 79, -1)]
    assert "20 most probable of 100" in figure.get_suptitle()


def test_rows_of_levels_are_a_table_with_the_truth_marked():
    probs = [[0.9, 0.1], [0.3, 0.7]]
    figure = Categorical(np.log(probs), levels=("a", "b")).plot(data=["b", "b"])
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), probs)
    assert part(figure, "observed").get_xydata().tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"x": [1, 2]}, "x has 2 values: it must have 3"),
        ({"x": np.ones((3, 2))}, "one column"),
        ({"data": ([1, 2], [1, 2, 3])}, "equal lengths"),
        ({"data": pd.Series([1.0], pd.to_datetime(["2001"]))}, "so that they match"),
    ],
)
def test_positions_that_do_not_fit_are_refused(arguments, words):
    with pytest.raises(cj.DataError, match=words):
        THREE.plot(**arguments)


def test_an_entry_of_a_vast_distribution_costs_nothing():
    vast = Beta(np.arange(1.0, 100_001)[:, None], np.arange(1.0, 100_001))
    assert repr(vast.entry(2, 8)) == "Beta(a=3, b=9)"


def test_an_entry_of_a_forecast_is_that_step():
    forecast = cj.exact(cj.AutoRegression(2), cj.datasets.sunspots()).forecast(3, draws=200)
    step = forecast.entry(2)
    assert step.interval() == tuple(end[2] for end in forecast.interval())
    assert step.log_prob([50, 60])[1] == forecast.log_prob([0, 0, 60])[2]


def axis_names(figure):
    return figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()


@pytest.mark.parametrize(
    ("kind", "name"), [("difference", "mu[b] − mu[a]"), ("lift", "mu[b] / mu[a] − 1")]
)
def test_a_comparison_says_what_it_is_and_shows_zero(kind, name):
    post = cj.exact(cj.NormalMean(1), [20, 30], by=["a", "b"])
    figure = getattr(post, kind)("b", "a").plot()
    assert figure.axes[0].get_title("left").lower().startswith(kind)
    assert axis_names(figure)[0] == name
    assert part(figure, "no difference").get_xdata()[0] == 0
    assert figure.axes[0].get_xlim()[0] < 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_line_is_drawn_along_the_input_that_varies(frame):
    birds = cj.datasets.penguins().dropna()
    post = cj.exact(cj.LinearRegression("mass ~ flipper + sex"), birds)
    figure = post.predict(frame({"sex": ["male"] * 2, "flipper": [180, 220]})).plot()
    assert axis_names(figure) == ("flipper", "mass")
    assert part(figure, "median").get_xdata().tolist() == [180, 220]


def test_a_forecast_has_the_names_of_its_frame():
    frame = cj.datasets.nile().reset_index()
    post = cj.exact(cj.AutoRegression(1), frame, time="year")
    assert axis_names(post.forecast(3, draws=50).plot()) == ("year", "flow")


def test_the_datas_names_survive_batches_and_files(tmp_path):
    birds = cj.datasets.penguins().dropna()
    batches = [(rows["mass"], {"by": rows["species"]}) for rows in (birds[::2], birds[1::2])]
    post = cj.stream(cj.Normal(), batches).update([4000], by=["Adelie"])
    pickle.loads(pickle.dumps(post)).save(tmp_path / "post")
    assert axis_names(cj.load(tmp_path / "post").predict().plot()) == ("mass", "species")
