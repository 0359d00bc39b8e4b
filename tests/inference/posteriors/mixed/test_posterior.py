import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg, special, stats

import conjugant as cj
from conjugant.inference.checking.pseudo_rows import surrogate
from conjugant.inference.conjugate.effects import elimination
from conjugant.inference.posterior import posterior_of
from tests.cases import assert_same

INTERCEPTS, SLOPES = "y ~ x + (1 | g)", "y ~ x + (x | g)"
CROSSED, NESTED = "y ~ x + (x || g) + (1 | h)", "y ~ x + (1 | g/h)"


def simulate(groups=8, rows=48, spread=1.0, slopes=0.7, seed=0):
    rng = np.random.default_rng(seed)
    g, h, x = (
        rng.permutation(np.arange(rows) % groups),
        rng.integers(5, size=rows),
        rng.normal(1, 1, rows),
    )
    u = rng.normal(size=(groups, 2)) * [spread, slopes]
    y = 2 + x + u[g, 0] + u[g, 1] * x + 0.5 * rng.normal(size=5)[h] + rng.normal(size=rows)
    return pd.DataFrame({"y": y, "x": x, "g": g, "h": h})


def fit(formula, rows, **settings):
    return cj.exact(cj.MixedRegression(formula, **settings), rows)


def same_group(rows, *columns):
    labels = rows.groupby(list(columns)).ngroup().to_numpy()
    return labels[:, None] == labels


def dense(rows, V):
    """log p(y), w and b by generalised least squares, for y ~ Normal(Xw, σ² V) with flat priors."""
    X, y, df = np.column_stack([np.ones(len(rows)), rows["x"]]), rows["y"].to_numpy(), len(rows) - 2
    inverse = np.linalg.inv(V)
    precision = X.T @ inverse @ X
    w = np.linalg.solve(precision, (X.T @ inverse @ y)[..., None])[..., 0]
    e = y - w @ X.T
    b = np.einsum("...i,...ij,...j", e, inverse, e) / 2
    log_dets = np.linalg.slogdet(V)[1] + np.linalg.slogdet(precision)[1]
    return special.gammaln(df / 2) - df / 2 * np.log(2 * np.pi * b) - log_dets / 2, w, b


def conditional(post, roots):
    """The integrand, and φ for the relative Cholesky factor of each grouping factor."""
    phi = []
    for covariance in post._integrand.covariances:
        root = roots[covariance.grouping.name]
        ratios = np.linalg.norm(root, axis=1)
        rho = [root[j, i] / ratios[j] for i, j in covariance.grouping.pairs]
        phi.append(covariance.coordinates(ratios[None], np.array([rho])))
    return post._integrand, np.hstack(phi)


@pytest.mark.parametrize(
    "name",
    ["Dyestuff", "Penicillin", "sleepstudy", "sleepstudy_uncorrelated", "sleepstudy_intercept"],
)
def test_at_lme4s_estimates_its_effects_and_criterion_come_out(reference, name):
    case = json.loads((reference / "hierarchical/lme4.json").read_text())["fits"][name]
    post = fit(case["formula"], pd.read_csv(reference / "hierarchical" / case["file"]))
    reml, theta = case["REML"], np.atleast_1d(case["REML"]["theta"])
    if len(theta) == 3:
        roots = [np.array([[theta[0], 0], theta[1:]])]
    else:
        roots = np.split(theta, len(reml["conditional_modes"]))
        roots = [np.diag(root) for root in roots]
    integrand, phi = conditional(post, dict(zip(reml["conditional_modes"], roots, strict=True)))
    given = integrand.given(phi).marginals()
    np.testing.assert_allclose(given["w"].mean()[0], list(reml["fixed"].values()), rtol=1e-9)
    np.testing.assert_allclose(given["w"].scale[0], list(reml["fixed_se"].values()), rtol=1e-7)
    for factor, modes in reml["conditional_modes"].items():
        table = pd.DataFrame(modes).set_index("level")
        assert list(table.index) == list(map(str, post[f"u_{factor}"].labels))
        ours = given[f"u_{factor}"].mean().reshape(table.shape)
        np.testing.assert_allclose(ours, table, rtol=0, atol=1e-7)
    # REML takes the best σ², where the evidence integrates it out. The two differ by a constant.
    a = (post.n - len(reml["fixed"])) / 2
    restricted = integrand.regression(phi).log_evidence[0] - special.gammaln(a) + a * np.log(a) - a
    assert -2 * restricted == pytest.approx(reml["criterion"], abs=1e-7)

    mle = post.mle()
    theirs = sorted(part["sdcor"] for part in case["ML"]["variance_components"])
    ours = [mle["sigma2"] ** 0.5, *(x for site, x in mle.items() if site[:2] in ("sd", "co"))]
    np.testing.assert_allclose(np.sort(np.hstack(ours)), theirs, rtol=2e-5)


