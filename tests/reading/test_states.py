import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import conjugant as cj
from conjugant.reading.states import states

WORDS, INTEGERS = ["low", "a rather long label", None, "high"], [1999, 2005, None, 2000]
FLAGS, SMALL = [True, False, True], [3, -1, 0]
CONTAINERS = {
    "pandas strings": (WORDS, lambda x: pd.Series(x, dtype="string[pyarrow]")),
    "pandas categorical": (WORDS, lambda x: pd.Series(x, dtype="category")),
    "pandas nullable": (INTEGERS, lambda x: pd.Series(x, dtype="Int16")),
    "pandas integers": (SMALL, pd.Series),
    "numpy years": ([1999, 2050, 2000], np.array),
    "numpy flags": (FLAGS, np.array),
    "numpy all true": ([True], np.array),
    "polars strings": (WORDS, pl.Series),
    "polars categorical": (WORDS, lambda x: pl.Series(x, dtype=pl.Categorical)),
    "polars enum": (WORDS, lambda x: pl.Series(x, dtype=pl.Enum(sorted(filter(None, WORDS))))),
    "polars integers": (SMALL, pl.Series),
    "polars nullable": (INTEGERS, pl.Series),
    "polars flags": (FLAGS, pl.Series),
    "arrow chunks": (WORDS, lambda x: pa.chunked_array([x[:1], x[1:]])),
    "arrow slice": (
        WORDS,
        lambda x: pa.array([*map(str, range(200)), *x]).dictionary_encode()[200:],
    ),
}


def read(values, levels=None):
    return states(values, "x", levels, "states")


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_states(name, copies):
    cells, hold = CONTAINERS[name]
    column = read(hold(cells * copies))
    expected = sorted({cell for cell in cells if cell is not None})
    assert [(x, type(x)) for x in column.levels] == [(x, type(x)) for x in expected]
    assert [None if k < 0 else column.levels[k] for k in column.values] == cells * copies
    assert column.values.itemsize == 1


def test_a_mask_is_a_gap_in_a_long_column():
    column = read(np.ma.masked_equal(np.arange(3000) % 3, 2))
    assert (column.levels, list(column.values[:3])) == ((0, 1), [0, 1, -1])


def test_many_states_take_wider_codes():
    np.testing.assert_array_equal(read(np.arange(3000) % 300).values, np.arange(3000) % 300)


def test_declared_states_set_the_order_and_keep_the_unseen():
    column = read(pl.Series(["b", "a"] * 300), ("c", "b", "a"))
    assert (column.levels, list(column.values[:2])) == (("c", "b", "a"), [1, 2])


def test_integers_with_a_gap_stay_integers():
    assert repr(read(pd.Series([2, None, 1])).levels) == "(1, 2)"


@pytest.mark.parametrize(
    ("values", "levels", "message"),
    [
        (pl.Series(["a"] * 3000 + ["z"]), ("a", "b"), r"x\[3000\] is 'z': it must be one of"),
        (pd.Series(["north"] * 3000 + ["North "]), None, "'North ' and 'north'"),
        (["1", "2", "n/a", "3"], None, r"x\[2\] is 'n/a': it must be a number"),
        (["1", "1,5", "3"], None, r"x\[1\] is '1,5'"),
        (["12 kg", "13", "11"], None, r"x\[0\] is '12 kg'"),
        (np.linspace(0, 1, 99), None, "99 distinct real numbers"),
        ([1, np.inf], None, r"x\[1\] is inf"),
    ],
)
def test_what_is_no_state_is_refused(values, levels, message):
    with pytest.raises(cj.DataError, match=message):
        read(values, levels)


def test_declaring_allows_numbers_among_words():
    assert list(read(["0", "2+", "1"], ("0", "1", "2+")).values) == [0, 2, 1]
