from collections import Counter

import pytest

import conjugant as cj
from conjugant.reading.text import grams as ngram_counts
from conjugant.reading.text import keys as ngram_keys
from conjugant.reading.text import sentences, tokens
from conjugant.reading.text.grams import GramCounts


def by_hand(text, order):
    padded = (["|"] * (order - 1) + line.split() + ["|"] for line in text)
    return Counter(tuple(s[i : i + order]) for s in padded for i in range(len(s) - order + 1))


def as_counter(stats):
    words = ["|", "<unk>", *stats.words.to_pylist()]
    grams = zip(*stats.layout.unpack(stats.keys), strict=True)
    return {tuple(words[c] for c in gram): n for gram, n in zip(grams, stats.counts, strict=True)}


@pytest.mark.parametrize("order", [1, 2, 3, 6, 7, 30])
def test_counts_are_exact_at_any_order_and_batch_size(order, monkeypatch):
    text = cj.datasets.devils_dictionary()[:150]
    whole = cj.exact(cj.NGram(order), text).stats
    assert whole.layout.is_wide == (order >= 6)
    assert as_counter(whole) == by_hand(text, order)
    monkeypatch.setattr(sentences, "PIECE", 300)
    monkeypatch.setattr(tokens, "BATCH", 600)  # the keys of early batches are narrower
    monkeypatch.setattr(ngram_keys, "BLOCK", 100)
    assert as_counter(cj.exact(cj.NGram(order), "\n".join(text)).stats) == by_hand(text, order)


@pytest.mark.parametrize("order", [1, 3, 9])
@pytest.mark.parametrize("block", [1, 50])
def test_a_sum_by_ranges_of_keys_counts_each_gram_once(monkeypatch, order, block):
    monkeypatch.setattr(ngram_keys, "BLOCK", block)
    monkeypatch.setattr(ngram_keys, "LEAST_PIECE", 0)
    text = [*cj.datasets.devils_dictionary()[:30]] * 2
    batches = text[:1], text[1:25], text[25:28], text[28:45], text[45:]
    counts = cj.stream(cj.NGram(order), batches).stats
    assert (counts.keys[1:] > counts.keys[:-1]).all()
    assert as_counter(counts) == by_hand(text, order)


@pytest.mark.parametrize("order", [2, 9])
def test_a_stream_of_new_words_costs_linear_work(monkeypatch, order):
    summed, real = [], GramCounts._sum

    def counting(parts):
        summed.extend(len(part.counts) for part in parts)
        return real(parts)

    monkeypatch.setattr(GramCounts, "_sum", counting)
    monkeypatch.setattr(ngram_counts, "LEAST_GRAMS", 0)
    monkeypatch.setattr(ngram_counts, "PART_GRAMS", 0)
    text = [f"w{i} the the the" for i in range(256)]
    counts = cj.stream(cj.NGram(order), ([sentence] for sentence in text)).stats
    assert as_counter(counts) == by_hand(text, order)
    assert sum(summed) < 5 * (5 * 256)  # merging pairs would be 8 times, and one by one 128
