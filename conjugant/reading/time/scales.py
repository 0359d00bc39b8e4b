"""Ways to count time. pandas does the counting wherever the steps follow a calendar."""

import re
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import lru_cache
from numbers import Real
from typing import Self

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data

DAY = 86_400_000_000
#: The class and the keywords of a pandas offset, in a form that can be compared and saved.
Calendar = tuple[str, tuple[tuple[str, object], ...]]


@dataclass(frozen=True)
class Scale:
    """What a time means, and how to count from one time to another.

    Attributes
    ----------
    unit
        "row" for a series with no times, and "index" for one with pandas' default index;
        "number" or "period"; or, in microseconds, "duration", "instant" (by UTC), "wall" (by the
        local clock) or "calendar" (by the local clock, counting only a pandas offset's times).
    detail
        A period's frequency, or the offset of a calendar.
    zone, epoch
        The name of the time zone, and a timestamp in it.
    """

    unit: str
    detail: str | Calendar | None = None
    zone: str = ""
    epoch: "pd.Timestamp" = field(default=None, compare=False)

    @property
    def dated(self) -> bool:
        return self.unit not in ("row", "index")

    def __str__(self) -> str:
        kinds = {"number": "numbers", "duration": "durations", "period": f"periods ({self.detail})"}
        return kinds.get(self.unit, f"dates in {self.zone or 'no time zone'}")

    def in_zone(self, zone: tzinfo) -> Self:
        """Fixed offsets from UTC share one name, since one series changes them with the season."""
        name = str(zone) if zone.utcoffset(None) is None else "UTC"
        return replace(self, zone=name, epoch=pd.Timestamp(0, tz=zone))

    def labels(self, times: Array) -> "pd.Index":
        """Times as the user wrote them."""
        if self.unit == "period":
            return pd.PeriodIndex.from_ordinals(times, freq=self.detail)
        if self.unit in ("row", "index", "number", "duration"):
            return pd.Index(times.astype("m8[us]") if self.unit == "duration" else times)
        dates = pd.DatetimeIndex(times.astype("M8[us]"))
        if self.unit == "instant":
            return dates.tz_localize("UTC").tz_convert(self.epoch.tz)
        zone, earlier = self.epoch.tz if self.zone else None, np.ones(len(dates), dtype=bool)
        return dates.tz_localize(zone, ambiguous=earlier, nonexistent="shift_forward")

    def show(self, time: float) -> str:
        """One time, for a message."""
        return str(self.labels(np.array([time]))[0]).removesuffix(" 00:00:00")

    def ticks(self, times: Array) -> Array | None:
        """Rising times as counts from some origin, or None if one of them is off the scale."""
        if self.unit != "calendar":
            return times
        first, last = times[[0, -1]].astype("M8[us]")
        grid = pd.date_range(first, last, freq=_offset(self.detail), unit="us").asi8
        ticks = np.searchsorted(grid, times)
        return ticks if ticks[-1] < len(grid) and np.array_equal(grid[ticks], times) else None

    def after(self, time: float, ticks: float) -> float:
        """The time that is so many ticks later."""
        if self.unit != "calendar" or not ticks:
            return time + ticks
        later = pd.Timestamp(np.datetime64(int(time), "us")) + int(ticks) * _offset(self.detail)
        return int(later.as_unit("us").asm8.view(np.int64))


def calendar(freq: Data) -> Scale:
    """The scale that counts the times of a pandas offset, which may be given by its name."""
    offset = pd.tseries.frequencies.to_offset(freq)
    keywords = dict(offset.kwds)
    if (days := keywords.pop("calendar", None)) is not None:
        keywords["weekmask"] = "".join(map(str, days.weekmask.astype(int)))
        keywords["holidays"] = tuple(map(str, days.holidays))
    return Scale("calendar", (type(offset).__name__, tuple(sorted(keywords.items()))))


def monthly(day: int) -> Scale:
    """The same day of each month, or the last day of a shorter one."""
    return calendar({1: "MS", 31: "ME"}.get(day) or pd.DateOffset(months=1, day=day))


