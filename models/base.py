"""What every model is: a reader of observations, and a NumPyro program over them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from conjugant.core.lazy import jnp, numpyro
from conjugant.core.types import Array
from conjugant.models.settings import Settings
from conjugant.reading.arrays import dense, is_traced

#: The name of the plate over observations.
ROW = "row"


@dataclass(frozen=True)
class Program:
    """A NumPyro function with its arguments, kept apart so that it compiles once for a shape.

    Attributes
    ----------
    function
        A module-level function of ``numpyro.sample`` statements.
    rows
        Its arguments that have one entry for each observation, ``weights`` among them, or
        None where they are to be generated. A row of zeros must be valid, as padding.
    settings
        Its other arguments, as any pytree. Arrays and floats can change without a new
        compilation; other leaves are static and must be hashable.
    """

    function: Callable[..., None]
    rows: dict[str, Array]
    settings: dict[str, Any] = field(default_factory=dict)

    def __call__(self) -> None:
        program = self.window(0, 1) if self.rows and not len(self) else self  # no empty plates
        self.function(**{k: dense(v) for k, v in program.rows.items()}, **self.settings)

    def __len__(self) -> int:
        return len(self.rows["weights"]) if self.rows else 0

    def window(self, start: int, size: int) -> Self:
        """The same program on ``size`` rows from ``start``, padded with rows of weight zero."""

        def cut(values: Array) -> Array:
            part = dense(values[start : start + size])
            part = part if part.dtype.kind == "i" else part.astype(float, copy=False)
            return np.pad(part, [(0, size - len(part))] + [(0, 0)] * (part.ndim - 1))

        return replace(self, rows={k: v if v is None else cut(v) for k, v in self.rows.items()})


@dataclass(frozen=True, eq=False, repr=False)
class Model(Settings, ABC):
    """An immutable callable that stock NumPyro accepts as a model."""

    #: The class of its posterior, or "module:class" to import that on first use.
    posterior: ClassVar[type | str]

    def __call__(self, *data: Any, **options: Any) -> None:
        """Run the program on the arguments of :meth:`read`."""
        self.program(self.read(*data, **options))()

    @abstractmethod
    def read(self, *data: Any, **options: Any) -> Any:
        """Check the observations, and return them as this model's record of rows."""

    @abstractmethod
    def program(self, rows: Any) -> Program:
        """Bind the model's NumPyro function to rows from :meth:`read`."""


@contextmanager
def observations(weights: Array, plate: str = "column") -> Iterator[None]:
    """The plate over rows, in which a row of weight k counts k times.

    Weights of shape (rows, columns) weigh each cell, and add a second plate, named ``plate``.
    """
    with ExitStack() as stack:
        for axis, (name, size) in enumerate(zip((ROW, plate), weights.shape, strict=False)):
            stack.enter_context(numpyro.plate(name, size, dim=axis - weights.ndim))
        stack.enter_context(numpyro.handlers.mask(mask=weights > 0))
        # ArviZ 1.3's from_numpyro fails on an array of scales, so use one only where it counts.
        if is_traced(weights) or np.any((weights != 0) & (weights != 1)):
            stack.enter_context(numpyro.handlers.scale(scale=jnp.where(weights > 0, weights, 1.0)))
        yield


@contextmanager
def groups(count: int | None) -> Iterator[None]:
    """The plate over the groups of ``by=``. Without groups it does nothing."""
    with ExitStack() as stack:
        if count is not None:
            stack.enter_context(numpyro.plate("group", count))
        yield


def of_group(value: Array, group: Array | None) -> Array:
    """Each row's own group's ``value``. Without groups, the one value."""
    return value if group is None else value[group]
