"""Linear regression in which groups of rows have effects of their own, which are pooled.

    w and σ² as in linear regression: by default flat, and 1/σ²
    sd ~ HalfCauchy(σ / the root mean square of the effect's column)
    uⱼ ~ Normal(0, Σ)  for each group j, where Σ has those sds and some correlations
    yᵢ ~ Normal(w · xᵢ + u_group(i) · zᵢ, σ²),  with such a term for each grouping factor

Correlated effects have the half-Cauchy's form for matrices: Σ = σ² A Aᵀ, where A is a matrix of
Cauchy variables on the scale of the columns. It depends neither on their units nor on their zeros.

Given Σ/σ² the model is conjugate, so only that is integrated out: see
``inference/conjugate/effects/``.
"""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from scipy import special

from conjugant.core.arguments import listing, refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Array, Data, Missing, Tensor
from conjugant.models.base import Model, Program, observations, row_sd
from conjugant.models.priors import LinearPrior, Prior, flat, linear_prior, lower_root
from conjugant.models.regression import Design, regression_program, require_weights
from conjugant.reading.labels import combine
from conjugant.reading.weighting import Weighting

if TYPE_CHECKING:
    from conjugant.inference.posteriors.mixed.posterior import MixedPosterior  # noqa: F401
    from conjugant.reading.formula.bars import GroupedRows, Grouping
    from conjugant.reading.formula.encoding import Encoding


class Population(NamedTuple):
    """The ``size`` groups of one factor. ``unit`` (k, k) is from :func:`unit_of`."""

    grouping: "Grouping"
    size: int
    unit: Array


def mixed_regression(
    X: Tensor,
    Z: Tensor,
    group: Tensor,
    y: Tensor | None,
    weights: Tensor,
    precisions: Tensor | None,
    intercept: bool,
    prior: LinearPrior,
    populations: list[Population],
) -> None:
    sigma = jnp.sqrt(prior.sample_variance())
    w = prior.sample_weights(sigma)
    mean = w[0] + X @ w[1:] if intercept else X @ w
    for i, population in enumerate(populations):
        u = sample_effects(*population, sigma)
        mean += (u[group[:, i]] * Z[:, list(population.grouping.columns)]).sum(axis=1)
    with observations(weights):
        numpyro.sample("y", dist.Normal(mean, row_sd(sigma, precisions)), obs=y)


def sample_effects(grouping: "Grouping", size: int, unit: Tensor, sigma: Tensor) -> Tensor:
    """The effects (groups, k) of one factor, after their sds and correlations."""
    g, k = grouping.name, len(grouping.names)
    shapes = grouping.shapes
    if not grouping.pairs:
        scale = sigma / jnp.diag(unit).reshape(shapes[f"sd_{g}"])
        sd = numpyro.sample(f"sd_{g}", dist.HalfCauchy(scale).to_event())
        with numpyro.plate(f"{g}_group", size):
            u = numpyro.sample(f"u_{g}", dist.Normal(0.0, sd).to_event())
        return jnp.reshape(u, (size, k))

    # The sds and the correlations have one joint density, which the factor gives.
    sd = numpyro.sample(f"sd_{g}", flat((k,), positive=True))
    anywhere = dist.Uniform(-1.0, 1.0).expand(shapes[f"corr_{g}"]).to_event().mask(jnp.array(False))
    pairs, (i, j) = numpyro.sample(f"corr_{g}", anywhere), np.transpose(grouping.pairs)
    corr = jnp.eye(k).at[i, j].set(pairs).at[j, i].set(pairs)
    root = jnp.asarray(sd)[:, None] * jnp.linalg.cholesky(corr)
    each = [matrix_cauchy(root[s, s], unit[s, s] / sigma) for s in grouping.spans]
    numpyro.factor(f"sd_{g}_prior", sum(each))
    with numpyro.plate(f"{g}_group", size):
        u = numpyro.sample(f"u_{g}", dist.MultivariateNormal(jnp.zeros(k), scale_tril=root))
    return jnp.asarray(u)


def matrix_cauchy(root: Tensor, unit: Tensor) -> Tensor:
    """The log density of the sds and the correlations of k effects, for Σ = root rootᵀ.

        Ψ = unit Σ unitᵀ,    p(Ψ) = Γₖ(k) / Γₖ(k/2)² · |Ψ|^(−1/2) |I + Ψ|^(−k)

    For one effect that is the half-Cauchy.
    """
    k, L = len(root), unit @ root
    constant = special.multigammaln(k, k) - 2 * special.multigammaln(k / 2, k)
    log_det = 2 * jnp.log(jnp.diag(jnp.linalg.cholesky(jnp.eye(k) + L @ L.T))).sum()
    density = constant - jnp.log(jnp.diag(L)).sum() - k * log_det
    # Ψ from Σ, and Σ from the sds and the correlations, each bring a Jacobian.
    sd = jnp.linalg.norm(root, axis=1)
    return density + (k + 1) * jnp.log(jnp.diag(unit)).sum() + k * jnp.log(2 * sd.prod())


