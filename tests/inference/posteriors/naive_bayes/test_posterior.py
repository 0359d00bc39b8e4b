import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, special, stats
from sklearn.naive_bayes import BernoulliNB, CategoricalNB

import conjugant as cj
from conjugant.inference.checking.bayes_rule import bayes_rule
from conjugant.inference.checking.pseudo_rows import surrogate
from conjugant.inference.posteriors.naive_bayes import multinomial
from conjugant.inference.statistics.tables import BLOCK_CELLS
from conjugant.models import naive_bayes
from tests.cases import assert_same

BERNOULLI, MULTINOMIAL = cj.NaiveBayes(), cj.NaiveBayes("multinomial")
CATEGORICAL, GAUSSIAN = cj.NaiveBayes("categorical"), cj.NaiveBayes("gaussian")
KINDS = {
    "note": "bernoulli",
    "title": "multinomial",
    "flag": "bernoulli",
    "a": "multinomial",
    "b": "multinomial",
    "colour": "categorical",
    "size": "gaussian",
}
MIXED = cj.NaiveBayes(KINDS)


def every_kind(rng, rows=30, classes=3, words=6):
    def text():
        return [" ".join(f"w{j}" for j in rng.integers(words, size=3)) for _ in range(rows)]

    X = pd.DataFrame({"note": text(), "title": text(), "size": rng.normal(1e4, 50, rows)})
    X["flag"], X["a"], X["b"] = rng.integers(0, [[2], [4], [9]], (3, rows)).astype(float)
    X["colour"] = rng.choice(["red", "green", "blue"], rows)
    for row, columns in enumerate(["note", "title", "flag", ["a", "b"], "colour", "size"]):
        X.loc[row, columns] = None
    return X, rng.permutation(np.arange(rows) % classes)


def test_a_missing_flag_is_skipped_and_the_rest_of_its_row_counts():
    for form in (np.array, sparse.csr_array):
        theta = cj.exact(BERNOULLI, form([[1, np.nan], [1, 0]]), [0, 0]).marginal("theta")
        assert (theta.a.tolist(), theta.b.tolist()) == ([[3, 1]], [[1, 2]])


def test_a_declared_level_that_never_occurred_has_its_probability():
    post = cj.exact(CATEGORICAL, pd.Categorical(list("aab"), list("abc")), [0, 0, 1])
    assert post.predict_proba(["c"])[0, 0] == pytest.approx(6 / 11)


def test_one_gaussian_row_for_each_class_is_enough():
    post = cj.exact(GAUSSIAN, [1, 3], ["A", "B"])
    np.testing.assert_allclose(post.predict_proba([2]), 0.5)
    assert post.classify([1.5, 2.5]).tolist() == ["A", "B"]
    assert np.isfinite(post.summary()).all(axis=None)


def test_a_zero_count_rules_a_class_out_under_the_mle_but_not_the_posterior():
    post = cj.exact(BERNOULLI, [0, 0, 0, 1], list("aaab"))
    assert post.mle()["theta"].tolist() == [[0], [1]]
    assert post.predict_proba([1])[0, 0] == pytest.approx(4 / 5 / (4 / 5 + 2 * 2 / 3))


def test_the_textbooks_china_example(textbook):
    def fit(kind):
        inputs, matches = textbook[f"china_{kind}"]
        model = cj.NaiveBayes(kind, class_alpha=1e-300)  # the book does not smooth the classes
        post = cj.exact(model, inputs["documents"], inputs["labels"])
        theta = pd.DataFrame(post.mean()["theta"], *post.axes["theta"].values())
        return post, theta, inputs["test"], matches

    def chances(theta, *pairs):
        return {f"P({word}|{c})": theta.loc[c, word.lower()] for word, c in map(str.split, pairs)}

    shared = "Chinese china", "Tokyo china", "Chinese other"
    post, theta, test, matches = fit("bernoulli")
    matches(**chances(theta, *shared, "Beijing china", "Beijing other"))
    assert post.predict_proba(test)[0, 0] == pytest.approx(0.1910667887616527)
    post, theta, test, matches = fit("multinomial")
    plugged = post.mean()["pi"] * theta[test.lower().split()].prod(axis=1)
    matches(**chances(theta, *shared), **{"P(china|test)": plugged["china"] / plugged.sum()})
    assert post.predict_proba(test)[0, 0] == pytest.approx(0.611982881597717)


