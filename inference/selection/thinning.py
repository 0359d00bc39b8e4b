"""A mixture of a bounded number of components, which stands for one of any number.

This is Fearnhead and Clifford's resampling. A component of probability τ or more is kept as it is.
The lighter ones are laid end to end, and a point falls at random in each length τ of them. Those
that are hit are kept, with probability τ, so every sum keeps its expected value.
"""

import numpy as np

from conjugant.core.types import Array

#: The most components that are kept.
MOST = 2**15
#: τ is never below this.
NEGLIGIBLE = 1e-9


class Thinning:
    """Takes the components in batches, and keeps ``most`` of them or fewer.

    ``heaviest`` are the ``most`` greatest probabilities, or all of them, in falling order. They
    set τ, which solves Σ min(p / τ, 1) = ``most``.
    """

    def __init__(self, heaviest: Array, most: int) -> None:
        heaviest = heaviest[:most]
        from_each = max(1 - heaviest.sum(), 0) + np.cumsum(heaviest[::-1])[::-1]
        self.tau = max((from_each / (most - np.arange(len(heaviest)))).min(), NEGLIGIBLE)
        self.points = self.tau * (np.arange(most) + np.random.default_rng(0).uniform(size=most))
        #: The summed probability of the light components so far.
        self.light = 0.0

    def __call__(self, probabilities: Array) -> tuple[Array, Array]:
        """The positions of those of the next components that are kept, and their probabilities."""
        heavy = probabilities >= self.tau * (1 - 1e-9)
        ends = np.cumsum(np.append(self.light, np.where(heavy, 0, probabilities)))
        self.light = ends[-1]
        new = np.where(heavy, probabilities, self.tau * np.diff(self.points.searchsorted(ends)))
        return np.flatnonzero(new), new[new > 0]

    @property
    def error(self) -> float:
        """A bound on the standard error of any probability that the kept components give.

        Each of the light / τ points adds from 0 to τ to it, and so a variance of at most τ² / 4.
        """
        return float(np.sqrt(self.light * self.tau) / 2)
