import json

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats
from sklearn import linear_model, preprocessing

import conjugant as cj
from tests.cases.regression import PRIOR, data, prior_predictive

MODEL = cj.LinearRegression()
NIST = "Norris Pontius NoInt1 NoInt2 Filip Longley Wampler1 Wampler2 Wampler3 Wampler4 Wampler5"


def test_default_intervals_are_the_classical_ones(rng):
    X, y = data(rng)
    post, fit = cj.exact(MODEL, X, y), sm.OLS(y, sm.add_constant(X)).fit()
    np.testing.assert_allclose(post.summary(0.9)[["low", "high"]][:3], fit.conf_int(0.1))
    new = rng.normal(size=(4, 2))
    theirs = fit.get_prediction(sm.add_constant(new))
    np.testing.assert_allclose(
        np.transpose(post.predict(new).interval()), theirs.conf_int(obs=True)
    )
    np.testing.assert_allclose(
        np.transpose(post.predict(new, noise=False).interval()), theirs.conf_int()
    )
    assert post.mle()["sigma2"] == pytest.approx(fit.ssr / 30)


def test_four_points_give_a_student_t_with_two_degrees_of_freedom():
    predictive = cj.exact(MODEL, [99, 100, 101, 102], [1, 3, 2, 4]).predict([100.5])
    np.testing.assert_allclose(
        np.ravel(predictive.interval()), stats.t.interval(0.95, 2, 2.5, 1.06066), 1e-5
    )
    assert predictive.sd() == [np.inf]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [3, 40])
def test_the_mle_of_a_deficient_design_has_the_least_norm(rng, rows, intercept):
    X, y = rng.normal(size=(rows, 5)) * [1, 10, 100, 1, 1], rng.normal(size=rows)
    X[:, 3] = X[:, 0] - 2 * X[:, 1]
    post = cj.exact(cj.LinearRegression(intercept=intercept), X, y)
    Z = sm.add_constant(X) if intercept else X
    w = np.linalg.pinv(Z, 1e-12) @ y
    np.testing.assert_allclose(post.mle()["w"], w, atol=1e-10)
    assert post.mle()["sigma2"] == pytest.approx(np.mean((y - Z @ w) ** 2), rel=1e-12, abs=1e-20)
    with pytest.raises(
        cj.ImproperPosteriorError, match="'x0', 'x1', 'x3' are" if rows > 3 else "too few"
    ):
        post.mean()


def test_a_constant_column_is_named_as_collinear_with_the_intercept(rng):
    X = pd.DataFrame({"age": rng.normal(size=9000), "year": 2020.1})
    with pytest.raises(cj.ImproperPosteriorError, match="'intercept', 'year' are collinear"):
        cj.exact(MODEL, X, rng.normal(size=9000)).summary()


def test_no_rows_give_the_prior():
    post = cj.exact(cj.LinearRegression(prior=PRIOR), np.zeros((0, 2)), [])
    np.testing.assert_allclose(post.mean()["w"], PRIOR.mean, atol=1e-14)
    assert post.mean()["sigma2"] == pytest.approx(1)
    assert post.log_evidence() == pytest.approx(0, abs=1e-12)


def test_an_exact_fit_predicts_but_has_no_density():
    post = cj.exact(MODEL, [0, 1, 2, 3], [1, 3, 5, 7])
    np.testing.assert_allclose(post.predict([10]).interval(), 21)
    with pytest.raises(cj.ImproperPosteriorError, match="exactly"):
        post.log_prob(post.mean())


def test_score_is_the_joint_density_of_held_out_rows(rng):
    X, y = data(rng)
    post = cj.exact(cj.LinearRegression(prior=PRIOR), X[:20], y[:20])
    assert post.score(X[20:], y[20:]) == pytest.approx(
        prior_predictive(X, y) - prior_predictive(X[:20], y[:20])
    )


@pytest.mark.parametrize("prior", [None, cj.Ridge(), cj.GPrior()], ids=repr)
def test_the_score_of_one_row_is_its_predictive_density(rng, prior):
    X, y = data(rng)
    post = cj.exact(cj.LinearRegression(prior=prior), X[1:], y[1:])
    assert post.score(X[:1], y[:1]) == pytest.approx(post.predict(X[:1]).log_prob(y[:1])[0])


@pytest.mark.parametrize("options", [{}, {"prior": PRIOR}, {"sigma": 2}], ids=str)
def test_leave_one_out_equals_refitting(rng, options):
    (X, y), model = data(rng), cj.LinearRegression(**options)
    weights = rng.integers(1, 3, size=30)
    refits = [
        cj.exact(model, X, y, weights=weights - (np.arange(30) == i))
        .predict(X[[i]])
        .log_prob(y[i])[0]
        for i in range(30)
    ]
    post = cj.exact(model, X, y, weights=weights)
    np.testing.assert_allclose(post.loo(X, y, weights=weights), refits, rtol=1e-10)
    with pytest.raises(cj.DataError, match="data of this fit"):
        post.loo(X, y[::-1], weights=weights)


def test_a_row_that_alone_fixes_a_weight_cannot_be_left_out():
    rows = [0, 0, 0, 1, 0], [1, 2, 4, 3, 5]
    with pytest.raises(cj.ImproperPosteriorError, match="row 3"):
        cj.exact(MODEL, *rows).loo(*rows)


def test_ridge_is_ridge_regression_on_standardised_columns(rng):
    X, y = rng.normal(size=(8, 12)) * np.logspace(-3, 3, 12), rng.normal(size=8)
    scaled = preprocessing.scale(X)
    post = cj.exact(cj.LinearRegression(prior=cj.Ridge(3)), X, y)
    np.testing.assert_allclose(
        post.predict(X).mean(), linear_model.Ridge(3).fit(scaled, y).predict(scaled)
    )


