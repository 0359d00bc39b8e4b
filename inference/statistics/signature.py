"""The signature of observed data: numbers that every model of the same observations shares.

``cj.compare`` uses it to refuse evidences of different data. It does not depend on the order of
the rows, on how they were cut into batches, or on how the model groups them.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from conjugant.core.types import Array, Levels, Numbers

#: Numbers that differ by less than this share of their size differ only by rounding.
TOLERANCE = 1e-9


class Variable(NamedTuple):
    """The count and the mean of some values, and their summed squared and cubed deviations.

    ``cubes`` is nan where it is not known. ``discrete`` counts the values that the model gives a
    probability, and not a density.
    """

    n: float
    mean: float
    squares: float
    cubes: float
    discrete: float = 0.0

    @classmethod
    def pooled(
        cls, n: Numbers, mean: Numbers, squares: Numbers, cubes: Numbers, discrete: Numbers = 0.0
    ) -> Self:
        """The values of several parts together. Each argument has an entry for each part."""
        total = float(np.sum(n))
        centre = float(np.sum(n * mean)) / (total or 1)
        step = np.subtract(mean, centre)
        return cls(
            total,
            centre,
            np.sum(squares + n * step**2),
            np.sum(cubes + 3 * step * squares + n * step**3),
            np.sum(discrete),
        )

    def matches(self, other: "Variable") -> bool:
        if abs(self.n - other.n) > TOLERANCE * self.n:
            return False
        n = self.n or 1
        sd, other_sd = np.sqrt(self.squares / n), np.sqrt(other.squares / n)
        slack = TOLERANCE * sd + 1e-14 * abs(self.mean)
        return not (
            abs(self.mean - other.mean) > slack
            or abs(sd - other_sd) > slack
            or abs(self.cubes - other.cubes) > 100 * n * sd**2 * slack
        )


@dataclass(frozen=True, eq=False)
class Signature:
    """What a model's statistics say of the observations that it explains.

    Attributes
    ----------
    variables
        Each observed variable, by name.
    details
        Finer figures, or labels, that only some models have. They are compared where both do.
    response, correlations
        For a regression, the response's name and how strongly it goes with each named column.
        They tell apart two responses with the same values in another order, such as ranks.
    """

    variables: dict[Hashable, Variable]
    details: dict[Hashable, Array | Levels] = field(default_factory=dict)
    response: str | None = None
    correlations: dict[Hashable, float] = field(default_factory=dict)

    @classmethod
    def of_table(cls, labels: Sequence[Hashable], counts: Array, name: Hashable = None) -> Self:
        """A discrete variable. Labels that are not numbers stand for their codes 0, 1, 2, ..."""
        seen = {label: n for label, n in zip(labels, counts, strict=True) if n}
        numeric = all(isinstance(label, Real) for label in seen)
        found = tuple(sorted(seen, key=str))
        if numeric:
            found = tuple(found[i] for i in np.argsort(np.array(found, dtype=float), kind="stable"))
        n = np.array([seen[label] for label in found])
        values = np.array(found, dtype=float) if numeric else np.arange(len(found))
        details: dict[Hashable, Array | Levels] = {("counts", name): n}
        if not numeric:
            details["labels", name] = found
        return cls({name: Variable.pooled(n, values, 0.0, 0.0, n)}, details)

    def __or__(self, other: "Signature") -> "Signature":
        return Signature(self.variables | other.variables, self.details | other.details)

    def total(self, without: Sequence[Hashable] = ()) -> Variable:
        """The variables pooled, apart from those named in ``without``."""
        parts = [v for name, v in self.variables.items() if name not in without]
        return Variable.pooled(*np.reshape(parts, (-1, len(Variable._fields))).T)

    @property
    def is_discrete(self) -> bool:
        """Whether the model gives every observation a probability, and none a density."""
        total = self.total()
        return total.discrete >= total.n * (1 - TOLERANCE)

    def matches(self, other: "Signature") -> bool:
        """Whether the observations are the same. Variables with unlike names are pooled."""
        shared = self.details.keys() & other.details.keys()
        if not all(_same(self.details[key], other.details[key]) for key in shared):
            return False
        if self.response != other.response and any(
            abs(r - other.correlations.get(name, r)) > 1e-6 for name, r in self.correlations.items()
        ):
            return False
        if not (self.variables and other.variables):
            return bool(shared) or not (self.total().n or other.total().n or self.details)
        names = list(self.variables.keys() & other.variables.keys())
        pairs = [(self.variables[name], other.variables[name]) for name in names]
        return all(a.matches(b) for a, b in [*pairs, (self.total(names), other.total(names))])

    def may_be_reordered(self, other: "Signature") -> bool:
        """Whether two responses have different names, and no column by which to match them."""
        named = self.response is not None and other.response is not None
        shared = self.correlations.keys() & other.correlations.keys()
        return named and self.response != other.response and not shared


def _same(a: Array | Levels, b: Array | Levels) -> bool:
    if isinstance(a, tuple) or isinstance(b, tuple):
        return bool(a == b)
    slack = TOLERANCE * np.abs(a).max(initial=0)
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=slack)
