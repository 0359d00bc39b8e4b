"""The compiled steps of gradient ascent on a program's log density.

Steps are taken in NumPyro's unconstrained coordinates, so they never leave a site's support. The
density is that of the sites themselves, with no Jacobian, so its peak is the same in any
coordinates.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpyro  # noqa: F401, before its submodules: see conjugant/core/lazy.py
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import solve_triangular
from numpyro import handlers
from numpyro.distributions import Unit, biject_to, constraints, transforms
from numpyro.distributions.transforms import IdentityTransform
from numpyro.infer.util import compute_log_probs
from numpyro.primitives import Message

from conjugant.core import types
from conjugant.core.errors import DataError
from conjugant.inference.checking.compiled import compile_once
from conjugant.inference.programs.survey import site_shape
from conjugant.models.base import ROW

#: The number of steps in one compiled call.
ROUND = 20
#: The kinds of coordinate: a real site's, a slope within a covariance, and a log or log-odds.
LOCATION, SLOPE, LOG = range(3)
#: The most that one step of L-BFGS changes a log. A line search alone overshoots by far more.
LONGEST_STEP = 2.0

Function = Callable[[], None]
#: Inside compiled code, each site's value is a JAX array. What it returns is in NumPy.
Sites = dict[str, Array]
_Carry = tuple[Array, optax.OptState]


def _is_parameter(site: Message) -> bool:
    return site["type"] == "param" or (site["type"] == "sample" and not site["is_observed"])


class _Covariances:
    """Σ = (T⁻¹D)(T⁻¹D)ᵀ, from the entries below T's unit diagonal and the logs of D's diagonal.

    Those are the slopes and the noise of each column's regression on the earlier ones, so a
    Gaussian's log density is quadratic in the first. NumPyro's own coordinates tangle the two.
    """

    def __call__(self, u: Array) -> Array:
        both = transforms.LowerCholeskyTransform()(u)
        eye = jnp.eye(both.shape[-1])
        factor = solve_triangular(both, both * eye, lower=True, unit_diagonal=True)
        return factor @ jnp.swapaxes(factor, -1, -2)

    def inv(self, cov: Array) -> Array:
        factor, eye = jnp.linalg.cholesky(cov), jnp.eye(cov.shape[-1])
        slopes = (factor * eye) @ jnp.linalg.inv(factor)
        return jnp.asarray(transforms.LowerCholeskyTransform().inv(jnp.where(eye, factor, slopes)))

    def inverse_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return transforms.LowerCholeskyTransform().inverse_shape(shape)


def _transform(site: Message) -> transforms.Transform | _Covariances:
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


def _constrained(site: Message, free: Array) -> Array:
    return jnp.asarray(_transform(site)(free))


def _is_likelihood(site: Message) -> bool:
    """Observed sites are, and so are factors, except one named ``..._prior`` outside the rows."""
    if any(plate.name == ROW for plate in site["cond_indep_stack"]):
        return True
    factor = isinstance(getattr(site["fn"], "base_dist", site["fn"]), Unit)
    return site["is_observed"] and not (factor and site["name"].endswith("_prior"))


@compile_once()
def start(model: Function, given: Sites) -> tuple[types.Sites, types.Sites, types.Sites]:
    """Unconstrained values, the sites that they stand for, and the kind of each coordinate.

    They are 0 where a site is not ``given``.
    """

    def trace_at(values: Sites) -> dict[str, Message]:
        def choose(site: Message) -> Array | None:
            if not _is_parameter(site):
                return None
            if site["name"] in values:
                return values[site["name"]]
            if site["type"] == "param":
                value = site["args"][0]
                return value(jax.random.key(0)) if callable(value) else value
            return _constrained(site, jnp.zeros(_transform(site).inverse_shape(site_shape(site))))

        trace = handlers.trace(handlers.substitute(model, substitute_fn=choose)).get_trace()
        return {name: site for name, site in trace.items() if _is_parameter(site)}

    # The shapes come from a whole trace, since a site inside a scan sees only one of its steps.
    shapes = {name: jnp.shape(site["value"]) for name, site in trace_at({}).items()}
    chosen = {}
    for name in given.keys() & shapes.keys():
        if given[name].shape not in ((), shapes[name]):
            raise DataError(
                f"init[{name!r}] has shape {given[name].shape}: it must have shape {shapes[name]}."
            )
        chosen[name] = jnp.broadcast_to(given[name], shapes[name])
    free: dict = {}
    sites: dict = {}
    kinds: dict = {}
    for name, site in trace_at(chosen).items():
        transform = _transform(site)
        if name in given or site["type"] == "param":
            free[name] = jnp.asarray(transform.inv(jnp.asarray(site["value"], float)))
        else:
            free[name] = jnp.zeros(transform.inverse_shape(shapes[name]))
        sites[name] = _constrained(site, free[name])
        real = isinstance(getattr(transform, "base_transform", transform), IdentityTransform)
        kinds[name] = jnp.full(free[name].shape, LOCATION if real else LOG)
        if isinstance(transform, _Covariances):
            kinds[name] = kinds[name].at[..., : -shapes[name][-1]].set(SLOPE)
    if not free:
        raise DataError("The model has no parameter to estimate: every site is observed.")
    return free, sites, kinds


def _objective(
    model: Function, template: Sites, prior: Array
) -> Callable[[Array], tuple[Array, Sites]]:
    """From a flat unconstrained point to its log density and sites. ``prior`` is true for a MAP."""
    unravel = ravel_pytree(template)[1]

    def objective(u: Array) -> tuple[Array, Sites]:
        free = unravel(u)

        def constrain(site: Message) -> Array | None:
            return _constrained(site, free[site["name"]]) if _is_parameter(site) else None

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
) -> tuple[types.Array, types.Array, types.Array]:
    """The log density at ``u``, its gradient, and its Hessian times each of ``directions``."""
    objective = _objective(model, template, prior)

    def slope(u: Array) -> tuple[Array, Array]:
        value, gradient = jax.value_and_grad(lambda u: objective(u)[0])(u)
        return gradient, value

    # The Hessian is symmetric, so reverse mode gives its products too. odeint has no forward mode.
    gradient, times_hessian, value = jax.vjp(slope, u, has_aux=True)
    found: tuple = value, gradient, jax.lax.map(lambda v: times_hessian(v)[0], directions)
    return found


@compile_once()
def climb(
    model: Function,
    template: Sites,
    prior: Array,
    u: Array,
    basis: Array,
    kinds: Array,
    rate: float | None,
) -> tuple[types.Array, types.Array, types.Array, types.Sites]:
    """A round of steps from ``u``: before each, the point, log density, gradient and sites.

    With a ``rate`` they are plain gradient steps. Without, they are L-BFGS with a line search, in
    the coordinates z of u + basis · z, where ``basis`` is a matrix or a diagonal.
    """
    objective = _objective(model, template, prior)

    def move(z: Array) -> Array:
        return basis @ z if basis.ndim == 2 else basis * z

    def shorten(direction: Array, _: Array) -> Array:
        longest = jnp.abs(jnp.where(kinds == LOG, move(direction), 0)).max()
        return direction / jnp.maximum(longest / LONGEST_STEP, 1)

    search = optax.scale_by_zoom_linesearch(20, max_learning_rate=1, initial_guess_strategy="one")
    lbfgs = optax.lbfgs(scale_init_precond=False, linesearch=None)
    tuned = optax.chain(lbfgs, optax.stateless(shorten), search)
    method = tuned if rate is None else optax.sgd(rate)

    def loss(z: Array) -> tuple[Array, Sites]:
        value, sites = objective(u + move(z))
        return -value, sites

    def step(carry: _Carry, _: None) -> tuple[_Carry, tuple[Array, Array, Array, Sites]]:
        z, state = carry
        (value, sites), gradient = jax.value_and_grad(loss, has_aux=True)(z)
        change, state = method.update(
            gradient, state, z, value=value, grad=gradient, value_fn=lambda z: loss(z)[0]
        )
        return (z + change, state), (u + move(z), -value, -gradient, sites)

    zero = jnp.zeros_like(u)
    path: tuple = jax.lax.scan(step, (zero, method.init(zero)), length=ROUND + 1)[1]
    return path
