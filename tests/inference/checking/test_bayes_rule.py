import numpy as np
import pytest

import conjugant as cj
from conjugant.inference.checking.bayes_rule import bayes_rule


@pytest.mark.parametrize(
    ("model", "heads", "options"),
    [
        (cj.Coin(), [120, 150], {"trials": [5_000_000] * 2, "by": ["A", "B"]}),
        (cj.Coin(), [2], {"trials": [100_000], "weights": [1000]}),
        (cj.Coin(2e7, 2e7), [1, 0, 1], {}),
    ],
)
def test_rounding_in_large_log_gammas_is_allowed_for_and_little_more(model, heads, options, rng):
    post, program = cj.exact(model, heads, **options), model.program(model.read(heads, **options))
    evidence = np.sum(post.log_evidence())
    assert bayes_rule(program, post.family, evidence, rng).holds
    assert not bayes_rule(program, post.family, evidence + 1e-4, rng).holds


@pytest.mark.slow
def test_coins_of_millions_of_trials_agree():
    report = cj.check(cj.Coin(), [120, 150], trials=[5_000_000] * 2, by=["A", "B"])
    assert report.verdict == "agree"
