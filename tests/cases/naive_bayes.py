from collections import Counter

import numpy as np
import pandas as pd
from scipy import stats

import conjugant as cj
from tests.cases import Case

PRIOR = {"alpha": 1.5, "class_alpha": 2, "classes": ["x", "y", "z"]}
WORDS = ["ab", "cd", "ef", "gh"]
KINDS = {"flag": "bernoulli", "colour": "categorical", "size": "gaussian"}
GAUSSIAN = cj.NormalInverseGamma(mean=1, precision=0.5, shape=4, scale=3)


def labels():
    return np.resize(list("yxzx"), 24)


def chain_rule(log_predictive):
    """The evidence, by predicting each row from the earlier rows of its class."""

    def evidence(X, labels):
        rows, total = list(X.itertuples()) if hasattr(X, "iloc") else list(X), 0.0
        for i, (row, label) in enumerate(zip(rows, labels, strict=True)):
            alike = [rows[k] for k in range(i) if labels[k] == label]
            total += np.log((2 + len(alike)) / (6 + i)) + log_predictive(row, alike)
        return total

    return evidence


def urn(value, earlier, outcomes):
    earlier = Counter(x for x in earlier if not pd.isna(x))
    seen = earlier.total()
    return 0 if pd.isna(value) else np.log((1.5 + earlier[value]) / (1.5 * outcomes + seen))


def normal(value, earlier):
    """A ratio of the multivariate t densities that the values have jointly."""

    def joint(values):
        if not (x := [v for v in values if not np.isnan(v)]):
            return 0.0
        return stats.multivariate_t(np.ones(len(x)), 3 / 4 * (np.eye(len(x)) + 2), 8).logpdf(x)

    return joint([*earlier, value]) - joint(earlier)


def flags(rng):
    X = (rng.random((24, 3)) < [0.2, 0.5, 0.7]).astype(float)
    X[3, 1] = np.nan
    return X, labels()


def flags_given(row, alike):
    return sum(urn(x, [other[j] for other in alike], 2) for j, x in enumerate(row))


def texts(rng):
    documents = [" ".join(rng.choice(WORDS, rng.integers(4))) for _ in range(23)]
    return [*documents, " ".join(WORDS)], labels()


def text_given(document, alike):
    earlier, words = " ".join(alike).split(), document.split()
    return sum(urn(word, earlier + words[:i], 4) for i, word in enumerate(words))


def frame(rng):
    X = pd.DataFrame(
        {
            "flag": pd.array(rng.random(24) < 0.4, dtype="boolean"),
            "colour": rng.permutation(np.resize(["red", "green", "blue"], 24)),
            "size": rng.normal(2, 1, 24),
        }
    )
    X.loc[2, "flag"] = X.loc[5, "colour"] = X.loc[7, "size"] = None
    return X, labels()


def frame_given(row, alike):
    _, flags, colours, sizes = zip(*alike, strict=True) if alike else [()] * 4
    return urn(row[1], flags, 2) + urn(row[2], colours, 3) + normal(row[3], sizes)


def generating(**shapes):
    return lambda X, labels: ({"size": (7, 3)}, {"labels": (7,), **shapes})


CASES = [
    Case(
        "naive-bayes",
        cj.NaiveBayes(**PRIOR),
        flags,
        chain_rule(flags_given),
        generating(X=(7, 3), theta=(3, 3)),
    ),
    Case(
        "naive-bayes-text",
        cj.NaiveBayes("multinomial", **PRIOR),
        texts,
        chain_rule(text_given),
        generating(X=(7, 3), theta=(3, 3)),
    ),
    Case(
        "naive-bayes-mixed",
        cj.NaiveBayes(KINDS, prior=GAUSSIAN, **PRIOR),
        frame,
        chain_rule(frame_given),
        generating(**{"X_bernoulli": (7, 1), "X[colour]": (7,), "X_gaussian": (7, 1)}),
    ),
]
