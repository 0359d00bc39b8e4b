"""An integrated posterior is a posterior like any other."""

import pickle

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import polars as pl
import pytest
from numpyro import deterministic, factor, sample
from scipy import special, stats

import conjugant as cj
from tests.inference.integration import gallery
from tests.inference.integration.gallery import GALLERY, X, exponential_regression, x, y


@pytest.fixture(scope="module")
def post():
    return cj.integrate(exponential_regression, x, y)


def conjugate(X, y=None):
    sigma = jnp.sqrt(sample("sigma2", dist.InverseGamma(3.0, 2.0)))
    w = sample("w", dist.Normal(jnp.zeros(3), 2 * sigma))
    deterministic("gap", w[1] - w[2] + 1)
    sample("y", dist.Normal(X @ w, sigma), obs=y)


@pytest.mark.parametrize("over", ["sigma2", None])
def test_a_conjugate_program_gets_its_closed_form(over):
    found, exact = cj.integrate(conjugate, X, y, over=over), cj.exact(conjugate, X, y)
    pd.testing.assert_frame_equal(found.summary()[:4], exact.summary(), rtol=1e-6)
    assert found.log_evidence() == pytest.approx(exact.log_evidence(), abs=1e-8)
    draws = exact.sample(5, seed=0)
    np.testing.assert_allclose(found.log_prob(draws), exact.log_prob(draws), 1e-8)
    np.testing.assert_allclose(
        found.predict(X[:3] + 1).quantile(0.1), exact.predict(X[:3] + 1).quantile(0.1), 1e-6
    )
    assert found["gap"].mean() == pytest.approx(exact.mean()["w"] @ [0, 1, -1] + 1)
    assert found.map()["sigma2"] == pytest.approx(exact.map()["sigma2"], 1e-5)


def test_the_refusal_of_exact_names_the_scalars():
    with pytest.raises(
        cj.NotConjugateError, match=r"conjugate given 'sigma', so call cj\.integrate"
    ):
        cj.exact(exponential_regression, x, y)
    with pytest.raises(cj.NotConjugateError, match=r"but 'alpha', 'beta', so call cj\.integrate"):
        cj.exact(gallery.bioassay, *GALLERY["bioassay"].data)


def test_over_must_name_latents_that_leave_the_rest_conjugate():
    with pytest.raises(cj.DataError, match="over names 'sgima'"):
        cj.integrate(exponential_regression, x, y, over="sgima")
    with pytest.raises(cj.NotConjugateError, match="not conjugate given 'a': at site 'y'"):
        cj.integrate(exponential_regression, x, y, over=["a"])
    with pytest.raises(cj.DataError, match="keyword of both"):
        cj.integrate(lambda over=1: None, over=2)


def test_explain_says_what_became_of_each_site(post):
    assert post.explain().splitlines()[1:4] == [
        "b: its prior is Normal, and it enters y (Normal). Its posterior is Normal given sigma.",
        "sigma: its prior is Exponential, and it is integrated over.",
        "mu: it is deterministic, and affine in the latents, so its summary is exact.",
    ]


def test_a_deterministic_site_is_exact_if_it_is_affine_and_is_otherwise_marked():
    def program(y):
        mu, sigma = sample("mu", dist.Normal(0.0, 5.0)), sample("sigma", dist.HalfNormal(3.0))
        deterministic("minus", 1 - 2 * sigma)
        deterministic("variance", sigma**2)
        sample("y", dist.Normal(mu, sigma), obs=y)

    table = (found := cj.integrate(program, y)).summary()
    mean, sd, low, high, _ = table.loc["sigma"]
    assert list(table["from_draws"]) == [False, False, False, True]
    assert list(table.loc["minus"][:4]) == pytest.approx(
        [1 - 2 * mean, 2 * sd, 1 - 2 * high, 1 - 2 * low]
    )
    assert list(table.loc["variance", ["mean", "high"]]) == pytest.approx(
        [mean**2 + sd**2, high**2], 0.02
    )
    with pytest.raises(cj.NotConjugateError, match="'variance' has no closed form"):
        found.marginal("variance")
    tree = found.to_arviz(10, 2)["posterior"]
    np.testing.assert_allclose(tree["variance"], tree["sigma"] ** 2)


