"""From a mixed model's statistics to the density of its covariances, or to the reason for none."""

from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.types import Array
from conjugant.inference.conjugate.effects.covariances import Covariance
from conjugant.inference.conjugate.effects.elimination import Elimination
from conjugant.inference.conjugate.effects.integrand import Integrand
from conjugant.inference.conjugate.effects.reduction import (
    Factor,
    Reduction,
    by_group,
    fixed_columns,
)
from conjugant.inference.conjugate.gaussian import GaussianLinear, update_weights
from conjugant.inference.conjugate.rank import least_squares, undetermined
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.triangular import invert_upper
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.posteriors.linear import IN_UNITS
from conjugant.inference.posteriors.mixed.statistics import MixedStatistics
from conjugant.inference.statistics.moments import triangle
from conjugant.models.mixed import unit_of
from conjugant.models.priors import LinearPrior

#: The most weights and effects, outside the factor with the most, that share one dense matrix.
MOST_DENSE = 5000
FREE_OF_UNITS = "prior=cj.Ridge() or cj.GPrior(), which are free of units"


def require_size(stats: MixedStatistics) -> None:
    """Refuse a model whose dense matrices would be too large, before they are made."""
    effects = {g.name: len(stats.groups[g][1]) * len(g.names) for g in stats.groupings}
    lead = max(effects, key=effects.__getitem__)
    if (dense := sum(effects.values()) - effects[lead] + stats.fixed.width + 1) > MOST_DENSE:
        raise DataError(
            f"Besides the effects of {lead}, which may be any number, the model has {dense:,} "
            f"effects and weights, and the limit is {MOST_DENSE:,}. Drop a factor, or merge groups."
        )


def covariances_of(stats: MixedStatistics, scale: float) -> list[Covariance]:
    """One for each factor, on the scale of its columns in these rows."""
    for grouping in stats.groupings:
        if (count := np.count_nonzero(stats.sizes(grouping))) < 2:
            raise ImproperPosteriorError(
                f"{grouping.name} has {count} group{'' if count == 1 else 's'} with rows, which is "
                "too few to learn their spread from. Add groups with update(), or drop its bar."
            )
    Z = triangle(stats.cells.rows[:, : stats.cells.top.shape[1]])
    units = {g: unit_of(g, Z, float(stats.n), scale) for g in stats.groupings}
    return [Covariance(g, unit, invert_upper(unit.T).T) for g, unit in units.items()]


@quietly
def integrand_of(
    stats: MixedStatistics,
    covariances: Sequence[Covariance],
    prior: LinearPrior,
    names: Sequence[Hashable],
) -> Integrand:
    """``names`` are those of the weights. It raises ImproperPosteriorError where that is so."""
    require_size(stats)
    intercept, n = len(names) > stats.fixed.width, float(stats.n)
    data = stats.fixed.moments.factor(intercept)
    _require_weights(prior, n, data, names)
    groups = [stats.groups[covariance.grouping] for covariance in covariances]
    factors = [Factor(c, g, len(found)) for c, (g, found) in zip(covariances, groups, strict=True)]
    factors.sort(key=lambda factor: -factor.effects)
    flat = len(names) - len(prior.root)
    contrasts = [c for factor in factors for c in _contrasts(stats, factor, flat, intercept)]
    rows = Reduction.of(stats.cells, factors, intercept)
    spare = n - rows.rank > 0.5
    if prior.scale is None and rows.exact and (spare or _fits_exactly(data)):
        raise ImproperPosteriorError(
            "The groups' effects and the weights fit the response exactly, so no noise is left, "
            f"and the posterior is improper. Fit one row for each group, or pass {IN_UNITS}."
        )
    centre = np.append(0, stats.fixed.moments.mean) if intercept else np.zeros(len(data))
    guess = _guess(stats, factors, rows, data)
    if prior.hyperprior is not None:
        guess = np.column_stack([guess, [np.log(prior.hyperprior.typical), 1.0]])
        contrasts.append(2)
    line = GaussianLinear(prior.mean, prior.root, InverseGamma(prior.shape, prior.scale or 0.0))
    system = Elimination(factors, rows, centre, n)
    return Integrand(system, line, prior.hyperprior, guess, np.array(contrasts))


