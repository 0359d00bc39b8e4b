"""Each kind of bad or unusual input, through the public call."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import conjugant as cj

MEAN, LINE = cj.NormalMean(1, prior_sd=1), cj.LinearRegression()
X, Y = np.array([[1.0, 2], [3, 5], [4, 4]]), [1.0, 2, 3]


@pytest.mark.parametrize(
    "y",
    [
        (1, 2, 3),
        range(1, 4),
        [[1], [2], [3]],
        ["1", " 2", "3.0"],
        np.uint8([1, 2, 3]),
        np.float32([1, 2, 3]),
        jnp.arange(1, 4),
        pd.Series([1, 2, 3], dtype="Int64"),
        pd.Series([1, 2, 3], dtype="category"),
        pd.DataFrame({"y": [1, 2, 3]}),
        pl.Series([1, 2, 3]),
        pl.DataFrame({"y": [1, 2, 3]}),
        pa.array([1, 2, 3]),
        pa.chunked_array([[1], [2, 3]]),
    ],
    ids=lambda y: type(y).__name__,
)
def test_every_container_of_numbers_reads_alike(y):
    post = cj.exact(MEAN, y)
    assert (post.mean()["mu"], post.sd()["mu"]) == pytest.approx((1.5, 0.5), rel=1e-14)


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 2, 3],
        np.ma.array([1, 9, 2, 3], mask=[0, 1, 0, 0]),
        pd.Series([1, None, 2, 3], dtype="Int64"),
        pl.Series([1, None, 2, 3]),
        pa.array([1, None, 2, 3]),
    ],
    ids=lambda y: type(y).__name__,
)
def test_every_kind_of_missing_value_is_refused_or_dropped(y):
    with pytest.raises(cj.DataError, match=r"y\[1\] is nan.*missing='drop'"):
        cj.exact(MEAN, y)
    assert cj.exact(MEAN, y, missing="drop").mean()["mu"] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        (MEAN, [[1, np.inf]], {"missing": "drop"}, r"y\[1\] is inf"),
        (MEAN, [[1, "12 kg"]], {}, r"y\[1\] is '12 kg'"),
        (MEAN, [[1j]], {}, r"y\[0\] is 1j"),
        (MEAN, [X], {}, r"y has shape \(3, 2\)"),
        (MEAN, [Y], {"weights": [1, -1, 1]}, r"weights\[1\] is -1"),
        (MEAN, [Y], {"weights": [1, 1]}, "y has 3 rows and weights has 2"),
        (MEAN, [Y], {"missing": "skip"}, "missing is 'skip'"),
        (MEAN, [Y], {"by": ["a", None, "b"]}, r"by\[1\] is None"),
        (MEAN, [Y], {"by": ["a", 1, "b"]}, "mixes types"),
        (MEAN, [Y], {"by": ["north", "North ", "south"]}, "'North ' and 'north'"),
        (MEAN, [pd.Series([1, np.nan], ["a", "b"])], {}, "index is b"),
        (LINE, [X, Y[:2]], {}, "X has 3 rows and y has 2"),
        (LINE, [X], {}, "y is not given"),
        (LINE, [[[1, 2], [3]], Y[:2]], {}, "ragged: row 1"),
        (LINE, [X[None], Y], {}, r"X has shape \(1, 3, 2\)"),
        (LINE, [np.where(X == 5, np.nan, X), Y], {}, r"X\[1, 1\] is nan"),
        (LINE, [sparse.csr_array(np.where(X == 5, np.inf, X)), Y], {}, r"X\[1, 1\] is inf"),
        (LINE, [pd.DataFrame({"a": ["1", "1,5", "2"]}), Y], {}, r"X\['a'\]\[1\] is '1,5'"),
        (LINE, [pd.DataFrame(X, columns=["a", "a"]), Y], {}, "several columns named 'a'"),
        (LINE, [pd.DataFrame(X), pd.Series(Y)[::-1]], {}, "different indexes"),
        (LINE, [pl.DataFrame(X).lazy(), Y], {}, "collect"),
        (LINE, [sparse.csr_array((3, 20_000)), Y], {}, "20,001 weights.*limit is 268,435,456"),
    ],
)
def test_bad_input_is_named(model, data, options, message):
    with pytest.raises(cj.DataError, match=message):
        cj.exact(model, *data, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cj.Coin(alpha=0), "alpha is 0.0: it must be positive"),
        (lambda: cj.NormalMean(np.nan), "sigma is nan"),
        (lambda: cj.NormalMean([1, 2]), "one number"),
        (lambda: cj.LinearRegression(prior="flat"), "prior is 'flat'"),
        (lambda: cj.LinearRegression(intercept="no"), "intercept is 'no'"),
        (lambda: cj.LinearRegression("y ~ x +"), "does not parse"),
        (lambda: cj.NormalInverseGamma(mean=0, precision=[1, -1]), r"precision\[1\] is -1"),
        (lambda: cj.NormalInverseGamma(mean=0, precision=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: cj.NormalInverseGamma(mean=0, precision=[[1, 0.5], [0, 1]]), "symmetric"),
        (
            lambda: cj.exact(
                cj.LinearRegression(prior=cj.NormalInverseGamma(mean=[0, 0], precision=1, scale=1)),
                X,
                Y,
            ).mean(),
            "3 weights",
        ),
    ],
)
def test_a_bad_hyperparameter_is_named(make, message):
    with pytest.raises(cj.DataError, match=message):
        make()


def test_blank_rows_of_a_frame_are_ignored():
    frame = pd.DataFrame({"x": [1, None, 2, 4], "y": [1, None, 2, 3]})
    assert cj.exact(LINE, frame[["x"]], frame["y"]).n == 3


def test_a_level_whose_rows_are_all_dropped_goes_unless_it_is_declared():
    y, by = [1, np.nan, 2], ["a", "b", "c"]
    assert cj.exact(MEAN, y, by=by, missing="drop").groups == ("a", "c")
    declared = pd.Categorical(by, categories=list("cba"))
    assert cj.exact(MEAN, y, by=declared, missing="drop").groups == ("c", "b", "a")


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), ("a", "b")),
        (pl.Series(["b", None, "a"], dtype=pl.Enum(["c", "b", "a"])), ("c", "b", "a")),
        (pa.DictionaryArray.from_arrays([2, None, 0], ["a", "unused", "b"]), ("a", "b")),
    ],
)
def test_dictionary_columns_with_gaps_are_read(by, groups):
    assert cj.exact(MEAN, Y, by=by, missing="drop").groups == groups


def test_labelled_arguments_are_never_paired_by_position():
    frame = pd.DataFrame({"x": [1, 2, 4, 7], "z": [3, 1, 4, 1], "y": [0, 1, 0, 1]})
    line, arms = cj.exact(LINE, frame["x"], frame["y"]), cj.exact(cj.Coin(), [1, 0], by=["a", "b"])
    bayes = cj.exact(cj.NaiveBayes("gaussian"), frame[["x"]], frame["y"])
    assert np.isfinite(line.predict(frame).log_prob(frame["y"])).all()
    for call, message in [
        (lambda: line.predict(frame).log_prob(frame["y"][::-1]), "index 3 at position 0"),
        (lambda: bayes.predict(frame).log_prob(frame["y"][::-1]), "index 3 at position 0"),
        (lambda: line.predict(frame["z"]), "no column 'x'"),
        (lambda: arms.predict(pd.Series({"b": 10, "a": 100})), "index 'b' at position 0"),
        (lambda: cj.NormalInverseGamma(mean=frame.mean()), "labelled 'x', 'z', 'y'"),
    ]:
        with pytest.raises(cj.DataError, match=message):
            call()


@pytest.mark.parametrize("cells", [["1,5", "2,5", "3"], ["12 kg", "13 kg", "9"]])
def test_numbers_read_as_text_are_not_taken_for_labels_or_words(cells):
    for model, data in [
        (cj.Die(), [cells]),
        (cj.BayesianNetwork({"a": []}), [{"a": cells}]),
        (cj.NaiveBayes("categorical"), [pd.DataFrame({"a": cells}), [0, 1, 0]]),
        (cj.NaiveBayes(), [cells, [0, 1, 0]]),
    ]:
        with pytest.raises(cj.DataError, match=rf"\[0\] is '{cells[0]}'"):
            cj.exact(model, *data)
