import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import conjugant as cj

TERMS = ["a", "b", "g", "c", "a:g"]
FORMULA = "y ~ " + " + ".join(TERMS)
CASES = [
    (cj.GPrior(), {}),
    (cj.GPrior(scale=0.3), {"model_prior": "uniform", "keep": ["b"]}),
    (cj.GPrior(25), {"weights": np.resize([1, 2, 0, 3], 40)}),
]


def unrelated(rng, n, p):
    return pd.DataFrame(rng.normal(size=(n, p + 1)), columns=[*(f"x{j}" for j in range(p)), "y"])


def probabilities(chosen):
    return chosen.top(chosen.subsets).set_index("terms")["probability"].to_dict()


def test_uscrime_matches_bas(reference):
    bas = json.loads((reference / "selection/bas.json").read_text())
    raw = pd.read_csv(reference / "selection/UScrime.csv")
    crime = np.log(raw.drop(columns="So")).assign(So=raw["So"])[raw.columns]
    chosen = cj.select_variables("y ~ .", crime, cj.GPrior(47), "uniform")
    terms, means = list(crime.columns[:-1]), chosen.summary()["mean"].to_numpy()
    np.testing.assert_allclose(chosen.inclusion, [bas["inclusion"][t] for t in terms], atol=1e-9)
    np.testing.assert_allclose(means[1:], [bas["mean"][t] for t in terms], atol=1e-9)
    at_centre = means[0] + means[1:] @ crime[terms].mean()  # BAS centres the columns
    assert at_centre == pytest.approx(bas["mean"]["Intercept"], abs=1e-9)
    for ours, theirs in zip(chosen.top(5).itertuples(), bas["top"], strict=True):
        assert ["Intercept", *ours.terms] == theirs["terms"]
        assert ours.probability == pytest.approx(theirs["probability"], abs=1e-9)
        assert ours.log_bayes_factor == pytest.approx(theirs["log_bayes_factor_against_null"])


@pytest.mark.parametrize(("prior", "options"), CASES)
def test_probabilities_are_those_of_separate_fits(frame, separate_fits, prior, options):
    chosen = cj.select_variables(FORMULA, frame, prior, **options)
    each = separate_fits(TERMS, frame, prior, **options)
    assert probabilities(chosen) == pytest.approx(each.shares, rel=1e-7)
    inclusion = {t: sum(p for subset, p in each.shares.items() if t in subset) for t in TERMS}
    assert chosen.inclusion.to_dict() == pytest.approx(inclusion, abs=1e-8)


@pytest.mark.parametrize(("prior", "options"), CASES)
def test_weights_are_the_average_of_separate_fits(frame, separate_fits, prior, options):
    table = cj.select_variables(FORMULA, frame, prior, **options).summary(0.9)
    table.index = [label[2:-1] for label in table.index]
    each = separate_fits(TERMS, frame, prior, **options)

    def average(function, if_absent=0):
        """Of function(the marginal of w, its names), over the fits."""

        def of(post):
            values = function(post.marginal("w"), post.coefficients)
            return pd.Series(values, post.coefficients).reindex(table.index).fillna(if_absent)

        return each.average(of)

    mean, second = average(lambda w, _: w.mean()), average(lambda w, _: w.mean() ** 2 + w.sd() ** 2)
    np.testing.assert_allclose(table["mean"], mean, rtol=1e-6)
    np.testing.assert_allclose(table["sd"], np.sqrt(second - mean**2), rtol=1e-6)
    for end, q in (table["low"], 0.05), (table["high"], 0.95):

        def cdf(w, names, end=end):
            return w.cdf(end[names].to_numpy())

        assert np.all(average(cdf, 1.0 * (end > 0)) < q + 1e-6)
        assert np.all(average(cdf, 1.0 * (end >= 0)) > q - 1e-6)


