"""The times of a series as users hold them, turned into numbers, dates, periods or durations."""

import re

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data
from conjugant.reading.arrays import as_array, is_number

IN_ORDER = "pass time=False to take the rows as consecutive, in the order given"

#: The spellings of dates, once their punctuation is a space.
_MONTHS = ("%m %Y", "%YM%m", "%b %Y", "%B %Y", "%Y %b", "%Y %B")
_NAMED_DAYS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d%b%Y")
_DAYS = (*_NAMED_DAYS, "%Y %m %d", "%d %m %Y", "%m %d %Y")
_HOURS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO = r"\d{4}-\d\d(-\d\d([T ]\d[\d:.]*)?)?|(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])[0-3]\d"
_QUARTER = r"\d{4}\W?[Qq][1-4]|[Qq][1-4]\W?\d{4}"
_OFFSET = r"\s?(?:Z|[+-][\d:]+)$"


def read_times(values: Data, name: str) -> tuple["pd.Index", "pd.Index", Array]:
    """The times that are present, the same by the local clock, and which rows have none.

    Examples
    --------
    >>> read_times(["31 Jan 2001", None, "28 Feb 2001"], "time")[0].month.tolist()
    [1, 2]
    """
    times = _index(values, name)
    if times.dtype.kind == "O" and not isinstance(times, pd.PeriodIndex):
        times = pd.Index([(c.strip() or None) if isinstance(c, str) else c for c in times.tolist()])
    absent = np.asarray(times.isna())
    times = times[~absent].infer_objects() if absent.any() else times
    if times.dtype.kind == "O" and not isinstance(times, pd.PeriodIndex) and len(times):
        times, local = _from_text(times.astype(str), name, np.flatnonzero(~absent))
        if times.dtype.kind == "M":
            return times, local, absent
    if times.dtype.kind in "iu":
        times = times.astype(np.int64)
    elif times.dtype.kind == "f":
        if not (usable := np.abs(times := times.astype(float)) < 2.0**62).all():
            raise refuse(name, [np.argmin(usable)], times[np.argmin(usable)], "be a finite time")
        times = times.astype(np.int64) if (times % 1 == 0).all() else times
    elif times.dtype.kind not in "mMO":
        raise DataError(f"{name} has the type {times.dtype}, which is no time: {IN_ORDER}.")
    return times, times.tz_localize(None) if getattr(times, "tz", None) else times, absent


def _index(values: Data, name: str) -> "pd.Index":
    if isinstance(values, pd.MultiIndex):
        raise DataError(
            f"{name} has {values.nlevels} levels: select one series, pass its times as time=, "
            f"or {IN_ORDER}."
        )
    if isinstance(values, pd.Series | pd.Index) and isinstance(values.dtype, pd.ArrowDtype):
        values = values.array.__arrow_array__()
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    if hasattr(values, "dictionary_encode") and hasattr(values, "to_pandas"):
        values = values.to_pandas(date_as_object=False)
    if not isinstance(values, pd.Index | pd.Series | range):
        values = as_array(values, name)
        if values.shape[1:] not in ((), (1,)):
            raise DataError(f"{name} has shape {values.shape}: it must be one time for each row.")
        values = values.reshape(-1)
    return values if isinstance(values, pd.Index) else pd.Index(values)


def _from_text(text: "pd.Index", name: str, rows: Array) -> tuple["pd.Index", "pd.Index"]:
    """The times, and the same by the local clock. Either all have an offset from UTC, or none."""
    zoned = text.str.contains(r"-\d\d[T ]\d[\d:.]*" + _OFFSET)
    local = text.where(~zoned, text.str.replace(_OFFSET, "", regex=True)) if zoned.any() else text
    readings = [times.where(zoned == zoned[0]) for times in _parse(local)]
    if not (whole := [times for times in readings if not times.hasnans]):
        at = max((int(np.argmax(times.isna())) for times in readings), default=0)
        like = f"like {text[0]!r}" if at else "such as '2001-01-31'"
        rule = f"be a time {like}. Convert them with pandas.to_datetime(format=...), or {IN_ORDER}"
        raise refuse(name, [rows[at]], text[at], rule)
    if (differ := whole[0] != whole[-1]).any():
        at = int(np.argmax(differ))
        raise DataError(
            f"{name} is ambiguous: {text[at]!r} can be {whole[0][at]:%d %B} or "
            f"{whole[-1][at]:%d %B}. Convert it with pandas.to_datetime(format=...)."
        )
    if not zoned[0]:
        return whole[0], whole[0]
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if times.hasnans:
        at = int(np.argmax(times.isna()))
        raise refuse(name, [rows[at]], text[at], "end in an offset from UTC such as +01:00")
    return times.tz_convert(pd.Timestamp(text[times.argmax()]).tz), whole[0]


def _parse(text: "pd.Index") -> list["pd.Index"]:
    """The rows as read by each spelling that fits the first. Those that do not fit are missing."""
    if re.fullmatch(_ISO, text[0]):
        return [pd.to_datetime(text, format="ISO8601", errors="coerce")]
    if is_number(text[0]):
        return [pd.to_numeric(text, errors="coerce")]
    if re.fullmatch(_QUARTER, text[0]):
        plain = text.str.upper().str.replace(r"\W", "", regex=True)
        plain = plain.str.replace(r"^(Q\d)(\d+)$", r"\2\1", regex=True)
        return [pd.PeriodIndex(plain.where(text.str.fullmatch(f"(?:{_QUARTER})")), freq="Q")]
    text = text.str.replace(r"[\s/.,-]+", " ", regex=True)
    if re.fullmatch(r"\d{4} W\d\d?", text[0]):  # a week stands for its Monday
        return [pd.to_datetime(text + " 1", format="%G W%V %u", errors="coerce")]
    return [
        pd.to_datetime(text, format=spelling, errors="coerce")
        for spelling in (*_MONTHS, *(day + hour for day in _DAYS for hour in _HOURS))
        if pd.to_datetime(text[0], format=spelling, errors="coerce") is not pd.NaT
    ]
