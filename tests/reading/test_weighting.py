import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate, stats

import conjugant as cj
from conjugant.inference.checking.bayes_rule import bayes_rule
from conjugant.inference.checking.pseudo_rows import surrogate
from conjugant.sklearn import BayesianRegressor
from tests.cases import assert_same
from tests.cases.regression import PRECISION, PRIOR, data

RNG = np.random.default_rng(0)
X, y = data(RNG, 24)
P, BY = RNG.gamma(2, 50, 24), np.resize(["b", "a"], 24)
WLS = sm.WLS(y, sm.add_constant(X), P).fit()
LINE, RIDGE = cj.LinearRegression(), cj.LinearRegression(prior=cj.Ridge())
NORMAL = cj.Normal(cj.NormalInverseGamma(mean=0, scale=1))
VECTORS = cj.MultivariateNormal(cj.NormalInverseWishart(mean=0, scale=1))

#: Each model, with its arguments that have an entry for each row.
FITS = {
    "line": (LINE, {"X": X, "y": y}),
    "ridge": (RIDGE, {"X": X, "y": y}),
    "mean": (cj.NormalMean(2, prior_sd=3), {"y": y}),
    "groups": (NORMAL, {"y": y, "by": BY}),
    "t-test": (cj.TTest(), {"y": y, "by": BY}),
    "vectors": (VECTORS, {"Y": X}),
    "known-cov": (cj.MultivariateNormal(VECTORS.prior, cov=[1, 3]), {"Y": X}),
    "series": (cj.AutoRegression(2, prior=cj.GPrior(5)), {"series": y}),
}
every_model = pytest.mark.parametrize(("model", "rows"), FITS.values(), ids=FITS)


def part(rows, span):
    return {name: x[span] for name, x in (rows | {"precisions": P}).items()}


def test_precisions_give_weighted_least_squares():
    post = cj.exact(LINE, X, y, precisions=P)
    np.testing.assert_allclose(np.transpose(post["w"].interval()), WLS.conf_int(), rtol=1e-10)
    np.testing.assert_allclose(post.residuals(X, y), WLS.resid, rtol=1e-9)
    expected = WLS.get_prediction(sm.add_constant(X), weights=P).conf_int(obs=True)
    np.testing.assert_allclose(np.transpose(post.predict(X, precisions=P).interval()), expected)
    assert post.n == 24


def test_precisions_may_name_a_column_which_a_dot_leaves_out():
    frame = pd.DataFrame(X, columns=["x0", "x1"]).assign(y=y, p=P)
    post = cj.exact(cj.LinearRegression("y ~ ."), frame, precisions="p")
    assert_same(post, cj.exact(LINE, X, y, precisions=P))
    assert post.predict(frame, precisions="p").sd()[0] > post.predict(frame, noise=False).sd()[0]


def test_the_evidence_is_the_density_of_rows_with_unequal_variances():
    Z = sm.add_constant(X)
    spread = np.diag(1 / P) + Z @ np.linalg.solve(PRECISION, Z.T)
    post = cj.exact(cj.LinearRegression(prior=PRIOR), X, y, precisions=P)
    expected = stats.multivariate_t.logpdf(y, Z @ PRIOR.mean, 2 / 3 * spread, df=6)
    assert post.log_evidence() == pytest.approx(expected, rel=1e-10)


def test_each_groups_mean_is_that_of_weighted_least_squares():
    post = cj.exact(cj.Normal(), y, by=BY, precisions=P)
    fit = sm.WLS(y[1::2], np.ones(12), P[1::2]).fit()
    np.testing.assert_allclose(post["mu[a]"].interval(), fit.conf_int()[0], rtol=1e-10)
    expected = fit.get_prediction([1], weights=7).conf_int(obs=True)[0]
    np.testing.assert_allclose(np.array(post.predict(precisions=7).interval())[:, 0], expected)


def test_a_series_is_weighted_least_squares_on_its_lags():
    post = cj.exact(cj.AutoRegression(1), y, precisions=P)
    fit = sm.WLS(y[1:], sm.add_constant(y[:-1]), P[1:]).fit()
    expected = fit.get_prediction([1, y[-1]], weights=30).conf_int(obs=True)[0]
    np.testing.assert_allclose(np.ravel(post.forecast(precisions=30).interval()), expected)
    same = cj.exact(cj.AutoRegression(1), y, precisions=P / 30).forecast(3, precisions=1)
    np.testing.assert_allclose(post.forecast(3, precisions=30).summary(), same.summary())


def test_a_t_tests_bayes_factor_is_the_integral_of_a_noncentral_t():
    t = sm.WLS(y, np.ones(24), P).fit().tvalues[0]

    def weighed(effect):
        return stats.nct.pdf(t, 23, effect * 24**0.5) * stats.cauchy.pdf(effect, 0, 0.5**0.5)

    expected = integrate.quad(weighed, -3, 3, epsabs=0)[0] / stats.t.pdf(t, 23)
    assert cj.exact(cj.TTest(), y, precisions=P).bayes_factor() == pytest.approx(expected, 1e-7)


