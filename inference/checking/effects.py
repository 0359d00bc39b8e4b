"""Coordinates z in which the posterior of a mixed model is close to a standard normal.

The covariances come first, then σ², then β = [the other factors' effects, w], and last the leading
factor's effects. Each is centred and scaled by its distribution given those before, as in
``conjugate/effects/``, which leaves no funnel for any number of variances. NUTS accounts for the
Jacobian, so an error here slows the sampler and cannot bias it.
"""

from dataclasses import dataclass, field
from itertools import accumulate
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import block_diag, solve_triangular

from conjugant.core.limits import require_room
from conjugant.core.types import Array, Sites, Tensor
from conjugant.inference.conjugate.effects.covariances import Covariance
from conjugant.inference.conjugate.effects.integrand import Integrand, split
from conjugant.models.hyperpriors import Hyperprior

jax.tree_util.register_dataclass(Covariance, ["unit", "basis"], ["grouping"])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Conditioned:
    """The parts of an :class:`Integrand` that the map needs, as inputs of compiled code.

    Attributes
    ----------
    mode, widths
        φ = mode + widths z.
    T, C, within, prior
        Each leading group's Tⱼ and Cⱼ, and the sums of products of W and of the prior's rows.
    centre
        What was taken from [X y].
    a, b
        The shape of σ² given the data, and its scale before them.
    """

    covariances: list[Covariance]
    hyperprior: Hyperprior | None
    mode: Array
    widths: Array
    T: Array
    C: Array
    within: Array
    prior: Array
    centre: Array
    a: float
    b: float
    groups: tuple[int, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, integrand: Integrand) -> Self:
        system, prior, peak = integrand.system, integrand.prior, integrand.peak()
        require_room(
            system.factors[0].effects * system.width, "The sampler's design", "Merge groups"
        )
        rows = np.column_stack([prior.root, prior.root @ prior.location])
        rows = system.centred(np.pad(rows, ((0, 0), (system.others, 0))))
        a = integrand.regression(peak.centre[None]).posterior.noise.a  # type: ignore[union-attr]
        return cls(
            integrand.covariances,
            integrand.hyperprior,
            peak.centre,
            peak.basis,
            system.rows.T[system.rows.kind],
            system.between,
            system.within.T @ system.within,
            rows.T @ rows,
            system.centre,
            float(a),
            float(prior.noise.b),  # type: ignore[union-attr]
            tuple(factor.size for factor in system.factors),
        )

    @property
    def size(self) -> int:
        return len(self.mode) + self.C.shape[2] + self.C.shape[0] * self.C.shape[1]

    def template(self) -> Sites:
        """A point that shows the shape of each unconstrained site."""
        shapes = jax.eval_shape(self._sites, np.zeros(self.size))[0]
        return {site: np.zeros(x.shape) for site, x in shapes.items()}

    def forward(self, z: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The program's unconstrained parameters, and the part of the log Jacobian that varies."""
        sites, log_jacobian = self._sites(z)
        return ravel_pytree(sites)[0], log_jacobian

    def _sites(self, z: jax.Array) -> tuple[dict[str, jax.Array], jax.Array]:
        J, k, width = self.C.shape
        z_phi, z_noise, z_beta, z_lead, _ = jnp.split(
            z, [*accumulate([len(self.mode), 1, width - 1, J * k])]
        )
        phi = self.widths @ z_phi + self.mode
        own = split(self.covariances, phi)
        roots = [c.root(x, jnp) for c, x in zip(self.covariances, own, strict=True)]

        # The factor of β and y, with the leading effects integrated out.
        B = self.T @ roots[0]
        E = _solve(_cholesky(jnp.eye(k) + B @ B.mT), self.C).reshape(-1, width)
        inverses = [_solve(L, jnp.eye(len(L))) for L in roots[1:]]
        blocks = [
            jnp.kron(jnp.eye(n), U.T @ U) for n, U in zip(self.groups[1:], inverses, strict=True)
        ]
        strength = jnp.exp(-self.hyperprior.log_factor(phi[-1])) if self.hyperprior else 1.0
        priors = block_diag(*blocks, jnp.zeros((len(self.centre),) * 2)) + strength * self.prior
        R = jnp.linalg.cholesky(E.T @ E + self.within + priors).T

        log_sigma2 = jnp.log((self.b + R[-1, -1] ** 2 / 2) / self.a) + z_noise[0] / jnp.sqrt(self.a)
        sigma = jnp.exp(log_sigma2 / 2)
        beta = solve_triangular(R[:-1, :-1], R[:-1, -1] + sigma * z_beta)
        inverse = _solve(_cholesky(jnp.eye(k) + B.mT @ B), jnp.eye(k))
        errors = (self.C @ jnp.append(-beta, 1))[..., None]
        v = inverse.mT @ (inverse @ (B.mT @ errors) + sigma * z_lead.reshape(J, k, 1))
        log_jacobian = (J * k + width - 1) * log_sigma2 / 2 - _log_det(R[:-1, :-1])
        log_jacobian += _log_det(inverse) + J * _log_det(roots[0])

        sites, rest = {"sigma2": log_sigma2}, jnp.append(v[..., 0] @ roots[0].T, beta)
        for covariance, x, n in zip(self.covariances, own, self.groups, strict=True):
            grouping, (ratios, rho) = covariance.grouping, covariance.parameters(x, jnp)
            free = jnp.log(sigma * ratios), 2 * jnp.arctanh(rho)
            sites |= {
                s: u.reshape(shape)
                for (s, shape), u in zip(grouping.shapes.items(), free, strict=False)
            }
            log_jacobian += (
                covariance.log_slope(x, jnp) - jnp.log(ratios).sum() - jnp.log1p(-(rho**2)).sum()
            )
            u, rest = jnp.split(rest, [n * covariance.k])
            u = u.reshape(n, -1) @ covariance.basis.T
            sites[f"u_{grouping.name}"] = u if covariance.k > 1 else u[:, 0]
        sites["w"] = rest.at[0].add(jnp.append(-rest, 1) @ self.centre)
        return sites | ({self.hyperprior.site: phi[-1]} if self.hyperprior else {}), log_jacobian


def _log_det(triangles: Tensor) -> jax.Array:
    return jnp.log(jnp.diagonal(triangles, 0, -2, -1)).sum()


def _cholesky(A: jax.Array) -> jax.Array:
    """Of many tiny matrices at once, which LAPACK would take one by one."""
    columns = []
    for j in range(A.shape[-1]):
        column = jnp.where(np.arange(A.shape[-1]) >= j, A[..., j] / jnp.sqrt(A[..., j, j, None]), 0)
        columns.append(column)
        A = A - column[..., None] * column[..., None, :]
    return jnp.stack(columns, axis=-1)


def _solve(L: Tensor, B: Tensor) -> jax.Array:
    """L⁻¹B, likewise, for lower triangles L."""
    rows: list[Tensor] = []
    for i in range(L.shape[-1]):
        known = sum(L[..., i, j, None] * row for j, row in enumerate(rows))
        rows.append((B[..., i, :] - known) / L[..., i, i, None])
    return jnp.stack(rows, axis=-2)
