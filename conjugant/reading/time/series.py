"""A time series, with its times and its exogenous columns, in order of time."""

from typing import Any, NamedTuple

import numpy as np

from conjugant.core.arguments import listing, refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Levels, Missing
from conjugant.reading import frames
from conjugant.reading.arrays import dense
from conjugant.reading.columns import Column, is_unit, line_up, matrix, unit_weights, vector
from conjugant.reading.packed import refuse_packed_dates
from conjugant.reading.time.clock import Clock, likeliest
from conjugant.reading.time.dates import IN_ORDER, read_times
from conjugant.reading.time.scales import scales_of


class Series(NamedTuple):
    """Rows in order of time.

    Attributes
    ----------
    values
        Shape (rows,), with NaN in the gaps; or None where they are to be generated.
    exog, names
        Shape (rows, columns), and the columns' names if they came from a frame.
    timelines
        For each clock that the times fit, each row's position on it: None for 0, 1, 2, ...
    gaps
        Which values are NaN, or None if none is.
    """

    values: Array | None
    exog: Array
    weights: Array
    names: Levels | None
    timelines: tuple[tuple[Clock, Array | None], ...]
    gaps: Array | None = None

    def positions(self) -> Array | None:
        """Each row's position on the likeliest clock."""
        clock, positions = self.timelines[likeliest([clock for clock, _ in self.timelines])]
        clock.require_even()
        return positions


def read_series(
    series: Any,
    exog: Any,
    *,
    time: Any,
    freq: Any,
    weights: Any,
    missing: Missing,
    size: int | None,
    like: Any,
) -> Series:
    """The arguments of :meth:`AutoRegression.read`, checked and sorted."""
    series, exog, time, time_name = _split_frame(series, exog, time)
    given: dict[str, Any] = {
        "series": None if series is None else vector(series, "series", gaps=True),
        "exog": read_exog(exog, like),
    }
    if weights is not None:
        given["counts"] = vector(weights, "weights", gaps=True).allow(
            lambda w: w >= 0, "be at least 0"
        )
    times, untimed, unit = _times(series, time, time_name)
    if times is not None or given["exog"] is not None or weights is not None:
        rows = next((len(c) for c in given.values() if c is not None), size or 0)
        rows = rows if untimed is None else len(untimed)
        given["time"] = Column(time_name, unit_weights(rows), time)  # so no row counts as blank
    sheet = line_up(given, missing=missing, size=size)
    values, n = sheet.values("series"), len(sheet.weights)
    X = np.zeros((n, 0)) if given["exog"] is None else given["exog"].values
    require_room(X.shape[0] * X.shape[1], "exog", "Fit the series in batches with update()")
    X, counts = dense(X), sheet.weights if weights is None else sheet.values("counts")
    gaps = None if values is None else given["series"].absent()
    needed = True if gaps is None else ~gaps
    for column in (given["exog"], given.get("counts")):
        if column is not None and (absent := column.absent()) is not None:
            if missing == "raise" or values is None:
                _refuse_missing(column, absent, needed)
            X, counts = np.nan_to_num(X), np.where(column.per_row(absent), 0, np.nan_to_num(counts))
    names = None if given["exog"] is None else given["exog"].names
    if times is None or not n:
        if freq is not None and n:
            raise DataError(f"freq is {freq!r}, but the series has no times: pass time= too.")
        return Series(values, X, counts, names, ((Clock.of_rows(n, unit), None),), gaps)
    if missing == "raise" and (lost := untimed & needed).any():
        rule = "not be missing; pass missing='drop' to skip such rows"
        raise refuse(time_name, [np.argmax(lost)], None, rule)
    times, order = _in_order(times, untimed, time_name)
    if order is not None:
        values, X, gaps = (None if a is None else a[order] for a in (values, X, gaps))
        counts = unit_weights(len(order)) if is_unit(counts) else counts[order]
    found = scales_of(times, freq, time_name) if len(times) else []
    timelines = tuple(Clock.of(*reading) for reading in found) or ((Clock.of_rows(0), None),)
    return Series(values, X, counts, names, timelines, gaps)


