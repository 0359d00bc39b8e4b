"""Tests that autocorrelated scores are independent standard normals.

Each test is of the mean of a function of the scores. Its effective sample size comes from batch
means, so the standardised deviation has a t distribution, with one degree of freedom fewer than
there are batches.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import quietly

TAIL = 0.025
#: A batch is this many autocorrelation times long, so that batches are all but independent.
BATCH_TIMES = 20
#: Products are tested among at most this many scores, since their number grows as the square.
MOST_PAIRED = 500


class Finding(NamedTuple):
    """The outcome of all the tests.

    Attributes
    ----------
    p_value
        Bonferroni's, for the whole family.
    fault, positions, deviation
        The worst test in words, the one or two scores in it, and its size in standard errors.
    detectable_shift
        The least shift of any one mean, in sd, that would be caught 99 times in 100.
    """

    p_value: float
    fault: str
    positions: tuple[int, ...]
    deviation: float
    detectable_shift: float


def _effective(batches: Array, variance: Array, otherwise: float) -> Array:
    """The effective number of draws, from batch means and the variance of single draws."""
    size = variance * len(batches) / batches.var(axis=0, ddof=1)
    return np.where(np.isfinite(size) & (size > 0), size, otherwise)


def _tail(outside: Array, n: int, least: float) -> Array:
    """The signed root of the binomial likelihood ratio."""
    batches = outside.mean(axis=1)
    share = batches.mean(axis=0)
    # A run with few visits to a tail also makes them look independent, so it gets no credit.
    most = np.where(share < TAIL, least, n)
    size = np.minimum(_effective(batches, share * (1 - share), least), most)
    divergence = special.rel_entr(share, TAIL) + special.rel_entr(1 - share, 1 - TAIL)
    return np.sign(share - TAIL) * np.sqrt(2 * size * np.maximum(divergence, 0))


def _products(z: Array) -> tuple[Array, Array]:
    """The t statistic of each pair's mean product, and the pairs (2, pairs)."""
    paired = np.unique(
        np.linspace(0, z.shape[2] - 1, min(z.shape[2], MOST_PAIRED)).round().astype(int)
    )
    total, squares = np.zeros((2, len(paired), len(paired)))
    for batch in z[..., paired]:
        product = batch.T @ batch
        total += product
        squares += product**2
    t = total / np.sqrt((len(z) * squares - total**2) / (len(z) - 1))
    first, second = np.triu_indices(len(paired), 1)
    return t[first, second], paired[np.array([first, second])]


@quietly
def examine(scores: Array, time: float, false_alarm: float, joint: bool = True) -> Finding:
    """Test scores (chain, draw, k) whose autocorrelation time is at most ``time``.

    Without ``joint``, they need not be independent of one another.
    """
    _, draws, k = scores.shape
    per_chain = max(int(draws / (BATCH_TIMES * max(time, 1))), 1)
    length = draws // per_chain
    z = scores[:, : per_chain * length].reshape(-1, length, k)
    n, df = z.shape[0] * length, len(z) - 1
    least = n / max(time, 1)

    means = z.mean(axis=1)
    error = means.std(axis=0, ddof=1) / np.sqrt(len(z))
    squares = z**2
    size = _effective(squares.mean(axis=1), squares.var(axis=(0, 1)), least)
    cube_root = np.cbrt(squares.mean(axis=(0, 1)))  # of a chi-square, is nearly Normal
    edge = -special.ndtri(TAIL)
    spread = (cube_root - 1 + 2 / (9 * size)) * np.sqrt(9 * size / 2)
    # Each test, under the words for a result that is too low and for one that is too high.
    tests = {
        ("the mean of {} is too low", "the mean of {} is too high"): means.mean(axis=0) / error,
        ("the spread of {} is too narrow", "the spread of {} is too wide"): spread,
    }
    for side, outside in (("lower", z < -edge), ("upper", z > edge)):
        tail = f"the {side} tail of {{}} is too"
        tests[f"{tail} light", f"{tail} heavy"] = _tail(outside, n, least)
    subjects = [np.arange(k)[None]] * len(tests)
    if joint and k > 1:
        tests[("the dependence between {} and {} is wrong",) * 2], pairs = _products(z)
        subjects.append(pairs)

    count = sum(map(len, tests.values()))
    threshold = -special.stdtrit(df, false_alarm / (2 * count))
    sizes = [np.nan_to_num(np.abs(t), nan=np.inf) for t in tests.values()]
    worst = [float(t.max()) for t in sizes]
    # A wrong mean also upsets the later tests, so name it unless one of them is far worse.
    named = next(
        i for i, t in enumerate(worst) if t == max(worst) or t > max(threshold, max(worst) / 2)
    )
    (words, t), at = list(tests.items())[named], int(np.argmax(sizes[named]))
    return Finding(
        p_value=min(1.0, 2 * count * float(special.stdtr(df, -max(worst)))),
        fault=words[int(t[at] > 0)],
        positions=tuple(int(i) for i in subjects[named][:, at]),
        deviation=worst[named],
        detectable_shift=float((threshold + special.ndtri(0.99)) * error.max()),
    )
