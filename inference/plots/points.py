"""Positions and data for a plot, from what users hold."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data
from conjugant.reading.arrays import floats


class Positions(NamedTuple):
    """Numbers, dates, or labels of any other kind."""

    values: Array
    name: Hashable

    @property
    def ordered(self) -> bool:
        return self.values.dtype.kind in "iufM"


class Observations(NamedTuple):
    """Data: x (rows,) and y (rows, columns). A series in order is ``joined`` by a line."""

    x: Array
    y: Array
    x_name: Hashable
    y_name: Hashable
    joined: bool


def positions(values: Any, name: str) -> Positions:
    title = getattr(values, "name", None)
    if getattr(values, "ndim", 2) == 2 and len(getattr(values, "shape", ())) == 2:
        if values.shape[1] != 1:
            raise DataError(f"{name} has shape {values.shape}: it must be one column.")
        title, values = next(iter(getattr(values, "columns", ())), None), np.asarray(values)[:, 0]
    if isinstance(values, str) or not np.iterable(values):
        raise DataError(f"{name} is {values!r}: it must be a column of numbers, dates or labels.")
    if not isinstance(values, pd.Index | pd.Series):
        values = np.asarray(values) if hasattr(values, "__array__") else list(values)
    index = pd.Index(values, tupleize_cols=False).to_flat_index()
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.inferred_type in ("date", "datetime"):
        index = pd.to_datetime(index)
    if isinstance(index, pd.DatetimeIndex):
        return Positions(index.tz_localize(None).to_numpy(), title)
    if isinstance(index, pd.TimedeltaIndex):
        return Positions((index / pd.Timedelta(days=1)).to_numpy(), f"{title or 'time'} (days)")
    if index.dtype.kind in "iuf":
        return Positions(index.to_numpy(float if index.hasnans else None), title)
    return Positions(index.to_numpy(object), title)


def read_points(data: Data, along: Positions, shape: tuple[int, ...]) -> Observations:
    """A Series, an (x, y) pair, or one value for each entry of the distribution."""
    joined = False
    if isinstance(data, pd.Series | pd.DataFrame):
        x, y = positions(data.index, "the index of data"), data
        joined = x.ordered and data.index.is_monotonic_increasing and data.index.is_unique
    elif isinstance(data, tuple | list) and len(data) == 2 and np.iterable(data[0]):
        x, y = positions(data[0], "data[0]"), data[1]
    else:
        x, y = along, data
    values = floats(y, "data")
    if values.shape not in ((len(x.values), *shape[1:]), (len(x.values), *shape[1:], 1)):
        raise DataError(
            f"data has {len(x.values):,} positions and values of shape {values.shape}: pass a "
            "Series, or an (x, y) pair of equal lengths."
        )
    if (x.values.dtype.kind == "M", x.ordered) != (along.values.dtype.kind == "M", along.ordered):
        raise DataError(
            f"data is placed at values such as {x.values[:1].tolist()}, and the distribution at "
            f"{along.values[:1].tolist()}: pass x=, or data as an (x, y) pair, so that they match."
        )
    columns = values.reshape(len(values), int(np.prod(shape[1:])))
    return Observations(x.values, columns, x.name, getattr(y, "name", None), joined)
