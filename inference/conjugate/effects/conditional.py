"""The effects, the weights and σ², given the covariances at each of some nodes φ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np

from conjugant.core.lazy import sparse
from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.effects.elimination import Elimination, batches, update_groups
from conjugant.inference.conjugate.effects.reduction import Factor, by_group
from conjugant.inference.conjugate.family import Family
from conjugant.inference.conjugate.gaussian import GaussianLinear, with_noise
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.triangular import (
    LOG_2PI,
    apply,
    invert_upper,
    log_det,
    solve_upper,
)
from conjugant.inference.distributions.univariate import Distribution


class Sums(NamedTuple):
    """Some sums x · w + Σ z · u_group, such as predictions, or the effects themselves.

    Attributes
    ----------
    X
        Shape (sums, p), with the intercept's column.
    Z, groups
        For each factor, z (sums, k) and the group (sums,). Those past the last group are new.
    """

    X: Array
    Z: Sequence[Array]
    groups: Sequence[Array]

    @classmethod
    def of_effects(cls, factors: Sequence[Factor], p: int) -> Self:
        """Each effect of each factor, as :func:`positions_of` numbers them."""
        count, Z, groups = sum(factor.effects for factor in factors), [], []
        for factor, at in zip(factors, positions_of(factors).values(), strict=True):
            k = factor.covariance.k
            z, group, at = np.zeros((count, k)), np.zeros(count, dtype=int), at.reshape(-1, k)
            z[at], group[at] = np.eye(k), np.arange(factor.size)[:, None]
            Z.append(z)
            groups.append(group)
        return cls(np.broadcast_to(0.0, (count, p)), Z, groups)

    def take(self, at: Array) -> Self:
        return type(self)(self.X[at], [z[at] for z in self.Z], [g[at] for g in self.groups])


def site_of(factor: Factor) -> tuple[str, tuple[int, ...]]:
    """The name and the shape of a factor's effects."""
    k = factor.covariance.k
    return f"u_{factor.covariance.grouping.name}", (factor.size, k) if k > 1 else (factor.size,)


def positions_of(factors: Sequence[Factor]) -> dict[str, Array]:
    """A number for each entry of each site of effects."""
    start, positions = 0, {}
    for site, shape in map(site_of, factors):
        positions[site] = start + np.arange(math.prod(shape)).reshape(shape)
        start += math.prod(shape)
    return positions


