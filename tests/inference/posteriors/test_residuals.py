import numpy as np
import pytest
import statsmodels.formula.api as smf
from statsmodels.tsa.ar_model import AutoReg

import conjugant as cj

BIRDS = cj.datasets.penguins().set_index(np.arange(344)[::-1] * 2)
FORMULA = "mass ~ flipper + sex"
POST = cj.exact(cj.LinearRegression(FORMULA), BIRDS, missing="drop")


def test_residuals_are_those_of_least_squares_under_the_labels_of_the_kept_rows():
    ours, theirs = POST.residuals(BIRDS, missing="drop"), smf.ols(FORMULA, BIRDS).fit().resid
    assert ours.index.equals(theirs.index)
    np.testing.assert_allclose(ours, theirs, rtol=1e-8)


def test_residuals_under_a_ridge_are_from_the_posterior_mean_of_the_line():
    post, rows = POST.with_prior(cj.Ridge()), BIRDS.dropna()
    np.testing.assert_allclose(post.residuals(rows), rows["mass"] - post.predict(rows).mean())


def test_residuals_of_a_series_carry_their_times():
    series = cj.datasets.sunspots()
    post = cj.exact(cj.AutoRegression(2, trend=True), series)
    residuals = post.residuals(series)
    np.testing.assert_allclose(residuals, AutoReg(series.to_numpy(), 2, "ct").fit().resid, 1e-8)
    assert list(residuals.index) == list(series.index[2:])
    with pytest.raises(cj.DataError, match="from that time on"):
        post.residuals(series[50:])


def test_residuals_need_the_response():
    with pytest.raises(cj.DataError, match="response is not given"):
        POST.residuals(BIRDS.dropna().drop(columns="mass"))


def test_the_plot_draws_each_residual_in_sds_of_its_own_noise():
    rows = BIRDS.dropna().assign(p=lambda frame: frame["flipper"] ** 2)
    post = cj.exact(cj.LinearRegression(FORMULA), rows, precisions="p")
    left = post.plot_residuals(rows, precisions="p").axes[0]
    fit = smf.wls(FORMULA, rows, weights=rows["p"]).fit()
    expected = np.column_stack([fit.fittedvalues, fit.resid_pearson])
    np.testing.assert_allclose(left.collections[0].get_offsets(), expected, rtol=0.002)
    assert left.get_xlabel() == "fitted mass"
