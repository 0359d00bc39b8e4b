"""A time series, with its times and its exogenous columns, in order of time."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

import numpy as np

from conjugant.core.arguments import listing, refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Missing
from conjugant.reading import frames
from conjugant.reading.arrays import dense
from conjugant.reading.columns import Column, is_unit, line_up, matrix, unit_weights, vector
from conjugant.reading.time.clock import Clock, likeliest
from conjugant.reading.time.dates import IN_ORDER, read_times
from conjugant.reading.time.scales import scales_of
from conjugant.reading.weighting import Weighting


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
    time_name, indexed
        The name of the column or index that held the times, and whether it was the index.
    """

    values: Array | None
    exog: Array
    weights: Array
    names: Levels | None
    timelines: tuple[tuple[Clock, Array | None], ...]
    gaps: Array | None
    time_name: Hashable = None
    indexed: bool = False
    precisions: Array | None = None

    def positions(self, lags: tuple[int, ...]) -> Array | None:
        """Each row's position on the likeliest clock."""
        clock, positions = self.timelines[likeliest([clock for clock, _ in self.timelines])]
        clock.require_step(lags)
        return positions


class Fit(Protocol):
    """What new rows must match in the statistics of an earlier fit."""

    @property
    def clock(self) -> Clock: ...
    @property
    def width(self) -> int: ...
    @property
    def names(self) -> Levels | None: ...
    @property
    def time_name(self) -> Hashable: ...
    @property
    def indexed(self) -> bool: ...


def read_series(
    series: Data,
    exog: Data,
    time: Data,
    freq: Data,
    weighting: Weighting,
    missing: Missing,
    size: int | None,
    like: Fit | None,
) -> Series:
    """The arguments of :meth:`AutoRegression.read`, checked and sorted."""
    index, column_name = frames.index_of(series), time if isinstance(time, str) else None
    series, exog, time, name = split_frame(series, exog, time)
    y = None if series is None else vector(series, "series", gaps=True)
    inputs, counted = read_exog(exog, like), None
    if (weights := weighting.checked_weights()) is not None:
        counted = vector(weights, "weights", gaps=True).allow(lambda w: w >= 0, "be at least 0")
    if (precise := weighting.precision_column(y, size)) is not None:
        precise.gaps = True
    given = {"series": y, "exog": inputs, "counts": counted, "precisions": precise}
    indexed = index is not None and (time is None or time is index)
    default = time is None and index is not None and _is_default(index)
    time = index if time is None and not default else time
    dates = None if time is None or time is False else read_times(time, name)
    rows = next((len(column) for column in given.values() if column is not None), size or 0)
    # A column that is never blank keeps blank rows in place, where they are gaps.
    given["time"] = Column(name, unit_weights(rows if dates is None else len(dates[2])), time)
    sheet = line_up(given, missing=missing, size=size)
    values, n = None if y is None else y.values, len(sheet.weights)
    X = np.zeros((n, 0)) if inputs is None else inputs.values
    require_room(X.shape[0] * X.shape[1], "exog", "Fit the series in batches with update()")
    X, counts = dense(X), sheet.weights if counted is None else counted.values
    gaps = None if y is None else y.absent()
    needed = np.array(True) if gaps is None else ~gaps
    for column in (inputs, counted, precise):
        if column is not None and (absent := column.absent()) is not None:
            if missing == "raise" or values is None:
                _refuse_missing(column, absent, needed)
            X, counts = np.nan_to_num(X), np.where(column.per_row(absent), 0, np.nan_to_num(counts))
    names = None if inputs is None else inputs.names
    precisions = None if precise is None else np.nan_to_num(precise.values, nan=1)
    if dates is None or not n:
        if freq is not None and n:
            raise DataError(f"freq is {freq!r}, but the series has no times: pass time= too.")
        clock = Clock.of_rows(n, "index" if default else "row")
        return Series(values, X, counts, names, ((clock, None),), gaps, precisions=precisions)
    times, wall, untimed = dates
    if missing == "raise" and (lost := untimed & needed).any():
        rule = "not be missing; pass missing='drop' to skip such rows"
        raise refuse(name, [np.argmax(lost)], None, rule)
    if untimed.any() or not (times.is_monotonic_increasing and times.is_unique):
        order = times.argsort()
        times, wall, kept = times[order], wall[order], np.flatnonzero(~untimed)[order]
        _refuse_repeats(times, kept, name)
        each = values, gaps, precisions
        values, gaps, precisions = (None if a is None else a[kept] for a in each)
        X, counts = X[kept], unit_weights(len(kept)) if is_unit(counts) else counts[kept]
    if times.empty:
        return Series(values, X, counts, names, ((Clock.of_rows(0), None),), gaps)
    found = (Clock.of(*reading) for reading in scales_of(times, wall, freq, name))
    if not (timelines := tuple(filter(None, found))):
        raise DataError(f"{name} has times that do not fall on freq={freq!r}: leave freq out.")
    time_name = column_name or getattr(time, "name", None)
    return Series(values, X, counts, names, timelines, gaps, time_name, indexed, precisions)


def read_exog(exog: Data, like: Fit | None) -> Column | None:
    """Exogenous columns, matched to those of the fit ``like``."""
    if like is None or not (like.width or like.clock.count):
        return None if exog is None else matrix(exog, "exog", gaps=True)
    if exog is None and like.width:
        columns = listing(like.names) if like.names else like.width
        raise DataError(f"exog is not given, but the fit has exogenous columns ({columns}).")
    if exog is not None and not like.width:
        raise DataError("exog is given, but the fit has no exogenous columns: leave it out.")
    return (
        matrix(exog, "exog", names=like.names, width=like.width, gaps=True) if like.width else None
    )


def _refuse_missing(column: Column, absent: Array, needed: Array) -> None:
    if absent.shape == column.values.shape:  # a sparse matrix marks only its stored cells
        absent = (absent.T & needed).T
    rule = "not be missing where the series has a value; pass missing='drop' to skip such rows"
    column.refuse_first(absent, rule)


def split_frame(series: Data, exog: Data, time: Data) -> tuple[Data, Data, Data, str]:
    """Take the columns that ``time`` and ``exog`` name out of a frame. One must remain."""
    named = [exog] if isinstance(exog, str) else exog if isinstance(exog, list | tuple) else []
    named = list(named) if all(isinstance(name, str) for name in named) else []
    index, columns = frames.index_of(series), getattr(series, "columns", ())
    if isinstance(time, str) and index is not None and index.name == time and time not in columns:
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


def _is_default(index: "pd.Index") -> bool:
    """Whether an index is 0, 1, 2, ..., which says nothing of time."""
    if index.name is not None or index.dtype.kind not in "iu":
        return False
    if len(index) and index.min() < len(index) and not index.is_monotonic_increasing:
        raise DataError(
            f"The index of series, {listing(index[:20], 4)}, looks like row numbers out of "
            f"order. Call sort_index() if it gives the order of time, or {IN_ORDER}."
        )
    return index.equals(pd.RangeIndex(len(index)))


def _refuse_repeats(times: "pd.Index", rows: Array, name: str) -> None:
    if not times.is_unique:
        at = int(np.argmax(times.duplicated()))
        first, second = sorted(rows[at - 1 : at + 1])
        raise DataError(
            f"{name} has {str(times[at]).removesuffix(' 00:00:00')} twice, in rows {first} and "
            f"{second}: keep one value for each time, or {IN_ORDER}."
        )
