"""The names of a series' seasons: the calendar's where it has them, or else their numbers."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from conjugant.core.lazy import pd
from conjugant.reading.time.clock import Clock

#: A name must come round again after each of these numbers of periods.
CYCLES = np.array([0, 1, 2, 7, 20])
#: No calendar names more seasons than a week has quarters of an hour.
MOST_NAMED = 7 * 24 * 4


@lru_cache(maxsize=64)
def season_names(clock: Clock, period: int) -> tuple[str, ...]:
    """A name for each season, starting from that of the first row."""
    if 0 < period <= MOST_NAMED and _has_calendar(clock):
        positions = (period * CYCLES[:, None] + np.arange(period)).ravel()
        times = clock.scale.labels(np.array([clock.time_at(int(at)) for at in positions]))
        for names in _namings(times, clock.scale.unit == "instant"):
            first, *later = np.reshape(names, (len(CYCLES), period)).tolist()
            if len(set(first)) == period and all(cycle == first for cycle in later):
                return tuple(first)
    return tuple(f"season {s + 1}" for s in range(period))


def _has_calendar(clock: Clock) -> bool:
    """Whether the times are dates at a known step. Skipped holidays move the seasons on."""
    scale = clock.scale
    skips = isinstance(scale.detail, tuple) and dict(scale.detail[1]).get("holidays")
    return scale.unit in ("period", "instant", "wall", "calendar") and clock.step > 0 and not skips


def _namings(times: "pd.Index", by_utc: bool) -> Iterator["pd.Index"]:
    """Each time's quarter, month, weekday, time of day, and weekday with its time."""
    yield "Q" + times.quarter.astype(str)
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    yield times.month_name()
    yield times.day_name()
    # Steps of a fixed length keep their hour in UTC, but not on a clock with summer time.
    times, zone = (times.tz_convert("UTC"), " UTC") if by_utc else (times, "")
    hours = times.strftime("%H:%M") + zone
    yield hours
    yield times.day_name() + " " + hours
