"""The compiled steps of gradient ascent on a program's log density.

Steps are taken in NumPyro's unconstrained coordinates, so they never leave a site's support. The
density is that of the sites themselves, with no Jacobian, so its peak is the same in any
coordinates.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import Unit, biject_to, constraints, transforms
from numpyro.infer.util import compute_log_probs

from conjugant.inference.checking.compiled import compile_once
from conjugant.models.base import ROW
from conjugant.models.errors import DataError
from conjugant.models.types import Array, Sites

#: The number of steps in one compiled call.
ROUND = 20

Function = Callable[[], None]


def _is_parameter(site: dict[str, Any]) -> bool:
    return site["type"] == "param" or (site["type"] == "sample" and not site["is_observed"])


class _Covariances:
    """Σ = (U D)(U D)ᵀ, from the entries below U's unit diagonal and the logs of D's diagonal.

    NumPyro's own coordinates are the entries of U D, which must all move whenever a scale does.
    """

    def __call__(self, u: Array) -> Array:
        factor = transforms.LowerCholeskyTransform()(u)
        scales = jnp.diagonal(factor, axis1=-2, axis2=-1)[..., None, :]
        factor = (jnp.tril(factor, -1) + jnp.eye(factor.shape[-1])) * scales
        return factor @ jnp.swapaxes(factor, -1, -2)

    def inv(self, cov: Array) -> Array:
        factor = jnp.linalg.cholesky(cov)
        scales = jnp.diagonal(factor, axis1=-2, axis2=-1)[..., None, :]
        both = jnp.where(jnp.eye(cov.shape[-1]), factor, factor / scales)
        return transforms.LowerCholeskyTransform().inv(both)

    def inverse_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return transforms.LowerCholeskyTransform().inverse_shape(shape)


def _transform(site: dict[str, Any]) -> Any:
    """The map from unconstrained coordinates to the support of a site."""
    if site["type"] == "param":
        return biject_to(site["kwargs"].get("constraint", constraints.real))
    if site["fn"].support.is_discrete:
        raise DataError(
            f"The site {site['name']!r} is discrete and has no data, so there is no gradient to "
            "follow: pass its observations, or sum it out."
        )
    support = site["fn"].support
    base = getattr(support, "base_constraint", support)
    return _Covariances() if base is constraints.positive_definite else biject_to(support)


def _is_likelihood(site: dict[str, Any]) -> bool:
    """Observed sites are, and so are factors, except one named ``..._prior`` outside the rows."""
    if any(plate.name == ROW for plate in site["cond_indep_stack"]):
        return True
    factor = isinstance(getattr(site["fn"], "base_dist", site["fn"]), Unit)
    return site["is_observed"] and not (factor and site["name"].endswith("_prior"))


@compile_once()
def start(model: Function, given: Sites) -> tuple[Sites, Sites]:
    """Unconstrained values, 0 where a site is not ``given``, and the sites that they stand for."""
    free, sites = {}, {}

    def choose(site: dict[str, Any]) -> Array:
        if not _is_parameter(site):
            return None
        name, transform = site["name"], _transform(site)
        if site["type"] == "param":
            value = site["args"][0]
            value = value(jax.random.key(0)) if callable(value) else value
            shape = jnp.shape(value)
        else:
            value, shape = None, site["fn"].shape(site["kwargs"].get("sample_shape", ()))
        value = given.get(name, value)
        if value is None:
            free[name] = jnp.zeros(transform.inverse_shape(shape))
        elif jnp.shape(value) in ((), shape):
            free[name] = transform.inv(jnp.broadcast_to(jnp.asarray(value, float), shape))
        else:
            raise DataError(f"init[{name!r}] has shape {value.shape}: it must have shape {shape}.")
        sites[name] = transform(free[name])
        return sites[name]

    handlers.substitute(model, substitute_fn=choose)()
    if not free:
        raise DataError("The model has no parameter to estimate: every site is observed.")
    return free, sites


def _objective(model: Function, template: Sites, prior: Array) -> Callable[[Array], Any]:
    """From a flat unconstrained point to its log density and sites. ``prior`` is true for a MAP."""
    unravel = ravel_pytree(template)[1]

    def objective(u: Array) -> tuple[Array, Sites]:
        free = unravel(u)

        def constrain(site: dict[str, Any]) -> Array:
            return _transform(site)(free[site["name"]]) if _is_parameter(site) else None

        logs, trace = compute_log_probs(
            handlers.substitute(model, substitute_fn=constrain), (), {}, {}
        )
        terms = (
            log if _is_likelihood(trace[name]) else jnp.where(prior, log, 0)
            for name, log in logs.items()
        )
        return sum(terms, jnp.zeros(())), {name: trace[name]["value"] for name in free}

    return objective


@compile_once()
def examine(
    model: Function, template: Sites, prior: Array, u: Array, directions: Array
) -> tuple[Array, Array, Array]:
    """The log density at ``u``, its gradient, and its Hessian times each of ``directions``."""
    objective = _objective(model, template, prior)
    (value, gradient), derivative = jax.linearize(jax.value_and_grad(lambda u: objective(u)[0]), u)
    return value, gradient, jax.lax.map(lambda v: derivative(v)[1], directions)


@compile_once()
def climb(
    model: Function, template: Sites, prior: Array, u: Array, basis: Array, rate: Array | None
) -> tuple[Array, Array, Array, Sites]:
    """A round of steps from ``u``: before each, the point, log density, gradient and sites.

    With a ``rate`` they are plain gradient steps. Without, they are L-BFGS with a line search, in
    the coordinates z of u + basis · z, where ``basis`` is a matrix or a diagonal.
    """
    objective = _objective(model, template, prior)
    method = optax.lbfgs(scale_init_precond=False) if rate is None else optax.sgd(rate)

    def point(z: Array) -> Array:
        return u + (basis @ z if basis.ndim == 2 else basis * z)

    def loss(z: Array) -> tuple[Array, Sites]:
        value, sites = objective(point(z))
        return -value, sites

    def step(carry: Any, _: None) -> tuple[Any, Any]:
        z, state = carry
        (value, sites), gradient = jax.value_and_grad(loss, has_aux=True)(z)
        change, state = method.update(
            gradient, state, z, value=value, grad=gradient, value_fn=lambda z: loss(z)[0]
        )
        return (z + change, state), (point(z), -value, -gradient, sites)

    zero = jnp.zeros_like(u)
    return jax.lax.scan(step, (zero, method.init(zero)), length=ROUND + 1)[1]