@dataclass(frozen=True, eq=False)
class Conditional(Family):
    """Each site has a first axis of nodes.

    Attributes
    ----------
    roots
        Each factor's L (nodes, k, k).
    rest
        The distribution of β = [the other factors' effects, w], as the site ``w``, and of σ².
    """

    system: Elimination
    roots: Sequence[Array]
    rest: GaussianLinear

    @classmethod
    def of(
        cls, system: Elimination, roots: Sequence[Array], T: Array, line: GaussianLinear
    ) -> Self:
        """From the factor T, and the posterior of the regression in its last columns."""
        at = system.others
        R = T[:, :-1, :-1].copy()
        R[:, at:, at:] = line.root
        target = np.concatenate([T[:, :at, -1], apply(line.root, line.location)], axis=1)
        return cls(
            system, roots, replace(line, location=solve_upper(R, target[..., None])[..., 0], root=R)
        )

    def at(self, nodes: Array) -> Self:
        """The same at some of the nodes."""
        rest, noise = self.rest, self.noise
        noise = InverseGamma(noise.a, np.asarray(noise.b)[nodes])
        rest = replace(rest, location=rest.location[nodes], root=rest.root[nodes], noise=noise)
        return replace(self, roots=[root[nodes] for root in self.roots], rest=rest)

    @property
    def noise(self) -> InverseGamma:
        return cast(InverseGamma, self.rest.noise)

    def moments(self, sums: Sums) -> tuple[Array, Array]:
        """Each sum's mean, and its variance over σ², of shape (nodes, sums)."""
        mean, variance = np.empty((2, len(sums.X), len(self.roots[0])))
        order = np.argsort(sums.groups[0], kind="stable")  # so that a batch has few leading groups
        for span in batches(len(order), self._loadings[0].size):
            mean[order[span]], variance[order[span]] = self._moments(sums.take(order[span]))
        return mean.T, variance.T

    @cached_property
    def _loadings(self) -> Array:
        """[β, y] as its mean, and then as multiples of r normals of sd σ: (r + 1, 1 + r, nodes)."""
        nodes, r = self.rest.location.shape
        loadings = np.zeros((r + 1, 1 + r, nodes))
        loadings[:r, 0], loadings[r, 0] = self.rest.location.T, -1
        loadings[:r, 1:] = self.rest.inverse_root.transpose(1, 2, 0)
        return loadings

    def _moments(self, sums: Sums) -> tuple[Array, Array]:
        """The same for a batch, transposed.

        With a = Lᵀz and h = (Rⱼ⁻¹Fⱼ)ᵀa, a leading effect adds h · eⱼ and the variance |Rⱼ⁻ᵀa|².
        """
        system, rows, loadings = self.system, self.system.rows, self._loadings
        flat, variance, known = loadings.reshape(len(loadings), -1), np.zeros(1), []
        for factor, root, z, group in zip(system.factors, self.roots, *sums[1:], strict=True):
            z, new = z @ factor.covariance.basis, group >= factor.size
            if new.any():
                variance = variance + (((z * new[:, None]) @ root) ** 2).sum(axis=2).T
            known.append((z * ~new[:, None], np.where(new, 0, group)))

        (z, group), at, k = known[0], system.others, rows.T.shape[1]
        present, group = np.unique(group, return_inverse=True)
        kinds, kind = np.unique(rows.kind[present], return_inverse=True)
        update, L = update_groups(rows.T[kinds], self.roots[0]), self.roots[0][:, None]
        both = L @ np.concatenate([update.mean, invert_upper(update.root)], axis=-1)
        h, own = np.split(np.einsum("si,sijn->jsn", z, np.moveaxis(both, 0, -1)[kind[group]]), 2)

        total = sums.X @ flat[at:-1] if sums.X.any() else np.zeros((len(z), flat.shape[1]))
        if at:
            each = [by_group(*known[i], f.size) for i, f in enumerate(system.factors) if i]
            total += sparse.hstack(each, format="csr") @ flat[:at]
        total = total.reshape(len(z), *loadings.shape[1:])
        for j in range(k):
            errors = self._between(flat, present * k + j).reshape(-1, *loadings.shape[1:])
            total -= h[j][:, None] * errors[group]
        spread = np.einsum("srn,srn->sn", total[:, 1:], total[:, 1:])
        return total[:, 0], variance + spread + np.einsum("jsn,jsn->sn", own, own)

    def combination(self, site: str, c: Array) -> Array:
        """The mean of Σ c · u over one factor's effects, and its sd over σ, of shape (2, nodes).

        It is g · [−β, 1] for some g, plus each leading group's own noise.
        """
        system, rest = self.system, self.rest
        factors, rows = system.factors, system.rows
        i = [site_of(factor)[0] for factor in factors].index(site)
        c, basis = c.reshape(factors[i].size, -1), factors[i].covariance.basis
        g, own = np.zeros((len(rest.location), system.width)), np.zeros(1)
        if i:
            start = sum(factor.effects for factor in factors[1:i])
            g[:, start : start + c.size] = -(c @ basis).ravel()
        else:
            used = np.flatnonzero(c.any(axis=1))
            gain, R = (part[:, rows.kind[used]] for part in self._groups)
            chosen = (used[:, None] * c.shape[1] + np.arange(c.shape[1])).ravel()
            h = apply(gain.mT, c[used]).reshape(len(g), -1)
            g = np.hstack([h @ rows.others[chosen], h @ rows.fixed[chosen]])
            spread = (basis @ self.roots[0])[:, None] @ invert_upper(R)
            own = (apply(spread.mT, c[used]) ** 2).sum(axis=(1, 2))
        shared = (apply(rest.inverse_root.mT, g[:, :-1]) ** 2).sum(axis=1)
        mean = g[:, -1] - (g[:, :-1] * rest.location).sum(axis=1)
        return np.array([mean, np.sqrt(shared + own)])

    def _between(self, columns: Array, chosen: Array | slice = slice(None)) -> Array:
        """Some rows of the Cⱼ, times ``columns`` (r + 1, any)."""
        rows, at = self.system.rows, self.system.others
        product = rows.fixed[chosen] @ columns[at:]
        return product + rows.others[chosen] @ columns[:at] if at else product

    @cached_property
    def _groups(self) -> tuple[Array, Array]:
        """Rⱼ⁻¹Fⱼ and Rⱼ L⁻¹ unit (nodes, groups, k, k), both for effects in their own units."""
        rows, covariance, L = self.system.rows, self.system.factors[0].covariance, self.roots[0]
        update = update_groups(rows.T, L)
        R = update.root * np.sign(update.root.diagonal(0, -2, -1))[..., None]
        return (covariance.basis @ L)[:, None] @ update.mean, R

    def _lead_mean(self, beta: Array) -> Array:
        """The mean (..., nodes, groups, k) of the leading effects, given β (..., nodes, r)."""
        gain, columns = (
            self._groups[0][:, self.system.rows.kind],
            beta.reshape(-1, beta.shape[-1]).T,
        )
        errors = self._between(np.vstack([-columns, np.ones(columns.shape[1])]))
        return apply(gain, errors.T.reshape(*beta.shape[:-1], *gain.shape[1:3]))

    def _to_sites(self, lead: Array, rest: Sites, own_units: bool = True) -> Sites:
        """The sites, from the leading effects (..., groups, k), and from β and σ²."""
        beta, effects = rest["w"], [lead]
        for factor in self.system.factors[1:]:
            u, beta = np.split(beta, [factor.effects], axis=-1)
            u = u.reshape(*u.shape[:-1], factor.size, -1)
            effects.append(u @ factor.covariance.basis.T if own_units else u)
        named = zip(map(site_of, self.system.factors), effects, strict=True)
        return rest | {"w": beta} | {s: u.reshape(u.shape[:-2] + shape) for (s, shape), u in named}

    def marginals(self) -> dict[str, Distribution]:
        factors, p = self.system.factors, self.system.width - 1 - self.system.others
        mean, variance = self.moments(Sums.of_effects(factors, p))
        effects = with_noise(self.noise, mean, np.sqrt(variance))
        rest, nodes = self.rest.marginals(), np.arange(len(mean))
        parts = {s: (effects, at) for s, at in positions_of(factors).items()}
        parts["w"] = rest["w"], self.system.others + np.arange(p)
        return rest | {
            site: whole._take(nodes.reshape(-1, *(1,) * at.ndim), at)
            for site, (whole, at) in parts.items()
        }

    def mode(self) -> Sites:
        noise = self.noise
        count = self.system.factors[0].effects + self.system.width - 1
        sigma2 = np.asarray(noise.b / (noise.a + 1 + count / 2))
        rest = {"w": self.rest.location.copy(), "sigma2": sigma2}
        return self._to_sites(self._lead_mean(self.rest.location), rest)

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        rest, basis = self.rest.sample(n, rng), self.system.factors[0].covariance.basis
        mean = self._lead_mean(rest["w"])
        spread = (basis @ self.roots[0])[:, None] @ invert_upper(self._groups[1])
        step = apply(spread[:, self.system.rows.kind], rng.standard_normal(mean.shape))
        return self._to_sites(mean + self.rest.sigma(rest)[..., None] * step, rest)

    def _standardise(self, values: Sites) -> tuple[Array, Sites]:
        """Independent normal scores of the leading effects, and the values of β and σ²."""
        leading, factors = np.shape(values["sigma2"]), self.system.factors
        u = [values[site_of(f)[0]].reshape(*leading, f.size, -1) for f in factors]
        others = [
            (u[i] @ f.covariance.unit.T).reshape(*leading, -1) for i, f in enumerate(factors) if i
        ]
        rest = {"w": np.concatenate([*others, values["w"]], axis=-1), "sigma2": values["sigma2"]}
        inverse = invert_upper(self.roots[0].mT).mT @ factors[0].covariance.unit
        root = (self._groups[1] @ inverse[:, None])[:, self.system.rows.kind]
        z = apply(root, u[0] - self._lead_mean(rest["w"]))
        return z / self.rest.sigma(rest)[..., None], rest

    def scores(self, draws: Sites) -> Sites:
        z, rest = self._standardise(draws)
        return self._to_sites(z, self.rest.scores(rest), own_units=False)

    def log_prob(self, values: Sites) -> Array:
        return self.log_probs(values).sum(axis=-1)

    def log_probs(self, values: Sites) -> Array:
        """The log density at each node."""
        (z, rest), factors = self._standardise(values), self.system.factors
        logs = self.rest.log_probs(rest) - (z**2).sum(axis=(-2, -1)) / 2
        logs -= factors[0].effects * (LOG_2PI + np.log(rest["sigma2"])) / 2
        logs += log_det(self._groups[1]) @ np.bincount(self.system.rows.kind)
        logs -= factors[0].size * log_det(self.roots[0])
        return logs + sum(f.size * log_det(f.covariance.unit) for f in factors)
