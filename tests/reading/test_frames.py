from collections import Counter

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import conjugant as cj

ROLLS = pd.Series([1, 1, 1, 2, 2, 6], name="face")
TABLES = {
    "value_counts": ROLLS.value_counts(),
    "sorted, unnamed": ROLLS.rename(None).value_counts().sort_index(),
    "proportions": ROLLS.value_counts(normalize=True),
    "as a frame": ROLLS.value_counts().to_frame(),
    "as two columns": ROLLS.value_counts().reset_index(),
    "sizes of groups": ROLLS.to_frame().groupby("face").size(),
    "Counter": Counter(ROLLS),
    "Polars": pl.Series(ROLLS).value_counts(),
    "Arrow": pa.array(ROLLS).value_counts(),
}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_of_counts_is_not_taken_for_rolls(table):
    with pytest.raises(cj.DataError, match="weights="):
        cj.exact(cj.Die(), TABLES[table])


def test_a_table_of_counts_is_not_taken_for_flips_or_classes():
    counts = pd.Series([0, 1]).value_counts()
    with pytest.raises(cj.DataError, match="weights="):
        cj.exact(cj.Coin(), counts)
    with pytest.raises(cj.DataError, match="weights="):
        cj.exact(cj.NaiveBayes(), [0, 1], counts)


def test_both_remedies_for_a_table_of_counts_work():
    counts = ROLLS.value_counts()
    weighted = cj.exact(cj.Die(), counts.index, weights=counts)
    assert weighted.mean()["theta"] == pytest.approx([4 / 9, 3 / 9, 2 / 9])
    assert cj.exact(cj.Die(), counts.rename("rolls")).n == 3


@pytest.mark.parametrize(
    "column",
    [
        ROLLS.rename("count"),
        ROLLS.rename_axis("trial"),
        pd.Series(ROLLS.to_numpy(), pd.date_range("2020", periods=6, name="day")),
    ],
)
def test_a_column_of_observations_is_no_table_of_counts(column):
    assert cj.exact(cj.Die(), column).n == 6
