import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import conjugant as cj
from tests.cases import assert_same, length, over, take


@over()
@pytest.mark.parametrize("size", [1, 7])
def test_a_stream_equals_one_fit(case, size):
    data, whole = case.fit()
    n = length(data)
    batches = (take(data, range(i, min(i + size, n))) for i in range(0, n, size))
    if case.by:
        batches = ((*batch[:-1], {"by": batch[-1]}) for batch in batches)
    assert_same(cj.stream(case.model, batches), whole)


def test_parquet_batches_stream_through_a_formula(tmp_path):
    birds = cj.datasets.penguins()
    pq.write_table(pa.Table.from_pandas(birds), tmp_path / "birds.parquet")
    batches = pq.ParquetFile(tmp_path / "birds.parquet").iter_batches
    model = cj.LinearRegression(
        "mass ~ flipper + C(species, levels=['Gentoo', 'Adelie', 'Chinstrap'])"
    )
    assert_same(
        cj.stream(model, batches(50), missing="drop"), cj.exact(model, birds, missing="drop")
    )
    with pytest.raises(cj.DataError, match=r"Batch 3: species\[2\] is 'Gentoo'.*levels=\[\.\.\.\]"):
        cj.stream(cj.LinearRegression("mass ~ flipper + species"), batches(50), missing="drop")


def test_a_prior_that_depends_on_the_data_is_set_from_all_of_them(rng):
    X, y = rng.normal(size=(60, 4)), rng.normal(size=60)
    model = cj.LinearRegression(prior=cj.Ridge())
    batches = zip(np.split(X, 20), np.split(y + X[:, 0], 20), strict=True)
    assert_same(cj.stream(model, batches), cj.exact(model, X, y + X[:, 0]))


def test_a_bad_batch_is_named_and_the_earlier_posterior_is_untouched():
    before = cj.exact(cj.Coin(), [1, 0])
    with pytest.raises(cj.DataError, match=r"Batch 1: flips\[2\] is 2"):
        cj.stream(before, [[1], [0, 1, 2]])
    assert before.n == 2
    assert cj.stream(before, [[1], [0, 1]]).n == 5


def test_batches_are_let_go_as_the_stream_moves_on(rng):
    alive = []

    def batches():
        for _ in range(10):
            assert sum(reference() is not None for reference in alive) <= 1
            batch = rng.normal(size=100)
            alive.append(weakref.ref(batch))
            yield batch

    assert cj.stream(cj.AutoRegression(2), batches()).n == 998


def test_no_batches_give_the_prior():
    assert cj.stream(cj.Coin(1, 3), []).mean()["theta"] == 0.25


def test_one_frame_is_not_mistaken_for_batches():
    with pytest.raises(cj.DataError, match="one frame"):
        cj.stream(cj.Coin(), pd.DataFrame({"1": [0]}))


def test_a_batch_with_no_rows_may_come_anywhere(rng):
    frame = pd.DataFrame({"y": rng.normal(size=12), "g": list("ab") * 6})
    batches = [frame[:0].to_dict("list"), frame[:6], pd.DataFrame(), frame[6:]]
    model = cj.LinearRegression("y ~ g")
    assert_same(cj.stream(model, batches), cj.exact(model, frame))
    assert cj.stream(cj.Coin(), [([1, 0], {"by": ["a", "b"]}), []]).n == 2
    with pytest.raises(cj.DataError, match=r"Batch 0: .* 0 rows and y has 1"):
        cj.stream(cj.LinearRegression(), [([], [1.0])])


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (np.asarray, "one array"),
        (sparse.csr_array, "one array"),
        (lambda Y: pa.array(Y[:, 0]), "one array or column"),
        (pl.DataFrame, "one frame"),
        (lambda Y: pl.DataFrame(Y).lazy(), "one frame"),
        (lambda Y: {1: Y[:25], 2: Y[25:]}, r"batches\.values\(\)"),
        (lambda Y: "12", "a list, or another iterable"),
        (lambda Y: 12, "a list, or another iterable"),
        (np.ndarray.tolist, "one row or one column"),
        (iter, "one row or one column"),
    ],
)
def test_one_table_is_not_mistaken_for_batches(rng, form, message):
    with pytest.raises(cj.DataError, match=message):
        cj.stream(cj.MultivariateNormal(), form(rng.normal(size=(50, 3))))


def test_the_remedies_for_a_dict_and_an_array_of_batches_work(rng):
    Y, model = rng.normal(size=(50, 3)), cj.MultivariateNormal()
    assert_same(cj.stream(model, {1: Y[:25], 2: Y[25:]}.values()), cj.exact(model, Y))
    assert_same(cj.stream(model, list(Y.reshape(5, 10, 3))), cj.exact(model, Y))


def test_readers_of_pandas_and_arrow_are_streams(tmp_path):
    homes, model = cj.datasets.engel(), cj.LinearRegression("food ~ income")
    homes.to_csv(tmp_path / "homes.csv")
    with pd.read_csv(tmp_path / "homes.csv", chunksize=50) as chunks:
        assert cj.stream(model, chunks).n == 235
    assert cj.stream(model, pa.table(homes).to_reader(50)).n == 235