def unit_of(grouping: "Grouping", Z: Array, n: float, scale: float) -> Array:
    """U (k, k), lower triangular, such that |U u| = 1 if effects u move y by about ``scale``.

    ``Z`` has the sums of squares and products of the n rows [1, slopes]. Independent effects are
    measured apart, so U is block diagonal.
    """
    unit = np.zeros((len(grouping.names),) * 2)
    for span in grouping.spans:
        columns = np.pad(Z[:, grouping.columns[span]], ((0, len(unit)), (0, 0)))
        unit[span, span] = root = lower_root(columns)
        if np.any(root.diagonal() <= 1e-13 * np.hypot.reduce(columns, initial=0)):
            raise DataError(
                f"The effects {listing(grouping.names[span])} of {grouping.name} cannot be "
                f"learnt from these {n:g} rows, in which their columns are zero or collinear. "
                "Drop one from the bar, or add data with update()."
            )
    return unit / (scale * np.sqrt(n))


class Fitted(Protocol):
    @property
    def encoding(self) -> "Encoding | None": ...


@dataclass(frozen=True, eq=False, repr=False)
class MixedRegression(Model["MixedPosterior"]):
    """Weights ``w``, a noise variance ``sigma2``, and for each grouping factor g three sites.

    ``u_g`` holds each group's effects, which add to the weights. ``sd_g`` holds their standard
    deviations, and ``corr_g`` their correlations if they have any.

    Parameters
    ----------
    formula
        With lme4's bars: ``(1 | g)``, ``(x | g)``, ``(x || g)``, ``(1 | a/b)``, or several.
    prior
        On ``w`` and ``sigma2``, as for :class:`LinearRegression`.
    sd_scale
        The prior median of each sd, in sds of the noise for a typical value of its column.

    Examples
    --------
    >>> import conjugant as cj
    >>> birds = cj.datasets.penguins().dropna()
    >>> post = cj.exact(cj.MixedRegression("mass ~ flipper + (1 | species:sex)"), birds)
    >>> post.marginal("sd_species:sex").quantile(0.5).round(-1).item()
    520.0
    """

    formula: str
    _: KW_ONLY
    prior: Prior | None = None
    sd_scale: float = 1.0

    posterior = "conjugant.inference.posteriors.mixed.posterior:MixedPosterior"
    hyperparameters = ("prior", "sd_scale")

    def __post_init__(self) -> None:
        from conjugant.reading.formula.bars import EXAMPLE, split

        if not isinstance(self.formula, str):
            raise refuse("formula", (), self.formula, f"be a string such as {EXAMPLE}")
        split(self.formula)
        self._real("sd_scale", positive=True)
        linear_prior(self.prior).require_numbers(slopes=False, noise=True)

    @property
    def intercept(self) -> bool:
        from conjugant.reading.formula.bars import split
        from conjugant.reading.formula.syntax import parse

        return parse(split(self.formula)[0], True, ("x",)).intercept

    def read(
        self,
        frame: Data,
        *,
        weights: Data = None,
        precisions: Data = None,
        fractional: bool = False,
        missing: Missing = "raise",
        like: Fitted | None = None,
        response: bool = True,
    ) -> "GroupedRows":
        """Read a frame, whose columns ``weights`` and ``precisions`` may name."""
        from conjugant.reading.formula.bars import read_bars

        known, counts = like.encoding if like else None, Weighting(weights, precisions, fractional)
        rows = read_bars(
            self.formula, frame, weights=counts, missing=missing, like=known, response=response
        )
        require_weights(len(rows.fixed.names) + self.intercept)
        return rows

    def _outcome(self, /, *data: Data, **options: Data) -> str:
        return self.formula.partition("~")[0].strip()

    def program(self, rows: "GroupedRows") -> Program:
        fixed = Design(*rows.fixed)
        line = regression_program(fixed, self.intercept, self.prior)
        weights = fixed.weights
        Z = np.column_stack([np.ones(len(weights)), rows.slopes])
        weighted, group, populations = Z * np.sqrt(fixed.masses)[:, None], [], []
        for grouping in rows.groupings:
            sizes = [len(rows.levels[name]) for name in grouping.by]
            codes, found = combine([rows.codes[name] for name in grouping.by], sizes)
            unit = unit_of(grouping, weighted, weights.sum(), self.sd_scale)
            group.append(codes)
            populations.append(Population(grouping, len(found), unit))
        settings = {"intercept": self.intercept, "prior": line.settings["prior"]}
        return Program(
            mixed_regression,
            line.rows | {"Z": Z, "group": np.column_stack(group)},
            settings | {"populations": populations},
        )
