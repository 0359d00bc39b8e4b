"""Which terms of a regression matter: the posterior probability of every subset of them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from conjugant.core.arguments import refuse, whole
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.types import Data
from conjugant.inference.conjugate.rank import undetermined
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.exact import exact
from conjugant.inference.posteriors.regression import LinearRegressionPosterior
from conjugant.inference.selection.averages import Average
from conjugant.inference.selection.evidence import Evidence
from conjugant.inference.selection.sweep import Tree, unexplained
from conjugant.inference.selection.terms import ModelPrior, Subsets, Term
from conjugant.inference.selection.weighing import Weigher
from conjugant.models.regression import LinearRegression
from conjugant.models.scaled_priors import GPrior
from conjugant.reading.arrays import dense, is_dask, probability
from conjugant.reading.frames import as_frame
from conjugant.reading.weighting import Weighting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ZELLNER_SIOW = GPrior()


@dataclass(frozen=True, eq=False, repr=False)
class VariableSelection:
    """The result of :func:`select_variables`. It holds statistics, and never the rows.

    Attributes
    ----------
    largest
        The fit of all the terms, whose statistics hold those of every subset.
    """

    largest: LinearRegressionPosterior
    _weigher: Weigher

    @property
    def subsets(self) -> int:
        """How many subsets were weighed: those that are allowed, and not collinear."""
        return self._weigher.tally.subsets

    @property
    def inclusion(self) -> "pd.Series":
        """Each term's posterior probability of being in the model."""
        subsets = self._weigher.subsets
        free = dict(zip(subsets.free, self._weigher.tally.inclusion, strict=False))
        names = pd.Index([term.name for term in subsets.terms], name="term", tupleize_cols=False)
        return pd.Series([free.get(t, 1.0) for t in subsets.terms], names, float, "inclusion")

    @property
    def error(self) -> float:
        """A bound on the standard error of the probability that an interval or a CDF gives."""
        return self._average.components.error

    def top(self, n: int = 5) -> "pd.DataFrame":
        """The ``n`` most probable subsets, the best first.

        Each has its ``terms``, its ``probability``, its ``log_bayes_factor`` against the model
        with no terms, and the ``r2`` of its least squares.
        """
        n, subsets = min(whole(n, "n", 1), self.subsets), self._weigher.subsets
        require_room(n * len(subsets.terms), "The table of subsets", "Ask for fewer")
        best = self._weigher.best(n)
        table = {
            "terms": [
                tuple(term.name for term, has in zip(subsets.terms, row, strict=True) if has)
                for row in subsets.holds(best.subsets)
            ],
            "probability": self._weigher.probability(best.log_weight),
            "log_bayes_factor": best.log_weight - subsets.log_prior(best.subsets),
            "r2": 1 - best.unexplained,
        }
        return pd.DataFrame(table, pd.RangeIndex(1, n + 1, name="rank"))

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Each weight's ``mean``, ``sd``, interval from ``low`` to ``high``, and ``inclusion``.

        They are averaged over the subsets, and a weight is 0 in those that leave it out.
        """
        prob = float(probability(prob, "prob"))
        inclusion = self._weigher.subsets.to_columns(self.inclusion.to_numpy())
        table = np.column_stack([self._average.slopes(inclusion, prob), inclusion])
        if self.largest.intercept:
            at_zero = self._average.predictive(np.zeros((1, len(inclusion))), noise=False)
            first = np.concatenate([at_zero.mean(), at_zero.sd(), *at_zero.interval(prob), [1]])
            table = np.vstack([first, table])
        labels = [f"w[{name}]" for name in self.largest.coefficients]
        return pd.DataFrame(table, labels, ["mean", "sd", "low", "high", "inclusion"])

    def predict(self, new: Data, *, noise: bool = True, precisions: Data = None) -> Distribution:
        """The response at each row of ``new``, averaged over the subsets.

        With ``noise=False`` it is the regression line there.
        """
        X, variance = self.largest._new_rows(new, noise, precisions)
        require_room(np.prod(X.shape, dtype=float), "The new rows", "Predict them in batches")
        return self.largest._at_rows(self._average.predictive(dense(X), variance), new)

    def plot(self, top: int = 12) -> "Figure":
        """Each term's inclusion probability, beside the terms of the ``top`` subsets."""
        from conjugant.inference.plots.selection import plot_selection

        return plot_selection(self.inclusion, self.top(whole(top, "top", 1)), self._heading)

    @cached_property
    def _average(self) -> Average:
        moments = self.largest.moments
        return Average(
            self._weigher, moments.mean if self.largest.intercept else None, moments.mass
        )

    @property
    def _heading(self) -> str:
        terms = len(self._weigher.subsets.terms)
        return (
            f"{self.subsets:,} subsets of {terms:,} terms given {self.largest.n:,.12g} observations"
        )

    def __repr__(self) -> str:
        best = self.top(1).iloc[0]
        terms = " + ".join(map(str, best["terms"])) or "that of no terms"
        return f"<{self._heading}: {terms} is the most probable, at {best['probability']:.3g}>"

    def _repr_html_(self) -> str:
        return self.inclusion.to_frame()._repr_html_()


