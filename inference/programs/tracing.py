"""Each sample site of a function, with its parameters as functions of the latents."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers

from conjugant.core.arguments import listing, refuse, require
from conjugant.core.errors import DataError, NotConjugateError
from conjugant.core.types import Array, Tensor
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.forms import (
    Finding,
    Form,
    LatentLayout,
    Opaque,
    is_known,
    positions_of,
    take,
)
from conjugant.inference.programs.indexes import require_indexes_in_range
from conjugant.inference.programs.interpreter import Interpreter
from conjugant.inference.programs.rules import parameters_of
from conjugant.inference.programs.survey import Outline, SiteRefusal, in_float64, unwrap

#: The number of axes that belong to one draw, for the parameters that have any.
_EVENT_AXES: dict[tuple[type, str], int] = {
    (dist.MultivariateNormal, "loc"): 1,
    (dist.MultivariateNormal, "scale_tril"): 2,
    (dist.InverseWishart, "scale_tril"): 2,
    (dist.Dirichlet, "concentration"): 1,
    (dist.CategoricalProbs, "probs"): 1,
    (dist.MultinomialProbs, "probs"): 1,
}
#: The parts that have the shape of a draw. cj.integrate writes a Normal site as the last two.
_LIKE_A_DRAW = "value", "residual", "spread"
_PARAMETER_WORDS = {
    "scale_tril": "covariance",
    "log_prob": "density",
    "residual": "loc",
    "spread": "scale",
}


def label(kind: type) -> str:
    return kind.__name__.removesuffix("Probs")


@dataclass(frozen=True, eq=False)
class Site:
    """A sample site, as a list of rows: the draws in its batch that are not masked out.

    Attributes
    ----------
    forms
        Its ``value`` and its parameters.
    batch, event
        The shape of its batch, and of one draw.
    kept, weights
        The flat position of each row in the batch, and the power that its density is raised to.
    """

    name: str
    kind: type
    observed: bool
    forms: dict[str, Finding]
    batch: tuple[int, ...]
    event: tuple[int, ...]
    kept: Array
    weights: Array
    layout: LatentLayout

    def refusal(self, part: str, predicate: str) -> NotConjugateError:
        what = _PARAMETER_WORDS.get(part, part)
        return SiteRefusal(self.name, f"the {what} of its {label(self.kind)} {predicate}")

    def distinct(self, part: str) -> tuple[Form, Array]:
        """A part without its repeats, as (cases, ...), and the case of each row."""
        form = self.forms[part]
        if isinstance(form, Opaque):
            raise self.refusal(part, form.reason)
        axes = len(self.event) if part in _LIKE_A_DRAW else _EVENT_AXES.get((self.kind, part), 0)
        own, event = form.shape[: len(form.shape) - axes], form.shape[len(form.shape) - axes :]
        cases = np.broadcast_to(positions_of(own), self.batch).ravel()[self.kept]
        used = np.bincount(cases, minlength=int(np.prod(own))) > 0
        positions = positions_of(form.shape).reshape(len(used), *event)[used]
        return take(form, positions), (np.cumsum(used) - 1)[cases]

    def rows(self, part: str) -> Form:
        """A part for each row, as (rows, ...)."""
        form, case = self.distinct(part)
        return form[case] if is_known(form) else form.take(positions_of(form.shape)[case])

    def known(self, part: str) -> Array:
        """A part that must be finite, and must not depend on the latents, as (rows, ...)."""
        form = self.rows(part)
        if sites := self.layout.sites_of(form):
            raise self.refusal(part, f"depends on {listing(sites)}, but it must be known")
        values = self.layout.constant(form).astype(float)
        self.require(np.isfinite(values), values, part, "be finite, or masked out")
        return values

    def require(self, ok: Array, values: Array, part: str, rule: str) -> None:
        """Refuse the first row of ``values`` (rows, ...) at which ``ok`` is false."""
        if not np.all(ok):
            row, *rest = np.unravel_index(np.argmin(ok), np.shape(ok))
            position = [*np.unravel_index(self.kept[row], self.batch), *rest]
            name = self.name if part == "value" else f"The {part} of {self.name}"
            raise refuse(name, position, values[(row, *rest)], rule)

    def require_finite(self, values: Array, part: str) -> None:
        """For the coefficients (rows, ...) of a part that depends on the latents."""
        rule = "be finite: look for a missing value or an index out of range, or mask the row out"
        self.require(np.isfinite(values), values, part, rule)


def trace_sites(call: Call, outlines: Mapping[str, Outline], layout: LatentLayout) -> list[Site]:
    """The sites of a call. An unobserved one that is not in ``layout`` is an unknown output."""
    unobserved = {name: site for name, site in outlines.items() if not site.observed}
    shapes: dict[str, tuple[tuple[int, ...], int, list[int]]] = {}

    def run(values: list[jax.Array]) -> dict[str, tuple[dict[str, Tensor], list[Tensor]]]:
        given = dict(zip(unobserved, values, strict=True))
        trace, parts = handlers.trace(handlers.substitute(call, given)).get_trace(), {}
        for name, outline in outlines.items():
            site, (base, masks) = trace[name], unwrap(trace[name]["fn"])
            wanted = parameters_of(outline.kind, name not in layout.shapes)
            forms = {part: getattr(base, part) for part in wanted} | {"value": site["value"]}
            if not wanted and outline.observed:
                possible = base.support(site["value"]) if base.support else True
                forms["log_prob"] = jnp.where(possible, base.log_prob(site["value"]), -jnp.inf)
            if site["scale"] is not None:
                masks.append((site["scale"], site["fn"].event_dim - base.event_dim))
            shape = np.broadcast_shapes(site["fn"].shape(), outline.shape)
            shapes[name] = shape, base.event_dim, [axes for _, axes in masks]
            parts[name] = forms, [mask for mask, _ in masks]
        return parts

    inputs = [
        jax.ShapeDtypeStruct(site.shape, np.int64 if site.discrete else np.float64)
        for site in unobserved.values()
    ]
    forms: list[Finding] = [
        layout.value(name)
        if name in layout.shapes
        else Opaque(f"depends on {name!r}, which is not observed", (name,))
        for name in unobserved
    ]
    with in_float64(), np.errstate(all="ignore"):
        closed, structure = jax.make_jaxpr(run, return_shape=True)(inputs)
        interpreter = Interpreter(layout)
        outputs = interpreter.run(closed, forms)
    if interpreter.out_of_range:
        require_indexes_in_range(call, layout.arbitrary_point())
    parts = jax.tree.unflatten(jax.tree.structure(structure), outputs)
    return [
        _site(name, outline, layout, parts[name], shapes[name])
        for name, outline in outlines.items()
    ]


def _site(
    name: str,
    outline: Outline,
    layout: LatentLayout,
    parts: tuple[dict[str, Finding], list[Finding]],
    shapes: tuple[tuple[int, ...], int, list[int]],
) -> Site:
    (forms, masks), (shape, event_axes, lacking) = parts, shapes
    batch, event = shape[: len(shape) - event_axes], shape[len(shape) - event_axes :]
    weights = np.ones(batch)
    for mask, axes in zip(masks, lacking, strict=True):
        if not is_known(mask):
            sites = listing(layout.sites_of(mask))
            raise SiteRefusal(name, f"its mask or its scale depends on {sites}")
        weights = weights * mask.reshape(mask.shape + (1,) * axes)
    require(np.isfinite(weights) & (weights >= 0), weights, f"The scale of {name}", "be at least 0")
    if name in layout.shapes and (weights.shape != batch or np.any(weights != 1)):
        raise SiteRefusal(
            name,
            "its prior is masked or scaled (to leave out missing observations, put "
            "numpyro.handlers.mask around the observed site alone, in place of obs_mask)",
        )
    if outline.observed and event and outline.shape[-len(event) :] != event:
        raise DataError(f"{name} has shape {outline.shape}: its last axes must be {event}.")
    kept = np.flatnonzero(weights)
    kind, observed = outline.kind, outline.observed
    return Site(
        name, kind, observed, forms, weights.shape, event, kept, weights.ravel()[kept], layout
    )
