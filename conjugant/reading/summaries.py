"""Measurements that come as a table of means, standard deviations and counts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Data, Missing
from conjugant.reading.columns import Sheet, counts, line_up, per_row, vector


class Summaries(NamedTuple):
    """Each row's sample mean, its sample sd with the divisor n − 1, and its number of values."""

    mean: Data
    sd: Data
    n: Data

    @property
    def given(self) -> bool:
        return any(x is not None for x in self)

    def line_up(self, by: Data, missing: Missing, others: dict[str, Data]) -> Sheet:
        """Columns ``y`` and ``spread``, with the weights n. ``others`` must not be given too."""
        if absent := [name for name, x in self._asdict().items() if x is None]:
            raise DataError(f"A summary needs mean=, sd= and n=: pass {listing(absent)} too.")
        if clash := [name for name, x in others.items() if x is not None]:
            raise DataError(
                f"mean=, sd= and n= stand in for the rows, so {listing(clash)} cannot come with "
                "them. Pass one or the other, and join them with update()."
            )
        mean = vector(self.mean, "mean")
        sd = per_row(vector(self.sd, "sd").allow(lambda s: s >= 0, "be at least 0"), mean, None)
        n = per_row(counts(self.n, "n"), mean, None)
        if len(mean) == len(sd) == len(n):
            # One value has no sd and none has no mean, so a table leaves those cells empty.
            mean = replace(mean, values=np.where(n.values == 0, 0, mean.values))
            sd = replace(sd, values=np.where(n.values <= 1, 0, sd.values))
        sheet = line_up({"y": mean, "sd": sd, "n": n}, by=by, missing=missing)
        columns, count = sheet.columns, sheet.columns["n"].values
        spread = columns["sd"].values * np.sqrt(1 - 1 / np.maximum(count, 1))
        columns["spread"] = replace(sd, values=spread)
        kept = count > 0  # as for rows of weight 0, which bring no label of their own
        return Sheet({key: column.take(kept) for key, column in columns.items()}, count[kept])
