import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from jax.experimental.ode import odeint
from numpyro.contrib.control_flow import scan
from scipy import optimize

import conjugant as cj

BIRDS, HOMES = cj.datasets.penguins().dropna(), cj.datasets.engel()
VOTERS = cj.datasets.election()
PRIOR = cj.NormalInverseGamma(mean=3000, precision=20, shape=3, scale=1e6)
FITS = {
    "coin": (cj.Coin(3, 2), [1, 0, 0, 1, 1]),
    "die": (cj.Die(2), BIRDS["island"]),
    "normal": (cj.Normal(PRIOR), BIRDS["mass"]),
    "multivariate": (
        cj.MultivariateNormal(),
        BIRDS[["bill_length", "mass", "flipper", "bill_depth"]],
    ),
    "regression": (cj.LinearRegression(), HOMES[["income"]], HOMES["food"]),
    "autoregression": (cj.AutoRegression(1), cj.datasets.sunspots()[:236]),
    "naive-bayes": (cj.NaiveBayes(alpha=2), VOTERS[["college"]], VOTERS["vote"]),
    "network": (cj.BayesianNetwork({"party": [], "vote": ["party"]}, alpha=2), VOTERS),
    "ngram": (cj.NGram(2, alpha=2), ["a b a", "b b", "a a b"]),
}


@pytest.mark.parametrize("name", FITS)
@pytest.mark.slow
def test_ascent_on_raw_data_reaches_the_closed_forms(name):
    post = cj.exact(*FITS[name])
    for target, expected in (("map", post.map()), ("mle", post.mle())):
        run = cj.optimize(*FITS[name], target=target)
        assert run.converged, run
        assert run.params.keys() == expected.keys()
        for site, value in expected.items():
            seen = ~np.isnan(value)
            np.testing.assert_allclose(run.params[site][seen], value[seen], rtol=1e-6, atol=1e-8)
            assert len(run.path[site]) == run.steps + 1
        assert np.diff(run.objective).min() > -1e-6 * abs(run.objective[-1])


def test_an_mle_on_the_boundary_is_found():
    run = cj.optimize(cj.Coin(), [1, 1, 1], target="mle")
    assert run.converged
    assert run.params["theta"] == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(("offset", "unit"), [(1e8, 1), (0, 1e-9), (0, 1e9)])
def test_offsets_and_units_need_no_tuning(offset, unit):
    y = offset + unit * np.tile([1.0, 2, 3], 111)
    run = cj.optimize(cj.Normal(PRIOR), y, target="mle")
    assert run.converged, run
    assert run.params["sigma2"] / unit**2 == pytest.approx(2 / 3, rel=1e-5)


def test_a_likelihood_without_a_peak_does_not_converge():
    assert not cj.optimize(cj.Normal(PRIOR), np.full(333, 2.0), target="mle").converged


def test_a_fixed_rate_takes_the_plain_step_and_reports_its_failures():
    def run(rate, **options):
        return cj.optimize(cj.NormalMean(1), [1, 2, 3, 6], learning_rate=rate, **options)

    good = run(0.1)  # each step multiplies the error by 1 − 4η
    assert good.converged
    np.testing.assert_allclose(good.path["mu"], 3 - 3 * 0.6 ** np.arange(good.steps + 1))
    slow = run(1e-4, steps=50, init={"mu": 1})
    assert (slow.status, slow.steps, slow.path["mu"][0]) == ("unfinished", 50, 1)
    for wild in run(0.51), run(100):
        assert wild.diverged
        assert "Lower learning_rate" in wild.reason


def test_a_plain_function_has_no_jacobian_and_its_mle_has_no_prior_factor():
    def counts(y):
        rate = numpyro.sample("rate", dist.Gamma(3.0, 2.0))
        numpyro.factor("rate_prior", -rate)
        numpyro.sample("y", dist.Poisson(rate), obs=y)

    y = np.array([2, 0, 5, 3])
    assert cj.optimize(counts, y).params["rate"] == pytest.approx(12 / 7)
    assert cj.optimize(counts, y=y, target="mle").params["rate"] == pytest.approx(2.5)


