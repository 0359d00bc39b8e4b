"""The same values, gaps included, give the same posterior or the same error in any container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import conjugant as cj


def with_gaps_as(gap, cells):
    return [gap if cell is None else cell for cell in cells]


def masked(cells):
    hidden = next(cell for cell in cells if cell is not None)
    return np.ma.array(with_gaps_as(hidden, cells), mask=[cell is None for cell in cells])


def in_two_dictionaries(cells):
    whole = pa.array(cells)
    return pa.chunked_array([whole[:2].dictionary_encode(), whole[2:].dictionary_encode()])


ANY_VALUES = {
    "list with NaN": lambda x: with_gaps_as(np.nan, x),
    "list with NA": lambda x: with_gaps_as(pd.NA, x),
    "list with NaT": lambda x: with_gaps_as(pd.NaT, x),
    "list of a masked array": lambda x: list(masked(x)),
    "object array": lambda x: np.array(x, dtype=object),
    "masked array": masked,
    "pandas": pd.Series,
    "pandas objects": lambda x: pd.Series(x, dtype=object),
    "pandas nullable": lambda x: pd.Series(pd.array(x)),
    "pandas on Arrow": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x))),
    "pandas on a dictionary": lambda x: pd.Series(
        pd.arrays.ArrowExtensionArray(in_two_dictionaries(x))
    ),
    "Polars": pl.Series,
    "Arrow": pa.array,
    "Arrow scalars": lambda x: list(pa.array(x)),
    "Arrow dictionary": lambda x: pa.array(x).dictionary_encode(),
    "Arrow dictionary that lists null": lambda x: pa.array(x).dictionary_encode("encode"),
    "Arrow dictionaries": in_two_dictionaries,
}
NUMBERS = ANY_VALUES | {
    "array": lambda x: np.array(x, dtype=float),
    "Polars with NaN": lambda x: pl.Series(np.array(x, dtype=float)),
    "Arrow with NaN": lambda x: pa.array(np.array(x, dtype=float)),
    "Arrow dictionary with NaN": lambda x: pa.array(np.array(x, dtype=float)).dictionary_encode(),
    "pandas on Arrow with NaN": lambda x: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(np.array(x, dtype=float)))
    ),
}
WORDS = ANY_VALUES | {
    "NumPy strings": lambda x: np.array(x, np.dtypes.StringDType(na_object=None)),
    "Polars categorical": lambda x: pl.Series(x, dtype=pl.Categorical),
}

Y, CLASSES = [0.5, 2.0, 1.0, 4.0, 3.5, 2.5], [0, 1, 0, 1, 1, 0]
MEAN = cj.NormalMean(1, prior_sd=1)
PRIOR = cj.NormalInverseGamma(mean=0, precision=1, shape=3, scale=1)


def frame(column):
    """A frame of the column's own library, with the column as x."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.table({"x": column, "y": Y})
    kind = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(column), dict)
    return kind({"x": column, "y": Y})


AS_LABELS = {
    "by": lambda x, **k: cj.exact(MEAN, Y, by=x, **k),
    "rolls": lambda x, **k: cj.exact(cj.Die(), x, **k),
    "classes": lambda x, **k: cj.exact(cj.NaiveBayes(), CLASSES, x, **k),
    "node": lambda x, **k: cj.exact(cj.BayesianNetwork({"x": []}), frame(x), **k),
    "feature": lambda x, **k: cj.exact(cj.NaiveBayes({"x": "categorical"}), frame(x), CLASSES, **k),
    "in a dict": lambda x, **k: cj.exact(
        cj.LinearRegression("y ~ x", prior=PRIOR), {"x": x, "y": Y}, **k
    ),
    "term": lambda x, **k: cj.exact(cj.LinearRegression("y ~ x", prior=PRIOR), frame(x), **k),
}
AS_NUMBERS = {
    "y": lambda x, **k: cj.exact(MEAN, x, **k),
    "flips": lambda x, **k: cj.exact(cj.Coin(), x, **k),
    "weights": lambda x, **k: cj.exact(MEAN, Y, weights=x, **k),
    "X": lambda x, **k: cj.exact(cj.LinearRegression(prior=PRIOR), x, Y, **k),
    "frame": lambda x, **k: cj.exact(cj.LinearRegression(prior=PRIOR), frame(x), Y[::-1], **k),
    "series": lambda x, **k: cj.exact(cj.AutoRegression(1, prior=PRIOR), x, **k),
    "measure": lambda x, **k: cj.exact(cj.NaiveBayes({"x": "gaussian"}), frame(x), CLASSES, **k),
}
AS_TEXT = {
    "documents": lambda x, **k: cj.exact(cj.NaiveBayes("multinomial"), x, CLASSES, **k),
    "sentences": lambda x, **k: cj.exact(cj.NGram(1), x, **k),
}