@pytest.mark.parametrize("rows", [simulate(5, 17), simulate(12, 12), simulate(6, 30, 0, 0)])
def test_one_variance_matches_a_brute_force_integral(rows):
    post, shared, a = fit(INTERCEPTS, rows), same_group(rows, "g"), (len(rows) - 2) / 2
    first, (low, high) = (rows["g"] == 0).to_numpy(), post["sd_g"].interval()
    noise = post["sigma2"].quantile(0.3)

    def terms(angle):
        """The half-Cauchy is uniform in the angle whose tangent is sd/σ."""
        ratio = np.tan(angle)
        log, w, b = dense(rows, V := np.eye(len(rows)) + ratio**2 * shared)
        u = ratio**2 * first @ np.linalg.solve(V, rows["y"] - w[0] - w[1] * rows["x"])
        below = special.gammaincc(a, b / np.array([low**2 / ratio**2, high**2 / ratio**2, noise]))
        values = [1, w[1], u, b / (a - 1), ratio**2 * b / (a - 1), *below]
        return np.exp(log - post.log_marginal()) * 2 / np.pi * np.array(values)

    sd = post["sd_g"]
    ours = [1, post["x"].mean(), post["u_g[0]"].mean(), post["sigma2"].mean()]
    total = integrate.quad_vec(terms, 0, np.pi / 2 - 1e-7, epsrel=1e-8, limit=100)[0]
    np.testing.assert_allclose([*ours, sd.mean() ** 2 + sd.sd() ** 2], total[:5], rtol=1e-6)
    np.testing.assert_allclose([0.025, 0.975, 0.3], total[5:], atol=2e-5)


