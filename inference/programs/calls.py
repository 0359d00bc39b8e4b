"""A user's function with its arguments."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np
import numpyro

from conjugant.models.reading.arrays import numbers

_TABLE_LIBRARIES = "pandas", "polars", "pyarrow"


def is_column(value: Any) -> bool:
    library = type(value).__module__.partition(".")[0]
    return library in _TABLE_LIBRARIES and type(value).__name__.endswith(("Series", "Array"))


def _widened(array: np.ndarray) -> np.ndarray:
    """A copy in 64 bits, since JAX computes in single precision on anything narrower."""
    kind = array.dtype.kind
    return array.astype(np.float64 if kind == "f" else np.int64 if kind in "iu" else array.dtype)


def _own(value: Any, name: str, columns: bool) -> Any:
    """A private copy of an argument. With ``columns``, lists and series become arrays."""
    if isinstance(value, jax.Array) and value.dtype.kind in "biuf":
        with jax.enable_x64(True):
            return jax.device_put(_widened(np.asarray(value)))
    if isinstance(value, np.ma.MaskedArray):
        return _widened(numbers(value, name)) if columns else value.copy()
    if isinstance(value, np.ndarray):
        return _widened(value)
    if isinstance(value, np.number):
        return value.item()
    if type(value) is dict:
        return {key: _own(part, f"{name}[{key!r}]", columns) for key, part in value.items()}
    if columns and (type(value) is list or is_column(value)):
        try:
            array = np.asarray(value)
            gaps = array.dtype == object
            array = numbers(array, name) if gaps else array
        except ValueError:  # ragged, or not numbers: the function knows what to do with it
            array = np.array("")
        if array.dtype.kind in "biuf":
            return _widened(array)
    if type(value) is list and set(map(type, value)) <= {bool, int, float}:
        return value.copy()
    if type(value) in (list, tuple):
        return type(value)(_own(part, name, columns) for part in value)
    pandas = sys.modules.get("pandas")
    return value.copy() if pandas and isinstance(value, pandas.DataFrame | pandas.Series) else value


class _ArrayObservations(numpyro.primitives.Messenger):
    """Lets a list or a series be a site's ``obs``."""

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample" and (type(msg["value"]) is list or is_column(msg["value"])):
            msg["value"] = _own(msg["value"], msg["name"], columns=True)


@dataclass(frozen=True, eq=False)
class Call:
    """A NumPyro function of no arguments: the user's, on a private copy of the user's data."""

    function: Callable[..., Any]
    data: tuple[Any, ...]
    options: dict[str, Any]

    @classmethod
    def of(
        cls, function: Callable[..., Any], data: Any, options: Mapping[str, Any], columns: bool
    ) -> Self:
        """With ``columns``, lists and series become arrays, which NumPyro needs."""
        return cls(
            function,
            tuple(_own(value, f"argument {i + 1}", columns) for i, value in enumerate(data)),
            {name: _own(value, name, columns) for name, value in options.items()},
        )

    def __call__(self, validate: bool = False) -> None:
        # Validation compiles each of its comparisons. The rules check values in NumPy instead.
        with numpyro.validation_enabled(validate), _ArrayObservations():
            self.function(*self.data, **self.options)

    def doubled(self) -> Self:
        """The call with every row twice. Rows are the first axis of the longest arguments."""

        def length(value: Any) -> int:
            sized = type(value) is list or is_column(value) or bool(getattr(value, "shape", ()))
            return len(value) if sized else -1

        arguments = self.data, self.options
        leaves, structure = jax.tree.flatten(arguments, lambda value: type(value) is list)
        rows = max(map(length, leaves), default=0)
        twice = np.tile(np.arange(max(rows, 0)), 2)

        def double(value: Any) -> Any:
            if isinstance(value, list):
                return value + value
            if isinstance(value, np.ndarray | jax.Array):
                with jax.enable_x64(True):
                    return value[twice]
            return value.take(twice) if hasattr(value, "take") else value[twice]

        leaves = [double(leaf) if length(leaf) == rows >= 0 else leaf for leaf in leaves]
        data, options = jax.tree.unflatten(structure, leaves)
        return replace(self, data=data, options=options)
