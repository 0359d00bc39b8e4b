import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import conjugant as cj
from tests.cases import assert_same

KINDS = {"note": "multinomial", "flag": "bernoulli", "colour": "categorical", "size": "gaussian"}
MIXED = cj.NaiveBayes(KINDS)
COLUMNS = {
    "note": ["to be", None, "or not", "to do"],
    "flag": [True, False, None, True],
    "colour": ["red", "blue", "red", None],
    "size": [None, 2.0, 3.5, 1.0],
}
FRAME, LABELS = pd.DataFrame(COLUMNS), list("abab")
NAN = np.nan


@pytest.mark.parametrize(
    "X",
    [
        COLUMNS,
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        FRAME.convert_dtypes(),
        FRAME.iloc[:, ::-1].assign(extra=1),
        FRAME.to_numpy().tolist(),
    ],
    ids=["dict", "polars", "arrow", "nullable", "reordered", "lists"],
)
def test_every_kind_of_frame_gives_the_same_fit_and_predictions(X):
    expected = cj.exact(MIXED, FRAME, LABELS)
    assert_same(cj.exact(MIXED, X, LABELS), expected)
    np.testing.assert_allclose(expected.predict_proba(X), expected.predict_proba(FRAME))


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial", "categorical", "gaussian"])
def test_columns_are_matched_by_name_and_an_arrays_in_order(kind):
    model, X = cj.NaiveBayes(kind), pd.DataFrame({"p": [1, 0, 1, 1], "q": [0, 0, 1, 0]})
    post = cj.exact(model, X, LABELS)
    for other in (X[["q", "p"]].assign(r=5), X.to_numpy()):
        np.testing.assert_allclose(post.predict_proba(other), post.predict_proba(X))
    assert_same(post.merge(cj.exact(model, X[["q", "p"]], LABELS)), post.update(X, LABELS))
    assert post.predict_proba([]).shape == (0, 2)
    with pytest.raises(cj.DataError, match="no column 'q'"):
        post.predict_proba(X[["p"]])
    with pytest.raises(cj.DataError, match=r"must have (shape \(rows, 2\)|the 2 columns)"):
        post.predict_proba(np.ones((1, 3)))


def test_an_arrays_columns_can_be_mixed_by_position():
    post = cj.exact(cj.NaiveBayes({2: "gaussian", 0: "bernoulli"}), [[1, 9, 5], [0, 9, 7]], [0, 1])
    assert post.mle()["mu"].tolist() == [[5], [7]]
    assert post.mle()["theta"].tolist() == [[1], [0]]


def test_blank_dropped_and_weightless_rows_leave_no_word_level_or_class():
    expected, extra = cj.exact(MIXED, FRAME, LABELS), ["new words", True, "green", 9.0]
    longer = pd.DataFrame([*FRAME.to_numpy().tolist(), extra], columns=FRAME.columns)
    assert_same(cj.exact(MIXED, FRAME.reindex(range(5)), [*LABELS, None]), expected)
    assert_same(cj.exact(MIXED, longer, [*LABELS, None], missing="drop"), expected)
    assert_same(cj.exact(MIXED, longer, [*LABELS, "c"], weights=[1, 1, 1, 1, 0]), expected)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_row_with_one_count_missing_is_dropped_only_on_request(form):
    model, X = cj.NaiveBayes("multinomial"), form([[1, 2], [3, NAN], [0, 4]])
    assert cj.exact(model, X, [0, 0, 0], missing="drop").mle()["theta"].tolist() == [[1 / 7, 6 / 7]]
    with pytest.raises(cj.DataError, match=r"X\[1, 1\] is nan"):
        cj.exact(model, X, [0, 0, 0])


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial", "categorical"])
def test_no_data_gives_the_prior(kind):
    model = cj.NaiveBayes(kind, classes=["a", "b"])
    assert cj.exact(model).mean()["pi"].tolist() == [0.5, 0.5]
    assert cj.exact(model, size=(0, 2)).summary()["mean"].eq(0.5).all()


