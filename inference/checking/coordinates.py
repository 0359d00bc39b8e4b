"""Coordinates z in which the posterior is close to a standard normal, so that NUTS has an easy job.

Each map goes from z to the program's unconstrained parameters u. It is estimated from draws of the
closed form, but NUTS accounts for its Jacobian, so an error slows the sampler and cannot bias it.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.infer.util import unconstrain_fn
from scipy import special

from conjugant.core.types import Array, Sites, Tensor
from conjugant.inference.checking.compiled import QUICKLY, compile_once
from conjugant.inference.checking.effects import Conditioned
from conjugant.inference.checking.padding import pad
from conjugant.inference.checking.pseudo_rows.mixed import MixedProgram
from conjugant.inference.conjugate.family import Family
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.distributions.links import Link
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.statistics.moments import triangle
from conjugant.models.base import Program

#: By the number of hyperparameters, the knots of a funnel along each.
KNOTS = {1: 24, 2: 10, 3: 6}


class Whitening(NamedTuple):
    """v = mean + root z,    u = centre + v · exp(scaled · v[variance] / 2)

    The last factor straightens the funnel between a weight and its noise variance.
    """

    mean: Tensor
    root: Tensor
    centre: Tensor
    scaled: Array
    variance: Array

    @property
    def size(self) -> int:
        return len(self.scaled)

    def forward(self, z: jax.Array) -> tuple[jax.Array, jax.Array]:
        """u, and the part of the log Jacobian that varies."""
        v = jnp.asarray(self.root) @ z[: self.size] + self.mean
        log_scale = self.scaled * v[self.variance] / 2
        return jnp.exp(log_scale) * v + self.centre, jnp.sum(log_scale)


class Funnel(NamedTuple):
    """Hyperparameters φ come first. The rest get a whitening that changes with φ.

    That is interpolated between the whitenings at a grid of knots. The widths shrink exponentially
    in the neck of a funnel, so their logs are interpolated.

    Attributes
    ----------
    outer, knots
        The whitening of φ, and the knots (d, count) along each of its coordinates.
    inner, log_widths
        The whitening of the rest at each point of the grid, and the logs of the diagonal of its
        root, by which the columns of that root have been divided.
    hyper
        The hyperparameters' own part of u is ``hyper @ [1, φ, rest]``.
    order
        The position of each entry of u in [hyperparameters, rest].
    """

    outer: Whitening
    knots: Array
    inner: Whitening
    log_widths: Array
    hyper: Array
    order: Array

    @property
    def size(self) -> int:
        return len(self.order)

    def forward(self, z: jax.Array) -> tuple[jax.Array, jax.Array]:
        """u, and the part of the log Jacobian that varies."""
        (d, count), phi = self.knots.shape, self.outer.forward(z)[0]
        at = jax.vmap(jnp.interp, (0, 0, None))(phi, self.knots, jnp.arange(float(count)))
        cell = jnp.clip(at.astype(int), 0, count - 2)
        sides = np.indices((2,) * d).reshape(d, -1).T
        weights = jnp.where(sides, at - cell, 1 - at + cell).prod(axis=1)
        corners = (cell + sides) @ count ** np.arange(d)[::-1]

        def blend(values: Tensor) -> jax.Array:
            return jnp.tensordot(weights, jnp.asarray(values)[corners], 1)

        log_widths, inner = blend(self.log_widths), self.inner
        step = jnp.exp(log_widths) * z[d : self.size]
        v = blend(inner.mean) + weights @ (jnp.asarray(inner.root)[corners] @ step)
        log_scale = inner.scaled * v[inner.variance] / 2
        rest = blend(inner.centre) + v * jnp.exp(log_scale)
        hyper = self.hyper @ jnp.concatenate([jnp.ones(1), phi, rest])
        return jnp.concatenate([hyper, rest])[self.order], log_widths.sum() + log_scale.sum()


Coordinates = Whitening | Funnel | Conditioned


@compile_once(QUICKLY)
def _unconstrain(model: Callable[[], None], draws: Sites) -> Sites:
    """The sampled sites on the real line. A deterministic site is no coordinate."""

    def one(point: dict[str, jax.Array]) -> Sites:
        sites = numpyro.handlers.trace(numpyro.handlers.substitute(model, point)).get_trace()
        sampled = {name: x for name, x in point.items() if sites[name]["type"] == "sample"}
        return unconstrain_fn(model, (), {}, sampled)

    return jax.vmap(one)(jax.tree.map(jnp.asarray, draws))


def straighten(
    program: Program, family: Family, rng: np.random.Generator, spare: int = 0
) -> tuple[Coordinates, Sites]:
    """The map, and a point that shows the shape of each unconstrained site.

    The program has ``spare`` groups besides the family's. The map holds them still.
    """
    if isinstance(program, MixedProgram):
        return (conditioned := Conditioned.of(program.integrand)), conditioned.template()
    size = sum(int(np.prod(m.shape)) for m in family.marginals().values())
    n = max(1000, 8 * 2 ** (size - 1).bit_length())
    if isinstance(family, Integrated):
        return _funnel(program, family, n, rng)
    free = _unconstrain(program, pad(family.sample(n, rng), spare))
    template = {site: x[0] for site, x in free.items()}
    if not spare:
        return _whitening(free, family.variances()), template
    real = {site: x[:, :-spare] for site, x in free.items()}
    at = np.concatenate([own[: real[site][0].size] for site, own in _positions(free).items()])
    return _among(_whitening(real, family.variances()), at, _columns(free)[0]), template


def _among(whitening: Whitening, at: Array, u: Array) -> Whitening:
    """The map that moves the entries ``at`` of u, and leaves the others as they are."""
    mean, scaled = np.zeros((2, len(u)))
    root, centre, variance = np.zeros((len(u), len(u))), u.copy(), np.zeros(len(u), dtype=int)
    mean[at], root[at, : len(at)], centre[at] = whitening.mean, whitening.root, whitening.centre
    scaled[at], variance[at] = whitening.scaled, at[whitening.variance]
    return Whitening(mean, root, centre, scaled, variance)


def _columns(free: Sites) -> Array:
    u = np.concatenate([x.reshape(len(x), -1) for x in free.values()], axis=1)
    return np.nan_to_num(u, posinf=40, neginf=-700)  # draws that rounded to a boundary


def _positions(free: Sites) -> dict[str, Array]:
    """The columns that each site takes."""
    sizes = [x[0].size for x in free.values()]
    return dict(zip(free, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True))


def _whitening(free: Sites, variances: dict[str, str]) -> Whitening:
    u, at = _columns(free), _positions(free)
    scaled, variance = np.zeros(u.shape[1]), np.zeros(u.shape[1], dtype=int)
    for site, noise in variances.items():
        scaled[at[site]] = 1
        variance[at[site]] = np.repeat(at[noise], len(at[site]) // len(at[noise]))
    precision = np.exp(-scaled * u[:, variance])
    centre = scaled * (u[0] + np.average(u - u[0], axis=0, weights=precision))
    v = (u - centre) * np.sqrt(precision)
    mean = v[0] + (v - v[0]).mean(axis=0)
    root = triangle(v - mean).T / np.sqrt(len(v))
    return Whitening(mean, root * np.where(root.diagonal() < 0, -1, 1), centre, scaled, variance)


@quietly
def _funnel(
    program: Program, family: Integrated, n: int, rng: np.random.Generator
) -> tuple[Whitening | Funnel, Sites]:
    phi, d = family.quadrature.sample(n, rng), len(family.quadrature.links)
    free = _unconstrain(program, family.sample_at(phi, rng))
    template, u, at = {site: x[0] for site, x in free.items()}, _columns(free), _positions(free)
    others = [site for site in free if site not in family.shapes]
    if not others:
        return _whitening(free, {}), template
    chances = special.ndtr(np.linspace(-4.5, 4.5, KNOTS[d]))
    knots = np.array([family.quadrature.marginal(j, Link()).quantile(chances) for j in range(d)])
    # The same random numbers at every knot make the estimates change smoothly from one to the next.
    seed, variances, each = int(rng.integers(2**63)), family.variances(), []
    for point in np.stack(np.meshgrid(*knots, indexing="ij"), axis=-1).reshape(-1, d):
        draws = family.sample_given(point, n, np.random.default_rng(seed))
        there = _unconstrain(program, draws)
        each.append(_whitening({site: there[site] for site in others}, variances))
    mean, root, centre = (np.nan_to_num([whitening[i] for whitening in each]) for i in range(3))
    widths = np.maximum(root.diagonal(0, 1, 2), 1e-300)
    dependence = np.abs(np.tril(root / widths[:, :, None], -1)).max(axis=(1, 2))
    if np.quantile(dependence, 0.9) < 6 / np.sqrt(n):  # which is only noise
        root = root * np.eye(widths.shape[1])
    inner = each[0]._replace(mean=mean, root=root / widths[:, None, :], centre=centre)

    # A hyperparameter is linear in φ or, if it is a multiple of σ, in φ and log σ².
    own, rest = (np.concatenate([at[site] for site in sites]) for sites in (family.shapes, others))
    inputs = np.column_stack([np.ones(n), phi, u[:, rest]])
    used = np.r_[: 1 + d, 1 + d + np.unique(inner.variance[inner.scaled > 0])]
    hyper = np.zeros((d, inputs.shape[1]))
    hyper[:, used] = np.linalg.lstsq(inputs[:, used], u[:, own])[0].T
    outer, order = _whitening({"phi": phi}, {}), np.argsort(np.r_[own, rest])
    return Funnel(outer, knots, inner, np.log(widths), hyper, order), template
