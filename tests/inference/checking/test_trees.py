import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import conjugant as cj
from conjugant.core.lazy import arviz
from tests.cases import all_cases, over

BIRDS = cj.datasets.penguins().dropna()
PRIOR = cj.NormalInverseGamma(mean=0, precision=1e-3, shape=2, scale=4)
MODEL = cj.LinearRegression("bill_depth ~ bill_length + species", prior=PRIOR)
POST = cj.exact(MODEL, BIRDS)
GROUPS = {"posterior", "observed_data", "posterior_predictive", "log_likelihood", "log_prior"}
ONE_OF_EACH = {type(case.model): case.name for case in all_cases()}


@pytest.fixture(scope="module", params=["exact", pytest.param("NUTS", marks=pytest.mark.slow)])
def tree(request):
    if request.param == "exact":
        return POST.to_arviz(500, data=BIRDS)
    return cj.check(MODEL, BIRDS, draws=500).tree


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_groups_hold_the_models_own_densities_and_draws(tree):
    assert set(tree.children) >= GROUPS | {"prior"}
    w, sigma2 = (tree["posterior"][site].values for site in ("w", "sigma2"))
    y, sigma = BIRDS["bill_depth"].to_numpy(), np.sqrt(sigma2)[..., None]
    species = pd.get_dummies(BIRDS["species"], drop_first=True)
    mean = w @ np.column_stack([np.ones(len(y)), BIRDS["bill_length"], species]).T
    np.testing.assert_array_equal(tree["observed_data"]["y"], y)
    np.testing.assert_allclose(tree["log_likelihood"]["y"], stats.norm.logpdf(y, mean, sigma))
    logs = tree["log_prior"]
    np.testing.assert_allclose(logs["sigma2"], stats.invgamma.logpdf(sigma2, 2, scale=4))
    np.testing.assert_allclose(logs["w"], stats.norm.logpdf(w, 0, sigma * 1e3**0.5).sum(axis=-1))
    noise = (tree["posterior_predictive"]["y"].values - mean) / sigma
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.001
    before = tree["prior"]["sigma2"].values.ravel()
    assert stats.kstest(before, stats.invgamma(2, scale=4).cdf).pvalue > 0.001


def test_loo_matches_the_exact_one(tree):
    assert arviz("stats").loo(tree).elpd == pytest.approx(POST.loo(BIRDS).sum(), abs=0.3)


def test_compare_prefers_the_model_with_the_species(tree):
    simpler = cj.exact(cj.LinearRegression("bill_depth ~ bill_length", prior=PRIOR), BIRDS)
    table = arviz("stats").compare({"without": simpler.to_arviz(500, data=BIRDS), "with": tree})
    assert list(table.index) == ["with", "without"]


def test_psense_summary_finds_that_the_data_outweigh_a_vague_prior(tree):
    table = arviz("stats").psense_summary(tree)
    assert list(table.index) == list(POST.summary().index)
    assert (table["prior"] < table["likelihood"]).all()


@pytest.mark.parametrize(
    ("plot", "panels"), [("plot_ppc_dist", 1), ("plot_loo_pit", 1), ("plot_prior_posterior", 5)]
)
def test_arviz_plots_draw_the_tree(tree, plot, panels):
    figure = getattr(arviz("plots"), plot)(tree, backend="matplotlib").viz["figure"].item()
    assert sum(axes.has_data() for axes in figure.axes) == panels


def test_plot_prior_posterior_takes_groups_though_it_has_an_axis_of_that_name():
    post = cj.exact(cj.Coin(), [1, 0], by=["b", "a"])
    tree = post.to_arviz(500, data=[1, 0], by=["b", "a"])
    drawn = arviz("plots").plot_prior_posterior(tree, backend="matplotlib")
    assert sum(axes.has_data() for axes in drawn.viz["figure"].item().axes) == 2
    assert float(tree["posterior"]["theta"].sel(group_="b").mean()) == pytest.approx(
        2 / 3, abs=0.03
    )
    assert cj.agreement(post, tree).verdict == "agree"


