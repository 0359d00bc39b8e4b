"""Priors on the weights w and the noise variance σ² of a Gaussian-linear model.

All of them have one form, for some matrix U with k ≤ len(w) rows:

    U (w − m) | σ²  ~  Normal(0, σ² I),  and w is flat in the directions that U leaves out
    p(σ²)  ∝  (σ²)^(−a−1) exp(−b / σ²)
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import dist, jax, jnp, numpyro
from conjugant.core.types import Array, Numbers, Tensor
from conjugant.models.settings import Settings

#: Returns the number of rows and a triangular T with TᵀT = [X y]ᵀ[X y], intercept included.
DataFactor = Callable[[], tuple[float, Array]]


def flat(shape: tuple[int, ...] = (), positive: bool = False) -> "dist.Distribution":
    """The improper uniform distribution."""
    support = dist.constraints.positive if positive else dist.constraints.real
    return _improper_uniform()(support, (), shape)


class _NoDrawsError(ImproperPosteriorError, NotImplementedError):
    """NumPyro's initialisation catches NotImplementedError, and then starts elsewhere."""


@cache
def _improper_uniform() -> type:
    class Improper(dist.ImproperUniform):
        def sample(self, key: object, sample_shape: tuple[int, ...] = ()) -> Array:
            raise _NoDrawsError(
                "An improper prior cannot generate data: give the model a proper one."
            )

    return Improper


class LinearPrior(NamedTuple):
    """A prior in numbers: U (k, p), m (p,), a, and b, which is None where it is improper."""

    root: Array
    mean: Array
    shape: float
    scale: float | None

    def sample_variance(self, site: str = "sigma2") -> Tensor:
        if self.scale is not None:
            return jnp.asarray(numpyro.sample(site, dist.InverseGamma(self.shape, self.scale)))
        sigma2 = jnp.asarray(numpyro.sample(site, flat(positive=True)))
        numpyro.factor(f"{site}_prior", -(self.shape + 1) * jnp.log(sigma2))
        return sigma2

    def sample_weights(self, sigma: Tensor | float) -> Tensor:
        k, p = self.root.shape
        if k == p:  # U is lower triangular here, so its inverse is the covariance's factor
            factor = jax.scipy.linalg.solve_triangular(self.root, jnp.eye(p), lower=True)
            normal = dist.MultivariateNormal(self.mean, scale_tril=factor * sigma)
            return jnp.asarray(numpyro.sample("w", normal))
        w = jnp.asarray(numpyro.sample("w", flat((p,))))
        if k:
            volume = jnp.log(jnp.abs(jnp.diag(jnp.linalg.qr(self.root.T, mode="r")))).sum()
            residual = dist.Normal(0.0, sigma).log_prob(self.root @ (w - self.mean))
            numpyro.factor("w_prior", residual.sum() + volume)
        return w


def lower_root(rows: Array) -> Array:
    """A lower-triangular U with UᵀU = rowsᵀrows."""
    upper = np.flip(np.linalg.qr(rows[:, ::-1], mode="r"))
    return upper * np.where(np.diag(upper) < 0, -1.0, 1.0)[:, None]


def cholesky(matrix: Array, name: str) -> Array:
    """The lower factor of a hyperparameter that must be symmetric and positive definite."""
    size = np.sqrt(np.abs(np.outer(*[np.diag(matrix)] * 2)))
    if matrix.shape != size.shape or np.any(np.abs(matrix - matrix.T) > 1e-8 * size):
        raise DataError(f"{name}, of shape {matrix.shape}, must be a symmetric matrix.")
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise DataError(
            f"{name} must be positive definite, but its least eigenvalue is "
            f"{np.linalg.eigvalsh(matrix)[0]:.3g}."
        ) from None


@dataclass(frozen=True, eq=False, repr=False)
class Prior(Settings, ABC):
    """A conjugate prior for a Gaussian-linear model."""

    @abstractmethod
    def settle(
        self, p: int, intercept: bool, data: DataFactor, sigma: float | None = None
    ) -> LinearPrior:
        """The prior in numbers, for ``p`` weights. Few need ``data`` or a known ``sigma``."""


@dataclass(frozen=True, eq=False, repr=False)
class Reference(Prior):
    """Flat on w, and 1/σ² on σ²: free of units, and its intervals are the classical ones."""

    def settle(
        self, p: int, intercept: bool, data: DataFactor, sigma: float | None = None
    ) -> LinearPrior:
        return LinearPrior(np.zeros((0, p)), np.zeros(p), 0.0, None)


@dataclass(frozen=True, eq=False, repr=False)
class Flat(Prior):
    """Flat on w and on σ, as in a Stan program that states no priors."""

    def settle(
        self, p: int, intercept: bool, data: DataFactor, sigma: float | None = None
    ) -> LinearPrior:
        return LinearPrior(np.zeros((0, p)), np.zeros(p), -0.5, None)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NormalInverseGamma(Prior):
    """σ² ~ InverseGamma(``shape``, ``scale``) and w | σ² ~ Normal(``mean``, σ² ``precision``⁻¹).

    ``mean`` is a number or has shape (p,), intercept first. ``precision`` is a number, a diagonal
    (p,) or a matrix (p, p). With a known σ, ``shape`` and ``scale`` play no part.
    """

    mean: Numbers = 0.0
    precision: Numbers = 1.0
    shape: float = 1.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        self._real("mean", ndim=1)
        self._real("precision", ndim=2)
        if np.ndim(self.precision) == 2:
            cholesky(np.asarray(self.precision), "precision")
        else:
            self._real("precision", positive=True, ndim=1)
        self._real("shape", positive=True)
        self._real("scale", positive=True)

    def settle(
        self, p: int, intercept: bool, data: DataFactor, sigma: float | None = None
    ) -> LinearPrior:
        for name in ("mean", "precision"):
            if np.shape(getattr(self, name))[:1] not in ((), (p,)):
                raise DataError(
                    f"The prior's {name} has shape {np.shape(getattr(self, name))}, but the model "
                    f"has {p} weights{', intercept first' * intercept}: give one entry for each."
                )
        if np.ndim(self.precision) == 2:
            root = lower_root(cholesky(np.asarray(self.precision), "precision").T)
        else:
            root = np.diag(np.sqrt(self.precision) * np.ones(p))
        return LinearPrior(root, self.mean * np.ones(p), self.shape, self.scale)


_REFERENCE = Reference()


def linear_prior(prior: object) -> Prior:
    """The ``prior=`` argument of a Gaussian-linear model."""
    if prior is not None and not isinstance(prior, Prior):
        raise refuse("prior", (), prior, "be None or a prior such as cj.NormalInverseGamma(...)")
    return _REFERENCE if prior is None else prior
