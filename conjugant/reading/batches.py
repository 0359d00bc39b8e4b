"""Data that come in parts: the batches of a stream, or the partitions of a Dask collection."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from conjugant.core.errors import DataError
from conjugant.core.types import Data
from conjugant.reading.arrays import is_dask, library_of


class Batch(NamedTuple):
    """The arguments of one batch, and its place in the stream."""

    number: int
    data: tuple[Data, ...]
    keywords: Mapping[str, Data]

    @classmethod
    def of(cls, number: int, given: Data) -> "Batch":
        """From one argument, or from a tuple of arguments that may end in a dict of keywords."""
        if not isinstance(given, tuple):
            return cls(number, (given,), {})
        if len(given) > 1 and isinstance(given[-1], dict):
            return cls(number, given[:-1], given[-1])
        return cls(number, given, {})

    @property
    def has_rows(self) -> bool:
        sized = [argument for argument in self.data if hasattr(argument, "__len__")]
        return not (self.data and is_empty(self.data[0]) and all(map(is_empty, sized)))


def require_batches(batches: Data) -> None:
    """Refuse one set of data, whose rows, column names or letters would pass for batches."""
    if isinstance(batches, Mapping):
        raise DataError(
            "batches is a dict. If its values are the batches, pass batches.values(). "
            "If they are columns, pass the dict to cj.exact."
        )
    if library_of(batches) and hasattr(type(batches), "columns"):
        raise DataError("batches is one frame: pass it to cj.exact, or give an iterable of frames.")
    if is_dask(batches) or hasattr(batches, "shape") or hasattr(batches, "__array__"):
        raise DataError(
            "batches is one array or column: pass it to cj.exact. "
            "If each of its rows is a whole batch, pass list(batches)."
        )
    if isinstance(batches, str | bytes) or not isinstance(batches, Iterable):
        raise DataError(
            f"batches is {batches!r:.80}: it must be a list, or another iterable, of batches."
        )


def is_empty(argument: Data) -> bool:
    """Whether an argument has no rows, and so says nothing of the columns and levels to come."""
    if (shape := getattr(argument, "shape", None)) is not None:
        return shape[:1] == (0,)
    if isinstance(argument, Mapping):
        return all(map(is_empty, argument.values()))
    return isinstance(argument, list) and not argument


@contextmanager
def naming(part: str) -> Iterator[None]:
    """Say in which ``part`` of the data an error lies."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{part}: {error}") from None
