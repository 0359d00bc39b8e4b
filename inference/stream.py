"""Posteriors of data that arrive in batches."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from tqdm import tqdm

from conjugant.core.errors import DataError
from conjugant.inference.exact import exact
from conjugant.inference.posterior import Posterior
from conjugant.reading.frames import is_tabular


class _Span(NamedTuple):
    """The statistics of the batches from ``first`` to ``last``, of which ``size`` have rows."""

    first: int
    last: int
    size: int
    stats: Any

    def merge(self, later: "_Span") -> "_Span":
        several = f"batches {later.first} to {later.last}"
        which = f"batch {later.first}" if later.size == 1 else several
        with naming(f"Joining {which} to those before"):
            stats = self.stats.merge(later.stats)
        return _Span(self.first, later.last, self.size + later.size, stats)


@contextmanager
def naming(part: str) -> Iterator[None]:
    """Say in which ``part`` of the data an error lies."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{part}: {error}") from None


def is_empty(argument: Any) -> bool:
    """Whether an argument has no rows, and so says nothing of the columns and levels to come."""
    shape = getattr(argument, "shape", None)
    if shape is None and isinstance(argument, Mapping):
        return all(map(is_empty, argument.values()))
    return shape[:1] == (0,) if shape is not None else isinstance(argument, list) and not argument


def _has_no_rows(data: tuple[Any, ...]) -> bool:
    sized = [argument for argument in data if hasattr(argument, "__len__")]
    return bool(data) and is_empty(data[0]) and all(map(is_empty, sized))


def _arguments(batch: Any) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    if not isinstance(batch, tuple):
        return (batch,), {}
    return (batch[:-1], batch[-1]) if batch[1:] and isinstance(batch[-1], dict) else (batch, {})


def stream(
    model: Any, batches: Iterable[Any], *, progress: bool | None = None, **options: Any
) -> Any:
    """The posterior that one fit of all the ``batches`` gives, with one in memory at a time.

    Parameters
    ----------
    model
        A model, or a posterior to continue from.
    batches
        Each is the model's data argument, or a tuple of its arguments. A tuple may end in a dict
        of keywords for that batch, as in ``(y, {"by": group})``. Errors count batches from 0.
    progress
        Whether to show a progress bar after two seconds. By default, only on a terminal.
    **options
        Keywords for every batch, such as ``missing="drop"``.

    Examples
    --------
    >>> import conjugant as cj
    >>> cj.stream(cj.Coin(), iter([[1, 0, 1], [1], [0, 1]])).n
    6.0
    """
    if is_tabular(batches) and hasattr(batches, "shape"):
        raise DataError("batches is one frame: pass it to cj.exact, or give an iterable of frames.")
    hidden = None if progress is None else not progress
    numbered = enumerate(tqdm(batches, unit="batch", delay=2, leave=False, disable=hidden))
    calls = ((number, *_arguments(batch)) for number, batch in numbered)
    like, start = (model, -1) if isinstance(model, Posterior) else _first(model, calls, options)

    def parts() -> Iterator[_Span]:
        yield _Span(start, start, 1, like.stats)
        for number, data, keywords in (call for call in calls if not _has_no_rows(call[1])):
            with naming(f"Batch {number}"):
                stats = like.statistics_of(*data, **options, **keywords)
            yield _Span(number, number, 1, stats)

    if hasattr(like.stats, "total"):  # statistics that grow with the rows sum themselves
        stats = like.stats.total(part.stats for part in parts())
    else:
        stats = _pairwise(parts())
    return like if stats is like.stats else type(like)(like.model, stats)


def _first(model: Any, calls: Iterator[Any], options: dict[str, Any]) -> tuple[Posterior, int]:
    """The posterior of the first batch with rows, which fixes the columns, and its number."""
    data: tuple[Any, ...] = ()
    for number, data, keywords in calls:
        if not _has_no_rows(data):
            with naming(f"Batch {number}"):
                return exact(model, *data, **options, **keywords), number
    return exact(model, *data), -1


def _pairwise(parts: Iterator[_Span]) -> Any:
    """Merge equals with equals, as a binary counter does.

    Statistics that grow, such as a vocabulary, are then copied log n times and not n, and rounding
    errors add up as slowly.
    """
    spans: list[_Span] = []
    for part in parts:
        spans.append(part)
        while spans[1:] and spans[-1].size == spans[-2].size:
            spans[-2:] = [spans[-2].merge(spans[-1])]
    while spans[1:]:
        spans[-2:] = [spans[-2].merge(spans[-1])]
    return spans[0].stats
