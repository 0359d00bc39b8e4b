"""The joint distributions that programs need beyond those of the built-in models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from conjugant.core.types import Array, Numbers, Sites
from conjugant.inference.combinations import combination
from conjugant.inference.conjugate.family import Elementwise, Family, Independent
from conjugant.inference.conjugate.wishart import GaussianWishart
from conjugant.inference.distributions.continuous import InverseGamma, Normal, StudentT
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.triangular import LOG_2PI
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.groups.sums import sum_of
from conjugant.inference.programs.sparse_qr import SparseQR

T = TypeVar("T")


def _apply(matrix: sparse.csr_array, vectors: Array) -> Array:
    """A sparse matrix times vectors (..., p)."""
    return (matrix @ vectors.reshape(-1, vectors.shape[-1]).T).T.reshape(vectors.shape)


def _side_by_side(values: Sites, shapes: dict[str, tuple[int, ...]]) -> Array:
    parts = []
    for site, shape in shapes.items():
        value = np.asarray(values[site])
        parts.append(value.reshape(*value.shape[: value.ndim - len(shape)], int(np.prod(shape))))
    return np.concatenate(parts, axis=-1)


def with_noise(location: Array, spread: Array, a: Array, b: Array) -> Distribution:
    """location + σ · spread · Normal(0, 1), for σ² ~ InverseGamma(a, b). Where a is inf, σ is 1."""
    known = np.isinf(a)
    if np.all(known):
        return Normal(location, spread)
    # Past 1e20 degrees of freedom, float64 cannot tell Student's t from the Normal.
    ratio = np.divide(b, a, out=np.ones(np.shape(a)), where=~known)
    return StudentT(np.where(known, 1e20, 2 * a), location, np.sqrt(ratio) * spread)


@dataclass(frozen=True, eq=False)
class GaussianNetwork(Family):
    """Normal sites x, and the variances or precisions that scale them.

        R (x − location) / σ  ~  Normal(0, I),    with a sparse R

    Attributes
    ----------
    shapes
        The Normal sites. x is their entries side by side.
    noises
        The marginal distribution of each site that is a variance, or a precision.
    noise_of
        For each entry of x, the position of its own among those sites' entries, or −1 for σ = 1.
        R never ties two entries that differ in this.
    """

    shapes: dict[str, tuple[int, ...]]
    factor: SparseQR
    noises: dict[str, Gamma | InverseGamma]
    noise_of: Array

    @cached_property
    def _noise(self) -> Family:
        return Independent(tuple(Elementwise(site, d) for site, d in self.noises.items()))

    def _per_entry(self, values: list[Numbers], known: float) -> Array:
        return np.concatenate([*map(np.ravel, values), [known]])[self.noise_of]

    def _split(self, x: Array) -> Sites:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()])
        parts = zip(self.shapes.items(), np.split(x, ends[:-1], axis=-1), strict=True)
        return {site: part.reshape(x.shape[:-1] + shape)[()] for (site, shape), part in parts}

    def _sigma(self, values: Sites) -> Array:
        if not self.noises:
            return np.ones(len(self.noise_of))
        sigma = {
            site: np.asarray(values[site]) ** (-0.5 if isinstance(noise, Gamma) else 0.5)
            for site, noise in self.noises.items()
        }
        flat = _side_by_side(sigma, {site: noise.shape for site, noise in self.noises.items()})
        return np.where(self.noise_of < 0, 1.0, flat[..., self.noise_of])

    def _standardise(self, values: Sites) -> Array:
        x = _side_by_side(values, self.shapes)
        return _apply(self.factor.root, x - self.factor.location) / self._sigma(values)

    def marginals(self) -> dict[str, Distribution]:
        return self._marginals | self.noises

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        spread = np.sqrt(self.factor.inverse_root.power(2).sum(axis=1))
        a = self._per_entry([noise.a for noise in self.noises.values()], np.inf)
        b = self._per_entry([noise.b for noise in self.noises.values()], np.inf)
        parts = [self._split(x) for x in (self.factor.location, spread, a, b)]
        return {site: with_noise(*(part[site] for part in parts)) for site in self.shapes}

    def mode(self) -> Sites:
        """Each entry of x brings its variance another factor of 1/σ."""
        mode, start = self._split(self.factor.location.copy()), 0
        for site, noise in self.noises.items():
            size = int(np.prod(noise.shape))
            scaled = np.bincount(self.noise_of + 1, minlength=1 + start + size)[1 + start :][:size]
            mode[site] = type(noise)(noise.a + scaled.reshape(noise.shape) / 2, noise.b).mode()
            start += size
        return mode

    @quietly
    def log_prob(self, values: Sites) -> Array:
        each = self._standardise(values) ** 2 / 2 + LOG_2PI / 2 + np.log(self._sigma(values))
        density = np.log(self.factor.root.diagonal()).sum() - each.sum(axis=-1)
        density = density + self._noise.log_prob(values)
        return np.where(np.isnan(density), -np.inf, density)  # a variance that is not positive

    @quietly
    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        noises = self._noise.sample(n, rng)
        z = _apply(self.factor.inverse_root, rng.standard_normal((n, len(self.noise_of))))
        return self._split(self.factor.location + self._sigma(noises) * z) | noises

    def scores(self, draws: Sites) -> Sites:
        return self._split(self._standardise(draws)) | self._noise.scores(draws)

    def variances(self) -> dict[str, str]:
        found, start = {}, 0
        for name, noise in self.noises.items():
            own = start + np.arange(np.prod(noise.shape, dtype=int))
            start += len(own)
            for site, used in self._split(self.noise_of).items():
                in_order = np.array_equal(np.ravel(used), own.repeat(np.size(used) // len(own)))
                if in_order and isinstance(noise, InverseGamma):
                    found[site] = name
        return found


@combination.register
def _of_network(family: GaussianNetwork, site: str, c: Array) -> Distribution:
    """Entries that share a variance give one Student-t, which is independent of the others'."""
    if site in family.noises:
        return combination(family._noise, site, c)
    zeros = {name: np.zeros(shape) for name, shape in family.shapes.items()}
    c, parts = _side_by_side(zeros | {site: c}, family.shapes), []
    a = family._per_entry([noise.a for noise in family.noises.values()], np.inf)
    b = family._per_entry([noise.b for noise in family.noises.values()], np.inf)
    for noise in np.unique(family.noise_of[c != 0]):
        own = c * (shared := family.noise_of == noise)
        spread, first = np.linalg.norm(own @ family.factor.inverse_root), np.argmax(shared)
        parts.append(with_noise(own @ family.factor.location, np.array(spread), a[first], b[first]))
    return sum_of(parts, np.ones(len(parts)))


