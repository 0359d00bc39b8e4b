"""Heavy dependencies, imported on first use, so that an exact fit never waits for JAX."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["arviz", "dist", "jax", "jnp", "numpyro", "nw", "pa", "pd", "pl", "sparse", "stats"]


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name
        self._module: ModuleType | None = None

    def __getattr__(self, attribute: str) -> object:
        if attribute.startswith("_"):  # doctest, copy and debuggers probe for these
            raise AttributeError(attribute)
        if self._module is None:
            # ArviZ may have left a lazy package in sys.modules. If the import of a submodule
            # wakes it, that submodule loads twice, so the package is imported first.
            importlib.import_module(self._name.partition(".")[0])
            self._module = importlib.import_module(self._name)
        return getattr(self._module, attribute)


def arviz(part: str) -> ModuleType:
    """``arviz_base`` or ``arviz_stats``, imported after NumPyro.

    ArviZ 1.3 would otherwise register a lazy NumPyro. A user's ``from numpyro.infer import ...``
    then loads that package twice, and leaves it without the submodules that ``from_numpyro`` needs.
    """
    importlib.import_module("numpyro")
    return importlib.import_module(f"arviz_{part}")


if TYPE_CHECKING:
    import jax
    import jax.numpy as jnp
    import narwhals as nw
    import numpyro
    import numpyro.distributions as dist
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from scipy import sparse, stats
else:
    dist = _Module("numpyro.distributions")
    jax = _Module("jax")
    jnp = _Module("jax.numpy")
    numpyro = _Module("numpyro")
    nw = _Module("narwhals")
    pa = _Module("pyarrow")
    pd = _Module("pandas")
    pl = _Module("polars")  # not a dependency: use it only on a user's Polars object
    sparse = _Module("scipy.sparse")
    stats = _Module("scipy.stats")
