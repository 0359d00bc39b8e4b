"""What a fitted line leaves of each row."""

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data
from conjugant.inference.posterior import F, Posterior
from conjugant.inference.statistics.moments import Moments
from conjugant.models.base import observed
from conjugant.models.regression import Design
from conjugant.reading.frames import index_of

if TYPE_CHECKING:
    from conjugant.inference.plots.canvas import Figure


class Fitted(NamedTuple):
    """Some ``rows``, the centre of the posterior of the line at each, and their labels."""

    rows: Design
    line: Array
    labels: "pd.Index"

    @property
    def residuals(self) -> Array:
        return observed(self.rows.y, self.rows.weights, "The response") - self.line


def row_index(rows: Design, *given: Data) -> "pd.Index":
    """For the rows that were kept, the index of a pandas argument, or else their positions."""
    count = len(rows.weights if rows.kept is None else rows.kept)
    indexes = (index for index in map(index_of, given) if index is not None)
    index = next((index for index in indexes if len(index) == count), pd.RangeIndex(count))
    return index if rows.kept is None else index[rows.kept]


class WithResiduals(Posterior[F]):
    """The calls of a posterior that can say what its line is at given rows."""

    @property
    @abstractmethod
    def moments(self) -> Moments:
        """The moments of [X y]."""

    @abstractmethod
    def _fitted(self, /, *data: Data, **options: Data) -> Fitted:
        """The rows that ``data`` give, with the line at each."""

    def residuals(self, /, *data: Data, **options: Data) -> "pd.Series":
        """Each response less the posterior mean of the line there, under its row's label.

        ``data`` are given as for a fit. They may be the fitted rows, or others.
        """
        fitted = self._fitted(*data, **options)
        return pd.Series(fitted.residuals, fitted.labels, name="residual", copy=False)

    def plot_residuals(self, /, *data: Data, **options: Data) -> "Figure":
        """The residuals, in sds of the noise, against the fitted values and against a Normal's."""
        from conjugant.inference.plots.residuals import plot_residuals

        fitted = self._fitted(*data, **options)
        if not (counted := fitted.rows.weights > 0).any():
            raise DataError("There are no rows to plot: pass the data, as for the fit.")
        self.require_density()
        sigma = getattr(self.model, "sigma", None) or np.sqrt(self.marginal("sigma2").quantile(0.5))
        noise = self.moments.noise_of(fitted.rows.precisions)
        scaled = fitted.residuals / (sigma * np.sqrt(noise))
        line, weights, labels = fitted.line, fitted.rows.weights, fitted.labels[counted]
        outcome = self.names.outcome or "y"
        return plot_residuals(line[counted], scaled[counted], weights[counted], labels, outcome)
