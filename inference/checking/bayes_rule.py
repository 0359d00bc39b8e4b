"""Bayes' rule as a test: log joint − log posterior is one constant, the log evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro  # noqa: F401, before its submodules: see conjugant/core/lazy.py
from jax.scipy.special import gammaln
from numpyro.infer.util import compute_log_probs
from numpyro.primitives import Message

from conjugant.core.forks import require_working_jax
from conjugant.core.types import Array, Sites
from conjugant.inference.checking.compiled import QUICKLY, Closure, compile_once, tracing
from conjugant.inference.checking.padding import pad, spare_groups, widen
from conjugant.inference.conjugate.family import Family
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.distributions.univariate import EPSILON
from conjugant.models.base import ROW, Program

#: The number of parameter values that one compiled call evaluates.
POINTS = 8
WINDOW_CELLS = 2**19
#: A term that cancels within one density is rounded a few times. It counts for this much of a
#: term of the log joint, whose errors add up over a long sum.
CANCELLING = 0.01
#: The parameters whose log-gammas enter a density. They cancel, but their rounding errors remain.
_COUNTS = "total_count", "concentration", "concentration0", "concentration1", "df"


def _log_gammas(site: Message, shape: tuple[int, ...]) -> jax.Array:
    """The total size of the log-gammas inside a site's log densities, which have this shape."""
    law, weights = (
        site["fn"],
        jnp.broadcast_to(1 if site["scale"] is None else site["scale"], shape),
    )
    while hasattr(law, "base_dist"):
        law = law.base_dist
    counts = [getattr(law, name) for name in _COUNTS if hasattr(law, name)]
    if law.is_discrete:
        counts.append(site["value"])
    total = jnp.zeros(())
    for count in counts if weights.size else []:
        sizes = jnp.abs(gammaln(1.0 + jnp.abs(count)))
        if sizes.shape == shape:
            total += (weights * sizes).sum()
        else:
            total += weights.mean() * sizes.mean() * max(sizes.size, weights.size)
    return total


def _size(logs: dict[str, jax.Array], trace: dict[str, Message]) -> jax.Array:
    """The size of the terms of a log joint, which sets its rounding error."""
    size = jnp.zeros(())
    for site, log in logs.items():
        size += jnp.abs(log).sum() + CANCELLING * _log_gammas(trace[site], jnp.shape(log))
    return size


@compile_once()
def _terms(model: Callable[[], None], points: Sites) -> tuple[Array, Array, Array]:
    """At each point: the log prior, each row's log likelihood, and the size of all the terms."""

    def at(point: Sites) -> tuple[jax.Array, jax.Array, jax.Array]:
        logs, trace = compute_log_probs(model, (), {}, point, sum_log_prob=False)
        prior, rows = jnp.zeros(()), jnp.zeros(1)
        for site, log in logs.items():
            if any(plate.name == ROW for plate in trace[site]["cond_indep_stack"]):
                rows += log.reshape(len(log), -1).sum(axis=1)
            else:
                prior += log.sum()
        return prior, rows, _size(logs, trace)

    return jax.lax.map(at, points)


def windows(program: Program) -> list[tuple[int, int]]:
    """(start, size) of equal windows that cover the rows. Few sizes occur, so few compile."""
    width = sum(int(np.prod(v.shape[1:])) for v in program.rows.values() if v is not None)
    size = 128
    while size < len(program) and 8 * size * width <= WINDOW_CELLS:
        size *= 8
    return [(start, size) for start in range(0, max(len(program), 1), size)]


def log_joint(program: Program, points: Sites, spare: int = 0) -> tuple[Array, Array]:
    """The program's log joint at each of ``POINTS`` points, and the size of its terms."""
    if isinstance(program, Closure):
        return _closure_log_joint(program, points)
    joint, size = np.zeros((2, POINTS))
    program, points = widen(program, spare), pad(points, spare)
    for window in windows(program):
        prior, rows, magnitude = _terms(part := program.window(*window), points)
        joint, size = joint + rows.sum(axis=1), size + magnitude
    if spare:  # their share of the prior, from a point at which every group is like them
        alike = {site: np.broadcast_to(x[:, -1:], x.shape) for site, x in points.items()}
        prior = prior - _terms(part, alike)[0] * spare / program.settings["n_groups"]
    return joint + prior, size


