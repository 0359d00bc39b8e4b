"""The posterior of an autoregression: that of a regression of each value on its lags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from conjugant.inference.forecast import Forecast
from conjugant.inference.linear import DesignPosterior
from conjugant.inference.posterior import observed
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.scan import scan
from conjugant.models.autoregression import AutoRegression, Series
from conjugant.models.errors import DataError
from conjugant.models.reading.arrays import require_room, whole
from conjugant.models.types import Array, Seed


@dataclass(frozen=True, eq=False)
class Stretch:
    """The moments of a stretch of a series, with the ends that join it to its neighbours.

    Attributes
    ----------
    head, head_weights, tail
        The first and the last ``order`` values, or all of them if there are fewer.
    """

    moments: Moments
    head: Array
    head_weights: Array
    tail: Array

    @classmethod
    def of(cls, series: Series, order: int) -> Self:
        values = observed(series.values, series.weights, "series")
        design = AutoRegression(order).design(series)
        moments = scan(
            [design.X, observed(design.y, design.weights, "series")[:, None]], design.weights
        )
        ends = values[:order], series.weights[:order], values[max(len(values) - order, 0) :]
        return cls(moments, *(np.array(end, dtype=float) for end in ends))

    def merge(self, other: Self) -> Self:
        """The stretch that ``other`` continues, with the windows that span the join."""
        d = len(self.moments.mean) - 1
        weights = np.append(np.zeros(len(self.tail)), other.head_weights)
        join = self.of(Series(np.append(self.tail, other.head), weights), d)
        tail = np.append(self.tail, other.tail)
        return type(self)(
            self.moments.merge(join.moments).merge(other.moments),
            np.append(self.head, other.head)[:d],
            np.append(self.head_weights, other.head_weights)[:d],
            tail[max(len(tail) - d, 0) :],
        )


@dataclass(frozen=True, eq=False, repr=False)
class AutoRegressionPosterior(DesignPosterior):
    """``update``, ``merge`` and ``score`` take their argument to continue the series."""

    model: AutoRegression
    stats: Stretch

    @classmethod
    def statistics(cls, model: AutoRegression, rows: Series) -> Stretch:
        return Stretch.of(rows, model.order)

    def forecast(self, steps: int = 1, *, draws: int = 10_000, seed: Seed = 0) -> Forecast:
        """The next ``steps`` values, with the uncertainty of the parameters.

        The first is exact. The others come from ``draws`` paths, each with its own exact draw of
        the parameters. ``sample`` gives whole paths.
        """
        steps, draws = whole(steps, "steps", 1), whole(draws, "draws", 2)
        require_room(draws * (steps + self.model.order), "The simulated paths", "Lower draws=")
        family, past = self.family, self.stats.tail[::-1]
        if len(past) < self.model.order or np.isnan(past).any():
            raise DataError(
                f"A forecast starts from the last {self.model.order} values, and some are "
                "missing: end the series before the gap, or add values with update()."
            )
        return Forecast(
            self.predictive(past[None]), family, self.intercept, past, steps, draws, seed
        )

    predict = forecast

    @property
    def moments(self) -> Moments:
        return self.stats.moments

    @property
    def columns(self) -> Sequence[Any]:
        return [f"lag {lag}" for lag in range(1, self.model.order + 1)]
