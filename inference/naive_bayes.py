"""The posterior of Bernoulli naive Bayes.

π | data ~ Dirichlet(class_alpha + rows of each class)
θ_cj | data ~ Beta(α + ones_cj, α + zeros_cj)
p(c | x, data) ∝ E[π_c] ∏ⱼ E[θ_cj]^xⱼ (1 − E[θ_cj])^(1 − xⱼ),  exactly, as all are independent
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from conjugant.inference.families.continuous import Beta
from conjugant.inference.families.dirichlet import Dirichlet, log_beta, proportions
from conjugant.inference.families.discrete import Categorical
from conjugant.inference.families.joint import Elementwise, Independent
from conjugant.inference.families.univariate import Distribution, quietly
from conjugant.inference.labelling import Axes, Labelled
from conjugant.inference.parallel import over_rows
from conjugant.inference.posterior import Posterior, Surrogate, observed, representative
from conjugant.inference.statistics.counts import Counts, tally
from conjugant.inference.statistics.named import column_order
from conjugant.inference.statistics.tables import class_totals, row_blocks
from conjugant.models.base import Program
from conjugant.models.errors import ImproperPosteriorError
from conjugant.models.naive_bayes import Examples, NaiveBayes, naive_bayes
from conjugant.models.types import Array, Levels, Sites


@dataclass(frozen=True, eq=False)
class ClassCounts:
    """Rows (class,), and ones and zeros (class, feature)."""

    rows: Counts
    ones: Counts
    zeros: Counts
    names: Levels | None

    @property
    def width(self) -> int:
        return self.ones.values.shape[1]

    def merge(self, other: Self) -> Self:
        theirs = other.ones, other.zeros
        if (order := column_order(self, other)) is not None:
            theirs = tuple(replace(table, values=table.values[:, order]) for table in theirs)  # type: ignore[assignment]
        tables = self.ones.merge(theirs[0]), self.zeros.merge(theirs[1])
        return type(self)(self.rows.merge(other.rows), *tables, self.names or other.names)


@dataclass(frozen=True, eq=False, repr=False)
class NaiveBayesPosterior(Posterior):
    model: NaiveBayes
    stats: ClassCounts

    has_columns: ClassVar[bool] = True

    @classmethod
    def statistics(cls, model: NaiveBayes, rows: Examples) -> ClassCounts:
        labels, classes = observed(rows.labels, rows.weights, "labels"), len(rows.classes)
        sizes = tally(labels, classes, rows.weights)
        ones, unseen = class_totals(rows.X, labels, classes, rows.weights)
        zeros = np.maximum(sizes[:, None] - ones - unseen, 0)
        axes = {"labels": rows.classes, "feature": None}
        tables = Counts(ones, axes), Counts(zeros, axes)
        return ClassCounts(Counts(sizes, {"labels": rows.classes}), *tables, rows.names)

    @property
    def classes(self) -> Levels:
        """The classes, in the order of every axis over them."""
        return self.stats.rows.axes["labels"] or ()

    @property
    def n(self) -> float:
        return float(self.stats.rows.values.sum())

    @cached_property
    def pi(self) -> Dirichlet:
        if not self.classes:
            raise ImproperPosteriorError("There are no classes yet: add data, or pass classes=.")
        return Dirichlet("pi", self.model.class_alpha + self.stats.rows.values)

    @cached_property
    def theta(self) -> Beta:
        alpha = self.model.alpha
        return Beta(alpha + self.stats.ones.values, alpha + self.stats.zeros.values)

    @property
    def family(self) -> Independent:
        return Independent(self.pi, Elementwise("theta", self.theta))

    @property
    def axes(self) -> Axes:
        features = self.stats.names or range(self.stats.width)
        return {
            "pi": {"class": self.classes},
            "theta": {"class": self.classes, "feature": features},
        }

    def prior_marginals(self) -> dict[str, Distribution]:
        pi = Dirichlet("pi", np.full(len(self.classes), self.model.class_alpha))
        alpha = np.full(self.theta.shape, self.model.alpha)
        return pi.marginals() | {"theta": Beta(alpha, alpha)}

    def log_marginal(self) -> float:
        classes = log_beta(self.pi.alpha) - log_beta(
            np.full(len(self.classes), self.model.class_alpha)
        )
        prior = Beta(self.model.alpha, self.model.alpha)
        return classes + np.sum(self.theta.log_normaliser() - prior.log_normaliser())

    @quietly
    def mle(self) -> Sites:
        ones, zeros = self.stats.ones.values, self.stats.zeros.values
        return {"pi": proportions(self.stats.rows.values), "theta": ones / (ones + zeros)}

    @cached_property
    def _terms(self) -> tuple[Array, Array, Array]:
        """The log joint of a row of zeros (class,), and what a 1 or a gap adds (feature, class)."""
        a, b = self.theta.a, self.theta.b
        off = np.log(b / (a + b))
        base = np.log(proportions(self.pi.alpha)) + off.sum(axis=1)
        return base, np.ascontiguousarray(np.log(a / b).T), -off.T

    def predict(self, X: Any) -> Categorical:
        """The class of each row of ``X``. A missing feature is left out, which is exact."""
        X = self.read(X).X
        base, one, gap = self._terms
        logs = np.empty((X.shape[0], len(base)))

        def work(start: int, stop: int) -> None:
            for span, values, gaps in row_blocks(X, start, stop):
                joint = values @ one + base
                if gaps is not None:
                    joint += gaps @ gap
                joint -= joint.max(axis=1, keepdims=True)
                logs[span] = joint - np.log(np.exp(joint).sum(axis=1, keepdims=True))

        over_rows(work, X.shape[0], X.size)
        return Categorical(logs, levels=self.classes)

    def predict_proba(self, X: Any) -> Array:
        """The posterior predictive probability of each class, (rows, classes)."""
        return self.predict(X).probs

    def classify(self, X: Any) -> Array:
        """The most probable class of each row."""
        return self.predict(X).mode()

    def surrogate(self, most: int, rng: np.random.Generator) -> Surrogate:
        """Two rows for each class: all ones and all zeros, with each cell weighted by its count."""
        classes, ones, zeros = len(self.classes), self.stats.ones.values, self.stats.zeros.values
        chosen = representative(ones.sum(axis=0), most // classes - 1, rng)
        rows = {
            "X": np.repeat([1.0, 0.0], classes)[:, None] * np.ones(len(chosen)),
            "labels": np.tile(np.arange(classes), 2),
            "weights": np.tile(self.stats.rows.values / 2, 2),
            "cell_weights": np.vstack([ones[:, chosen], zeros[:, chosen]]),
        }
        class_alpha = np.full(classes, self.model.class_alpha)
        prior = {"alpha": self.model.alpha, "class_alpha": class_alpha, "n_features": len(chosen)}
        theta = Elementwise("theta", Beta(self.theta.a[:, chosen], self.theta.b[:, chosen]))
        axes = self.axes
        axes["theta"]["feature"] = [axes["theta"]["feature"][j] for j in chosen]
        coverage = (
            f"{len(chosen):,} of {self.stats.width:,} features, with the rarest and commonest"
        )
        return Surrogate(
            Program(naive_bayes, rows, prior),
            Labelled(Independent(self.pi, theta), axes),
            coverage if len(chosen) < self.stats.width else "",
        )
