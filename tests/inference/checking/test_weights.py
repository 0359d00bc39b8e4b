import numpy as np
import pytest
import xarray
from scipy import stats

import conjugant as cj
from benchmarks.calibration.right import STANDARD, proposed
from conjugant.inference.checking.weights import tail_shape


@pytest.fixture
def sample(rng):
    draws = proposed(rng, stats.norm(0, 3))[1]
    return draws["mu"], draws["log_weights"]


def test_weights_count_wherever_they_are_given(sample):
    mu, logs = sample
    dims = "chain", "draw"
    groups = {"posterior": {"mu": (dims, mu)}, "sample_stats": {"log_weights": (dims, logs)}}
    reports = [
        cj.testing.assert_agrees(STANDARD, {"mu": mu}, log_weights=logs + 1000),
        cj.agreement(STANDARD, {"mu": mu, "log_weights": logs.tolist()}),
        cj.agreement(STANDARD, {"mu": mu, "weights": 7 * np.exp(logs)}),
        cj.agreement(
            STANDARD, xarray.DataTree.from_dict({k: xarray.Dataset(v) for k, v in groups.items()})
        ),
    ]
    assert [report.p_value for report in reports] == pytest.approx([reports[0].p_value] * 4)
    assert cj.agreement(STANDARD, {"mu": mu}).verdict == "disagree"


def test_the_effective_size_and_the_summary_allow_for_the_weights(sample):
    report = cj.agreement(STANDARD, {"mu": sample[0]}, log_weights=sample[1])
    # A proposal s times too wide keeps the share √(2s² − 1) / s² of its draws.
    assert report.effective_draws == pytest.approx(10_000 * 17**0.5 / 9, rel=0.15)
    assert report.summary().loc["mu", "sd"] == pytest.approx(1, abs=0.05)


def test_a_draw_of_no_weight_may_lie_outside_the_support(rng):
    post, theta = cj.exact(cj.Coin(), 2, trials=10), rng.normal(0.3, 0.3, (1, 5000))
    logs = stats.beta.logpdf(theta, 3, 9) - stats.norm.logpdf(theta, 0.3, 0.3)
    assert cj.agreement(post, {"theta": theta}, log_weights=logs).verdict == "agree"


def test_right_weights_on_a_proposal_that_is_far_off_are_inconclusive(rng):
    report = cj.agreement(*proposed(rng, stats.norm(20, 1)))
    assert report.verdict == "inconclusive"
    assert "so uneven" in report.reason


@pytest.mark.parametrize("shape", [0.2, 0.6])
def test_the_shape_of_a_pareto_tail_is_recovered(shape, rng):
    weights = stats.genpareto.rvs(shape, size=100_000, random_state=rng)
    assert tail_shape(weights) == pytest.approx(shape, abs=0.15)


@pytest.mark.parametrize(
    ("entries", "log_weights", "message"),
    [
        ({}, np.zeros(8), r"must have shape \(2, 4\)"),
        ({}, np.full((2, 4), np.nan), r"log_weights\[0, 0\] is nan"),
        ({}, np.full((2, 4), np.inf), r"log_weights\[0, 0\] is inf"),
        ({}, np.full((2, 4), -np.inf), "every draw a weight of 0"),
        ({"weights": -np.ones((2, 4))}, None, "pass logs as log_weights"),
        ({"weights": np.ones((2, 4))}, np.zeros((2, 4)), "give only one"),
    ],
)
def test_malformed_weights_are_named(entries, log_weights, message):
    with pytest.raises(cj.DataError, match=message):
        cj.agreement(STANDARD, {"mu": np.zeros((2, 4))} | entries, log_weights=log_weights)
