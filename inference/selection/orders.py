"""The posterior probability of each order of an autoregression.

Every order is fitted to the same n values, those that have all ``max_order`` lags, under the
g-prior. Its evidence then follows from its number of columns and its R², as ``evidence.py`` shows.
With the lags as its last columns, one triangular factor holds the residual of every order.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from conjugant.core.arguments import listing, refuse, whole
from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data, Seed
from conjugant.inference.conjugate.rank import undetermined
from conjugant.inference.exact import exact
from conjugant.inference.posteriors.autoregression.forecast import Forecast
from conjugant.inference.posteriors.autoregression.posterior import (
    NOISELESS,
    AutoRegressionPosterior,
)
from conjugant.inference.selection.evidence import Evidence
from conjugant.inference.selection.forecasts import averaged
from conjugant.inference.statistics.stretch import Reading, of_columns
from conjugant.models.autoregression import AutoRegression
from conjugant.models.scaled_priors import GPrior

#: Orders less probable than this are left out of a forecast.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class OrderSelection:
    """The result of :func:`select_order`.

    Attributes
    ----------
    largest
        The fit of the greatest order, whose statistics hold those of all the others.
    orders, log_bayes_factors
        Each order, and its log evidence less the greatest. An order whose lags are collinear
        has -inf.
    """

    largest: AutoRegressionPosterior
    orders: Array
    log_bayes_factors: Array

    @property
    def best(self) -> int:
        """The most probable order."""
        return int(self.orders[np.argmax(self.log_bayes_factors)])

    @property
    def probabilities(self) -> "pd.Series":
        """Each order's posterior probability, from equal prior probabilities."""
        return pd.Series(self._shares, pd.Index(self.orders, name="order"), name="probability")

    @cached_property
    def _shares(self) -> Array:
        return special.softmax(self.log_bayes_factors)

    def __repr__(self) -> str:
        return (
            f"<Orders {self.orders[0]} to {self.orders[-1]} given {self.largest.n:,.12g} "
            f"observations: {self.best} is the most probable, at {self._shares.max():.3g}>"
        )

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self) -> "pd.DataFrame":
        """Each order's ``probability``, and its ``log_bayes_factor`` against the best."""
        return self.probabilities.to_frame().assign(log_bayes_factor=self.log_bayes_factors)

    def posterior(self, order: int | None = None) -> AutoRegressionPosterior:
        """The posterior of one order, by default the best, on the common sample."""
        order = self.best if order is None else whole(order, "order")
        if order not in self.orders:
            raise refuse("order", (), order, f"be from {self.orders[0]} to {self.orders[-1]}")
        stats = self.largest.stats
        model = replace(self.largest.model, order=order)
        columns = np.r_[:order, self.orders[-1] : len(stats.moments.mean)]
        ends = stats.best.head.first(order), stats.best.tail.last(order)
        reading = Reading(stats.clock, of_columns(stats.moments, columns), *ends)
        stats = replace(stats, regressors=model.regressors, readings=(reading,))
        return AutoRegressionPosterior(model, stats)

    def forecast(
        self,
        steps: int | None = None,
        exog: Data = None,
        *,
        precisions: Data = None,
        draws: int = 10_000,
        seed: Seed = 0,
    ) -> Forecast:
        """The forecasts of the orders, averaged by their probabilities.

        The arguments are those of a posterior's ``forecast``. The first step is exact.
        """
        kept = self._shares > NEGLIGIBLE
        posteriors = map(self.posterior, self.orders[kept])
        parts = [
            post.forecast(steps, exog, precisions=precisions, draws=draws, seed=seed)
            for post in posteriors
        ]
        return averaged(parts, self._shares[kept] / self._shares[kept].sum())


def select_order(
    series: Data,
    max_order: int,
    exog: Data = None,
    *,
    intercept: bool = True,
    trend: bool = False,
    period: int | None = None,
    g: float | None = None,
    **options: Data,
) -> OrderSelection:
    """Weigh the orders of an autoregression, from 0 to ``max_order``, by their evidence.

    The answer does not depend on the units of the series.

    Parameters
    ----------
    series, exog, **options
        The data, as for :class:`AutoRegression`: ``time=``, ``freq=`` and so on.
    intercept, trend, period
        The terms that every order has. With none of them, the orders start at 1.
    g
        That of :class:`GPrior`. By default it is integrated out, and a number fixes it.

    Examples
    --------
    >>> import conjugant as cj
    >>> cj.select_order(cj.datasets.sunspots(), 15).best
    9
    """
    max_order = whole(max_order, "max_order", 1)
    prior = GPrior(g)
    model = AutoRegression(max_order, intercept, trend=trend, period=period, prior=prior)
    largest = exact(model, series, exog, **options)
    n, m = largest.n, len(largest.moments.mean) - 1
    if n <= m + intercept + 1:
        raise ImproperPosteriorError(
            f"Only {n:g} values have all {max_order} lags, too few for {m + intercept} weights: "
            "lower max_order."
        )
    T = of_columns(largest.moments, np.r_[max_order:m, :max_order, m]).factor(intercept)
    fixed = m - max_order + intercept
    orders = np.arange(0 if fixed else 1, max_order + 1)
    usable = _determined(T, fixed + orders)
    target = T[int(intercept) :, -1]
    if not usable or not np.abs(target).max() > 0:
        raise ImproperPosteriorError(
            f"No order can be weighed: the series is constant, or the columns "
            f"{listing(largest.coefficients)} are collinear without their later lags."
        )
    left = np.cumsum((target[::-1] / np.abs(target).max()) ** 2)[::-1]
    k = m - max_order + orders[:usable]
    unexplained = np.maximum(left[k] / left[0], (NOISELESS / 10) ** 2)
    evidence = np.full(len(orders), -np.inf)
    evidence[:usable] = Evidence(prior, n, n - intercept).log_bayes_factor(k, unexplained)
    return OrderSelection(largest, orders, evidence - evidence.max())


def _determined(T: Array, sizes: Array) -> int:
    """How many of the rising ``sizes`` give a leading block of T that has full rank."""
    if not undetermined(T[:-1, :-1]).size:
        return len(sizes)
    return next(i for i, p in enumerate(sizes) if undetermined(T[:p, :p]).size)
