"""Naive Bayes: given its class, a row's features are independent.

π ~ Dirichlet(class_alpha)
labelᵢ ~ Categorical(π)
xᵢ ~ p(x | the parameters of class labelᵢ),  for each kind of feature as in ``features.py``

Given the labels, π and each class's parameters have independent posteriors. Counts update them
as in ``inference/conjugate/dirichlet.py``, and measurements as in ``gaussian.py`` beside it. A new
row's class has a probability in proportion to E[π_class] times the predictive density of each of
its features in that class, so the parameters are integrated out and never plugged in.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjugant.core.arguments import listing, refuse, whole
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Missing, Numbers, Tensor, Tokenizer
from conjugant.models.base import Model, Program, observations
from conjugant.models.features import PROGRAMS, GaussianPrior, Names, Part, Stored
from conjugant.models.priors import NormalInverseGamma
from conjugant.reading import columns, frames
from conjugant.reading.arrays import dense, is_sparse
from conjugant.reading.features import COUNTED, KINDS, Block, read_blocks
from conjugant.reading.labels import declare

if TYPE_CHECKING:
    from conjugant.inference.posteriors.naive_bayes.posterior import NaiveBayesPosterior  # noqa: F401
    from conjugant.inference.statistics.classes import ClassTables

#: Up to this many cells, a program takes a sparse matrix as dense rows, which ``loo`` needs.
MOST_DENSE_CELLS = 2**16


def naive_bayes(
    labels: Tensor | None,
    weights: Tensor,
    class_alpha: Tensor,
    parts: Sequence[Part],
    **data: Tensor,
) -> None:
    pi = numpyro.sample("pi", dist.Dirichlet(class_alpha))
    with observations(weights):
        label = numpyro.sample("labels", dist.Categorical(pi), obs=labels)
    for i, part in enumerate(parts):
        own = jnp.minimum(label, part.shape[0] - 1)  # a last, lumped class may have no features
        PROGRAMS[part.kind](part, own, data[f"X{i}"], data[f"weights{i}"])


class Examples(NamedTuple):
    """Blocks of features, and codes of classes (rows,), which are None if they are not given."""

    blocks: tuple[Block, ...]
    labels: Array | None
    weights: Array
    classes: Levels
    length: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class NaiveBayes(Model["NaiveBayesPosterior"]):
    """Class probabilities ``pi`` (class,), and the parameters of the features in each class.

    Those are ``theta`` (class, feature), or ``mu`` and ``sigma2`` for Gaussian features. Where
    there are several, a text or categorical column ``c`` has its own ``theta_c``.

    Parameters
    ----------
    features
        ``"bernoulli"``, ``"multinomial"``, ``"categorical"`` or ``"gaussian"``, or a dict that
        gives one for each column to use. The first two also take raw text.
    alpha, class_alpha
        The pseudo-count of each value of a feature, and of each class.
    classes
        The classes, in order. By default, the labels present, sorted.
    tokenizer
        A function from a document to its tokens. By default, its words in lower case.
    prior
        A ``NormalInverseGamma`` for Gaussian features. By default, a weak one in the data's units.
    fractional
        Whether multinomial counts may be fractions, such as tf-idf, which then weigh their words.

    Examples
    --------
    >>> import conjugant as cj
    >>> texts = ["Win a prize", "Win cash now", "Lunch now?"]
    >>> post = cj.exact(cj.NaiveBayes("multinomial"), texts, ["spam", "spam", "ham"])
    >>> post.classes, post.predict_proba(["win, win!"]).round(2)
    (('ham', 'spam'), array([[0.18, 0.82]]))
    """

    features: str | Mapping[Hashable, str] = "bernoulli"
    alpha: float = 1.0
    class_alpha: float = 1.0
    classes: Levels | None = None
    tokenizer: Tokenizer | None = None
    prior: NormalInverseGamma | None = None
    fractional: bool = False

    posterior = "conjugant.inference.posteriors.naive_bayes.posterior:NaiveBayesPosterior"
    hyperparameters = ("alpha", "class_alpha", "prior")

    def __post_init__(self) -> None:
        rule = f"be one of {listing(KINDS)}"
        if isinstance(self.features, Mapping) and self.features:
            self._set("features", dict(self.features))
            kinds = list(self.features.values())
            for column, kind in self.features.items():
                if not isinstance(kind, str) or kind not in KINDS:
                    raise refuse("features", (column,), kind, rule)
        elif isinstance(self.features, str) and self.features in KINDS:
            kinds = [self.features]
        else:
            raise refuse("features", (), self.features, f"{rule}, or a dict of them by column")
        self._real("alpha", positive=True)
        self._real("class_alpha", positive=True)
        self._flag("fractional")
        if self.classes is not None:
            self._set("classes", declare(self.classes, "classes"))
        if self.tokenizer is not None and not (
            callable(self.tokenizer) and set(COUNTED) & set(kinds)
        ):
            rule = "be a function, and the features 'bernoulli' or 'multinomial'"
            raise refuse("tokenizer", (), self.tokenizer, rule)
        if self.prior is not None and not (
            isinstance(self.prior, NormalInverseGamma) and "gaussian" in kinds
        ):
            rule = "be a cj.NormalInverseGamma(...), and some features 'gaussian'"
            raise refuse("prior", (), self.prior, rule)
        if self.prior is not None:
            self.prior.require_numbers(slopes=False, noise=True)

    def read(
        self,
        X: Data = None,
        labels: Data = None,
        *,
        weights: Data = None,
        missing: Missing = "raise",
        size: tuple[int, int] | None = None,
        length: int = 20,
        levels: int = 2,
        like: "ClassTables | None" = None,
    ) -> Examples:
        """Read features and labels, or prepare to generate ``size`` = (rows, columns) of them.

        Generated documents have ``length`` words, and categorical columns ``levels`` levels.
        """
        X = [X] if isinstance(X, str) else list(X) if isinstance(X, Iterator) else X
        if frames.index_of(X) is None:  # otherwise the labels must share its index
            frames.refuse_counts(labels, "labels")
        known = None if labels is None else columns.labels(labels, "labels", self.classes)
        tables, rows, index = () if like is None else like.tables, None, None
        blocks: tuple[Block, ...] = ()
        if X is not None:
            if tables or not _is_nothing(X):
                blocks = read_blocks(X, self, tables, missing)
                if not blocks:
                    raise DataError("X has no columns: give it at least one feature.")
            index = _row_numbers(X, blocks, known, missing)
        elif isinstance(size, tuple) and len(size) == 2:
            rows, width = size[0], whole(size[1], "size[1]", least=1)
            blocks = self._unobserved(width, whole(levels, "levels", least=1))
        elif size is not None or known is not None:
            raise DataError("X is not given. To generate data, pass size=(rows, features).")
        given = {"X": index, "labels": known}
        sheet = columns.line_up(given, weights=weights, missing=missing, size=rows)
        if index is not None and len(sheet.weights) < len(index):
            blocks = tuple(block.take(sheet.columns["X"].values.astype(int)) for block in blocks)
        classes = sheet.levels("labels") or self.classes or ()
        cells = len(classes) * sum(block.width for block in blocks)
        require_room(cells, "The table of classes by features", "Use fewer")
        words = whole(length, "length") if X is None else 0
        return Examples(blocks, sheet.values("labels"), sheet.weights, classes, words)

    def feature_prior(
        self, kind: str, width: int, moments: Callable[[], tuple[Array, Array, Array]]
    ) -> Numbers | GaussianPrior:
        """The prior of a block, in numbers. Only the default Gaussian one calls ``moments``."""
        if kind != "gaussian":
            return self.alpha if kind == "bernoulli" else np.full(width, self.alpha)
        if self.prior is not None:
            return GaussianPrior.given(self.prior, width)
        return GaussianPrior.default(*moments())

    def _outcome(self, /, *data: Data, **options: Data) -> str | None:
        return super()._outcome(*data[1:], options.get("labels"))

    def program(self, rows: Examples) -> Program:
        if not rows.classes:
            raise DataError("There are no labels to find the classes in: pass classes=[...].")
        parts: list[Part] = []
        data, large = {"labels": rows.labels, "weights": rows.weights}, False
        for block in filter(lambda block: block.width, rows.blocks):
            X, i, kind = block.values, len(parts), block.kind
            if is_sparse(X) and kind in COUNTED and X.shape[0] * X.shape[1] > MOST_DENSE_CELLS:
                cells = X.tocoo()
                X, large = Stored(cells.row, cells.col, cells.data.astype(float)), True
            data[f"X{i}"] = X
            data[f"weights{i}"] = rows.weights * (1 if block.present is None else block.present)
            names = Names.of(kind, block.column, len(rows.blocks) == 1)
            prior = self.feature_prior(kind, block.width, partial(_moments, X, rows))
            parts.append(Part(kind, names, (len(rows.classes), block.width), prior, rows.length))
        settings = {"class_alpha": np.full(len(rows.classes), self.class_alpha), "parts": parts}
        if large:  # stored cells cannot be cut into windows of rows
            return Program(naive_bayes, {}, {k: dense(v) for k, v in data.items()} | settings)
        return Program(naive_bayes, data, settings)

    def _unobserved(self, width: int, levels: int) -> tuple[Block, ...]:
        kinds = self.features
        if isinstance(kinds, str):
            if kinds != "categorical":
                return (Block(kinds, None, width),)
            kinds = dict.fromkeys(range(width), kinds)
        if len(kinds) != width:
            raise refuse("size", (1,), width, f"be {len(kinds)}, the number of features")
        named = {kind: tuple(c for c in kinds if kinds[c] == kind) for kind in KINDS}
        codes = tuple(range(levels))
        return (
            *(Block("categorical", None, levels, codes, c) for c in named.pop("categorical")),
            *(Block(kind, None, len(names), names) for kind, names in named.items() if names),
        )


def _is_nothing(X: Data) -> bool:
    """Whether X is an empty list, which says nothing about the columns to come."""
    return not X if isinstance(X, list | tuple) else getattr(X, "shape", None) == (0,)


def _row_numbers(
    X: Data, blocks: tuple[Block, ...], labels: columns.Column | None, missing: Missing
) -> columns.Column:
    """A stand-in for X, so that lining it up does not scan it again: NaN marks a row to lose."""
    numbers = np.arange(blocks[0].values.shape[0] if blocks else 0)
    if labels is not None and len(labels) == len(numbers) and labels.absent() is not None:
        blank = np.all([labels.values < 0, *(block.absent() for block in blocks)], axis=0)
        numbers = np.where(blank & frames.is_tabular(X), np.nan, numbers)
    for block in blocks:
        if block.kind == "multinomial" and not block.complete:
            numbers = np.where(np.isnan(block.values @ np.ones(block.width)), np.nan, numbers)
    return columns.Column("X", numbers, X, gaps=missing != "drop")


def _moments(X: Array | None, rows: Examples) -> tuple[Array, Array, Array]:
    """The count, mean and scatter (classes, features) of the values of X that are present."""
    if X is None or (labels := rows.labels) is None:
        raise DataError(
            "The default prior of Gaussian features is set from X and labels, so it cannot "
            "generate them: pass prior=cj.NormalInverseGamma(...)."
        )
    X = np.asarray(dense(X), dtype=float)
    weights, X = rows.weights[:, None] * ~np.isnan(X), np.nan_to_num(X)

    def total(values: Array) -> Array:
        sums = np.zeros((len(rows.classes), X.shape[1]))
        np.add.at(sums, labels, weights * values)
        return sums

    n = total(np.ones(X.shape))
    mean = total(X) / np.where(n > 0, n, 1)
    mean += total(X - mean[labels]) / np.where(n > 0, n, 1)
    return n, mean, total((X - mean[labels]) ** 2)