@pytest.mark.parametrize(
    ("case", "noise"), [(CASES[0], True), (CASES[1], False), (CASES[2], False)]
)
def test_predictions_are_the_average_of_separate_fits(frame, separate_fits, case, noise):
    (prior, options), new = case, frame.iloc[:4].assign(c=0.03)
    ours = cj.select_variables(FORMULA, frame, prior, **options).predict(new, noise=noise)
    low = ours.interval()[0]

    def figures(post):
        d = post.predict(new, noise=noise)
        return np.array(
            [d.mean(), d.mean() ** 2 + d.sd() ** 2, d.cdf(low), np.exp(d.log_prob(low))]
        )

    mean, second, below, density = separate_fits(TERMS, frame, prior, **options).average(figures)
    np.testing.assert_allclose(ours.mean(), mean, rtol=1e-7)
    np.testing.assert_allclose(ours.sd(), np.sqrt(second - mean**2), rtol=1e-6)
    np.testing.assert_allclose(below, 0.025, atol=1e-6)
    np.testing.assert_allclose(ours.log_prob(low), np.log(density), atol=1e-5)


def test_a_formula_without_an_intercept_matches_separate_fits(frame, separate_fits):
    chosen = cj.select_variables("y ~ 0 + a + b + c", frame, 9, keep="a")
    each = separate_fits(["a", "b", "c"], frame, cj.GPrior(9), keep=["a"], start="0")
    assert probabilities(chosen) == pytest.approx(each.shares, rel=1e-9)
    second = each.average(lambda post: (d := post.predict(frame)).mean() ** 2 + d.sd() ** 2)
    ours = chosen.predict(frame)
    np.testing.assert_allclose(ours.mean() ** 2 + ours.sd() ** 2, second)
    assert list(chosen.summary().index) == ["w[a]", "w[b]", "w[c]"]


def test_small_batches_give_the_same_answer(frame, monkeypatch):
    formula = "y ~ (a + b + g)**2 + c + d + I(c + d)"
    whole = cj.select_variables(formula, frame)
    expected, best = whole.summary(), probabilities(whole)
    monkeypatch.setattr("conjugant.inference.selection.sweep.BATCH_CELLS", 20)
    monkeypatch.setattr("conjugant.inference.selection.sweep.MANY", 1)
    monkeypatch.setattr("conjugant.inference.selection.weighing.MOST", 5)
    parts = cj.select_variables(formula, frame)
    assert probabilities(parts) == pytest.approx(best, rel=1e-8)
    assert list(parts.top(5)["terms"]) == list(whole.top(5)["terms"])
    columns = ["mean", "sd", "inclusion"]
    np.testing.assert_allclose(parts.summary()[columns], expected[columns], rtol=1e-8)


def test_thinned_intervals_are_within_their_stated_error(rng, monkeypatch):
    data = unrelated(rng, 30, 12)
    whole = cj.select_variables("y ~ .", data, 3, "uniform")
    line = whole.predict(data.iloc[:5], noise=False)
    assert whole.error < 1e-7
    monkeypatch.setattr("conjugant.inference.selection.components.MOST", 512)
    thinned = cj.select_variables("y ~ .", data, 3, "uniform")
    rough = thinned.predict(data.iloc[:5], noise=False)
    assert 1e-3 < thinned.error < 0.03
    assert np.abs(line.cdf(rough.quantile(0.3)) - 0.3).max() < 3 * thinned.error
    np.testing.assert_array_equal(rough.sd(), line.sd())
    assert rough.entry(3).mean() == pytest.approx(line.mean()[3], rel=1e-12)


def test_draws_share_one_line_and_have_the_exact_moments(frame):
    chosen = cj.select_variables(FORMULA, frame)
    new = frame.iloc[[0, 0, 7]]
    line, response = chosen.predict(new, noise=False), chosen.predict(new)
    np.testing.assert_allclose(*line.sample(10, seed=0).T[:2])
    for each in line, response:
        draws = each.sample(100_000, seed=0)
        assert np.all(np.abs(draws.mean(axis=0) - each.mean()) < 0.015 * each.sd())
        np.testing.assert_allclose(draws.std(axis=0), each.sd(), rtol=0.015)
    assert list(response.labels) == [0, 0, 7]


