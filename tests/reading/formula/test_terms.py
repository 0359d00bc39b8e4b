import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import sparse

import conjugant as cj
from conjugant.reading.formula import terms
from conjugant.reading.formula.design import read_sides
from conjugant.reading.formula.syntax import parse_side
from conjugant.reading.frames import as_frame

CROSSED = ["g*h", "g:h", "x:g:h", "g/x + h", "C(g, Helmert)*poly(x, 2)", "2:x:g", "h:bs(x, df=4)"]


@pytest.mark.parametrize(
    "right", ["I(~b)", "b:g", "b*g", "b:x", "x + b:x", "0 + b", "I(x > 2):g", "I(b & (x > 2)):z"]
)
def test_a_boolean_has_two_levels_as_in_statsmodels(table, fit, right):
    theirs = smf.ols(f"y ~ {right}", table).fit().get_prediction(table).conf_int(obs=True)
    ours = fit(f"y ~ {right}", table).predict(table).interval()
    np.testing.assert_allclose(np.transpose(ours), theirs, rtol=1e-8)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("right", CROSSED)
def test_columns_and_their_names_are_those_of_formulaic(table, monkeypatch, right, is_sparse):
    monkeypatch.setattr(terms, "SPARSE_CELLS", 0)
    monkeypatch.setattr(terms, "SPARSE_SHARE", int(is_sparse))
    rows = cj.LinearRegression(f"y ~ {right}").read(table)
    expected = formulaic.model_matrix(right, table).iloc[:, 1:]
    assert sparse.issparse(rows.X) == is_sparse
    assert rows.names == tuple(expected.columns)
    np.testing.assert_allclose(rows.X.toarray() if is_sparse else rows.X, expected, atol=1e-14)


def test_a_level_or_a_cell_without_rows_keeps_a_named_column(table):
    filtered = table.astype({"g": "category"}).query("g != 'q'")
    rows = cj.LinearRegression("y ~ g").read(filtered)
    assert (rows.names, rows.X.any(axis=0).tolist()) == (("g[T.q]", "g[T.r]"), [False, True])
    rows = cj.LinearRegression("y ~ g*h").read(table.query("g != 'r' or h != 'v'"))
    assert np.array(rows.names)[~rows.X.any(axis=0)].tolist() == ["g[T.r]:h[T.v]"]


def test_a_fit_knows_the_columns_and_variables_of_each_term(table, fit, tmp_path):
    fit("y ~ g + I(x / z):h", table).save(tmp_path / "fit")
    stats = cj.load(tmp_path / "fit").stats
    assert [
        (term.name, term.factors, term.variables, stats.names[term.start : term.stop])
        for term in stats.encoding.terms
    ] == [
        ("g", ("g",), ("g",), ("g[T.q]", "g[T.r]")),
        ("I(x / z):h", ("I(x / z)", "h"), ("x", "z", "h"), ("I(x / z):h[u]", "I(x / z):h[v]")),
    ]


def test_several_sides_share_their_rows_and_what_they_learn(table):
    holed = table.assign(z=table.z.where(table.index > 0))
    sides = [parse_side("center(x)"), parse_side("0 + h + z")]
    (first, second), _, encoding = read_sides(sides, as_frame(holed, ""), missing="drop")
    kept = table[1:]
    np.testing.assert_allclose(first.values[:, 0], kept.x - kept.x.mean())
    np.testing.assert_array_equal(second.values, np.c_[kept.h == "u", kept.h == "v", kept.z])
    again = read_sides(sides, as_frame(kept[:1], ""), like=encoding)[0]
    np.testing.assert_array_equal(again[0].values, first.values[:1])


@pytest.mark.parametrize(
    ("rows", "levels"), [(20_000, 200), pytest.param(10**6, 5000, marks=pytest.mark.slow)]
)
def test_a_factor_of_many_levels_is_sparse_and_gives_the_means_of_its_groups(
    rng, fit, rows, levels
):
    codes, names = rng.integers(0, levels, rows), np.array([f"user {i}" for i in range(levels)])
    frame = pd.DataFrame({"g": names[codes], "y": rng.normal(size=rows)})
    assert cj.LinearRegression("y ~ g").read(frame).X.nnz < rows
    means = frame.groupby("g").y.mean()[:50]
    predicted = fit("y ~ g", frame).predict({"g": means.index}).mean()
    np.testing.assert_allclose(predicted, means, atol=1e-10)


def test_a_sparse_design_gives_what_the_dense_one_does(rng, fit, monkeypatch):
    frame = pd.DataFrame({"g": rng.integers(0, 60, 900), "year": rng.integers(2000, 2020, 900)})
    frame = frame.assign(y=frame.g + rng.normal(size=900), n=rng.integers(1, 4, 900))

    def results():
        post = fit("y ~ C(g) + year", frame, weights="n")
        loo, more = post.loo(frame, weights="n"), post.update(frame[:40])
        return np.r_[post.predict(frame).sd(), loo, post.score(frame), more.mean()["w"]]

    dense = results()
    monkeypatch.setattr(terms, "SPARSE_CELLS", 0)
    assert sparse.issparse(cj.LinearRegression("y ~ C(g) + year").read(frame).X)
    np.testing.assert_allclose(results(), dense, rtol=1e-8)
