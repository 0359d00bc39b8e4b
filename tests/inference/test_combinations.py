import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import statsmodels.formula.api as smf
from scipy import integrate, stats

import conjugant as cj

BIRDS = cj.datasets.penguins().dropna()
FORMULA = "mass ~ flipper + species"
GAP = {"species[T.Gentoo]": 1, "w[species[T.Chinstrap]]": -1, "flipper": 2.5}


def test_a_contrast_of_weights_is_statsmodels_t_test():
    gap = cj.exact(cj.LinearRegression(FORMULA), BIRDS).contrast(GAP)
    test = smf.ols(FORMULA, BIRDS).fit().t_test([0, -1, 1, 2.5])
    np.testing.assert_allclose(gap.interval(), test.conf_int()[0], rtol=1e-10)
    assert 2 * gap.cdf(0) == pytest.approx(test.pvalue, rel=1e-8)
    assert gap.name == "w[species[T.Gentoo]] − w[species[T.Chinstrap]] + 2.5 w[flipper]"


def test_a_contrast_under_a_g_prior_is_a_weight_of_the_recoded_model():
    def fit(formula):
        return cj.exact(cj.LinearRegression(formula, prior=cj.GPrior()), BIRDS[::9])

    gap = fit(FORMULA).contrast({"species[T.Gentoo]": 1, "species[T.Chinstrap]": -1})
    recoded = fit("mass ~ flipper + C(species, levels=['Chinstrap', 'Adelie', 'Gentoo'])")
    np.testing.assert_allclose(gap.summary(), recoded["w"].summary()[-1:], rtol=1e-7)


def test_a_contrast_with_the_intercept_is_the_line_at_that_point():
    post = cj.exact(cj.LinearRegression("mass ~ flipper", prior=cj.Ridge()), BIRDS[::30])
    line = post.predict({"flipper": [200]}, noise=False)
    at_200 = post.contrast({"intercept": 1, "flipper": 200})
    np.testing.assert_allclose(at_200.summary(), line.summary(), rtol=1e-8)


def test_a_contrast_of_a_mean_vector_is_a_student_t_with_n_less_d_degrees():
    Y = BIRDS[["bill_length", "bill_depth"]][:12]
    gap = cj.exact(cj.MultivariateNormal(), Y).contrast(
        {"mu[bill_length]": 1, "mu[bill_depth]": -2}
    )
    each = Y @ [1, -2]
    expected = stats.t(10, each.mean(), np.sqrt(each.var(ddof=0) / 10))
    np.testing.assert_allclose(gap.interval(), expected.interval(0.95), rtol=1e-10)


def test_a_contrast_of_a_t_tests_means_is_its_difference():
    post = cj.exact(cj.TTest(), BIRDS["mass"][:20], by=BIRDS["sex"][:20])
    gap = post.contrast({"male": 1, "female": -1})
    np.testing.assert_allclose(gap.summary(), post.difference().summary())


def test_one_entry_is_scaled_whatever_its_family():
    post = cj.exact(cj.Normal(), [1, 2, 4, 7, 8, 9])
    assert post.contrast({"sigma2": -2}).cdf(-30) == pytest.approx(post["sigma2"].sf(15))


def test_a_sum_of_uniform_chances_is_irwin_and_halls():
    post = cj.exact(cj.Coin(), [0] * 4, trials=[0] * 4, by=list("abcd"))
    total, x = post.contrast({"a": 1, "b": -1, "c": -1, "d": 1}), np.array([-1.7, -0.4, 0.1, 1.2])
    expected = stats.irwinhall(4, loc=-2)
    np.testing.assert_allclose(total.cdf(x), expected.cdf(x), atol=1e-8)
    np.testing.assert_allclose(total.log_prob(x), expected.logpdf(x), atol=1e-4)
    assert (total.mean(), total.sd()) == pytest.approx((0, expected.std()))


def test_rates_times_their_exposures_sum_to_a_gamma():
    exposure = {"a": 2.0, "b": 50.0, "c": 0.1}
    post = cj.exact(cj.Rate(), [0, 30, 4], exposure=list(exposure.values()), by=list(exposure))
    np.testing.assert_allclose(
        post.contrast(exposure).interval(), stats.gamma(35.5).interval(0.95), rtol=1e-8
    )


def test_means_of_two_rows_each_sum_to_a_cauchy():
    post = cj.exact(cj.Normal(), 1e6 + np.array([0, 2, 5, 9, 1, 7]), by=list("aabbcc"))
    total, x = post.contrast({"mu[a]": 1, "mu[b]": 1, "mu[c]": -2}), np.array([-90, 1, 12])
    np.testing.assert_allclose(total.cdf(x), stats.cauchy.cdf(x, 0, 1 + 2 + 6), atol=1e-8)


def test_the_mean_score_of_a_die_matches_the_inversion_of_a_sum_of_gammas():
    counts, stars = np.array([3, 0, 8, 20, 11]), np.arange(1, 6)
    mean = cj.exact(cj.Die(faces=stars), stars, weights=counts).contrast(
        {k: k for k in range(1, 6)}
    )

    def below(d):  # P(Σ (k − d) Gₖ < 0), by Gil-Pelaez's formula
        def part(t):
            return np.prod((1 - 1j * t * (stars - d)) ** -(counts + 1.0)).imag / t

        return 0.5 - integrate.quad(part, 0, np.inf, epsabs=1e-12)[0] / np.pi

    np.testing.assert_allclose(mean.cdf([3.3, 3.7, 4]), [*map(below, [3.3, 3.7, 4])], atol=1e-8)
    assert mean.sd() == pytest.approx(np.sqrt(stars @ stats.dirichlet(counts + 1).cov() @ stars))


def test_a_contrast_in_a_users_program_is_that_of_the_built_in_model():
    def line(X, y):
        sigma = numpyro.sample("sigma2", dist.InverseGamma(2.0, 3.0)) ** 0.5
        w = numpyro.sample("w", dist.Normal(np.zeros(2), sigma).to_event(1))
        numpyro.sample("y", dist.Normal(X @ w, sigma), obs=y)

    X, y = np.array([[1.0, 2], [2, 3], [4, 4]]), np.array([1.0, 0, 5])
    prior = cj.NormalInverseGamma(mean=0, precision=1, shape=2, scale=3)
    built_in = cj.exact(cj.LinearRegression(None, False, prior), X, y).contrast({"x0": 1, "x1": 3})
    own = cj.exact(line, X, y).contrast({"w[0]": 1, "w[1]": 3})
    np.testing.assert_allclose(own.summary(), built_in.summary())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fliper": 1}, "nearest names are 'flipper'"),
        ({"flipper": 1, "sigma2": 1}, "one site's entries"),
        ({"w": 1}, r"such as 'w\[intercept\]'"),
        ({"flipper": 1, "w[flipper]": 1}, "named twice"),
        ({"flipper": np.nan}, "one finite number"),
        ({"flipper": 0}, "Every coefficient is 0"),
        ([1, -1], "map names to numbers"),
    ],
)
def test_a_bad_contrast_is_refused(given, message):
    with pytest.raises(cj.DataError, match=message):
        cj.exact(cj.LinearRegression(FORMULA), BIRDS).contrast(given)
