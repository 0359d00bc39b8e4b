"""Naive Bayes"""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline

import conjugant as cj
from benchmarks.timing import Race
from conjugant.sklearn import NaiveBayesClassifier

PEERS = {
    "bernoulli": BernoulliNB,
    "multinomial": MultinomialNB,
    "categorical": CategoricalNB,
    "gaussian": GaussianNB,
}


def zipf(rng, words, size):
    """Words whose frequency falls as 1 / rank."""
    return ((words + 1) ** rng.random(size)).astype(np.int32) - 1


def counts(rng, rows, words, length=50):
    ends = np.arange(0, rows * length + 1, length, dtype=np.int32)
    cells = np.ones(rows * length), zipf(rng, words, rows * length), ends
    X = sparse.csr_array(cells, (rows, words))
    X.sum_duplicates()
    return X


def documents(rng, rows, words, letters="abcdefghijklmnopqrstuvwxyz", length=30):
    spelt = ["".join(word) for word in rng.choice(list(letters), (words, 9)).tolist()]
    spelt = np.array([word[: 2 + i % 8] + "," * (i % 7 == 0) for i, word in enumerate(spelt)], "O")
    return [" ".join(row).capitalize() + "." for row in spelt[zipf(rng, words, (rows, length))]]


def same_parameters(means, fitted):
    peer = fitted[-1] if hasattr(fitted, "steps") else fitted
    if isinstance(peer, GaussianNB):  # the prior is a hundredth of a row
        np.testing.assert_allclose(means["mu"], peer.theta_, atol=0.05)
        return
    ours = [value for site, value in means.items() if site != "pi"]
    logs = peer.feature_log_prob_
    for theta, theirs in zip(ours, logs if isinstance(logs, list) else [logs], strict=True):
        np.testing.assert_allclose(theta, np.exp(theirs), rtol=1e-4)


def same_probabilities(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


def contest(name, kind, X, classes, targets=(2, 2)):
    """A fit, timed up to its posterior means, and a prediction of the same rows.

    With classes of equal size, Bernoulli and categorical predictions equal scikit-learn's. For the
    other kinds it plugs in estimates, which is another answer.
    """
    text, model = isinstance(X, list), cj.NaiveBayes(kind)
    y = np.random.default_rng(0).permutation(len(X) if text else X.shape[0]) % classes

    def peer():
        estimator = PEERS[kind]()
        return (make_pipeline(CountVectorizer(), estimator) if text else estimator).fit(X, y)

    label, name = "CountVectorizer + " * text + PEERS[kind].__name__, f"{kind}, {name}"
    fit = {label: peer}
    yield Race(
        f"fit, {name}", lambda: cj.exact(model, X, y).mean(), fit, targets[0], same=same_parameters
    )
    post, fitted, plugged = cj.exact(model, X, y), peer(), kind in ("multinomial", "gaussian")
    yield Race(
        f"predict_proba, {name}",
        lambda: post.predict_proba(X),
        {label + " (plug-in)" * plugged: lambda: fitted.predict_proba(X)},
        targets[1],
        same=None if plugged else same_probabilities,
    )


def other_calls(name, X, classes):
    y = np.arange(X.shape[0]) % classes
    post, peer = cj.exact(cj.NaiveBayes(), X, y), BernoulliNB().fit(X, y)
    yield Race(
        f"classify, {name}",
        lambda: post.classify(X),
        {"BernoulliNB": lambda: peer.predict(X)},
    )
    update = {"BernoulliNB.partial_fit": lambda: peer.partial_fit(X, y)}
    yield Race(f"update, {name}", lambda: post.update(X, y).mean(), update)
    yield Race(
        f"NaiveBayesClassifier.fit, {name}",
        lambda: NaiveBayesClassifier("bernoulli").fit(X, y),
        {"BernoulliNB": lambda: BernoulliNB().fit(X, y)},
        1,
    )


def intervals(X):
    y = np.arange(X.shape[0]) % 2
    post = cj.exact(cj.NaiveBayes(), X, y)
    draws = {"the 1,000 draws alone": lambda: post.sample(1000)}
    size = f"{X.shape[1]:,} features"
    yield Race(
        f"proba_interval, 100 rows, {size}", lambda: post.proba_interval(X[:100]), draws, None
    )
    yield Race(f"top_features, {size}", post.top_features, draws, None)


def races(scale=1.0):
    rng = np.random.default_rng(0)

    def scaled(n, multiple=20):
        return max(int(n * scale) // multiple, 1) * multiple

    def shape(X, classes):
        return f"{X.shape[0]:,} × {X.shape[1]:,}, {classes:,} classes"

    X = counts(rng, scaled(200_000), scaled(50_000))
    yield from contest(f"sparse {shape(X, 20)}", "multinomial", X, 20, (2, None))
    X.data[:] = 1
    yield from contest(f"sparse {shape(X, 20)}", "bernoulli", X, 20, (3, 2))
    yield from other_calls(f"sparse {shape(X, 20)}", X, 20)
    yield from contest(f"sparse {shape(X, 2)}", "bernoulli", X, 2)
    X = counts(rng, scaled(10_000, 1000), scaled(5000)).sign()
    yield from contest(f"sparse {shape(X, 1000)}", "bernoulli", X, 1000)
    yield from intervals(counts(rng, 1000, scaled(1000)).sign())

    for dtype in ("float64", "float32"):
        X = (rng.random((scaled(100_000), 100)) < 0.3).astype(dtype)
        yield from contest(f"dense {dtype} {shape(X, 5)}", "bernoulli", X, 5)
        X = rng.standard_normal((scaled(200_000), 20), dtype=dtype)
        yield from contest(f"{dtype} {shape(X, 5)}", "gaussian", X, 5)
    X = pd.DataFrame(rng.integers(6, size=(scaled(200_000, 200), 10)))
    yield from contest(shape(X, 5), "categorical", X, 5)

    texts = documents(rng, scaled(100_000), scaled(50_000))
    yield from contest(f"{len(texts):,} documents", "multinomial", texts, 2)
    yield next(contest(f"{len(texts):,} documents", "bernoulli", texts, 2))
    texts = documents(rng, scaled(20_000), scaled(10_000), "абвгдежзиклмнопрстуфхцчшыэюя")
    yield next(contest(f"{len(texts):,} Cyrillic documents", "multinomial", texts, 2))
    yield from contest("100 documents", "bernoulli", documents(rng, 100, 500), 2, (1, 1))
