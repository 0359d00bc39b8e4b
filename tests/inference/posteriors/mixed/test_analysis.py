"""Contrasts, residuals and precisions of mixed models."""

import numpy as np
import pandas as pd
import pytest

import conjugant as cj
from conjugant.inference.checking.bayes_rule import bayes_rule
from conjugant.inference.checking.pseudo_rows import surrogate
from tests.cases import assert_same

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"g": RNG.choice(list("abcdefg"), 70), "h": RNG.choice(list("uvwxy"), 70)})
ROWS = ROWS.assign(x=RNG.normal(size=70), p=RNG.gamma(3, 20, 70))
ROWS["y"] = ROWS["x"] + (ROWS["g"] < "d") + (ROWS["h"] < "w") + RNG.normal(size=70)
MODEL = cj.MixedRegression("y ~ x + (1 | g)")
CROSSED = cj.exact(cj.MixedRegression("y ~ x + (1 | g) + (1 | h)"), ROWS)
SLOPES = cj.exact(cj.MixedRegression("y ~ x + (x || g)"), ROWS)


@pytest.mark.parametrize(
    ("post", "site"), [(CROSSED, "w"), (CROSSED, "u_g"), (CROSSED, "u_h"), (SLOPES, "u_g")]
)
def test_a_contrast_has_the_distribution_of_the_combined_draws(post, site):
    names = [name for name in post._labelled.labels() if name.startswith(f"{site}[")]
    c = np.cos(np.arange(len(names))) + 0.3
    exact = post.contrast(dict(zip(names, c, strict=True)))
    draws = post.sample(20_000, seed=0)[site].reshape(20_000, -1) @ c
    q = [0.05, 0.5, 0.95]
    np.testing.assert_allclose(exact.cdf(np.quantile(draws, q)), q, atol=0.012)
    one = post.contrast({names[-1]: 1})
    np.testing.assert_allclose(one.interval(), post[names[-1]].interval(), rtol=1e-8)


def test_the_covariance_gives_the_variance_of_a_contrast():
    sd = SLOPES.contrast({"intercept": 1, "x": 2}).sd()
    assert [1, 2] @ SLOPES.cov().to_numpy() @ [1, 2] == pytest.approx(sd**2, rel=1e-6)


@pytest.mark.parametrize("post", [CROSSED, SLOPES])
def test_residuals_are_from_the_line_of_each_rows_own_group(post):
    rows = ROWS[10:20].assign(g=[*"abcdefgab", "new"])
    pd.testing.assert_series_equal(
        post.residuals(rows), rows["y"] - post.predict(rows).mean(), check_names=False
    )
    assert post.plot_residuals(rows).axes[0].get_xlabel() == "fitted y"


def test_equal_precisions_change_only_the_unit_of_the_variance():
    model = cj.MixedRegression(MODEL.formula, prior=cj.GPrior(5))
    plain, precise = cj.exact(model, ROWS), cj.exact(model, ROWS, precisions=100)
    a, b = (post.summary().drop("sigma2") for post in (plain, precise))
    np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6)
    assert cj.compare({"a": plain, "b": precise})["bayes_factor"].min() == pytest.approx(1)


def test_precisions_reach_updates_scores_and_predictions():
    first, last = cj.exact(MODEL, ROWS[:-1], precisions="p"), ROWS[-1:]
    assert_same(first.update(last, precisions="p"), cj.exact(MODEL, ROWS, precisions="p"))
    density = first.predict(last, precisions="p").log_prob(last["y"])[0]
    assert first.score(last, precisions="p") == pytest.approx(density, abs=1e-5)


@pytest.mark.slow
def test_the_program_with_precisions_obeys_bayes_rule_on_rows_and_on_pseudo_rows():
    post, rng = cj.exact(MODEL, ROWS, precisions="p"), np.random.default_rng(0)
    program = MODEL.program(MODEL.read(ROWS, precisions="p"))
    assert bayes_rule(program, post.family, post.log_marginal(), rng).holds
    assert bayes_rule(surrogate(post, 200, rng).program, post.family, None, rng).holds
