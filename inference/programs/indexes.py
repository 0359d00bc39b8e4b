"""A function's sites at one value of the latents, and the refusal of an index out of range.

JAX silently moves such an index to the nearest end. It is an error if what it finds matters, which
shows when other values are put in the place of what it finds.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.primitives import Message

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Sites, Tensor
from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.interpreter import Interpreter
from conjugant.inference.programs.known import StandIn
from conjugant.inference.programs.survey import in_float64, site_shape

#: They are finite, so that a weight of zero cancels them. Whole numbers are often compared with a
#: threshold, so there is a small one and a large one.
STAND_INS = StandIn(0.618, 0), StandIn(1.618, 1_000_003)

#: From a site of a trace to some arrays, by name.
Reader = Callable[[Message], dict[str, Tensor]]


def _possible_value(site: Message) -> "Tensor | None":
    """Ones, or else some value in the support, for a site that has no value yet."""
    if site["type"] != "sample" or site["value"] is not None:
        return None
    support = site["fn"].support
    ones = jnp.ones(site_shape(site), int if support.is_discrete else float)
    return jnp.where(jnp.all(support(ones)), ones, support.feasible_like(ones))


def read_sites(
    call: Callable[[], None], point: Sites, read: Reader, check_indexes: bool = False
) -> dict[str, dict[str, Array]]:
    """What ``read`` finds at each site, in the function's order, with the latents at ``point``.

    It is computed in NumPy, so that nothing is compiled.
    """
    order: list[str] = []

    def run() -> dict[str, dict[str, Tensor]]:
        values = jax.device_put(point)

        def value(site: Message) -> "Tensor | None":
            return values[site["name"]] if site["name"] in values else _possible_value(site)

        trace = handlers.trace(handlers.substitute(call, substitute_fn=value)).get_trace()
        found = {k: read(x) for k, x in trace.items() if x["type"] in ("sample", "deterministic")}
        order.extend(name for name in found if found[name])
        return found

    def evaluate(interpreter: Interpreter) -> dict[str, dict[str, Array]]:
        found = jax.tree.unflatten(jax.tree.structure(shapes), interpreter.run(closed, []))
        return {name: found[name] for name in order}

    with in_float64(), numpyro.validation_enabled(False), np.errstate(all="ignore"):
        closed, shapes = jax.make_jaxpr(run, return_shape=True)()
        clamped = evaluate(interpreter := Interpreter(LatentLayout({}, {})))
        if check_indexes and interpreter.out_of_range:
            for stand_in in STAND_INS:
                _require_alike(clamped, evaluate(Interpreter(interpreter.layout, stand_in)))
    return clamped


def _require_alike(clamped: dict[str, Sites], filled: dict[str, Sites]) -> None:
    for name, parts in clamped.items():
        for part, values in parts.items():
            differs = ~np.isclose(values, filled[name][part], 1e-12, 0, equal_nan=True)
            if len(rows := np.argwhere(differs)):
                place = f"[{listing(rows[0])}]" if rows.size else ""
                raise DataError(
                    f"{name}{place} depends on an index that is out of range. Count groups from "
                    "0, and give the array an entry for each. A row that is masked out may have "
                    "any index that is in range."
                )


def log_density(site: Message) -> Tensor:
    """The log density of each entry of a sample site, with its mask and its scale."""
    return site["fn"].log_prob(site["value"]) * (1 if site["scale"] is None else site["scale"])


def deterministic_values(site: Message) -> dict[str, Tensor]:
    leaves = jax.tree.leaves(site["value"]) if site["type"] == "deterministic" else []
    return {str(i): leaf for i, leaf in enumerate(leaves)}


def require_indexes_in_range(
    call: Callable[[], None], point: Sites, deterministic: bool = False
) -> None:
    """Refuse an index out of range that alters a density, or else a ``deterministic`` site."""

    def read(site: Message) -> dict[str, Tensor]:
        if site["type"] == "sample":
            return {"density": log_density(site)}
        return deterministic_values(site) if deterministic else {}

    read_sites(call, point, read, check_indexes=True)
