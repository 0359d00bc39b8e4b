import os
import signal

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse

import conjugant as cj
from tests.cases import assert_same, length, over

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def collection(part, rows):
    """``part`` as the Dask collection that suits it, in partitions of ``rows``."""
    if isinstance(part, pd.DataFrame | pd.Series):
        pieces = [dask.delayed(part.iloc[i : i + rows]) for i in range(0, len(part), rows)]
        return dd.from_delayed(pieces, meta=part.iloc[:0])
    if isinstance(part, list):
        return db.from_sequence(part, partition_size=rows)
    return da.from_array(part, chunks=(rows, 1)[: part.ndim], asarray=not sparse.issparse(part))


@over()
def test_a_cluster_gives_the_posterior_of_one_fit(client, case):
    data, whole = case.fit()
    parts = [collection(part, length(data) // 10 + 1) for part in data]
    assert_same(case.call(cj.exact, parts, case.model), whole)


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_lag_windows_across_partitions_count_once(rng, scheduler):
    series, model = rng.normal(size=60), cj.AutoRegression(5)
    with dask.config.set(scheduler=scheduler):
        post = cj.exact(model, da.from_array(series, chunks=2))
    assert post.n == 55
    assert_same(post, cj.exact(model, series))


def test_arrays_that_are_cut_differently_are_lined_up(client, rng):
    X, y, weights = rng.normal(size=(50, 3)), rng.normal(size=50), rng.random(50)
    model = cj.LinearRegression()
    post = cj.exact(
        model, da.from_array(X, 8), da.from_array(y, 21), precisions=da.from_array(weights, 5)
    )
    assert_same(post, cj.exact(model, X, y, precisions=weights))


def test_a_bag_of_records_is_a_frame(client, rng):
    frame, model = (
        pd.DataFrame(rng.normal(size=(20, 2)), columns=["x", "y"]),
        cj.LinearRegression("y ~ x"),
    )
    assert_same(
        cj.exact(model, db.from_sequence(frame.to_dict("records"), 6)), cj.exact(model, frame)
    )


def test_a_bad_partition_is_named(client):
    with pytest.raises(cj.DataError, match=r"Partition 1: flips\[1\] is 3"):
        cj.exact(cj.Coin(), da.from_array(np.array([0, 1, 1, 3]), chunks=2))


def test_a_worker_killed_in_mid_fit_changes_nothing(client, rng, tmp_path):
    series, killed, parent = rng.normal(size=400), tmp_path / "killed", os.getpid()

    def die_once(block, block_id=None):
        if block_id == (11,) and os.getpid() != parent and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    model = cj.AutoRegression(3)
    post = cj.exact(model, da.from_array(series, chunks=20).map_blocks(die_once, dtype=float))
    assert killed.exists()
    assert_same(post, cj.exact(model, series))


def test_empty_partitions_and_batches_are_passed_over(client):
    birds, model = cj.datasets.penguins().dropna(), cj.LinearRegression("mass ~ flipper + sex")
    whole = cj.exact(model, birds.query("species == 'Gentoo'"))
    assert_same(cj.exact(model, collection(birds, 50).query("species == 'Gentoo'")), whole)
    assert_same(cj.stream(model, [birds[:0], birds.query("species == 'Gentoo'")]), whole)


def test_other_calls_refuse_a_dask_frame_and_do_not_lose_its_names():
    frame = pd.DataFrame({"x": [1.0, 2], "z": [3.0, 5]})
    with pytest.raises(cj.DataError, match=r"Dask collection.*compute"):
        cj.exact(cj.MultivariateNormal(), frame).update(collection(frame[["z", "x"]], 1))


@pytest.mark.parametrize("rows", [10, 40])
def test_rows_in_memory_are_refused_beside_dask(rng, rows):
    X = da.from_array(rng.normal(size=(40, 2)), chunks=10)
    with pytest.raises(cj.DataError, match="Data argument 2 is in memory"):
        cj.exact(cj.LinearRegression(), X, rng.normal(size=rows))
    with pytest.raises(cj.DataError, match="weights is in memory"):
        cj.exact(cj.MultivariateNormal(), X, weights=[1] * rows)