@pytest.mark.parametrize("model", [BERNOULLI, MULTINOMIAL], ids=repr)
def test_text_messages_are_classified_from_raw_text(reference, model):
    sms = pd.read_csv(reference / "text/sms_spam.csv")
    train, test = sms[:4459], sms[4459:]
    post = cj.exact(model, train["text"], train["label"])
    assert post.mean()["theta"].shape == (2, 7503)
    assert np.mean(post.classify(test["text"]) == test["label"]) >= 0.98


@pytest.mark.parametrize("form", [np.asarray, np.float32, np.bool_, sparse.csr_array])
def test_bernoulli_probabilities_are_scikit_learns_with_a_smoothed_class_prior(rng, form):
    X, y = (rng.random((1500, 400)) < 0.6).astype(int), rng.integers(3, size=1500)
    assert X.sum() > BLOCK_CELLS
    theirs = BernoulliNB(alpha=0.5, class_prior=(np.bincount(y) + 1) / 1503).fit(X, y)
    post = cj.exact(cj.NaiveBayes(alpha=0.5), form(X), y)
    np.testing.assert_allclose(post.predict_proba(form(X)), theirs.predict_proba(X))
    np.testing.assert_allclose(post.predict(form(X)).log_probs, theirs.predict_log_proba(X))


def test_categorical_probabilities_are_scikit_learns(rng):
    X, y = rng.integers(4, size=(90, 3)), np.resize([0, 1, 2], 90)
    ours = cj.exact(CATEGORICAL, X, y).predict_proba(X)
    np.testing.assert_allclose(ours, CategoricalNB().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_matrix])
@pytest.mark.parametrize("most", [2, 12, 5000])
def test_the_multinomial_predictive_is_the_dirichlet_multinomial(rng, form, most):
    X, y = rng.integers(most, size=(40, 5)) * (rng.random((40, 5)) < 0.7), np.resize([0, 1], 40)
    alpha = [1 + X[y == c].sum(axis=0) for c in (0, 1)]
    joint = [stats.dirichlet_multinomial.logpmf(X, a, X.sum(axis=1)) for a in alpha]
    ours = cj.exact(MULTINOMIAL, form(X), y).predict(form(X)).log_probs
    np.testing.assert_allclose(ours.T, special.log_softmax(joint, axis=0), atol=1e-8)


@pytest.mark.parametrize("shared", [0, 1000])
def test_fractional_counts_predict_by_the_ratio_of_evidences(monkeypatch, shared):
    monkeypatch.setattr(multinomial, "MOST_SHARED_CELLS", shared)
    X = np.array([[0.3, 1, 0], [0, 0, 0], [2, 0.3, 7.5], [1, 0, 2]])
    post = cj.exact(cj.NaiveBayes("multinomial", fractional=True), X, [0, 1, 1, 0])
    joint = [[post.score([x], [c]) for c in (0, 1)] for x in X]
    np.testing.assert_allclose(post.predict_proba(X), special.softmax(joint, axis=1))


def test_a_prediction_is_a_ratio_of_evidences_for_every_kind_and_gap(rng):
    X, y = every_kind(rng)
    post = cj.exact(MIXED, X, y)
    joint = [[post.score(X[i : i + 1], [c]) for c in post.classes] for i in range(7)]
    np.testing.assert_allclose(post.predict_proba(X[:7]), special.softmax(joint, axis=1))
    np.testing.assert_allclose(post.predict_proba(X[:1].map(lambda _: None))[0], post.mean()["pi"])


