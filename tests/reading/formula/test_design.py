import io

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

import conjugant as cj

MODEL = cj.LinearRegression("mass ~ flipper + species")
CSV = """mass,flipper,species
3.75,181.5,Adelie
3.8,186.0,Adelie
4.5,211.5,Gentoo
5.7,230.0,Gentoo
3.5,192.5,Chinstrap
3.9,196.0,Chinstrap
3.25,195.5,Adelie
"""


@pytest.fixture(scope="module")
def birds():
    return cj.datasets.penguins().dropna().reset_index(drop=True)


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    "formula",
    [
        "mass ~ flipper + species",
        "np.log(mass) ~ flipper * sex + C(year) + I(bill_depth ** 2)",
        "mass ~ 0 + island + center(flipper)",
        "mass ~ bs(flipper, df=5) + C(species, Treatment('Gentoo'))",
        "mass ~ 1",
    ],
)
def test_a_formula_predicts_new_rows_as_statsmodels_does(birds, formula):
    new = birds.iloc[[5, 7], ::-1].drop(columns="mass")
    theirs = smf.ols(formula, birds).fit().get_prediction(new).conf_int(obs=True)
    ours = cj.exact(cj.LinearRegression(formula), birds).predict(new).interval()
    np.testing.assert_allclose(np.transpose(ours), theirs, rtol=1e-8)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"species": "category"}),
        lambda frame: pl.from_pandas(frame).cast({"species": pl.Categorical}),
        lambda frame: pa.Table.from_pandas(frame.astype({"species": "category"})),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.reindex(range(-2, len(frame) + 2)),
        lambda frame: pl.from_pandas(frame.reindex(range(-2, len(frame) + 2))),
    ],
)
def test_every_kind_of_frame_gives_the_same_summary(birds, convert):
    pd.testing.assert_frame_equal(
        cj.exact(MODEL, convert(birds)).summary(), cj.exact(MODEL, birds).summary()
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace(",", ";"), "separated by ';'"),
        (CSV.replace(",", ";").replace(".", ","), "separated by ';'"),
        (CSV.replace(",", "\t"), "separated by"),
        ("Penguins,,\n" + CSV, "title"),
        ("Penguins\n" + CSV, "title"),
        (CSV.replace(",", ", "), "spaces or case"),
        (CSV.replace("186.0", '"186,0"'), r"flipper\[1\] is '186,0'"),
        (CSV.replace("186.0", "186 mm"), r"flipper\[1\] is '186 mm'"),
        (CSV.replace("186.0", "unknown"), r"flipper\[1\] is 'unknown'"),
        (CSV.replace("186.0", "n/a"), r"flipper\[1\] is nan.*missing"),
        (CSV.replace(".5,A", ".5 mm,A").replace(".0,", ".0 mm,"), r"flipper\[0\] is '181.5 mm'"),
        (CSV.replace("3.8,", "3.8 kg,"), r"mass\[1\] is '3.8 kg'"),
        (CSV.replace("195.5,Adelie", "195.5,adelie "), "'Adelie' and 'adelie '"),
        (CSV.replace("195.5,Adelie", "195.5,Adelie."), "'Adelie' and 'Adelie.'"),
        (CSV.replace("Ade", "Adé", 1).replace("Adel", "Ade\u0301l"), "encoding"),
        (CSV + CSV, r"flipper\[7\] is 'flipper'"),
    ],
)
def test_a_misread_file_is_an_error_that_names_the_cause(text, cause):
    with pytest.raises(cj.DataError, match=cause):
        cj.exact(MODEL, read(text))


@pytest.mark.parametrize(
    "text", [CSV + ",,\n,,\n", CSV.replace(",1", ", 1"), CSV.replace("\n", ",\r\n")]
)
def test_a_harmless_variant_gives_the_clean_result(text):
    pd.testing.assert_frame_equal(
        cj.exact(MODEL, read(text)).summary(), cj.exact(MODEL, read(CSV)).summary()
    )


def test_missing_values_are_dropped_only_on_request():
    raw = cj.datasets.penguins()
    with pytest.raises(cj.DataError, match=r"flipper\[3\] is nan"):
        cj.exact(MODEL, raw)
    assert cj.exact(MODEL, raw, missing="drop").n == 342