@pytest.mark.parametrize(
    ("kind", "X", "labels", "message"),
    [
        ("bernoulli", [[0, 2], [1, 0]], "ab", r"X\[0, 1\] is 2: it must be 0 or 1"),
        ("bernoulli", [[0, 1], [-1, 0]], "ab", r"X\[1, 0\] is -1"),
        ("bernoulli", sparse.csr_array([[0, 1], [0, 0.5]]), "ab", r"X\[1, 1\] is 0.5"),
        ("bernoulli", pd.DataFrame({"p": ["1", "n/a", "0"]}), "aba", r"X\['p'\]\[1\] is 'n/a'"),
        ("bernoulli", [[0], [1]], "aba", "X has 2 rows and labels has 3"),
        ("bernoulli", [[0], [1]], ["a", None], r"labels\[1\] is None"),
        ("bernoulli", [[0], [1]], "ac", r"labels\[1\] is 'c': it must be one of 'a', 'b'"),
        ("bernoulli", pd.Series([0, 1], [1, 0]), pd.Series(["a", "b"]), "different indexes"),
        ("bernoulli", sparse.csr_array((2, 2**28)), "ab", "the limit is"),
        ("multinomial", [[0, -1], [1, 0]], "ab", r"X\[0, 1\] is -1: it must be a count"),
        ("multinomial", [[0, 1], [1.5, 0]], "ab", r"X\[1, 0\] is 1.5"),
        ("multinomial", [[0, 1], [np.inf, 0]], "ab", r"X\[1, 0\] is inf"),
        ("categorical", {"p": ["north", "North "]}, "ab", "'North ' and 'north'"),
        ("categorical", sparse.eye_array(2), "ab", "X is sparse"),
        ("gaussian", {"p": ["1", "12 kg"]}, "ab", r"X\['p'\]\[1\] is '12 kg'"),
        ("gaussian", [1, -np.inf], "ab", "must be finite"),
        ("gaussian", {"p": [1e200, -1e200]}, "aa", "'p' of X has values too large"),
        ("gaussian", np.ones((2, 2, 2)), "ab", r"shape \(2, 2, 2\)"),
        ({"p": "gaussian"}, {"q": [1, 2]}, "ab", "no column 'p'"),
    ],
)
def test_bad_data_are_refused_with_their_place(kind, X, labels, message):
    labels = list(labels) if isinstance(labels, str) else labels
    with pytest.raises(cj.DataError, match=message):
        cj.exact(cj.NaiveBayes(kind, classes=["a", "b"]), X, labels)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": "poisson"}, "features is 'poisson'"),
        ({"features": {"p": "text"}}, r"features\['p'\] is 'text'"),
        ({"alpha": 0}, "alpha is 0"),
        ({"classes": ["a", "a"]}, "each label, once"),
        ({"tokenizer": "words"}, "tokenizer is 'words'"),
        ({"prior": cj.NormalInverseGamma(mean=0, scale=1)}, "some features 'gaussian'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(cj.DataError, match=message):
        cj.NaiveBayes(**settings)


def test_rows_unlike_the_training_rows_are_refused():
    post = cj.exact(MIXED, FRAME, LABELS)
    with pytest.raises(cj.DataError, match=r"X\['colour'\]\[0\] is 'green'"):
        post.predict_proba(FRAME.assign(colour="green"))
    with pytest.raises(cj.DataError, match="has not seen"):
        post.score(FRAME, list("abac"))
    text, flags = (cj.exact(cj.NaiveBayes(), X, [0]) for X in (["to be"], [1]))
    with pytest.raises(cj.DataError, match="must be text"):
        text.predict_proba(np.ones((1, 2)))
    for X in ([[1, 0]], np.ones(2), pd.Series([1, 0]), pl.Series([1, 0])):
        with pytest.raises(cj.DataError, match="must be a string"):
            text.predict_proba(X)
    with pytest.raises(cj.DataError, match="One side has bernoulli features"):
        flags.merge(text)


def test_the_default_gaussian_prior_cannot_generate_data():
    with pytest.raises(cj.DataError, match="pass prior="):
        cj.NaiveBayes("gaussian", classes=[0, 1])(size=(3, 2))
