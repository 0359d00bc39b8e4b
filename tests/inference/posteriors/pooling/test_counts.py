import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import conjugant as cj
from conjugant.inference.conjugate.pooled import pool
from conjugant.inference.conjugate.populations import BetaPopulation, GammaPopulation
from tests.cases.pooling import coin_grid, double_integral, rate_grid

HEADS, TRIALS, BY = np.array([4, 7, 3, 1]), np.array([20, 25, 22, 2]), np.array(list("abcd"))


@pytest.fixture(scope="module")
def post():
    return cj.exact(cj.HierarchicalCoin(), HEADS, TRIALS, by=BY)


@pytest.fixture(scope="module")
def draws(post):
    return post.sample(100_000, seed=0)["theta"]


def fit(model, counts, totals):
    return cj.exact(model, counts, totals, by=range(len(counts)))


def weighted(log_joint, t, greatest, points=60):
    """The weights, t and τ of a brute-force grid."""
    share, widths = special.roots_sh_legendre(points)
    t, tau = np.broadcast_arrays(t[:, None], greatest[:, None] * share)
    weights = np.exp(log_joint(t, tau)) * greatest[:, None] * widths
    return weights.ravel() / weights.sum(), t.ravel(), tau.ravel()


def test_coins_match_a_brute_force_integral(post):
    grid = coin_grid(HEADS, TRIALS, BY)
    weights, t, tau = weighted(*grid)
    mu = special.expit(t)
    size = (mu * (1 - mu) / tau**2 - 1)[:, None]
    theta = stats.beta(mu[:, None] * size + HEADS, (1 - mu[:, None]) * size + TRIALS - HEADS)
    assert post.log_evidence() == pytest.approx(double_integral(*grid), abs=1e-7)
    for site, mean, variance in ("mu", mu, 0), ("tau", tau, 0), ("theta", *theta.stats()):
        centre = weights @ mean
        np.testing.assert_allclose(post.mean()[site], centre, rtol=1e-6)
        sd = np.sqrt(weights @ (variance + (mean - centre) ** 2))
        np.testing.assert_allclose(post.sd()[site], sd, rtol=1e-5)
    low = post["theta"].quantile(0.025)
    np.testing.assert_allclose(weights @ theta.cdf(low), 0.025, atol=1e-4)


@pytest.mark.parametrize("rates", [False, True])
def test_the_quantiles_of_tau_match_a_brute_force_integral(post, rates):
    log_joint, t, greatest = (rate_grid if rates else coin_grid)(HEADS, TRIALS, BY)
    post = cj.exact(cj.HierarchicalRate(2), HEADS, TRIALS, by=BY) if rates else post
    below = double_integral(log_joint, t, np.minimum(greatest, post["tau"].quantile(0.3)))
    assert np.exp(below - post.log_evidence()) == pytest.approx(0.3, abs=2e-4)


def test_a_groups_density_has_no_spikes_at_the_nodes(post):
    density = post["a"].log_prob(np.linspace(0.08, 0.4, 400))
    assert np.count_nonzero(np.diff(np.sign(np.diff(density)))) == 1


def test_best_counts_the_dependence_between_groups(post, draws):
    best = post.best()
    np.testing.assert_allclose(best["p_best"], np.bincount(draws.argmax(1)) / 1e5, atol=0.005)
    losses = draws.max(axis=1, keepdims=True) - draws
    np.testing.assert_allclose(best["expected_loss"], losses.mean(axis=0), rtol=0.02)


@pytest.mark.slow
def test_contrasts_count_the_dependence_between_groups(post, draws):
    a, b = draws[:, 0], draws[:, 1]
    for contrast, x in (post.difference("a", "b"), a - b), (post.lift("a", "b"), a / b - 1):
        assert contrast.mean() == pytest.approx(x.mean(), abs=0.015 * x.std())
        assert contrast.sd() == pytest.approx(x.std(), rel=0.02)
        assert contrast.sf(0) == pytest.approx(np.mean(x > 0), abs=0.005)
    assert np.mean(a - b < post.difference("a", "b").quantile(0.1)) == pytest.approx(0.1, abs=0.003)
    assert np.corrcoef(a, b)[0, 1] > 0.1  # so independent groups would fail the above


