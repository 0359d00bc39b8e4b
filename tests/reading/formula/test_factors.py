import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import conjugant as cj

#: Terms over the numbers x, z and a, the labels g and h, and the boolean b.
TERMS = [
    "{x}",
    "{g}",
    "{b}:{z}",
    "scale({x}):scale({z})",
    "I(center({a}) * center({a}))",
    "I(center({x})**2 * standardize(log({z})))",
    "C({h}, Sum):{a}",
    "poly(center({z}), 2)",
    "bs({a}, df=4)",
    "cr({x}, df=3, constraints='center')",
    "np.where({g} == 'p', {x}, {a})",
    "C({x} > 2)",
    "I(~{b} & ({a} > 2))",
]
COLUMNS = ["y", "x", "z", "a", "g", "h", "b"]
AWKWARD = [
    "C",
    "I",
    "np",
    "1",
    "0",
    "Intercept",
    "yield",
    "a b",
    "a_b",
    "a%b",
    "f0",
    "_0",
    "`",
    ".",
]
formulas = st.builds(
    lambda left, terms: f"{left} ~ {' + '.join(terms)}",
    st.sampled_from(["{y}", "scale({y})"]),
    st.lists(st.sampled_from([*TERMS, "."]), min_size=1, max_size=4, unique=True),
)


def written(formula, names):
    quoted = ("`" + name.replace("`", "``") + "`" for name in names)
    return formula.format(**dict(zip(COLUMNS, quoted, strict=True)))


def ridge(formula, frame):
    """A fit that is proper even where the terms overlap."""
    prior = cj.NormalInverseGamma(mean=0, precision=1, shape=2, scale=1)
    return cj.exact(cj.LinearRegression(formula, prior=prior), frame)


@settings(max_examples=40)
@given(
    formulas,
    st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), min_size=7, max_size=7, unique=True),
)
def test_renaming_the_columns_changes_no_number(table, formula, names):
    renamed = table[COLUMNS].set_axis(names, axis=1)
    plain, post = ridge(written(formula, COLUMNS), table), ridge(written(formula, names), renamed)
    np.testing.assert_array_equal(post.summary(), plain.summary())
    np.testing.assert_array_equal(post.predict(renamed[:5]).mean(), plain.predict(table[:5]).mean())


@settings(max_examples=40)
@given(formulas, st.lists(st.integers(0, 79), min_size=1, max_size=4))
def test_a_prediction_does_not_depend_on_the_other_rows(table, formula, rows):
    post = ridge(written(formula, COLUMNS), table)
    among_all, alone = post.predict(table).interval(), post.predict(table.iloc[rows]).interval()
    np.testing.assert_allclose(alone, np.asarray(among_all)[:, rows], rtol=1e-10, atol=1e-12)


def test_names_that_differ_only_in_signs_each_get_their_own_scale(table, assert_least_squares):
    frame = pd.DataFrame({"y": table.y, "gdp %": table.x, "gdp $": 900 * table.z})
    scaled = [(column - column.mean()) / column.std() for column in (table.x, table.z)]
    assert_least_squares("y ~ scale(`gdp %`) + scale(`gdp $`)", frame, table.y, *scaled)


def test_a_transform_that_is_repeated_keeps_its_fitted_centre(table, fit):
    square = (table.x - table.x.mean()) ** 2
    expected = np.polyval(np.polyfit(square, table.y, 1), square[3])
    post = fit("y ~ I(center(x) * center(x))", table)
    assert post.predict(table[3:4]).mean() == pytest.approx([expected])


@pytest.mark.parametrize("convert", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("gap", [[], [None]])
def test_labels_too_large_for_floats_stay_apart(fit, convert, gap):
    ids = [10**17 + k for k in (1, 1, 2, 2, 3, 3)] + gap
    if gap and convert in (dict, pd.DataFrame):
        ids = pd.array(ids, dtype="Int64")
    frame = convert({"id": ids, "y": [1.0, 3, 5, 7, 20, 22] + [9.0] * len(gap)})
    post = fit("y ~ C(id)", frame, missing="drop")
    assert post.summary().index[2] == "w[C(id)[T.100000000000000003]]"
    assert post.predict({"id": [10**17 + 3, 10**17 + 2]}).mean() == pytest.approx([21, 6])
    compared = fit(f"y ~ I(id == {10**17 + 3})", frame, missing="drop")
    assert compared.mean()["w"] == pytest.approx([4, 17])


@pytest.mark.parametrize("formula", ["y ~ C(b)", "y ~ b:x", "y ~ I(~b):x"])
@pytest.mark.parametrize(
    "convert", [lambda t: t.astype(object), pd.DataFrame.convert_dtypes, pl.from_pandas]
)
def test_booleans_are_read_alike_from_every_container(table, fit, formula, convert):
    pd.testing.assert_frame_equal(
        fit(formula, convert(table)).summary(), fit(formula, table).summary()
    )


def test_a_categorical_column_of_booleans_keeps_its_declared_levels(table, fit):
    frame = table.assign(b=pd.Categorical(table.b, [True, False]))
    assert fit("y ~ b", frame).summary().index[1] == "w[b[T.False]]"
