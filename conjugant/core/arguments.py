"""Checks of arguments, with errors that point at the offending value."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Numbers


def plain(value: object) -> object:
    """A NumPy scalar as the Python value that a user would type."""
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    return value.item() if isinstance(value, np.generic) else value


def listing(items: Sequence[object] | Array, most: int = 8) -> str:
    """Items for a message, cut short where they are many."""
    shown = ", ".join(repr(plain(item)) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def refuse(name: str, position: Sequence[object] | Array, value: object, rule: str) -> DataError:
    """The error for one value. ``rule`` continues the words "it must"."""
    place = f"[{listing(position)}]" if len(position) else ""
    return DataError(f"{name}{place} is {plain(value)!r}: it must {rule}.")


def require(ok: Array | np.bool_ | bool, values: Numbers, name: str, rule: str) -> None:
    """Refuse the first of ``values`` at which ``ok`` is false."""
    if not np.all(ok):
        position = np.unravel_index(np.argmin(ok), np.shape(ok))
        raise refuse(name, position, np.broadcast_to(values, np.shape(ok))[position], rule)


def whole(value: object, name: str, least: int = 0) -> int:
    """An argument that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise refuse(name, (), value, f"be a whole number, at least {least}")
    return int(value)