def test_a_lift_over_a_group_with_no_events_has_no_mean():
    lift = fit(cj.HierarchicalRate(), [9, 12, 7, 11, 0], [1, 1, 1, 1, 0.1]).lift(0, 4)
    assert lift.mean() == lift.sd() == np.inf
    assert 0 < lift.sf(0) < 1


def test_predictions_and_scores_are_one_distribution(post):
    both = post.predict([5, 8], by=["b", "new"])
    each = [post.score(2, 5, by=["b"]), post.score(3, 8, by=["new"])]
    np.testing.assert_allclose(both.log_prob([2, 3]), each, atol=1e-4)
    assert both.labels == ("b", "new")
    assert post.predict(8, by="new").mean() == pytest.approx(8 * post.mean()["mu"])
    np.testing.assert_allclose(post.predict(10).mean(), 10 * post.mean()["theta"])
    assert post.new_group().sd() > post.sd()["theta"][:3].max()


def test_rows_of_one_new_group_share_its_chance(post):
    r = np.corrcoef(post.predict(1000, by=["x", "x", "y"]).sample(4000, seed=0).T)
    assert r[0, 1] > 0.95 > 0.6 > r[0, 2] > 0.1


def test_rare_chances_are_rates_in_any_unit():
    counts, sizes = [0, 3, 1, 0, 6, 2], np.array([1, 2, 1, 0.5, 2, 1]) * 1e6
    coins = fit(cj.HierarchicalCoin(), counts, sizes).summary()
    assert 1e-6 < coins["mean"]["mu"] < 3e-6
    rates = fit(cj.HierarchicalRate(), counts, sizes * 1e-20).summary()
    np.testing.assert_allclose(
        rates.drop(columns="sd") * 1e-20, coins.drop(columns="sd"), rtol=1e-4
    )


@pytest.mark.parametrize(
    ("counts", "totals"),
    [
        ([0] * 5, [10**6] * 5),
        ([20] * 5, [20] * 5),
        ([1, 0, 0, 1, 0], [1] * 5),
        ([3, 0, 9], [30, 0, 40]),
        ([5e11, 5e11 + 1e5, 5e11], [1e12] * 3),
    ],
    ids=["all zeros", "no spread", "one row each", "an empty group", "vast counts"],
)
@pytest.mark.parametrize("model", [cj.HierarchicalCoin(), cj.HierarchicalRate()], ids=repr)
def test_edges_are_ordinary_input(model, counts, totals):
    post = fit(model, counts, totals)
    assert all(np.isfinite(x).all() for x in (*post.mean().values(), *post.sd().values()))
    low, high = post["mu"].interval()
    assert low - 1 / sum(totals) < sum(counts) / sum(totals) < high + 1 / sum(totals)


def test_both_routes_to_the_evidence_agree(post, monkeypatch):
    rates = cj.exact(cj.HierarchicalRate(2), HEADS, TRIALS, by=BY)
    before = post.log_evidence(), rates.log_evidence()
    monkeypatch.setattr("conjugant.inference.conjugate.populations.LARGE", 0)
    after = [cj.exact(p.model, HEADS, TRIALS, by=BY).log_evidence() for p in (post, rates)]
    np.testing.assert_allclose(after, before, atol=1e-7)


def test_pooling_can_be_compared_with_none_and_with_all(post):
    one, each = cj.exact(cj.Coin(), HEADS, TRIALS), cj.exact(cj.Coin(), HEADS, TRIALS, by=BY)
    assert cj.compare({"one": one, "each": each, "pooled": post}).index[-1] == "each"


