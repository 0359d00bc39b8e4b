import numpy as np
import pandas as pd
import polars as pl
import pytest

import conjugant as cj
from conjugant.reading.formula.bars import split

FRAME = pd.DataFrame(
    {
        "y": [1.0, 2, 4, 3, 5, 7],
        "x": [0.0, 1, 3, 1, 2, 5],
        "f": list("pqrpqr"),
        "a": list("uuuvvv"),
        "b": [10**17 + 1, 10**17 + 1, 10**17 + 2] * 2,
    }
)


def groupings(formula):
    rows = cj.MixedRegression(formula).read(FRAME)
    return {g.name: (g.names, g.blocks) for g in rows.groupings}


@pytest.mark.parametrize(
    ("bars", "expected"),
    [
        ("(1 | a)", {"a": (("intercept",), (1,))}),
        ("(x | a)", {"a": (("intercept", "x"), (2,))}),
        ("(x || a)", {"a": (("intercept", "x"), (1, 1))}),
        ("(1|a) + (0 + x|C(a))", {"a": (("intercept", "x"), (1, 1))}),
        ("(0 + f | a)", {"a": (("f[p]", "f[q]", "f[r]"), (3,))}),
        ("(1 | a/b)", {"a": (("intercept",), (1,)), "a:b": (("intercept",), (1,))}),
        (
            "(1 | b) + (np.exp(x) - 1 | a)",
            {"b": (("intercept",), (1,)), "a": (("np.exp(x)",), (1,))},
        ),
    ],
)
def test_bars_mean_what_they_do_in_lme4(bars, expected):
    assert groupings(f"y ~ x + {bars}") == expected


@pytest.mark.parametrize(
    ("formula", "names", "intercept"),
    [
        ("y ~ (1 | a)", (), True),
        ("y ~ (1 | a) + x - 1", ("x",), False),
        ("y ~ 0 + (1 | a) + (1 | b) + x", ("x",), False),
        ("y ~ I((x > 2) | (x < 1)) + (1 | a)", ("I((x > 2) | (x < 1))",), True),
        ("y ~ . - f - b + (1 | a)", ("x",), True),
    ],
)
def test_the_other_terms_are_as_without_the_bars(formula, names, intercept):
    model = cj.MixedRegression(formula)
    assert (model.read(FRAME).fixed.names, model.intercept) == (names, intercept)


def test_a_name_in_backticks_may_hold_a_bar():
    assert split("y ~ `a|b` + (1 | `c|d`)")[1][0].by == ("c|d",)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x", "has no bar"),
        ("y ~ x | a", "brackets of its own"),
        ("y ~ x * (1 | a)", "brackets of its own"),
        ("y ~ (1 | a):x", "brackets of its own"),
        ("y ~ x - (1 | a)", "brackets of its own"),
        ("y ~ (x + (1 | a))", "brackets of its own"),
        ("y ~ (1 | a | b)", "brackets of its own"),
        ("(1 | a) ~ x", "brackets of its own"),
        ("y ~ (1 | a", "brackets of its own"),
        ("y ~ (0 | a)", "name the effects"),
        ("y ~ (1 | np.log(x))", "groups must be columns"),
        ("y ~ (1 | )", "groups must be columns"),
        ("y ~ (1 | a) + (x | a)", "'intercept' twice"),
        ("y ~ (1 | a:b) + (1 | b:a)", "'intercept' twice"),
        ("y ~ (1 | c)", "'c'"),
    ],
)
def test_a_faulty_bar_is_refused(formula, words):
    with pytest.raises(cj.DataError, match=words):
        groupings(formula)


@pytest.mark.parametrize("formula", ["y ~ x + (1 | a)", "y ~ (x || a)"])
def test_a_bar_in_a_plain_regression_points_to_the_mixed_model(formula):
    with pytest.raises(cj.DataError, match=r"cj\.MixedRegression"):
        cj.LinearRegression(formula)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, dict])
def test_a_row_with_any_gap_is_dropped_from_every_part(container):
    columns = FRAME.to_dict("list") | {"a": ["u", None, *"uvvv"], "x": [0, 1, 3, None, 2, 5]}
    model = cj.MixedRegression("y ~ (0 + x | b) + (1 | a)")
    rows = model.read(container(columns), missing="drop")
    np.testing.assert_array_equal(rows.fixed.y, [1, 4, 5, 7])
    np.testing.assert_array_equal(rows.slopes[:, 0], [0, 3, 2, 5])
    np.testing.assert_array_equal(rows.codes["b"], [0, 1, 0, 1])
    assert rows.levels["b"] == (10**17 + 1, 10**17 + 2)
    with pytest.raises(cj.DataError, match="missing='drop'"):
        model.read(container(columns))