@dataclass(frozen=True, eq=False)
class Covariance(Family):
    """An inverse-Wishart matrix alone: a Normal-inverse-Wishart without its mean.

    The mean's precision is 2π, so that its density at its centre is just |Σ|^(−1/2).
    """

    joint: GaussianWishart

    @classmethod
    def of(cls, site: str, df: float, root: Array) -> Self:
        return cls(GaussianWishart(np.zeros(len(root)), 2 * np.pi, df, root, f"{site} mean", site))

    @property
    def site(self) -> str:
        return self.joint.covariance_site

    def _with_mean(self, values: Sites) -> Sites:
        return values | {self.joint.site: np.zeros(np.shape(values[self.site])[:-1])}

    def marginals(self) -> dict[str, Distribution]:
        return {self.site: self.joint.marginals()[self.site]}

    def mode(self) -> Sites:
        return {self.site: self.marginals()[self.site].mode()}

    @quietly
    def log_prob(self, values: Sites) -> Array:
        half = np.linalg.slogdet(values[self.site]).logabsdet / 2
        return self.joint.log_prob(self._with_mean(values)) + half

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        return {self.site: self.joint.sample(n, rng)[self.site]}

    def scores(self, draws: Sites) -> Sites:
        return {self.site: self.joint.scores(self._with_mean(draws))[self.site]}

    def violation(self, draws: Sites) -> str:
        return self.joint.violation(draws)


@dataclass(frozen=True, eq=False)
class InOrder(Independent):
    """A product of families whose sites come in the program's order."""

    sites: list[str]

    def _ordered(self, values: dict[str, T]) -> dict[str, T]:
        return {site: values[site] for site in self.sites}

    def marginals(self) -> dict[str, Distribution]:
        return self._ordered(super().marginals())

    def mode(self) -> Sites:
        return self._ordered(super().mode())

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        return self._ordered(super().sample(n, rng))
