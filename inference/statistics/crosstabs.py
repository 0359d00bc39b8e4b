"""Many contingency tables from the same columns of codes, in few passes."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from conjugant.core.threads import over_rows
from conjugant.core.types import Array
from conjugant.reading.columns import is_unit

BLOCK_ROWS = 2**17
#: Tables are counted together while their joint table, which must stay in cache, is this small.
SHARED_CELLS = 2**13
#: Up to this many cells, a pass over bytes for each is quicker than one pass of scattered sums.
COMPARED_CELLS = 16

Name = TypeVar("Name", bound=Hashable)


def crosstabs(
    codes: Mapping[Name, Array],
    sizes: Mapping[Name, int],
    scopes: Sequence[tuple[Name, ...]],
    weights: Array,
) -> list[Array]:
    """For each scope, a tuple of columns, the total weight of each combination of their codes.

    Counting costs far more than packing codes into a key, so several small tables are counted as
    one joint table, and read off as its margins.
    """
    joints, homes = _share(scopes, sizes, min(SHARED_CELLS, len(weights) // 64))
    shapes = [tuple(sizes[column] for column in joint) for joint in joints]

    def work(start: int, stop: int) -> list[Array]:
        return [
            _count([codes[column][start:stop] for column in joint], shape, weights[start:stop])
            for joint, shape in zip(joints, shapes, strict=True)
        ]

    largest = max(map(math.prod, shapes))  # each thread has its own copy of every table
    cheap = largest <= max(BLOCK_ROWS, len(weights) // 16)
    cells = len(weights) * len(joints) if cheap else 0
    parts = zip(*over_rows(work, len(weights), cells), strict=True)
    totals = [sum(others, first) for first, *others in parts]
    tables = []
    for scope, home in zip(scopes, homes, strict=True):
        axes = [joints[home].index(column) for column in scope]
        rest = [axis for axis in range(len(joints[home])) if axis not in axes]
        table = totals[home].transpose(axes + rest)
        tables.append(
            table.reshape(*table.shape[: len(axes)], -1).sum(-1) if rest else table.copy()
        )
    return tables


def _share(
    scopes: Sequence[tuple[Name, ...]], sizes: Mapping[Name, int], most: int
) -> tuple[list[tuple[Name, ...]], list[int]]:
    """Joint scopes of up to ``most`` cells that cover ``scopes``, and which one covers each."""

    def cells(columns: tuple[Name, ...]) -> int:
        return math.prod(max(sizes[column], 2) for column in columns)

    if most < 64:
        return list(scopes), list(range(len(scopes)))
    joints: list[tuple[Name, ...]] = []
    homes = [0] * len(scopes)
    for i in sorted(range(len(scopes)), key=lambda i: -cells(scopes[i])):
        extras = (tuple(c for c in scopes[i] if c not in joint) for joint in joints)
        fits = [(cells(x), j, x) for j, x in enumerate(extras) if cells(joints[j] + x) <= most]
        _, homes[i], extra = min(fits, default=(0, len(joints), scopes[i]))
        if not fits:
            joints.append(())
        joints[homes[i]] += extra
    return joints, homes


def _count(columns: list[Array], shape: tuple[int, ...], weights: Array) -> Array:
    cells = math.prod(shape)
    total = np.zeros(cells)
    kind = np.int8 if cells < 2**7 else np.int16 if cells < 2**15 else np.intp
    compared = is_unit(weights) and cells <= min(COMPARED_CELLS, len(weights) // 1024)
    height = 4 * BLOCK_ROWS if compared else max(BLOCK_ROWS, 4 * cells)
    for start in range(0, len(weights), height):
        block = slice(start, start + height)
        key: Array = columns[0][block].astype(kind)
        for column, size in zip(columns[1:], shape[1:], strict=True):
            key *= size
            key += column[block]
        if compared:
            total += [np.count_nonzero(key == cell) for cell in range(cells)]
        else:
            total += np.bincount(key, weights[block], cells)
    return total.reshape(shape)
