"""What every model is: a reader of observations, and a NumPyro program over them."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.lazy import jnp, numpyro
from conjugant.core.types import Array, Data, Tensor
from conjugant.models.settings import Settings
from conjugant.reading.arrays import dense, is_traced
from conjugant.reading.frames import name_of

if TYPE_CHECKING:
    from jax.typing import ArrayLike

#: The name of the plate over observations.
ROW = "row"

P = TypeVar("P", covariant=True)
ProgramFunction = Callable[..., None]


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

    function: ProgramFunction
    rows: dict[str, Any]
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


class Names(NamedTuple):
    """What the user's data call the observations and their groups. Plots use these."""

    outcome: str | None = None
    groups: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Model(Settings, ABC, Generic[P]):
    """An immutable callable that stock NumPyro accepts as a model. P is its posterior's type."""

    #: The class of its posterior, or "module:class" to import that on first use.
    posterior: ClassVar[type | str]
    #: The settings that belong to the prior alone, and so leave the statistics as they are.
    hyperparameters: ClassVar[tuple[str, ...]] = ("prior",)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "read" in vars(cls):
            cls.read = _checking_arguments(cls.read)  # type: ignore[method-assign]

    def __call__(self, *data: Data, **options: Data) -> None:
        """Run the program on the arguments of :meth:`read`."""
        self.program(self.read(*data, **options))()

    def _names(self, /, *data: Data, **options: Data) -> Names:
        """The names in the arguments of :meth:`read`."""
        return Names(self._outcome(*data, **options), name_of(options.get("by")))

    def _outcome(self, /, *data: Data, **options: Data) -> str | None:
        """The name of the observations, which are the first argument unless a model says so."""
        keywords = (options[k] for k in ("y", "flips", "heads", "counts", "rolls") if k in options)
        return name_of(data[0] if data else next(keywords, None))

    @abstractmethod
    def read(self, *data: Any, **options: Any) -> Any:
        """Check the observations, and return them as this model's record of rows.

        If it has the keyword ``like``, a posterior passes its statistics there, so that new rows
        get the columns of the fit.
        """

    @abstractmethod
    def program(self, rows: Any) -> Program:
        """Bind the model's NumPyro function to rows from :meth:`read`."""


def _checking_arguments(read: Callable[..., object]) -> Callable[..., object]:
    """``read``, refusing the arguments that it does not have with a list of those that it has."""
    signature = inspect.signature(read)

    @wraps(read)
    def checked(model: Model[object], /, *data: Data, **options: Data) -> object:
        try:
            signature.bind(model, *data, **options)
        except TypeError as error:
            names = [k for k in list(signature.parameters)[1:] if k not in ("like", "response")]
            raise DataError(
                f"{type(model).__name__} cannot take these arguments ({error}). Its data and "
                f"keywords are {listing(names, len(names))}."
            ) from None
        return read(model, *data, **options)

    return checked


def observed(values: Array | None, weights: Array, name: str) -> Array:
    """An argument that a fit needs, unless there are no rows at all."""
    if values is None and len(weights):
        raise DataError(f"{name} is not given: a posterior needs it for each row.")
    return np.zeros(0, dtype=int) if values is None else values


@contextmanager
def observations(weights: Tensor, plate: str = "column") -> Iterator[None]:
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


def row_sd(sigma: "ArrayLike", precisions: Tensor | None) -> "ArrayLike":
    """σ / √precision for each row. A row of padding has the precision 0, and gets σ."""
    if precisions is None:
        return sigma
    return sigma / jnp.sqrt(jnp.where(precisions > 0, precisions, 1.0))


@contextmanager
def groups(count: int | None) -> Iterator[None]:
    """The plate over the groups of ``by=``. Without groups it does nothing."""
    with ExitStack() as stack:
        if count is not None:
            stack.enter_context(numpyro.plate("group", count))
        yield


def of_group(value: "ArrayLike", group: Tensor | None) -> Tensor:
    """Each row's own group's ``value``. Without groups, the one value."""
    return jnp.asarray(value) if group is None else jnp.asarray(value)[group]
