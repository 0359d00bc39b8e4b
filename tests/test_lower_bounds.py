"""Calls on which versions of the dependencies differ. .ci/run repeats them at the lowest ones."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import conjugant as cj


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table])
def test_a_formula_reads_a_text_column(frame):
    rows = frame({"y": [1.0, 3, 6, 8], "g": ["a", "a", "b", "b"]})
    assert cj.exact(cj.LinearRegression("y ~ g"), rows).mle()["w"] == pytest.approx([2, 5])


def test_a_monthly_series_is_forecast_by_date(rng):
    months = pd.date_range("2020-01-31", periods=25, freq="ME")
    post = cj.exact(cj.AutoRegression(1), pd.Series(rng.normal(size=24), list(months[:24])))
    assert list(post.forecast(1).labels) == [months[24]]


def test_the_extreme_quantiles_of_a_student_t_are_infinite():
    mu = cj.exact(cj.Normal(), [1, 2, 4]).marginal("mu")
    assert mu.quantile([0, 1]).tolist() == [-np.inf, np.inf]
