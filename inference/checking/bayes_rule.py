"""Bayes' rule as a test: log joint − log posterior is one constant, the log evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.util import compute_log_probs

from conjugant.inference.checking.compiled import compile_once
from conjugant.inference.families.joint import Family
from conjugant.inference.families.univariate import EPSILON
from conjugant.models.base import ROW, Program
from conjugant.models.types import Array, Sites

#: The number of parameter values that one compiled call evaluates.
POINTS = 8
WINDOW_CELLS = 2**19


@compile_once()
def _terms(model: Callable[[], None], points: Sites) -> tuple[Array, Array, Array]:
    """At each point: the log prior, each row's log likelihood, and the size of all the terms."""

    def at(point: Sites) -> tuple[Array, Array, Array]:
        logs, trace = compute_log_probs(model, (), {}, point, sum_log_prob=False)
        prior, rows = jnp.zeros(()), jnp.zeros(1)
        for site, log in logs.items():
            if any(plate.name == ROW for plate in trace[site]["cond_indep_stack"]):
                rows += log.reshape(len(log), -1).sum(axis=1)
            else:
                prior += log.sum()
        return prior, rows, sum(jnp.abs(log).sum() for log in logs.values())

    return jax.lax.map(at, points)


def windows(program: Program) -> list[tuple[int, int]]:
    """(start, size) of equal windows that cover the rows. Few sizes occur, so few compile."""
    width = sum(int(np.prod(v.shape[1:])) for v in program.rows.values() if v is not None)
    size = 128
    while size < len(program) and 8 * size * width <= WINDOW_CELLS:
        size *= 8
    return [(start, size) for start in range(0, max(len(program), 1), size)]


def log_joint(program: Program, points: Sites) -> tuple[Array, Array]:
    """The program's log joint at each of ``POINTS`` points, and the size of its terms."""
    joint, size = 0.0, 0.0
    for window in windows(program):
        prior, rows, magnitude = _terms(program.window(*window), points)
        joint, size = joint + rows.sum(axis=1), size + magnitude
    return joint + prior, size


def log_likelihood(program: Program, draws: Sites) -> Array:
    """The log likelihood (draws, rows) of each of a few rows, for draws (n, ...)."""
    n = len(next(iter(draws.values())))
    batches = np.resize(np.arange(n), (-(-n // 256), 256))
    parts = [
        np.concatenate([_terms(part, _take(draws, batch))[1] for batch in batches])
        for part in (program.window(*window) for window in windows(program))
    ]
    return np.concatenate(parts, axis=1)[:n]


def _take(draws: Sites, positions: Any) -> Sites:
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


def bayes_rule(
    program: Program, family: Family, log_marginal: float | None, rng: np.random.Generator
) -> BayesRule:
    """Compare a program's log joint with a closed form, at values of every parameter.

    ``log_marginal`` is the constant that the closed form claims, or None to accept any constant.
    """
    # The last two points are the first two, nudged by a rounding error to measure its effect.
    drawn = family.sample(POINTS - 2, rng)
    points = {}
    for site, marginal in family.marginals().items():
        values = drawn[site]
        if marginal.support == (0, 1):  # a draw can round to a boundary, where logs are infinite
            values = 0.999 * values + 0.001 * marginal.mean()
        elif marginal.support[0] == 0:
            values = np.clip(values, 1e-100 * values.max(axis=0), None)
        nudge = 1 + 2 * EPSILON * np.sign(np.sin(values[:2] / np.spacing(values[:2])))
        points[site] = np.concatenate([values, values[:2] * nudge])
    joint, size = log_joint(program, points)
    posterior = family.log_prob(points)
    gap = joint - posterior
    noise = np.abs(np.append(joint[:2] - joint[-2:], posterior[:2] - posterior[-2:])).max()
    error = np.abs(gap - (gap[0] if log_marginal is None else log_marginal)).max()
    tolerance = 1e-8 + 1e-12 * size.max() + 100 * noise
    return BayesRule(float(error), float(tolerance) if np.isfinite(tolerance) else 0.0)
