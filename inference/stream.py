"""Posteriors of data that arrive in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from conjugant.core.errors import DataError
from conjugant.core.signatures import refuses_shared_keywords
from conjugant.core.types import Data
from conjugant.inference.exact import exact
from conjugant.inference.posterior import Posterior
from conjugant.models.base import Model
from conjugant.models.multivariate_normal import MultivariateNormal
from conjugant.reading.batches import Batch, naming, require_batches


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


@refuses_shared_keywords
def stream(
    model: Model | Posterior | Callable[..., object],
    batches: Iterable[Data],
    *,
    progress: bool | None = None,
    **options: Data,
) -> Posterior:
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
    require_batches(batches)
    hidden = None if progress is None else not progress
    shown = tqdm(batches, unit="batch", delay=2, leave=False, disable=hidden)
    rest = (Batch.of(number, batch) for number, batch in enumerate(shown))
    first, start = (model, -1) if isinstance(model, Posterior) else _first(model, rest, options)

    def spans() -> Iterator[_Span]:
        yield _Span(start, start, 1, first.stats)
        for number, data, keywords in (batch for batch in rest if batch.has_rows):
            with naming(f"Batch {number}"):
                stats = first.statistics_of(*data, **options, **keywords)
            yield _Span(number, number, 1, stats)

    if hasattr(first.stats, "total"):  # statistics that grow with the rows sum themselves
        stats = first.stats.total(span.stats for span in spans())
    else:
        stats = _pairwise(spans()).stats
    return first if stats is first.stats else replace(first, stats=stats)


def _first(
    model: Model | Callable[..., object], batches: Iterator[Batch], options: dict[str, Data]
) -> tuple[Posterior, int]:
    """The posterior of the first batch with rows, which fixes the columns, and its number."""
    data: tuple[Data, ...] = ()
    for batch in batches:
        data = batch.data
        if batch.has_rows:
            with naming(f"Batch {batch.number}"):
                if isinstance(model, MultivariateNormal) and data:
                    _refuse_flat(data[0])
                return exact(model, *data, **options, **batch.keywords), batch.number
    return exact(model, *data), -1


def _refuse_flat(vectors: Data) -> None:
    """The rows of one table would otherwise be read as batches of a single column."""
    if isinstance(vectors, list | np.ndarray) and len(vectors) > 1 and np.ndim(vectors[0]) == 0:
        raise DataError(
            "It is flat, so it could be one row or one column. Give each batch the shape "
            "(rows, columns), or pass all the rows to cj.exact."
        )


def _pairwise(spans: Iterator[_Span]) -> _Span:
    """Merge spans of equal size, as a binary counter does.

    Statistics that grow, such as a vocabulary, are then copied log n times and not n, and rounding
    errors add up as slowly.
    """
    held: list[_Span] = []
    for span in spans:
        while held and held[-1].size == span.size:
            span = held.pop().merge(span)
        held.append(span)
    total = held.pop()
    while held:
        total = held.pop().merge(total)
    return total
