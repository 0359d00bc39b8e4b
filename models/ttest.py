"""The default Bayesian t-test, for one sample, for pairs, or for two groups of one variance.

p(σ²) ∝ 1/σ²
effect ~ Cauchy(0, scale)
μ = null + σ · effect,  or for two groups  μ₂ − μ₁ = null + σ · effect, with their average flat
yᵢ ~ Normal(μ, σ²)

A Cauchy is a Normal(0, g) whose variance is g ~ InverseGamma(1/2, scale²/2). Given g the model is
conjugate, and g is integrated out: see ``inference/conjugate/effect.py``.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Array, Data, Levels, Missing, Tensor
from conjugant.models.base import Model, Program, observations, of_group, row_sd
from conjugant.models.measurements import Measurements
from conjugant.models.priors import flat
from conjugant.reading.columns import line_up, vector
from conjugant.reading.summaries import Summaries
from conjugant.reading.weighting import Weighting

if TYPE_CHECKING:
    from conjugant.inference.posteriors.ttest import TTestPosterior  # noqa: F401


def t_test(
    y: Tensor | None,
    group: Tensor | None,
    weights: Tensor,
    precisions: Tensor | None,
    null: float,
    scale: float,
    unit: float,
) -> None:
    """``unit`` is the sd of a row of average precision, over σ."""
    sigma2 = numpyro.sample("sigma2", flat(positive=True))
    numpyro.factor("sigma2_prior", -jnp.log(sigma2))
    sigma = jnp.sqrt(sigma2)
    mu = jnp.asarray(numpyro.sample("mu", flat(() if group is None else (2,))))
    tested = mu if group is None else mu[1] - mu[0]
    numpyro.factor("effect_prior", dist.Cauchy(null, scale * unit * sigma).log_prob(tested))
    numpyro.deterministic("effect", (tested - null) / (unit * sigma))
    with observations(weights):
        numpyro.sample("y", dist.Normal(of_group(mu, group), row_sd(sigma, precisions)), obs=y)


def groups_with_rows(groups: Levels, sizes: Array) -> Array:
    """Their positions, of which there may be at most two. A filtered frame can have empty ones."""
    if len(used := np.flatnonzero(sizes)) > 2:
        raise DataError(
            f"by has the {len(used):,} groups {listing([groups[i] for i in used])}, and a t-test "
            "compares two. Keep the rows of two, or use cj.Normal() or a regression."
        )
    return used


def two_groups(groups: Levels, sizes: Array) -> Array:
    """The positions of the two groups that have rows."""
    if len(used := groups_with_rows(groups, sizes)) < 2:
        raise ImproperPosteriorError(
            f"The posterior is improper: by has rows in {len(used)} of the two groups that a "
            "t-test compares. Add data with update(), or leave out by= to test one sample."
        )
    return used


@dataclass(frozen=True, eq=False, repr=False)
class TTest(Model["TTestPosterior"]):
    """Whether a mean, or the difference of two, departs from ``null``.

    The sites are the ``effect``, which is that departure in standard deviations, the variance
    ``sigma2``, and the mean ``mu`` of the sample or of each group.

    Parameters
    ----------
    null
        The mean, or the second group's mean less the first's, if there is no effect.
    scale
        That of the Cauchy prior: half of its effects are smaller than this.

    Examples
    --------
    >>> import conjugant as cj
    >>> extra_sleep = [1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]
    >>> print(f"{cj.exact(cj.TTest(), extra_sleep).bayes_factor():.2f}")
    17.26
    """

    null: float = 0.0
    scale: float = math.sqrt(2) / 2

    posterior = "conjugant.inference.posteriors.ttest:TTestPosterior"
    hyperparameters = ("scale",)

    def __post_init__(self) -> None:
        self._real("null")
        self._real("scale", positive=True)

    def read(
        self,
        y: Data = None,
        *,
        paired: Data = None,
        by: Data = None,
        weights: Data = None,
        precisions: Data = None,
        fractional: bool = False,
        mean: Data = None,
        sd: Data = None,
        n: Data = None,
        missing: Missing = "raise",
    ) -> Measurements:
        """Read ``y``, less the ``paired`` value of each row if there is one, or its summaries."""
        if (summaries := Summaries(mean, sd, n)).given:
            others = {"y": y, "paired": paired, "weights": weights, "precisions": precisions}
            rows = Measurements.of(summaries.line_up(by, missing, others))
            if by is None and len(rows.weights) == 2:
                raise DataError(
                    "The two summaries may be two groups, or two parts of one sample. Name the "
                    "groups, as in by=['A', 'B'], or fit one part and update() with the other."
                )
            return rows
        given, weighting = {"y": y, "paired": paired}, Weighting(weights, precisions, fractional)
        columns = {name: None if x is None else vector(x, name) for name, x in given.items()}
        columns["precisions"] = weighting.precision_column(columns["y"])
        sheet = line_up(columns, weights=weighting.checked_weights(), by=by, missing=missing)
        rows, other = Measurements.of(sheet), sheet.values("paired")
        if rows.y is None or other is None:
            return rows
        return rows._replace(y=np.subtract(rows.y, other, dtype=float))

    def program(self, rows: Measurements) -> Program:
        if rows.group is not None and rows.groups is not None:
            _, second = two_groups(rows.groups, np.bincount(rows.group, rows.weights))
            rows = rows._replace(group=(rows.group == second).astype(int))
        mean = 1.0 if rows.precisions is None else np.average(rows.precisions, weights=rows.weights)
        settings = {"null": self.null, "scale": self.scale, "unit": float(mean) ** -0.5}
        return Program(t_test, rows.arrays, settings)
