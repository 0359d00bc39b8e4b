import sys
import unicodedata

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


def assert_tokens_are_scikit_learns(documents, whole_words=True):
    documents = [*documents, "some word"]
    counts, words, _ = count_words(documents, "X", whole_words=whole_words)
    vectorizer = CountVectorizer()
    theirs = vectorizer.fit_transform(documents)
    assert words.to_pylist() == vectorizer.get_feature_names_out().tolist()
    assert not (counts != theirs).nnz


def some_characters():
    characters = [c for c in map(chr, range(sys.maxunicode)) if c.isprintable() or c < "\u3100"]
    rare = [c for c in characters if c < "\u3400" or "\ua000" <= c < "\uac00" or c.lower() != c]
    return rare + characters[::37]


def test_format_1_treats_every_assigned_character_as_scikit_learn_treats_it():
    assert_tokens_are_scikit_learns([f"A{c}b" for c in some_characters()], whole_words=False)


def test_latin_text_has_scikit_learns_tokens():
    latin = [c for c in map(chr, range(0x2000)) if c < "\u0300" or "\u1e00" <= c < "\u1f00"]
    signs = ["\u200c", "\u200d", "’", "—", "€", "❤\ufe0f", "1\ufe0f\u20e3"]
    assert_tokens_are_scikit_learns([f"A{c}b Aa{c}bb" for c in latin + signs])


@settings(max_examples=60)
@given(st.lists(st.text("aB_1 .'\n\0ΣσΑİßé’—٣²🙂\ud800", max_size=12), max_size=5))
def test_awkward_text_has_scikit_learns_tokens(documents):
    assert_tokens_are_scikit_learns(documents)


def test_a_final_sigma_depends_on_what_follows_the_punctuation():
    assert_tokens_are_scikit_learns(["ΟΔΟΣ.Α", "ΟΔΟΣ. Α", "Α'ΣΣ", "İSTANBUL"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("यह किताब अच्छी है।", "यह किताब अच्छी है"),
        ("நல்ல புத்தகம்", "நல்ல புத்தகம்"),
        ("আমি ভালো আছি", "আমি ভালো আছি"),
        ("كَتَبَ الدَّرس", unicodedata.normalize("NFC", "كَتَبَ الدَّرس")),
        ("می\u200cروم", "می\u200cروم"),
        (unicodedata.normalize("NFD", "Tiếng Việt, résumé"), "tiếng việt résumé"),
        (unicodedata.normalize("NFD", "좋은 책"), "좋은"),
        ("我喜欢猫。狗", "我喜 喜欢 欢猫 狗"),
        ("iPhoneを買う", "iphone を買 買う"),
        ("葛\U000e0100飾区", "葛飾 飾区"),
        ("ดีมาก", "ดีม มา าก"),
    ],
)
def test_words_are_whole_and_unspaced_text_gives_pairs(text, words):
    assert count_words([text], "X")[1].to_pylist() == sorted(words.split())


def test_hindi_words_that_differ_in_their_vowels_are_told_apart():
    post = cj.exact(cj.NaiveBayes("multinomial"), ["काम", "कीमा"] * 5, ["work", "food"] * 5)
    assert post.classify(["कीमा", "काम"]).tolist() == ["food", "work"]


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
