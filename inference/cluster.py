"""Posteriors of Dask collections: the same statistics, reduced as a tree by Dask's scheduler."""

from collections.abc import Collection, Iterator
from functools import reduce
from typing import Any

import dask

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.inference.exact import posterior_of
from conjugant.inference.posterior import Posterior
from conjugant.inference.stream import is_empty, naming
from conjugant.models.base import Model

FAN_IN = 8


def exact_on_dask(model: Model, data: tuple[Any, ...], options: dict[str, Any]) -> Posterior:
    """``cj.exact`` where the rows are in Dask arrays, frames or bags."""
    arguments: dict[Any, Any] = dict(enumerate(data)) | options
    parts = _partitions({k: v for k, v in arguments.items() if dask.is_dask_collection(v)})
    if not hasattr(model, "function"):  # a user's own may take arrays of constants
        _refuse_rows({k: v for k, v in arguments.items() if k not in parts})
    shared = dask.delayed({k: v for k, v in arguments.items() if k not in parts}, traverse=False)
    rows = list(enumerate(zip(*parts.values(), strict=True)))
    # The first partition with rows fixes the columns and a formula's encoding for the others.
    while rows[1:] and dask.delayed(_is_empty)(rows[0][1][0]).compute():
        del rows[0]
    like, level = dask.delayed(model, traverse=False), []
    for number, row in rows:
        level.append(dask.delayed(_read)(like, number, shared, list(parts), *row))
        like = level[0]
    while len(level) > 1:  # neighbours merge in order, so a series keeps its windows
        level = [dask.delayed(_merge)(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    return level[0].compute()


def _refuse_rows(in_memory: dict[Any, Any]) -> None:
    """Every partition gets the whole of these arguments, so none may have rows."""
    for key, value in in_memory.items():
        names = key == "exog" and isinstance(value, list | tuple) and set(map(type, value)) == {str}
        if getattr(value, "shape", isinstance(value, Collection)) and not (
            names or isinstance(value, str)
        ):
            raise DataError(
                f"{key if isinstance(key, str) else f'Data argument {key + 1}'} is in memory, but "
                "other rows are in Dask: make it a Dask collection too, as with "
                "dask.array.from_array."
            )


def _partitions(collections: dict[Any, Any]) -> dict[Any, list[Any]]:
    """Each collection as a list of delayed runs of whole rows, cut at the same places."""
    heights = next((c.chunks[0] for c in collections.values() if hasattr(c, "chunks")), None)
    parts = {}
    for key, collection in collections.items():
        if hasattr(collection, "chunks"):
            chunks: dict[int, Any] = dict.fromkeys(range(1, collection.ndim), -1)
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


def _in_memory(part: Any) -> Any:
    """A bag's partition is a list of rows, and a list of records is a frame."""
    part = list(part) if isinstance(part, Iterator) else part
    records = isinstance(part, list) and part and isinstance(part[0], dict)
    return pd.DataFrame(part) if records else part


def _is_empty(part: Any) -> bool:
    return is_empty(_in_memory(part))


def _read(
    like: Any, number: int, shared: dict[Any, Any], keys: list[Any], *parts: Any
) -> Posterior | None:
    arguments = shared | dict(zip(keys, map(_in_memory, parts), strict=True))
    data = [arguments.pop(i) for i in range(sum(isinstance(key, int) for key in arguments))]
    with naming(f"Partition {number}"):
        if isinstance(like, Posterior) and is_empty(next(iter(data), None)):
            return None
        if isinstance(like, Posterior):
            return type(like)(like.model, like.statistics_of(*data, **arguments))
        return posterior_of(like, like.read(*data, **arguments))


def _merge(*posteriors: Any) -> Any:
    """Merge in order. None stands for partitions with no rows."""
    return reduce(lambda a, b: a.merge(b) if a and b else a or b, posteriors)
