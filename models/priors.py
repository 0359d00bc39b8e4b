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
from conjugant.models.hyperpriors import Hyperprior
from conjugant.models.settings import Settings

#: Returns the number of rows and a triangular T with TᵀT = [X y]ᵀ[X y], intercept included.
DataFactor = Callable[[], tuple[float, Array]]
FREE_OF_UNITS = "For a regression, cj.Ridge() and cj.GPrior() are free of units and need no numbers"


def in_units(prior: Settings, name: str, otherwise: str) -> DataError:
    """The error for a hyperparameter that can have no default."""
    return DataError(
        f"{type(prior).__name__} needs {name}=, which is in the units of the data and so has no "
        f"default. {otherwise}."
    )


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
                "An improper prior cannot generate data: give the model a proper one, with "
                "numbers in the units of the data to be generated."
            )

    return Improper


class LinearPrior(NamedTuple):
    """A prior in numbers: U (k, p), m (p,), a, and b, which is None where it is improper.

    With a ``hyperprior``, the variance of the weights has an unknown factor too.
    """

    root: Array
    mean: Array
    shape: float
    scale: float | None
    hyperprior: Hyperprior | None = None

    def sample_variance(self, site: str = "sigma2") -> Tensor:
        if self.scale is not None:
            return jnp.asarray(numpyro.sample(site, dist.InverseGamma(self.shape, self.scale)))
        sigma2 = jnp.asarray(numpyro.sample(site, flat(positive=True)))
        numpyro.factor(f"{site}_prior", -(self.shape + 1) * jnp.log(sigma2))
        return sigma2

    def sample_weights(self, sigma: Tensor | float) -> Tensor:
        k, p = self.root.shape
        if self.hyperprior is not None:
            sigma = sigma * jnp.sqrt(self.hyperprior.sample_factor())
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
    def settle(self, p: int, intercept: bool, data: DataFactor) -> LinearPrior:
        """The prior in numbers, for ``p`` weights. Few need ``data``."""

    def require_numbers(self, *, slopes: bool, noise: bool) -> None:
        """Refuse a prior that lacks what a model with slopes, or with an unknown σ², needs."""
        return


@dataclass(frozen=True, eq=False, repr=False)
class Reference(Prior):
    """Flat on w, and 1/σ² on σ²: free of units, and its intervals are the classical ones."""

    def settle(self, p: int, intercept: bool, data: DataFactor) -> LinearPrior:
        return LinearPrior(np.zeros((0, p)), np.zeros(p), 0.0, None)


@dataclass(frozen=True, eq=False, repr=False)
class Flat(Prior):
    """Flat on w and on σ, as in a Stan program that states no priors."""

    def settle(self, p: int, intercept: bool, data: DataFactor) -> LinearPrior:
        return LinearPrior(np.zeros((0, p)), np.zeros(p), -0.5, None)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NormalInverseGamma(Prior):
    """σ² ~ InverseGamma(``shape``, ``scale``) and w | σ² ~ Normal(``mean``, σ² ``precision``⁻¹).

    No number that is in the data's units has a default.

    Parameters
    ----------
    mean
        A number, or one for each of the p weights, intercept first.
    precision
        A number, a diagonal (p,) or a matrix (p, p). For slopes it is in the squared units of the
        columns. For a mean alone it is the number of rows that ``mean`` is worth, by default 1.
    shape, scale
        ``scale`` is in the squared units of the response. With a known σ, they play no part.
    """

    mean: Numbers | None = None
    precision: Numbers | None = None
    shape: float = 1.0
    scale: float | None = None

    def __post_init__(self) -> None:
        if self.mean is None:
            raise in_units(self, "mean", FREE_OF_UNITS)
        self._real("mean", ndim=1)
        if self.precision is not None:
            self._real("precision", ndim=2)
            if np.ndim(self.precision) == 2:
                cholesky(np.asarray(self.precision), "precision")
            else:
                self._real("precision", positive=True, ndim=1)
        self._real("shape", positive=True)
        if self.scale is not None:
            self._real("scale", positive=True)

    def require_numbers(self, *, slopes: bool, noise: bool) -> None:
        for name, needed in ("precision", slopes), ("scale", noise):
            if needed and getattr(self, name) is None:
                raise in_units(self, name, FREE_OF_UNITS)

    @property
    def given_precision(self) -> Array:
        return np.asarray(1.0 if self.precision is None else self.precision)

    def settle(self, p: int, intercept: bool, data: DataFactor) -> LinearPrior:
        for name in ("mean", "precision"):
            if np.shape(getattr(self, name))[:1] not in ((), (p,)):
                raise DataError(
                    f"The prior's {name} has shape {np.shape(getattr(self, name))}, but the model "
                    f"has {p} weights{', intercept first' * intercept}: give one entry for each."
                )
        if (precision := self.given_precision).ndim == 2:
            root = lower_root(cholesky(precision, "precision").T)
        else:
            root = np.diag(np.sqrt(precision) * np.ones(p))
        return LinearPrior(root, np.full(p, self.mean), self.shape, self.scale)


_REFERENCE = Reference()


def linear_prior(prior: object) -> Prior:
    """The ``prior=`` argument of a Gaussian-linear model."""
    if prior is not None and not isinstance(prior, Prior):
        raise refuse(
            "prior",
            (),
            prior,
            "be None or a prior such as cj.Ridge() or cj.NormalInverseGamma(...)",
        )
    return _REFERENCE if prior is None else prior
