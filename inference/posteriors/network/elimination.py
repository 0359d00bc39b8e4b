"""Variable elimination: a sum of a product of factors, taken a pair of factors at a time.

opt_einsum chooses the order. The arithmetic is in logs, so that neither a long list of evidence
nor a tiny probability underflows.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import quietly

#: The variables along the axes of a factor, in rising order.
Scope = tuple[int, ...]


class Step(NamedTuple):
    """Multiply the factors at ``positions``, each given one of ``shapes``, and sum out ``axes``."""

    positions: tuple[int, ...]
    shapes: tuple[tuple[int, ...], ...]
    axes: tuple[int, ...]


class Plan(NamedTuple):
    """The steps, and the cells of the largest product that they make."""

    steps: tuple[Step, ...]
    cells: int


@lru_cache(maxsize=256)
def plan(scopes: tuple[Scope, ...], sizes: tuple[int, ...], kept: int) -> Plan:
    """How to sum out every variable but ``kept``. Variable v has ``sizes[v]`` states."""
    from opt_einsum import paths

    path = paths.greedy(list(map(frozenset, scopes)), frozenset([kept]), dict(enumerate(sizes)))
    pending, steps, cells = list(scopes), [], 1
    uses = Counter([kept, *(v for scope in scopes for v in scope)])
    for chosen in path or [(0,)]:
        positions = tuple(sorted(chosen, reverse=True))
        parts = [pending.pop(position) for position in positions]
        uses.subtract(v for part in parts for v in part)
        union = sorted(set().union(*parts))
        shapes = tuple(tuple(sizes[v] if v in part else 1 for v in union) for part in parts)
        axes = tuple(axis for axis, v in enumerate(union) if not uses[v])
        steps.append(Step(positions, shapes, axes))
        pending.append(tuple(v for v in union if uses[v]))
        uses.update(pending[-1])
        cells = max(cells, math.prod(sizes[v] for v in union))
    return Plan(tuple(steps), cells)


def log_sum(logs: Array, axes: tuple[int, ...]) -> Array:
    """log Σ exp over ``axes``, which are dropped."""
    top = np.maximum(logs.max(axis=axes, keepdims=True), -1e300)
    shifted = logs - top
    return np.log(np.exp(shifted, out=shifted).sum(axis=axes)) + top.squeeze(axes)


@quietly
def eliminate(factors: Sequence[Array], order: Plan) -> Array:
    """The log of the sum, (states, batch), of log factors whose last axis is 1 or the batch."""
    pending = list(factors)
    for positions, shapes, axes in order.steps:
        first, *others = (
            pending.pop(position).reshape(*shape, -1)
            for position, shape in zip(positions, shapes, strict=True)
        )
        product = sum(others, first)
        pending.append(log_sum(product, axes) if axes else product)
    return pending[0]
