"""The sufficient statistics of a stretch of a series, which join exactly with the next."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Levels
from conjugant.inference.statistics.lagged import lagged_moments
from conjugant.inference.statistics.moments import Moments, triangle
from conjugant.inference.statistics.named import column_order
from conjugant.reading.time.clock import Clock, likeliest
from conjugant.reading.time.lags import Points, Terms
from conjugant.reading.time.scales import Scale
from conjugant.reading.time.series import Series


def of_columns(moments: Moments, columns: Array) -> Moments:
    """The moments of some columns, in the order given."""
    return Moments(moments.n, moments.mean[columns], triangle(moments.root[:, columns]))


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

    def moved(self, terms: Terms, factor: int, shift: int, columns: Any = slice(None)) -> Self:
        """The reading whose positions are factor · position + shift, with ``columns`` of exog."""
        moments = self.moments
        if factor > 1 and terms.lags and moments is not None:
            # The values are now at least factor steps apart, so a row is complete only if every
            # lag is a multiple of that. Such rows were never formed.
            lost = math.gcd(*terms.lags) % factor == 0 and self.clock.count > 1
            moments = None if lost else Moments.empty(len(moments.mean))
        retimed = (terms.trend or terms.seasons) and (factor, shift) != (1, 0)
        if moments is not None and moments.n and (retimed or not isinstance(columns, slice)):
            moments = _moved(moments, terms, factor, shift, columns)
        head, tail = (end.moved(factor, shift, columns) for end in (self.head, self.tail))
        return type(self)(self.clock, moments, head, tail)

    def join(self, other: Self, terms: Terms) -> Self | None:
        """The reading of both stretches, in order of time, or None if they overlap."""
        early, late = (self, other) if self.clock.first < other.clock.first else (other, self)
        if early.clock.last >= late.clock.first:
            return None
        clock, mine, theirs = early.clock.then(late.clock)
        early = early.moved(terms, mine, 0)
        late = late.moved(terms, theirs, clock.length - theirs * late.clock.length)
        d, moments = terms.reach, None
        if early.moments is not None and late.moments is not None:
            uncounted = late.head.at() - late.head.at(0, min(1, len(late.head))) < d
            weights = np.append(np.zeros(len(early.tail)), late.head.weights * uncounted)
            seam = lagged_moments(replace(early.tail.then(late.head), weights=weights), terms)
            moments = early.moments.merge(seam).merge(late.moments)
        head, tail = early.head.then(late.head).first(d), early.tail.then(late.tail).last(d)
        return type(self)(clock, moments, head, tail)


def _moved(moments: Moments, terms: Terms, factor: int, shift: int, columns: Any) -> Moments:
    """A new start or step shifts and scales the trend, and permutes the seasons."""
    Z = np.vstack([moments.mean, moments.root])
    first, last = terms.first_season, terms.first_season + terms.seasons
    if terms.trend:
        Z[:, first - 1] *= factor
        Z[0, first - 1] += shift + 1 - factor
    if terms.seasons:
        target = (np.arange(terms.seasons) * factor + shift) % terms.seasons
        Z[:, first:last] = Z[:, first:last] @ (target[:, None] == np.arange(terms.seasons))
    Z[:, last:-1] = Z[:, last:-1][:, columns]
    return Moments(moments.n, Z[0], triangle(Z[1:]))


@dataclass(frozen=True, eq=False)
class Stretch:
    """A stretch of a series, read by each clock that its times fit.

    Weekdays alone may be business days, or days with a weekend missing, and only later rows can
    tell. So every reading is kept until some time rules it out.

    Attributes
    ----------
    width, names
        Those of the exogenous columns.
    """

    terms: Terms
    readings: tuple[Reading, ...]
    width: int = 0
    names: Levels | None = None

    @classmethod
    def of(cls, series: Series, terms: Terms) -> Self:
        readings, known = [], {}
        for clock, positions in series.timelines:
            if (key := None if positions is None else positions.tobytes()) not in known:
                points = Points.of(series, positions)
                ends = points.first(terms.reach), points.last(terms.reach)
                known[key] = lagged_moments(points, terms), *ends
            readings.append(Reading(clock, *known[key]))
        return cls(terms, tuple(readings), series.exog.shape[1], series.names)

    @cached_property
    def best(self) -> Reading:
        return self.readings[likeliest([reading.clock for reading in self.readings])]

    @property
    def clock(self) -> Clock:
        return self.best.clock

    @property
    def moments(self) -> Moments:
        if self.best.moments is None:
            raise DataError(
                "One batch has its times further apart than the step of the whole series, so its "
                "lags were misread: pass the step as freq= with each batch."
            )
        return self.best.moments

    def merge(self, other: Self) -> Self:
        """The stretch of both. Times give their order; without times, ``other`` comes second."""
        for empty, full in ((other, self), (self, other)):
            if not empty.clock.count and not empty.width:
                return full
        theirs = other.readings
        if (order := column_order(self, other)) is not None:
            theirs = tuple(reading.moved(self.terms, 1, 0, order) for reading in theirs)
        names = self.names or other.names
        if not (self.clock.count and other.clock.count):
            return replace(
                self, readings=self.readings if self.clock.count else theirs, names=names
            )
        pairs = self._pairs(replace(other, readings=theirs))
        joined = tuple(filter(None, (a.join(b, self.terms) for a, b in pairs)))
        if not joined:
            a, b = (
                f"{c.scale.show(c.first)} to {c.scale.show(c.last)}"
                for c in (self.clock, other.clock)
            )
            raise DataError(
                f"The batches overlap: one runs from {a} and the other from {b}. Give each time "
                "once, in batches that are each before or after all the others, or pass time=False "
                "to continue the series with the rows as they come."
            )
        return replace(self, readings=joined, names=names)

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
        pairs = [(r, theirs[r.clock.scale]) for r in self.readings if r.clock.scale in theirs]
        if not pairs:
            raise DataError(
                f"The times of one batch are {a.clock.scale} and those of the other are "
                f"{b.clock.scale}: give both the same kind of time, and the same freq=. Text "
                "with offsets from UTC needs its zone: convert it to dates in that zone first."
            )
        return pairs
