import numpy as np
from scipy import sparse

import conjugant as cj
from tests.cases import Case

MODEL = cj.NaiveBayes(alpha=1.5, class_alpha=2, classes=["x", "y", "z"])


def data(rng):
    X = (rng.random((24, 3)) < [0.2, 0.5, 0.7]).astype(float)
    X[3, 1] = np.nan
    return X, np.resize(list("yxzx"), 24)


def urn(X, labels):
    """The chain rule: predict each row from those before it, by Pólya's urn."""
    X = X.toarray() if sparse.issparse(X) else X
    total = 0.0
    for i, (row, label) in enumerate(zip(X, labels, strict=True)):
        alike = X[:i][labels[:i] == label]
        total += np.log((2 + len(alike)) / (6 + i))
        matching, seen = (alike == row).sum(axis=0), (~np.isnan(alike)).sum(axis=0)
        total += np.log((1.5 + matching) / (3 + seen))[~np.isnan(row)].sum()
    return total


def sparse_data(rng):
    X, labels = data(rng)
    return sparse.csr_array(X), labels


def generate(X, labels):
    return {"size": (7, 3)}, {"X": (7, 3), "labels": (7,), "theta": (3, 3)}


CASES = [
    Case("naive-bayes", MODEL, data, urn, generate),
    Case("naive-bayes-sparse", MODEL, sparse_data, urn, generate),
]
