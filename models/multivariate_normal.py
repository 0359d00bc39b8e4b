"""A multivariate Normal, whose rows have d entries.

Σ ~ InverseWishart(ν, Ψ),  unless it is known
μ | Σ ~ Normal(m, Σ/κ),  or by default p(μ, Σ) ∝ |Σ|^(−(d+1)/2)
yᵢ ~ Normal(μ, Σ)

The posterior has the prior's form: see ``inference/conjugate/wishart.py``.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Missing, Numbers, Tensor
from conjugant.models.base import Model, Program, observations, row_sd
from conjugant.models.priors import cholesky, flat, in_units
from conjugant.models.settings import Settings
from conjugant.reading.columns import line_up, matrix
from conjugant.reading.weighting import Weighting

if TYPE_CHECKING:
    from conjugant.inference.posteriors.multivariate_normal import MultivariateNormalPosterior  # noqa: F401
    from conjugant.inference.statistics.named import NamedMoments

FREE_OF_UNITS = "The default, prior=None, is free of units"


class WishartPrior(NamedTuple):
    """A proper prior in numbers: m (d,), κ, ν, and an upper-triangular root with rootᵀroot = Ψ."""

    mean: Array
    precision: float
    df: float
    root: Array


def multivariate_normal(
    Y: Tensor | None,
    weights: Tensor,
    precisions: Tensor | None,
    d: int,
    prior: WishartPrior | None,
    power: float,
    known: Tensor | None,
) -> None:
    if known is not None:
        factor = jnp.asarray(known)
    elif prior is None:
        matrices = dist.ImproperUniform(dist.constraints.positive_definite, (), (d, d))
        factor = jnp.linalg.cholesky(numpyro.sample("cov", matrices))
        numpyro.factor("cov_prior", power * 2 * jnp.log(jnp.diag(factor)).sum())  # |Σ|^power
    else:
        root = jnp.asarray(prior.root.T)
        cov = numpyro.sample("cov", dist.InverseWishart(prior.df, scale_tril=root))
        factor = jnp.linalg.cholesky(cov)
    if prior is None:
        mu = numpyro.sample("mu", flat((d,)))
    else:
        spread = factor / jnp.sqrt(prior.precision)
        mu = numpyro.sample("mu", dist.MultivariateNormal(prior.mean, scale_tril=spread))
    if precisions is not None:
        factor = factor * row_sd(1.0, precisions[:, None, None])
    with observations(weights):
        numpyro.sample("Y", dist.MultivariateNormal(mu, scale_tril=factor), obs=Y)


def _covariance(settings: Settings, name: str) -> None:
    """Check a field that is a variance, a diagonal or a positive-definite matrix."""
    settings._real(name, ndim=2)
    if np.ndim(getattr(settings, name)) == 2:
        cholesky(getattr(settings, name), name)
    else:
        settings._real(name, positive=True, ndim=1)


def _lower_factor(value: Numbers, d: int) -> Array:
    return np.linalg.cholesky(value) if np.ndim(value) == 2 else np.sqrt(value) * np.eye(d)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NormalInverseWishart(Settings):
    """Σ ~ InverseWishart(``df``, ``scale``) and μ | Σ ~ Normal(``mean``, Σ / ``precision``).

    ``mean`` and ``scale`` are in the data's units, so they have no defaults. With a known
    covariance, ``df`` and ``scale`` play no part.

    Parameters
    ----------
    mean
        A number, or one for each of the d columns.
    precision
        The number of rows that ``mean`` is worth.
    df
        More than d − 1. By default d + 2, at which the prior mean of Σ is ``scale``.
    scale
        A number, a diagonal (d,) or a matrix (d, d), in the squared units of the data.
    """

    mean: Numbers | None = None
    precision: float = 1.0
    df: float | None = None
    scale: Numbers | None = None

    def __post_init__(self) -> None:
        if self.mean is None:
            raise in_units(self, "mean", FREE_OF_UNITS)
        self._real("mean", ndim=1)
        self._real("precision", positive=True)
        if self.df is not None:
            self._real("df", positive=True)
        if self.scale is not None:
            _covariance(self, "scale")

    def settle(self, d: int) -> WishartPrior:
        """The prior in numbers, for ``d`` columns."""
        df = d + 2.0 if self.df is None else self.df
        root = np.eye(d) if self.scale is None else _lower_factor(self.scale, d).T
        return WishartPrior(np.full(d, self.mean), self.precision, df, root)


class Vectors(NamedTuple):
    """Rows Y (rows, width), each with a weight and perhaps a precision."""

    Y: Array | None
    weights: Array
    width: int
    names: Levels | None = None
    precisions: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateNormal(Model["MultivariateNormalPosterior"]):
    """The mean ``mu`` and the covariance ``cov`` of rows of measurements.

    Parameters
    ----------
    prior
        By default the reference prior, which needs more rows than columns. Else
        ``cj.NormalInverseWishart(...)``, which gives a posterior from any number of rows.
    cov
        The covariance, where it is known: a number, a diagonal (d,) or a matrix (d, d). There is
        then no site ``cov``.

    Examples
    --------
    >>> import conjugant as cj
    >>> post = cj.exact(cj.MultivariateNormal(), [[0, 1], [1, 1], [2, 4], [5, 2]])
    >>> post.mle()["cov"].round(2)
    array([[3.5 , 0.75],
           [0.75, 1.5 ]])
    """

    prior: NormalInverseWishart | None = None
    cov: Array | None = None

    posterior = "conjugant.inference.posteriors.multivariate_normal:MultivariateNormalPosterior"

    def __post_init__(self) -> None:
        if not isinstance(self.prior, NormalInverseWishart | None):
            raise refuse("prior", (), self.prior, "be None or cj.NormalInverseWishart(...)")
        if self.cov is not None:
            _covariance(self, "cov")
        elif self.prior is not None and self.prior.scale is None:
            raise in_units(self.prior, "scale", FREE_OF_UNITS)
        if sizes := self._sizes():
            self._require_width(next(iter(sizes.values())), f"{next(iter(sizes))} is for")

    def read(
        self,
        Y: Data = None,
        *,
        weights: Data = None,
        precisions: Data = None,
        fractional: bool = False,
        missing: Missing = "raise",
        size: int | None = None,
        like: "NamedMoments | None" = None,
    ) -> Vectors:
        """Read rows ``Y`` with the columns of the fit ``like``, or prepare to generate ``size``."""
        names, width = (None, None) if like is None else (like.names, like.width)
        width = width or next(iter(self._sizes().values()), None)
        column = None if Y is None else matrix(Y, "Y", names=names, width=width)
        if column is not None:
            names, width = column.names, column.values.shape[1]
        if not width:
            raise DataError(
                "The number of columns is not known: pass Y with at least one, or give the prior "
                "a mean with one entry for each."
            )
        self._require_width(width, "Y has")
        require_room((size or 0) * width if Y is None else 0, "The generated data", "Lower size=")
        weighting = Weighting(weights, precisions, fractional)
        columns = {"Y": column, "precisions": weighting.precision_column(column, size)}
        sheet = line_up(columns, weights=weighting.checked_weights(), missing=missing, size=size)
        return Vectors(sheet.values("Y"), sheet.weights, width, names, sheet.values("precisions"))

    def program(self, rows: Vectors) -> Program:
        d = rows.width
        settings = {
            "d": d,
            "prior": self.settled(d),
            "power": -(d + 1) / 2,
            "known": self.known_factor(d),
        }
        arrays = {"Y": rows.Y, "weights": rows.weights, "precisions": rows.precisions}
        return Program(multivariate_normal, arrays, settings)

    def settled(self, d: int) -> WishartPrior | None:
        """The prior in numbers, or None for the reference prior."""
        return None if self.prior is None else self.prior.settle(d)

    def known_factor(self, d: int) -> Array | None:
        """The lower Cholesky factor of the covariance, where that is known."""
        return None if self.cov is None else _lower_factor(self.cov, d)

    def _sizes(self) -> dict[str, int]:
        """The number of columns that each setting is for, among those that fix it."""
        given: dict[str, Numbers | None] = {} if self.cov is None else {"cov": self.cov}
        if self.prior is not None:
            given |= {"the prior's mean": self.prior.mean, "the prior's scale": self.prior.scale}
        elif self.cov is None:
            return {}
        return {name: len(x) for name, x in given.items() if isinstance(x, np.ndarray)}

    def _require_width(self, d: int, source: str) -> None:
        require_room(d * d, f"The covariance of {d:,} columns", "Use fewer columns")
        for name, size in self._sizes().items():
            if size != d:
                raise DataError(
                    f"The model has no one size: {source} {d} columns and {name} is for {size}. "
                    "Give each one entry for each column."
                )
        df = None if self.prior is None or self.cov is not None else self.prior.df
        if df is not None and df <= d - 1:
            raise refuse("df", (), df, f"exceed {d - 1}, one less than the number of columns")