def test_an_interaction_enters_only_with_the_terms_inside_it(frame):
    chosen = cj.select_variables("y ~ a * b * g", frame)
    assert chosen.subsets == 19  # the hierarchical models of three factors
    assert max(probabilities(chosen), key=len) == tuple(chosen.inclusion.index)
    kept = cj.select_variables("y ~ a * b * g", frame, keep="g:a")
    assert list(kept.inclusion[["a", "g", "a:g"]]) == [1, 1, 1]
    assert kept.subsets == 6


def test_the_most_terms_allowed_match_their_own_fits(rng):
    data = unrelated(rng, 200, 5).eval("y = y + x1 * x2 * x3 * x4")
    chosen = cj.select_variables("y ~ (x0 + x1 + x2 + x3 + x4)**4", data)
    assert len(chosen.inclusion) == 30
    assert chosen.subsets == 7581 - 2  # Dedekind's number, less the empty and the full family
    assert chosen.inclusion["x1:x2:x3:x4"] == pytest.approx(1)

    def log_evidence(*terms):
        model = cj.LinearRegression(f"y ~ {' + '.join(['1', *terms])}", prior=cj.GPrior())
        return cj.exact(model, data).log_evidence()

    for row in chosen.top(chosen.subsets).iloc[[0, 3000, -1]].itertuples():
        expected = log_evidence(*row.terms) - log_evidence()
        assert row.log_bayes_factor == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("offset", [0, 1e7])
def test_a_collinear_subset_has_probability_0(frame, offset):
    data = frame.assign(e=frame["a"] + frame["d"] + offset, one=0.1)
    chosen = cj.select_variables("y ~ e + a + d + one", data, model_prior="uniform")
    shares = probabilities(chosen)
    assert len(shares) == 7
    assert shares["e", "a"] == pytest.approx(shares["a", "d"], rel=1e-6)
    assert chosen.inclusion["one"] == 0
    assert not chosen.summary().loc["w[one]"].any()
    assert np.isfinite(chosen.predict(data.iloc[:2]).interval()).all()


def test_subsets_with_more_columns_than_rows_are_left_out(rng):
    chosen = cj.select_variables("y ~ .", unrelated(rng, 6, 8))
    top = chosen.top(1000)
    assert len(top) == 1 + 8 + 28 + 56 + 70 + 56
    np.testing.assert_allclose(top["log_bayes_factor"][top["terms"].map(len) == 5], 0, atol=1e-8)


@pytest.mark.parametrize("sigma", [1e-9, 0])
def test_a_fit_that_is_all_but_perfect_finds_its_terms(frame, sigma):
    data = frame.assign(y=1 + 2 * frame["a"] - frame["d"] + sigma * frame["y"])
    data["y"] -= sigma * cj.exact(cj.LinearRegression(FORMULA), frame).predict(frame).mean()
    chosen = cj.select_variables("y ~ a + b + c + d", data)
    assert chosen.top(1)["probability"].item() == pytest.approx(1)
    table = chosen.summary()
    np.testing.assert_allclose(table["mean"], [1, 2, 0, 0, -1], atol=1e-8)
    if sigma:
        best = cj.exact(cj.LinearRegression("y ~ a + d", prior=cj.GPrior()), data)
        np.testing.assert_allclose(table["sd"].iloc[[0, 1, 4]], best.sd()["w"], rtol=1e-4)


def test_units_do_not_matter(frame):
    chosen = cj.select_variables(FORMULA, frame)
    other = frame.assign(y=1e-90 * frame["y"], b=1e60 * frame["b"], c=frame["c"] + 100)
    rescaled = cj.select_variables(FORMULA, other)
    np.testing.assert_allclose(rescaled.inclusion, chosen.inclusion, rtol=1e-8)
    expected = chosen.summary().loc["w[b]"] * ([1e-150] * 4 + [1])
    np.testing.assert_allclose(rescaled.summary().loc["w[b]"], expected, rtol=1e-6)


