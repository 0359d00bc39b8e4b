import numpy as np
import pytest

from conjugant.inference.statistics.crosstabs import crosstabs
from conjugant.reading.columns import unit_weights

SIZES = {"a": 2, "b": 3, "c": 127, "d": 1, "e": 300, "f": 4}
SCOPES = [("a",), ("b", "a"), ("a", "d", "b", "f"), ("c",), ("c", "f"), ("e", "c"), ("f", "b")]


@pytest.mark.parametrize("rows", [0, 50, 300_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_table_equals_a_plain_count(rows, weighted, rng):
    codes = {
        v: rng.integers(k, size=rows, dtype="i1" if k < 128 else int) for v, k in SIZES.items()
    }
    weights = rng.random(rows) if weighted else unit_weights(rows)
    for scope, table in zip(SCOPES, crosstabs(codes, SIZES, SCOPES, weights), strict=True):
        expected = np.zeros([SIZES[v] for v in scope])
        np.add.at(expected, tuple(codes[v] for v in scope), weights)
        np.testing.assert_allclose(table, expected, rtol=1e-10, strict=True)
