"""What regression and autoregression share: weights with names, predictions and leave-one-out."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data, Matrix, Numbers, Sites
from conjugant.inference.conjugate.diagonal import Spectrum
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.gaussian import GaussianLinear
from conjugant.inference.conjugate.line import Line
from conjugant.inference.conjugate.rank import OpenDirections, least_squares
from conjugant.inference.conjugate.shrinkage import Shrinkage, Shrunk, prior_marginal
from conjugant.inference.conjugate.shrunk_line import ShrunkLine
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posteriors.line_summaries import covariance, explained, labelled_square
from conjugant.inference.posteriors.linear import IN_UNITS, LinearPosterior
from conjugant.inference.posteriors.residuals import WithResiduals
from conjugant.inference.statistics import Statistics
from conjugant.inference.statistics.moments import triangle
from conjugant.inference.statistics.scan import scan
from conjugant.models.base import observed
from conjugant.models.regression import Design
from conjugant.models.scaled_priors import Ridge
from conjugant.reading.columns import unit_weights

Weights = GaussianLinear | Shrunk


def line_of(family: Weights, centre: Array | None) -> Line | ShrunkLine:
    return ShrunkLine(family, centre) if isinstance(family, Shrunk) else Line(family, centre)


@dataclass(frozen=True, eq=False, repr=False)
class DesignPosterior(LinearPosterior[Shrunk], WithResiduals[Weights]):
    """A regression on named columns. If its prior's strength is unknown, its family is Shrunk."""

    remedy = "prior=cj.Ridge(), which is free of units"

    @property
    @abstractmethod
    def columns(self) -> Sequence[Hashable]:
        """The names of the columns of X."""

    @abstractmethod
    def design_of(self, *data: Data, **options: Data) -> Design:
        """The rows [X y] that ``data`` give."""

    @property
    def coefficients(self) -> list[Hashable]:
        """The names of the weights."""
        name = "intercept"
        while name in self.columns:
            name += "_"
        return [name, *self.columns] if self.intercept else list(self.columns)

    @property
    def axes(self) -> Axes:
        axes: Axes = self.with_variance({"w": {"coefficient": self.coefficients}}, {})
        hyperprior = self.linear_prior.hyperprior if self._is_scaled else None
        return axes if hyperprior is None else axes | {hyperprior.site: {}}

    def weight_names(self) -> str:
        return f"the {len(self.coefficients)} weights {listing(self.coefficients)}"

    def condition(self, prior: Weights, stats: Statistics) -> Update[Weights]:  # type: ignore[override]
        """With a hyperprior, ``prior`` is the prior at the strength 1."""
        moments, hyperprior = self.moments_of(stats), self.linear_prior.hyperprior
        if isinstance(prior, Shrunk):
            later = prior.update(float(moments.n), moments.factor(self.intercept))
            return later.times(moments.log_constant)
        if hyperprior is None:
            update = super().condition(prior, stats)
            if prior.improper or self._is_scaled:  # a g-prior is as singular as the columns are
                self._require_rank(update.posterior.root)
            return update
        self._require_enough_rows(prior, np.asarray(moments.n))
        data, root = moments.factor(self.intercept), prior.root[:, int(self.intercept) :]
        if not self._is_ridge:  # whose prior alone determines every slope
            self._require_rank(triangle(data[:-1, :-1], prior.root))
            root = triangle(root)
        spectrum = Spectrum.of(root, float(moments.n), data, hyperprior.spare)
        family = Shrunk.of(Shrinkage(spectrum, hyperprior, prior.noise))
        return Update(family, family.log_evidence).times(moments.log_constant)

    def prior_marginals(self) -> dict[str, Distribution]:
        """The prior of an unknown strength is proper, although the others are not."""
        if (hyperprior := self.linear_prior.hyperprior) is None:
            return super().prior_marginals()
        return {hyperprior.site: prior_marginal(hyperprior)}

    @property
    def _is_ridge(self) -> bool:
        return isinstance(getattr(self.model, "prior", None), Ridge)

    def _require_rank(self, root: Array) -> None:
        if (loose := OpenDirections.of(root).weights).size:
            raise ImproperPosteriorError(
                f"The posterior is improper: {self._why_undetermined(loose)}, add data with "
                f"update(), or pass {self.remedy}. predict() still gives what the rows determine, "
                "and mle() the minimum-norm solution."
            )

    def _why_undetermined(self, weights: Array) -> str:
        """For a message, the cause and a first remedy."""
        return (
            f"the columns {self._named(weights)} are collinear in these {self.n:g} rows, or "
            "empty, as that of a level with no rows is. Drop one"
        )

    def _remedy_for_few_rows(self, n: Array) -> str:
        """Even Ridge needs one row more than its intercept takes."""
        return self.remedy if n > self.intercept and not self._is_ridge else IN_UNITS

    def _named(self, weights: Array) -> str:
        names = self.coefficients
        return listing([names[j] for j in weights])

    @quietly
    def mle(self) -> Sites:
        """Least squares: of all the best w, the shortest. ``sigma2`` has the divisor n."""
        w, residual = least_squares(self.data_factor)
        return self.with_variance({"w": w}, residual / self.moments.n)

    def cov(self) -> "pd.DataFrame":
        """The posterior covariance of the weights, labelled by their names."""
        return labelled_square(covariance(self.family), self.coefficients)

    def r2(self) -> Distribution:
        """The posterior of R²: the line's variance over the fitted rows, over that plus σ².

        Without an intercept, the line's mean square takes the place of its variance.
        """
        self.require_density()
        return explained(self.family, self.data_factor, self.n, self.intercept)

    @cached_property
    def _determined(self) -> tuple[Line | ShrunkLine, OpenDirections | None]:
        """The line as far as the data determine it, and the directions that they leave open.

        Any proper prior along those directions gives the same predictions at the inputs that have
        no part along them, so the line takes one.
        """
        centre = self.moments.mean[:-1] if self.intercept else None
        try:
            return line_of(self.family, centre), None
        except ImproperPosteriorError:
            prior = self.prior
            loose = OpenDirections.of(prior.update(self.n, self.data_factor).posterior.root)
            if not self.n or not loose.weights.size:
                raise
            prior = replace(prior, root=np.vstack([prior.root, loose.rows]))
            return line_of(self.condition(prior, self.stats).posterior, centre), loose

    def _require_determined(self, X: Matrix, describe: Callable[[int], str]) -> Line | ShrunkLine:
        line, loose = self._determined
        if loose is not None and (found := loose.first_reached(X, self.intercept)) is not None:
            raise ImproperPosteriorError(
                f"The fitted rows do not determine {describe(found[0])}: they leave the weights "
                f"of {self._named(found[1])} open, as an empty level or collinear columns do. "
                f"Add such rows with update(), or pass {self.remedy}."
            )
        return line

    def predictive(
        self, X: Matrix, noise: Numbers = 1.0, describe: Callable[[int], str] = "row {}".format
    ) -> Distribution:
        """The response at each row of ``X``. ``describe`` names a row in an error.

        ``noise`` is the variance of each row's own noise, over σ².
        """
        return self._require_determined(X, describe).predictive(X, noise)

    def _line_at(self, X: Matrix) -> Array:
        """The centre of the posterior of w · x at each row of ``X``."""
        w = self._require_determined(X, "row {}".format).family.location
        return w[0] + X @ w[1:] if self.intercept else X @ w

    def score(self, /, *data: Data, **options: Data) -> float:
        """The joint log density of held-out responses, given their inputs and the fitted data."""
        line, loose = self._determined
        self._require_noise(line.family)
        if loose is not None:
            X, _, weights, *_ = self.design_of(*data, **options)
            kept = np.flatnonzero(weights)
            self._require_determined(X[kept], lambda row: f"row {kept[row]}")
        return np.sum(self.condition(line.family, self._held_out(*data, **options)).log_evidence)

    def loo(self, *data: Data, **options: Data) -> Array:
        """Exact leave-one-out, with no refitting: log p(yᵢ | the other rows), of shape (rows,).

        ``data`` are those of this fit. Of a weighted row, one copy is left out; a row of weight
        zero is not in the fit, and has no entry. A prior keeps the scales that it took from X.
        """
        line, _ = self._determined
        self._require_noise(line.family)
        X, y, weights, *_ = rows = self.design_of(*data, **options)
        y = observed(y, weights, "y")
        if not self.moments.is_like(scan([X, y[:, None]], rows.masses)):
            raise DataError("loo needs the very data of this fit. For other data, use score().")
        precisions = unit_weights(len(y)) if rows.precisions is None else rows.precisions
        logs = line.leave_one_out(X, y, weights, precisions)
        if np.isnan(logs).any():
            row = np.flatnonzero(weights)[np.argmax(np.isnan(logs))]
            raise ImproperPosteriorError(
                f"Without row {row} the posterior is improper, so that row "
                "cannot be left out. Add data, or pass "
                f"{self._remedy_for_few_rows(self.moments.n - 1)}."
            )
        return logs if rows.precisions is None else logs + np.log(precisions[weights > 0]) / 2
