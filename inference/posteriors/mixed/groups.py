"""A mixed model's groups, one by one: predictions for them, and their estimates without pooling."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from conjugant.core.limits import require_room
from conjugant.core.types import Array, Levels, Numbers
from conjugant.inference.conjugate.effects.conditional import Sums, site_of
from conjugant.inference.conjugate.effects.elimination import batches
from conjugant.inference.conjugate.effects.family import Effects
from conjugant.inference.conjugate.effects.reduction import fixed_columns
from conjugant.inference.conjugate.line import noise_draws
from conjugant.inference.distributions.triangular import apply, invert_upper
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.posteriors.mixed.statistics import MixedStatistics
from conjugant.inference.statistics.cells import absorb
from conjugant.reading.arrays import dense
from conjugant.reading.codes import positions
from conjugant.reading.formula.bars import GroupedRows
from conjugant.reading.labels import combine, union


def sums_of(rows: GroupedRows, stats: MixedStatistics, family: Effects) -> Sums:
    """The mean of each row, as a sum of the fit's weights and effects."""
    for name, labels in rows.levels.items():
        union(stats.cells.levels[name], labels, name)  # which refuses a known label, misspelt
    system, ones = family.integrand.system, np.ones((len(rows.slopes), 1))
    require_room(len(ones) * (stats.fixed.width + 1), "The new rows", "Predict fewer at once")
    X, columns = np.hstack([ones, dense(rows.fixed.X)]), np.hstack([ones, rows.slopes])
    Z, groups = [], []
    for factor in system.factors:
        grouping = factor.covariance.grouping
        levels = [rows.levels[name] for name in grouping.by]
        codes, found = combine([rows.codes[name] for name in grouping.by], [*map(len, levels)])
        keys = [tuple(own[i] for own, i in zip(levels, key, strict=True)) for key in found.tolist()]
        place = positions(keys, tuple(stats.keys(grouping)))
        new = (place < 0) & (np.bincount(codes, minlength=len(place)) > 0)
        groups.append(np.where(new, factor.size + np.cumsum(new) - 1, place)[codes])
        Z.append(columns[:, grouping.columns])
    return Sums(X[:, -(len(system.centre) - 1) :], Z, groups)


def mean_of(sums: Sums, family: Effects) -> Array:
    """The posterior mean of each sum. A new group's effects have the mean 0."""
    marginals = family.marginals()
    total = sums.X @ marginals["w"].mean()
    for factor, z, group in zip(family.integrand.system.factors, *sums[1:], strict=True):
        u = marginals[site_of(factor)[0]].mean().reshape(factor.size, -1)
        total += np.einsum("sk,sk->s", np.vstack([u, 0 * u[:1]])[np.minimum(group, len(u))], z)
    return total


@quietly
def joint_draws(
    family: Effects, sums: Sums, noise: Numbers, n: int, rng: np.random.Generator
) -> Array:
    """Each draw takes one draw of all the parameters, and one of each new group's effects."""
    factors, draws = family.integrand.system.factors, np.empty((n, len(sums.X)))
    phi = family.quadrature.sample(n, rng)
    for span in batches(n, len(sums.X) + sum(f.effects for f in factors), 2**21) if n else ():
        sites, roots = family.sample_at(phi[span], rng), family.integrand.roots(phi[span])
        sigma, total = np.sqrt(sites["sigma2"])[:, None], sites["w"] @ sums.X.T
        for factor, root, z, group in zip(factors, roots, sums.Z, sums.groups, strict=True):
            known = sites[site_of(factor)[0]].reshape(len(total), factor.size, -1)
            shape = len(total), max(group.max(initial=0) + 1 - factor.size, 0), z.shape[1]
            new = (
                sigma[..., None] * rng.standard_normal(shape) @ (factor.covariance.basis @ root).mT
            )
            total += np.einsum("nsk,sk->ns", np.concatenate([known, new], axis=1)[:, group], z)
        draws[span] = total + sigma * noise_draws(noise, total.shape, rng)
    return draws


def forests(
    stats: MixedStatistics, family: Effects
) -> Iterator[tuple[str, Levels, Distribution, Array, Array]]:
    """For each effect: its title, the groups, its posterior, its raw estimates and their intervals.

    A raw estimate is least squares on the group's own rows, with the weights and the other
    factors' effects at their posterior centres. It is nan if those rows do not determine it.
    """
    cells, factors, marginals = stats.cells, family.integrand.system.factors, family.marginals()
    centres = family.given(family.quadrature.mode()[None]).mode()
    w, parts = centres["w"][0], []
    for factor in factors:
        u = centres[site_of(factor)[0]].reshape(factor.size, -1)[factor.of_rows(cells)]
        parts.append((cells.rows[:, factor.covariance.grouping.columns] * u).sum(axis=1))
    errors = fixed_columns(cells, len(w) > stats.fixed.width)[0] @ np.append(-w, 1) - sum(parts)
    reach = special.ndtri(0.975) * np.sqrt(marginals["sigma2"].quantile(0.5))
    for factor, own in zip(factors, parts, strict=True):
        grouping, k, site = factor.covariance.grouping, factor.covariance.k, site_of(factor)[0]
        columns = np.vstack([cells.rows[:, grouping.columns].T, errors + own])
        top = absorb(columns, k, factor.of_rows(cells), factor.size)
        determined = top.diagonal(0, 1, 2).all(axis=1)
        inverse = np.full((factor.size, k, k), np.nan)
        inverse[determined] = invert_upper(top[determined, :, :k])
        raw, width = apply(inverse, top[:, :, k]), reach * np.linalg.norm(inverse, axis=2)
        for j, effect in enumerate(grouping.names):
            pooled = marginals[site]._take(np.arange(factor.size), j) if k > 1 else marginals[site]
            ends = raw[:, j] + np.outer([-1, 1], width[:, j])
            yield f"{site}: {effect}", stats.labels(grouping), pooled, raw[:, j], ends
