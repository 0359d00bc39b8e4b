"""A user's function with its arguments."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import jax
import numpy as np
import numpyro

from conjugant.reading.arrays import numbers
from conjugant.reading.frames import index_of, require_aligned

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
        named = {f"argument {i + 1}": value for i, value in enumerate(data)} | dict(options)
        indexed = [(k, value) for k, value in named.items() if index_of(value) is not None]
        for (_, first), (name, later) in combinations(indexed if columns else (), 2):
            require_aligned(later, first.index, name)
        return cls(
            function,
            tuple(_own(value, f"argument {i + 1}", columns) for i, value in enumerate(data)),
            {name: _own(value, name, columns) for name, value in options.items()},
        )

    def __call__(self, validate: bool = False) -> None:
        # Validation compiles each of its comparisons. The rules check values in NumPy instead.
        with numpyro.validation_enabled(validate), _ArrayObservations():
            self.function(*self.data, **self.options)

    def in_jax(self, validate: bool = False) -> None:
        """With observations as JAX arrays. NumPy cannot test them against a latent bound."""

        def observed(site: dict[str, Any]) -> Any:
            return jax.numpy.asarray(site["value"]) if site.get("is_observed") else None

        with numpyro.handlers.substitute(substitute_fn=observed):
            self(validate)