def outcome(fit, values, missing):
    """The posterior's size and means, or the error, in which a gap may be shown as None or nan."""
    try:
        post = fit(values, missing=missing)
        return post.n, {site: np.round(x, 9).tolist() for site, x in post.mean().items()}
    except (cj.DataError, cj.ImproperPosteriorError) as error:
        return type(error), str(error).replace(".0", "").replace("nan", "None")


def columns_of(*values):
    cells = st.lists(st.sampled_from([*values, None]), min_size=len(Y), max_size=len(Y))
    return cells.filter(lambda x: set(x) != {None})


def assert_alike(fit, cells, containers):
    for missing in ("raise", "drop"):
        expected = outcome(fit, cells, missing)
        for name, container in containers.items():
            assert outcome(fit, container(cells), missing) == expected, name


@pytest.mark.parametrize("role", AS_NUMBERS | AS_LABELS)
@settings(max_examples=4)
@given(columns_of(0, 1, 2) | columns_of(0.0, 1.0, 2.5))
@example([1, 2, None, None, 5, 1])
def test_numbers_read_alike_in_every_container(role, cells):
    assert_alike((AS_NUMBERS | AS_LABELS)[role], cells, NUMBERS)


@pytest.mark.parametrize("role", AS_LABELS | AS_TEXT)
@settings(max_examples=4)
@given(columns_of("ant", "bee", "old cat", ""))
@example(["bee", None, "ant", "", "ant", "bee"])
def test_words_read_alike_in_every_container(role, cells):
    assert_alike((AS_LABELS | AS_TEXT)[role], cells, WORDS)


@pytest.mark.parametrize("name", [name for name in ANY_VALUES if name != "pandas"])
def test_long_integers_with_gaps_stay_distinct_labels(name):
    ids = [10**17 + 1, None, 10**17 + 2, 10**17 + 3, None, 10**17 + 1]
    assert cj.exact(MEAN, Y, by=ANY_VALUES[name](ids), missing="drop").n == 4
    post = cj.exact(cj.BayesianNetwork({"x": []}), {"x": ANY_VALUES[name](ids)}, missing="drop")
    assert post.mean()["x"] == pytest.approx([3 / 7, 2 / 7, 2 / 7])


def test_the_nulls_of_an_arrow_dictionary_are_missing():
    x = pa.array([1, 2, None, None, 5, 7]).dictionary_encode()
    with pytest.raises(cj.DataError, match=r"X\[2, 0\] is nan"):
        cj.exact(cj.LinearRegression(), x, Y)
    fitted = cj.exact(cj.LinearRegression(), x, Y, missing="drop").mle()["w"]
    np.testing.assert_allclose(fitted, np.polyfit([1, 2, 5, 7], [0.5, 2, 3.5, 2.5], 1)[::-1])


def test_a_polars_nan_is_no_group():
    by = pl.Series([1.0, np.nan, 2.0])
    with pytest.raises(cj.DataError, match=r"by\[1\] is None"):
        cj.exact(MEAN, Y[:3], by=by)
    assert cj.exact(MEAN, Y[:3], by=by, missing="drop").groups == (1, 2)