def read_exog(exog: Any, like: Any) -> Column | None:
    """Exogenous columns, matched to those of the fit ``like``."""
    if like is None or not (like.width or like.clock.count):
        return None if exog is None else matrix(exog, "exog", gaps=True)
    if exog is None and like.width:
        columns = listing(like.names) if like.names else like.width
        raise DataError(f"exog is not given, but the fit has exogenous columns ({columns}).")
    if exog is not None and not like.width:
        raise DataError("exog is given, but the fit has no exogenous columns: leave it out.")
    if exog is None:
        return None
    return matrix(exog, "exog", names=like.names, width=like.width, gaps=True)


def _refuse_missing(column: Column, absent: Array, needed: Array) -> None:
    if absent.shape == column.values.shape:  # a sparse matrix marks only its stored cells
        absent = (absent.T & needed).T
    rule = "not be missing where the series has a value; pass missing='drop' to skip such rows"
    column.refuse_first(absent, rule)


def _split_frame(series: Any, exog: Any, time: Any) -> tuple[Any, Any, Any, str]:
    """Take the columns that ``time`` and ``exog`` name out of a frame. One must remain."""
    named = [exog] if isinstance(exog, str) else exog if isinstance(exog, list | tuple) else []
    named = list(named) if all(isinstance(name, str) for name in named) else []
    index = frames.index_of(series)
    indexed = isinstance(time, str) and index is not None and index.name == time
    if indexed and time not in getattr(series, "columns", ()):
        time = index
    timed = [time] if isinstance(time, str) else []
    name = "the index of series" if time is None else f"series[{time!r}]" if timed else "time"
    frame = frames.as_frame(series, "series")
    if frame is None:
        if timed or named:
            raise DataError(
                f"{'time' if timed else 'exog'} names the column {(timed or named)[0]!r}, but "
                "series is no frame: pass a frame, or the values themselves."
            )
        return series, exog, time, name
    frames.require_columns(tuple(frame.columns), (*timed, *named), "series")
    rest = [column for column in frame.columns if column not in (*timed, *named)]
    if len(rest) != 1:
        raise DataError(
            f"series must have one column of values, but has {listing(rest) or 'none'}. Name the "
            "times with time= and other inputs with exog=, and leave out the rest."
        )
    exog = frame[:, named].to_native() if named else exog
    time = frames.column_of(frame, time) if timed else time
    return frames.column_of(frame, rest[0]), exog, time, name


def _times(series: Any, time: Any, name: str) -> tuple[Any, Any, str]:
    """The times and the rows that have none; or no times, and the unit that stands in."""
    index = frames.index_of(series)
    if time is False or (time is None and index is None):
        return None, None, "row"
    if time is None and index.name is None and index.dtype.kind in "iu":
        if index.equals(pd.RangeIndex(len(index))):
            return None, None, "index"
        if index.min() < len(index) and not index.is_monotonic_increasing:
            raise DataError(
                f"The index of series, {listing(index[:20], 4)}, looks like row numbers out of "
                f"order. Call sort_index() if it gives the order of time, or {IN_ORDER}."
            )
    times, untimed = read_times(index if time is None else time, name)
    if isinstance(times, np.ndarray) and len(times):
        refuse_packed_dates(times, len(times), name)
    return times, untimed, ""


def _in_order(times: Any, untimed: Array, name: str) -> tuple[Any, Array | None]:
    """The times sorted, and the rows that they belong to, or None if no row moves."""
    keys = times if isinstance(times, np.ndarray) else times.asi8
    if getattr(times, "unit", "") == "ns" and (keys % 1000).any():
        raise DataError(f"{name} has fractions of a microsecond: round it, or give it as numbers.")
    if (keys[1:] > keys[:-1]).all():
        return times, np.flatnonzero(~untimed) if untimed.any() else None
    order = np.argsort(keys, kind="stable")
    rows = np.flatnonzero(~untimed)[order]
    if (repeated := np.diff(keys[order]) == 0).any():
        at = int(np.argmax(repeated))
        raise DataError(
            f"{name} has {str(times[order[at]]).removesuffix(' 00:00:00')} twice, in rows "
            f"{rows[at]} and {rows[at + 1]}: keep one value for each time, or {IN_ORDER}."
        )
    return times[order], rows
