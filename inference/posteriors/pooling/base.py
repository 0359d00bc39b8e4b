"""What the posteriors of pooled groups share. Their groups depend on one another."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.types import Array, Data, Levels
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.pooled import Pooled
from conjugant.inference.conjugate.studies import Studies
from conjugant.inference.distributions.affine import Affine
from conjugant.inference.distributions.blockwise import Blockwise
from conjugant.inference.distributions.mixture import Mixture
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.statistics import GroupedStatistics
from conjugant.models.populations import require_few_enough
from conjugant.reading.codes import positions
from conjugant.reading.columns import Column, group_labels, line_up, per_row
from conjugant.reading.labels import union

if TYPE_CHECKING:
    from conjugant.inference.plots.canvas import Figure

F = TypeVar("F", Pooled, Studies)


class Wanted(NamedTuple):
    """The rows to predict, of shape (rows,), or () for a single one.

    Attributes
    ----------
    names, groups
        The label of each row, and the position of each distinct group. One past the last is new.
    row, amounts
        Which of those groups each row has, and its trials, exposure or standard error.
    """

    names: Levels | None
    groups: Array
    row: Array
    amounts: Array


@dataclass(frozen=True, eq=False, repr=False)
class PooledPosterior(GroupedPosterior[F]):
    """The sites are the population's mean ``mu`` and sd ``tau``, and each group's own value."""

    #: The site of the groups' own values, which the comparisons concern.
    site: ClassVar[str] = "theta"
    #: What a prediction is called, where the data have no name.
    _outcome: ClassVar[str]

    @abstractmethod
    def _pool(self, stats: GroupedStatistics) -> Update[F]:
        """The posterior given ``stats``, under the prior that this posterior's groups have."""

    @abstractmethod
    def _unpooled(self) -> Array:
        """The ends (2, groups) of the 95% interval that each group's data give alone."""

    @abstractmethod
    def _sum(self, groups: Array, c: Array) -> Distribution:
        """Σ c θ over two or more ``groups``."""

    def _combination(self, site: str, c: Array) -> Distribution:
        if len(used := np.flatnonzero(c)) == 1:
            return super()._combination(site, c)
        if len(used) == 2 and c.sum() == 0:
            return Affine(self._difference(*(self._labels()[i] for i in used)), c[used[0]])
        return self._sum(used, c[used])

    @abstractmethod
    def _compete(self, minimize: bool) -> tuple[Array, Array]: ...

    @cached_property
    def _fit(self) -> Update[F]:
        require_few_enough(len(self.groups or ()))
        self._require_enough(int(np.count_nonzero(self._informed)))
        return self._pool(self.stats)

    @property
    def _informed(self) -> Array:
        """Which groups have data."""
        return np.asarray(self.stats.n) > 0

    def _require_enough(self, groups: int) -> None:
        if groups < 2:
            raise ImproperPosteriorError(
                f"There are too few groups: {groups} with data, and it takes 2 to say anything of "
                "the spread between them. Add groups with update(), or fit one without pooling."
            )

    @property
    def prior(self) -> F:
        return self._pool(self.stats.blank()).posterior

    def condition(self, prior: F, stats: GroupedStatistics) -> Update[F]:
        """A family keeps no data but its quadrature, so this pools ``stats`` with what it saw."""
        if prior is not self.family:
            return self._pool(stats)
        both = self._pool(self.stats.merge(stats))
        return both.times(-self._fit.log_evidence)

    def _before_data(self) -> F:
        return self.prior

    def _held_out(self, /, *data: Data, **options: Data) -> GroupedStatistics:
        return self.statistics_of(*data, **options)  # new groups are welcome

    @property
    def axes(self) -> Axes:
        return {"mu": {}, "tau": {}, self.site: self._group_axis}

    def parameter(self) -> Distribution:
        return self.marginal(self.site)

    def new_group(self) -> Distribution:
        """The true value of a group that has not been seen. Its interval is for prediction."""
        new = self.family.select(np.array([len(self.groups or ())])).marginals()[self.site]
        return new.entry(0)._named(f"{self.site} of a new group")

    def of_groups(self, chosen: Array) -> Self:
        raise DataError("Pooled groups depend on one another: pick rows of summary() instead.")

    def log_bayes_factor(self, null: Data) -> float:
        raise DataError(
            "Pooled groups share one prior, so none has a Bayes factor of its own. Use "
            "probability(), or weigh whole models with cj.compare."
        )

    def plot(self, parameters: Data = None) -> "Figure":
        """A forest plot of the raw and the pooled estimates, or the densities of ``parameters``."""
        if parameters is not None:
            return super().plot(parameters)
        from conjugant.inference.plots.forest import Forest, plot_forest

        pooled, raw = self.parameter(), self.mle()[self.site]
        alone = np.where(self._informed, self._unpooled(), np.nan)
        centre, kind = self.marginal("mu"), self.names.groups or ""
        return plot_forest(Forest(self.site, self._labels(), pooled, raw, alone, centre, kind))

    def _predict(
        self,
        wanted: Wanted,
        observe: Callable[[Distribution, Array], Distribution],
        draw: Callable[[np.random.Generator, Array, Array], Array],
    ) -> Distribution:
        """An observation for each row that is ``wanted``.

        ``observe(theta, amount)`` is an observation's distribution given a component of θ's, and
        ``draw(rng, theta, amount)`` draws one given θ.
        """
        row: Array = wanted.row
        amounts, family = wanted.amounts, self.family.select(wanted.groups)
        theta: Mixture = family.marginals()[self.site]  # type: ignore[assignment]

        def make(nodes: Array, *rows: Array) -> Distribution:
            return observe(theta.components._take(nodes, row[rows]), amounts[rows])

        def joint(n: int, rng: np.random.Generator) -> Array:
            return draw(rng, family.sample(n, rng)[self.site][:, row], amounts)

        each = self._mix(theta.log_weights, Blockwise((len(theta.log_weights), *row.shape), make))
        return self._predicted(replace(each, joint=joint), self._outcome, wanted.names)

    def _mix(self, log_weights: Array, components: Distribution) -> Mixture:
        return Mixture(log_weights, components)

    def _wanted(self, amount: Column, by: Data) -> Wanted:
        """A row for each label of ``by`` or, without it, for each fitted group."""
        known = self._labels()
        if by is None:
            every = np.arange(len(known))
            return Wanted(known, every, every, self._for_each_group(amount) + np.zeros(len(known)))
        label_types = (str, bytes, tuple) if isinstance(known[0], tuple) else (str, bytes)
        one = isinstance(by, label_types) or not np.iterable(by)
        column = group_labels([by] * len(amount) if one else by)
        sheet = line_up({"by": column, "amount": per_row(amount, column, None)})
        levels, row, amounts = column.levels or (), column.values, sheet.columns["amount"].values
        union(known, levels, "by")  # refuses another spelling or type of a fitted label
        at = positions(levels, known)
        at = np.where(at < 0, len(known), at)
        if one and not np.ndim(amount.source):  # type: ignore[arg-type]
            return Wanted(None, at, row.reshape(()), amounts.reshape(()))
        return Wanted(tuple(levels[i] for i in row), at, row, amounts)