@pytest.mark.parametrize("prior", [None, cj.Ridge(), cj.GPrior()], ids=repr)
def test_predictions_do_not_depend_on_units(rng, prior):
    (X, y), model = data(rng), cj.LinearRegression(prior=prior)
    other = X * [1e6, 1e-4] + [5e7, 3]
    np.testing.assert_allclose(
        cj.exact(model, other, 1e3 * y).predict(other).interval(),
        1e3 * np.array(cj.exact(model, X, y).predict(X).interval()),
        rtol=1e-7,
    )


@pytest.mark.slow
def test_the_program_sets_the_same_ridge_prior_with_more_columns_than_rows(rng):
    X = rng.normal(size=(6, 8))
    X[:, 2] = 4
    report = cj.check(cj.LinearRegression(prior=cj.Ridge()), X, X[:, 0] + rng.normal(size=6))
    assert report.verdict == "agree", report


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int8,
        np.asfortranarray,
        sparse.csc_matrix,
        sparse.dok_array,
        pd.DataFrame,
        np.ndarray.tolist,
    ],
)
def test_every_container_gives_the_float64_answer(rng, convert):
    X, y = rng.integers(0, 100, size=(3000, 3)).astype(float), rng.normal(size=3000)
    expected = np.linalg.lstsq(sm.add_constant(X), y)[0]
    np.testing.assert_allclose(cj.exact(MODEL, convert(X), y).mean()["w"], expected, rtol=1e-9)


def test_named_columns_may_come_in_any_order(rng):
    X, y = data(rng)
    frame = pd.DataFrame(X, columns=["a", "b"])
    post, shuffled = cj.exact(MODEL, frame, y), frame.assign(note="x")[["note", "b", "a"]]
    np.testing.assert_array_equal(post.predict(shuffled).mean(), post.predict(X).mean())
    merged = post.merge(cj.exact(MODEL, frame[["b", "a"]], y))
    np.testing.assert_allclose(merged.summary(), cj.exact(MODEL, X, y, weights=[2] * 30).summary())
    with pytest.raises(cj.DataError, match="no column 'b'"):
        post.predict(frame[["a"]])


def test_a_large_offset_costs_no_digits():
    x, y = np.array([1.0, 2, 4, 7, 8]), np.array([3.0, 1, 4, 1, 5])
    with mpmath.workdps(50):
        A = mpmath.matrix([[1, v] for v in 1e9 + x])
        w, residual = mpmath.qr_solve(A, mpmath.matrix(1e9 + y))
    mle = cj.exact(MODEL, 1e9 + x, 1e9 + y).mle()
    np.testing.assert_allclose(
        [*mle["w"], mle["sigma2"]], np.float64([*w, residual**2 / 5]), rtol=1e-12
    )


@pytest.mark.parametrize("route", ["one fit", "batches of 5", "many copies"])
@pytest.mark.parametrize("name", NIST.split())
def test_nist_regressions_keep_their_digits_in_any_row_order(
    reference, rng, name, route, monkeypatch
):
    case = json.loads((reference / "nist/certified.json").read_text())["linear"][name]
    frame = pd.read_csv(reference / "nist" / case["file"], dtype=str)
    X, y = frame[case["predictors"]].to_numpy(float), frame["y"].to_numpy(float)
    X = X ** np.arange(1, case["degree"] + 1) if case["degree"] else X
    model, digits = cj.LinearRegression(intercept=case["intercept"]), 5 if name == "Wampler5" else 6
    if route not in ("one fit", "batches of 5"):
        monkeypatch.setattr("conjugant.inference.statistics.scan.SMALL_WORK", 0)
    for order in [np.arange(len(y)), *(rng.permutation(len(y)) for _ in range(10))]:
        if route == "batches of 5":
            post = cj.stream(model, ((X[i], y[i]) for i in np.split(order, range(5, len(y), 5))))
        else:
            rows = np.tile(order, copies := 1 if route == "one fit" else 256)
            weights = np.full(len(rows), 1 / copies)
            post = cj.exact(model, X[rows], y[rows], weights=weights, fractional=True)
        w = post.marginal("w")
        noise = np.sqrt(post.mle()["sigma2"] * len(y) / w.df)
        for ours, key in [
            (w.loc, "coefficients"),
            (w.scale, "coefficient_sd"),
            (noise, "residual_sd"),
        ]:
            certified = np.array(case[key], dtype=float)
            np.testing.assert_allclose(
                ours, certified, 10.0**-digits, 0 if certified.all() else 1e-6
            )


def test_flat_prior_matches_stan_on_posteriordb(reference):
    cases = json.loads((reference / "posteriordb/reference.json").read_text())["posteriors"]
    closed = {name: case for name, case in cases.items() if case["exactly_conjugate"]}
    assert len(closed) == 25
    for name, case in closed.items():
        frame = pd.read_csv(reference / "posteriordb" / case["file"])
        model = cj.LinearRegression(intercept=False, prior=cj.Flat())
        post = cj.exact(model, frame[case["design_columns"]], frame[case["response"]])
        ours, sigma2 = post.summary(), post.marginal("sigma2")
        sigma = stats.invgamma(sigma2.a, scale=sigma2.b)
        mean = np.sqrt(sigma.ppf((np.arange(20_000) + 0.5) / 20_000)).mean()
        ours.loc["w[None]", ["mean", "sd"]] = mean, np.sqrt(sigma2.mean() - mean**2)
        for stan in case["parameters"].values():
            for moment in ("mean", "sd"):
                error = ours.loc[f"w[{stan['column']}]", moment] - stan[moment]
                assert abs(error) < 4 * stan[f"mcse_{moment}"], (name, stan["column"], moment)
