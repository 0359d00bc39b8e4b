"""The two ways to weigh a measurement: by how many times it counts, and by how precise it is."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.types import Array, Data
from conjugant.reading.columns import Column, frequencies, per_row, vector

BOTH_OR_NEITHER = (
    "Some rows have precisions= and others have none, so their variances are on no common scale: "
    "pass precisions= with all of them, such as precisions=1."
)


class Weighting(NamedTuple):
    """A Gaussian model's keywords: row i counts ``weights`` times, with variance σ²/precision."""

    weights: Data = None
    precisions: Data = None
    fractional: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """The columns of a frame that these name."""
        return tuple(x for x in (self.weights, self.precisions) if isinstance(x, str))

    def resolved(self, column_of: Callable[[str], Data]) -> Self:
        """The same, with each name replaced by its column."""
        weights, precisions = (column_of(x) if isinstance(x, str) else x for x in self[:2])
        return self._replace(weights=weights, precisions=precisions)

    def checked_weights(self) -> Data:
        """``weights``, unless they may be inverse variances, as R's and statsmodels' are."""
        if not isinstance(self.fractional, bool | np.bool_):
            raise refuse("fractional", (), self.fractional, "be True or False")
        if self.weights is not None and not self.fractional:
            frequencies(self.weights).allow(
                lambda w: w == np.floor(w),
                "be a whole number, since it counts copies of its row. For inverse variances, "
                "pass precisions= instead; to count fractions of rows, add fractional=True",
            )
        return self.weights

    def precision_column(self, beside: Column | None, size: int | None = None) -> Column | None:
        """The precisions. One bare number serves each row ``beside`` it."""
        return None if self.precisions is None else per_row(positive(self.precisions), beside, size)


UNWEIGHTED = Weighting()


def positive(precisions: Data) -> Column:
    rule = "be above 0; to leave a row out, drop it or give it weights=0"
    return vector(precisions, "precisions").allow(lambda p: p > 0, rule)


def one_precision(precisions: Data) -> Array | None:
    """The ``precisions`` of a prediction that takes a single number."""
    if precisions is None:
        return None
    values = positive(precisions).values
    if len(values) != 1 or not np.isfinite(values[0]):
        raise refuse("precisions", (), precisions, "be one finite number here")
    return values[0]
