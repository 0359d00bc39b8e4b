"""Heavy dependencies, imported on first use, so that an exact fit never waits for JAX."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["arviz", "dist", "jax", "jnp", "numpyro", "nw", "pa", "pd", "sparse", "stats"]


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name
        self._module: Any = None

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # doctest, copy and debuggers probe for these
            raise AttributeError(attribute)
        if self._module is None:
            self._module = importlib.import_module(self._name)
        return getattr(self._module, attribute)


def arviz(part: str) -> Any:
    """``arviz_base`` or ``arviz_stats``, imported after NumPyro.

    Else ArviZ 1.3 registers a lazy NumPyro. A later ``from numpyro.infer import ...`` then loads
    that package twice, and leaves it without the submodules that ``from_numpyro`` needs.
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
    sparse = _Module("scipy.sparse")
    stats = _Module("scipy.stats")
