"""Joint distributions over the named sites of a program."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.distributions.univariate import Distribution


def total(values: Array, axes: int) -> Array:
    """The sum over the last ``axes`` axes."""
    return np.sum(values, axis=tuple(range(-axes, 0)))


class Family(ABC):
    """A conjugate distribution. Values may have leading axes of draws before a site's shape."""

    @abstractmethod
    def marginals(self) -> dict[str, Distribution]:
        """The distribution of each entry of each site."""

    @abstractmethod
    def mode(self) -> Sites:
        """The point of greatest joint density."""

    @abstractmethod
    def log_prob(self, values: Sites) -> Array:
        """The joint log density."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        """``n`` independent draws."""

    @abstractmethod
    def scores(self, draws: Sites) -> Sites:
        """Draws (n, *shape) through the conditional CDFs, as normal scores of the same shape.

        They are independent standard normals if and only if the draws have this distribution.
        An entry that the others determine, such as the last cell of a simplex, is nan.
        """

    def variances(self) -> dict[str, str]:
        """For each site whose spread is proportional to a variance, the site of that variance."""
        return {}

    def violation(self, draws: Sites) -> str:
        """A sentence about a joint constraint that some of ``draws`` break, or nothing."""
        return ""


@dataclass(frozen=True, eq=False)
class Elementwise(Family):
    """One site whose entries are independent."""

    site: str
    distribution: Distribution

    def marginals(self) -> dict[str, Distribution]:
        return {self.site: self.distribution}

    def mode(self) -> Sites:
        return {self.site: self.distribution.mode()}

    def log_prob(self, values: Sites) -> Array:
        return total(self.distribution.log_prob(values[self.site]), len(self.distribution.shape))

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        return {self.site: self.distribution.sample(n, rng)}

    def scores(self, draws: Sites) -> Sites:
        return {self.site: self.distribution.scores(draws[self.site])}


class Independent(Family):
    """The product of families over different sites."""

    def __init__(self, *parts: Family) -> None:
        self.parts = parts

    def marginals(self) -> dict[str, Distribution]:
        return {site: m for part in self.parts for site, m in part.marginals().items()}

    def mode(self) -> Sites:
        return {site: x for part in self.parts for site, x in part.mode().items()}

    def log_prob(self, values: Sites) -> Array:
        return sum(part.log_prob(values) for part in self.parts)

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        return {site: x for part in self.parts for site, x in part.sample(n, rng).items()}

    def scores(self, draws: Sites) -> Sites:
        return {site: z for part in self.parts for site, z in part.scores(draws).items()}

    def variances(self) -> dict[str, str]:
        return {site: v for part in self.parts for site, v in part.variances().items()}

    def violation(self, draws: Sites) -> str:
        return next(filter(None, (part.violation(draws) for part in self.parts)), "")
