"""The names and shapes of a function's sites, found without computing anything."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import Transform

from conjugant.core.errors import DataError, NotConjugateError
from conjugant.inference.checking.compiled import tracing
from conjugant.inference.labelling import Axes
from conjugant.inference.programs.calls import Call, is_column


def not_conjugate(site: str, reason: str) -> NotConjugateError:
    """The refusal of one site. ``reason`` is a clause about it."""
    return NotConjugateError(
        f"No exact posterior is known for site {site!r}: {reason}. Sample the program with cj.nuts."
    )


class Outline(NamedTuple):
    """A sample site: its distribution, its shape, and the plate of each axis, from the end."""

    kind: type
    shape: tuple[int, ...]
    observed: bool
    discrete: bool
    enumerable: bool
    plates: dict[int, str]


@contextmanager
def in_float64() -> Iterator[None]:
    """The context in which a user's function runs: double precision, and one thread at a time."""
    with tracing, jax.enable_x64(True):
        yield


def unwrap(fn: Any) -> tuple[Any, list[tuple[Any, int]]]:
    """The distribution inside ``expand``, ``to_event`` and ``mask``, and each mask on the way.

    A mask comes with the number of the inner distribution's batch axes that it lacks.
    """
    outer = []
    while type(fn) in (dist.ExpandedDistribution, dist.Independent, dist.MaskedDistribution):
        outer.append(fn)
        fn = fn.base_dist
    masked = [layer for layer in outer if type(layer) is dist.MaskedDistribution]
    return fn, [(layer._mask, layer.event_dim - fn.event_dim) for layer in masked]


def _is_discrete(fn: Any) -> bool:
    try:
        return bool(fn.support.is_discrete)
    except NotImplementedError:
        return False


def _placeholder(site: dict[str, Any]) -> Any:
    if site["type"] == "plate" and site["value"] is None:
        raise DataError(
            f"The plate {site['name']!r} draws a subsample, so the program has no one posterior: "
            "remove its subsample_size."
        )
    if site["type"] != "sample" or site["is_observed"]:
        return None
    shape = site["kwargs"]["sample_shape"] + site["fn"].shape()
    return jnp.zeros(shape, int if _is_discrete(site["fn"]) else float)


def _require_arrays(name: str, *parts: Any) -> None:
    def is_list(part: Any) -> bool:
        return (
            isinstance(part, list)
            and bool(part)
            and not isinstance(part[0], dist.Distribution | Transform)
        )

    for leaf in jax.tree.leaves(parts, is_list):
        if is_list(leaf) or is_column(leaf):
            raise DataError(f"Site {name!r} is given a {type(leaf).__name__}: it needs an array.")


def survey(call: Callable[[], None]) -> dict[str, Outline]:
    """The sample sites, in the order in which the function reaches them."""
    found = {}

    def run() -> None:
        trace = handlers.trace(handlers.substitute(call, substitute_fn=_placeholder)).get_trace()
        for name, site in trace.items():
            if site["type"] == "sample":
                fn = site["fn"]
                _require_arrays(name, fn, site["value"], site["scale"])
                found[name] = Outline(
                    type(unwrap(fn)[0]),
                    jnp.shape(site["value"]),
                    site["is_observed"],
                    _is_discrete(fn),
                    fn.has_enumerate_support,
                    {plate.dim - fn.event_dim: plate.name for plate in site["cond_indep_stack"]},
                )

    with in_float64():
        jax.eval_shape(run)
    return found


def bind(
    function: Callable[..., Any], data: Any, options: Mapping[str, Any]
) -> tuple[Call, dict[str, Outline]]:
    """A function with its arguments, and its sites. Lists and series become arrays if they must."""
    try:
        call = Call.of(function, data, options, columns=False)
        return call, survey(call)
    except Exception as first:  # only now convert, since + and .std() differ on an array
        try:
            call = Call.of(function, data, options, columns=True)
            return call, survey(call)
        except AttributeError:  # it wants its series after all, as in y.to_numpy()
            raise first from None


def axes_of(sites: Mapping[str, Outline]) -> Axes:
    """An axis has the name of its plate, or else ArviZ's default name. Its labels count from 0."""
    sizes = dict.fromkeys(("chain", "draw", *sites), -1)
    axes: Axes = {}
    for name, site in sites.items():
        axes[name] = {}
        for axis, size in enumerate(site.shape):
            plate = site.plates.get(axis - len(site.shape))
            named = plate is not None and sizes.setdefault(plate, size) == size
            axes[name][plate if plate and named else f"{name}_dim_{axis}"] = range(size)
    return axes