def test_batches_give_the_posterior_of_all_the_rows(post):
    half = cj.integrate(exponential_regression, list(x[:15]), pd.Series(y[:15]))
    both = half.update(pl.Series(x[15:]), y=y[15:])
    pd.testing.assert_frame_equal(both.summary(), post.summary()[:3], rtol=1e-6)
    assert both.n == 40
    assert half.score(x[15:16], y[15:16]) == pytest.approx(
        half.predict(x[15:16]).log_prob(y[15:16])[0], abs=1e-7
    )


def test_predictions_share_one_draw_of_the_latents(post):
    new = post.predict(np.array([30.0, 30.0]))
    draws = new.sample(4000, seed=0)
    assert stats.kstest(draws[:, 0], new.entry(0).cdf).pvalue > 1e-3
    noise = post["sigma"].mean() ** 2 + post["sigma"].sd() ** 2
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(1 - noise / new.sd()[0] ** 2, abs=0.01)


def test_counts_are_predicted_from_their_groups_posteriors():
    found = cj.integrate(gallery.gamma_poisson, gallery.exposure, gallery.events)
    new = found.predict(gallery.exposure)
    np.testing.assert_allclose(new.mean(), found.mean()["theta"] * gallery.exposure)
    with pytest.raises(cj.DataError, match="grow with the data"):
        found.predict(gallery.exposure + 1)


def test_later_calls_are_refused_if_rows_do_not_stand_alone():
    def centring(x, y=None):
        exponential_regression(x - x.mean(), y)

    found = cj.integrate(centring, x[:20], y[:20])
    for later in (lambda: found.update(x[20:], y[20:]), lambda: found.predict(x[20:])):
        with pytest.raises(cj.DataError, match="apart than together"):
            later()


def test_a_factor_is_not_counted_twice():
    def penalised(x, y):
        factor("penalty", -(sample("s", dist.Normal()) ** 4))
        exponential_regression(x, y)

    found = cj.integrate(penalised, x[:20], y[:20])
    with pytest.raises(cj.DataError, match="apart than together"):
        found.update(x[20:], y[20:])
    with pytest.raises(cj.ImproperPosteriorError, match="'penalty'"):
        found.log_evidence()


def test_a_function_that_has_changed_is_refused():
    settings = {"shift": 0.0}
    found = cj.integrate(lambda x, y=None: exponential_regression(x + settings["shift"], y), x, y)
    settings["shift"] = 1.0
    with pytest.raises(cj.DataError, match="has changed"):
        found.predict(x)


def test_a_pickled_posterior_is_the_same(post):
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(post)).summary(), post.summary())


def test_integrated_and_exact_posteriors_can_be_compared(post):
    other = cj.exact(conjugate, X, y)
    table = cj.compare({"line": post, "plane": other})
    assert table.loc["line", "probability"] == pytest.approx(
        special.expit(post.log_evidence() - other.log_evidence())
    )


@pytest.mark.parametrize(
    ("program", "data", "message"),
    [
        (exponential_regression, (x[:3], [1.0, np.nan, 2.0]), r"y\[1\] is nan"),
        (exponential_regression, ([1.0, 2.0, np.nan], y[:3]), r"loc of y\[2\] is nan"),
        (gallery.probit, ([1.0, np.nan], [0, 1]), "gives y no finite density"),
        (gallery.gamma_poisson, ([1.0, 2.0], [3, -1]), r"failures\[1\] is -1"),
        (gallery.beta_binomial, (np.array([4, 5]), [3, 6]), r"k\[1\] is 6"),
        (gallery.varying_intercepts_and_slopes, (gallery.group + 1, x, y), "out of range"),
    ],
)
def test_bad_data_are_refused_with_their_place(program, data, message):
    with pytest.raises(cj.DataError, match=message):
        cj.integrate(program, *data)


def test_a_plate_of_no_rows_is_one_of_our_errors():
    found = cj.integrate(gallery.half_normal_regression, X, y)
    with pytest.raises(cj.DataError, match="plate of the function has size 0"):
        found.predict(X[:0])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["centred_schools", "change_point"])
def test_the_check_of_a_function_integrates_if_it_must_and_says_so(name):
    program, data, over = GALLERY[name]
    report = cj.check(program, *data, draws=1000)
    assert report.verdict == "agree"
    assert f"cj.integrate, over {over[0]!r}" in report.reason
