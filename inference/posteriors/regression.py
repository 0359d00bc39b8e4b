"""The posterior of a linear regression.

Λₙ = Λ + XᵀX,  mₙ = Λₙ⁻¹ (Λ m + Xᵀy)
w | σ², y ~ Normal(mₙ, σ² Λₙ⁻¹)
σ² | y ~ InverseGamma(a + n/2, b + (|y − X mₙ|² + (mₙ − m)ᵀ Λ (mₙ − m)) / 2)

``inference/conjugate/gaussian.py`` computes these from a triangular factor.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Data, Numbers
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.posteriors.design import DesignPosterior
from conjugant.inference.posteriors.residuals import Fitted, row_index
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.named import NamedMoments
from conjugant.inference.statistics.scan import scan
from conjugant.inference.statistics.signature import Signature
from conjugant.models.base import observed
from conjugant.models.regression import Design, LinearRegression
from conjugant.reading.columns import PRESENT
from conjugant.reading.formula.encoding import Encoding
from conjugant.reading.frames import Series, as_frame, column_of, name_of, row_labels


@dataclass(frozen=True, eq=False)
class RegressionStatistics(NamedMoments):
    """The moments of [X y], with the formula's encoding if there is one."""

    encoding: Encoding | None = None

    def merge(self, other: Self) -> Self:
        if self.encoding and other.encoding:
            self.encoding.require_same(other.encoding)
        return super().merge(other)

    def signature(self) -> Signature:
        return self.moments.signature()


@dataclass(frozen=True, eq=False, repr=False)
class LinearRegressionPosterior(DesignPosterior):
    model: LinearRegression
    stats: RegressionStatistics

    @classmethod
    def statistics(cls, model: LinearRegression, rows: Design) -> RegressionStatistics:
        response = "y" if model.formula is None else f"The response's column in {model.formula!r}"
        y = observed(rows.y, rows.weights, response)
        moments = scan([rows.X, y[:, None]], rows.weights, rows.precisions)
        moments = moments.with_cubes(y, rows.weights)
        return RegressionStatistics(moments, rows.X.shape[1], rows.names, rows.encoding)

    def moments_of(self, stats: RegressionStatistics) -> Moments:
        return stats.moments

    @property
    def columns(self) -> Sequence[Hashable]:
        return self.stats.names or [f"x{j}" for j in range(self.stats.width)]

    def design_of(self, *data: Data, **options: Data) -> Design:
        return self.read(*data, **options)

    def _fitted(self, /, *data: Data, **options: Data) -> Fitted:
        rows = self.read(*data, **options)
        return Fitted(rows, self._line_at(rows.X), row_index(rows, *data, *options.values()))

    def predict(self, X: Data, *, noise: bool = True, precisions: Data = None) -> Distribution:
        """The response at each row of ``X``, or with ``noise=False`` the regression line there.

        After a fit with ``precisions``, the new rows' noise needs their own.
        """
        rows, variance = self._new_rows(X, noise, precisions)
        predictive = self.predictive(rows, variance, lambda row: self._describe(X, row))
        return self._at_rows(predictive, X)

    def _new_rows(self, X: Data, noise: bool, precisions: Data) -> tuple[Array, Numbers]:
        """The inputs, and the variance of their noise over σ². No row to predict can be dropped."""
        try:
            rows = self.read(X, precisions=precisions, response=False)
        except DataError as error:
            if PRESENT not in str(error):
                raise
            rule = "not be missing in a row to predict: fill it in, or leave the row out"
            raise DataError(str(error).replace(PRESENT, rule)) from None
        return rows.X, self.moments.noise_of(rows.precisions) if noise else 0.0

    def _at_rows(self, predictive: Distribution, X: Data) -> Distribution:
        """``predictive``, with the labels of the rows ``X`` and the names of the data."""
        labels, inputs = row_labels(X, predictive.shape[0]), partial(inputs_of, X, self._variables)
        return replace(predictive, labels=labels, inputs=inputs, name=self.names.outcome or "y")

    @property
    def _variables(self) -> Collection[Hashable]:
        """The names of the columns that predictions depend on."""
        if self.stats.encoding is None:
            return self.stats.names or ()
        return {name for term in self.stats.encoding.terms for name in term.variables}

    def _describe(self, X: Data, row: int) -> str:
        """A row for a message, with the values of the formula's variables."""
        if not self.stats.encoding or not (columns := inputs_of(X, self._variables)):
            return f"row {row}"
        cells = [(name, column[row]) for name, column in columns.items()]
        shown = (f"{k} = {x!r}" if isinstance(x, str) else f"{k} = {x}" for k, x in cells[:8])
        return f"row {row} ({', '.join(shown)})"

    def _why_undetermined(self, weights: Array) -> str:
        """A level with no rows is named, since the baseline has no column that could name it."""
        means = dict(zip(self.columns, self.moments.mean[:-1], strict=True))
        factors = self.stats.encoding.levels_by_factor() if self.stats.encoding else {}
        for name, levels in factors.items():
            shares = np.array([means.get(f"{name}[T.{level}]", np.nan) for level in levels])
            if np.count_nonzero(baseline := np.isnan(shares)) == 1:
                shares[baseline] = 1 - np.nansum(shares)
            if empty := [levels[i] for i in np.flatnonzero(abs(shares) < 1e-12)]:
                return (
                    f"no row has {name} = {listing(empty)}. Remove that from its levels, as "
                    "pandas' .cat.remove_unused_categories() does"
                )
        return super()._why_undetermined(weights)

    def statistics_of(self, /, *data: Data, **options: Data) -> RegressionStatistics:
        """Rows that join the fit would move a learnt centre or knot, which ``merge`` then sees."""
        like = self.stats
        if like.encoding:
            like = replace(like, encoding=like.encoding.only_levels())
        return self.statistics(self.model, self.model.read(*data, **options, like=like))  # type: ignore[arg-type]

    def _held_out(self, /, *data: Data, **options: Data) -> RegressionStatistics:
        """Held-out rows keep the fit's own centres and knots."""
        return self.stats.blank().merge(self.statistics(self.model, self.read(*data, **options)))

    def signature(self) -> Signature:
        formula = self.model.formula
        response = self.names.outcome if formula is None else formula.partition("~")[0]
        if response is None or not self.stats.names:
            return self.stats.signature()
        root = self.moments.root
        size = np.hypot.reduce(root, initial=0)
        unit = root / np.where(size > 0, size, 1)
        correlations = dict(zip(self.columns, np.abs(unit[:, -1] @ unit[:, :-1]), strict=True))
        response = "".join(str(response).replace("`", "").split())
        return replace(self.stats.signature(), response=response, correlations=correlations)


def inputs_of(X: Data, used: Collection[Hashable]) -> dict[Hashable, Series]:
    """The ``used`` columns of a frame, or a single named column."""
    if (frame := as_frame(X, "X")) is None:
        return {name: X} if (name := name_of(X)) else {}
    return {k: column_of(frame, k) for k in frame.columns if k in used or str(k) in used}
