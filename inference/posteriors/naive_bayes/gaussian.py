"""Measurements. Each class and feature is a Normal with an unknown mean and variance.

σ² | data ~ InverseGamma(aₙ, bₙ),  μ | σ², data ~ Normal(mₙ, σ² / κₙ)
x | c, data ~ StudentT(2aₙ, mₙ, scale² = bₙ (1 + 1/κₙ) / aₙ)
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.gaussian import GaussianLinear
from conjugant.inference.distributions.continuous import InverseGamma, Normal, StudentT
from conjugant.inference.distributions.triangular import LOG_2PI
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.posteriors.naive_bayes.features import Features, Members, Scorer
from conjugant.inference.statistics.classes import FeatureTable
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.signature import Signature, Variable
from conjugant.inference.statistics.tables import BLOCK_CELLS, class_moments, cut, spans
from conjugant.models.features import GaussianPrior
from conjugant.reading.arrays import all_finite, dense
from conjugant.reading.features import Block

#: The greatest value, or number of scales from a mean, whose square stays well inside float64.
LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class GaussianFeatures(Features[GaussianLinear]):
    prior: GaussianPrior

    @classmethod
    def statistics(cls, block: Block, members: Members) -> FeatureTable:
        rows = members.codes, len(members.sizes), members.weights
        moments = class_moments(block.values, *rows, block.complete)
        if not (fits := (np.abs(moments.mean) < LARGEST) & np.isfinite(moments.scatter)).all():
            column = (block.names or range(block.width))[np.argmin(fits.all(axis=0))]
            raise DataError(f"Column {column!r} of X has values too large to square: rescale it.")
        return FeatureTable.of(block, *moments)

    @property
    def prior_family(self) -> GaussianLinear:
        m, kappa, a, b, _ = self.prior
        root = np.sqrt(kappa)[..., None, None]
        return GaussianLinear(m[..., None], root, InverseGamma(a, b), site="mu", scalar=True)

    @staticmethod
    def condition(prior: GaussianLinear, table: FeatureTable) -> Update[GaussianLinear]:
        n, mean, scatter = table.moments
        moments = Moments(n, mean[..., None], np.sqrt(scatter)[..., None, None])
        return prior.update(n, moments.factor(intercept=True))

    @cached_property
    def _updated(self) -> tuple[Array, Array, Array, Array]:
        """mₙ, κₙ, aₙ and bₙ."""
        family, noise = self.family, self.family.noise
        assert isinstance(noise, InverseGamma)
        kappa = family.root[..., 0, 0] ** 2
        return family.location[..., 0], kappa, np.asarray(noise.a), np.asarray(noise.b)

    @property
    def sites(self) -> tuple[str, ...]:
        return "mu", "sigma2"

    def signature(self) -> Signature:
        columns = zip(self.labels, *(x.T for x in self.table.moments), strict=True)
        variables = {name: Variable.pooled(n, m, s, np.nan) for name, n, m, s in columns}
        return Signature(variables, {self.table.identity: np.sort(self.table.values, axis=None)})

    @quietly
    def mle(self) -> Sites:
        n, mean, scatter = self.table.moments
        return {"mu": np.where(n > 0, mean, np.nan), "sigma2": scatter / n}

    @cached_property
    def _peak(self) -> Array:
        """The predictive's log density at its centre."""
        m, kappa, a, b = self._updated
        return StudentT(2 * a, m, np.sqrt(b * (1 + 1 / kappa) / a)).log_prob(m)

    def predictive(self, block: Block) -> Scorer:
        m, kappa, a, b = self._updated
        return self._scorer(block, m, np.sqrt(2 * b * (1 + 1 / kappa)), self._peak, a + 0.5, True)

    def likelihood(self, block: Block, parameters: Sites) -> Scorer:
        mu, sigma = parameters["mu"], np.sqrt(parameters["sigma2"])
        peak = -np.log(sigma) - LOG_2PI / 2
        return self._scorer(block, mu, sigma, peak, np.full(mu.shape, 0.5), False)

    def moved_likelihood(self, block: Block, parameters: Sites, rng: np.random.Generator) -> Scorer:
        """A draw is σ² = bₙ / G and μ = mₙ + z σ / √κₙ, for G ~ Gamma(aₙ) and z ~ Normal(0, 1).

        One more row keeps z, adds a Gamma(1/2) to G, and updates mₙ, κₙ and bₙ as usual.
        """
        m, kappa, _, b = self._updated
        z = np.nan_to_num((parameters["mu"] - m) * np.sqrt(kappa / parameters["sigma2"]))
        G = b / parameters["sigma2"] + rng.gamma(0.5, size=b.shape)

        def score(span: slice) -> Array:
            x = dense(cut(block.values, span))[:, None]
            sigma = np.hypot(np.sqrt(b / G), (x - m) * np.sqrt(kappa / (kappa + 1) / (2 * G)))
            residual = (x - m) * kappa / (kappa + 1) / sigma - z / np.sqrt(kappa + 1)
            logs = -np.log(sigma) - (LOG_2PI + residual**2) / 2
            return logs.sum(axis=-1, where=self.prior.informative & ~np.isnan(x)).T

        return score

    def _scorer(
        self, block: Block, centre: Array, width: Array, peak: Array, power: Array, heavy: bool
    ) -> Scorer:
        """Σⱼ peak − power · f(z²), where z = (x − centre) / width and f(z²) = z² for a Normal.

        For a Student-t, whose tails are ``heavy``, f(z²) = log(1 + z²).
        """
        peak, power = peak * self.prior.informative, power * self.prior.informative
        centre, inverse = centre[..., None], 1 / width[..., None]
        # Where all of a class's features have one power, a sum of logs is one log of a product.
        alike = heavy and (power == power[:, :1]).all()

        def distances(X: Array, gaps: Array | None, limit: float | None) -> Array:
            sums = np.empty((len(peak), X.shape[1]))
            for c in spans(0, len(peak), X.size, BLOCK_CELLS // 4):
                z = X - centre[c]
                z *= inverse[c]
                np.square(z if limit is None else z.clip(-limit, limit), out=z)
                if gaps is not None:
                    np.copyto(z, 0, where=gaps)
                if heavy:
                    z += 1
                    z = np.log(z.prod(axis=1, keepdims=True) if alike and limit is None else z)
                sums[c] = (power[c, None, : z.shape[1]] @ z)[:, 0]
            return sums

        @quietly
        def logs(span: slice) -> Array:
            X = np.ascontiguousarray(dense(cut(block.values, span)).T)
            gaps = None if block.complete else np.isnan(X)
            if not all_finite(sums := distances(X, gaps, None)):  # a square overflowed
                sums = distances(X, gaps, LARGEST)
            return (peak.sum(axis=1, keepdims=True) if gaps is None else peak @ ~gaps) - sums

        def score(span: slice) -> Array:
            runs = spans(span.start, span.stop, self.table.width, BLOCK_CELLS // 4)
            return np.concatenate([logs(run) for run in runs], axis=1)

        return score

    def pseudo_rows(self) -> tuple[Array, Array]:
        """The mean plus and minus one standard deviation, each with half the weight."""
        n, mean, scatter = self.table.moments
        step = np.sqrt(scatter / np.where(n > 0, n, 1))
        return np.array([mean + step, mean - step]), np.array([n, n]) / 2

    def subset(self, chosen: Array) -> Self:
        prior = GaussianPrior._make(x[chosen] for x in self.prior)
        return replace(self, table=self.table_of(chosen), prior=prior)

    def nearest_classes(self, z: float) -> tuple[Array, Array]:
        """2 E log p(x | μ, σ²) = ψ(aₙ) − log 2πbₙ − aₙ (x − mₙ)² / bₙ − 1 / κₙ, at x = own mₙ."""
        m, kappa, a, b = self._updated
        peak, rival, score = special.digamma(a) - np.log(b) - 1 / kappa, [], []
        for c in range(len(m)):
            others = peak - a / b * (m[c] - m) ** 2
            others[c] = -np.inf
            rival.append(others.argmax(axis=0))
            score.append((peak[c] - others.max(axis=0)) / 2)
        return np.array(rival), np.where(self.prior.informative, score, -np.inf)

    def log_ratios(
        self, own: Array, rival: Array, j: Array, draws: int, rng: np.random.Generator
    ) -> Array:
        def log_density(c: Array) -> Array:
            m, kappa, a, b = (x[c, j] for x in self._updated)
            sigma = np.sqrt(InverseGamma(a, b).sample(draws, rng))
            mu = rng.normal(m, sigma / np.sqrt(kappa))
            return Normal(mu, sigma).log_prob(self._updated[0][own, j])

        return log_density(own) - log_density(rival)

    def describe(self, own: int, j: int) -> tuple[Hashable, Hashable]:
        return self.labels[j], float(self._updated[0][own, j])
