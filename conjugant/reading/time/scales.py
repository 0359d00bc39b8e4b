"""Ways to count time: each turns the times of a series into numbers, and numbers into labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array

DAY = 86_400_000_000
WEEKDAYS = ("Mon Tue Wed Thu Fri", ())


@dataclass(frozen=True)
class Scale:
    """What one tick is.

    Attributes
    ----------
    unit
        "row" for a series with no times, and "index" for one with pandas' default index;
        "number", "period", "month" or "business" (day); or, in microseconds, "duration", "wall"
        (by the local clock) or "instant" (by UTC).
    detail
        A period's frequency; a month's day, or its "first" or "last" weekday; or the week and the
        holidays of business days.
    time_of_day
        In microseconds, for months and business days.
    zone, epoch
        The name of the time zone, and a timestamp in it.
    """

    unit: str
    detail: Any = None
    time_of_day: int = 0
    zone: str = ""
    epoch: Any = field(default=None, compare=False)

    @property
    def dated(self) -> bool:
        return self.unit not in ("row", "index")

    def __str__(self) -> str:
        kinds = {"number": "numbers", "duration": "durations", "period": f"periods ({self.detail})"}
        return kinds.get(self.unit, f"dates in {self.zone or 'no time zone'}")

    def labels(self, ticks: Array) -> Any:
        """The times of ``ticks``, as a pandas index."""
        if self.unit == "period":
            return pd.PeriodIndex.from_ordinals(ticks, freq=self.detail)
        if self.unit == "duration":
            return pd.TimedeltaIndex(ticks.astype("m8[us]"))
        if self.unit in ("row", "index", "number"):
            return pd.Index(ticks)
        dates = pd.DatetimeIndex(self._wall(ticks).astype("M8[us]"))
        if not self.zone:
            return dates
        if self.unit == "instant":
            return dates.tz_localize("UTC").tz_convert(self.epoch.tz)
        earlier = np.ones(len(dates), dtype=bool)
        return dates.tz_localize(self.epoch.tz, ambiguous=earlier, nonexistent="shift_forward")

    def show(self, tick: Any) -> str:
        """One time, for a message."""
        return str(self.labels(np.array([tick]))[0]).removesuffix(" 00:00:00")

    def ticks(self, wall: Array) -> Array | None:
        """The months or business days of local times, or None unless each falls on one."""
        days = (wall // DAY).astype("M8[D]")
        if self.unit == "month":
            ticks = days.astype("M8[M]").astype(np.int64)
        else:
            ticks = np.busday_count(self._business_days(0), days, *self.detail)
        return ticks if np.array_equal(self._wall(ticks), wall) else None

    def _business_days(self, ticks: Array) -> Array:
        return np.busday_offset("1970-01-01", ticks, "forward", *self.detail)

    def _wall(self, ticks: Array) -> Array:
        if self.unit == "business":
            days = self._business_days(ticks)
        elif self.unit == "month":
            first, following = (t.astype("M8[M]").astype("M8[D]") for t in (ticks, ticks + 1))
            last = following - np.timedelta64(1, "D")
            if self.detail == "first":
                days = np.busday_offset(first, 0, "forward")
            elif self.detail == "last":
                days = np.busday_offset(last, 0, "backward")
            else:
                days = np.minimum(first + np.timedelta64(self.detail - 1, "D"), last)
        else:
            return ticks
        return days.astype(np.int64) * DAY + self.time_of_day


def scales_of(times: Any, freq: Any, name: str) -> list[tuple[Scale, Array, Any]]:
    """Each scale that sorted times fit, the likeliest first, with their ticks on it.

    The third entry is the step that ``freq`` declares, or 0.
    """
    if isinstance(times, np.ndarray):
        if freq is not None and not (isinstance(freq, int | float | np.number) and 0 < freq < 1e18):
            raise refuse("freq", (), freq, f"be a positive number, since {name} holds numbers")
        step = 0 if freq is None else int(freq) if freq == int(freq) else float(freq)
        return [(Scale("number"), times, step)]
    if isinstance(times, pd.PeriodIndex):
        if freq is not None:
            raise refuse("freq", (), freq, "be left out, since periods have their own")
        return [(Scale("period", times.freqstr), times.asi8, times.freq.n)]
    unit, detail, step = ("", None, 0) if freq is None else _declared(freq)
    if isinstance(times, pd.TimedeltaIndex):
        found = [(Scale("duration"), times.as_unit("us").asi8)]
        unit = "duration" if unit in ("wall", "instant") else unit
    else:
        hinted: Any = _meaning(times.freq) if freq is None else (unit, detail)
        found = list(_calendars(times, hinted[1] if hinted[0] == "business" else WEEKDAYS))
        found.sort(key=lambda pair: (pair[0].unit, pair[0].detail) != hinted[:2])
        unit = "wall" if unit == "instant" and times.tz is None else unit
    if freq is not None:
        found = [(s, t) for s, t in found if s.unit == unit and detail in (None, s.detail)]
    if not found:
        raise DataError(f"{name} has times that do not fall on freq={freq!r}: leave freq out.")
    return [(scale, ticks, step) for scale, ticks in found]


def _calendars(dates: Any, business: tuple[Any, ...]) -> Iterator[tuple[Scale, Array]]:
    wall = (dates if dates.tz is None else dates.tz_localize(None)).as_unit("us").asi8
    base = Scale("wall")
    if dates.tz is not None:
        base = Scale("wall", zone=str(dates.tz), epoch=pd.Timestamp(0, tz=dates.tz))
    first = dates[0]
    days: list[Any] = [*range(31, first.day - 1, -1)] if first.is_month_end else [first.day]
    days += ["first"] * (first.day <= 3) + ["last"] * (first.day >= 26)
    rising = dates.tz is None or (wall[1:] > wall[:-1]).all()  # else the clocks went back

    def fitting(unit: str, details: Any) -> Iterator[tuple[Scale, Array]]:
        for detail in details:
            scale = replace(base, unit=unit, detail=detail, time_of_day=int(wall[0] % DAY))
            hopeless = len(wall) > 16 and scale.ticks(wall[:16]) is None
            if not hopeless and (ticks := scale.ticks(wall)) is not None:
                yield scale, ticks

    if rising:
        yield from fitting("month", days)
        yield base, wall
    if dates.tz is not None:
        yield replace(base, unit="instant"), dates.as_unit("us").asi8
    if rising:
        yield from fitting("business", dict.fromkeys([business, WEEKDAYS]))


def _declared(freq: Any) -> tuple[str, Any, int]:
    try:
        meaning = _meaning(pd.tseries.frequencies.to_offset(freq))
    except (TypeError, ValueError):
        meaning = "", None, 0
    if not meaning[2]:
        raise refuse("freq", (), freq, "be a pandas frequency such as 'h', 'D', 'B', 'W' or 'MS'")
    return meaning


def _meaning(offset: Any) -> tuple[str, Any, int]:
    """The unit, detail and step of a pandas offset."""
    kind, n = type(offset).__name__, abs(getattr(offset, "n", 0))
    months = {"Month": 1, "Quarter": 3, "HalfYear": 6, "Year": 12}
    span = kind.removeprefix("Business").removeprefix("B").removesuffix("End").removesuffix("Begin")
    if span in months:
        return "month", None, n * months[span]
    if kind in ("Day", "Week"):
        return "wall", None, n * DAY * (7 if kind == "Week" else 1)
    if kind == "BusinessDay":
        return "business", WEEKDAYS, n
    if kind == "CustomBusinessDay":
        week = "".join(map(str, offset.calendar.weekmask.astype(int)))
        return "business", (week, tuple(map(str, offset.calendar.holidays))), n
    if isinstance(offset, pd.offsets.Tick):
        return "instant", None, abs(offset.nanos) // 1000
    return "", None, 0
