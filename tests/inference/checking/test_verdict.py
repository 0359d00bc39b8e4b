"""A small version of ``benchmarks/calibration.py``, and draws from other samplers."""

import numpy as np
import pytest
from scipy import signal, stats

import conjugant as cj
from benchmarks import calibration
from conjugant.inference.checking.mixing import mixing
from tests.cases import coin, regression

MEAN = cj.exact(cj.NormalMean(1), [0])  # a standard normal


def autocorrelated(rng, rho, shape=(4, 2500)):
    noise = rng.normal(size=(shape[0], shape[1] + 1000)) * np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise)[:, 1000:]


def test_correct_nuts_runs_agree():
    runs = calibration.correct_runs(20, [coin.CASES[0], regression.CASES[0]])
    assert {verdict for verdict, _ in runs} == {"agree"}


@pytest.mark.parametrize("fault", calibration.FAULTS)
def test_a_planted_fault_is_caught(fault):
    assert calibration.verdicts(calibration.FAULTS[fault], 3) == {"disagree": 3}


@pytest.mark.parametrize("fault", calibration.BAD_CHAINS)
def test_bad_chains_are_inconclusive(fault):
    assert calibration.verdicts(calibration.BAD_CHAINS[fault], 2) == {"inconclusive": 2}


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
    assert "mean of w[x0] is too high" in cj.agreement(*calibration.shifted_mean(0)).reason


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
