"""What the posteriors that take ``by=`` share: one independent posterior for each group."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from conjugant.core.arguments import listing, refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data, Levels
from conjugant.inference.distributions.tables import index_over
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.groups.best import compete
from conjugant.inference.groups.contrast import Lift, difference
from conjugant.inference.posterior import F, Posterior
from conjugant.inference.statistics import GroupedStatistics
from conjugant.reading.arrays import floats
from conjugant.reading.columns import Column
from conjugant.reading.frames import require_aligned


def one_number(value: Data, name: str) -> float:
    number = floats(value, name)
    if number.ndim or np.isnan(number):
        raise refuse(name, (), value, "be one number")
    return float(number)


@dataclass(frozen=True, eq=False, repr=False)
class GroupedPosterior(Posterior[F]):
    """With groups, every site has a first axis named ``group``.

    The comparisons concern the first site: a coin's ``theta``, or a Normal's ``mu``.
    """

    stats: GroupedStatistics

    @property
    def groups(self) -> Levels | None:
        """The labels of ``by=``, or None."""
        return self.stats.groups

    @property
    def sizes(self) -> Array:
        """The number of observations, of shape () or (groups,)."""
        return np.array(self.stats.n)[()]

    def of_groups(self, chosen: Array) -> Self:
        """The posterior of the groups at the positions ``chosen``."""
        return replace(self, stats=self.stats.of_groups(chosen))

    @property
    def _group_axis(self) -> dict[str, Sequence[Hashable]]:
        return {} if self.groups is None else {"group": self.groups}

    def where(self, marked: Array) -> str:
        """For a message, the first group that is ``marked``."""
        return "" if self.groups is None else f" in group {self.groups[int(np.argmax(marked))]!r}"

    def _for_each_group(self, column: Column) -> Array:
        """An argument of ``predict``: one number, or one for each group."""
        if (absent := column.absent()) is not None:
            column.refuse_first(absent, "not be missing")
        values = np.asarray(column.values, dtype=float)
        if not np.asarray(column.source).ndim:
            return values[0]
        if self.groups is not None and len(values) not in (1, len(self.groups)):
            raise DataError(
                f"{column.name} has {len(values)} values: it must have one, or one for each of "
                f"the {len(self.groups)} groups."
            )
        require_aligned(column.source, self.groups, column.name)
        return values

    def parameter(self) -> Distribution:
        """The marginal of the parameter that is compared: one number for each group."""
        return self.marginal(next(iter(self.axes)))

    def _by_group(self, values: Array) -> "float | pd.Series":
        """A Series over the groups or, without groups, the one value."""
        return np.float64(values) if self.groups is None else pd.Series(values, self._index())

    def best(self, *, minimize: bool = False) -> "pd.DataFrame":
        """For each group, the probability that it is the best, and the cost of choosing it.

        Parameters
        ----------
        minimize
            Whether the least value is the best, as for a rate of failure.

        Returns
        -------
        pandas.DataFrame
            ``p_best`` is P(θᵢ = max θ), and ``expected_loss`` is E[max θ − θᵢ], by quadrature.

        Examples
        --------
        >>> import conjugant as cj
        >>> cj.exact(cj.Coin(), [83, 309], trials=[1124, 3746], by=["A", "B"]).best().round(6)
                p_best  expected_loss
        group
        A      0.18321       0.009059
        B      0.81679       0.000949
        """
        index = self._index()
        self.require_density()
        p_best, loss = self._compete(minimize)
        return pd.DataFrame({"p_best": p_best, "expected_loss": loss}, index)

    def _compete(self, minimize: bool) -> tuple[Array, Array]:
        return compete(self.parameter(), minimize)

    def difference(self, group: Hashable, baseline: Hashable) -> Distribution:
        """The posterior of θ[group] − θ[baseline]. Its ``sf(0)`` is P(``group`` is greater)."""
        return self._compared(self._difference(group, baseline), "difference", group, baseline)

    def _difference(self, group: Hashable, baseline: Hashable) -> Distribution:
        return difference(*self._pair(group, baseline))

    def lift(self, group: Hashable, baseline: Hashable) -> Distribution:
        """The posterior of θ[group] / θ[baseline] − 1, so that 0.05 is a gain of 5%."""
        return self._compared(self._lift(group, baseline), "lift", group, baseline)

    def _lift(self, group: Hashable, baseline: Hashable) -> Distribution:
        return Lift(*self._pair(group, baseline))

    def probability(self, *, above: float = -np.inf, below: float = np.inf) -> "float | pd.Series":
        """P(``above`` < θ < ``below``), accurate far in a tail. With groups, a Series."""
        low, high = one_number(above, "above"), one_number(below, "below")
        if low > high:
            raise DataError(f"above is {low} and below is {high}: above must be the lesser.")
        theta = self.parameter()
        upper, lower = theta.sf(low), theta.cdf(high)
        return self._by_group(
            np.where(upper < lower, upper - theta.sf(high), lower - theta.cdf(low))
        )

    def log_bayes_factor(self, null: Data) -> "float | pd.Series":
        """The log of :meth:`bayes_factor`."""
        self.require_proper_prior()
        if np.isinf(value := one_number(null, "null")):
            raise refuse("null", (), null, "be finite")
        return self._by_group(self._log_bayes_factor(value))

    def _log_bayes_factor(self, null: float) -> Array:
        """Savage and Dickey's ratio: the prior's density over the posterior's, at ``null``."""
        prior, theta = self.prior_marginals()[next(iter(self.axes))], self.parameter()
        if not theta.support[0] < null < theta.support[1]:
            raise refuse(
                "null", (), null, "lie strictly between {:g} and {:g}".format(*theta.support)
            )
        return prior.log_prob(null) - theta.log_prob(null)

    @quietly
    def bayes_factor(self, null: Data) -> "float | pd.Series":
        """p(data) / p(data | θ = ``null``): above 1, the data speak against that point value.

        It needs a proper prior. With groups, it is a Series.
        """
        return np.exp(self.log_bayes_factor(null))

    def _compared(
        self, result: Distribution, kind: str, first: Hashable, second: Hashable
    ) -> Distribution:
        """A "difference" or a "lift", named as one. A die's has an entry for each group."""
        site = next(site for site, axes in self.axes.items() if axes)
        a, b = f"{site}[{first}]", f"{site}[{second}]"
        name = f"{a} − {b}" if kind == "difference" else f"{a} / {b} − 1"
        return result._named(name, self._group_axis if result.shape else None, kind)

    def _labels(self) -> Levels:
        if not self.groups:
            raise DataError("This posterior has no groups to compare: fit it with by=labels.")
        return self.groups

    def _index(self) -> "pd.Index":
        return index_over([("group", self._labels())])

    def _positions(self, group: Hashable, baseline: Hashable) -> Array:
        labels = self._labels()
        for name, label in (("group", group), ("baseline", baseline)):
            if not isinstance(label, Hashable) or label not in labels:
                raise refuse(name, (), label, f"be one of {listing(labels)}")
        if group == baseline:
            raise DataError(f"group and baseline are both {group!r}: name two different groups.")
        return np.array([labels.index(group), labels.index(baseline)])

    def _pair(self, group: Hashable, baseline: Hashable) -> tuple[Distribution, Distribution]:
        pair = self.of_groups(self._positions(group, baseline))
        pair.require_density()
        return pair.parameter().entry(0), pair.parameter().entry(1)
