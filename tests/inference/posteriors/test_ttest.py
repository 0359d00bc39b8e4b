import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import conjugant as cj
from tests.cases.ttest import log_bayes_factor

SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
SCORES = [5.1, 4.9, 6.2, 5.8, 6.6, 6.9, 7.4, 6.1, 7.9, 7.0, 6.8, 8.1]
ARMS = ["a"] * 5 + ["b"] * 7


@pytest.mark.parametrize("unit", [1, 1e-9, -1e12])
def test_bayes_factors_are_those_of_the_bayesfactor_package_in_any_units(unit):
    assert cj.exact(cj.TTest(), SLEEP * unit).bayes_factor() == pytest.approx(17.25888, rel=1e-6)
    both = cj.exact(cj.TTest(), (np.array(SCORES) + 1e6) * unit, by=ARMS)
    assert both.bayes_factor() == pytest.approx(8.0452, rel=1e-5)


@pytest.mark.parametrize(("n", "effect"), [(2, 0.5), (3, 5), (30, 0), (30, 3), (150, 0.15)])
def test_the_bayes_factor_is_an_integral_over_the_noncentral_t(n, effect):
    y = stats.zscore(np.arange(n), ddof=1) + effect
    found = cj.exact(cj.TTest(scale=1), y).log_bayes_factor()
    assert found == pytest.approx(log_bayes_factor(effect * np.sqrt(n), n - 1, n, 1), abs=1e-6)


def test_a_nearly_exact_difference_keeps_its_digits():
    y, n = 1 + 1e-7 * stats.zscore(np.arange(6), ddof=1), 6
    t2, post = n * 1e14, cj.exact(cj.TTest(scale=1), y)

    def joint(log_g):
        g = mpmath.exp(log_g)
        fit = ((1 + t2 / (1 + n * g) / (n - 1)) / (1 + t2 / (n - 1))) ** (-n / 2)
        return fit * mpmath.exp(-1 / (2 * g)) / mpmath.sqrt(2 * mpmath.pi * g * (1 + n * g))

    expected = mpmath.log(mpmath.quad(joint, np.arange(0, 80, 4)))
    assert post.log_bayes_factor() == pytest.approx(float(expected), abs=1e-6)
    # The Cauchy's tail falls as 1/δ², which leaves δ = χ/√S with two degrees of freedom fewer.
    effect = stats.chi(n - 2, scale=1e7 / np.sqrt(n - 1))
    np.testing.assert_allclose(post.marginal("effect").interval(), effect.interval(0.95), rtol=1e-5)


def test_every_site_has_the_moments_of_a_grid_over_the_effect_and_the_variance():
    effect, log_sigma = np.meshgrid(np.linspace(-3, 6, 451), np.linspace(-2, 4, 301))
    sigma = np.exp(log_sigma)
    logs = stats.norm.logpdf(SLEEP[:, None, None], 0.2 + sigma * effect, sigma).sum(axis=0)
    weights = np.exp(logs) * stats.cauchy.pdf(effect, 0, 2**-0.5)
    post = cj.exact(cj.TTest(null=0.2), SLEEP)
    for site, x in {"effect": effect, "sigma2": sigma**2, "mu": 0.2 + sigma * effect}.items():
        mean = np.average(x, weights=weights)
        assert post.mean()[site] == pytest.approx(mean, rel=1e-6)
        assert post.sd()[site] == pytest.approx(
            np.average((x - mean) ** 2, weights=weights) ** 0.5, rel=1e-6
        )
    assert 0 < post.error < 1e-6
    draws = post.predict().sample(20_000, seed=0)
    assert stats.kstest(draws, post.predict().cdf).pvalue > 1e-4


def test_a_trillion_rows_give_the_normal_limit():
    n, effect = 2e12, cj.exact(cj.TTest(), [1, 3], weights=[1e12, 1e12]).marginal("effect")
    assert effect.mean() == pytest.approx(2, rel=1e-9)
    assert effect.sd() == pytest.approx(np.sqrt((1 + 2**2 / 2) / n), rel=1e-5)


@pytest.mark.parametrize("by", [None, np.array(ARMS)])
def test_leaving_a_row_out_equals_a_fit_without_it(by):
    y, model = np.array(SCORES), cj.TTest(null=1)
    post = cj.exact(model, y, by=by)
    for i in 0, 8:
        rest, own = (None, None) if by is None else (np.delete(by, i), by[[i]])
        expected = cj.exact(model, np.delete(y, i), by=rest).score(y[[i]], by=own)
        assert post.loo(y, by=by)[i] == pytest.approx(expected, abs=1e-6)
    with pytest.raises(cj.DataError, match="very rows"):
        post.loo(y + 1, by=by)


def test_pairs_are_a_test_of_their_differences():
    before = pd.Series([*range(10), 3.0])
    after = before + np.append(SLEEP, np.nan)
    post = cj.exact(cj.TTest(), after, paired=before, missing="drop")
    assert post.bayes_factor() == pytest.approx(17.25888, rel=1e-6)
    with pytest.raises(cj.DataError, match="'paired'"):
        cj.exact(cj.TTest(), after, before)


def test_the_effect_is_the_second_group_less_the_first_and_empty_levels_do_not_count():
    post = cj.exact(cj.TTest(), SCORES, by=pd.Categorical(ARMS, ["b", "unused", "a"]))
    assert post.groups == ("b", "a")
    assert post.difference().mean() == pytest.approx(np.diff(post.mean()["mu"])[0])
    assert post.mean()["effect"] == pytest.approx(
        -cj.exact(cj.TTest(), SCORES, by=ARMS).mean()["effect"]
    )
    assert post.score([7.0], by=["a"]) == pytest.approx(post.predict().log_prob(7.0)[1], abs=1e-6)
    with pytest.raises(cj.DataError, match="group other than"):
        post.score([7.0], by=["unused"])


def test_what_is_no_t_test_is_refused():
    with pytest.raises(cj.DataError, match="3 groups"):
        cj.exact(cj.TTest(), [1, 2, 3], by=list("abc"))
    with pytest.raises(cj.ImproperPosteriorError, match="1 of the two groups"):
        cj.exact(cj.TTest(), [1, 2, 3], by=list("aaa")).bayes_factor()
    for y in ([], [1], [0.1, 0.1, 0.1]):
        with pytest.raises(cj.ImproperPosteriorError, match="measurements that vary"):
            cj.exact(cj.TTest(), y).summary()


@pytest.mark.slow
def test_one_sample_agrees_with_nuts_and_a_wrong_effect_does_not():
    report = cj.check(cj.TTest(), SLEEP)
    assert report.verdict == "agree", report
    wrong = report.draws | {"effect": report.draws["effect"] * 1.1}
    assert cj.agreement(report.posterior, wrong).verdict == "disagree"


def test_a_difference_takes_its_groups_as_that_of_any_model_does():
    post = cj.exact(cj.TTest(), SCORES, by=ARMS)
    low, high = post.difference().interval()
    np.testing.assert_allclose(post.difference("b", "a").interval(), [low, high])
    np.testing.assert_allclose(post.difference("a", "b").interval(), [-high, -low])
    for wrong in ("a", "a"), ("a", "c"), ("a",):
        with pytest.raises(cj.DataError, match="the two groups"):
            post.difference(*wrong)
