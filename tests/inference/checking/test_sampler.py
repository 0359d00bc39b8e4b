import signal
import threading
import time

import numpy as np
import pytest
from scipy import stats

import conjugant as cj
from conjugant.inference.checking import bayes_rule, sampler, transitions


@pytest.mark.slow
def test_lp_is_the_log_density_of_the_unconstrained_parameters(rng):
    y = rng.normal(3, 2, 12)
    tree = cj.nuts(cj.Normal(), y)
    mu, sigma2 = (tree["posterior"][site].values for site in ("mu", "sigma2"))
    # The prior 1 / σ² cancels the Jacobian of log σ², which leaves the likelihood.
    expected = stats.norm.logpdf(y[:, None, None], mu, np.sqrt(sigma2)).sum(axis=0)
    assert np.ptp(tree["sample_stats"]["lp"].values - expected) < 1e-9


def test_a_coin_whose_chance_rounds_to_one_agrees():
    report = cj.check(cj.Coin(0.1, 0.1), 5, trials=5)
    assert report.verdict == "agree", report
    share = np.mean(report.draws["theta"] > 1 - 1e-15)
    assert share == pytest.approx(stats.beta.cdf(1e-15, 0.1, 5.1), abs=0.015)


def arms(count):
    return cj.check(cj.Coin(2, 3), np.arange(count), trials=[50] * count, by=np.arange(count))


def test_nearby_numbers_of_groups_share_a_compilation(monkeypatch):
    arms(3)
    monkeypatch.setattr(transitions, "build_tree", None)  # which tracing would call
    monkeypatch.setattr(bayes_rule, "compute_log_probs", None)
    report = arms(6)
    assert report.verdict == "agree", report
    assert report.draws["theta"].shape == (4, 2500, 6)
    assert report.bayes_rule.error < 1e-9


def test_the_draws_do_not_depend_on_where_the_stretches_end(monkeypatch):
    def draws():
        return cj.check(cj.Coin(), [1, 0], warmup=20, draws=50).draws["theta"]

    first = draws()
    monkeypatch.setattr(sampler, "STRETCH_SECONDS", 0)
    np.testing.assert_array_equal(draws(), first)


def test_ctrl_c_stops_a_long_run_and_its_threads():
    cj.check(cj.Coin(), [1, 0], draws=10)
    before, main = set(threading.enumerate()), threading.main_thread().ident
    threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT)).start()
    began = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        cj.check(cj.Coin(), [1, 0], draws=200_000)
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert time.process_time() - began < 3  # the whole run takes ten times as long
