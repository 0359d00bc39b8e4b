"""What ``line.py`` gives, for a posterior whose strength is integrated out: mixtures over φ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from conjugant.core.threads import over_blocks
from conjugant.core.types import Array, Matrix, Numbers
from conjugant.inference.conjugate.gaussian import with_noise
from conjugant.inference.conjugate.line import left_out, noise_draws
from conjugant.inference.conjugate.quadrature import TOLERANCE
from conjugant.inference.conjugate.shrinkage import Shrunk
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.mixture import BLOCK_CELLS, Mixture
from conjugant.inference.distributions.on_demand import OnDemand
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.statistics.scan import scan
from conjugant.reading.arrays import is_sparse


@dataclass(frozen=True, eq=False)
class ShrunkLine:
    """The inputs X (rows, columns) have no column for the intercept.

    ``centre`` is the mean of the fitted inputs, or None if there is no intercept.
    """

    family: Shrunk
    centre: Array | None

    def coordinates(self, X: Matrix) -> Array:
        """z (rows, p), such that w · x = z · v."""
        basis = self.family.problem.spectrum.basis
        if self.centre is None:
            return X @ basis
        slopes = basis[1:]
        Z = X @ slopes - self.centre @ slopes if is_sparse(X) else (X - self.centre) @ slopes
        Z[:, 0] = 1
        return Z

    def predictive(self, X: Matrix, noise: Numbers) -> Distribution:
        """Given φ, the Student-t of ``line.py``. It is worked out on demand, from a copy of X."""
        components = _Components(self, X.tocsr(copy=True) if is_sparse(X) else np.array(X), noise)
        log_weights = self.family.quadrature.log_weights
        return MixedPredictive(log_weights, components, joint=components.joint_draws)

    @quietly
    def leave_one_out(self, X: Matrix, y: Array, weights: Array, precisions: Array) -> Array:
        """log p(√precisionᵢ yᵢ | the other rows) for the fitted rows, or nan if it is improper.

        1 / p(yᵢ | the others) = ∫ p(φ | y) / p(yᵢ | the others, φ) dφ
        """
        rule, kept = self.family.quadrature, np.flatnonzero(weights)
        logs, height = np.empty(len(kept)), max(BLOCK_CELLS // len(rule.nodes), 1)
        signs = 1 - 2 * (rule.index[:, 0] % 2)
        for start in range(0, len(kept), height):
            rows = kept[start : start + height]
            share = np.minimum(weights[rows], 1)
            root = np.sqrt(precisions[rows])
            given = self._left_out(self.coordinates(X[rows]) * root[:, None], y[rows] * root, share)
            terms = rule.log_weights[:, None] - share * given
            without, posterior = special.logsumexp(terms, axis=0), special.softmax(terms, axis=0)
            # Without an influential row, the mass of φ may lie beyond the nodes or between them.
            doubt = np.abs(signs @ posterior) + posterior[0] + posterior[-1]
            for i in np.flatnonzero(~(doubt < TOLERANCE[1])):
                fewer = np.array(weights, dtype=float)
                fewer[rows[i]] -= share[i]
                without[i] = self._refit(X, y, fewer, precisions) - self.family.log_evidence()
            # A row of weight below 1 was never wholly in, so the rest of it is added.
            whole = rule.log_weights[:, None] + np.where(share < 1, (1 - share) * given, 0)
            logs[start : start + height] = special.logsumexp(whole, axis=0) - without
        return logs

    def _refit(self, X: Matrix, y: Array, weights: Array, precisions: Array) -> float:
        """The log evidence of other rows under the same prior, or nan if there is none."""
        moments = scan([X, y[:, None]], weights, precisions)
        problem = self.family.problem.on(float(moments.n), moments.factor(self.centre is not None))
        if problem.spectrum.rows <= 0 or problem.is_point_mass:
            return np.nan
        return Shrunk.of(problem).log_evidence()

    def _left_out(self, Z: Array, y: Array, share: Array) -> Array:
        """log p(yᵢ | the other rows, φ), of shape (nodes, rows).

        The residual e and 1 − h are those of least squares, plus what the shrinkage gives back.
        Written so, they keep their digits where the line passes through every row.
        """
        problem, phi = self.family.problem, self.family.quadrature.nodes
        spectrum = problem.spectrum
        U = np.divide(Z, spectrum.s, out=np.zeros(Z.shape), where=spectrum.s != 0)
        e, rest = y - U @ spectrum.c, 1 - share * (U**2).sum(axis=1)
        rest = np.where(rest > 1e-10, rest, 0)
        e = np.where((rest > 0) & (spectrum.residual > 0), e, 0)
        back = spectrum.shrunk / (1 + spectrum.growth(problem.factor(phi)))
        e, rest = e + (back * spectrum.c) @ U.T, rest + share * (back @ (U**2).T)
        noise = self.family.at_nodes.noise
        if isinstance(noise, InverseGamma):
            noise = InverseGamma(noise.a, np.asarray(noise.b)[:, None])
        return left_out(noise, e, (1 - rest) / share, rest, share)


@dataclass(frozen=True, eq=False, repr=False)
class _Components(OnDemand):
    """The predictive of each row given each node, (nodes, rows), which is never held whole."""

    line: ShrunkLine
    X: Matrix
    noise: Numbers

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.line.family.quadrature.nodes), self.X.shape[0]

    def _take(self, *index: Array | int) -> Distribution:
        nodes, rows = map(np.asarray, index)
        given, Z = self.line.family.at_nodes, self.line.coordinates(self.X[rows.ravel()])
        at = np.arange(nodes.size).reshape(nodes.shape), np.arange(rows.size).reshape(rows.shape)
        mean, h = given.mean[nodes.ravel()] @ Z.T, given.variance[nodes.ravel()] @ (Z**2).T
        own = np.broadcast_to(self.noise, self.shape[1])[rows]
        mean, spread, noise = mean[at], np.sqrt(h[at] + own), given.noise
        if isinstance(noise, InverseGamma):
            noise = InverseGamma(noise.a, np.broadcast_to(np.asarray(noise.b)[nodes], mean.shape))
        return with_noise(noise, mean, spread)

    def joint_draws(self, n: int, rng: np.random.Generator) -> Array:
        """Each of the n draws takes one draw of φ, σ and w for all the rows."""
        family, rows = self.line.family, self.shape[1]
        given = family.given(family.quadrature.sample(n, rng))
        sigma = given.sigma({site: x[0] for site, x in given.sample(1, rng).items()})
        v = given.mean + sigma * np.sqrt(given.variance) * rng.standard_normal(given.mean.shape)
        draws = sigma * noise_draws(self.noise, (n, rows), rng)

        def work(span: slice) -> None:
            draws[:, span] += v @ self.line.coordinates(self.X[span]).T

        over_blocks(work, rows, v.shape[1])
        return draws


@dataclass(frozen=True, eq=False, repr=False)
class MixedPredictive(Mixture):
    """The moments follow from the covariance of v, at a cost that does not grow with the nodes."""

    components: _Components

    def _mean(self) -> Numbers:
        return self._moments[0]

    @cached_property
    def _moments(self) -> Array:
        line, X = self.components.line, self.components.X
        given, weights = line.family.at_nodes, np.exp(self.log_weights)
        unit = with_noise(given.noise, np.zeros(len(weights)), 1.0)
        noise = weights * unit.sd() ** 2
        if not np.isfinite(noise).all():
            return Mixture(self.log_weights, self.components)._moments
        centre = weights @ given.mean
        offsets = np.sqrt(weights)[:, None] * (given.mean - centre)
        cov = offsets.T @ offsets + np.diag(noise @ given.variance)
        both = np.empty((2, X.shape[0]))
        own = np.broadcast_to(self.components.noise, X.shape[0])

        def work(span: slice) -> None:
            Z = line.coordinates(X[span])
            variance = np.einsum("ij,ij->i", Z @ cov, Z) + own[span] * noise.sum()
            both[0, span], both[1, span] = Z @ centre, np.sqrt(variance)

        over_blocks(work, X.shape[0], len(centre))
        return both
