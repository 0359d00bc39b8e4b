"""The refusal of an index out of range, which JAX would silently move to the nearest end."""

from collections.abc import Callable

import jax
import numpy as np
import numpyro
from numpyro import handlers

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Sites
from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.interpreter import Interpreter
from conjugant.inference.programs.survey import in_float64

#: An arbitrary entry. It is finite, so that a weight of zero cancels it.
STAND_IN = 0.618


def require_indexes_in_range(call: Callable[[], None], point: Sites) -> None:
    """Refuse a log density at ``point`` that changes with what an index out of range finds."""

    def densities() -> Sites:
        trace = handlers.trace(handlers.substitute(call, jax.device_put(point))).get_trace()
        return {
            name: site["fn"].log_prob(site["value"])
            * (1 if site["scale"] is None else site["scale"])
            for name, site in trace.items()
            if site["type"] == "sample"
        }

    with in_float64(), numpyro.validation_enabled(False), np.errstate(all="ignore"):
        closed, names = jax.make_jaxpr(densities, return_shape=True)()
        runs = [
            Interpreter(LatentLayout({}, {}), fill).run(closed, []) for fill in (None, STAND_IN)
        ]
    for name, clamped, filled in zip(names, *runs, strict=True):
        if len(rows := np.argwhere(~np.isclose(clamped, filled, 1e-12, 0, equal_nan=True))):
            place = f"[{listing(rows[0])}]" if rows.size else ""
            raise DataError(
                f"{name}{place} depends on an index that is out of range. Count groups from 0, "
                "and give the array an entry for each, or mask the row out."
            )
