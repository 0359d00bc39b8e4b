"""What must hold of every model. The rows of the table are in ``tests/cases``."""

import pickle
from dataclasses import FrozenInstanceError

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro.infer import MCMC, NUTS, Predictive

import conjugant as cj
from conjugant.reading.arrays import dense
from tests.cases import assert_same, length, over, take


def contents(data):
    return [str(np.asarray(dense(part), dtype=object).tolist()) for part in data]


@over()
def test_bayes_rule_holds_and_nuts_agrees(case):
    report = case.call(cj.check, case.fit()[0], case.model)
    assert report.bayes_rule.error < 1e-8
    assert report.verdict == "agree", report


@over()
@pytest.mark.slow
def test_stock_numpyro_samples_the_program(case):
    data, post = case.fit()

    @jax.jit  # one compilation, where NumPyro's set-up would have dozens
    def run(key):
        mcmc = MCMC(NUTS(case.model), num_warmup=300, num_samples=1500, progress_bar=False)
        case.call(mcmc.run, data, key)
        return mcmc.get_samples()

    draws = run(jax.random.key(0))
    # The share of draws below each exact median. Its standard error is about 0.02.
    for site, median in post.quantile(0.5).items():
        below = (np.asarray(draws[site]) < median).mean(axis=0)
        np.testing.assert_allclose(below, 0.5, atol=0.1)


@over(lambda case: case.generate)
@pytest.mark.slow
def test_a_proper_prior_generates_data(case):
    options, shapes = case.generate(*case.fit()[0])
    made = jax.jit(lambda key: Predictive(case.model, num_samples=5)(key, **options))(
        jax.random.key(0)
    )
    for site, shape in shapes.items():
        assert made[site].shape == (5, *shape)
        assert np.ptp(np.asarray(made[site], dtype=float)) > 0


@over()
def test_evidence_matches_an_independent_route_or_is_refused(case):
    data, post = case.fit()
    if case.evidence:
        assert post.log_evidence() == pytest.approx(case.evidence(*data), rel=1e-9)
    else:
        with pytest.raises(cj.ImproperPosteriorError, match="prior is improper"):
            post.log_evidence()


@over()
@given(seed=st.integers(0, 99), cuts=st.lists(st.floats(0, 1), min_size=1, max_size=4))
def test_batches_equal_one_fit(case, seed, cuts):
    data, whole = case.fit(seed)
    n = length(data)
    batches = [
        take(data, rows) for rows in np.split(np.arange(n), sorted(int(c * n) for c in cuts))
    ]
    updated = case.call(cj.exact, batches[0], case.model)
    for batch in batches[1:]:
        updated = case.call(updated.update, batch)
    assert_same(updated, whole)
    *earlier, merged = [case.call(cj.exact, batch, case.model) for batch in batches]
    for part in reversed(earlier):  # from the right, where update went from the left
        merged = part.merge(merged)
    assert_same(merged, whole)


@over(lambda case: case.exchangeable)
def test_a_weight_is_a_number_of_copies(case, rng):
    data, _ = case.fit()
    weights = rng.integers(0, 4, size=length(data))
    copies = take(data, np.repeat(np.arange(length(data)), weights))
    assert_same(
        case.call(cj.exact, data, case.model, weights=weights),
        case.call(cj.exact, copies, case.model),
    )


@over()
def test_exact_draws_match_the_exact_summaries(case):
    _, post = case.fit()
    assert cj.agreement(post, post.to_arviz(draws=1000)).verdict == "agree"
    draws = post.sample(20_000, seed=1)
    for site, x in draws.items():
        if site not in case.heavy:
            np.testing.assert_allclose(
                (x.mean(axis=0) - post.mean()[site]) / post.sd()[site], 0, atol=0.04
            )
            np.testing.assert_allclose(x.std(axis=0), post.sd()[site], rtol=0.1)
        np.testing.assert_allclose((x < post.quantile(0.1)[site]).mean(axis=0), 0.1, atol=0.012)
    assert post.log_prob(post.map()) >= post.log_prob(draws).max()


@over()
def test_summary_has_arviz_row_labels(case):
    import arviz_stats

    _, post = case.fit()
    theirs = arviz_stats.summary(post.to_arviz(draws=10), kind="stats")
    assert list(post.summary().index) == list(theirs.index)


@over()
def test_nothing_is_changed_and_no_rows_are_kept(case):
    data = case.data(np.random.default_rng(0))
    before = contents(data)
    post = case.call(cj.exact, data, case.model)
    summary = post.summary()
    for value in (*post.mean().values(), *post.map().values(), *post.mle().values()):
        assert value.dtype == np.float64
        value *= -1
    case.call(post.update, data)
    assert contents(data) == before
    assert post.summary().equals(summary)
    with pytest.raises(FrozenInstanceError):
        post.model = None
    many = case.call(cj.exact, take(data, list(range(length(data))) * 20), case.model)
    assert len(pickle.dumps(many)) < len(pickle.dumps(post)) + 64
    assert_same(pickle.loads(pickle.dumps(post)), post)