def test_a_flat_prior_has_no_sensitivity_and_a_weight_is_so_many_observations():
    post = cj.exact(cj.Coin(), [1, 0], weights=[3, 9])
    tree = post.to_arviz(500, data=[1, 0], weights=[3, 9])
    assert tree["observed_data"]["flips"].values.tolist() == [1] * 3 + [0] * 9
    assert arviz("stats").psense_summary(tree).loc["theta", "prior"] == 0


@pytest.mark.parametrize(
    "options",
    [
        {"data": [1.0, 2, 4, 8]},
        {"data": [1.0, 2, 4, 8], "by": list("bbaa")},
        {"data": [1.0, 2, 4, 9], "by": list("aabb")},
        {"data": [1.0], "by": ["a"]},
    ],
)
def test_other_data_than_the_fits_are_refused(options):
    post = cj.exact(cj.Normal(), [1.0, 2, 4, 8], by=list("aabb"))
    with pytest.raises(cj.DataError, match="not those of the fit"):
        post.to_arviz(10, **options)


@pytest.mark.parametrize(
    ("weights", "reason"), [([1e6, 1e6], "2,000,000 observations"), ([0.5, 2], "fractional")]
)
def test_what_cannot_be_kept_is_left_out_with_a_warning(weights, reason):
    post = cj.exact(cj.Coin(2, 2), [1, 0], weights=weights)
    with pytest.warns(UserWarning, match=reason):
        tree = post.to_arviz(500, data=[1, 0], weights=weights)
    assert set(tree.children) == {"posterior", "prior", "log_prior"}
    assert reason in tree.attrs["left_out"]


@pytest.mark.slow
def test_a_missing_feature_is_missing_from_the_data_and_their_replicates():
    data = np.array([[1, 0], [np.nan, 1], [0, 1]]), ["a", "b", "a"]
    tree = cj.exact(cj.NaiveBayes(), *data).to_arviz(5, data=data)
    np.testing.assert_array_equal(tree["observed_data"]["X"], data[0])
    assert (np.isnan(tree["posterior_predictive"]["X"].values) == np.isnan(data[0])).all()


@pytest.mark.slow
def test_a_users_program_keeps_its_names_and_loses_its_masked_entries():
    def heights(y, seen):
        mu = numpyro.sample("mu", dist.Normal(0, 5))
        with numpyro.plate("person", 3), numpyro.handlers.mask(mask=seen):
            numpyro.sample("height", dist.Normal(mu, 2), obs=y)

    data = np.array([1.0, 0.0, 3.0]), np.array([True, False, True])
    tree = cj.exact(heights, *data).to_arviz(50, data=data)
    assert set(tree.children) == GROUPS | {"prior"}
    expected = stats.norm.logpdf([1, 3], tree["posterior"]["mu"].values[..., None], 2)
    np.testing.assert_allclose(tree["log_likelihood"]["height"], expected)
    assert tree["posterior_predictive"]["height"].shape == (4, 50, 2)


@pytest.mark.slow
@over(lambda case: case.name in ONE_OF_EACH.values())
def test_the_log_prior_and_the_log_likelihood_obey_bayes_rule(case):
    data, post = case.fit()
    tree = case.call(lambda *data, **options: post.to_arviz(5, data=data, **options), data)
    assert set(tree.children) - {"prior"} == GROUPS
    (likelihood,) = tree["log_likelihood"].data_vars.values()
    joint = likelihood.sum("observation") + sum(tree["log_prior"].data_vars.values())
    posterior = post.log_prob({site: x.values for site, x in tree["posterior"].data_vars.items()})
    np.testing.assert_allclose(joint - posterior, post.log_marginal(), atol=1e-4)
    for site, x in tree["observed_data"].data_vars.items():
        assert tree["posterior_predictive"][site].shape[2:] == x.shape
