"""How streams scale: the time of ten times the rows for each model, and regression's peak memory.

The exit status is 1 if ten times the rows cost more than twelve times the time, or if 10⁸ × 10
rows need 1 GB.
"""

import resource
import sys
import time
from itertools import cycle, islice

import numpy as np

import conjugant as cj

ROWS = 50_000


def regression_batch(rng, rows=ROWS):
    X = rng.standard_normal((rows, 10))
    return X, X.sum(axis=1) + rng.standard_normal(rows)


def sentences(rng):
    words = (rng.zipf(1.3, (ROWS // 10, 10)) % 20_000).astype(str)
    return [" ".join(sentence) for sentence in words]


def documents(rng):
    return sentences(rng), rng.integers(5, size=ROWS // 10)


def seconds_of(model, batches, length):
    """The time of one stream of ``length`` batches, averaged over 200 batches in all."""
    times, start = 200 // length, time.perf_counter()
    for _ in range(times):
        cj.stream(model, islice(cycle(batches), length))
    return (time.perf_counter() - start) / times


def short_and_long(model, batches):
    """The seconds of 20 batches and of 200: of nine pairs, the one with the median ratio.

    A shared machine changes speed for seconds at a time, so only neighbouring runs compare.
    """
    pairs = [[seconds_of(model, batches, length) for length in (20, 200)] for _ in range(9)]
    return sorted(pairs, key=lambda pair: pair[1] / pair[0])[4]


def models():
    """Each model, with a function that makes one batch."""
    yield cj.Coin(), lambda rng: rng.integers(2, size=ROWS)
    yield cj.Die(), lambda rng: rng.integers(6, size=ROWS)
    for model in cj.NormalMean(1), cj.Normal(), cj.AutoRegression(5):
        yield model, lambda rng: rng.standard_normal(ROWS)
    yield cj.MultivariateNormal(), lambda rng: rng.standard_normal((ROWS, 5))
    yield cj.LinearRegression(), regression_batch
    yield cj.NaiveBayes(), lambda rng: (rng.random((ROWS, 20)) < 0.3, rng.integers(5, size=ROWS))
    yield cj.NaiveBayes("multinomial"), documents
    yield cj.NGram(3), sentences
    network = cj.BayesianNetwork({"a": [], "b": ["a"], "c": ["a", "b"]})
    yield network, lambda rng: {node: rng.integers(3, size=ROWS) for node in "abc"}


def main():
    rng, start = np.random.default_rng(0), time.perf_counter()
    post = cj.stream(cj.LinearRegression(), (regression_batch(rng, 10**6) for _ in range(100)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    seconds = time.perf_counter() - start
    print(f"{post.n:,.0f} × 10 rows: peak {peak:.2f} GB, {seconds:.0f} s with their generation")
    met = peak < 1
    for model, batch in models():
        # Text is new in every batch, so that its tables grow. Numbers repeat, to bound memory.
        batches = [batch(rng) for _ in range(200 if batch in (sentences, documents) else 20)]
        few, many = short_and_long(model, batches)
        met &= many <= 12 * few
        name = type(model).__name__ + " of text" * (batch is documents)
        print(f"{name}: 10⁶ rows {few:.4f} s, 10⁷ {many:.4f} s, {many / few:.1f}×")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
