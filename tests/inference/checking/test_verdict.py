"""A small version of ``benchmarks/calibration``, and draws from other samplers."""

import numpy as np
import pytest
from scipy import stats

import conjugant as cj
from benchmarks.calibration import right, wrong
from benchmarks.calibration.__main__ import nuts_runs
from benchmarks.calibration.right import STANDARD as MEAN
from benchmarks.calibration.right import autocorrelated
from conjugant.inference.checking.mixing import mixing
from tests.cases import coin, regression


def verdicts(plant, runs):
    return {cj.agreement(*plant(seed)).verdict for seed in range(runs)}


@pytest.mark.slow
def test_correct_nuts_runs_agree():
    runs = nuts_runs(10, [coin.CASES[0], regression.CASES[0]])
    assert {report.verdict for _, report in runs} == {"agree"}


@pytest.mark.parametrize("kind", right.SPECIAL)
def test_right_draws_of_a_hard_kind_agree(kind, rng):
    assert cj.agreement(*right.SPECIAL[kind](rng)).verdict == "agree"


@pytest.mark.parametrize("kind", right.OF_ANY_POSTERIOR)
def test_right_draws_of_a_regression_agree(kind, rng):
    post = regression.CASES[0].fit()[1]
    assert cj.agreement(*right.OF_ANY_POSTERIOR[kind](post, rng)).verdict == "agree"


@pytest.mark.parametrize("fault", wrong.FAULTS)
def test_a_planted_fault_is_caught(fault):
    assert verdicts(wrong.FAULTS[fault], 2) == {"disagree"}


@pytest.mark.parametrize("fault", wrong.BAD_CHAINS)
def test_bad_chains_are_inconclusive(fault):
    assert verdicts(wrong.BAD_CHAINS[fault], 2) == {"inconclusive"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("four identical chains", "check the seeds"),
        ("(draw, walker) order", "Are the axes swapped?"),
        ("clipped at ±2.5 sd", "look for clipping"),
        ("cut off at ±2.9 sd", "the range of mu is too short"),
        ("one draw at 8 sd", "a value of mu lies too far out"),
        ("a funnel ignored, 20 rows", "the dependence between sigma2 and mu"),
        ("a mean off by 50 sd, 262 effective draws", "the mean of mu is too high"),
        ("weighted, from 0.4 times as wide", "too heavy to tell"),
    ],
)
def test_the_reason_names_the_fault(fault, words):
    assert words in cj.agreement(*(wrong.FAULTS | wrong.BAD_CHAINS)[fault](0)).reason


def test_chains_that_share_their_random_numbers_are_inconclusive(rng):
    mu = autocorrelated(rng, 0.5)
    mu[3] = 0.8 * mu[1] + 0.6 * mu[3]
    assert "Chains 1 and 3 move together" in cj.agreement(MEAN, {"mu": mu}).reason


def test_a_copy_among_many_chains_is_inconclusive(rng):
    mu = rng.normal(size=(100, 20))
    mu[70] = mu[3]
    assert "Chains 3 and 70 move together" in cj.agreement(MEAN, {"mu": mu}).reason


def test_many_chains_that_never_leave_their_exact_starts_are_stuck(rng):
    mu = rng.normal(size=(1024, 1)).repeat(25, axis=1)
    assert "a chain is stuck" in cj.agreement(MEAN, {"mu": mu}).reason


def test_a_gross_fault_disagrees_in_spite_of_divergences(rng):
    draws = {"mu": rng.normal(50, 1, (4, 500)), "diverging": np.eye(4, 500, dtype=bool)}
    assert cj.agreement(MEAN, draws).verdict == "disagree"


@pytest.mark.parametrize("shape", [(0, 5), (4, 0), (1, 1), (2, 3), (40, 2), (31, 11)])
def test_a_handful_of_right_draws_is_inconclusive(rng, shape):
    assert cj.agreement(MEAN, {"mu": rng.normal(size=shape)}).verdict == "inconclusive"


def test_resampled_copies_count_once():
    kind = right.SPECIAL["resampled, from 20 times too wide"]
    reports = [cj.agreement(*kind(np.random.default_rng(seed))) for seed in range(60)]
    assert sum(report.p_value < 0.05 for report in reports) <= stats.binom.isf(0.001, 60, 0.05)
    # A proposal s times too wide keeps the share √(2s² − 1) / s² of its 10,000 draws.
    assert np.median([report.effective_draws for report in reports]) == pytest.approx(707, rel=0.2)


@pytest.mark.parametrize("rho", [-0.5, 0.0, 0.85])
def test_the_false_alarm_rate_holds_under_autocorrelation(rng, rho):
    p = [cj.agreement(MEAN, {"mu": autocorrelated(rng, rho)}).p_value for _ in range(200)]
    assert 1 <= np.sum(np.less(p, 0.05)) <= stats.binom.isf(0.001, 200, 0.05)


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.9])
def test_the_autocorrelation_time_of_an_ar1_chain(rng, rho):
    time = mixing(autocorrelated(rng, rho, (4, 20_000))[..., None]).time
    assert time == pytest.approx((1 + rho) / (1 - rho), rel=0.15)


def test_the_detectable_shift_is_detected(rng):
    shift = cj.agreement(MEAN, {"mu": autocorrelated(rng, 0.5)}).detectable_shift
    verdicts = [
        cj.agreement(MEAN, {"mu": autocorrelated(rng, 0.5) + shift}).verdict for _ in range(50)
    ]
    assert verdicts.count("disagree") >= 46


def test_wrong_tails_are_caught_though_the_mean_and_sd_are_right(rng):
    report = cj.agreement(MEAN, {"mu": rng.uniform(-(3**0.5), 3**0.5, (4, 1000))})
    assert "tail of mu is too light" in report.reason


def test_the_reason_names_the_parameter_that_is_wrong():
    assert "mean of w[x0] is too high" in cj.agreement(*wrong.shifted_mean(0)).reason


@pytest.mark.parametrize(("centre", "reason"), [(0.9, "too high"), (1.5, "outside its support")])
def test_draws_that_are_far_off_disagree(rng, centre, reason):
    post = cj.exact(cj.Coin(), 10, trials=100_000)
    report = cj.agreement(post, {"theta": rng.normal(centre, 0.001, (4, 500))})
    assert report.verdict == "disagree"
    assert reason in report.reason


def test_right_draws_that_round_to_a_boundary_agree():
    post = cj.exact(cj.Coin(0.02, 0.02), [1, 1])
    draws = post.sample(4000, seed=0)["theta"].reshape(4, -1)
    assert (draws == 1).mean() > 0.3
    assert cj.agreement(post, {"theta": draws}).verdict == "agree"


def test_divergences_are_never_agreement(rng):
    draws = {"mu": rng.normal(size=(4, 500)), "diverging": np.eye(4, 500, dtype=bool)}
    with pytest.raises(AssertionError, match="inconclusive: 4 transitions diverged"):
        cj.testing.assert_agrees(MEAN, draws)


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ({"m": np.zeros((4, 9))}, "lacks 'mu'"),
        ({"mu": np.zeros(900)}, r"must have shape \(chain, draw\)"),
        ({"mu": np.full((4, 9), np.nan)}, r"draws\['mu'\]\[0, 0\] is nan"),
        (np.zeros((4, 9)), "must map site names"),
    ],
)
def test_malformed_draws_are_named(draws, message):
    with pytest.raises(cj.DataError, match=message):
        cj.agreement(MEAN, draws)
