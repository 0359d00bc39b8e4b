import numpy as np
import pytest
from scipy import special, stats

import conjugant as cj
from conjugant.testing.evidence import judge_evidence

POST = cj.exact(cj.Coin(), 30, trials=100)
EXACT = -np.log(101)  # a uniform prior makes every count as likely


def from_the_prior(rng, runs=20, draws=100):
    theta = rng.uniform(size=(runs, draws))
    return special.logsumexp(stats.binom.logpmf(30, 100, theta), axis=1) - np.log(draws)


@pytest.mark.parametrize("runs", [10, 100])
def test_unbiased_estimates_seldom_disagree_though_their_logs_are_low(runs, rng):
    p = [judge_evidence(EXACT, from_the_prior(rng, runs), 0.001).p_value for _ in range(100)]
    assert np.sum(np.less(p, 0.05)) <= stats.binom.isf(0.001, 100, 0.05)


@pytest.mark.parametrize(("sign", "word"), [(1, "high"), (-1, "low")])
def test_the_detectable_error_is_detected(sign, word, rng):
    error = cj.testing.assert_evidence(POST, from_the_prior(rng, 100)).detectable_error
    with pytest.raises(AssertionError, match=f"disagree: .* too {word}"):
        cj.testing.assert_evidence(POST, from_the_prior(rng, 100) + 1.3 * sign * error)


def test_the_harmonic_mean_disagrees(rng):
    logs = stats.binom.logpmf(30, 100, rng.beta(31, 71, (20, 1000)))
    with pytest.raises(AssertionError, match="too high"):
        cj.testing.assert_evidence(POST, np.log(1000) - special.logsumexp(-logs, axis=1))


def test_estimates_that_never_vary_agree_only_if_they_are_exact():
    assert cj.testing.assert_evidence(POST, np.float32([EXACT] * 10))
    with pytest.raises(AssertionError, match="disagree"):
        cj.testing.assert_evidence(POST, [EXACT + 0.001] * 10)


@pytest.mark.parametrize(("runs", "draws", "words"), [(3, 100, "needs 10"), (50, 2, "scatter")])
def test_few_or_noisy_estimates_are_inconclusive(runs, draws, words, rng):
    with pytest.raises(AssertionError, match=f"inconclusive: .*{words}"):
        cj.testing.assert_evidence(POST, from_the_prior(rng, runs, draws))


def test_a_target_has_an_evidence_too(rng):
    (target,) = cj.testing.targets("skewed")
    estimates = np.log(np.exp(-3 * rng.exponential(size=(20, 1000))).mean(axis=1))
    assert cj.testing.assert_evidence(target, estimates).verdict == "agree"


def test_bad_arguments_are_named():
    with pytest.raises(cj.DataError, match=r"estimates\[1\] is -inf"):
        cj.testing.assert_evidence(POST, [0, -np.inf])
    with pytest.raises(cj.DataError, match="one number for a run"):
        cj.testing.assert_evidence(POST, np.zeros((4, 10)))
    with pytest.raises(cj.ImproperPosteriorError):
        cj.testing.assert_evidence(cj.exact(cj.NormalMean(1), [0]), np.zeros(10))
