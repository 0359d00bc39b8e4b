"""The sufficient statistics of a stretch of a series, which join exactly with the next."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Levels, Numbers
from conjugant.inference.statistics.lagged import lagged_moments
from conjugant.inference.statistics.moments import Moments, triangle
from conjugant.inference.statistics.named import column_order
from conjugant.inference.statistics.signature import Signature
from conjugant.reading.time.clock import Clock, likeliest
from conjugant.reading.time.lags import Points, Regressors
from conjugant.reading.time.scales import Scale
from conjugant.reading.time.series import Series

_MISREAD = (
    "One batch has its times further apart than the step of the whole series, so its lags were "
    "misread: pass the step as freq= with each batch."
)


def of_columns(moments: Moments, columns: Array) -> Moments:
    """The moments of some columns, in the order given."""
    return replace(moments, mean=moments.mean[columns], root=triangle(moments.root[:, columns]))


@dataclass(frozen=True, eq=False)
class Reading:
    """A stretch as one clock reads it.

    Attributes
    ----------
    moments
        Of its complete rows. None if they were formed at a step that proved to be too long.
    head, tail
        As many of its first and last values as the longest lag, for the rows that span a join.
    """

    clock: Clock
    moments: Moments | None
    head: Points
    tail: Points

    def moved(
        self, regressors: Regressors, factor: int, shift: int, columns: Array | slice = slice(None)
    ) -> Self:
        """The reading whose positions are factor · position + shift, with ``columns`` of exog."""
        moments = self.moments
        if factor > 1 and regressors.lags and moments is not None:
            # The values are now at least factor steps apart, so a row is complete only if every
            # lag is a multiple of that. Such rows were never formed.
            lost = math.gcd(*regressors.lags) % factor == 0 and self.clock.count > 1
            moments = None if lost else Moments.empty(len(moments.mean))
        retimed = (regressors.trend or regressors.seasons) and (factor, shift) != (1, 0)
        if moments is not None and moments.n and (retimed or not isinstance(columns, slice)):
            moments = _moved(moments, regressors, factor, shift, columns)
        head, tail = (end.moved(factor, shift, columns) for end in (self.head, self.tail))
        return type(self)(self.clock, moments, head, tail)

    def join(self, other: Self, regressors: Regressors) -> Self | None:
        """The reading of both stretches, in order of time, or None if no grid holds both."""
        early, late = (self, other) if self.clock.first < other.clock.first else (other, self)
        if (joined := early.clock.then(late.clock)) is None:
            return None
        clock, mine, theirs = joined
        early = early.moved(regressors, mine, 0)
        late = late.moved(regressors, theirs, clock.length - theirs * late.clock.length)
        d, moments = regressors.reach, None
        if early.moments is not None and late.moments is not None:
            uncounted = late.head.at() - late.head.at(0, min(1, len(late.head))) < d
            weights = np.append(np.zeros(len(early.tail)), late.head.weights * uncounted)
            seam = lagged_moments(replace(early.tail.then(late.head), weights=weights), regressors)
            moments = early.moments.merge(seam).merge(late.moments)
        head, tail = early.head.then(late.head).first(d), early.tail.then(late.tail).last(d)
        return type(self)(clock, moments, head, tail)


def _moved(
    moments: Moments, regressors: Regressors, factor: int, shift: int, columns: Array | slice
) -> Moments:
    """A new start or step shifts and scales the trend, and permutes the seasons."""
    Z = np.vstack([moments.mean, moments.root])
    first, last = regressors.first_season, regressors.first_season + regressors.seasons
    if regressors.trend:
        Z[:, first - 1] *= factor
        Z[0, first - 1] += shift + 1 - factor
    if regressors.seasons:
        target = (np.arange(regressors.seasons) * factor + shift) % regressors.seasons
        Z[:, first:last] = Z[:, first:last] @ (target[:, None] == np.arange(regressors.seasons))
    Z[:, last:-1] = Z[:, last:-1][:, columns]
    return replace(moments, mean=Z[0], root=triangle(Z[1:]))


@dataclass(frozen=True, eq=False)
class Stretch:
    """A stretch of a series, read by each clock that its times fit.

    Weekdays alone may be business days, or days with a weekend missing, and only later rows can
    tell. So every reading is kept until some time rules it out.

    Attributes
    ----------
    width, names
        Those of the exogenous columns.
    time_name, indexed
        The name of the column or index that held the times, and whether it was the index. A
        forecast looks there for the times of its exogenous rows.
    """

    regressors: Regressors
    readings: tuple[Reading, ...]
    width: int = 0
    names: Levels | None = None
    time_name: Hashable = None
    indexed: bool = False

    @classmethod
    def of(cls, series: Series, regressors: Regressors) -> Self:
        readings, known = [], {}
        for clock, positions in series.timelines:
            if (key := None if positions is None else positions.tobytes()) not in known:
                points = Points.of(series, positions)
                ends = points.first(regressors.reach), points.last(regressors.reach)
                known[key] = lagged_moments(points, regressors), *ends
            readings.append(Reading(clock, *known[key]))
        columns = series.exog.shape[1], series.names, series.time_name, series.indexed
        return cls(regressors, tuple(readings), *columns)

    @cached_property
    def best(self) -> Reading:
        return self.readings[likeliest([reading.clock for reading in self.readings])]

    @property
    def clock(self) -> Clock:
        return self.best.clock

    @property
    def moments(self) -> Moments:
        if self.best.moments is None:
            raise DataError(_MISREAD)
        return self.best.moments

    @property
    def n(self) -> Numbers:
        return self.moments.n

    def blank(self) -> Self:
        """No rows, but the same ends, so that later values still find their lags."""
        readings = (replace(r, moments=r.moments and r.moments.blank()) for r in self.readings)
        return replace(self, readings=tuple(readings))

    def signature(self) -> Signature:
        return self.moments.signature()

    def require_step(self) -> None:
        """Refuse a step that is in doubt, or that a batch mistook."""
        self.clock.require_step(self.regressors.lags)
        if self.best.moments is None:
            raise DataError(_MISREAD)

    def merge(self, other: Self) -> Self:
        """The stretch of both. Times give their order; without times, ``other`` comes second."""
        for empty, full in ((other, self), (self, other)):
            if not empty.clock.count and not empty.width:
                return full
        theirs = other.readings
        if (order := column_order(self, other)) is not None:
            theirs = tuple(reading.moved(self.regressors, 1, 0, order) for reading in theirs)
        source = self if self.clock.scale.dated or not other.clock.count else other
        both = replace(source, names=self.names or other.names)
        if not (self.clock.count and other.clock.count):
            return replace(both, readings=self.readings if self.clock.count else theirs)
        pairs = self._pairs(replace(other, readings=theirs))
        # Local times repeat when the clocks go back, so overlap is judged by UTC where it can be.
        for a, b in sorted(pairs, key=lambda pair: pair[0].clock.scale.unit != "instant")[:1]:
            if max(a.clock.first, b.clock.first) <= min(a.clock.last, b.clock.last):
                raise DataError(
                    f"The batches overlap: one runs from {a.clock} and the other from {b.clock}. "
                    "Give each time once, in batches that are each before or after all the others, "
                    "or pass time=False to continue the series with the rows as they come."
                )
        if not (joined := tuple(filter(None, (x.join(y, self.regressors) for x, y in pairs)))):
            raise DataError(
                f"The times of one batch are {self.clock.scale} and those of the other are "
                f"{other.clock.scale}, and no one step fits both: give both the same kind of "
                "time, and the same freq=."
            )
        return replace(both, readings=joined)

    def _pairs(self, other: Self) -> list[tuple[Reading, Reading]]:
        """The readings of the two sides that share a scale."""
        a, b = self.best, other.best
        if (a.clock.scale.unit, b.clock.scale.unit) == ("index", "number"):
            return [(replace(a, clock=replace(a.clock, scale=Scale("number"))), b)]
        if not b.clock.scale.dated:
            return [(a, replace(b, clock=a.clock.beside(b.clock, after=True)))]
        if not a.clock.scale.dated:
            return [(replace(a, clock=b.clock.beside(a.clock, after=False)), b)]
        theirs = {reading.clock.scale: reading for reading in other.readings}
        return [(r, theirs[r.clock.scale]) for r in self.readings if r.clock.scale in theirs]