def test_the_default_gaussian_prior_is_free_of_units_and_offsets(rng):
    X, y = rng.integers(20, size=(12, 2)).astype(float), np.resize([0, 1, 2], 12)
    expected = cj.exact(GAUSSIAN, X, y).predict_proba(X)
    for moved in (X * [1e-40, 1e40], X + 1e8):
        ours = cj.exact(GAUSSIAN, moved, y).predict_proba(moved)
        np.testing.assert_allclose(ours, expected, rtol=1e-6)


def test_a_constant_feature_changes_no_prediction_and_a_wild_value_gives_no_nan():
    x, y = np.array([1.0, 2, 3, 5, 9]), list("aaaab")
    post = cj.exact(GAUSSIAN, np.column_stack([x, np.full(5, 0.1), 0 * x, np.nan * x]), y)
    alone = cj.exact(GAUSSIAN, x, y)
    np.testing.assert_allclose(post.predict_proba([[4, 7, 0, 1]]), alone.predict_proba([4]))
    assert alone.predict_proba([1e300]).sum() == pytest.approx(1)


def test_batches_of_one_row_equal_one_fit_as_classes_words_and_levels_appear(rng):
    X, y = every_kind(rng, rows=12)
    whole, batches = cj.exact(MIXED, X, y), [(X[i : i + 1], y[i : i + 1]) for i in range(12)]
    assert_same(cj.stream(MIXED, [(X[:0], y[:0]), *batches]), whole)
    merged = cj.exact(MIXED)
    for batch in reversed(batches):
        merged = cj.exact(MIXED, *batch).merge(merged)
    assert_same(merged, whole)


def test_a_batch_with_no_documents_or_no_words_merges_with_text():
    texts, y = [None, "!", "to be"], ["a", "b", "a"]
    parts = [cj.exact(BERNOULLI, [text], [label]) for text, label in zip(texts, y, strict=True)]
    merged = cj.exact(BERNOULLI, [], []).merge(parts[0]).merge(parts[1]).merge(parts[2])
    np.testing.assert_allclose(merged.mean()["theta"], [[2 / 3, 2 / 3], [1 / 3, 1 / 3]])
    assert parts[1].predict_proba(["to be"]).tolist() == [[1]]


def test_score_is_the_probability_of_the_labels_and_the_known_words():
    texts, y = ["aa aa bb", "bb"], ["x", "y"]
    counted, flagged = cj.exact(MULTINOMIAL, texts, y), cj.exact(BERNOULLI, texts, y)
    assert counted.score(["aa new aa"], ["x"]) == pytest.approx(np.log(1 / 2 * 3 / 5 * 4 / 6))
    assert flagged.score(["aa new aa"], ["x"]) == pytest.approx(np.log(1 / 2 * 2 / 3 * 1 / 3))
    assert "new" in counted.update(["aa new aa"], ["x"]).axes["theta"]["feature"]


def test_the_interval_of_a_class_probability_matches_quadrature():
    post = cj.exact(cj.NaiveBayes(class_alpha=1e9), [1] * 7 + [0] * 9, list("aaaaabbabbbbbbba"))
    low, high = post.proba_interval([1], 0.8, draws=4000)
    first, second = stats.beta(6, 3), stats.beta(3, 8)

    def cdf(p):
        return integrate.quad(lambda t: second.pdf(t) * first.cdf(t * p / (1 - p)), 0, 1)[0]

    np.testing.assert_allclose([cdf(low[0, 0]), cdf(high[0, 0])], [0.1, 0.9], atol=0.02)


def test_intervals_close_on_the_prediction_as_data_grow_for_every_kind(rng):
    X, y = every_kind(rng)
    post = cj.exact(MIXED, X, y, weights=np.full(len(y), 1e9), missing="drop")
    for bound in post.proba_interval(X, draws=20):
        np.testing.assert_allclose(bound, post.predict_proba(X), atol=1e-3)


