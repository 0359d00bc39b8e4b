import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpyro.infer import Predictive

import conjugant as cj

MODEL = cj.BayesianNetwork({"a": [], "b": ["a"]})
DATA = {"a": [1, 1, 2, 2], "b": ["x", "y", "y", "y"]}


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(DATA),
        pa.table(DATA),
        pd.DataFrame(DATA).astype("category"),
        pd.DataFrame(DATA).assign(note=None)[["b", "note", "a"]],
        pd.DataFrame(DATA).reindex([0, 1, 9, 2, 3]),
    ],
    ids=["polars", "arrow", "categorical", "reordered", "blank row"],
)
def test_frames_are_read_as_users_hold_them(frame):
    summary = cj.exact(MODEL, frame).summary()
    assert summary.equals(cj.exact(MODEL, DATA).summary())
    assert summary.loc["b[2, y]", "mean"] == 0.75


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_a_long_frame_gives_the_counts_of_a_short_one(library):
    long = library({name: np.tile(cells, 2**17) for name, cells in DATA.items()})
    np.testing.assert_array_equal(cj.exact(MODEL, long).counts["b"] / 2**17, [[1, 1], [0, 2]])


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"v": pd.Categorical(["y", "y"], ["n", "y"])}),
        pl.DataFrame({"v": pl.Series(["y", "y"], dtype=pl.Enum(["n", "y"]))}),
    ],
)
def test_declared_states_stay(frame):
    post = cj.exact(cj.BayesianNetwork({"v": []}), frame)
    assert post.query("v").loc["y", "mean"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA | {"b": ["x", None, "y", "y"]}, r"data\['b'\]\[1\] is None: it must not be missing"),
        (DATA | {"a": [1, 1, np.nan, 2]}, r"data\['a'\]\[2\] is None"),
        ({"a": [1], "B": ["x"]}, "data has no column 'b'"),
        (DATA | {"b": ["x", "X ", "y", "y"]}, "'X ' and 'x'"),
        (DATA | {"a": ["1", "2", "n/a", "3"]}, r"data\['a'\]\[2\] is 'n/a'"),
        (np.zeros((3, 2)), "must be a pandas, Polars or Arrow frame"),
    ],
)
def test_bad_data_are_refused_by_column_and_row(data, message):
    with pytest.raises(cj.DataError, match=message):
        cj.exact(MODEL, data)


def test_incomplete_rows_are_dropped_on_request():
    assert cj.exact(MODEL, DATA | {"b": ["x", None, "y", "y"]}, missing="drop").n == 3


def test_an_undeclared_state_is_refused():
    with pytest.raises(cj.DataError, match=r"data\['b'\]\[1\] is 'y': it must be one of 'x', 'z'"):
        cj.exact(cj.BayesianNetwork(MODEL.parents, states={"b": ["x", "z"]}), DATA)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha is 0.0"),
        ({"bdeu": -1}, "bdeu is -1.0"),
        ({"bdeu": True}, "equivalent sample size"),
        ({"alpha": 2, "bdeu": 5}, "give one of them"),
        ({"states": {"c": [1]}}, "'c': it must be one of the nodes"),
        ({"states": ["x"]}, "must map nodes"),
    ],
)
def test_a_bad_prior_is_refused(options, message):
    with pytest.raises(cj.DataError, match=message):
        cj.BayesianNetwork(MODEL.parents, **options)


def test_forty_parents_are_refused_with_the_size_and_the_limit():
    parents = {f"p{i}": [] for i in range(40)}
    parents["child"] = list(parents)
    message = f"'child', with 40 parents, would have {2**41:,} cells, and the limit is {2**28:,}"
    with pytest.raises(cj.DataError, match=message):
        cj.exact(cj.BayesianNetwork(parents), {node: [0, 1] for node in parents})
    with pytest.raises(cj.DataError, match=message):
        cj.BayesianNetwork(parents, states={node: [0, 1] for node in parents})


def test_nodes_may_have_the_names_that_numpyro_and_arviz_use():
    parents = {"row": [], 0: ["row"], "0_state": [0], "0_observed": []}
    model = cj.BayesianNetwork(parents, states=dict.fromkeys(parents, (1, 2)))
    sites = ["row_", "0", "0_state", "0_observed"]
    assert list(cj.exact(model).to_arviz(draws=5).posterior.data_vars) == sites
    traced = jax.eval_shape(
        lambda key: Predictive(model, num_samples=1)(key, size=3), jax.random.key(0)
    )
    assert traced["0"].shape == (1, 2, 2)
