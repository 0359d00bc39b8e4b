"""The four kinds of feature in naive Bayes, each as a piece of a NumPyro program.

For each class c and feature j, and a row of that class:

bernoulli     θ_cj ~ Beta(α, α)                     xⱼ ~ Bernoulli(θ_cj)
multinomial   θ_c ~ Dirichlet(α)                    each of its words ~ Categorical(θ_c)
categorical   θ_c ~ Dirichlet(α), for each column   x ~ Categorical(θ_c)
gaussian      σ²_cj ~ InverseGamma(a, bⱼ)           xⱼ ~ Normal(μ_cj, σ²_cj)
              μ_cj ~ Normal(mⱼ, σ²_cj / κ)
"""

from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Array, Tensor
from conjugant.models.base import observations
from conjugant.models.priors import NormalInverseGamma

P = TypeVar("P", covariant=True)


class Names(NamedTuple):
    """What a block's probabilities, its axis of features and its data are called."""

    site: str = "theta"
    axis: str = "feature"
    data: str = "X"

    @classmethod
    def of(cls, kind: str, column: Hashable, alone: bool) -> "Names":
        if alone:
            return cls()
        if column is not None:
            entry = "level" if kind == "categorical" else "word"
            return cls(f"theta_{column}", f"{column}_{entry}", f"X[{column}]")
        axis = {"bernoulli": "feature", "multinomial": "count", "gaussian": "measure"}[kind]
        return cls("phi" if kind == "multinomial" else "theta", axis, f"X_{kind}")


class Part(NamedTuple, Generic[P]):
    """A block of features: its shape (classes, features), its prior, and the words to generate."""

    kind: str
    names: Names
    shape: tuple[int, int]
    prior: P
    length: int = 0


class Stored(NamedTuple):
    """The non-zero cells of a sparse matrix."""

    row: Array
    column: Array
    value: Array


def bernoulli(part: Part[float], label: Tensor, X: Tensor | Stored | None, weights: Tensor) -> None:
    (site, axis, data), (classes, width) = part.names, part.shape
    with numpyro.plate("class", classes, dim=-2), numpyro.plate(axis, width):
        theta = jnp.asarray(numpyro.sample(site, dist.Beta(part.prior, part.prior)))
    if not isinstance(X, Stored):
        X, weights = _without_gaps(X, weights, width)
        with observations(weights, axis):
            numpyro.sample(data, dist.Bernoulli(theta[label]), obs=X)
        return
    # The same likelihood: each row as if it were all zeros, then a correction for each stored cell.
    on, off, cell = jnp.log(theta), jnp.log1p(-theta), (label[X.row], X.column)
    change = jnp.where(jnp.isnan(X.value), -off[cell], jnp.nan_to_num(X.value) * (on - off)[cell])
    with observations(weights):
        numpyro.factor(data, off.sum(axis=1)[label].at[X.row].add(change))


def multinomial(
    part: Part[Array], label: Tensor, X: Tensor | Stored | None, weights: Tensor
) -> None:
    with numpyro.plate("class", part.shape[0]):
        theta = jnp.asarray(numpyro.sample(part.names.site, dist.Dirichlet(part.prior)))
    with observations(weights):
        if X is None:
            numpyro.sample(part.names.data, dist.Multinomial(part.length, theta[label]))
        elif isinstance(X, Stored):
            terms = X.value * jnp.log(theta)[label[X.row], X.column]
            numpyro.factor(part.names.data, jnp.zeros(len(label)).at[X.row].add(terms))
        else:
            numpyro.factor(part.names.data, (X * jnp.log(theta)[label]).sum(axis=1))


def categorical(part: Part[Array], label: Tensor, X: Tensor | None, weights: Tensor) -> None:
    with numpyro.plate("class", part.shape[0]):
        theta = jnp.asarray(numpyro.sample(part.names.site, dist.Dirichlet(part.prior)))
    if X is not None:
        X, weights = jnp.maximum(X, 0), weights * (X >= 0)
    with observations(weights):
        numpyro.sample(part.names.data, dist.Categorical(theta[label]), obs=X)


def gaussian(part: "Part[GaussianPrior]", label: Tensor, X: Tensor | None, weights: Tensor) -> None:
    (_, axis, data), (classes, width), prior = part.names, part.shape, part.prior
    with numpyro.plate("class", classes, dim=-2), numpyro.plate(axis, width):
        sigma = jnp.sqrt(numpyro.sample("sigma2", dist.InverseGamma(prior.shape, prior.scale)))
        spread = sigma / jnp.sqrt(prior.precision)
        mu = jnp.asarray(numpyro.sample("mu", dist.Normal(prior.mean, spread)))
    X, weights = _without_gaps(X, weights, width)
    with observations(weights, axis):
        numpyro.sample(data, dist.Normal(mu[label], sigma[label]), obs=X)


_KINDS: tuple[Callable[..., None], ...] = bernoulli, multinomial, categorical, gaussian
PROGRAMS = {program.__name__: program for program in _KINDS}


def _without_gaps(X: Tensor | None, weights: Tensor, width: int) -> tuple[Tensor | None, Tensor]:
    """X with 0 for NaN, and a weight for each cell, which is 0 there."""
    weights = weights.reshape(len(weights), -1) * jnp.ones((1, width))
    if X is None:
        return X, weights
    return jnp.where(jnp.isnan(X), 0.0, X), weights * ~jnp.isnan(X)


class GaussianPrior(NamedTuple):
    """m, κ, a and b of each feature (features,), and whether it counts in predictions."""

    mean: Array
    precision: Array
    shape: Array
    scale: Array
    informative: Array

    @classmethod
    def given(cls, prior: NormalInverseGamma, width: int) -> "GaussianPrior":
        for name in ("mean", "precision"):
            if (shape := np.shape(getattr(prior, name))) not in ((), (width,)):
                raise DataError(
                    f"The prior's {name} has shape {shape}, but there are {width} Gaussian "
                    "features: give one number, or one for each."
                )
        numbers = prior.mean, prior.given_precision, prior.shape, prior.scale
        return cls._make([*(np.full(width, x) for x in numbers), np.ones(width, dtype=bool)])

    @classmethod
    def default(cls, n: Array, mean: Array, scatter: Array) -> "GaussianPrior":
        """A weak prior in the data's own units, from their moments (classes, features).

        m is the overall mean, κ = 1/100 and a = 2. The prior mean of σ² is b: the pooled variance
        within classes, with the overall variance as one more degree of freedom. A feature that
        never varies has no scale to offer, and says nothing about the class.
        """
        total, within = np.where(n.any(axis=0), n.sum(axis=0), 1), scatter.sum(axis=0)
        centre = (n * mean).sum(axis=0) / total
        centre += (n * (mean - centre)).sum(axis=0) / total
        overall = (within + (n * (mean - centre) ** 2).sum(axis=0)) / total
        pooled = (within + overall) / (np.maximum(n - 1, 0).sum(axis=0) + 1)
        varies = np.sqrt(overall) > 4 * np.spacing(np.abs(centre))
        scale = np.where(varies, pooled, np.where(centre == 0, 1, centre**2))
        return cls(centre, np.full(len(scale), 0.01), np.full(len(scale), 2.0), scale, varies)
