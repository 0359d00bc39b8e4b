"""scikit-learn estimators over the exact posteriors. They need the ``sklearn`` extra."""

from collections.abc import Hashable, Mapping
from typing import Literal, Self

import numpy as np

from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data, Matrix, Tokenizer
from conjugant.inference.exact import exact
from conjugant.models.naive_bayes import NaiveBayes
from conjugant.models.priors import NormalInverseGamma, Prior
from conjugant.models.regression import LinearRegression
from conjugant.models.scaled_priors import Ridge
from conjugant.reading.arrays import is_sparse, numbers
from conjugant.reading.features import COUNTED, holds_text, is_vocabulary

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import (
        assert_all_finite,
        check_array,
        check_is_fitted,
        check_non_negative,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError(
        "conjugant.sklearn needs scikit-learn 1.6 or later: pip install 'conjugant[sklearn]'."
    ) from error

__all__ = ["BayesianRegressor", "NaiveBayesClassifier"]


def _weights(sample_weight: Data, y: Array, first: bool) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(y), sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != y.shape:
        raise ValueError(f"sample_weight has shape {weights.shape}: it must have shape {y.shape}.")
    if first and not weights.any():
        raise ValueError("sample_weight is zero for every row: give some row a positive weight.")
    return weights


def _named(estimator: BaseEstimator, X: Matrix) -> Data:
    """A checked array with its column names back, so that they reach the posterior."""
    if not hasattr(estimator, "feature_names_in_") or is_sparse(X):
        return X
    return pd.DataFrame(X, columns=estimator.feature_names_in_, copy=False)


class BayesianRegressor(RegressorMixin, BaseEstimator):
    """``cj.LinearRegression`` as a regressor.

    Parameters
    ----------
    prior
        ``"ridge"`` is ``cj.Ridge()``, which takes collinear and constant columns. Anything else is
        passed on, so None is the reference prior, whose mean is least squares.
    fit_intercept, sigma
        The model's ``intercept`` and ``sigma``.

    Attributes
    ----------
    posterior_
        The exact posterior, with its summaries, intervals and plots.

    Examples
    --------
    >>> from conjugant.sklearn import BayesianRegressor
    >>> BayesianRegressor(prior=None).fit([[1], [2], [3], [4]], [1, 3, 2, 4]).coef_.round(2)
    array([0.8])
    """

    def __init__(
        self,
        prior: Prior | Literal["ridge"] | None = "ridge",
        *,
        fit_intercept: bool = True,
        sigma: float | None = None,
    ) -> None:
        self.prior = prior
        self.fit_intercept = fit_intercept
        self.sigma = sigma

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Start from the prior. ``sample_weight`` counts copies of each row."""
        return self._learn(X, y, sample_weight, first=True)

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add rows. Any sequence of batches gives what one ``fit`` of them all gives."""
        return self._learn(X, y, sample_weight, first=not hasattr(self, "posterior_"))

    def _learn(self, X: Data, y: Data, sample_weight: Data, first: bool) -> Self:
        matrix, target = validate_data(self, X, y, accept_sparse="csr", y_numeric=True, reset=first)
        X, y, weights = _named(self, matrix), target, _weights(sample_weight, target, first)
        if first:
            prior = Ridge() if self.prior == "ridge" else self.prior
            model = LinearRegression(intercept=self.fit_intercept, prior=prior, sigma=self.sigma)
            self.posterior_ = exact(model, X, y, weights=weights, fractional=True)
        else:
            self.posterior_ = self.posterior_.update(X, y, weights=weights, fractional=True)
        return self

    def _location(self) -> Array:
        """The centre of the posterior of w, with an intercept even where the model has none."""
        check_is_fitted(self)
        return np.append([0.0] * (not self.posterior_.intercept), self.posterior_.family.location)

    @property
    def coef_(self) -> Array:
        """The posterior means of the slopes."""
        return self._location()[1:]

    @property
    def intercept_(self) -> float:
        """The posterior mean of the intercept."""
        return self._location()[0]

    def predict(self, X: Data, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The predictive mean of each row, and with ``return_std`` its sd, noise included."""
        w = self._location()
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        mean = X @ w[1:] + w[0]
        return (mean, self.posterior_.predict(X).sd()) if return_std else mean

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class NaiveBayesClassifier(ClassifierMixin, BaseEstimator):
    """``cj.NaiveBayes`` as a classifier. It takes raw text, mixed frames and missing features.

    Parameters
    ----------
    features, alpha, class_alpha, tokenizer, prior
        As in the model, except that features are Gaussian by default, which suits any numbers,
        and that multinomial counts may always be fractions, such as tf-idf.
    binarize
        With ``features="bernoulli"``, numbers above this are 1 and the others 0. With None they
        must be 0 or 1 already.

    Attributes
    ----------
    posterior_
        The exact posterior, with ``proba_interval`` and ``top_features``.
    classes_
        The classes, sorted.

    Examples
    --------
    >>> from conjugant.sklearn import NaiveBayesClassifier
    >>> fitted = NaiveBayesClassifier("multinomial").fit(["win cash", "lunch?"], ["spam", "ham"])
    >>> fitted.predict(["cash now"]).tolist()
    ['spam']
    """

    def __init__(
        self,
        features: str | Mapping[Hashable, str] = "gaussian",
        *,
        alpha: float = 1.0,
        class_alpha: float = 1.0,
        tokenizer: Tokenizer | None = None,
        prior: NormalInverseGamma | None = None,
        binarize: float | None = 0.0,
    ) -> None:
        self.features = features
        self.alpha = alpha
        self.class_alpha = class_alpha
        self.tokenizer = tokenizer
        self.prior = prior
        self.binarize = binarize

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Start from the prior. ``sample_weight`` counts copies of each row."""
        return self._learn(X, y, None, sample_weight, first=True)

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows. Unless the first call declares ``classes``, new ones join as they appear."""
        return self._learn(X, y, classes, sample_weight, first=not hasattr(self, "posterior_"))

    def _learn(self, X: Data, y: Data, classes: Data, sample_weight: Data, first: bool) -> Self:
        y = labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        X = self._read(X, first)
        check_classification_targets(labels)
        weights = _weights(sample_weight, labels, first)
        declared = None if classes is None else tuple(unique_labels(classes).tolist())
        if first:
            settings = self.features, self.alpha, self.class_alpha, declared, self.tokenizer
            model = NaiveBayes(*settings, self.prior, fractional=True)
            self.posterior_ = exact(model, X, y, weights=weights)
        elif declared in (None, self.posterior_.classes):
            self.posterior_ = self.posterior_.update(X, y, weights=weights)
        else:
            raise ValueError(
                f"classes is {declared}, but was {self.posterior_.classes}: declare them all in "
                "the first call."
            )
        dtype = object if labels.dtype == "O" else None
        self.classes_ = np.array(self.posterior_.classes, dtype=dtype)
        return self

    def _read(self, X: Data, first: bool = False) -> Data:
        if first:
            text = self.features in COUNTED and (self.tokenizer or holds_text(X))
        else:
            check_is_fitted(self, "posterior_")
            text = any(is_vocabulary(table.names) for table in self.posterior_.stats.tables)
        framed = self.features == "categorical" and hasattr(X, "columns")
        if text or framed or isinstance(self.features, Mapping):  # the model checks these itself
            named = hasattr(X, "columns") or getattr(X, "ndim", 0) == 2
            return validate_data(self, X, skip_check_array=True, reset=first) if named else X
        labels = self.features == "categorical"
        X = validate_data(
            self,
            np.array(X, dtype=object) if labels and isinstance(X, list) else X,
            accept_sparse=not labels and "csr",
            dtype=None if labels else "numeric",
            ensure_all_finite=self.features == "multinomial" or "allow-nan",
            reset=first,
        )
        if self.features == "multinomial":
            check_non_negative(X, type(self).__name__)
        if self.features == "bernoulli" and self.binarize is not None:
            X = _binarized(X, self.binarize)
        return X if labels else _named(self, X)

    def predict(self, X: Data) -> Array:
        """The most probable class of each row."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Data) -> Array:
        """The posterior predictive probability of each class, (rows, classes)."""
        X = self._read(X)
        return self.posterior_.predict_proba(X)

    def predict_log_proba(self, X: Data) -> Array:
        """Their logarithms, which stay finite where the probabilities round to zero."""
        X = self._read(X)
        return self.posterior_._log_probs(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.features in (*COUNTED, "gaussian")
        tags.input_tags.allow_nan = self.features != "multinomial"
        tags.input_tags.positive_only = self.features == "multinomial"
        tags.input_tags.categorical = self.features == "categorical"
        tags.classifier_tags.poor_score = self.features != "gaussian"  # on continuous test data
        return tags


def _binarized(X: Matrix, threshold: float) -> Matrix:
    """1 above the threshold and 0 elsewhere. NaN stays NaN."""
    if is_sparse(X):
        if threshold < 0:
            raise ValueError(f"binarize is {threshold}: for sparse X it must be at least 0.")
        copy = X.copy()
        copy.sum_duplicates()
        copy.data = _binarized(copy.data, threshold)
        return copy
    gaps = np.isnan(X := numbers(X, "X"))
    return np.where(gaps, np.nan, threshold < X) if gaps.any() else threshold < X
