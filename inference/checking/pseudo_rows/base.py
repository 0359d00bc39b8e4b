"""The two programs of a check, and their defaults."""

from functools import singledispatch
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.conjugate.family import Family
from conjugant.inference.labelling import Labelled
from conjugant.inference.posterior import Posterior
from conjugant.inference.statistics.moments import Moments
from conjugant.models.base import Program


class Surrogate(NamedTuple):
    """What NUTS samples, and what it should find.

    Attributes
    ----------
    program
        Its posterior is the posterior of the real rows, or a marginal of that.
    target
        The closed form of that posterior.
    coverage
        In words, which parameters these are. Empty if they are all.
    """

    program: Program
    target: Labelled
    coverage: str = ""


@runtime_checkable
class KeepsRows(Protocol):
    """A posterior that keeps its rows, as that of a user's function does."""

    def program_of_rows(self, most: int) -> Program: ...


@singledispatch
def surrogate(post: Posterior, most: int, rng: np.random.Generator) -> Surrogate | None:
    """Pseudo-rows for about ``most`` parameters, or None for a model that has none."""
    if isinstance(post, KeepsRows):
        return Surrogate(post.program_of_rows(most), post._labelled)
    return None


@singledispatch
def on_raw_rows(
    post: Posterior, rows: object, most: int, rng: np.random.Generator
) -> tuple[Program, Family, float]:
    """The program on the real rows, its closed form and its log evidence, for Bayes' rule.

    Where the posterior is too large, they may cover only what :func:`surrogate` covers.
    """
    return post.model.program(rows), post.family, post.log_marginal()


def representative(counts: Array, most: int, rng: np.random.Generator) -> Array:
    """At most ``most`` sorted positions: the rarest, the commonest, and others at random."""
    if len(counts) <= (most := max(most, 2)):
        return np.arange(len(counts))
    order = np.argsort(counts, kind="stable")
    return np.sort([order[0], order[-1], *rng.choice(order[1:-1], most - 2, replace=False)])


def rows_with(moments: Moments) -> tuple[Array, Array, Array | None]:
    """Rows (..., 2m, m), weights (..., 2m) and any precisions (flat) that have these very moments.

    They are mean ± √(m/n) rootⱼ, for each row j of the factor, each of weight n / 2m. With
    precisions, each has their mean, and their sum takes the place of n under the root.
    """
    m, n = moments.mean.shape[-1], np.expand_dims(moments.n, -1)
    mass, n_or_1 = np.where(n > 0, np.expand_dims(moments.mass, -1), 1), np.where(n > 0, n, 1)
    step = moments.root * np.sqrt(m / mass)[..., None]
    rows = moments.mean[..., None, :] + np.concatenate([step, -step], axis=-2)
    precisions = None if moments.precisions is None else np.repeat(mass / n_or_1, 2 * m)
    return rows, np.repeat(n / (2 * m), 2 * m, axis=-1), precisions
