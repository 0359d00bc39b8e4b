import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import conjugant as cj


@pytest.mark.parametrize(
    "flips",
    [
        [True, False, True, True],
        np.array([1, 0, 1, 1], dtype=np.uint8),
        [[1], [0], [1], [1]],
        pd.Series([1, 0, 1, 1], dtype="Int64"),
        pd.DataFrame({"won": [True, False, True, True]}),
        pl.Series([True, False, True, True]),
    ],
    ids=lambda flips: type(flips).__name__,
)
def test_flips_are_read_as_users_hold_them(flips):
    beta = cj.exact(cj.Coin(), flips).marginal("theta")
    assert (beta.a, beta.b) == (4, 2)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (5, {"trials": 3}, r"heads\[0\] is 5.0: it must not exceed"),
        ([1, 5], {"trials": [3, 3]}, r"heads\[1\] is 5.0"),
        ([0, 1, 2], {}, r"flips\[2\] is 2.0: it must be 0 or 1"),
        ([0.5, 1], {}, r"flips\[0\] is 0.5"),
        ([1, -1], {"trials": 3}, r"heads\[1\] is -1.0"),
        ([1, 1], {"trials": [3, 2.5]}, r"trials\[1\] is 2.5"),
        ([1, 0], {"weights": [1, -2]}, r"weights\[1\] is -2.0"),
        ([1, np.nan], {}, r"flips\[1\] is nan: it must not be missing"),
        ([1, np.inf], {}, r"flips\[1\] is inf"),
        ([1, 1], {"trials": [2, np.inf]}, r"trials\[1\] is inf"),
        (["1", "n/a"], {}, r"flips\[1\] is 'n/a'"),
        ([1, 0], {"by": ["a"]}, "flips has 2 rows and by has 1"),
        ([1, 0], {"by": ["north", "North "]}, "'North ' and 'north'"),
        ([1, 0], {"heads": 1}, "Both flips and heads"),
        (pd.Series([1, 0]), {"by": pd.Series(["a", "b"], [1, 0])}, "different indexes"),
    ],
)
def test_bad_data_are_refused_by_value_and_position(data, options, message):
    with pytest.raises(cj.DataError, match=message):
        cj.exact(cj.Coin(), data, **options)


def test_missing_flips_are_dropped_on_request():
    assert cj.exact(cj.Coin(), [1, None, 0], missing="drop").n == 2


@pytest.mark.parametrize("alpha", [0, -1, np.nan, np.inf, [1, 2], "many"])
def test_a_pseudo_count_is_one_positive_number(alpha):
    with pytest.raises(cj.DataError, match="alpha"):
        cj.Coin(alpha)


@pytest.mark.parametrize(
    "quantiles",
    [
        {0.05: 0.02, 0.95: 0.1},
        {0.975: 1e-6, 0.025: 1e-7},
        {0.1: 0.5, 0.9: 0.50001},
        {0.4: 0.001, 0.6: 0.999},
        {0.5: 0.9, 0.99: 0.9999},
    ],
)
def test_a_prior_from_two_quantiles_has_them(quantiles):
    model = cj.Coin.from_quantiles(quantiles)
    reached = stats.beta(model.alpha, model.beta).cdf(list(quantiles.values()))
    np.testing.assert_allclose(reached, list(quantiles), atol=1e-8)


def test_uniform_quantiles_give_the_uniform_prior():
    model = cj.Coin.from_quantiles({0.2: 0.2, 0.7: 0.7})
    assert (model.alpha, model.beta) == pytest.approx((1, 1))


@pytest.mark.parametrize(
    ("quantiles", "message"),
    [
        ((0.02, 0.1), "map two probabilities"),
        ({0.5: 0.1}, "map two probabilities"),
        ({0.05: 0.1, 0.95: 0.02}, "rise together"),
        ({5: 2, 95: 10}, "between 0 and 1"),
        ({0.05: 0, 0.95: 0.5}, "between 0 and 1"),
        ({0.05: np.nan, 0.95: 0.5}, "between 0 and 1"),
        ({0.5: 0.01, 0.5 + 1e-12: 0.99}, "less extreme"),
    ],
)
def test_quantiles_that_no_beta_has_are_refused(quantiles, message):
    with pytest.raises(cj.DataError, match=message):
        cj.Coin.from_quantiles(quantiles)
