"""Naive Bayes over features that are 0 or 1.

π ~ Dirichlet(class_alpha)
θ_cj ~ Beta(α, α)                 for each class c and feature j
labelᵢ ~ Categorical(π)
xᵢⱼ ~ Bernoulli(θ[labelᵢ, j])
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from conjugant.models.base import Model, Program, observations
from conjugant.models.errors import DataError
from conjugant.models.lazy import dist, jnp, numpyro
from conjugant.models.reading import columns
from conjugant.models.reading.arrays import is_sparse, refuse, require_room, whole
from conjugant.models.reading.labels import declare
from conjugant.models.types import Array, Levels, Missing


def parameters(alpha: float, class_alpha: Array, n_features: int) -> tuple[Array, Array]:
    pi = numpyro.sample("pi", dist.Dirichlet(class_alpha))
    with numpyro.plate("class", len(class_alpha), dim=-2), numpyro.plate("feature", n_features):
        return pi, numpyro.sample("theta", dist.Beta(alpha, alpha))


def naive_bayes(
    X: Array | None, labels: Array | None, weights: Array, cell_weights: Array, **prior: Any
) -> None:
    pi, theta = parameters(**prior)
    with observations(weights):
        label = numpyro.sample("labels", dist.Categorical(pi), obs=labels)
    with observations(cell_weights, "column"):
        numpyro.sample("X", dist.Bernoulli(theta[label]), obs=X)


def sparse_naive_bayes(
    labels: Array, weights: Array, row: Array, column: Array, value: Array, **prior: Any
) -> None:
    """The same model: each row as if it were all zeros, then a correction for each stored cell."""
    pi, theta = parameters(**prior)
    on, off = jnp.log(theta), jnp.log1p(-theta)
    cell = labels[row], column
    change = jnp.where(jnp.isnan(value), -off[cell], jnp.nan_to_num(value) * (on - off)[cell])
    with observations(weights):
        numpyro.sample("labels", dist.Categorical(pi), obs=labels)
        numpyro.factor("X", off.sum(axis=1)[labels].at[row].add(change))


class Examples(NamedTuple):
    """Features X (rows, features), with NaN where unobserved, and codes of classes (rows,)."""

    X: Array | None
    labels: Array | None
    weights: Array
    classes: Levels
    width: int
    names: Levels | None = None


@dataclass(frozen=True, eq=False, repr=False)
class NaiveBayes(Model):
    """Class probabilities ``pi`` (class,) and feature probabilities ``theta`` (class, feature).

    Parameters
    ----------
    alpha, class_alpha
        The pseudo-count of each value of a feature, and of each class.
    classes
        The classes, in order. By default, the labels present, sorted.

    Examples
    --------
    >>> import conjugant as cj
    >>> post = cj.exact(cj.NaiveBayes(), [[1, 0], [1, 1], [0, 1]], ["spam", "spam", "ham"])
    >>> post.classes, post.predict_proba([[1, 0]]).round(2)
    (('ham', 'spam'), array([[0.16, 0.84]]))
    """

    features: str = "bernoulli"
    alpha: float = 1.0
    class_alpha: float = 1.0
    classes: Levels | None = None

    def __post_init__(self) -> None:
        if self.features != "bernoulli":
            raise refuse("features", (), self.features, "be 'bernoulli'")
        self._real("alpha", positive=True)
        self._real("class_alpha", positive=True)
        if self.classes is not None:
            self._set("classes", declare(self.classes, "classes"))

    def read(
        self,
        X: Any = None,
        labels: Any = None,
        *,
        weights: Any = None,
        missing: Missing = "raise",
        size: tuple[int, int] | None = None,
        like: Any = None,
    ) -> Examples:
        """Read features and labels, or prepare to generate ``size`` = (rows, features)."""
        features, rows = None, None
        if X is not None:
            names, width = (None, None) if like is None else (like.names, like.width)
            features = columns.matrix(X, "X", names=names, width=width, gaps=True)
            features.allow(lambda x: (x == 0) | (x == 1), "be 0 or 1; for counts, pass X > 0")
            width = features.values.shape[1]
        elif isinstance(size, tuple) and len(size) == 2:
            rows, width = size[0], whole(size[1], "size[1]", least=1)
        else:
            raise DataError("X is not given. To generate data, pass size=(rows, features).")
        known = None if labels is None else columns.labels(labels, "labels", self.classes)
        sheet = columns.line_up(
            {"X": features, "labels": known}, weights=weights, missing=missing, size=rows
        )
        classes = sheet.levels("labels") or self.classes or ()
        require_room(len(classes) * width, "The table of classes by features", "Use fewer")
        names = None if features is None else features.names
        return Examples(
            sheet.values("X"), sheet.values("labels"), sheet.weights, classes, width, names
        )

    def program(self, rows: Examples) -> Program:
        if not rows.classes:
            raise DataError("There are no labels to find the classes in: pass classes=[...].")
        class_alpha = np.full(len(rows.classes), self.class_alpha)
        prior = {"alpha": self.alpha, "class_alpha": class_alpha, "n_features": rows.width}
        given = {"labels": rows.labels, "weights": rows.weights}
        if rows.X is not None and is_sparse(rows.X) and rows.X.nnz:
            coo = rows.X.tocoo()
            stored = {"row": coo.row, "column": coo.col, "value": coo.data.astype(float)}
            return Program(sparse_naive_bayes, {}, given | stored | prior)
        seen, X = np.ones((1, rows.width)), None
        if rows.X is not None:
            X = rows.X.toarray() if is_sparse(rows.X) else rows.X
            seen, X = ~np.isnan(X), (X == 1).astype(float)
        cells = {"X": X, "cell_weights": rows.weights[:, None] * seen}
        return Program(naive_bayes, given | cells, prior)
