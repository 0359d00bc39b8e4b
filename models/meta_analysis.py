"""Random-effects meta-analysis: studies estimate their own effects, with known standard errors.

μ ~ Normal(μ₀, σ₀²),  flat as σ₀ → ∞
τ ~ HalfCauchy(scale),  by default with the typical standard error √(J / Σ se⁻²) of the J studies
θⱼ ~ Normal(μ, τ²)
yⱼ ~ Normal(θⱼ, seⱼ²)

Given τ all the rest is Gaussian, and τ is integrated out: see ``inference/conjugate/studies.py``.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Array, Data, Levels, Missing, Tensor
from conjugant.models.base import Model, Program, groups, observations, of_group
from conjugant.models.populations import require_few_enough
from conjugant.models.priors import flat
from conjugant.reading.columns import line_up, per_row, vector

if TYPE_CHECKING:
    from conjugant.inference.posteriors.pooling.meta import MetaAnalysisPosterior  # noqa: F401


def meta_analysis(
    y: Tensor | None,
    se: Tensor,
    group: Tensor,
    weights: Tensor,
    prior_mean: float,
    prior_sd: float | None,
    tau_scale: float | None,
    n_groups: int,
) -> None:
    mu = numpyro.sample("mu", flat() if prior_sd is None else dist.Normal(prior_mean, prior_sd))
    spread = flat(positive=True) if tau_scale is None else dist.HalfCauchy(tau_scale)
    tau = numpyro.sample("tau", spread)
    with groups(n_groups):
        theta = numpyro.sample("theta", dist.Normal(mu, tau))
    with observations(weights):
        se = jnp.where(weights > 0, se, 1.0)  # a row of padding has none
        numpyro.sample("y", dist.Normal(of_group(theta, group), se), obs=y)


class Estimates(NamedTuple):
    """Estimates y (rows,) and their standard errors. Unless ``named``, each row is a study."""

    y: Array | None
    se: Array
    weights: Array
    group: Array
    groups: Levels
    named: bool = True


@dataclass(frozen=True, eq=False, repr=False)
class MetaAnalysis(Model["MetaAnalysisPosterior"]):
    """Each study's effect ``theta``, from a population with mean ``mu`` and sd ``tau``.

    Parameters
    ----------
    prior_mean, prior_sd
        Of the Normal prior on ``mu``, which is flat by default.
    tau_scale
        The median of the half-Cauchy prior on ``tau``. By default, the studies' typical standard
        error. With ``math.inf`` the prior is flat.

    Examples
    --------
    >>> import conjugant as cj
    >>> y, se = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    >>> cj.exact(cj.MetaAnalysis(), y, se).summary().head(3).round(1)
              mean   sd  low  high
    mu         7.9  4.7 -1.4  17.2
    tau        5.0  4.1  0.2  15.3
    theta[0]  10.3  7.2 -1.8  27.3
    """

    prior_mean: float = 0.0
    prior_sd: float = math.inf
    tau_scale: float | None = None

    posterior = "conjugant.inference.posteriors.pooling.meta:MetaAnalysisPosterior"
    hyperparameters = ("prior_mean", "prior_sd", "tau_scale")

    def __post_init__(self) -> None:
        self._real("prior_mean")
        self._real("prior_sd", positive=True, infinite=True)
        if self.tau_scale is not None:
            self._real("tau_scale", positive=True, infinite=True)

    def read(
        self,
        y: Data = None,
        se: Data = None,
        *,
        weights: Data = None,
        by: Data = None,
        missing: Missing = "raise",
    ) -> Estimates:
        """Read estimates ``y`` and their standard errors. Rows of one name share one effect."""
        if se is None and y is not None:
            raise DataError("se is not given: pass the standard error of each estimate.")
        if weights is not None and by is None:
            raise DataError(
                "weights without by could mean copies of a study, or its precision. For copies of "
                "one study's estimate, name the studies with by=. Precision is set by se alone."
            )
        estimates = None if y is None else vector(y, "y")
        errors = vector([] if se is None else se, "se").allow(lambda s: s > 0, "be positive")
        errors.allow(lambda s: (s > 1e-100) & (s < 1e100), "lie between 1e-100 and 1e100")
        given = {"y": estimates, "se": per_row(errors, estimates, None)}
        sheet = line_up(given, weights=weights, by=by, missing=missing)
        columns = sheet.values("y"), sheet.columns["se"].values, sheet.weights
        if (names := sheet.levels("by")) is not None:
            require_few_enough(len(names))
            return Estimates(*columns, sheet.columns["by"].values, names)
        require_few_enough(count := len(sheet.weights))
        return Estimates(*columns, np.arange(count), tuple(range(count)), named=False)

    def scale_of_tau(self, studies: int, precision: float) -> float:
        """The scale of τ's prior, for so many studies with this total of se⁻²."""
        return (studies / precision) ** 0.5 if self.tau_scale is None else self.tau_scale

    def program(self, rows: Estimates) -> Program:
        scale = self.scale_of_tau(len(np.unique(rows.group)), (rows.weights / rows.se**2).sum())
        settings = {
            "prior_mean": self.prior_mean,
            "prior_sd": None if math.isinf(self.prior_sd) else self.prior_sd,
            "tau_scale": None if self.tau_scale == math.inf else scale,
            "n_groups": len(rows.groups),
        }
        arrays = {"y": rows.y, "se": rows.se, "group": rows.group, "weights": rows.weights}
        return Program(meta_analysis, arrays, settings)
