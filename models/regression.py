"""Linear regression with Gaussian noise.

σ² ~ InverseGamma(a, b),  unless it is known
w | σ² ~ Normal(m, σ² Λ⁻¹)
yᵢ ~ Normal(w · xᵢ, σ²),  or σ² / precisionᵢ

The posterior has the prior's form, with Λₙ = Λ + XᵀX and mₙ = Λₙ⁻¹ (Λ m + Xᵀy): see
``inference/conjugate/gaussian.py``. By default the prior is flat on w, and 1/σ² on σ².
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Missing, Tensor
from conjugant.models.base import Model, Program, observations, row_sd
from conjugant.models.priors import LinearPrior, Prior, linear_prior
from conjugant.reading.arrays import dense
from conjugant.reading.columns import line_up, matrix, vector
from conjugant.reading.formula.encoding import Encoding
from conjugant.reading.weighting import Weighting

if TYPE_CHECKING:
    from conjugant.inference.posteriors.regression import LinearRegressionPosterior  # noqa: F401


def linear_regression(
    X: Tensor,
    y: Tensor | None,
    weights: Tensor,
    precisions: Tensor | None,
    intercept: bool,
    prior: LinearPrior,
    sigma: float | None,
) -> None:
    noise = jnp.sqrt(prior.sample_variance()) if sigma is None else sigma
    w = prior.sample_weights(noise)
    mean = w[0] + X @ w[1:] if intercept else X @ w
    with observations(weights):
        numpyro.sample("y", dist.Normal(mean, row_sd(noise, precisions)), obs=y)


class Design(NamedTuple):
    """Inputs X (rows, columns), without the intercept, and responses y (rows,).

    ``kept`` marks which of the rows that were given these are, or is None for all.
    """

    X: Array
    y: Array | None
    weights: Array
    names: Levels | None = None
    encoding: Encoding | None = None
    precisions: Array | None = None
    kept: Array | None = None

    @property
    def masses(self) -> Array:
        """What multiplies each row's squared residual: its weight times its precision."""
        return self.weights if self.precisions is None else self.weights * self.precisions


def regression_program(
    rows: Design, intercept: bool, prior: Prior | None, sigma: float | None = None
) -> Program:
    """Bind :func:`linear_regression` to ``rows``."""

    def data() -> tuple[float, Array]:
        if rows.y is None:
            raise DataError(f"{prior} is set from the data, so it cannot generate them: pass y.")
        columns = [np.ones(len(rows.y))] * intercept + [dense(rows.X), rows.y]
        scaled = np.column_stack(columns) * np.sqrt(rows.masses)[:, None]
        square = np.zeros((scaled.shape[1],) * 2)
        return rows.weights.sum(), np.asarray(np.linalg.qr(np.vstack([scaled, square]), mode="r"))

    settled = linear_prior(prior).settle(rows.X.shape[1] + intercept, intercept, data)
    return Program(
        linear_regression,
        {"X": rows.X, "y": rows.y, "weights": rows.weights, "precisions": rows.precisions},
        {"intercept": intercept, "prior": settled, "sigma": sigma},
    )


def require_weights(p: int) -> None:
    """Refuse a model with no weights, or with too many for their p × p covariance."""
    if not p:
        raise DataError("The model has no weights: give it a column, a lag or an intercept.")
    require_room((p + 1) ** 2, f"The covariance of {p:,} weights", "Use fewer columns")


@dataclass(frozen=True, eq=False, repr=False)
class LinearRegression(Model["LinearRegressionPosterior"]):
    """Weights ``w``, intercept first, and a noise variance ``sigma2``.

    Parameters
    ----------
    formula
        Such as ``"mass ~ flipper + species"``. The data are then one frame, not ``X, y``.
    intercept
        Whether to add a constant column.
    prior
        By default the reference prior, under which intervals equal the classical ones.
        ``cj.Ridge()`` adds a site ``strength``, and ``cj.GPrior()`` a site ``g``.
    sigma
        The standard deviation of the noise, where it is known. There is then no ``sigma2``.

    Examples
    --------
    >>> import conjugant as cj
    >>> post = cj.exact(cj.LinearRegression(), [99, 100, 101, 102], [1, 3, 2, 4])
    >>> post.mean()["w"].round(2)
    array([-77.9,   0.8])
    """

    formula: str | None = None
    intercept: bool = True
    prior: Prior | None = None
    sigma: float | None = None

    posterior = "conjugant.inference.posteriors.regression:LinearRegressionPosterior"

    def __post_init__(self) -> None:
        self._flag("intercept")
        linear_prior(self.prior).require_numbers(slopes=True, noise=self.sigma is None)
        if self.formula is not None:
            from conjugant.reading.formula.syntax import parse

            if not isinstance(self.formula, str):
                raise refuse("formula", (), self.formula, "be a string such as 'y ~ x', or None")
            self._set("intercept", parse(self.formula, self.intercept, ("x",)).intercept)
        if self.sigma is not None:
            self._real("sigma", positive=True)

    def read(
        self,
        X: Data = None,
        y: Data = None,
        *,
        weights: Data = None,
        precisions: Data = None,
        fractional: bool = False,
        missing: Missing = "raise",
        like: Any = None,
        response: bool = True,
    ) -> Design:
        """Read inputs ``X`` and responses ``y``, or one frame if there is a formula.

        With a formula, ``weights`` and ``precisions`` may name columns, and ``response=False``
        ignores the response's. ``like`` is the statistics of a fit whose columns to match.
        """
        if X is None:
            raise DataError("X is not given. For the prior alone, pass X of shape (0, columns).")
        weighting = Weighting(weights, precisions, fractional)
        if self.formula is not None:
            from conjugant.reading.formula.design import read_formula

            if y is not None:
                raise DataError("With a formula, the response is a column of the frame: omit y.")
            options = {"like": like and like.encoding, "response": response, "missing": missing}
            rows = Design(
                *read_formula(self.formula, self.intercept, X, weights=weighting, **options)
            )
            require_weights(rows.X.shape[1] + self.intercept)
            return rows
        names, width = (None, None) if like is None else (like.names, like.width)
        inputs = matrix(X, "X", names=names, width=width)
        require_weights(inputs.values.shape[1] + self.intercept)
        columns = {"X": inputs, "y": None if y is None else vector(y, "y")}
        columns["precisions"] = weighting.precision_column(inputs)
        sheet = line_up(columns, weights=weighting.checked_weights(), missing=missing)
        rows = Design(sheet.columns["X"].values, sheet.values("y"), sheet.weights, inputs.names)
        return rows._replace(precisions=sheet.values("precisions"), kept=sheet.kept)

    def _outcome(self, /, *data: Data, **options: Data) -> str | None:
        if self.formula is not None:
            return self.formula.partition("~")[0].strip()
        return super()._outcome(*data[1:], **options)

    def program(self, rows: Design) -> Program:
        return regression_program(rows, self.intercept, self.prior, self.sigma)