def _fits_exactly(data: Array) -> bool:
    """Whether the weights alone leave no residual, and have rows to spare."""
    return bool(np.sqrt(least_squares(data)[1]) <= 1e-14 * np.linalg.norm(data[:, -1]))


def _require_weights(prior: LinearPrior, n: float, data: Array, names: Sequence[Hashable]) -> None:
    """The effects have a proper prior, so the weights are determined if they are without them."""
    if n <= len(names) - len(prior.root) - 2 * prior.shape:
        raise ImproperPosteriorError(
            f"The posterior is improper: {n:g} observations are too few for the {len(names)} "
            f"weights {listing(names)}. Add data with update(), or pass {FREE_OF_UNITS}."
        )
    root = update_weights(prior.mean[:, None], prior.root, n, data).root
    if (loose := undetermined(root)).size:
        raise ImproperPosteriorError(
            f"The posterior is improper: the columns {listing([names[j] for j in loose])} are "
            f"collinear in these {n:g} rows. Drop one, add data with update(), or pass "
            "prior=cj.Ridge(), which is free of units."
        )


def _contrasts(stats: MixedStatistics, factor: Factor, flat: int, intercept: bool) -> list[int]:
    """For each coordinate, how many contrasts of the groups tell of its spread, up to 2.

    They are those that the first ``flat`` weights, which have no prior, do not explain. An effect
    that has none is refused.
    """
    cells, grouping, group = stats.cells, factor.covariance.grouping, factor.of_rows(stats.cells)

    @cache
    def span() -> Array:
        X, within = (part[:, :flat] for part in fixed_columns(cells, intercept))
        return np.linalg.qr(np.vstack([X, within]))[0][: len(X)]

    def count(z: Array) -> int:
        sizes = np.sqrt(np.bincount(group, z * z, factor.size))
        if len(used := np.flatnonzero(sizes)) > flat + 1 or not flat:
            return min(len(used), 2)
        overlap = (by_group(z[:, None], group, factor.size).T @ span())[used] / sizes[used, None]
        return min(len(used) - int(np.sum(np.linalg.svdvals(overlap) > 1 - 1e-12)), 2)

    for name, column in zip(grouping.names, grouping.columns, strict=True):
        if stats.n and not count(cells.rows[:, column]):
            raise ImproperPosteriorError(
                f"{grouping.name} has too few groups for the weights, which already give each its "
                f"own {name!r}: nothing is left to learn their spread from. Drop that effect from "
                "the bar, drop the terms that tell the groups apart, or add groups with update()."
            )
    # Correlated effects may spread along any mixture of their columns, so take an arbitrary one.
    Z = factor.columns(cells) * np.sqrt(2 + np.arange(len(grouping.names)))
    each = np.repeat([count(Z[:, s].sum(axis=1)) for s in grouping.spans], grouping.blocks)
    return [*each, *[2] * len(grouping.pairs)]


def _guess(
    stats: MixedStatistics, factors: Sequence[Factor], rows: Reduction, data: Array
) -> Array:
    """Rough values of φ and of their sds, from how far each group's residuals lean one way."""
    cells, n = stats.cells, float(stats.n)
    w, squares = least_squares(data)
    errors = fixed_columns(cells, len(w) > stats.fixed.width)[0] @ np.append(-w, 1)
    total = noise = squares / n
    if not rows.exact and n > rows.rank + 1:
        lower = rows.within[:, rows.others.shape[1] :][
            ~rows.within[:, : rows.others.shape[1]].any(axis=1)
        ]
        noise = least_squares(triangle(lower))[1] / (n - rows.rank)
    guess = []
    for factor in factors:
        group = factor.of_rows(cells)
        for z in factor.columns(cells).T:
            leans, sizes = np.bincount(group, z * errors), np.bincount(group, z * z)
            used, count = sizes > 0, np.count_nonzero(sizes)
            excess = np.sum(leans[used] ** 2 / sizes[used]) - count * total
            ratio = (
                max(excess / (sizes.sum() - count), np.sqrt(count) * total / sizes.sum()) / noise
            )
            shares = sizes * ratio / (1 + sizes * ratio)
            guess.append([np.log(ratio) / 2, 1 / np.sqrt(1 + 2 * shares @ shares)])
        guess += [[0.0, 1.5 * guess[-1][1]]] * len(factor.covariance.grouping.pairs)
    return np.nan_to_num(np.transpose(guess), nan=0.5, posinf=0, neginf=0)