def test_a_row_is_not_blank_while_another_column_has_a_value(birds):
    new = pd.DataFrame({"id": [1, 2], "flipper": [200, None], "species": ["Adelie", None]})
    with pytest.raises(cj.DataError, match=r"flipper\[1\]"):
        cj.exact(MODEL, birds).predict(new)


@pytest.mark.parametrize("term", ["species", "C(species)"])
def test_an_unseen_level_is_named(birds, term):
    post = cj.exact(cj.LinearRegression(f"mass ~ {term}"), birds)
    with pytest.raises(cj.DataError, match=r"species\[0\] is 'Emperor'.*Declare"):
        post.predict({"species": ["Emperor"]})


def test_levels_that_look_alike_may_be_declared():
    frame = pd.DataFrame({"y": [1, 2, 4, 7], "side": pd.Categorical(["north", "North "] * 2)})
    assert cj.exact(cj.LinearRegression("y ~ side"), frame).mle()["w"] == pytest.approx([4.5, -2])


def test_a_dot_and_a_column_of_weights(birds):
    frame = birds[["mass", "flipper", "species"]].assign(count=2)
    post = cj.exact(cj.LinearRegression("mass ~ ."), frame, weights="count")
    pd.testing.assert_frame_equal(post.summary(), cj.exact(MODEL, pd.concat([birds] * 2)).summary())


def test_a_learnt_transform_scores_new_rows_but_does_not_merge_them(birds):
    post = cj.exact(cj.LinearRegression("mass ~ scale(flipper)"), birds[:100])
    plain = cj.exact(cj.LinearRegression("mass ~ flipper"), birds[:100])
    assert post.score(birds[100:]) == pytest.approx(plain.score(birds[100:]))
    with pytest.raises(cj.DataError, match=r"scale\(flipper\) takes its constants from the data"):
        post.update(birds[100:])


@pytest.mark.parametrize(
    "term", ["open('f', 'w')", "np.load(x)", "x.to_csv('f')", "I([i for i in x])", "I(x[0])"]
)
def test_only_known_transforms_are_run(term):
    with pytest.raises(cj.DataError, match="not a known transform"):
        cj.LinearRegression(f"y ~ {term}")


def test_a_transform_out_of_its_range_is_named():
    with pytest.raises(cj.DataError, match=r"np.log\(x\).*\[1\] is nan"):
        cj.exact(cj.LinearRegression("y ~ np.log(x)"), {"y": [1, 2], "x": [1, -1]})


def test_a_level_for_each_row_is_refused_before_it_is_encoded():
    frame = {"y": np.zeros(20_000), "id": [f"user {i}" for i in range(20_000)]}
    with pytest.raises(cj.DataError, match="20,000 columns for id"):
        cj.exact(cj.LinearRegression("y ~ id"), frame)


def test_learnt_transforms_count_a_weighted_row_as_its_copies(birds, rng):
    model = cj.LinearRegression("center(mass) ~ bs(flipper, df=6) + scale(bill_depth)")
    weights = rng.integers(0, 5, size=len(birds))
    copies = cj.exact(model, birds.loc[birds.index.repeat(weights)])
    pd.testing.assert_frame_equal(
        cj.exact(model, birds, weights=weights).summary(), copies.summary()
    )


@pytest.mark.parametrize("kind", [float, object])
def test_plain_columns_are_those_that_formulaic_gives(rng, kind):
    frame = pd.DataFrame(rng.normal(size=(9, 3)), columns=["b c", "a", "y"])
    expected = formulaic.model_matrix("y ~ `b c` + a - 1", frame)
    rows = cj.LinearRegression("y ~ `b c` + a").read(frame.astype(kind))
    assert rows.names == tuple(expected.rhs.columns)
    np.testing.assert_array_equal(np.c_[rows.X, rows.y], np.c_[expected.rhs, expected.lhs])


@pytest.mark.parametrize("term", ["poly(x, 100000000)", "bs(x, df=100000000)"])
def test_a_vast_degree_is_refused_before_its_columns_are_made(term):
    with pytest.raises(cj.DataError, match="100,000,000 columns"):
        cj.exact(cj.LinearRegression(f"y ~ {term}"), {"x": [1.0, 2.0], "y": [1.0, 2.0]})