def test_what_cannot_be_pooled_is_refused(post, monkeypatch):
    one = cj.exact(cj.HierarchicalCoin(), 3, 9, by=["a"])
    with pytest.raises(cj.ImproperPosteriorError, match="too few groups: 1"):
        one.mean()
    assert one.update(4, 9, by=["b"]).mean()["theta"].shape == (2,)
    with pytest.raises(cj.DataError, match=r"by=range\(4\)"):
        cj.exact(cj.HierarchicalRate(), HEADS, TRIALS)
    with pytest.raises(cj.DataError, match="differ only in"):
        post.predict(by="A")
    with pytest.raises(cj.DataError, match=r"cj\.compare"):
        post.bayes_factor(0.5)
    monkeypatch.setattr("conjugant.models.populations.MOST_GROUPS", 4)
    with pytest.raises(cj.DataError, match="at most 4"):
        fit(cj.HierarchicalCoin(), [1] * 5, [2] * 5)
    with pytest.raises(cj.DataError, match="at most 4"):
        post.update(1, 2, by=["e"]).mean()


def test_many_groups_agree_with_a_few_of_them(rng):
    trials = rng.integers(10, 1000, 700)
    post = fit(cj.HierarchicalCoin(), rng.binomial(trials, rng.beta(5, 45, 700)), trials)
    few = post.family.select(np.arange(5)).marginals()["theta"]  # which takes every node
    np.testing.assert_allclose(few.cdf(post["theta"].quantile(0.025)[:5]), 0.025, atol=1e-5)


@dataclass(frozen=True, eq=False)
class RatPrior(BetaPopulation):
    """(a + b)^(−5/2) in the shapes."""

    def log_prior(self, t, tau):
        v = self.scale(t)
        return -1.5 * np.log(v / tau**2 - 1) + np.log(2 * v**2 / tau**3)


@dataclass(frozen=True, eq=False)
class PumpPrior(GammaPopulation):
    def log_prior(self, t, tau):
        a, b = (np.exp(t) / tau) ** 2, np.exp(t) / tau**2
        return -a + stats.gamma.logpdf(b, 0.1) + np.log(2 * a * b / tau)


@pytest.mark.parametrize(
    ("name", "prior"), [("rat_tumours", RatPrior(0.01)), ("pumps", PumpPrior(0.001, np.inf))]
)
def test_the_classics_match_under_their_own_priors(reference, name, prior):
    folder = reference / "hierarchical"
    figures = json.loads((folder / "classics.json").read_text())[name]["quadrature"]
    counts, totals = pd.read_csv(folder / f"{name}.csv").to_numpy(float).T
    family = pool(prior, counts, totals if name == "pumps" else totals - counts).posterior
    theta = family.marginals()[prior.site]
    mean, sd = pd.DataFrame(figures).filter(like="theta").loc[["mean", "sd"]].to_numpy()
    np.testing.assert_allclose((theta.mean() - mean) / sd, 0, atol=1e-5)
    np.testing.assert_allclose(theta.sd(), sd, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("model", [cj.HierarchicalCoin(), cj.HierarchicalRate()], ids=repr)
def test_the_groups_that_nuts_leaves_out_keep_their_likelihood(model, rng):
    from conjugant.inference.checking.bayes_rule import bayes_rule
    from conjugant.inference.checking.pseudo_rows import surrogate

    program, target, coverage = surrogate(fit(model, rng.poisson(5, 40), [50] * 40), 10, rng)
    assert "8 of 40 groups" in coverage
    assert bayes_rule(program, target.family, None, rng).holds


@pytest.mark.slow
def test_nuts_agrees_in_the_deepest_funnel(rng):
    heads = rng.binomial(10**8, 0.5, 8)
    assert cj.check(cj.HierarchicalCoin(), heads, 10**8, by=range(8)).verdict == "agree"
