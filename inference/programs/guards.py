"""The checks on a later call of a fitted function, for new batches and for predictions alike.

A function may do anything with its arguments, such as centre them, so its later calls need not
mean what the fitted one did. They do if one call on the old rows and the new rows together gives
the same answer. Where that cannot be shown, the later call is refused.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import constraints
from numpyro.primitives import Message

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Sites, Tensor
from conjugant.inference.programs.arguments import asked_like, joined
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.indexes import deterministic_values, read_sites
from conjugant.inference.programs.survey import Outline, bind, unwrap

_DECLARE = "If each call is meant to stand alone, fit cj.independent_batches(function)."


def require_same_latents(outlines: Mapping[str, Outline], layout: LatentLayout) -> None:
    if changed := _changed_latents(outlines, layout):
        raise DataError(
            f"With these arguments the function has no latent {changed[0]!r} of shape "
            f"{layout.shapes[changed[0]]}, as the posterior has: keep the latents' sizes as they "
            "were in the fit, or fit all the data in one call."
        )


def _changed_latents(outlines: Mapping[str, Outline], layout: LatentLayout) -> list[str]:
    found = {name: site.shape for name, site in outlines.items() if not site.observed}
    return [name for name, shape in layout.shapes.items() if found.get(name) != shape]


def _entries(outlines: Mapping[str, Outline]) -> int:
    return sum(math.prod(site.shape) for site in outlines.values())


def require_rows_stand_alone(
    old: Call,
    readings: Iterable[Call],
    layout: LatentLayout,
    agrees: Callable[[Call, dict[str, Outline]], bool],
    what: str,
) -> None:
    """Refuse new rows unless a call on those and the old ones keeps the latents, and ``agrees``.

    ``readings`` are the ways to make that call. ``what`` names the thing that ``agrees`` compares.
    """
    grown: list[str] = []
    compared = False
    # A user's function may raise anything on a wrong reading. That reading then shows nothing.
    with suppress(Exception):
        own = _entries(bind(old)[1])
        for reading in readings:
            with suppress(Exception):
                whole, outlines = bind(reading)
                if changed := _changed_latents(outlines, layout):
                    grown = changed
                elif _entries(outlines) == own:  # the function has not read the added rows
                    continue
                elif old.independent or agrees(whole, outlines):
                    return
                else:
                    compared = True
    if grown and not compared:
        raise DataError(
            f"The latents {listing(grown)} grow with the data, so they belong to the fitted rows, "
            "and these are others. Fit all the rows in one call, with any unknown observations "
            "masked, or, if the latents are shared, give their number as a plain int."
        )
    if compared:
        raise _differs(what)
    if not old.independent:
        raise DataError(
            "The function cannot be run on the fitted rows and these together, so it cannot be "
            f"shown to give them the same {what} apart as together. Let the calls differ only in "
            f"arrays of rows, and take the number of rows from those. {_DECLARE}"
        )


def _differs(what: str) -> DataError:
    return DataError(
        f"The function gives the fitted rows and these another {what} apart than together, as it "
        "does if it centres or scales its data, numbers its rows, takes lags, or observes a "
        f"constant. Prepare the data outside it, so that each row stands alone. {_DECLARE}"
    )


def _parameters(site: Message) -> dict[str, Tensor]:
    leaves = jax.tree.leaves(unwrap(site["fn"])[0]) if site["type"] == "sample" else []
    return {str(i): leaf for i, leaf in enumerate(leaves)}


def _distributions(call: Call, layout: LatentLayout) -> list[Sites]:
    """The parameters of each site that is not a latent, at one arbitrary value of the latents."""
    found = read_sites(call, layout.arbitrary_point(), _parameters)
    return [parts for name, parts in found.items() if name not in layout.shapes]


def _is_corner(part: Array, whole: Array, last: bool) -> bool:
    """Whether ``part`` is the first entries of ``whole`` along every axis, or the last."""
    part = np.array(part, float, ndmin=np.ndim(whole))
    if part.ndim > whole.ndim:  # a grid of rows, which the joined call has in one line
        part, whole = part.ravel(), whole.ravel()
    if any(m > n for m, n in zip(part.shape, whole.shape, strict=True)):
        return False
    corner = (np.flip(whole) if last else whole)[tuple(map(slice, part.shape))]
    rounding = 1e-12 * np.abs(part[np.isfinite(part)]).max(initial=0)
    return np.allclose(np.flip(part) if last else part, corner, 1e-9, rounding, equal_nan=True)


def _is_within(part: list[Sites], whole: list[Sites], last: bool = False) -> bool:
    """The same for all the sites. A function that loops over its rows has a site for each."""
    ends = whole[len(whole) - len(part) :] if last else whole[: len(part)]
    return len(ends) == len(part) and all(
        a.keys() == b.keys() and all(_is_corner(a[key], b[key], last) for key in a)
        for a, b in zip(part, ends, strict=True)
    )


def require_same_predictions(fitted: list[Call], new: Call, layout: LatentLayout) -> None:
    """Refuse a call whose rows would be predicted otherwise among the fitted rows."""
    old = None
    for call in fitted:
        if (old := asked_like(call, new)) is None:
            _require_same_start(call, new, layout)
            return
    assert old  # a posterior has at least one batch

    def agrees(whole: Call, _: object) -> bool:
        before, after, both = (_distributions(x, layout) for x in (bind(old)[0], new, whole))
        return _is_within(before, both) and _is_within(after, both, last=True)

    require_rows_stand_alone(old, joined(old, new), layout, agrees, "distribution")


def _require_same_start(fitted: Call, new: Call, layout: LatentLayout) -> None:
    """If only a number asks for more or fewer rows, the first rows must stay as they were."""
    if new.independent:
        return
    for a, b in zip(_distributions(fitted, layout), _distributions(new, layout), strict=False):
        for key in a.keys() & b.keys():
            short, long = sorted((a[key], b[key]), key=np.size)
            resized = short.ndim == long.ndim and short.shape != long.shape
            if resized and not _is_corner(short, long, last=False):
                raise _differs("distribution")


def _validity(site: Message) -> dict[str, Tensor]:
    """For each parameter of a site, where its value is one that the distribution allows."""
    fn = unwrap(site["fn"])[0]
    named = {
        name: fn.arg_constraints[name](jnp.asarray(value))
        for name, value in fn.get_args().items()
        if not constraints.is_dependent(fn.arg_constraints[name])
    }
    return named | {f"~{key}": ~jnp.isnan(leaf) for key, leaf in _parameters(site).items()}


def require_valid_inputs(call: Call, sites: list[str], arbitrary: Sites, typical: Sites) -> None:
    """Refuse a missing value, or an index or a number out of range, behind any of ``sites``.

    Indexes are tried at an ``arbitrary`` value of the latents, and ranges at a ``typical`` one.
    """

    def parameters(site: Message) -> dict[str, Tensor]:
        return _parameters(site) if site["name"] in sites else deterministic_values(site)

    def validity(site: Message) -> dict[str, Tensor]:
        return _validity(site) if site["name"] in sites else {}

    read_sites(call, arbitrary, parameters, check_indexes=True)
    for name, parts in read_sites(call, typical, validity).items():
        for part, valid in parts.items():
            if len(rows := np.argwhere(~np.asarray(valid))):
                what = "A parameter" if part.startswith("~") else f"The {part}"
                place = f"[{listing(rows[0])}]" if rows.size else ""
                raise DataError(
                    f"{what} of {name}{place} is not one that its distribution allows: look for "
                    "a missing value in the arguments, or one out of range."
                )