def test_statistics_alone_give_the_same_answer(frame):
    expected = cj.select_variables(FORMULA, frame).summary()
    streamed = cj.stream(cj.LinearRegression(FORMULA), [frame.iloc[:20], frame.iloc[20:]])
    polars = cj.select_variables(FORMULA, pl.DataFrame(frame.to_dict("list")))
    for chosen in cj.select_variables(streamed), pickle.loads(pickle.dumps(polars)):
        pd.testing.assert_frame_equal(chosen.summary(), expected)
    columns = cj.exact(cj.LinearRegression(), frame[["a", "b"]], frame["y"])
    by_formula = cj.select_variables("y ~ a + b", frame)
    pd.testing.assert_series_equal(cj.select_variables(columns).inclusion, by_formula.inclusion)


@pytest.mark.parametrize(("formula", "keep"), [("y ~ 1", ()), ("y ~ a + g", ["a", "g"])])
def test_with_nothing_to_choose_it_is_the_one_fit(frame, formula, keep):
    chosen = cj.select_variables(formula, frame, keep=keep)
    expected = cj.exact(cj.LinearRegression(formula, prior=cj.GPrior()), frame).summary()
    table = chosen.summary().drop(columns="inclusion")
    np.testing.assert_allclose(table, expected.loc[table.index], rtol=1e-6)


def test_memory_does_not_grow_with_the_subsets(rng):
    peaks = []
    for p in 18, 21:
        data = unrelated(rng, 100, p)
        tracemalloc.start()
        assert cj.select_variables("y ~ .", data, 100).subsets == 2**p
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_too_many_terms_are_refused_before_any_row_is_read(rng):
    data = unrelated(rng, 50, 31)
    with pytest.raises(cj.DataError, match="31 terms"):
        cj.select_variables("y ~ .", data.assign(y=np.nan))
    with pytest.raises(cj.DataError, match="31 terms"):
        cj.select_variables(cj.exact(cj.LinearRegression("y ~ ."), data))
    assert cj.select_variables("y ~ .", data, keep=data.columns[:29]).subsets == 4


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"keep": ["z"]}, "'z', which is not a term"),
        (FORMULA, {"model_prior": "flat"}, "'beta-binomial' or 'uniform'"),
        (FORMULA, {"prior": cj.Ridge()}, "GPrior"),
        (FORMULA, {"prior": -1}, "g is -1"),
        ("y ~ a:g + a:C(b > -100)", {}, "Add a, or pass keep"),
        ("y ~ 0 + g + a", {}, "Add an intercept"),
        ("y ~ C(g, levels=['p', 'q', 'r', 's'])", {}, "levels that have no rows"),
        ("y ~ a + I(2 * a)", {"keep": ["a", "I(2 * a)"]}, "collinear"),
        ("I(0 * y + 0.1) ~ a", {}, "constant"),
        ("y ~ a", {"weights": np.arange(40) < 3}, "3 observations are too few"),
        (cj.LinearRegression(FORMULA), {}, "must be a string"),
    ],
)
def test_bad_input_is_refused_with_its_cause(frame, formula, options, message):
    with pytest.raises((cj.DataError, cj.ImproperPosteriorError), match=message):
        cj.select_variables(formula, frame, **options)


def test_a_posterior_is_refused_with_more_data_or_a_known_noise(frame):
    with pytest.raises(cj.DataError, match="holds its own data"):
        cj.select_variables(cj.exact(cj.LinearRegression(FORMULA), frame), frame)
    with pytest.raises(cj.DataError, match="without sigma="):
        cj.select_variables(cj.exact(cj.LinearRegression(FORMULA, sigma=1), frame))
    with pytest.raises(cj.DataError, match="must be a frame"):
        cj.select_variables(FORMULA)


def test_names_stay_text_in_the_plot_and_the_notebook(frame):
    name = r"<b>$\x$"
    chosen = cj.select_variables("y ~ .", frame.rename(columns={"a": name}))
    figure = chosen.plot(top=4)
    assert figure.png()
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert widths == sorted(chosen.inclusion, reverse=True)
    assert len(figure.axes[1].get_xticks()) == 4
    assert "<b>" not in chosen._repr_html_()
    assert repr(chosen).startswith("<32 subsets of 5 terms given 40 observations")