@lru_cache(maxsize=64)
def _offset(detail: Calendar) -> "pd.DateOffset":
    name, keywords = detail
    if name not in pd.offsets.__all__:
        raise refuse("freq", (), name, "be one of pandas' own offsets")
    return getattr(pd.offsets, name)(**dict(keywords))


def scales_of(
    times: "pd.Index", wall: "pd.Index", freq: Data, name: str
) -> list[tuple[Scale, Array, float]]:
    """Each scale that sorted times may be on, the times on it, and the declared step or 0.

    ``wall`` has the times by the local clock. The likeliest scale is first.
    """
    if isinstance(times, pd.PeriodIndex):
        if freq is not None:
            raise refuse("freq", (), freq, "be left out, since periods have their own")
        return [(Scale("period", times.freqstr), times.asi8, times.freq.n)]
    if times.dtype.kind in "if":
        if freq is not None and not (isinstance(freq, Real) and 0 < float(freq) < 1e18):
            raise refuse("freq", (), freq, f"be a positive number, since {name} holds numbers")
        size = float(freq or 0)
        return [(Scale("number"), times.to_numpy(), int(size) if size.is_integer() else size)]
    if times.unit == "ns" and (times.asi8 % 1000).any():
        raise DataError(f"{name} has fractions of a microsecond: round it, or give it as numbers.")
    utc, local = times.as_unit("us").asi8, wall.as_unit("us").asi8
    scales, step = ([], 0) if freq is None else _meaning(freq, wall[0])
    if isinstance(times, pd.TimedeltaIndex):
        return [] if any(s.detail for s in scales) else [(Scale("duration"), utc, step)]
    if freq is None:
        # Unlike pandas.infer_freq, trying each calendar allows for gaps and for short batches.
        own = _meaning(times.freq, wall[0])[0] if times.freq else []
        week = pd.offsets.WeekOfMonth(
            week=min((wall[0].day - 1) // 7, 3), weekday=wall[0].weekday()
        )
        others = map(calendar, ("B", "SMS", "SME", week, "bh"))
        scales = [*own, *_months(wall[0]), Scale("wall"), Scale("instant"), *others]
    if times.tz is None:
        scales = [Scale("wall") if s.unit == "instant" else s for s in scales]
    else:
        rising = (np.diff(local) > 0).all()  # unless the clocks went back
        scales = [s.in_zone(times.tz) for s in scales if rising or s.unit == "instant"]
    return [
        (scale, utc if scale.unit == "instant" else local, step)
        for scale in dict.fromkeys(scales)
        # The first few times rule out most calendars, before pandas lists all their days.
        if not scale.detail or all(map(_offset(scale.detail).is_on_offset, wall[:16]))
        if scale.ticks(local[:16]) is not None
    ]


def _months(first: "pd.Timestamp") -> list[Scale]:
    days = range(31, first.day - 1, -1) if first.is_month_end else [first.day]
    return [*map(monthly, days), calendar("BMS"), calendar("BME")]


def _meaning(freq: Data, first: "pd.Timestamp") -> tuple[list[Scale], int]:
    """The scales that a pandas frequency allows, and its step on them.

    Weeks, months, quarters and years may start on any day, so "W" is not only for Sundays.
    """
    try:
        offset = pd.tseries.frequencies.to_offset(freq)
    except (TypeError, ValueError):
        offset = None
    if offset is None or not offset.n:
        raise refuse("freq", (), freq, "be a pandas frequency such as 'h', 'D', 'B', 'W' or 'MS'")
    kind, n = type(offset).__name__, abs(offset.n)
    if kind in ("Day", "Week"):
        return [Scale("wall")], n * DAY * (7 if kind == "Week" else 1)
    if isinstance(offset, pd.offsets.Tick):
        return [Scale("instant")], abs(offset.nanos) // 1000
    match = re.fullmatch("(B?)(?:usiness)?(Month|Quarter|HalfYear|Year)(Begin|End)", kind)
    if match and isinstance(first, pd.Timestamp):
        own = calendar(match[1] + ("MS" if match[3] == "Begin" else "ME"))
        months = {"Month": 1, "Quarter": 3, "HalfYear": 6, "Year": 12}[match[2]]
        return [own, *_months(first)], n * months
    return [calendar(offset)], n
