import numpy as np
import pytest

import conjugant as cj


@pytest.mark.parametrize("name", ["age group", "yield", "C", "np", "Sum", "log", "2x", "a'b", "~"])
def test_any_name_works_inside_a_transform(table, fit, assert_least_squares, name):
    numbers, labels = table.rename(columns={"x": name}), table.rename(columns={"h": name})
    assert_least_squares(f"y ~ log(`{name}`)", numbers, table.y, np.log(table.x))
    assert_least_squares(f"y ~ C(`{name}`)", labels, table.y, table.h == "v")
    assert name in fit(f"y ~ C(`{name}`)", labels).summary().index[1]


def test_a_column_may_have_the_name_of_a_transform(table, assert_least_squares):
    frame = table.rename(columns={"x": "C"})
    assert_least_squares("y ~ C + C(h)", frame, table.y, table.x, table.h == "v")


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("np.maximum(x, z, a)", "takes 2 inputs"),
        ("log(x, z)", "takes 1 input"),
        ("np.sqrt(x, out=z)", "no options"),
        ("np.clip(x, 1, 2, z)", "takes 3 inputs"),
        ("poly(x, z)", "only the first argument"),
        ("I((x > 2) + (z > 2))", "two readings"),
        ("I(-(x > 2))", "two readings"),
        ("I(1 < x < 2)", "chain"),
        ("I(~x)", "need booleans"),
        ("I(1j * x)", "not a known transform"),
        ("scale(x, _state=1)", "not a known transform"),
        ("I(x + 9**9**9)", "cannot be evaluated"),
        ("C('a' * 3)", "needs numbers"),
        pytest.param(f"I(x{' + x' * 2000})", "too long", id="long"),
    ],
)
def test_a_factor_that_would_not_mean_what_it_seems_to_is_refused(table, fit, term, cause):
    frame = table.copy()
    with pytest.raises(cj.DataError, match=cause):
        fit(f"y ~ {term}", frame)
    assert frame.equals(table)


def test_conditions_can_be_counted_as_the_error_advises(table, assert_least_squares):
    count = np.sum([table.x > 2, table.z > 2], axis=0)
    assert_least_squares("y ~ I(1 * (x > 2) + (z > 2))", table, table.y, count)
