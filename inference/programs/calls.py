"""A user's function with its arguments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import jax
import numpy as np
import numpyro
from numpyro.primitives import Message

from conjugant.core.signatures import parameters_of
from conjugant.core.types import Array, Data
from conjugant.inference.programs.independent import IndependentBatches
from conjugant.reading.arrays import numbers
from conjugant.reading.frames import index_of, require_aligned

_TABLE_LIBRARIES = "pandas", "polars", "pyarrow"


def _library(value: Data) -> str:
    return type(value).__module__.partition(".")[0]


def is_column(value: Data) -> bool:
    kind = type(value).__name__
    return _library(value) in _TABLE_LIBRARIES and kind.endswith(("Series", "Array"))


def is_array_like(value: Data) -> bool:
    """Whether JAX can use this only once it is converted: a list, a column or a masked array."""
    return type(value) is list or is_column(value) or isinstance(value, np.ma.MaskedArray)


def _widened(array: Array) -> Array:
    """A copy in 64 bits, since JAX computes in single precision on anything narrower."""
    kind = array.dtype.kind
    return array.astype(np.float64 if kind == "f" else np.int64 if kind in "iu" else array.dtype)


def _copy(value: Data, name: str, convert: bool) -> Data:
    """A private copy of an argument. With ``convert``, what is like an array becomes one."""
    if convert and is_array_like(value):
        try:
            array = np.asarray(value)
            if array.dtype == object or np.ma.is_masked(value):
                array = numbers(value, name)
        except ValueError:  # it is ragged, or not numbers, and the function knows what to do
            return _copy(value, name, convert=False)
        if array.dtype.kind in "biuf":
            return _widened(array)
    if isinstance(value, jax.Array) and value.dtype.kind in "iuf" and value.itemsize < 8:
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return jax.device_put(_widened(np.asarray(value)))
    if isinstance(value, np.ndarray):
        return _widened(value)
    if isinstance(value, np.number):
        return value.item()
    if type(value) is dict:
        return {key: _copy(part, f"{name}[{key!r}]", convert) for key, part in value.items()}
    if type(value) is list and set(map(type, value)) <= {bool, int, float}:
        return value.copy()
    if isinstance(value, list | tuple):
        parts = [_copy(part, name, convert) for part in value]
        return getattr(value, "_make", type(value))(parts)  # a named tuple is built by _make
    method = {"pandas": "copy", "polars": "clone"}.get(_library(value), "")
    return getattr(value, method)() if hasattr(value, method) else value


class _ArrayObservations(numpyro.primitives.Messenger):
    """Lets a list, a series or a masked array be a site's ``obs``."""

    def process_message(self, msg: Message) -> None:
        if msg["type"] == "sample" and is_array_like(msg["value"]):
            msg["value"] = _copy(msg["value"], msg["name"], convert=True)


@dataclass(frozen=True, eq=False)
class Call:
    """A NumPyro function of no arguments: the user's, on a private copy of the user's data."""

    function: Callable[..., object]
    data: Sequence[Data]
    options: Mapping[str, Data]

    def copied(self, convert: bool) -> Self:
        """The call on copies. With ``convert``, lists and series become arrays."""
        named = {f"argument {i + 1}": value for i, value in enumerate(self.data)} | {**self.options}
        if convert:
            indexed = [(name, x) for name, x in named.items() if index_of(x) is not None]
            for (_, first), (name, later) in combinations(indexed, 2):
                require_aligned(later, index_of(first), name)
        copies = {name: _copy(value, name, convert) for name, value in named.items()}
        options = {name: copies.pop(name) for name in self.options}
        return replace(self, data=tuple(copies.values()), options=options)

    def on_device(self) -> Self:
        """The call with JAX arrays, which a latent or the counter of a ``scan`` can index."""

        def put(value: Data) -> Data:
            numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
            return jax.device_put(value) if numeric else value

        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return self.with_arguments(jax.tree.map(put, self.arguments))

    @property
    def independent(self) -> bool:
        """Whether the user has declared that calls of the function are independent."""
        return isinstance(self.function, IndependentBatches)

    @property
    def _positional(self) -> list[str]:
        """The name of each positional argument."""
        names = [p.name for p in parameters_of(self.function) if p.kind is not p.KEYWORD_ONLY]
        return [names[i] if i < len(names) else f"argument {i + 1}" for i in range(len(self.data))]

    @property
    def arguments(self) -> dict[str, Data]:
        """Each argument by name, whether it is given by position, by keyword or by default."""
        parameters = parameters_of(self.function)
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        return defaults | dict(zip(self._positional, self.data, strict=True)) | {**self.options}

    def with_arguments(self, arguments: Mapping[str, Data]) -> Self:
        """The call with other values of some of its :attr:`arguments`."""
        mine = self.arguments
        changed = {k: x for k, x in arguments.items() if k not in mine or x is not mine[k]}
        data = tuple(changed.pop(name, mine[name]) for name in self._positional)
        return replace(self, data=data, options={**self.options} | changed)

    def __call__(self, validate: bool = False) -> None:
        fresh = self.copied(convert=False)  # the function may change its arguments in place
        # Validation compiles each of its comparisons. The rules check values in NumPy instead.
        with numpyro.validation_enabled(validate), _ArrayObservations():
            self.function(*fresh.data, **fresh.options)

    def in_jax(self, validate: bool = False) -> None:
        """With observations as JAX arrays. NumPy cannot test them against a latent bound."""

        def observed(site: Message) -> jax.Array | None:
            return jax.numpy.asarray(site["value"]) if site.get("is_observed") else None

        with numpyro.handlers.substitute(substitute_fn=observed):
            self(validate)
