"""Series in files of format 1, which counted months and business days from 1970."""

from collections.abc import Callable
from dataclasses import replace

from conjugant.core.lazy import pd
from conjugant.inference.statistics.stretch import Reading, Stretch
from conjugant.reading.time.clock import SEVERAL, Clock
from conjugant.reading.time.lags import Regressors
from conjugant.reading.time.scales import DAY, Scale, calendar, monthly


def stretch(saved: dict, decode: Callable[[object], object]) -> Stretch:
    """The statistics of a series, from their JSON and the function that decodes its parts."""

    def fields(record: dict, *leaving: str) -> dict:
        return {name: decode(value) for name, value in record.items() if name not in leaving}

    readings = []
    for reading in (entry["Reading"] for entry in saved["readings"]):
        old = reading["clock"]["Clock"]
        clock = _clock(fields(old["scale"]["Scale"]), fields(old, "scale", "closest"))
        readings.append(Reading(clock, **fields(reading, "clock")))
    regressors = Regressors(**fields(saved["terms"]["Terms"]))
    return Stretch(regressors, tuple(readings), **fields(saved, "terms", "readings"))


def _clock(old: dict, counts: dict) -> Clock:
    unit, detail, epoch = old["unit"], old["detail"], old["epoch"]
    clock = Clock(Scale(unit, detail), **counts)
    # That version accepted any step that a quarter of the neighbours kept, so it stands.
    if clock.length + 1 - clock.count >= SEVERAL and 4 * clock.adjacent >= clock.count - 1:
        clock = replace(clock, declared=clock.declared or clock.step)
    if unit == "month":
        named = {"first": "BMS", "last": "BME"}
        scale = calendar(named[detail]) if detail in named else monthly(detail)
        origin = pd.Timestamp(1970, 1, {"first": 1, "last": 30}.get(detail, detail))
    elif unit == "business":
        week, holidays = detail
        custom = pd.offsets.CustomBusinessDay(weekmask=week, holidays=holidays)
        scale = calendar("B" if week == "Mon Tue Wed Thu Fri" else custom)
        origin = custom.rollforward(pd.Timestamp(1970, 1, 1))
    if unit in ("month", "business"):
        start = (origin.day_of_year - 1) * DAY + old["time_of_day"]
        first, last = (scale.after(start, ticks) for ticks in (clock.first, clock.last))
        clock = replace(clock, scale=scale, first=first, last=last)
    return replace(clock, scale=clock.scale.in_zone(epoch.tz)) if old["zone"] else clock
