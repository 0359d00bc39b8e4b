"""Arrays that cannot be edited, so that what a posterior shows of itself cannot change it."""

from typing import TypeVar

import numpy as np

T = TypeVar("T")


def read_only(value: T) -> T:
    """``value``, with each array in its records, dicts and tuples made read-only."""
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    elif isinstance(value, dict):
        for part in value.values():
            read_only(part)
    elif isinstance(value, tuple):
        for part in value if value and _is_record(value[0]) else ():  # and not many labels
            read_only(part)
    elif _is_record(value):
        read_only(vars(value))
    return value


def _is_record(value: object) -> bool:
    return hasattr(value, "__dataclass_fields__") and not callable(value)
