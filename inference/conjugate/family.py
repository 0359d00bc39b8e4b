"""What every conjugate family is: a joint distribution over the named sites of a program."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from conjugant.core.types import Array, Numbers, Sites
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

    @property
    def improper(self) -> tuple[str, ...]:
        """For a prior, the sites on which its integral is infinite."""
        return ()

    @property
    def error(self) -> float:
        """The estimated error of a quadrature, or 0 for a closed form."""
        return 0.0

    def variances(self) -> dict[str, str]:
        """For each site whose spread is proportional to a variance, the site of that variance."""
        return {}

    def violation(self, draws: Sites) -> str:
        """A sentence about a joint constraint that some of ``draws`` break, or nothing."""
        return ""


F = TypeVar("F", bound=Family, covariant=True)


@dataclass(frozen=True, eq=False)
class Update(Generic[F]):
    """The result of ``prior.update(statistics)``: the posterior, and the log evidence.

    The evidence of a large table costs more than its posterior, so it is computed on first use.
    """

    posterior: F
    compute_log_evidence: Callable[[], Numbers]

    @cached_property
    def log_evidence(self) -> Array:
        """log ∫ likelihood × prior, for each of the independent problems."""
        return np.asarray(self.compute_log_evidence())

    def times(self, log_constant: Numbers) -> "Update[F]":
        """The same, where the likelihood also has a factor that no parameter enters."""
        return Update(self.posterior, lambda: self.log_evidence + log_constant)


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


@dataclass(frozen=True, eq=False)
class Independent(Family):
    """The product of families over different sites."""

    parts: tuple[Family, ...]

    @classmethod
    def of(cls, *updates: Update[Family]) -> "Update[Independent]":
        """The update of the product, from those of its parts: their log evidences add."""
        posterior = Independent(tuple(update.posterior for update in updates))
        return Update(posterior, lambda: sum(update.log_evidence.sum() for update in updates))

    def marginals(self) -> dict[str, Distribution]:
        return {site: m for part in self.parts for site, m in part.marginals().items()}

    def mode(self) -> Sites:
        return {site: x for part in self.parts for site, x in part.mode().items()}

    def log_prob(self, values: Sites) -> Array:
        return sum((part.log_prob(values) for part in self.parts), np.zeros(()))

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        return {site: x for part in self.parts for site, x in part.sample(n, rng).items()}

    def scores(self, draws: Sites) -> Sites:
        return {site: z for part in self.parts for site, z in part.scores(draws).items()}

    def variances(self) -> dict[str, str]:
        return {site: v for part in self.parts for site, v in part.variances().items()}

    def violation(self, draws: Sites) -> str:
        return next(filter(None, (part.violation(draws) for part in self.parts)), "")