def angles(count):
    """Gauss-Legendre nodes and weights for the uniform distribution from 0 to π/2."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) * np.pi / 4, weights / 2


def test_nested_variances_match_a_brute_force_integral():
    rows, (angle, weights) = simulate(5, 24), angles(40)
    outer, inner = np.tan(angle)[:, None, None, None] ** 2, np.tan(angle)[:, None, None] ** 2
    V = np.eye(24) + outer * same_group(rows, "g") + inner * same_group(rows, "g", "h")
    logs, w, b = dense(rows, V)
    post = fit(NESTED, rows)
    mass = np.outer(weights, weights) * np.exp(logs - post.log_marginal())
    sd = post["sd_g:h"]
    np.testing.assert_allclose(
        [1, *post.mean()["w"], sd.mean() ** 2 + sd.sd() ** 2],
        [mass.sum(), *np.tensordot(mass, w), np.sum(mass * inner.ravel() * b / 10)],
        rtol=1e-5,
    )


@pytest.mark.slow
def test_correlated_effects_match_a_brute_force_integral():
    """It runs over the eigenvalues tan² of Ψ and its angle, in which the prior is symmetric."""
    rows, (angle, weights), turns = simulate(6, 18), angles(24), np.arange(96) * np.pi / 96
    Z = np.column_stack([np.ones(18), rows["x"]])
    white = np.linalg.inv(linalg.sqrtm(Z.T @ Z / 18))
    grid = list(product(range(24), range(24), turns))
    i, j, turn = map(np.array, zip(*grid, strict=True))
    larger, share = angle[i], angle[j] / (np.pi / 2)
    both = np.tan([larger, larger * share]).T ** 2
    prior = weights[i] * weights[j] * larger * (both[:, 0] - both[:, 1]) / (1 + both).prod(axis=1)
    axes = white @ np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]).T
    cov = axes * both[:, None] @ axes.mT
    logs, w, b = dense(rows, np.eye(18) + Z @ cov @ Z.T * same_group(rows, "g"))
    post = fit(SLOPES, rows)
    mass = prior / prior.sum() * np.exp(logs - post.log_marginal())
    rho, sd = cov[:, 0, 1] / np.sqrt(cov[:, 0, 0] * cov[:, 1, 1]), post["sd_g[x]"]
    np.testing.assert_allclose(
        [1, *post.mean()["w"], sd.mean() ** 2 + sd.sd() ** 2],
        [mass.sum(), *mass @ w, mass @ (cov[:, 1, 1] * b / 7)],
        rtol=1e-4,
    )
    assert post["corr_g"].mean() == pytest.approx(mass @ rho, abs=2e-3)  # 96 turns are few


@pytest.mark.parametrize("many", [1000, 1], ids=["qr", "cholesky"])
@pytest.mark.parametrize("large", [1, 1e5])
def test_crossed_effects_given_their_variances_match_dense_algebra(monkeypatch, many, large):
    monkeypatch.setattr(elimination, "MANY_EFFECTS", many)
    rows, roots = simulate(), {"g": np.diag([0.8, 0.3]), "h": np.array([[0.6 * large]])}
    integrand, phi = conditional(fit(CROSSED, rows), roots)
    G, H, x = np.eye(8)[rows["g"]], np.eye(5)[rows["h"]], rows[["x"]].to_numpy()
    A = np.hstack([np.stack([G, G * x], axis=2).reshape(48, 16), H, x**0, x])
    sds = np.concatenate([np.tile([0.8, 0.3], 8), [0.6 * large] * 5])
    inverse = np.linalg.pinv(np.vstack([A, np.eye(21, 23) / sds[:, None]]))
    mean = inverse[:, :48] @ rows["y"]
    squares = np.sum((rows["y"] - A @ mean) ** 2) + np.sum((mean[:21] / sds) ** 2)
    given = integrand.given(phi).marginals()
    ours = [
        np.hstack([getattr(given[s], k).ravel() for s in ("u_g", "u_h", "w")])
        for k in ("loc", "scale")
    ]
    scale = np.linalg.norm(inverse, axis=1) * np.sqrt(squares / 46)
    np.testing.assert_allclose((ours[0] - mean) / scale, 0, atol=1e-8)
    np.testing.assert_allclose(ours[1], scale, rtol=1e-8)


@pytest.mark.slow
def test_draws_of_a_correlation_and_its_sds_match_their_marginals():
    post = fit(SLOPES, simulate(20, 160))
    draws, q = post.sample(20_000, seed=0), np.array([0.025, 0.5, 0.975])
    for site in ("sd_g", "corr_g", "sigma2"):
        below = [(draws[site] < x).mean(axis=0) for x in post[site].quantile(q)]
        z = (np.transpose(below) - q) / np.sqrt(q * (1 - q) / 20_000)
        assert np.abs(z).max() < 4


def test_correlated_slopes_depend_on_neither_units_nor_zeros():
    rows = simulate(20, 160)
    moved = rows.assign(x=1e3 * (rows["x"] + 2000), y=1e-6 * (rows["y"] + 1e6))
    a, b = (fit(SLOPES, r) for r in (rows, moved))
    for name in ("w[x]", "sd_g[x]", "u_g[3, x]"):
        np.testing.assert_allclose(1e9 * np.array(b[name].interval()), a[name].interval(), 1e-3)
    np.testing.assert_allclose(1e6 * b.predict(moved).sd(), a.predict(rows).sd(), rtol=1e-5)


@pytest.mark.parametrize("formula", ["y ~ x + (x || g)", "y ~ x + (1 | g:h)"])
def test_batches_that_bring_new_groups_equal_one_fit(formula):
    rows = simulate().sort_values("g", ascending=False)
    batches = (rows[:1], rows[1:20], rows[20:])
    assert_same(cj.stream(cj.MixedRegression(formula), batches), fit(formula, rows))


def test_a_score_is_the_predictive_density_for_known_and_new_groups():
    post = fit(NESTED, simulate())
    new = pd.DataFrame({"y": [1.0, 4, 2], "x": [0.5, 2, 1], "g": [3, 3, 99], "h": [1, 77, 1]})
    each = [post.score(new[i : i + 1]) for i in range(3)]
    np.testing.assert_allclose(each, post.predict(new).log_prob(new["y"]), atol=1e-5)


def test_rows_of_one_new_group_share_its_draw():
    post = fit(INTERCEPTS, simulate())
    new = post.predict({"x": [0.0] * 4, "g": [50, 50, 60, 3]}, noise=False)
    draws, sd = new.sample(20_000, seed=0), post["sd_g"]
    np.testing.assert_array_equal(draws[:, 0], draws[:, 1])
    assert np.var(draws[:, 0] - draws[:, 2]) == pytest.approx(
        2 * (sd.mean() ** 2 + sd.sd() ** 2), 0.1
    )
    np.testing.assert_allclose((draws < new.quantile(0.1)).mean(axis=0), 0.1, atol=0.01)
    assert new.mean()[3] == pytest.approx(post["intercept"].mean() + post["u_g[3]"].mean())


def test_predictions_in_blocks_equal_those_made_at_once():
    rows = simulate()
    post, many = fit(INTERCEPTS, rows), pd.concat([rows] * 300)
    np.testing.assert_allclose(post.predict(many).sd()[-48:], post.predict(rows).sd())


@pytest.mark.parametrize("label", ["A ", "a", 1])
def test_a_known_label_in_another_form_is_not_taken_for_a_new_group(label):
    rows = simulate().assign(g=lambda d: d["g"].map("ABCDEFGH".__getitem__))
    with pytest.raises(cj.DataError, match=r"spell them alike|one type"):
        fit(INTERCEPTS, rows).predict({"x": [0.0], "g": [label]})


def test_a_declared_group_without_rows_has_the_populations_effect():
    rows = simulate()
    post = fit(INTERCEPTS, rows.assign(g=pd.Categorical(rows["g"], range(9))))
    assert post.log_marginal() == pytest.approx(fit(INTERCEPTS, rows).log_marginal())
    assert post["u_g[8]"].sd() == pytest.approx(np.hypot(post["sd_g"].mean(), post["sd_g"].sd()))


@pytest.mark.parametrize("formula", [INTERCEPTS, "y ~ x + (1 | g) + (1 | h)"])
def test_two_groups_leave_no_variance_for_what_their_spread_enters(formula):
    two, three = (fit(formula, simulate(groups)) for groups in (2, 3))
    for name in ("intercept", "sd_g", "u_g[0]"):
        assert two[name].sd() == np.inf
        assert np.isfinite([two[name].mean(), *two[name].interval(), three[name].sd()]).all()
    known, new = two.predict({"x": [0, 0], "g": [0, 9], "h": [0, 0]}).sd()
    assert np.isfinite([two["x"].sd(), two["sigma2"].sd(), known]).all()
    assert new == np.inf


def test_groups_a_million_sds_apart_keep_their_own_slope():
    rows = simulate(spread=1e6, slopes=0)
    apart = cj.exact(cj.LinearRegression("y ~ x + C(g)"), rows)
    post = fit(INTERCEPTS, rows)
    assert post["x"].mean() == pytest.approx(apart["x"].mean(), abs=1e-6)


def test_groups_that_are_all_zeros_are_ordinary():
    rows = simulate().assign(y=lambda d: d["y"] * (d["g"] > 2))
    assert np.isfinite(fit(INTERCEPTS, rows).summary()).all(axis=None)


@pytest.mark.parametrize(
    ("formula", "rows", "words"),
    [
        (INTERCEPTS, simulate(1), "1 group with rows, which is too few"),
        ("y ~ C(g) + (1 | g)", simulate(), "too few groups for the weights"),
        (INTERCEPTS, simulate().assign(y=lambda d: d["g"] ** 2 + d["x"]), "exactly"),
        (INTERCEPTS, simulate(8, 8).assign(y=0.0), "exactly"),
        ("y ~ x + I(2 * x) + (1 | g)", simulate(), "collinear"),
        (INTERCEPTS, simulate(2, 2), "2 observations are too few"),
    ],
)
def test_data_that_leave_the_posterior_open_are_refused_until_more_come(formula, rows, words):
    post = fit(formula, rows)
    with pytest.raises(cj.ImproperPosteriorError, match=words):
        post.mean()
    if formula == INTERCEPTS:
        assert np.isfinite(post.update(simulate()).mean()["w"]).all()


@pytest.mark.parametrize(
    ("formula", "prior", "count"),
    [("y ~ (x | g) + (1 | h)", None, 4), ("y ~ (x + h | g)", None, 6), (SLOPES, cj.GPrior(), 4)],
)
def test_more_than_three_variances_are_refused_with_the_count(formula, prior, count):
    for call in (cj.exact, cj.check):
        with pytest.raises(cj.NotConjugateError, match=rf"has {count} variance.*cj\.nuts"):
            call(cj.MixedRegression(formula, prior=prior), simulate())


def test_two_large_factors_are_refused_before_their_matrix_is_made():
    rows = simulate(20_000, 40_000).assign(h=np.arange(40_000) % 10_001)
    with pytest.raises(cj.DataError, match=r"10,003 effects and weights, and the limit is 5,000"):
        fit("y ~ x + (1 | g) + (1 | h)", rows)


def test_as_the_sds_prior_narrows_the_evidence_is_that_of_a_regression():
    rows, prior = simulate(), cj.GPrior()
    plain = cj.exact(cj.LinearRegression("y ~ x", prior=prior), rows)
    mixed = fit(INTERCEPTS, simulate(spread=0, slopes=0), prior=prior, sd_scale=1e-9)
    none = cj.exact(plain.model, simulate(spread=0, slopes=0))
    assert mixed.log_evidence() == pytest.approx(none.log_evidence(), abs=1e-5)
    table = cj.compare({"plain": plain, "mixed": fit(INTERCEPTS, rows, prior=prior)})
    assert table.index[0] == "mixed"


def test_the_prior_of_an_sd_is_half_cauchy_in_sds_of_the_noise():
    prior = cj.NormalInverseGamma(mean=0, precision=1, shape=1e8, scale=9e8)
    sd = fit(INTERCEPTS, simulate(), prior=prior, sd_scale=2).prior_marginals()["sd_g"]
    np.testing.assert_allclose(
        sd.cdf([1, 6, 50]), stats.halfcauchy.cdf([1, 6, 50], 0, 6), atol=1e-4
    )
    assert sd.mean() == np.inf


def test_the_forest_shows_each_groups_own_line_beside_the_pooled_one():
    rows = simulate(20, 160)
    post = fit(SLOPES, rows)
    slopes = post.plot().axes[1]
    points = {line.get_label(): line.get_xdata() for line in slopes.lines}
    order = [int(label.get_text()) for label in slopes.get_yticklabels()]
    own = [np.polyfit(*rows.query(f"g == {g}")[["x", "y"]].to_numpy().T, 1)[0] for g in order]
    np.testing.assert_allclose(
        points["the group's data alone"], own - post["w[x]"].mean(), atol=0.01
    )
    np.testing.assert_allclose(
        points["pooled, with 95% interval"], post["u_g"].quantile(0.5)[order, 1]
    )


def test_a_contrast_of_weights_is_the_populations_line():
    post = fit(INTERCEPTS, simulate())
    line, new = post.contrast({"intercept": 1, "x": 2}), post.predict({"x": [2], "g": [99]})
    spread = post["sd_g"].mean() ** 2 + post["sd_g"].sd() ** 2 + post["sigma2"].mean()
    assert line.sd() ** 2 + spread == pytest.approx(new.sd()[0] ** 2)


def test_many_groups_are_checked_on_some_that_leave_no_weight_open():
    rows = simulate(500, 2000).assign(rare=lambda d: 1.0 * (d["g"] == 77))
    post = fit("y ~ x + rare + (1 | g) + (1 | h)", rows)
    _, target, coverage = surrogate(post, 30, np.random.default_rng(0))
    assert "25 of 500 groups of g and 5 of 5 groups of h" in coverage
    assert np.isfinite(target.family.marginals()["w"].sd()).all()


@pytest.mark.slow
def test_nuts_agrees_in_the_funnel_of_correlated_effects():
    rows = simulate(spread=0, slopes=0).assign(x=lambda d: d["x"] + 50)
    report = cj.check(cj.MixedRegression(SLOPES), rows, draws=1000)
    assert report.verdict == "agree", report


@pytest.mark.slow
def test_nuts_samples_four_variances_whole_and_matches_importance_sampling():
    model, rows = cj.MixedRegression("y ~ x + (x | g) + (1 | h)"), simulate(12, 96)
    tree = cj.nuts(model, rows, draws=1000, max_parameters=5)
    assert tree.posterior["u_g"].shape == (4, 1000, 12, 2)
    assert not tree.sample_stats["diverging"].any()
    integrand = posterior_of(model, model.read(rows))._integrand
    peak = integrand.peak()
    proposal = stats.multivariate_t(peak.centre, 3 * peak.basis @ peak.basis.T, df=3, seed=0)
    phi = proposal.rvs(20_000).clip(-15, 15)
    weights = special.softmax(integrand.log_density(phi) - proposal.logpdf(phi))
    rho = integrand.covariances[0].parameters(phi[:, :3])[1][:, 0]
    ratio = tree.posterior["sd_h"] / np.sqrt(tree.posterior["sigma2"])
    assert float(tree.posterior["corr_g"].mean()) == pytest.approx(weights @ rho, abs=0.04)
    assert float(np.log(ratio).mean()) == pytest.approx(weights @ phi[:, 3], abs=0.1)