def _closure_log_joint(program: Closure, points: Sites) -> tuple[Array, Array]:
    """The same for a user's function. It runs once, so it is compiled in the least time."""

    def at(point: Sites) -> tuple[jax.Array, jax.Array]:
        logs, trace = compute_log_probs(program.function, (), {}, point, sum_log_prob=False)
        return jnp.array([log.sum() for log in logs.values()]).sum(), _size(logs, trace)

    require_working_jax()
    with jax.enable_x64(True):
        with tracing:
            closed = jax.make_jaxpr(at)({site: x[0] for site, x in points.items()})
        # The data go in as arguments. As constants, the compiler would compute with them, slowly.
        data = [jax.device_put(constant) for constant in closed.consts]
        inputs = [jax.tree.leaves(_take(points, i)) for i in range(len(points[min(points)]))]
        lowered = jax.jit(partial(jax.core.eval_jaxpr, closed.jaxpr)).lower(data, *inputs[0])
        compiled = lowered.compile(QUICKLY)
        joint, size = np.array([compiled(data, *point) for point in inputs]).T
    single = any(v.aval.dtype == np.float32 for e in closed.jaxpr.eqns for v in e.outvars)
    return joint, (size + CANCELLING * program.magnitude) * (1e6 if single else 1)


def _take(draws: Sites, positions: Array | int) -> Sites:
    return {site: values[positions] for site, values in draws.items()}


@dataclass(frozen=True)
class BayesRule:
    """The outcome of the test.

    Attributes
    ----------
    error
        The greatest distance of log joint − log posterior from the constant, in nats.
    tolerance
        What rounding alone can explain.
    """

    error: float
    tolerance: float

    @property
    def holds(self) -> bool:
        return bool(self.error <= self.tolerance)


def _interior(family: Family, n: int, rng: np.random.Generator) -> Sites:
    """Draws, moved off the boundaries that they can round to, where logs are infinite."""
    drawn, marginals, tame = family.sample(n, rng), family.marginals(), True
    for site, marginal in marginals.items():
        values = drawn[site]
        if isinstance(family, Integrated) and site in family.shapes:
            continue  # these never round, and one may limit another
        if marginal.support == (0, 1):
            drawn[site] = 0.999 * values + 0.001 * marginal.mean()
        elif marginal.support[0] == 0:
            # A vague prior with no data, such as Gamma(0.001, 0.001), spans more than float64.
            wild = ~(values.min(axis=0) > 1e-100 * values.max(axis=0))
            drawn[site] = np.where(wild, rng.uniform(0.5, 2, values.shape), values)
            tame = tame and not wild.any()
    if not tame:  # so do the draws of whatever that site scales
        for site, marginal in marginals.items():
            if np.ndim(df := getattr(marginal, "df", np.inf)) or df < 1:
                near = marginal.mode() + rng.standard_normal(drawn[site].shape)
                drawn[site] = np.where(df < 1, near, drawn[site])
    return drawn


def bayes_rule(
    program: Program, family: Family, log_marginal: float | None, rng: np.random.Generator
) -> BayesRule:
    """Compare a program's log joint with a closed form, at values of every parameter.

    ``log_marginal`` is the constant that the closed form claims, or None to accept any constant.
    """
    return bayes_rule_at(_interior(family, POINTS - 2, rng), program, family, log_marginal, 2)


def bayes_rule_at(
    draws: Sites,
    program: Program,
    family: Family,
    log_marginal: float | None,
    nudged: int | None = None,
) -> BayesRule:
    """The same at given points. The first ``nudged`` of them, or all, are tried a second time.

    They are then moved by a rounding error, to measure its effect.
    """
    points, k = {}, nudged or len(draws[min(draws)])
    for site, values in draws.items():
        moved = values[:k]
        if values.dtype.kind == "f":
            moved = moved * (1 + 2 * EPSILON * np.sign(np.sin(moved / np.spacing(moved))))
        points[site] = np.concatenate([values, moved])
    joint, size = log_joint(program, points, spare_groups(program, family))
    posterior = family.log_prob(points)
    gap = joint - posterior
    noise = np.abs(np.append(joint[:k] - joint[-k:], posterior[:k] - posterior[-k:])).max()
    error = np.abs(gap - (gap[0] if log_marginal is None else log_marginal)).max()
    tolerance = 1e-8 + 1e-12 * size.max() + 100 * noise
    tolerance += program.slack if isinstance(program, Closure) else 0.0
    return BayesRule(float(error), float(tolerance) if np.isfinite(tolerance) else 0.0)
