import pytest

import conjugant as cj


@pytest.mark.parametrize(
    ("left", "response"),
    [
        ("scale(y)", lambda t: (t.y - t.y.mean()) / t.y.std()),
        ("center(log(y))", lambda t: t.y.apply("log") - t.y.apply("log").mean()),
        ("I(y - center(a))", lambda t: t.y - t.a + t.a.mean()),
    ],
)
def test_a_dot_leaves_out_each_column_of_the_response(table, assert_least_squares, left, response):
    frame = table[["y", "x", "a"] if "(a)" in left else ["y", "x"]]
    assert_least_squares(f"{left} ~ .", frame, response(table), table.x)


@pytest.mark.parametrize("name", [2020, "1", "0", "Intercept", "intercept", "", ".", "`", "f0"])
def test_a_dot_uses_a_column_of_any_name(table, assert_least_squares, name):
    frame = table[["y", "x", "z"]].rename(columns={"z": name})
    assert_least_squares("y ~ .", frame, table.y, table.x, table.z)


def test_a_dot_tells_a_number_from_the_same_name_as_text(table, assert_least_squares):
    frame = table[["y", "x", "z"]].rename(columns={"x": 1, "z": "1"})
    assert_least_squares("y ~ .", frame, table.y, table.x, table.z)


def test_a_column_can_be_taken_out_of_a_dot(table, assert_least_squares):
    assert_least_squares("y ~ . - z - y", table[["y", "x", "z"]], table.y, table.x)


@pytest.mark.parametrize(
    "formula",
    [
        *("y ~ x + x**2", "y ~ x + x^2", "y - z ~ x", "y ~ I(x^2)", "y ~ x*x", "y ~ x + x:x"),
        *("y ~ x - z", "y ~ z + 1/x", "y ~ x**0.5", "y / z ~ x", "y ~ 2*x"),
    ],
)
def test_a_sign_that_is_not_the_arithmetic_it_looks_like_is_refused(table, fit, formula):
    with pytest.raises(cj.DataError, match=r"I\(x\*\*2\)"):
        fit(formula, table)


def test_a_power_of_a_sum_crosses_its_terms(table, assert_least_squares):
    assert_least_squares("y ~ (x + z)**2", table, table.y, table.x, table.z, table.x * table.z)


@pytest.mark.parametrize("formula", ["y", "~ x", "y ~ x ~ z", "y ~ log(x", "y ~ x z", "y ~ x | g"])
def test_a_malformed_formula_is_refused_in_its_own_words(formula):
    with pytest.raises(cj.DataError, match="formula is") as caught:
        cj.LinearRegression(formula)
    assert "f0" not in str(caught.value)


@pytest.mark.parametrize(
    "formula",
    ["y ~ x + y", "scale(y) ~ y", "y ~ . + I(y**2)", "y ~ x:y", "I(y - z) ~ x + I(y - z)"],
)
def test_a_response_among_its_own_inputs_is_refused(table, fit, formula):
    with pytest.raises(cj.DataError, match="would predict itself"):
        fit(formula, table[["y", "x", "z"]])


def test_a_change_may_be_regressed_on_its_baseline(table, assert_least_squares):
    assert_least_squares("I(y - z) ~ z", table, table.y - table.z, table.z)