def select_variables(
    formula: str | LinearRegressionPosterior,
    frame: Data = None,
    prior: GPrior | float = ZELLNER_SIOW,
    model_prior: ModelPrior = "beta-binomial",
    keep: str | Iterable[Hashable] = (),
    **options: Data,
) -> VariableSelection:
    """Weigh every subset of a regression's terms by its evidence, and average over them.

    A factor's columns enter together, and an interaction only with its main effects. A subset
    whose columns are collinear has probability 0. The answer does not depend on any units.

    Parameters
    ----------
    formula, frame, **options
        As for :class:`LinearRegression`, with ``weights=`` and ``missing=``. Or, in place of all
        three, the posterior of a ``LinearRegression``, of which only the statistics are used. If
        that has no formula, each of its columns is a term.
    prior
        That of each subset's weights. By default g is integrated out, and a number fixes it.
    model_prior
        ``"beta-binomial"`` makes each number of terms equally probable, which guards against
        chance findings among many terms. ``"uniform"`` makes each subset equally probable.
    keep
        The terms that every subset has. Up to 30 others are allowed.

    Examples
    --------
    >>> import conjugant as cj
    >>> birds = cj.datasets.penguins().dropna()
    >>> cj.select_variables("mass ~ flipper + species + island", birds).inclusion.round(2)
    term
    flipper    1.00
    species    1.00
    island     0.02
    Name: inclusion, dtype: float64
    """
    prior = _g_prior(prior)
    kept: list[Hashable] = [keep] if isinstance(keep, str) or not np.iterable(keep) else list(keep)
    if isinstance(formula, str):
        model = LinearRegression(formula, prior=prior)
        if not is_dask(frame):
            weights = Weighting(options.get("weights"), options.get("precisions"))
            _refuse_early(formula, frame, weights, kept, model_prior)
        largest = exact(model, frame, **options)
    else:
        largest = _fitted(formula, frame, options)
    subsets = Subsets.of(_terms(largest), kept, model_prior)
    subsets.require_own_columns(largest.intercept)
    _require_rows(largest, subsets)

    tree = Tree.of(subsets, largest.data_factor, largest.intercept)
    evidence = Evidence(prior, largest.n, largest.n - largest.intercept)
    least = float(unexplained(tree.factor[-1, -1], tree.sizes[-1]))
    evidence = evidence.tabulated(len(tree.order), least, 2 ** len(subsets.free))
    return VariableSelection(largest, Weigher(subsets, tree, evidence))


def _g_prior(prior: object) -> GPrior:
    """The ``prior`` argument."""
    if isinstance(prior, GPrior):
        return prior
    if isinstance(prior, int | float | np.number):
        return GPrior(prior)  # type: ignore[arg-type]
    raise refuse("prior", (), prior, "be cj.GPrior(...), or a number for its g")


def _fitted(post: object, frame: Data, options: dict[str, Data]) -> LinearRegressionPosterior:
    if not isinstance(post, LinearRegressionPosterior):
        rule = "be a string such as 'y ~ a + b', or the posterior of a LinearRegression"
        raise refuse("formula", (), type(post).__name__, rule)
    if frame is not None or options:
        raise DataError("A posterior holds its own data: pass no more, or add them with update().")
    if post.sigma is not None:
        raise DataError("The subsets are weighed with σ unknown: fit the model without sigma=.")
    return post


def _refuse_early(
    formula: str, frame: Data, weights: Weighting, keep: list[Hashable], model_prior: ModelPrior
) -> None:
    """Count the terms before any row is read."""
    from conjugant.reading.formula.design import written_terms

    if (table := as_frame(frame, "frame")) is None:
        raise refuse("frame", (), type(frame).__name__, "be a frame, with the formula's columns")
    written = written_terms(formula, table, weights)
    Subsets.of([Term(":".join(term), frozenset(term)) for term in written], keep, model_prior)


def _terms(largest: LinearRegressionPosterior) -> list[Term]:
    encoding, columns = largest.stats.encoding, largest.columns
    if encoding is None:
        return [Term(name, frozenset([name]), range(j, j + 1)) for j, name in enumerate(columns)]
    if columns and not encoding.terms:
        raise DataError("This posterior was saved without its terms: fit it to the frame again.")
    return [Term(t.name, frozenset(t.factors), range(t.start, t.stop)) for t in encoding.terms]


def _require_rows(largest: LinearRegressionPosterior, subsets: Subsets) -> None:
    """Refuse too few rows in all, and a factor that would be ruled out by a level that has none."""
    if largest.n - largest.intercept <= 2:
        raise ImproperPosteriorError(
            f"{largest.n:g} observations are too few to weigh subsets: it takes more than "
            f"{2 + largest.intercept}."
        )
    for term in subsets.terms:
        if len(term.factors) == 1 and len(term.columns) > 1:
            alone = largest.moments.take(np.r_[term.columns, -1]).factor(largest.intercept)
            if undetermined(alone[:-1, :-1]).size:
                raise DataError(
                    f"The columns of {term.name!r} are collinear by themselves, so no subset could "
                    "have it. Remove its levels that have no rows, or give it fewer columns."
                )
