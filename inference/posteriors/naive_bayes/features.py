"""What naive Bayes asks of each kind of feature."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from scipy import special

from conjugant.core.lazy import sparse
from conjugant.core.types import Array, Numbers, Sites
from conjugant.inference.conjugate.dirichlet import log_gamma_draws
from conjugant.inference.conjugate.family import Family, Update
from conjugant.inference.distributions.univariate import TINY
from conjugant.inference.statistics.classes import FeatureTable
from conjugant.inference.statistics.counts import tally
from conjugant.inference.statistics.signature import Signature
from conjugant.models.features import GaussianPrior, Names
from conjugant.reading.features import Block, is_vocabulary

#: Gives log p(x | class), of shape (classes, rows), for a run of rows.
Scorer: TypeAlias = Callable[[slice], Array]
F = TypeVar("F", bound=Family)


class Members(NamedTuple):
    """The class (rows,) and the weight (rows,) of each row, and the total weight of each class."""

    codes: Array
    weights: Array
    sizes: Array

    def seen(self, present: Array | None) -> Array:
        """The weight of each class's rows that are ``present``."""
        if present is None or present.all():
            return self.sizes
        return tally(self.codes[present], len(self.sizes), self.weights[present])


@dataclass(frozen=True, eq=False)
class Features(ABC, Generic[F]):
    """The posterior of one block of features. Its parameters have shape (class, feature)."""

    table: FeatureTable
    prior: Numbers | GaussianPrior
    names: Names

    @classmethod
    @abstractmethod
    def statistics(cls, block: Block, members: Members) -> FeatureTable: ...

    @property
    @abstractmethod
    def prior_family(self) -> F: ...

    @staticmethod
    @abstractmethod
    def condition(prior: F, table: FeatureTable) -> Update[F]:
        """``prior`` updated by ``table``. The evidence is p(these features | labels)."""

    @cached_property
    def family(self) -> F:
        return self.condition(self.prior_family, self.table).posterior

    @abstractmethod
    def signature(self) -> Signature: ...

    @abstractmethod
    def mle(self) -> Sites: ...

    @abstractmethod
    def predictive(self, block: Block) -> Scorer:
        """The log density of rows from :meth:`align`, with the parameters integrated out."""

    @abstractmethod
    def likelihood(self, block: Block, parameters: Sites) -> Scorer:
        """The same at one value of the parameters."""

    @abstractmethod
    def moved_likelihood(self, block: Block, parameters: Sites, rng: np.random.Generator) -> Scorer:
        """The same once a posterior draw has been moved to one given that row, in that class."""

    @abstractmethod
    def pseudo_rows(self) -> tuple[Array, Array]:
        """Values and weights, each (copies, class, ...), that have this table's statistics."""

    @abstractmethod
    def subset(self, chosen: Array) -> Self:
        """The marginal posterior of the features at the positions ``chosen``."""

    @abstractmethod
    def nearest_classes(self, z: float) -> tuple[Array, Array]:
        """For each (class, feature): the other class that makes its value likeliest, and a score.

        The score is a rough lower bound, ``z`` sd below the mean, of :meth:`log_ratios`.
        """

    @abstractmethod
    def log_ratios(
        self, own: Array, rival: Array, j: Array, draws: int, rng: np.random.Generator
    ) -> Array:
        """Draws (draws, k) of log p(value | own) − log p(value | rival), for k features ``j``."""

    def describe(self, own: int, j: int) -> tuple[Hashable, Hashable]:
        """The name of a feature, and the value of it that :meth:`log_ratios` is about."""
        return self.labels[j], 1

    @property
    def sites(self) -> tuple[str, ...]:
        return (self.names.site,)

    @cached_property
    def labels(self) -> Sequence[Hashable]:
        names = self.table.names
        if is_vocabulary(names):
            return tuple(names.to_pylist())
        return names or range(self.table.width)

    def table_of(self, chosen: Array) -> FeatureTable:
        """The statistics of the features at the positions ``chosen``."""
        return self.table.take(chosen, tuple(self.labels[j] for j in chosen))

    def align(self, block: Block) -> Block:
        """New rows in this table's columns. Words outside its vocabulary are left out."""
        if not is_vocabulary(block.names):
            return block
        from conjugant.reading.text.documents import places  # only text needs Arrow

        X: sparse.csr_array = block.values
        place = places(block.names, self.table.names)[X.indices]
        cells = X.data * (place >= 0), np.maximum(place, 0), X.indptr
        return replace(block, values=sparse.csr_array(cells, (X.shape[0], self.table.width)))


@dataclass(frozen=True, eq=False)
class Proportions(Features[F]):
    """Features whose parameters are probabilities, so that each has a Beta marginal."""

    @property
    @abstractmethod
    def beta(self) -> tuple[Array, Array]:
        """The parameters a and b of those marginals."""

    def nearest_classes(self, z: float) -> tuple[Array, Array]:
        """E log θ = ψ(a) − ψ(a + b), and var log θ = ψ′(a) − ψ′(a + b)."""
        a, b = self.beta
        total = a + b
        mean = special.digamma(a) - special.digamma(total)
        variance = np.maximum(special.polygamma(1, a) - special.polygamma(1, total), 0)
        second, best = np.argpartition(mean, -2, axis=0)[-2:]
        rival = np.where(np.arange(len(a))[:, None] == best, second, best)
        j = np.arange(a.shape[1])
        return rival, mean - mean[rival, j] - z * np.sqrt(variance + variance[rival, j])

    def log_ratios(
        self, own: Array, rival: Array, j: Array, draws: int, rng: np.random.Generator
    ) -> Array:
        def log_theta(c: Array) -> Array:
            """θ = G_a / (G_a + G_b), in logs, since G underflows when its shape is small."""
            shapes = np.maximum([x[c, j] for x in self.beta], TINY**0.5)[:, None]
            a, b = log_gamma_draws(shapes, (2, draws, len(j)), rng)
            return a - np.logaddexp(a, b)

        return log_theta(own) - log_theta(rival)
