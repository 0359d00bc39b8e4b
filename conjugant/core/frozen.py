"""Arrays that cannot be edited, so that what a posterior shows of itself cannot change it."""

from dataclasses import is_dataclass
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def read_only(value: T) -> T:
    """``value``, with each array in its records, dicts and tuples made read-only."""
    parts: list[object] = []
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif is_dataclass(value) and not callable(value):
        parts = list(vars(value).values())
    elif isinstance(value, dict):
        parts = list(value.values())
    elif isinstance(value, tuple) and value and is_dataclass(value[0]):  # and not many labels
        parts = list(value)
    for part in parts:
        read_only(part)
    return value
