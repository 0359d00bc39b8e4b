"""Assertions for the tests of a sampler."""

from conjugant.core.types import Data
from conjugant.inference.check import agreement
from conjugant.inference.checking.report import Report
from conjugant.inference.posterior import Posterior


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
