import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from conjugant.reading.codes import factorize

pytestmark = pytest.mark.usefixtures("threads")


def assert_codes(values, cells):
    codes, found = factorize(values, "x")
    assert [None if code < 0 else found[code] for code in codes] == cells
    assert sorted(map(repr, found)) == sorted({repr(x) for x in cells if x is not None})


@pytest.mark.parametrize("kind", [np.int8, np.uint8, ">i2", np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("span", [1, 126, 127, 128, 255])
@pytest.mark.parametrize("step", [1, 5])
def test_integers_at_the_ends_of_their_type_keep_their_values(rng, kind, span, step):
    ends = np.iinfo(np.dtype(kind).newbyteorder("="))
    for low in ends.min, ends.max - span:
        steps = step * rng.integers(span // step + 1, size=400)
        cells = [low + k for k in (0, span, *steps.tolist())]
        assert_codes(np.array(cells, kind), cells)


def test_integers_far_apart_take_no_table():
    cells = [2**63 - 1, -(2**63), 0, 0]
    assert_codes(np.array(cells), cells)


def chunks(cells, change=lambda chunk: chunk):
    runs = cells[:1], [], cells[1:90], cells[90:]
    return pa.chunked_array([change(pa.array(run, pa.string())) for run in runs])


TEXTS = {
    "pandas": lambda x: pd.Series(x, dtype="string[pyarrow]"),
    "arrow": chunks,
    "arrow, a dictionary a chunk": lambda x: chunks(x, pa.Array.dictionary_encode),
    "arrow, gaps in the dictionary": lambda x: pa.array(x).dictionary_encode("encode"),
    "polars": lambda x: pl.concat([pl.Series(x[:90]), pl.Series(x[90:])], rechunk=False),
    "polars categorical": lambda x: pl.Series(["unused", *x], dtype=pl.Categorical)[1:],
}


@pytest.mark.parametrize("gaps", [0, 3])
@pytest.mark.parametrize("distinct", [3, 127, 128, 300])
@pytest.mark.parametrize("name", TEXTS)
def test_each_thread_and_chunk_may_meet_other_words(name, distinct, gaps):
    cells = [f"a long word {k * distinct // 600}" for k in range(600)] + [None] * gaps
    assert_codes(TEXTS[name](cells), cells)


@pytest.mark.parametrize("name", ["arrow, a dictionary a chunk", "polars categorical"])
def test_a_dictionary_may_have_only_gaps(name):
    assert_codes(TEXTS[name]([None, None]), [None, None])
