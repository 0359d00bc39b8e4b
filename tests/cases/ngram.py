from collections import Counter

import numpy as np

import conjugant as cj
from tests.cases import Case


def data(rng):
    return ([" ".join(rng.choice(list("aabc"), rng.integers(1, 5))) for _ in range(12)],)


def urn(sentences):
    """The chain rule by Pólya's urn, over the outcomes a, b, the end and the unknown word."""
    pairs, contexts, total = Counter(), Counter(), 0.0
    for sentence in sentences:
        words = sentence.replace("c", "?").split()
        for context, word in zip(["start", *words], [*words, "end"], strict=True):
            total += np.log((1.5 + pairs[context, word]) / (6 + contexts[context]))
            pairs[context, word] += 1
            contexts[context] += 1
    return total


def generate(sentences):
    return {"size": 9}, {"words": (9,), "theta": (4, 4)}


CASES = [Case("ngram", cj.NGram(2, alpha=1.5, vocabulary=["b", "a"]), data, urn, generate)]
