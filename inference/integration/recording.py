"""One call of a function, traced once, with all that any choice of scalars may need of each site.

A Normal site of any kind is written as independent residuals, each with a spread:

    Normal, log-normal    residual = value − loc, or log value − loc        spread = scale
    random walk           residual = each step                             spread = scale
    multivariate Normal   residual = diag(L) L⁻¹ (value − loc)              spread = diag(L)
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TypeAlias, cast

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.linalg import solve_triangular
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.primitives import Message

from conjugant.core.arguments import require
from conjugant.core.types import Array, Sites, Tensor
from conjugant.inference.integration.columns import Columns
from conjugant.inference.integration.expansion import Expansion
from conjugant.inference.integration.tape import Tape, Varying
from conjugant.inference.programs import rules
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.forms import Finding, LatentLayout, is_known
from conjugant.inference.programs.survey import Outline, in_float64, unwrap
from conjugant.inference.programs.tracing import Site

#: For some sites, some of their parts by name.
Parts: TypeAlias = dict[str, dict[str, Finding]]


def _residuals(fn: dist.Distribution, value: Tensor) -> tuple[Tensor, Tensor]:
    if isinstance(fn, dist.GaussianRandomWalk):
        return jnp.diff(value, prepend=0.0), jnp.expand_dims(fn.scale, -1)
    if isinstance(fn, dist.MultivariateNormal):
        L = jnp.asarray(fn.scale_tril)
        spread = jnp.diagonal(L, axis1=-2, axis2=-1)
        inverse = solve_triangular(L, np.broadcast_to(np.eye(L.shape[-1]), L.shape), lower=True)
        return jnp.einsum("...ij,...j->...i", spread[..., None] * inverse, value - fn.loc), spread
    value = jnp.log(value) if isinstance(fn, dist.LogNormal) else jnp.asarray(value)
    normal = cast(dist.Normal, fn)
    return value - normal.loc, jnp.asarray(normal.scale)


def _is_valid(fn: dist.Distribution) -> list[Tensor]:
    """Where each bounded parameter is allowed, since NumPyro may clip one silently."""
    found = []
    for name, rule in fn.arg_constraints.items():
        scalar = not (fn.event_dim or constraints.is_dependent(rule) or rule.event_dim)
        bounded = rule is constraints.simplex or (scalar and rule is not constraints.real)
        if bounded and (x := vars(fn).get(name)) is not None:
            found.append(rule(jnp.asarray(x)))
    return found


def _scalar_support(fn: dist.Distribution) -> constraints.Constraint:
    support = cast(constraints.Constraint, fn.support)
    while inner := getattr(support, "base_constraint", None):
        support = inner
    return constraints.integer_interval(0, 1) if support is constraints.boolean else support


def _parts(site: Message, outline: Outline) -> dict[str, Tensor]:
    (fn, masks), value = unwrap(site["fn"]), site["value"]
    if site["scale"] is not None:
        masks.append((site["scale"], site["fn"].event_dim - fn.event_dim))
    weights: Tensor = np.ones(())
    for mask, axes in masks:
        weights = weights * jnp.reshape(mask, jnp.shape(mask) + (1,) * axes)
    names = {*rules.parameters_of(outline.kind, True), *rules.parameters_of(outline.kind, False)}
    if outline.kind in (dist.BernoulliLogits, dist.BinomialLogits):  # for predictions
        names |= {"probs", "total_count"} if outline.kind is dist.BinomialLogits else {"probs"}
    parts = {name: getattr(fn, name) for name in names} | {"value": value, "weights": weights}
    if outline.kind in rules.NORMALS:
        residual, spread = _residuals(fn, value)
        event = np.ones(fn.event_shape)
        parts |= {"residual": residual, "spread": spread * event if event.ndim else spread}
    logs = jnp.asarray(fn.log_prob(jnp.asarray(value)))
    if not outline.observed:
        support = _scalar_support(fn)
        parts["low"] = getattr(support, "lower_bound", -np.inf)
        parts["high"] = getattr(support, "upper_bound", np.inf)
        parts["elementwise"] = np.array(not support.event_dim)
    elif fn.support and not constraints.is_dependent(fn.support) and outline.kind is not dist.Unit:
        parts["possible"] = fn.support(jnp.asarray(value))
        logs = jnp.where(parts["possible"], logs, -np.inf)
    for valid in _is_valid(fn):
        logs = jnp.where(valid, logs, np.nan)
    if masks:
        logs = jnp.where(weights > 0, logs * weights, 0.0)
    return parts | {"log_prob": logs}


class Recording:
    """The jaxpr of a call, from its unobserved sites to the parts of every site.

    Attributes
    ----------
    shapes
        For each sample site, the shape of its batch and that of one draw.
    deterministic
        The shape of each deterministic site that is an array of numbers.
    out_of_range
        Whether an index has been out of range in anything that was computed so far.
    """

    def __init__(self, call: Call, outlines: Mapping[str, Outline]) -> None:
        self.call, self.outlines = call, dict(outlines)
        self.latents = {name: site for name, site in outlines.items() if not site.observed}
        self.shapes: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {}
        self.deterministic: dict[str, tuple[int, ...]] = {}
        self.out_of_range = False
        self._position: dict[str, dict[str, int]] = {}

        def run(*values: jax.Array) -> list[Tensor]:
            given = dict(zip(self.latents, values, strict=True))
            outputs: list[Tensor] = []
            for name, site in handlers.trace(handlers.substitute(call, given)).get_trace().items():
                if site["type"] == "sample":
                    parts, event = _parts(site, outlines[name]), unwrap(site["fn"])[0].event_shape
                    shape = np.broadcast_shapes(site["fn"].shape(), outlines[name].shape)
                    batch = shape[: len(shape) - len(event)]
                    self.shapes[name] = np.broadcast_shapes(batch, parts["weights"].shape), event
                elif site["type"] == "deterministic" and hasattr(site["value"], "dtype"):
                    parts, self.deterministic[name] = {"value": site["value"]}, site["value"].shape
                else:
                    continue
                self._position[name] = {part: len(outputs) + i for i, part in enumerate(parts)}
                outputs += parts.values()
            return outputs

        inputs = [
            jax.ShapeDtypeStruct(site.shape, np.int64 if site.discrete else np.float64)
            for site in self.latents.values()
        ]
        with in_float64(), np.errstate(all="ignore"):
            self.closed = jax.make_jaxpr(run)(*inputs)

    def find(self, expansion: Expansion, wanted: Mapping[str, Iterable[str]]) -> Parts:
        """The ``wanted`` parts of some sites, where they have them."""
        return self._run(expansion, [expansion.value(name) for name in self.latents], wanted)

    def at(self, point: Mapping[str, Array], part: str, sites: Iterable[str]) -> dict[str, Array]:
        """One part of some sites, at a value of each latent."""
        inputs: list = [np.asarray(point[name]) for name in self.latents]
        found = self._run(Expansion(Columns({}, {}), {}), inputs, {name: [part] for name in sites})
        return {name: np.asarray(parts[part]) for name, parts in found.items()}

    def log_densities(self, point: Sites) -> Sites:
        """The total log density of each sample site, at a value of each latent."""
        found = self.at(point, "log_prob", self.outlines)
        return {name: np.broadcast_to(x, self.shapes[name][0]).sum() for name, x in found.items()}

    def at_draws(self, draws: Sites, wanted: Mapping[str, Iterable[str]]) -> dict[str, Sites]:
        """The ``wanted`` parts (n, ...) of some sites, at each of n draws of the latents."""
        inputs = {site: Varying(x.shape[1:], x.dtype) for site, x in draws.items()}
        found, n = self.find(Expansion(Columns({}, {}), inputs), wanted), len(draws[min(draws)])
        forms: list[object] = [x for parts in found.values() for x in parts.values()]
        varying = [x for x in forms if isinstance(x, Varying)]
        results = iter(Tape(list(inputs.values()), varying)(list(draws.values()), n)[0])

        def drawn(form: Finding) -> Array:
            return np.repeat(form[None], n, axis=0) if is_known(form) else next(results)

        return {name: {k: drawn(x) for k, x in parts.items()} for name, parts in found.items()}

    def _run(
        self, expansion: Expansion, inputs: list[Finding], wanted: Mapping[str, Iterable[str]]
    ) -> Parts:
        at = self._position
        keys = [(name, part) for name in wanted for part in wanted[name] if part in at[name]]
        with in_float64(), np.errstate(all="ignore"):
            outputs = expansion.run(self.closed, inputs, only=[at[k][part] for k, part in keys])
        self.out_of_range |= expansion.out_of_range
        found: Parts = {name: {} for name in wanted}
        for (name, part), form in zip(keys, outputs, strict=True):
            found[name][part] = form
        return found

    @cached_property
    def fixed(self) -> dict[str, dict[str, Array]]:
        """The data, masks and bounds of each sample site, where no latent enters them."""
        parts = "value", "weights", "possible", "total_count", "low", "high", "elementwise"
        found = self.find(Expansion(Columns({}, {}), {}), dict.fromkeys(self.outlines, parts))
        return {
            name: {part: form for part, form in forms.items() if is_known(form)}
            for name, forms in found.items()
        }

    def site(self, name: str, forms: Mapping[str, Finding], layout: LatentLayout) -> Site:
        """A site as a list of rows. If a latent enters its mask, every row counts."""
        (batch, event), outline = self.shapes[name], self.outlines[name]
        weights = np.broadcast_to(self.fixed[name].get("weights", 1.0), batch).astype(float)
        allowed = np.isfinite(weights) & (weights >= 0)
        require(allowed, weights, f"The scale of {name}", "be at least 0")
        kept, kind, observed = np.flatnonzero(weights), outline.kind, outline.observed
        weights = weights.ravel()[kept]
        return Site(name, kind, observed, dict(forms), batch, event, kept, weights, layout)