def test_a_start_between_two_peaks_is_not_taken_for_one():
    def two_peaks():
        x = numpyro.param("x", 0.0)
        numpyro.factor("height", -((x**2 - 4) ** 2))

    assert jnp.abs(cj.optimize(two_peaks).params["x"]) == pytest.approx(2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "mean"}, "'map' or 'mle'"),
        ({"learning_rate": -1}, "learning_rate is -1"),
        ({"steps": 10**9}, "The path would have"),
        ({"init": {"p": 0.5}}, "the sites are 'theta'"),
        ({"init": {"theta": [0.5, 0.5]}}, r"shape \(2,\)"),
        ({"init": {"theta": 2}}, "not finite at the start"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(cj.DataError, match=message):
        cj.optimize(cj.Coin(), [1, 0], **options)


def test_missing_responses_are_not_taken_for_parameters():
    with pytest.raises(cj.DataError, match="not given"):
        cj.optimize(cj.LinearRegression(), [1, 2, 3])


@pytest.mark.parametrize(
    ("x", "y", "separable"),
    [
        ([-2, -1, 1, 2], [0, 0, 1, 1], True),
        ([-2000, 0, 0, 0, 3000], [0, 0, 1, 1, 1], True),
        ([-2, -1, 1, 2], [0, 1, 0, 1], False),
    ],
)
def test_logistic_regression_has_a_peak_unless_the_classes_are_separable(x, y, separable):
    def logistic(x, y):
        w = numpyro.sample("w", dist.Normal(0.0, 1.0).expand([2]))
        numpyro.sample("y", dist.Bernoulli(logits=w[0] + w[1] * x), obs=y)

    run = cj.optimize(logistic, x, y, target="mle")
    assert (run.diverged, run.converged) == (separable, not separable)
    assert ("without bound" in run.reason) == separable


def test_a_weak_prior_gives_separable_classes_a_peak():
    def logistic():
        w = numpyro.sample("w", dist.Normal(0.0, 10.0))
        numpyro.sample("y", dist.Bernoulli(logits=w * np.array([-100, 100])), obs=np.array([0, 1]))

    run = cj.optimize(logistic)
    w = run.params["w"]
    assert run.converged
    assert 200 / (1 + np.exp(100 * w)) == pytest.approx(w / 100, rel=1e-3)  # the slopes balance


@pytest.mark.slow
def test_latents_inside_a_scan_are_estimated():
    def walk(y):
        def step(last, observed):
            x = numpyro.sample("x", dist.Normal(last, 1.0))
            numpyro.sample("rate", dist.Gamma(3.0, 4.0))
            return x, numpyro.sample("y", dist.Normal(x, 1.0), obs=observed)

        scan(step, 0.0, y)

    y, differences = np.array([1.0, 3.0, 2.0]), np.eye(3) - np.eye(3, k=-1)
    run = cj.optimize(walk, y, init={"x": [5.0, 6.0, 7.0]})
    assert run.path["x"][0].tolist() == [5, 6, 7]
    expected = np.linalg.solve(differences.T @ differences + np.eye(3), y)
    np.testing.assert_allclose(run.params["x"], expected, atol=1e-5)
    np.testing.assert_allclose(run.params["rate"], [2 / 4] * 3, atol=1e-5)


@pytest.mark.slow
def test_the_rate_of_a_differential_equation_is_estimated():
    def decay(t, y):
        k = numpyro.sample("k", dist.Exponential(1.0))
        numpyro.sample("y", dist.Normal(odeint(lambda z, t, k: -k * z, 1.0, t, k), 0.1), obs=y)

    t, y = np.arange(4.0), np.array([1.0, 0.62, 0.35, 0.24])
    run = cj.optimize(decay, t, y, target="mle")
    assert run.converged, run
    expected = optimize.curve_fit(lambda t, k: np.exp(-k * t), t, y)[0][0]
    assert run.params["k"] == pytest.approx(expected, abs=1e-4)


def test_a_function_that_has_no_gradient_in_jax_is_refused():
    def halving():
        x = numpyro.sample("x", dist.Normal(9.0, 1.0))
        numpyro.factor("rest", jax.lax.while_loop(lambda x: x > 1, lambda x: x / 2, x))

    with pytest.raises(cj.DataError, match="cannot differentiate"):
        cj.optimize(halving)
