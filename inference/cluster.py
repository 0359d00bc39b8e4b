"""Posteriors of Dask collections: the same statistics, reduced as a tree by Dask's scheduler."""

from collections.abc import Callable, Collection, Iterator
from functools import partial, reduce
from typing import TYPE_CHECKING, TypeAlias

import dask

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Data
from conjugant.inference.posterior import Posterior
from conjugant.models.base import Model
from conjugant.reading.batches import is_empty, naming

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from dask.typing import DaskCollection

#: How many posteriors one task merges.
FAN_IN = 8
#: The arguments of a call, by position or by keyword.
Arguments: TypeAlias = dict[int | str, Data]


def exact_on_dask(
    exact: Callable[..., Posterior], model: Model, data: tuple[Data, ...], options: dict[str, Data]
) -> Posterior:
    """What ``exact`` gives, where the rows are in Dask arrays, frames or bags."""
    arguments: Arguments = dict([*enumerate(data), *options.items()])
    parts = _partitions({k: v for k, v in arguments.items() if dask.is_dask_collection(v)})
    in_memory = {key: value for key, value in arguments.items() if key not in parts}
    if not hasattr(model, "function"):  # a user's own may take arrays of constants
        _refuse_rows(in_memory)
    shared = dask.delayed(in_memory, traverse=False)
    rows = list(enumerate(zip(*parts.values(), strict=True)))
    # The first partition with rows fixes the columns and a formula's encoding for the others.
    while len(rows) > 1 and dask.delayed(_is_empty)(rows[0][1][0]).compute():
        del rows[0]
    first, level = dask.delayed(partial(exact, model), traverse=False), []
    for number, row in rows:
        level.append(dask.delayed(_fit)(first, number, shared, list(parts), *row))
        first = level[0]
    while len(level) > 1:  # neighbours merge in order, so a series keeps its windows
        level = [dask.delayed(_merge)(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    return level[0].compute()


def _refuse_rows(in_memory: Arguments) -> None:
    """Every partition gets the whole of these arguments, so none may have rows."""
    for key, value in in_memory.items():
        names = key == "exog" and isinstance(value, list | tuple) and set(map(type, value)) == {str}
        has_rows = getattr(value, "shape", isinstance(value, Collection))
        if has_rows and not names and not isinstance(value, str):
            raise DataError(
                f"{key if isinstance(key, str) else f'Data argument {key + 1}'} is in memory, but "
                "other rows are in Dask: make it a Dask collection too, as with "
                "dask.array.from_array."
            )


def _partitions(
    collections: "dict[int | str, DaskCollection]",
) -> "dict[int | str, list[Delayed]]":
    """Each collection as a list of delayed runs of whole rows, cut at the same places."""
    heights = next((c.chunks[0] for c in collections.values() if hasattr(c, "chunks")), None)
    parts = {}
    for key, collection in collections.items():
        if hasattr(collection, "chunks"):
            chunks = dict.fromkeys(range(1, collection.ndim), -1)
            if heights and sum(heights) == collection.shape[0]:
                chunks[0] = heights
            parts[key] = list(collection.rechunk(chunks).to_delayed().ravel())
        else:
            parts[key] = collection.to_delayed()
    if len(counts := {len(part) for part in parts.values()}) > 1:
        raise DataError(
            f"The arguments have different numbers of partitions, {sorted(counts)}: "
            "take them from one collection, or repartition them alike."
        )
    return parts


def _in_memory(part: Data) -> Data:
    """A bag's partition is a list of rows, and a list of records is a frame."""
    part = list(part) if isinstance(part, Iterator) else part
    records = isinstance(part, list) and part and isinstance(part[0], dict)
    return pd.DataFrame(part) if records else part


def _is_empty(part: Data) -> bool:
    return is_empty(_in_memory(part))


def _fit(
    first: Posterior | Callable[..., Posterior],
    number: int,
    shared: Arguments,
    keys: list[int | str],
    *parts: Data,
) -> Posterior | None:
    """The posterior of one partition, or None if it has no rows.

    ``first`` is the posterior of the first partition, or the function that will fit that one.
    """
    arguments = shared | dict(zip(keys, map(_in_memory, parts), strict=True))
    keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
    data = [arguments[i] for i in range(len(arguments) - len(keywords))]
    with naming(f"Partition {number}"):
        if not isinstance(first, Posterior):
            return first(*data, **keywords)
        if data and is_empty(data[0]):
            return None
        return type(first)(first.model, first.statistics_of(*data, **keywords))


def _merge(*posteriors: Posterior | None) -> Posterior | None:
    present = [posterior for posterior in posteriors if posterior is not None]
    return reduce(lambda a, b: a.merge(b), present) if present else None
