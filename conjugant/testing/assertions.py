"""Assertions for the tests of a sampler."""

import numpy as np

from conjugant.core.arguments import require
from conjugant.core.errors import DataError
from conjugant.core.types import Data
from conjugant.inference.check import agreement, read_rate, require_posterior
from conjugant.inference.checking.report import Report
from conjugant.inference.posterior import Posterior
from conjugant.reading.arrays import floats
from conjugant.testing.evidence import EvidenceReport, judge_evidence
from conjugant.testing.target import Target


def assert_agrees(
    posterior: Posterior, draws: Data, *, log_weights: Data = None, false_alarm: float = 0.001
) -> Report:
    """Raise AssertionError unless :func:`conjugant.agreement` says "agree".

    An inconclusive verdict fails too: a chain that is too short to tell proves nothing.

    Examples
    --------
    >>> import conjugant as cj, numpy as np
    >>> post = cj.exact(cj.Coin(), 2, trials=10)
    >>> _ = assert_agrees(post, {"theta": np.random.default_rng(0).beta(3, 9, (4, 1000))})
    """
    __tracebackhide__ = True
    report = agreement(posterior, draws, log_weights=log_weights, false_alarm=false_alarm)
    if not report:
        raise AssertionError(repr(report))
    return report


def assert_evidence(
    posterior: Posterior | Target, estimates: Data, *, false_alarm: float = 0.001
) -> EvidenceReport:
    """Raise AssertionError unless ``estimates`` agree with the exact log evidence.

    Parameters
    ----------
    posterior
        From :func:`conjugant.exact`, or one of :func:`targets`.
    estimates
        Estimates of the **log** evidence, from at least 10 independent runs.
    false_alarm
        Bounds the chance that right estimates get the verdict "disagree".

    Examples
    --------
    >>> import conjugant as cj, numpy as np
    >>> post = cj.exact(cj.Coin(), [1, 0, 0])
    >>> theta = np.random.default_rng(0).uniform(size=(20, 1000))
    >>> assert_evidence(post, np.log(np.mean(theta * (1 - theta) ** 2, axis=1))).verdict
    'agree'
    """
    __tracebackhide__ = True
    if not isinstance(posterior, Target):
        require_posterior(posterior)
    values = np.atleast_1d(floats(estimates, "estimates"))
    if values.ndim > 1:
        raise DataError(f"estimates has shape {values.shape}: it must have one number for a run.")
    require(np.isfinite(values), values, "estimates", "be the finite log of an evidence")
    report = judge_evidence(float(posterior.log_evidence()), values, read_rate(false_alarm))
    if not report:
        raise AssertionError(repr(report))
    return report
