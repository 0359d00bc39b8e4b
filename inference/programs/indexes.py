"""The refusal of an index out of range, which JAX would silently move to the nearest end."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.forms import Layout
from conjugant.inference.programs.interpreter import Interpreter
from conjugant.inference.programs.survey import in_float64, placeholder
from conjugant.models.errors import DataError
from conjugant.models.reading.arrays import listing
from conjugant.models.types import Array, Sites


def _feasible(site: dict[str, Any]) -> Array:
    """A value in the support of an unobserved site."""
    zeros = placeholder(site)
    if zeros is None or zeros.dtype.kind != "f":
        return zeros
    transform = biject_to(site["fn"].support)
    return transform(jnp.zeros(transform.inverse_shape(zeros.shape)))


def require_indexes_in_range(call: Call) -> None:
    """Refuse a log density that changes if JAX does not clamp. A masked row's does not."""

    def densities() -> Sites:
        program = handlers.substitute(handlers.seed(call, 0), substitute_fn=_feasible)
        trace = handlers.trace(program).get_trace()
        sampled = {name: site for name, site in trace.items() if site["type"] == "sample"}
        return {name: site["fn"].log_prob(site["value"]) for name, site in sampled.items()}

    with in_float64(), numpyro.validation_enabled(False), np.errstate(all="ignore"):
        closed, names = jax.make_jaxpr(densities, return_shape=True)()
        strict = Interpreter(Layout({}, {})).run(closed, [])
        clamped = Interpreter(Layout({}, {}), clamps=True).run(closed, [])
    for name, mine, theirs in zip(names, strict, clamped, strict=True):
        if len(rows := np.argwhere(~np.isclose(mine, theirs, equal_nan=True))):
            place = f"[{listing(rows[0])}]" if rows.size else ""
            raise DataError(
                f"{name}{place} depends on an index that is out of range. Count groups from 0, "
                "and give the array an entry for each, or mask the row out."
            )