def test_top_features_prefer_sure_evidence_and_have_the_log_ratios_interval():
    texts = ["often common"] * 40 + ["once common"] + ["often common"] * 3 + ["common"] * 38
    post = cj.exact(cj.NaiveBayes(alpha=0.1), texts, ["a"] * 41 + ["b"] * 41)
    table = post.top_features(3).loc["a"]
    assert list(table.index) == ["often", "common", "once"]
    assert table.loc["once", "log_ratio"] > table.loc["often", "log_ratio"]
    own, rival = stats.beta(40.1, 1.1), stats.beta(3.1, 38.1)
    for bound, share in (("low", 0.025), ("high", 0.975)):
        ratio = np.exp(table.loc["often", bound])
        assert own.expect(lambda t, r=ratio: rival.sf(t / r)) == pytest.approx(share, abs=0.01)


def test_top_features_name_levels_measurements_and_rivals():
    birds = cj.datasets.penguins()
    model = cj.NaiveBayes({"island": "categorical", "flipper": "gaussian", "sex": "categorical"})
    table = cj.exact(model, birds, birds["species"]).top_features(1)
    assert table.loc[("Adelie", "island"), "value"] == "Torgersen"
    gentoo, flipper = table.loc["Gentoo", "flipper"], birds.groupby("species")["flipper"]
    logs = stats.norm(flipper.mean(), flipper.std()).logpdf(flipper.mean()["Gentoo"])
    assert gentoo["rival"] == "Chinstrap"
    assert gentoo["low"] < logs[2] - logs[1] < gentoo["high"]


@pytest.mark.slow
def test_check_samples_a_subset_of_1000_classes_and_a_vocabulary(rng):
    X, y = every_kind(rng, rows=2000, classes=1000, words=40)
    kinds = {name: KINDS[name] for name in ("note", "title", "size")}
    report = cj.check(cj.NaiveBayes(kinds), X, y, max_parameters=45, draws=500, warmup=150)
    assert report.verdict == "agree", report
    assert report.coverage.startswith("6 of 1,000 classes and ")
    assert {"pi[(others)]"} < set(report.summary().index)


def test_stored_cells_and_pseudo_rows_obey_bayes_rule(rng, monkeypatch):
    monkeypatch.setattr(naive_bayes, "MOST_DENSE_CELLS", 0)
    X = sparse.csr_array([[1, np.nan, 0], [0, 1, 0], [0, 0, 0], [1, 1, 1]])
    data = {"X": X, "labels": [0, 1, 1, 0], "weights": [1, 2, 3, 0.5]}
    post, program = cj.exact(BERNOULLI, **data), BERNOULLI.program(BERNOULLI.read(**data))
    assert bayes_rule(program, post.family, post.log_marginal(), rng).holds
    post = cj.exact(CATEGORICAL, rng.integers(20, size=(200, 5)), rng.integers(9, size=200))
    program, target, _ = surrogate(post, 30, rng)
    assert target.size < 45
    assert bayes_rule(program, target.family, None, rng).holds
    whole, part = post.summary(), target.summary()
    kept = [label for label in part.index if "(others)" not in label]
    np.testing.assert_allclose(part.loc[kept], whole.loc[kept])


def test_classify_takes_more_rows_than_the_probabilities_have_room_for(monkeypatch):
    post = cj.exact(BERNOULLI, np.eye(30), np.arange(30))
    monkeypatch.setattr("conjugant.core.limits.MAX_CELLS", 1000)
    rows = np.arange(100) % 30
    X = sparse.csr_array(np.eye(30)[rows])
    np.testing.assert_array_equal(post.classify(X), rows)
    with pytest.raises(cj.DataError, match="3,000 cells"):
        post.predict_proba(X)
