"""The names and shapes of a function's sites, found without computing anything."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import Transform
from numpyro.primitives import Message

from conjugant.core.errors import DataError, NotConjugateError
from conjugant.core.forks import require_working_jax
from conjugant.core.types import Tensor
from conjugant.inference.checking.compiled import tracing
from conjugant.inference.labelling import Axes
from conjugant.inference.programs.calls import Call, is_array_like

_WRAPPERS = dist.ExpandedDistribution, dist.Independent, dist.MaskedDistribution
_NEEDS_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


class _UntraceableError(NotConjugateError, DataError):
    """JAX cannot trace the function, so it can be neither solved, sampled nor optimised."""


class SiteRefusal(NotConjugateError):
    """The refusal of one site. ``reason`` is a clause about it."""

    def __init__(
        self, site: str, reason: str, remedy: str = "Sample the program with cj.nuts"
    ) -> None:
        super().__init__(site, reason, remedy)
        self.site, self.reason, self.remedy = site, reason, remedy

    def __str__(self) -> str:
        return f"No exact posterior is known for site {self.site!r}: {self.reason}. {self.remedy}."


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
    require_working_jax()
    with tracing, jax.enable_x64(True):
        yield


@contextmanager
def needing_gradients() -> Iterator[None]:
    """The context in which a function is differentiated. It explains JAX's refusal to do so."""
    try:
        yield
    except (ValueError, NotImplementedError) as error:
        if not re.search(
            "Reverse-mode differentiation|rule for .* not implemented|support JVP", str(error)
        ):
            raise
        raise DataError(
            "JAX cannot differentiate the function. In place of a while_loop, or a fori_loop whose "
            "length depends on a latent, use a scan of fixed length; and keep latents out of "
            "callbacks."
        ) from error


def unwrap(fn: dist.Distribution) -> tuple[dist.Distribution, list[tuple[Tensor, int]]]:
    """The distribution inside ``expand``, ``to_event`` and ``mask``, and each mask on the way.

    A mask comes with the number of the inner distribution's batch axes that it lacks.
    """
    masked = []
    while isinstance(fn, _WRAPPERS) and type(fn) in _WRAPPERS:  # a subclass may do anything
        if isinstance(fn, dist.MaskedDistribution):
            masked.append(fn)
        fn = fn.base_dist
    # NumPyro has no public way to read a mask.
    return fn, [(jnp.asarray(layer._mask), layer.event_dim - fn.event_dim) for layer in masked]


def _is_discrete(fn: dist.Distribution) -> bool:
    try:
        return bool(fn.support and fn.support.is_discrete)
    except NotImplementedError:
        return False


def site_shape(site: Message) -> tuple[int, ...]:
    """The shape of the value that a sample statement would draw."""
    return site["kwargs"].get("sample_shape", ()) + site["fn"].shape()


def _placeholder(site: Message) -> "Tensor | None":
    if site["type"] == "plate" and site["value"] is None:
        raise DataError(
            f"The plate {site['name']!r} draws a subsample, so the program has no one posterior: "
            "remove its subsample_size."
        )
    if site["type"] != "sample" or site["is_observed"]:
        return None
    return jnp.zeros(site_shape(site), int if _is_discrete(site["fn"]) else float)


def _require_arrays(name: str, *parts: object) -> None:
    def is_list(part: object) -> bool:
        return (
            isinstance(part, list)
            and bool(part)
            and not isinstance(part[0], dist.Distribution | Transform)
        )

    for leaf in jax.tree.leaves(parts, is_list):
        if is_array_like(leaf):
            raise DataError(f"Site {name!r} is given a {type(leaf).__name__}: it needs an array.")


def _require_broadcast(name: str, observed: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if any(
        m != n and 1 not in (m, n) for m, n in zip(observed[::-1], expected[::-1], strict=False)
    ):
        raise DataError(
            f"{name} has shape {observed}, but its distribution has shape {expected}: give the "
            "arguments the same rows."
        )


def survey(call: Callable[[], None]) -> dict[str, Outline]:
    """The sample sites, in the order in which the function reaches them."""
    found = {}

    def run() -> None:
        trace = handlers.trace(handlers.substitute(call, substitute_fn=_placeholder)).get_trace()
        for name, site in trace.items():
            if site["type"] == "sample":
                fn = site["fn"]
                _require_arrays(name, fn, site["value"], site["scale"])
                _require_broadcast(name, jnp.shape(site["value"]), fn.shape())
                found[name] = Outline(
                    type(unwrap(fn)[0]),
                    jnp.shape(site["value"]),
                    site["is_observed"],
                    _is_discrete(fn),
                    fn.has_enumerate_support,
                    {plate.dim - fn.event_dim: plate.name for plate in site["cond_indep_stack"]},
                )

    try:
        with in_float64():
            jax.eval_shape(run)
    except AssertionError as error:
        if "size of plate should be positive" not in str(error):
            raise
        raise DataError(
            "A plate of the function has size 0, which NumPyro does not allow: pass at least one "
            "row, or use no plate."
        ) from None
    return found


def bind(call: Call) -> tuple[Call, dict[str, Outline]]:
    """A call on its own copy of the data, and its sites.

    Lists and series become arrays only if they must, since ``+`` and ``.std()`` differ on an array.
    """
    try:
        own = call.copied(convert=False)
        return own, survey(own)
    except Exception as first:
        try:
            own = call.copied(convert=True)
            return own, survey(own)
        except AttributeError:  # it wants its series after all, as in y.to_numpy()
            raise first from None
        except _NEEDS_A_VALUE as error:
            with suppress(*_NEEDS_A_VALUE):
                return (own := own.on_device()), survey(own)
            raise _UntraceableError(
                "The function needs the value of a latent, or of a JAX computation, for a Python "
                "branch, a size or a NumPy call, so it cannot be traced. Use jax.numpy on "
                "latents, and NumPy on data that set sizes."
            ) from error


def axes_of(sites: Mapping[str, Outline], taken: Iterable[str] = ()) -> Axes:
    """An axis has the name of its plate, or else ArviZ's default name. Its labels count from 0.

    No axis has the name of a site, or one that is ``taken``.
    """
    sizes = dict.fromkeys(("chain", "draw", *sites, *taken), -1)
    axes: Axes = {}
    for name, site in sites.items():
        axes[name] = {}
        for axis, size in enumerate(site.shape):
            plate = site.plates.get(axis - len(site.shape))
            named = plate is not None and sizes.setdefault(plate, size) == size
            axes[name][plate if plate and named else f"{name}_dim_{axis}"] = range(size)
    return axes
