"""The times of a series as users hold them, turned into numbers, dates, periods or durations."""

import re
from typing import Any

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array
from conjugant.reading.arrays import as_array, is_number

IN_ORDER = "pass time=False to take the rows as consecutive, in the order given"

#: Spellings with one reading, once their punctuation is a space.
_NAMED = ("%m %Y", "%YM%m", "%G W%V", "%b %Y", "%B %Y", "%Y %b", "%Y %B")
_NAMED_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d%b%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_OFFSET = r"(?<=\d)\s?(?:Z|[+-]\d\d:?\d\d)$"


def read_times(values: Any, name: str) -> tuple[Any, Array]:
    """The times that are present, and which rows have none.

    The times are a real array, or a pandas index of dates, periods or durations.

    Examples
    --------
    >>> read_times(["31 Jan 2001", None, "28 Feb 2001"], "time")[0].month.tolist()
    [1, 2]
    """
    index = _index(values, name)
    if index.dtype.kind == "O" and not isinstance(index, pd.PeriodIndex):
        cells = [(c.strip() or None) if isinstance(c, str) else c for c in index.tolist()]
        index = pd.Index(cells)
    absent = np.asarray(index.isna())
    index = index[~absent] if absent.any() else index
    if index.dtype.kind == "O" and not isinstance(index, pd.PeriodIndex):
        index = _from_objects(index, name, np.flatnonzero(~absent))
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return index, absent
    if index.dtype.kind not in "iuf":
        raise DataError(f"{name} has the type {index.dtype}, which is no time: {IN_ORDER}.")
    return _numbers(index, name), absent


def _index(values: Any, name: str) -> Any:
    if isinstance(values, pd.MultiIndex):
        raise DataError(
            f"{name} has {values.nlevels} levels: select one series, pass its times as time=, "
            f"or {IN_ORDER}."
        )
    if isinstance(getattr(values, "dtype", None), pd.ArrowDtype):
        values = values.array.__arrow_array__()
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    if hasattr(values, "dictionary_encode"):
        values = values.to_pandas(date_as_object=False)
    if not isinstance(values, pd.Index | pd.Series | range):
        values = as_array(values, name)
        if values.shape[1:] not in ((), (1,)):
            raise DataError(f"{name} has shape {values.shape}: it must be one time for each row.")
        values = values.reshape(-1)
    return values if isinstance(values, pd.Index) else pd.Index(values)


def _numbers(index: Any, name: str) -> Array:
    """int64 where every time is whole, else float64."""
    if index.dtype.kind in "iu":
        return index.to_numpy(np.int64)
    times = index.to_numpy(float)
    if not (usable := np.abs(times) < 2.0**62).all():
        raise refuse(name, [np.argmin(usable)], times[np.argmin(usable)], "be a finite time")
    return times.astype(np.int64) if (times == np.round(times)).all() else times


def _from_objects(index: Any, name: str, rows: Array) -> Any:
    kind = pd.api.types.infer_dtype(index) if len(index) else "integer"
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return index.astype(float)
    if kind == "string":
        return _from_text(index, name, rows)
    if kind in ("date", "datetime", "datetime64"):
        zones = {str(getattr(cell, "tzinfo", None)) for cell in index}
        if len(zones) > 1 and "None" in zones:
            raise DataError(f"{name} mixes times with and without a zone: give all of them one.")
        return pd.to_datetime(index, utc=len(zones) > 1)
    other = next((i for i, cell in enumerate(index) if type(cell) is not type(index[0])), 0)
    rule = f"be a number, a date or a period, of one kind in every row; or {IN_ORDER}"
    raise refuse(name, [rows[other]], index[other], rule)


def _from_text(text: Any, name: str, rows: Array) -> Any:
    """Every row is read by the spelling of the first."""
    first = text[0]
    if re.fullmatch(r"(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])[0-3]\d", first):
        readings = [pd.to_datetime(text, format="%Y%m%d", errors="coerce")]
    elif is_number(first):
        readings = [pd.to_numeric(text, errors="coerce")]
    elif re.fullmatch(r"\d{4}\W?Q[1-4]|Q[1-4]\W?\d{4}", first, re.IGNORECASE):
        readings = [_quarters(text)]
    elif re.match(r"\d{4}-\d\d(-\d\d([T ]\d[\d:.]*\s?(Z|[+-][\d:]+)?)?)?$", first):
        readings = [_iso(text)]
    else:
        readings = _spelled(text)
    whole = [reading for reading in readings if not reading.isna().any()]
    if not whole:
        at = max((int(np.argmax(reading.isna())) for reading in readings), default=0)
        like = f"like {first!r}" if at else "such as '2001-01-31'"
        rule = f"be a time {like}. Convert them with pandas.to_datetime(format=...), or {IN_ORDER}"
        raise refuse(name, [rows[at]], text[at], rule)
    if (differ := whole[0] != whole[-1]).any():
        at = int(np.argmax(differ))
        raise DataError(
            f"{name} is ambiguous: {text[at]!r} can be {whole[0][at]:%d %B} or "
            f"{whole[-1][at]:%d %B}. Convert it with pandas.to_datetime(format=...)."
        )
    return whole[0]


def _quarters(text: Any) -> Any:
    text = text.str.upper().str.replace(r"^(Q\d)\W?(\d{4})$", r"\2\1", regex=True)
    parts = text.str.extract(r"^(\d{4})\W?Q([1-4])$").astype(float).to_numpy()
    ordinals = 4 * (parts[:, 0] - 1970) + parts[:, 1] - 1
    if np.isnan(ordinals).any():
        return pd.Index(ordinals)
    return pd.PeriodIndex.from_ordinals(ordinals.astype(np.int64), freq="Q")


def _iso(text: Any) -> Any:
    try:
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce")
    except ValueError:
        dates = None
    if isinstance(dates, pd.DatetimeIndex):
        return dates
    # The offsets from UTC differ, as they do where daylight saving begins.
    local = text.str.replace(_OFFSET, "", regex=True)
    wall = pd.to_datetime(local, format="ISO8601", errors="coerce")
    if (wall - wall.normalize()).nunique() == 1:
        return wall
    return pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).where(local != text)


def _spelled(text: Any) -> list[Any]:
    """A reading for each spelling that fits the first row."""
    text = text.str.replace(r"[\s/.,-]+", " ", regex=True)
    days = (*_NAMED_DAYS, "%d %m %Y", "%m %d %Y")
    readings = []
    for spelling in (*_NAMED, *(day + clock for day in days for clock in _CLOCKS)):
        if spelling.count(" ") != text[0].count(" "):
            continue
        cells, spelling = (text + " 1", spelling + " %u") if "%V" in spelling else (text, spelling)
        if not pd.isna(pd.to_datetime(cells[0], format=spelling, errors="coerce")):
            readings.append(pd.to_datetime(cells, format=spelling, errors="coerce"))
    return readings
