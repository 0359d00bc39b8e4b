"""The default prior, against its formulas written out with dictionaries."""

from collections import Counter, defaultdict

import numpy as np
import pytest

import conjugant as cj

TEXT = [" ".join(line.split()[:6]) for line in cj.datasets.devils_dictionary()[:40]]
PADDED = [["<s>", "<s>", *line.split(), "</s>"] for line in TEXT]
TRIGRAMS = Counter(tuple(s[i : i + 3]) for s in PADDED for i in range(len(s) - 2))


def tables(trigrams):
    bigrams = Counter(gram[1:] for gram in trigrams)
    rows = defaultdict(Counter)
    for grams in (trigrams, bigrams, Counter(gram[1:] for gram in bigrams)):
        for gram, count in grams.items():
            rows[gram[:-1]][gram[-1]] = count
    del rows["<s>",]
    return rows


def probability(rows, gram, hyperparameters, size):
    once = sum(count == 1 for count in ALL[()].values())
    p = (1 / size + once * (gram[-1] == "<unk>")) / (1 + once)
    for k, (a, b, discount) in enumerate(hyperparameters):
        if row := rows[gram[2 - k : 2]]:
            alpha, kept = a * len(row) ** b, max(row[gram[-1]] - discount, 0)
            p = (kept + (alpha + discount * len(row)) * p) / (row.total() + alpha)
    return p


ALL = tables(TRIGRAMS)


@pytest.fixture(scope="module")
def post():
    return cj.exact(cj.NGram(3), TEXT)


def test_probabilities_follow_the_formulas(post):
    unseen = [("of", "the", "a"), ("a", "a", "of"), ("<s>", "a", "<unk>"), ("<unk>", "of", "the")]
    values, size = post.hyperparameters.values, len(post.outcomes)
    for gram in [*TRIGRAMS, *unseen]:
        assert post.prob(gram[2], gram[:2]) == pytest.approx(probability(ALL, gram, values, size))


def test_the_top_order_maximises_the_likelihood_of_refits_without_each_word(post):
    refits = [(gram, n, tables(TRIGRAMS - Counter([gram]))) for gram, n in TRIGRAMS.items()]
    *lower, (a, b, _) = post.hyperparameters.values

    def objective(log_a, b):
        values, size = [*lower, (np.exp(log_a), b, 0)], len(post.outcomes)
        fit = sum(n * np.log(probability(rows, gram, values, size)) for gram, n, rows in refits)
        return fit - log_a**2 / 2 - 2 * (b - 1) ** 2

    best = np.array([np.log(a), b])
    for step in 0.02 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]):
        assert objective(*best + step) < objective(*best)
