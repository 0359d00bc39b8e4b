"""The verdict on repeated estimates of a log evidence.

Importance sampling and SMC estimate the evidence itself without bias. If the log of their estimate
has the variance s², its mean is then too low by about s²/2. Other methods aim at the log itself.
So the mean error may lie anywhere from −s²/2 to 0, and a t test asks whether it lies outside.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from conjugant.core.types import Array

LEAST_ESTIMATES = 10
#: Estimates that scatter by more nats than this are ruled by their rare large values.
MOST_SD = 1.0
#: No error is resolved below this share of the log evidence, which float32 would round away.
RESOLUTION = 1e-6


class EvidenceReport(NamedTuple):
    """How estimates compare with the exact log evidence. It is true only on "agree".

    Attributes
    ----------
    error
        The mean of the estimates, less the exact value, in nats.
    detectable_error
        About the least such error that would be caught 99 times in 100.
    """

    verdict: Literal["agree", "disagree", "inconclusive"]
    reason: str
    p_value: float = np.nan
    error: float = np.nan
    detectable_error: float = np.inf

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def __bool__(self) -> bool:
        return self.verdict == "agree"


def judge_evidence(exact: float, estimates: Array, false_alarm: float) -> EvidenceReport:
    if (n := len(estimates)) < LEAST_ESTIMATES:
        reason = f"A verdict needs {LEAST_ESTIMATES} estimates from independent runs, not {n}."
        return EvidenceReport("inconclusive", reason)
    error, sd = float(estimates.mean() - exact), float(estimates.std(ddof=1))
    # The variance of the mean, and that of s²/2.
    variance = sd**2 / n + (sd**4 / (2 * (n - 1)) if error < 0 else 0)
    standard_error = np.sqrt(variance) + RESOLUTION * (1 + abs(exact))
    beyond = max(error, -(sd**2) / 2 - error, 0)
    p_value = float(2 * special.stdtr(n - 1, -beyond / standard_error))
    threshold = -special.stdtrit(n - 1, false_alarm / 2)
    detectable = float(sd**2 / 2 + (threshold + special.ndtri(0.99)) * standard_error)
    # Estimates that scatter widely can be far too low and yet be right on average.
    if p_value < false_alarm and (sd <= MOST_SD or error > 0):
        reason = (
            f"The estimates of the log evidence are {abs(error):.3g} nats too "
            f"{'high' if error > 0 else 'low'}: it is {exact:.6g} (p = {p_value:.2g})."
        )
        return EvidenceReport("disagree", reason, p_value, error, detectable)
    if sd > MOST_SD:
        reason = (
            f"The estimates scatter by {sd:.2g} nats, and a verdict needs at most {MOST_SD:g}: "
            "use more particles or more steps."
        )
        return EvidenceReport("inconclusive", reason, error=error)
    reason = (
        f"The estimates match the log evidence, {exact:.6g} (p = {p_value:.2g}). An error of "
        f"{detectable:.2g} nats would have shown."
    )
    return EvidenceReport("agree", reason, p_value, error, detectable)
