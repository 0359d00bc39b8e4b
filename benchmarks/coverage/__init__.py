"""How often the default priors' 95% intervals hold the truth, in simulation.

Each module here has a function ``settings()``, which yields the situations to simulate.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Setting(NamedTuple):
    """``run(rng)`` simulates and fits one data set, and gives the share of intervals that cover."""

    name: str
    run: Callable
    target: float = 0.92


def covered(distribution, truth, entries=...):
    """The share of ``entries`` whose 95% interval holds ``truth``.

    The CDF at the truth says so, and costs less than the interval.
    """
    below = np.asarray(distribution.cdf(truth))[entries]
    return np.mean((below >= 0.025) & (below <= 0.975))
