"""Which row of ``exog`` belongs to each time of a forecast."""

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data
from conjugant.reading import frames
from conjugant.reading.time.clock import SLACK
from conjugant.reading.time.dates import read_times
from conjugant.reading.time.series import Fit


def in_order_of(labels: "pd.Index", exog: Data, fit: Fit) -> Array:
    """The rows of ``exog`` at the times ``labels``. Rows that have no times are taken in order."""
    given, timed = _times_of(exog, fit)
    if given is None:
        return np.arange(len(labels))
    times = read_times(given, "the times of exog")[0]
    order = times.argsort()
    if not timed:
        fits = times.is_monotonic_increasing
    elif len(times) != len(labels):
        fits = False
    elif times.dtype.kind in "if" and labels.dtype.kind in "if":
        fits = np.abs(times[order] - labels).max() <= SLACK * fit.clock.step
    else:
        fits = (times[order] == labels).all()
    if not fits or len(times) != len(labels):
        raise DataError(
            f"exog has rows for {times[:3].astype(str).tolist()}, but the forecast begins with "
            f"{labels[:3].astype(str).tolist()}: give one row for each of its times, or pass an "
            "array to take the rows in order."
        )
    return order


def _times_of(exog: Data, fit: Fit) -> tuple[Data, bool]:
    """What orders the rows of ``exog``, and whether it is of the kind of the fit's own times."""
    frame, index, scale = frames.as_frame(exog, "exog"), frames.index_of(exog), fit.clock.scale
    if frame is not None:
        dates = [name for name, kind in frame.schema.items() if kind.is_temporal()]
        named = [name for name in (fit.time_name, *dates) if name in frame.columns]
        if others := [name for name in named if name not in (fit.names or ())]:
            return frames.column_of(frame, others[0]), scale.dated
    if index is None or index.equals(pd.RangeIndex(len(index))):
        return None, False
    if index.dtype.kind in "iuf":  # these may be mere row numbers
        same = fit.indexed or (index.name is not None and index.name == fit.time_name)
        return index, same and scale.unit == "number"
    return (index, scale.dated) if scale.dated or index.dtype.kind in "mM" else (None, False)
