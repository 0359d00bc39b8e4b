"""Dates written as numbers, such as 200112, which only look evenly spaced."""

import math
from typing import Any

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array

#: The base, the least and the greatest value of each field that can follow a year.
_QUARTER, _MONTH, _DAY = (10, 1, 4), (100, 1, 12), (100, 1, 31)
_HOUR, _MINUTE = (100, 0, 23), (100, 0, 59)
_DATES = (_MONTH,), (_MONTH, _DAY)
#: Counters have these shapes by chance, unless their last field is seen to vary.
_OTHERS = (_QUARTER,), (_MONTH, _DAY, _HOUR), (_MONTH, _DAY, _HOUR, _MINUTE)


def refuse_packed_dates(times: Array, count: int, name: str) -> None:
    """Raise if ``count`` times read as dates. ``times`` has at least the first and last."""
    numbers: Any = times
    if times.dtype.kind == "f":  # 2001.12
        if not (1600 < times.min() < times.max() < 2200):
            return
        numbers = np.round(100 * times).astype(np.int64)
        if np.abs(numbers - 100 * times).max() > 0.02 or np.ptp(numbers % 100) == 0:
            return
    low, high = int(numbers.min()), int(numbers.max())
    for fields in _DATES + _OTHERS:
        year, (base, least, most) = math.prod(field[0] for field in fields), fields[-1]
        runs = high // base - low // base + 1
        if not (1600 * year < low and high < 2200 * year and runs > 1):
            continue
        varies = fields in _DATES or np.ptp(numbers % base) > 0
        if varies and count <= runs * (most - least + 1) and _fit(numbers, fields):
            raise DataError(
                f"{name} has dates written as numbers, such as {times[0]}, which are not evenly "
                "spaced. Convert them with pandas.to_datetime(format=...)."
            )


def _fit(numbers: Array, fields: tuple[tuple[int, int, int], ...]) -> bool:
    for base, least, most in reversed(fields):
        numbers, field = np.divmod(numbers, base)
        if field.min() < least or field.max() > most:
            return False
    return True
