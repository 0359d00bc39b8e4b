"""The columns of an autoregression: lags, a trend, seasons and exogenous inputs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array
from conjugant.reading.columns import is_unit, unit_weights
from conjugant.reading.time.clock import Clock
from conjugant.reading.time.seasons import season_names
from conjugant.reading.time.series import Series
from conjugant.reading.weighting import BOTH_OR_NEITHER


@dataclass(frozen=True, eq=False)
class Points:
    """The rows of a series that have a value.

    Attributes
    ----------
    positions
        Each one's number of steps from the start of the series: None for 0, 1, 2, ...
    """

    values: Array
    exog: Array
    weights: Array
    positions: Array | None
    precisions: Array | None = None

    @classmethod
    def of(cls, series: Series, positions: Array | None) -> Self:
        values = np.zeros(0) if series.values is None else series.values
        if series.gaps is None:
            n = len(values)
            return cls(values, series.exog[:n], series.weights[:n], positions, series.precisions)
        kept = np.flatnonzero(~series.gaps)
        weights = unit_weights(len(kept)) if is_unit(series.weights) else series.weights[kept]
        positions = kept if positions is None else positions[kept]
        precisions = None if series.precisions is None else series.precisions[kept]
        return cls(values[kept], series.exog[kept], weights, positions, precisions)

    def __len__(self) -> int:
        return len(self.values)

    def at(self, start: int = 0, stop: int | None = None) -> Array:
        """The positions of some rows."""
        stop = len(self) if stop is None else stop
        return np.arange(start, stop) if self.positions is None else self.positions[start:stop]

    def first(self, n: int) -> Self:
        return self._copy(0, min(n, len(self)))

    def last(self, n: int) -> Self:
        return self._copy(max(len(self) - n, 0), len(self))

    def _copy(self, start: int, stop: int) -> Self:
        y, X, w = (np.array(a[start:stop], float) for a in (self.values, self.exog, self.weights))
        precisions = None if self.precisions is None else np.array(self.precisions[start:stop])
        return type(self)(y, X, w, self.at(start, stop).copy(), precisions)

    def moved(self, factor: int, shift: int, columns: Array | slice) -> Self:
        """The same rows at the positions factor · position + shift, with ``columns`` of exog."""
        return replace(self, exog=self.exog[:, columns], positions=factor * self.at() + shift)

    def then(self, other: Self) -> Self:
        mine, theirs = ((p.values, p.exog, p.weights, p.at()) for p in (self, other))
        y, X, w, at = map(np.concatenate, zip(mine, theirs, strict=True))
        given = [p.precisions for p in (self, other) if p.precisions is not None]
        if given and sum(map(len, given)) < len(y):
            raise DataError(BOTH_OR_NEITHER)
        return type(self)(y, X, w, at, np.concatenate(given) if given else None)

    def last_precisions(self, n: int) -> Array | None:
        """Those of the last n rows, if the rows have any."""
        return None if self.precisions is None else self.precisions[len(self) - n :]


@dataclass(frozen=True)
class Regressors:
    """The layout [lags, trend, a column for each of ``seasons``, exog, y] of a row."""

    lags: tuple[int, ...]
    trend: bool
    seasons: int

    @property
    def reach(self) -> int:
        """The longest lag."""
        return self.lags[-1] if self.lags else 0

    @property
    def first_season(self) -> int:
        """The column of the first season, which an intercept takes the place of."""
        return len(self.lags) + self.trend

    def width(self, intercept: bool) -> int:
        """The number of columns of X before exog."""
        return self.first_season + max(self.seasons - intercept, 0)

    def names(self, intercept: bool, clock: Clock) -> list[str]:
        seasons = list(season_names(clock, self.seasons)[intercept:])
        return [f"lag {lag}" for lag in self.lags] + (["trend"] if self.trend else []) + seasons

    def known(self, positions: Array, exog: Array, intercept: bool) -> list[Array]:
        """The columns that do not depend on the series. The trend is 1 at the first row."""
        parts = [positions[:, None] + 1.0] if self.trend else []
        if self.seasons:
            require_room(len(positions) * self.seasons, "The seasons", "Fit in batches")
            parts.append((positions % self.seasons)[:, None] == np.arange(intercept, self.seasons))
        return [*parts, exog] if exog.shape[1] else parts

    def windows(self, points: Points, intercept: bool) -> tuple[list[Array], Array, Array | None]:
        """Blocks of columns, as views where they can be; weights; and the rows that are complete.

        A row is complete if each of its lags has a value. None means that all are.
        """
        y, d, n, complete = points.values, self.reach, len(points), None
        start = min(d, n)
        if d == len(self.lags):
            lags = [
                as_strided(y[max(start - 1, 0) :], (n - start, d), (y.strides[0], -y.strides[0]))
            ]
            if points.positions is not None:
                complete = points.at(start) - points.at(0, n - start) == d
        elif points.positions is None:
            lags = [y[max(start - lag, 0) :][: n - start, None] for lag in self.lags]
        else:
            require_room(n * len(self.lags), "The chosen lags", "Fit in batches")
            start, lags, complete = 0, [], np.ones(n, dtype=bool)
            for lag in self.lags:
                source = np.searchsorted(points.positions, points.positions - lag)
                complete &= points.positions[source] == points.positions - lag
                lags.append(y[source, None])
        positions = points.at(start) if self.trend or self.seasons else np.arange(0)
        known = self.known(positions, points.exog[start:], intercept)
        return [*lags, *known, y[start:, None]], points.weights[start:], complete
