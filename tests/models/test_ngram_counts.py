from collections import Counter

import pytest

import conjugant as cj
from conjugant.models import ngram_keys
from conjugant.models.ngram_counts import GramCounts
from conjugant.models.reading import sentences, tokens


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


def test_many_batches_do_not_cost_quadratic_work(monkeypatch):
    merged, merge = [], GramCounts.merge

    def counting(a, b):
        merged.append(len(a.counts) + len(b.counts))
        return merge(a, b)

    monkeypatch.setattr(GramCounts, "merge", counting)
    parts = (cj.exact(cj.NGram(), [f"w{i}"]).stats for i in range(256))
    assert len(GramCounts.total(parts, 2).counts) == 512
    assert sum(merged) < 2 * 512 * 8  # one after another would be 512 × 128