@pytest.mark.parametrize("name", ["ridge", "t-test", "series"])
def test_equal_precisions_change_only_the_unit_of_the_variance(name):
    model, rows = FITS[name]
    plain, precise = cj.exact(model, **rows), cj.exact(model, **rows, precisions=1e4)
    a, b = (post.summary().drop("sigma2") for post in (plain, precise))
    np.testing.assert_allclose(a, b, rtol=1e-6)
    assert cj.compare({"a": plain, "b": precise})["bayes_factor"].min() == pytest.approx(1)


@every_model
def test_batches_with_precisions_give_one_fit_and_survive_saving(model, rows, tmp_path):
    whole = cj.exact(model, **part(rows, slice(None)))
    cj.exact(model, **part(rows, slice(10))).save(tmp_path / "first")
    post = cj.load(tmp_path / "first").update(**part(rows, slice(10, 11)))
    assert_same(post := post.update(**part(rows, slice(11, None))), whole)
    assert post.signature().matches(cj.exact(model, **rows).signature())


@pytest.mark.parametrize("name", ["line", "ridge", "mean", "t-test", "vectors", "known-cov"])
def test_the_score_of_one_row_is_its_predictive_density(name):
    model, rows = FITS[name]
    post, last = cj.exact(model, **part(rows, slice(23))), part(rows, slice(23, None))
    inputs = [last["X"]] if "X" in last else []
    logs = post.predict(*inputs, precisions=P[-1]).log_prob(last.get("y", last.get("Y"))[0])
    assert post.score(**last) == pytest.approx(np.ravel(logs)[0], rel=1e-6)


def test_leaving_a_row_out_equals_refitting_without_it():
    logs = cj.exact(LINE, X, y, precisions=P).loo(X, y, precisions=P)
    others = cj.exact(LINE, X[1:], y[1:], precisions=P[1:])
    assert logs[0] == pytest.approx(others.score(X[:1], y[:1], precisions=P[:1]), rel=1e-10)


def test_leaving_out_one_of_two_copies_under_a_ridge_is_a_score():
    """Without an intercept, a column of ±1 has the same scale whichever rows are kept."""
    model, x = cj.LinearRegression(intercept=False, prior=cj.Ridge()), np.resize([1, -1], 24)
    p = np.append(P[1:].mean(), P[1:])
    logs = cj.exact(model, x, y, precisions=p).loo(x, y, precisions=p)
    others = cj.exact(model, x[1:], y[1:], precisions=p[1:])
    assert logs[0] == pytest.approx(others.score(x[:1], y[:1], precisions=p[:1]), rel=1e-6)


def test_streams_and_dask_take_precisions():
    whole = cj.exact(LINE, X, y, precisions=P)
    batches = [(X[i::2], y[i::2], {"precisions": P[i::2]}) for i in range(2)]
    assert_same(cj.stream(LINE, batches), whole)
    parts = [da.from_array(a, 8) for a in (X, y, P)]
    assert_same(cj.exact(LINE, *parts[:2], precisions=parts[2]), whole)


def test_selection_that_keeps_every_term_predicts_as_their_regression():
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=y, p=P)
    chosen = cj.select_variables("y ~ .", frame, keep=["a", "b"], precisions="p")
    a, b = (fit.predict(frame[:3], precisions="p").summary() for fit in (chosen, chosen.largest))
    np.testing.assert_allclose(a, b, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "groups", "t-test", "vectors"])
def test_the_program_with_precisions_obeys_bayes_rule_on_rows_and_on_pseudo_rows(name):
    model, rows = FITS[name]
    post, rng = cj.exact(model, **rows, precisions=P), np.random.default_rng(0)
    program = model.program(model.read(**rows, precisions=P))
    assert bayes_rule(program, post.family, post.log_marginal(), rng).holds
    assert bayes_rule(surrogate(post, 200, rng).program, post.family, None, rng).holds


@every_model
def test_fractional_weights_are_refused_unless_they_are_declared(model, rows):
    with pytest.raises(cj.DataError, match=r"weights\[0\].*precisions=.*fractional=True"):
        cj.exact(model, **rows, weights=P)
    assert cj.exact(model, **rows, weights=P, fractional=True).n > 1000


@every_model
def test_rows_with_and_without_precisions_are_never_mixed(model, rows):
    post = cj.exact(model, **rows, precisions=P)
    for call in post.update, post.score:
        with pytest.raises(cj.DataError, match="precisions=1"):
            call(**{name: x[:1] for name, x in rows.items()})
    with pytest.raises(cj.DataError, match="pass precisions="):
        post.predict(*([X] if "X" in rows else []))


@pytest.mark.parametrize("bad", [0, -1, np.inf, np.nan])
def test_a_precision_must_be_a_positive_number(bad):
    with pytest.raises(cj.DataError, match=r"precisions\[1\]"):
        cj.exact(cj.Normal(), [1, 2, 3], precisions=[1, bad, 2])


def test_the_regressor_still_counts_fractions_of_rows():
    assert BayesianRegressor().fit(X, y, sample_weight=P).posterior_.n == pytest.approx(P.sum())
