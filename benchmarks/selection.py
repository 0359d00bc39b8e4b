"""Time the inclusion probabilities over 2²² subsets against a loop of single fits.

python -m benchmarks.selection [--terms N] [--rows N]

The loop would take about an hour, so its time is that of 1,000 random subsets, scaled up. It fits
arrays, with g fixed, which is the quickest kind of single fit. Exits with 1 if the ratio is under
500, or if the peak memory of the whole process passes 500 MB.
"""

import argparse

import numpy as np
import pandas as pd

import conjugant as cj
from benchmarks.ngram_memory import peak_gb
from benchmarks.timing import best, duration

TARGET, LIMIT_MB = 500, 500
SAMPLE = 1000


def simulate(rows: int, terms: int) -> pd.DataFrame:
    """Correlated columns, of which a third have effects from weak to strong."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, terms)) + 0.5 * rng.normal(size=(rows, 1))
    effects = np.linspace(0.05, 0.4, terms // 3)
    y = X[:, : len(effects)] @ effects + rng.normal(size=rows)
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(terms)]).assign(y=y)


def require_same_answer(frame: pd.DataFrame) -> None:
    """The best subsets' Bayes factors are those of their own fits."""

    def log_evidence(terms: tuple[str, ...]) -> float:
        model = cj.LinearRegression(f"y ~ {' + '.join(['1', *terms])}", prior=cj.GPrior())
        return cj.exact(model, frame).log_evidence()

    top = cj.select_variables("y ~ .", frame).top()
    expected = [log_evidence(terms) - log_evidence(()) for terms in top["terms"]]
    np.testing.assert_allclose(top["log_bayes_factor"], expected, rtol=0, atol=1e-6)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.selection", description=__doc__.split("\n")[0]
    )
    parser.add_argument("--terms", type=int, default=22)
    parser.add_argument("--rows", type=int, default=500)
    arguments = parser.parse_args()
    rows, terms = arguments.rows, arguments.terms
    frame = simulate(rows, terms)
    require_same_answer(frame)

    X, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
    subsets = np.random.default_rng(1).uniform(size=(SAMPLE, terms)) < 0.5
    model = cj.LinearRegression(prior=cj.GPrior(rows))
    sample, _ = best(lambda: [cj.exact(model, X[:, has], y).log_evidence() for has in subsets])
    loop = sample / SAMPLE * 2**terms
    ours, _ = best(lambda: cj.select_variables("y ~ .", frame).inclusion)
    print(f"2^{terms} subsets of {rows:,} rows, with g integrated out: {duration(ours)}")
    print(f"a loop of single fits: {loop:,.0f} s, {loop / ours:,.0f}× as long (target {TARGET}×)")
    print(f"peak memory: {1000 * peak_gb():.0f} MB")

    whole, _ = best(lambda: cj.select_variables("y ~ .", frame).summary())
    print(f"with the averaged weights and their intervals: {duration(whole)}")
    print(f"peak memory: {1000 * peak_gb():.0f} MB (limit {LIMIT_MB})")
    return int(loop / ours < TARGET or 1000 * peak_gb() >= LIMIT_MB)


if __name__ == "__main__":
    raise SystemExit(main())
