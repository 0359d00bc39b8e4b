import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import conjugant as cj
from conjugant.sklearn import BayesianRegressor, NaiveBayesClassifier

TEXTS = [
    "win cash now",
    "lunch at noon",
    "win a prize",
    "noon is fine",
    "cash prize",
    "at home",
] * 3
LABELS = ["spam", "ham"] * 9


@pytest.mark.parametrize(
    "estimator",
    [BayesianRegressor(), *map(NaiveBayesClassifier, ["gaussian", "bernoulli", "multinomial"])],
    ids=repr,
)
def test_scikit_learns_own_checks_pass(estimator):
    check_estimator(estimator, on_skip=None)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_the_regressor_matches_least_squares_and_standardised_ridge(rng):
    X = rng.normal(size=(30, 3)) * [1, 100, 0.01]
    y = X @ [1, 0.02, 50] + rng.normal(size=30)
    for intercept in (True, False):
        ours = BayesianRegressor(None, fit_intercept=intercept).fit(X, y)
        theirs = LinearRegression(fit_intercept=intercept).fit(X, y)
        np.testing.assert_allclose(ours.coef_, theirs.coef_)
        assert ours.intercept_ == pytest.approx(theirs.intercept_)
    ridge = make_pipeline(StandardScaler(), Ridge(7)).fit(X, y)
    np.testing.assert_allclose(
        BayesianRegressor(cj.Ridge(7)).fit(X, y).predict(X), ridge.predict(X)
    )


def test_return_std_is_the_sd_of_the_student_t_predictive():
    x, y = np.arange(6.0)[:, None], np.array([1, 3, 2, 4, 6, 5])
    squares = np.polyfit(x[:, 0], y, 1, full=True)[1][0]
    mean, sd = BayesianRegressor(None).fit(x, y).predict([[2.5]], return_std=True)
    np.testing.assert_allclose([mean, sd], [[3.5], [np.sqrt(squares / 2 * (1 + 1 / 6))]])


def test_partial_fit_one_row_at_a_time_equals_fit(rng):
    X, y = rng.normal(size=(12, 2)), rng.normal(size=12)
    for estimator, target, method in [
        (BayesianRegressor(), y + X[:, 0], "predict"),
        (NaiveBayesClassifier(), np.digitize(y, [-0.5, 0.5]), "predict_proba"),
    ]:
        whole = clone(estimator).fit(X, target)
        for i in range(12):
            estimator.partial_fit(X[i : i + 1], target[i : i + 1])
        np.testing.assert_allclose(getattr(estimator, method)(X), getattr(whole, method)(X))


def test_declared_classes_stay_and_bind():
    fitted = NaiveBayesClassifier("multinomial").partial_fit(["win"], ["b"], classes=["b", "a"])
    assert fitted.classes_.tolist() == ["a", "b"]
    with pytest.raises(cj.DataError, match="'c'"):
        fitted.partial_fit(["win"], ["c"])
    with pytest.raises(ValueError, match="first call"):
        fitted.partial_fit(["win"], ["a"], classes=["a", "b", "c"])


def test_grid_search_finds_the_degree_of_a_polynomial(rng):
    x = rng.uniform(-2, 2, (60, 1))
    pipeline = make_pipeline(PolynomialFeatures(), BayesianRegressor())
    grid = {
        "polynomialfeatures__degree": [1, 2],
        "bayesianregressor__prior": ["ridge", cj.Ridge(1000)],
    }
    search = GridSearchCV(pipeline, grid, cv=3).fit(x, x[:, 0] ** 2 + rng.normal(0, 0.1, 60))
    assert search.best_params_ == {
        "polynomialfeatures__degree": 2,
        "bayesianregressor__prior": "ridge",
    }


def test_raw_text_equals_a_pipeline_with_a_vectorizer_and_can_be_searched():
    for kind in ("bernoulli", "multinomial"):
        piped = make_pipeline(CountVectorizer(), NaiveBayesClassifier(kind)).fit(TEXTS, LABELS)
        raw = NaiveBayesClassifier(kind).fit(pd.Series(TEXTS), LABELS)
        new = ["cash cash at noon", "unknown"]
        np.testing.assert_allclose(raw.predict_proba(new), piped.predict_proba(new))
    grid = {"features": ["bernoulli", "multinomial"], "alpha": [0.1, 1]}
    assert GridSearchCV(NaiveBayesClassifier(), grid, cv=3).fit(TEXTS, LABELS).best_score_ == 1


def test_binarize_is_bernoulli_nbs_and_keeps_gaps(rng):
    X, y = rng.random((20, 4)), np.resize([0, 1], 20)
    theirs = BernoulliNB(binarize=0.4).fit(X, y).predict_proba(X)
    for form in (np.asarray, sparse.csr_array):
        ours = NaiveBayesClassifier("bernoulli", binarize=0.4).fit(form(X), y)
        np.testing.assert_allclose(ours.predict_proba(form(X)), theirs)
        np.testing.assert_allclose(ours.predict_proba(form(np.full((1, 4), np.nan))), 0.5)


def test_frames_with_gaps_cross_validate_and_keep_their_names():
    birds = cj.datasets.penguins()
    kinds = {"island": "categorical", "bill_length": "gaussian", "bill_depth": "gaussian"}
    assert cross_val_score(NaiveBayesClassifier(kinds), birds, birds["species"], cv=3).min() > 0.9
    fitted = NaiveBayesClassifier().fit(birds[["mass"]], birds["species"])
    assert "mu[Gentoo, mass]" in fitted.posterior_.summary().index
    fitted = NaiveBayesClassifier("categorical").fit(birds[["island", "sex"]], birds["species"])
    assert fitted.predict(birds[["island", "sex"]][:1]).tolist() == ["Adelie"]


def test_the_classifier_takes_the_inputs_that_the_model_takes():
    text = NaiveBayesClassifier("multinomial").fit(["call 123", "hello"], ["x", "y"])
    assert text.predict(["123", "123"]).tolist() == ["x", "x"]
    assert text.predict_proba([None]).tolist() == [[0.5, 0.5]]
    flags = NaiveBayesClassifier("bernoulli").fit([[1, None], [0, 1]], [0, 1])
    assert flags.predict([[1, None]]).tolist() == [0]
    mixed = NaiveBayesClassifier({"a": "gaussian"}).fit({"a": [1, 5, 6]}, [0, 1, 1])
    assert mixed.predict({"a": [1]}).tolist() == [0]
