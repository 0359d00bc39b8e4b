import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import conjugant as cj
from conjugant.reading.text import sentences, tokens

LINES = ["the cat sat", "", "  the\tcafé  ", "cat"]
WORDS = [line.split() for line in LINES]


def read(text, **options):
    """The sentences that the batches hold, as lists of words."""
    found = [[]]
    for batch in map(tokens.Batch.tokens, tokens.batches(text, 2, **options)):
        words = [None, "<unk>", *batch.words.to_pylist()]
        for code in batch.codes:
            found[-1].append(words[code]) if code else found.append([])
    return found[:-1]


FORMS = {
    "strings": lambda: LINES,
    "lists": lambda: WORDS,
    "tuples": lambda: tuple(map(tuple, WORDS)),
    "mixed": lambda: [WORDS[0], *LINES[1:]],
    "generators": lambda: (iter(words) for words in WORDS),
    "one string": lambda: "\n".join(LINES),
    "file": lambda: io.StringIO("\ufeff" + "\r\n".join(LINES) + "\r\n"),
    "numpy": lambda: np.array(LINES),
    "pandas": lambda: pd.Series(LINES, index=[9, 3, 5, 1]),
    "pandas lists": lambda: pd.Series(WORDS),
    "pandas categorical": lambda: pd.Series(LINES, dtype="category"),
    "pandas frame": lambda: pd.DataFrame({"text": LINES}),
    "polars": lambda: pl.Series(LINES),
    "polars lists": lambda: pl.Series(WORDS),
    "arrow slice": lambda: pa.array(["x", *LINES])[1:],
    "arrow chunks": lambda: pa.chunked_array([WORDS[:1], WORDS[1:]]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [4, 2**20])
def test_every_form_of_text_gives_the_same_sentences(form, size, monkeypatch):
    monkeypatch.setattr(sentences, "PIECE", size)
    monkeypatch.setattr(tokens, "BATCH", size)
    assert read(FORMS[form]()) == [words for words in WORDS if words]


@given(st.lists(st.text("ab \t\n\x0b\x1c\x1f") | st.text("aé😀 \x00\x85\xa0\u2003\u200b")))
def test_strings_split_as_python_splits_them(lines):
    assert read(lines) == [line.split() for line in lines if line.split()]


def test_listed_words_may_be_spaces_or_integers():
    assert read([list("a b")]) == [["a", " ", "b"]]
    assert read(np.array([[3, 10], [10, 2]])) == [["3", "10"], ["10", "2"]]


@pytest.mark.parametrize("source", ["iterator", "file"])
def test_text_is_consumed_in_bounded_batches(source, monkeypatch):
    monkeypatch.setattr(sentences, "PIECE", 2**8)
    monkeypatch.setattr(tokens, "BATCH", 2**10)
    lines = ["one two three\n"] * 10_000
    text = iter(lines) if source == "iterator" else io.StringIO("".join(lines))
    first = next(tokens.batches(text, 3)).tokens()
    assert len(first.codes) // 4 <= 10_000 - len(list(text)) < 300


def test_sentences_that_do_not_count_bring_no_words():
    post = cj.exact(cj.NGram(), ["a", None, "b", "c"], weights=[2, 1, 0, np.nan], missing="drop")
    assert (post.outcomes, post.n) == (("</s>", "<unk>", "a"), 4)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (["a", None], {}, r"sentences\[1\] is None.*missing='drop'"),
        (pd.Series(["a", np.nan]), {}, r"sentences\[1\] is None"),
        (["a", 2.5], {}, r"sentences\[1\] is 2.5"),
        ([["a"], ["b", None]], {}, r"sentences\[1, 1\] is None"),
        ([["a", 0.5]], {}, r"sentences\[0, 1\] is 0.5"),
        (["a"] * 300 + ["", "<s> b"], {}, r"sentences\[301\] has the word '<s>'"),
        (["a \udc80"], {}, "valid Unicode"),
        (io.BytesIO(b"a b"), {}, "open the file as text"),
        (Path("corpus.txt"), {}, "an open text file"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), {}, "2 columns"),
        (["a", "b"], {"weights": [1]}, "more than the 1 rows of weights"),
        (["a"], {"weights": [1, 1]}, "1 rows and weights has 2"),
        (["a"], {"weights": [-1]}, r"weights\[0\] is -1"),
        (["a"], {"weights": [np.nan]}, r"weights\[0\] is nan"),
        (pd.Series(["a"]), {"weights": pd.Series([1], [7])}, "different indexes"),
    ],
)
def test_bad_text_is_named(text, options, message):
    with pytest.raises(cj.DataError, match=message):
        cj.exact(cj.NGram(), text, **options)
