import numpy as np
import pytest
from scipy import stats

import conjugant as cj


def fit(given):
    model = cj.Coin(given["prior_a"], given["prior_b"])
    return cj.exact(model, given["successes"], trials=given["trials"])


def test_placenta_previa_matches_bayesian_data_analysis(textbook):
    given, matches = textbook["placenta_previa"]
    post = fit(given)
    mean, sd, low, high = post.summary().loc["theta"]
    matches(
        a=post.marginal("theta").a,
        b=post.marginal("theta").b,
        mean=mean,
        sd=sd,
        q025=low,
        q975=high,
    )


def test_happiness_matches_hoff(textbook):
    given, matches = textbook["happiness"]
    matches(a=fit(given).marginal("theta").a, b=fit(given).marginal("theta").b)


def test_moma_matches_bayes_rules(textbook):
    given, matches = textbook["moma"]
    post = fit(given)
    matches(
        a=post.marginal("theta").a,
        b=post.marginal("theta").b,
        prob_below_0_2=post.probability(below=0.2),
    )


@pytest.mark.parametrize(
    ("strength", "heads", "tails", "chance"),
    [(1, 2, 8, 0.25), (10, 2, 8, 0.4), (1, 200, 800, 201 / 1002), (10, 200, 800, 210 / 1020)],
)
def test_data_wash_the_prior_out(strength, heads, tails, chance):
    post = cj.exact(cj.Coin(strength, strength), heads, trials=heads + tails)
    assert post.mean()["theta"] == pytest.approx(chance)
    assert post.predict().mean() == pytest.approx(chance)


def test_the_mle_rules_out_what_it_has_not_seen_and_smoothing_does_not():
    post = cj.exact(cj.Coin(2, 2), [0, 0, 0])
    assert post.mle()["theta"] == 0
    assert post.map()["theta"] == pytest.approx(1 / 5)
    assert post.mean()["theta"] == pytest.approx(2 / 7)  # the total grows by both pseudo-counts


def test_counts_are_sufficient():
    flips, counted = cj.exact(cj.Coin(), [1, 0, 0, 1, 0]), cj.exact(cj.Coin(), 2, trials=5)
    assert flips.summary().equals(counted.summary())
    assert counted.log_evidence() - flips.log_evidence() == pytest.approx(np.log(10))


def test_the_default_prior_is_uniform_and_the_density_is_normalised():
    theta = {"theta": np.array([0.1, 0.5, 0.9])}
    np.testing.assert_allclose(cj.exact(cj.Coin()).log_prob(theta), 0, atol=1e-15)
    density = np.exp(cj.exact(cj.Coin(2, 3)).log_prob(theta))
    np.testing.assert_allclose(density, 12 * theta["theta"] * (1 - theta["theta"]) ** 2)


def test_large_integer_counts_do_not_overflow():
    post = cj.exact(cj.Coin(), np.int32(3_000_000), trials=np.int32(10_000_000))
    assert post.sd()["theta"] == pytest.approx(1.44914e-4, rel=4e-6)


def test_the_density_at_a_boundary_is_finite():
    assert cj.exact(cj.Coin(1, 3)).log_prob({"theta": 0}) == pytest.approx(np.log(3))


def test_eighty_heads_in_a_hundred_speak_against_a_fair_coin():
    post = cj.exact(cj.Coin(), 80, trials=100)
    assert post.bayes_factor(0.5) == pytest.approx(2.34168e7, rel=3e-6)
    assert post.bayes_factor(0.5) == pytest.approx(1 / 101 / stats.binom.pmf(80, 100, 0.5))


def test_the_bayes_factor_is_defined_at_the_boundaries():
    post = cj.exact(cj.Coin(2, 2), 0, trials=3)
    assert post.bayes_factor(0) == pytest.approx(2 / 4 * 3 / 5 * 4 / 6)
    assert post.bayes_factor(1) == np.inf


def test_the_log_bayes_factor_outlives_overflow():
    post = cj.exact(cj.Coin(), 8000, trials=10_000)
    expected = -np.log(10_001) - stats.binom.logpmf(8000, 10_000, 0.5)
    assert post.log_bayes_factor(0.5) == pytest.approx(expected)
    assert post.bayes_factor(0.5) == np.inf


@pytest.mark.parametrize("null", [1.5, np.nan, [0.4, 0.5]])
def test_a_null_value_is_one_probability(null):
    with pytest.raises(cj.DataError, match="null"):
        cj.exact(cj.Coin(), [1, 0]).bayes_factor(null)


def test_the_predictive_is_beta_binomial():
    new = cj.exact(cj.Coin(), 2, trials=10).predict(trials=6)
    np.testing.assert_allclose(new.log_prob(range(7)), stats.betabinom(6, 3, 9).logpmf(range(7)))


def test_the_signature_ignores_groups_and_notices_other_flips():
    pooled = cj.exact(cj.Coin(), [1, 0, 1]).signature()
    assert pooled.matches(cj.exact(cj.Coin(2, 2), [1, 0, 1], by=list("aab")).signature())
    assert not pooled.matches(cj.exact(cj.Coin(), [1, 0, 0]).signature())
