import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

import conjugant as cj
from conjugant.reading.text.documents import count_words


def assert_tokens_are_scikit_learns(documents):
    documents = [*documents, "some word"]
    counts, words, _ = count_words(documents, "X")
    vectorizer = CountVectorizer()
    theirs = vectorizer.fit_transform(documents)
    assert words.to_pylist() == vectorizer.get_feature_names_out().tolist()
    assert not (counts != theirs).nnz


def test_every_assigned_character_is_treated_as_scikit_learn_treats_it():
    characters = [c for c in map(chr, range(sys.maxunicode)) if c.isprintable() or c < "\u3100"]
    rare = [c for c in characters if c < "\u3400" or "\ua000" <= c < "\uac00" or c.lower() != c]
    assert_tokens_are_scikit_learns([f"A{c}b" for c in rare + characters[::37]])


@settings(max_examples=60)
@given(st.lists(st.text("aB_1 .'\n\0ΣσΑİßé\u0301’—世٣²🙂\ud800", max_size=12), max_size=5))
def test_awkward_text_has_scikit_learns_tokens(documents):
    assert_tokens_are_scikit_learns(documents)


def test_a_final_sigma_depends_on_what_follows_the_punctuation():
    assert_tokens_are_scikit_learns(["ΟΔΟΣ.Α", "ΟΔΟΣ. Α", "Α'ΣΣ", "İSTANBUL"])


@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda x: np.array(x, dtype=object),
        pd.Series,
        lambda x: pd.Series(x, dtype=object).fillna(np.nan),
        lambda x: pd.Series(x, dtype="category"),
        lambda x: pd.Series(x, dtype="string[python]"),
        pl.Series,
        lambda x: pl.Series(x, dtype=pl.Categorical),
        lambda x: pa.array(["cut off", *x], pa.large_string())[1:],
        lambda x: pa.chunked_array([x[:1], x[1:]]),
    ],
)
@pytest.mark.parametrize("tokenizer", [None, str.split])
def test_every_container_gives_the_same_counts(form, tokenizer):
    counts, words, present = count_words(form(["to be to", None, "", "bé"]), "X", tokenizer)
    assert words.to_pylist() == ["be", "bé", "to"]
    assert counts.toarray().tolist() == [[1, 0, 2], [0, 0, 0], [0, 0, 0], [0, 1, 0]]
    assert present.tolist() == [True, False, True, True]


def test_a_tokenizers_tokens_are_kept_as_they_are():
    _, words, _ = count_words([("A", "a", "a b", "!")], "X", iter)
    assert words.to_pylist() == ["!", "A", "a", "a b"]


@pytest.mark.parametrize("tokenizer", [str.lower, len, lambda x: [1], lambda x: ["a", None]])
def test_a_tokenizer_that_gives_no_list_of_strings_is_refused(tokenizer):
    with pytest.raises(cj.DataError, match=r"for X\[1\]: it must give a list of strings"):
        count_words([None, "text"], "X", tokenizer)


def test_a_document_that_is_no_string_is_named():
    with pytest.raises(cj.DataError, match=r"X\[1\] is 7: it must be a string"):
        count_words(["text", 7], "X")
