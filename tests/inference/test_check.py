import subprocess
import sys
from dataclasses import replace

import arviz_stats
import jax
import numpy as np
import pytest
import xarray
from numpyro.infer import MCMC, NUTS, Predictive

import conjugant as cj
from conjugant.inference.checking import transitions
from conjugant.inference.conjugate.gaussian import GaussianLinear
from conjugant.inference.posteriors import regression as inference
from tests.cases.regression import data

MODEL = cj.LinearRegression()


def test_a_tree_has_names_statistics_and_what_loo_needs(rng):
    X, y = data(rng)
    tree = cj.nuts(MODEL, X, y)
    assert tree["posterior"]["w"].sizes == {"chain": 4, "draw": 2500, "coefficient": 3}
    assert {"diverging", "energy", "tree_depth"} <= set(tree["sample_stats"].data_vars)
    assert list(arviz_stats.summary(tree).index) == ["w[intercept]", "w[x0]", "w[x1]", "sigma2"]
    exact = cj.exact(MODEL, X, y).loo(X, y).sum()
    assert arviz_stats.loo(tree).elpd == pytest.approx(exact, abs=0.2)


def test_a_seed_repeats_and_the_global_precision_is_left_alone():
    first, again, other = (cj.check(cj.Coin(), [1, 0], seed=s).draws["theta"] for s in (1, 1, 2))
    assert first.dtype == np.float64
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert jax.numpy.ones(1).dtype == np.float32


def test_new_data_and_hyperparameters_need_no_new_compilation(rng, monkeypatch):
    cj.check(cj.Coin(), [1, 0])
    monkeypatch.setattr(transitions, "build_tree", None)  # which tracing would call
    assert cj.check(cj.Coin(3, 0.5), rng.integers(2, size=90)).verdict == "agree"


def test_large_badly_scaled_data_agree(rng):
    X, y = data(rng, 200_000)
    report = cj.check(MODEL, X * [1e5, 1e-3] + [2e9, 0], 1e7 + y)
    assert report.verdict == "agree", report
    assert "log_likelihood" not in report.tree


def test_a_posterior_with_no_rows_at_hand_is_checked_on_pseudo_rows(rng):
    assert cj.check(cj.exact(MODEL, *data(rng))).verdict == "agree"


def test_wrong_statistics_fail_bayes_rule_though_nuts_on_them_agrees(rng, monkeypatch):
    real = inference.scan

    def without_the_first_row(parts, weights, precisions):
        return real([part[1:] for part in parts], weights[1:], precisions)

    monkeypatch.setattr(inference, "scan", without_the_first_row)
    report = cj.check(MODEL, *data(rng, 100))
    assert report.verdict == "disagree"
    assert "Bayes' rule fails" in report.reason
    assert "In the draws" not in report.reason


@pytest.mark.parametrize(("error", "nuts_sees_it"), [(1e-5, False), (0.2, True)])
def test_a_wrong_closed_form_is_caught_though_it_whitens_the_sampler(
    rng, monkeypatch, error, nuts_sees_it
):
    real = GaussianLinear.update

    def wrong(*args, **kwargs):
        update = real(*args, **kwargs)
        family = replace(update.posterior, root=update.posterior.root * (1 + error))
        return replace(update, posterior=family)

    monkeypatch.setattr(GaussianLinear, "update", wrong)
    report = cj.check(MODEL, *data(rng))
    assert report.verdict == "disagree"
    assert ("too wide" in report.reason) == nuts_sees_it


def test_many_groups_are_checked_on_a_subset_that_agreement_recognises(rng):
    trials = rng.integers(5, 100, size=20_000)
    trials[[123, 456]] = 1, 1000
    options = {"trials": trials, "by": np.arange(20_000)}
    heads = rng.binomial(trials, 0.3)
    report = cj.check(cj.Coin(), heads, max_parameters=3, **options)
    assert report.verdict == "agree", report
    assert "3 of 20,000 groups" in repr(report)
    assert {123, 456} < set(report.tree["posterior"]["group"].values)
    assert (
        cj.agreement(cj.exact(cj.Coin(), heads, **options), report.tree).p_value == report.p_value
    )


def test_a_trees_labels_are_matched_by_name(rng):
    post = cj.exact(MODEL, *data(rng))
    assert cj.agreement(post, post.to_arviz().isel(coefficient=[2, 0, 1])).verdict == "agree"


def test_stock_numpyro_draws_agree_even_when_it_traces_the_data(rng):
    from arviz_base import from_numpyro

    X, y = data(rng)
    mcmc = MCMC(
        NUTS(MODEL), num_warmup=500, num_samples=4000, progress_bar=False, jit_model_args=True
    )
    mcmc.run(jax.random.key(0), X, y)
    cj.testing.assert_agrees(cj.exact(MODEL, X, y), from_numpyro(mcmc))


def test_an_exact_fit_does_not_import_jax():
    script = (
        "import sys, conjugant as cj\n"
        "cj.exact(cj.LinearRegression(), [1, 2, 3, 4], [1, 3, 2, 4]).summary()\n"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_prior_alone_can_be_checked():
    assert cj.check(cj.Coin(2, 3)).verdict == "agree"


def test_a_tree_survives_netcdf(rng, tmp_path):
    X, y = data(rng)
    cj.nuts(MODEL, X, y).to_netcdf(tmp_path / "draws.nc")
    with xarray.open_datatree(tmp_path / "draws.nc") as tree:
        assert cj.agreement(cj.exact(MODEL, X, y), tree).verdict == "agree"


def test_a_slash_in_a_name_is_no_path_in_the_tree():
    post = cj.exact(cj.BayesianNetwork({"yes/no": []}), {"yes/no": [0, 1]})
    assert cj.agreement(post, post.to_arviz()).verdict == "agree"


def test_an_improper_prior_says_that_it_cannot_generate():
    with pytest.raises(cj.ImproperPosteriorError, match="cannot generate"):
        Predictive(cj.NormalMean(1), num_samples=2)(jax.random.key(0), size=3)


def test_making_a_tree_first_leaves_numpyro_whole():
    script = (
        "import conjugant as cj\n"
        "cj.exact(cj.Coin()).to_arviz()\n"
        "import numpyro.infer\n"
        "numpyro.infer.initialization"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("call", ["nuts", "check"])
def test_too_many_draws_are_refused_before_jax_loads(call):
    script = (
        "import sys, pytest, conjugant as cj; "
        f"error = pytest.raises(cj.DataError, cj.{call}, cj.Coin(), [0, 1], draws=10**9); "
        "assert error.match('The draws') and 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
