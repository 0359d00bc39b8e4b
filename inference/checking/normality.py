"""Tests that dependent, weighted scores are independent standard normals.

Most tests are of the mean of a function of the scores. Its standard error comes from batches of
draws that are all but independent, so the standardised deviation has a t distribution.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.checking.weights import effective_size, resample
from conjugant.inference.distributions.univariate import quietly

#: How the kinds of test share the false alarms. Within a kind, Bonferroni's rule shares them out.
BUDGET = {"mean": 0.35, "spread": 0.2, "shape": 0.2, "extremes": 0.05, "pairs": 0.15, "gross": 0.05}
#: The quantiles at which the distribution of each score is cut.
CUTS = np.array([0.005, 0.025, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.975, 0.995])
#: Products grow as the square, so they are tested among at most this many scores, and their sizes.
MOST_PAIRED, MOST_SIZES = 500, 50


class Finding(NamedTuple):
    """The outcome of some tests.

    Attributes
    ----------
    p_value
        For all of them together.
    fault, positions, deviation
        The worst test in words, the one or two scores in it, and its size in standard errors.
    """

    p_value: float
    fault: str
    positions: tuple[int, ...]
    deviation: float


@dataclass(frozen=True, eq=False)
class Batches:
    """Draws in batches that are all but independent.

    Attributes
    ----------
    labels, weights
        The batch of each draw, in rising order, and its weight. The weights sum to 1.
    effective
        The least effective number of draws of any score.
    remote
        The same for the far tails, where too few draws fall to measure it. It errs on the low side.
    """

    labels: Array
    weights: Array
    effective: float
    remote: float

    @cached_property
    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.labels, prepend=-1))

    @cached_property
    def totals(self) -> Array:
        return np.add.reduceat(self.weights, self.starts)

    @cached_property
    def df(self) -> float:
        return max(effective_size(self.totals) - 1, 1)

    def sums(self, values: Array) -> Array:
        """The weighted sum of values (n, k) in each batch."""
        return np.add.reduceat(values * self.weights[:, None], self.starts)

    def estimate(self, sums: Array) -> tuple[Array, Array]:
        """A weighted mean and its squared standard error, from its sum in each batch."""
        mean = sums.sum(axis=0)
        residuals = sums - np.multiply.outer(self.totals, mean)
        return mean, (residuals**2).sum(axis=0) * (self.df + 1) / self.df


class _Tests(NamedTuple):
    """Tests of one kind, with the words for a result that is too low and for one that is too high.

    ``subjects`` is (1 or 2, tests). Each ``deviation`` has a t distribution with ``df``.
    """

    kind: str
    words: tuple[str, str]
    deviation: Array
    subjects: Array
    df: float = np.inf


def _worst(tests: list[_Tests], false_alarm: float) -> Finding:
    counts = {kind: sum(t.deviation.size for t in tests if t.kind == kind) for kind in BUDGET}
    found = []
    for kind, words, deviation, subjects, df in tests:
        sizes = np.nan_to_num(np.abs(deviation), nan=np.inf, posinf=np.inf)
        at = int(np.argmax(sizes))
        p_value = 2 * special.stdtr(df, -sizes[at]) * counts[kind] / BUDGET[kind]
        positions = tuple(int(i) for i in subjects[:, at])
        found.append(Finding(p_value, words[int(deviation[at] > 0)], positions, float(sizes[at])))
    least = min(found, key=lambda finding: finding.p_value)
    # A wrong mean also upsets the later tests, so name it unless one of them is far worse.
    clear = (f for f in found if f.p_value < false_alarm and f.deviation > least.deviation / 2)
    return next(clear, least)._replace(p_value=min(float(least.p_value), 1.0))


def _binomial(share: Numbers, chance: Numbers, size: Numbers) -> Array:
    """The signed root of the likelihood ratio, for a ``share`` of ``size`` trials."""
    share = np.clip(share, 0, 1)
    divergence = special.rel_entr(share, chance) + special.rel_entr(1 - share, 1 - chance)
    return np.sign(share - chance) * np.sqrt(2 * size * np.maximum(divergence, 0))


def _words(subject: str, low: str, high: str) -> tuple[str, str]:
    return f"{subject} {low}", f"{subject} {high}"


MEAN = _words("the mean of {} is too", "low", "high")
SPREAD = _words("the spread of {} is too", "narrow", "wide")


def _moments(z: Array, batches: Batches) -> Iterator[_Tests]:
    each = np.arange(z.shape[1])[None]
    mean, variance = batches.estimate(batches.sums(z))
    yield _Tests("mean", MEAN, mean / np.sqrt(variance), each, batches.df)
    square, variance = batches.estimate(batches.sums(z**2))
    size = (batches.weights @ (z**2 - square) ** 2) / variance
    size = np.where(np.isfinite(size) & (size > 0), size, batches.effective)
    # The cube root of a chi-square is nearly Normal.
    spread = (np.cbrt(square) - 1 + 2 / (9 * size)) * np.sqrt(9 * size / 2)
    yield _Tests("spread", SPREAD, spread, each, batches.df)


def _shape(z: Array, batches: Batches) -> Iterator[_Tests]:
    """The share of the draws beyond each cut, and between each cut and the next."""
    (n, k), bins, count = z.shape, len(CUTS) + 1, batches.labels[-1] + 1
    cell = np.repeat(batches.labels[:, None] * k * bins, k, axis=1) + np.arange(k) * bins
    cell += sum((z > edge).view(np.int8) for edge in special.ndtri(CUTS))
    sums = np.bincount(cell.ravel(), np.repeat(batches.weights, k), count * k * bins)
    sums = sums.reshape(count, k, bins)[batches.labels[batches.starts]]
    half, each = bins // 2, np.arange(k)[None]
    regions = {
        _words("the lower tail of {} is too", "light", "heavy"): (
            sums[..., :half].cumsum(axis=2),
            CUTS[:half],
        ),
        _words("the upper tail of {} is too", "light", "heavy"): (
            sums[..., :half:-1].cumsum(axis=2),
            1 - CUTS[: half - 1 : -1],
        ),
        _words("the distribution of {} has a", "gap", "lump"): (sums[..., 1:-1], np.diff(CUTS)),
    }
    for words, (inside, chance) in regions.items():
        share, variance = batches.estimate(inside)
        # A run with few visits to a region also makes them look independent, so it gets no credit.
        credit = np.where(chance < 0.021, batches.remote, batches.effective)
        size = np.fmin(share * (1 - share) / variance, np.where(share < chance, credit, n))
        deviation = _binomial(share, chance, np.where(size > 0, size, credit))
        yield _Tests("shape", words, deviation.ravel(), each.repeat(len(chance), 1), batches.df)


def _extremes(z: Array, batches: Batches) -> Iterator[_Tests]:
    """Whether a draw lies too far out, or none lies far enough."""
    each, counted = np.arange(z.shape[1])[None], z[batches.weights > 0]
    low, high = special.ndtr(counted.min(axis=0)), special.ndtr(-counted.max(axis=0))
    # No draw falls in tails of this probability with the chance (1 − tails)^draws.
    short = special.ndtri_exp(batches.remote * np.log1p(-np.minimum(low + high, 0.5)) - np.log(2))
    yield _Tests("extremes", ("the range of {} is too short",) * 2, short, each)
    # By Markov's inequality, whatever the dependence, P(a weight w lies beyond z) ≤ 2 Φ(−z) / w.
    w = 0.999 / len(z)
    logs = special.log_ndtr(-np.abs(z[batches.weights >= w]).max(axis=0)) - np.log(w)
    far = special.ndtri_exp(np.minimum(logs, np.log(0.5)))
    yield _Tests("extremes", ("a value of {} lies too far out",) * 2, far, each)


def _some(k: int, most: int) -> Array:
    return np.unique(np.linspace(0, k - 1, min(k, most)).round().astype(int))


def _pairs(z: Array, batches: Batches) -> Iterator[_Tests]:
    """The mean product of two scores or of their sizes, which shows a funnel that is missed."""
    paired, sized = _some(z.shape[1], MOST_PAIRED), _some(z.shape[1], MOST_SIZES)
    columns = np.concatenate([z[:, paired], np.abs(z[:, sized]) - np.sqrt(2 / np.pi)], axis=1)
    weighted, owner = columns * batches.weights[:, None], np.append(paired, sized)
    mean, squares = weighted.T @ columns, np.zeros((len(owner), len(owner)))
    for total, (start, end) in zip(batches.totals, pairwise([*batches.starts, None]), strict=True):
        squares += (weighted[start:end].T @ columns[start:end] - total * mean) ** 2
    t = mean / np.sqrt(squares * (batches.df + 1) / batches.df)
    pairs = np.nonzero(np.triu(owner[:, None] != owner))
    words = ("the dependence between {} and {} is wrong",) * 2
    yield _Tests("pairs", words, t[pairs], owner[np.array(pairs)], batches.df)


@quietly
def examine(scores: Array, batches: Batches, false_alarm: float, joint: bool = True) -> Finding:
    """Test scores (n, k). Without ``joint``, they need not be independent of one another."""
    kinds = [_moments, _shape, _extremes]
    if joint and scores.shape[1] > 1:
        kinds.append(_pairs)
    return _worst([tests for kind in kinds for tests in kind(scores, batches)], false_alarm)


def detectable_shifts(scores: Array, batches: Batches, false_alarm: float) -> Array:
    """For each score, the least shift of its mean that :func:`examine` catches 99 times in 100."""
    threshold = -special.stdtrit(batches.df, false_alarm * BUDGET["mean"] / (2 * scores.shape[1]))
    return (threshold + special.ndtri(0.99)) * np.sqrt(batches.estimate(batches.sums(scores))[1])


@quietly
def gross_fault(scores: Array, weights: Array, effective: float, false_alarm: float) -> Finding:
    """Test the medians of scores (n, k) and of their sizes, however poor the chains.

    The draws count for a third of their ``effective`` number, which is then poorly known, and for
    at least one: if each is right, half of them are seldom far out, however they are tied together.
    """
    z, each = scores[resample(weights)], np.arange(scores.shape[1])[None]
    size, middle = max(effective / 3, 1), np.sort(z, axis=0)[[(len(z) - 1) // 2, len(z) // 2]]
    centre = np.clip(0, *middle)
    # Where the median has the exact tail t, the binomial divergence is −log(4 t (1 − t)) / 2.
    logs = np.log(4) + special.log_ndtr(centre) + special.log_ndtr(-centre)
    mean = np.sign(centre) * np.sqrt(-size * np.minimum(logs, 0))
    reach = np.minimum(np.quantile(np.abs(z), 0.5, axis=0, method="lower"), 30)
    spread = _binomial(0.5, 2 * special.ndtr(-reach), size)
    if size < 10:  # a chain that has hardly moved looks narrow
        spread = np.maximum(spread, 0)
    tests = [_Tests("gross", MEAN, mean, each), _Tests("gross", SPREAD, spread, each)]
    return _worst(tests, false_alarm)
