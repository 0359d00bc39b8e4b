"""Conjugate programs in many styles, each with its posterior by the textbook's formula.

An example returns its function, its arguments, and the marginal of each site from SciPy.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro import handlers, plate, sample
from numpyro.contrib.control_flow import scan
from numpyro.infer.reparam import LocScaleReparam
from scipy import stats

GALLERY = {}


def example(function):
    GALLERY[function.__name__] = lambda: function(np.random.default_rng(0))
    return function


def gamma(a, b):
    return stats.gamma(a, scale=1 / np.asarray(b))


def dirichlet(alpha):
    return stats.beta(alpha, alpha.sum(axis=-1, keepdims=True) - alpha)


def condition(mean, cov, H, noise, y):
    """Dense conditioning of x ~ Normal(mean, cov) on y ~ Normal(H x, noise): means and sds."""
    gain = cov @ H.T @ np.linalg.inv(H @ cov @ H.T + noise)
    return mean + gain @ (y - H @ mean), np.sqrt(np.diag(cov - gain @ H @ cov))


def normal_inverse_gamma(mean, cov, a, b, X, y):
    """The marginals of w, and the two parameters of σ²."""
    S = np.eye(len(y)) + X @ cov @ X.T
    a, b = a + len(y) / 2, b + (y - X @ mean) @ np.linalg.solve(S, y - X @ mean) / 2
    centre, spread = condition(mean, cov, X, np.eye(len(y)), y)
    return (2 * a, centre, spread * np.sqrt(b / a)), a, b


@example
def coin_from_a_list(rng):
    def model(flips):
        theta = sample("theta", dist.Beta(2, 3))
        sample("flips", dist.Bernoulli(theta), obs=flips)

    return model, ([1, 0, 1, 1, 1],), {"theta": stats.beta(6, 4)}


@example
def ab_test_with_uniform_priors(rng):
    def model(visits, sales):
        for arm in "AB":
            p = sample(f"p_{arm}", dist.Uniform(0, 1))
            sample(f"sales_{arm}", dist.Binomial(visits[arm], p), obs=sales[arm])
        numpyro.deterministic("odds", jnp.log(p / (1 - p)))

    data = {"A": 120, "B": 90}, {"A": 14, "B": 19}
    return model, data, {"p_A": stats.beta(15, 107), "p_B": stats.beta(20, 72)}


@example
def coins_by_group(rng):
    def model(group, y):
        with plate("coin", 4):
            theta = sample("theta", dist.Beta(1.5, 2.5))
        with plate("row", len(y)):
            sample("y", dist.Bernoulli(probs=theta[group]), obs=y)

    group, y = rng.integers(3, size=30), rng.random(30) < 0.4
    heads, n = np.bincount(group, y, 4), np.bincount(group, minlength=4)
    data = pd.Series(group, dtype="int32"), pd.Series(y)
    return model, data, {"theta": stats.beta(1.5 + heads, 2.5 + n - heads)}


@example
def noisy_channel_with_where(rng):
    def model(sent, received):
        error = sample("error", dist.Beta(1, 9))
        sample("received", dist.Bernoulli(jnp.where(sent, 1 - error, error)), obs=received)

    sent, wrong = rng.random(40) < 0.5, rng.random(40) < 0.2
    return model, (sent, sent ^ wrong), {"error": stats.beta(1 + wrong.sum(), 49 - wrong.sum())}


@example
def geometric_and_binomial_together(rng):
    def model(waits, hits):
        p = sample("p", dist.Beta(2.0, 2.0))
        sample("waits", dist.Geometric(p), obs=waits)
        sample("hits", dist.Binomial(10, p), obs=hits)

    return model, (jnp.array([3, 0, 5]), 4), {"p": stats.beta(2 + 3 + 4, 2 + 8 + 6)}


@example
def negative_binomial(rng):
    def model(y):
        p = sample("p", dist.Beta(1.0, 1.0))
        sample("y", dist.NegativeBinomialProbs(3.5, p).expand([4]).to_event(1), obs=y)

    return model, (np.array([2, 9, 0, 31]),), {"p": stats.beta(43, 15)}


@example
def genotypes_from_stacked_chances(rng):
    def model(counts):
        r = sample("r", dist.Beta(1.0, 1.0))
        chances = jnp.stack([(1 - r) / 2, r / 2, r / 2, (1 - r) / 2])
        sample("counts", dist.Multinomial(counts.sum(), chances), obs=counts)

    return model, (np.array([40, 7, 9, 44]),), {"r": stats.beta(17, 85)}


@example
def die_with_a_single_precision_prior(rng):
    alpha = jnp.array([0.75, 1.0, 2.0, 3.0])

    def model(rolls):
        theta = sample("theta", dist.Dirichlet(alpha))
        with plate("rolls", rolls.shape[0]):
            sample("roll", dist.Categorical(theta), obs=rolls)

    rolls = rng.integers(4, size=25)
    return model, (rolls,), {"theta": dirichlet(np.array(alpha, float) + np.bincount(rolls))}


@example
def polls(rng):
    def model(votes):
        share = sample("share", dist.Dirichlet(jnp.ones(3)))
        sample("votes", dist.Multinomial(votes.sum(-1), probs=share), obs=votes)

    return model, ([[10, 4, 1], [7, 7, 2]],), {"share": dirichlet(np.array([18.0, 12, 4]))}


@example
def markov_chain(rng):
    def model(states):
        P = sample("P", dist.Dirichlet(jnp.full((3, 3), 2.0)).to_event(1))
        sample("next", dist.Categorical(P[states[:-1]]), obs=states[1:])

    states = rng.integers(3, size=50)
    counts = pd.crosstab(states[:-1], states[1:]).to_numpy()
    return model, (states,), {"P": dirichlet(2.0 + counts)}


@example
def naive_bayes(rng):
    def model(X, label):
        pi = sample("pi", dist.Dirichlet(np.ones(2)))
        with plate("class", 2, dim=-2), plate("feature", 3, dim=-1):
            theta = sample("theta", dist.Beta(1.0, 1.0))
        label = sample("label", dist.Categorical(pi), obs=label)
        sample("X", dist.Bernoulli(jnp.take(theta, label, axis=0)).to_event(1), obs=X)

    X, label = rng.integers(2, size=(20, 3)), rng.integers(2, size=20)
    on, n = np.eye(2)[label].T @ X, np.bincount(label)
    expected = {"pi": dirichlet(1.0 + n), "theta": stats.beta(1 + on, 1 + n[:, None] - on)}
    return model, (X, label), expected


@example
def claims(rng):
    def model(exposure, counts=None):
        rate = sample("rate", dist.Gamma(2.0, 1.0))
        sample("counts", dist.Poisson(rate * exposure), obs=counts)

    return model, ([1.0, 2.5, 0.5], [3, 4, 1]), {"rate": gamma(10, 5)}


@example
def rates_from_a_data_frame(rng):
    def model(frame):
        rate = sample("rate", dist.Exponential(0.5), sample_shape=(3,))
        mean = frame["hours"].to_numpy() * rate[frame["pump"].to_numpy()] / 24
        sample("faults", dist.Poisson(mean), obs=frame["faults"].to_numpy())

    frame = pd.DataFrame({"pump": [0, 2, 1, 2], "hours": [48, 24, 96, 72], "faults": [5, 1, 0, 7]})
    return model, (frame,), {"rate": gamma([6, 1, 9], [2.5, 4.5, 4.5])}


@example
def waits_with_gaps_masked_out(rng):
    def model(y):
        rate = sample("rate", dist.Chi2(4))
        with handlers.mask(mask=~np.isnan(y)):
            sample("y", dist.Exponential(rate), obs=y)

    return model, ([0.5, None, 2.0, 1.25],), {"rate": gamma(5, 4.25)}


@example
def censored_lifetimes_with_weights(rng):
    def model(time, failed, copies):
        mean = sample("mean", dist.InverseGamma(3.0, 10.0))
        with handlers.scale(scale=copies):
            sample("failures", dist.Exponential(1 / mean).mask(failed), obs=time)
            sample("survivals", dist.Poisson(time / mean).mask(~failed), obs=0)

    data = np.array([2.0, 7.0, 9.0]), np.array([True, True, False]), np.array([1, 2, 3])
    return model, data, {"mean": stats.invgamma(6, scale=53)}


@example
def gamma_rate(rng):
    def model(y):
        rate = sample("rate", dist.Gamma(2.0, 3.0))
        sample("y", dist.Gamma(4.0, 0.5 * rate), obs=y)

    y = rng.gamma(4, size=8)
    return model, (y,), {"rate": gamma(34, 3 + y.sum() / 2)}


@example
def inverse_gamma_rate(rng):
    def model(y):
        sample("y", dist.InverseGamma(3.0, sample("b", dist.Gamma(1.0, 1.0))), obs=y)

    y = 1 / rng.gamma(3, size=8)
    return model, (y,), {"b": gamma(25, 1 + (1 / y).sum())}


@example
def pareto_shape_by_conditioning(rng):
    def model():
        sample("income", dist.Pareto(10.0, sample("alpha", dist.Gamma(2.0, 1.0))))

    y = 10 * (1 + rng.pareto(2, size=12))
    conditioned = handlers.condition(model, {"income": y})
    return conditioned, (), {"alpha": gamma(14, 1 + np.log(y / 10).sum())}


@example
def weibull_laplace_and_half_normal_scales(rng):
    def model(y):
        theta = sample("theta", dist.InverseGamma(3.0, 2.0).expand([3]))
        sample("weibull", dist.Weibull(theta[0] ** (1 / 1.7), 1.7), obs=y)
        sample("laplace", dist.Laplace(1.0, theta[1]), obs=y)
        sample("half", dist.HalfNormal(jnp.sqrt(theta[2])), obs=y)

    y = rng.weibull(1.7, size=10)
    b = 2 + np.array([(y**1.7).sum(), np.abs(y - 1).sum(), (y**2).sum() / 2])
    return model, (y,), {"theta": stats.invgamma([13, 13, 8], scale=b)}


@example
def normal_precision(rng):
    def model(y, counts):
        tau = sample("tau", dist.Gamma(2.0, 2.0))
        sample("y", dist.Normal(1.0, 1 / jnp.sqrt(counts * tau)), obs=y)

    y, counts = rng.normal(size=9), np.arange(1, 10)
    return model, (y, counts), {"tau": gamma(6.5, 2 + counts @ (y - 1) ** 2 / 2)}


@example
def normal_variance(rng):
    def model(y):
        sample("y", dist.Normal(0, sample("v", dist.InverseGamma(3, 2)) ** 0.5), obs=y)

    y = rng.normal(size=9)
    return model, (y,), {"v": stats.invgamma(7.5, scale=2 + y @ y / 2)}


@example
def normal_mean_in_a_python_loop(rng):
    def model(y):
        mu = sample("mu", dist.Normal(1.0, 2.0))
        for i, value in enumerate(y):
            sample(f"y{i}", dist.Normal(mu, 0.5), obs=value)

    return model, ([0.3, 1.1, 0.7],), {"mu": stats.norm((0.25 + 8.4) / 12.25, 12.25**-0.5)}


@example
def log_normal(rng):
    def model(y):
        sample("y", dist.LogNormal(sample("mu", dist.Normal()), 0.5), obs=y)

    y = rng.lognormal(size=6)
    return model, (y,), {"mu": stats.norm(4 * np.log(y).sum() / 25, 0.2)}


@example
def line_with_separate_coefficients(rng):
    def model(x, y=None):
        a, b = sample("a", dist.Normal(0, 10)), sample("b", dist.Normal(1, 3))
        mean = numpyro.deterministic("mean", a + b * (x - jnp.mean(x)) / jnp.std(x))
        sample("y", dist.Normal(mean, 0.7), obs=y)

    x, y = rng.normal(size=(2, 12))
    H = np.column_stack([np.ones(12), stats.zscore(x)])
    m, s = condition(np.array([0, 1]), np.diag([100, 9]), H, 0.49 * np.eye(12), y)
    return model, (x, y), {"a": stats.norm(m[0], s[0]), "b": stats.norm(m[1], s[1])}


@example
def regression_with_correlated_noise(rng):
    noise, prior = 0.6 ** np.abs(np.subtract.outer(*[np.arange(8)] * 2)), np.eye(3) + 0.5

    def model(X, y):
        w = sample("w", dist.MultivariateNormal(jnp.ones(3), precision_matrix=np.linalg.inv(prior)))
        sample("y", dist.MultivariateNormal(jnp.einsum("ij,j->i", X, w), noise), obs=y)

    X, y = rng.normal(size=(8, 3)), rng.normal(size=8)
    return model, (X, y), {"w": stats.norm(*condition(np.ones(3), prior, X, noise, y))}


SCHOOLS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def schools(y, sigma):
    mu = sample("mu", dist.Normal(0, 5))
    with plate("school", 8):
        theta = sample("theta", dist.Normal(mu, 6.0))
        sample("y", dist.Normal(theta, sigma), obs=y)


@example
def hierarchical_means(rng):
    cov = 25 + np.diag([0] + [36] * 8)
    m, s = condition(np.zeros(9), cov, np.eye(9)[1:], np.diag(SCHOOLS[1] ** 2), SCHOOLS[0])
    return schools, SCHOOLS, {"mu": stats.norm(m[0], s[0]), "theta": stats.norm(m[1:], s[1:])}


@example
def hierarchical_means_not_centred(rng):
    H = np.column_stack([np.ones(8), 6 * np.eye(8)])
    m, s = condition(np.zeros(9), np.diag([25] + [1] * 8), H, np.diag(SCHOOLS[1] ** 2), SCHOOLS[0])
    expected = {"mu": stats.norm(m[0], s[0]), "theta_decentered": stats.norm(m[1:], s[1:])}
    return handlers.reparam(schools, {"theta": LocScaleReparam(0)}), SCHOOLS, expected


def local_level(y):
    t = np.arange(1, len(y) + 1)
    return condition(0 * t, 0.25 * np.minimum.outer(t, t), np.eye(len(y)), np.eye(len(y)), y)


@example
def local_level_as_a_random_walk(rng):
    def model(y):
        sample("y", dist.Normal(sample("x", dist.GaussianRandomWalk(0.5, len(y))), 1.0), obs=y)

    y = rng.normal(size=12).cumsum()
    return model, (y,), {"x": stats.norm(*local_level(y))}


@example
def local_level_in_a_scan(rng):
    def model(y):
        def step(before, y):
            x = sample("x", dist.Normal(before, 0.5))
            sample("y", dist.Normal(x, 1.0), obs=y)
            return x, None

        scan(step, 0.0, y)

    y = rng.normal(size=12).cumsum()
    return model, (y,), {"x": stats.norm(*local_level(y))}


@example
def local_level_as_a_cumulative_sum(rng):
    def model(y):
        steps = sample("steps", dist.Normal(0, 0.5).expand([len(y)]))
        sample("y", dist.Normal(jnp.cumsum(steps), 1.0), obs=y)

    y = rng.normal(size=6)
    moments = condition(np.zeros(6), np.eye(6) / 4, np.tri(6), np.eye(6), y)
    return model, (y,), {"steps": stats.norm(*moments)}


@example
def team_totals_by_segment_sum(rng):
    team = np.array([0, 0, 1, 2, 2])

    def model(y):
        skill = sample("skill", dist.Normal(jnp.zeros(5), 1.0))
        totals = jax.ops.segment_sum(skill, team, 3)
        sample("y", dist.Normal(totals.at[1].set(skill.mean()), 0.5), obs=y)

    H, y = np.eye(3)[team].T, rng.normal(size=3)
    H[1] = 0.2
    moments = condition(np.zeros(5), np.eye(5), H, np.eye(3) / 4, y)
    return model, (y,), {"skill": stats.norm(*moments)}


@example
def regression_with_unknown_variance(rng):
    V = np.eye(2) + 0.5

    def model(X, y=None):
        sigma2 = sample("sigma2", dist.InverseGamma(3.0, 2.0))
        w = sample("w", dist.MultivariateNormal(jnp.zeros(2), sigma2 * V))
        with plate("row", len(X)):
            sample("y", dist.Normal(X @ w, jnp.sqrt(sigma2)), obs=y)

    X, y = rng.normal(size=(15, 2)), rng.normal(size=15)
    w, a, b = normal_inverse_gamma(np.zeros(2), V, 3, 2, X, y)
    return model, (X, y), {"sigma2": stats.invgamma(a, scale=b), "w": stats.t(*w)}


@example
def autoregression_with_unknown_precision(rng):
    def model(series):
        tau = sample("tau", dist.Gamma(3.0, 2.0))
        w = sample("w", dist.MultivariateNormal(0.0, precision_matrix=tau * jnp.eye(2) / 4))
        sample("y", dist.Normal(w[0] + w[1] * series[:-1], jax.lax.rsqrt(tau)), obs=series[1:])

    y = rng.normal(size=25)
    X = np.column_stack([np.ones(24), y[:-1]])
    w, a, b = normal_inverse_gamma(np.zeros(2), 4 * np.eye(2), 3, 2, X, y[1:])
    return model, (y,), {"tau": gamma(a, b), "w": stats.t(*w)}


@example
def a_mean_and_a_variance_for_each_group(rng):
    def model(group, y):
        with plate("group", 3):
            sd = jnp.sqrt(sample("v", dist.InverseGamma(3.0, 2.0)))
            mu = sample("mu", dist.Normal(1.0, 2 * sd))
        sample("y", dist.Normal(mu[group], sd[group]), obs=y)

    group, y = np.arange(18) % 3, rng.normal(size=18)
    prior = np.ones(1), 4 * np.eye(1), 3, 2, np.ones((6, 1))
    w, a, b = zip(*(normal_inverse_gamma(*prior, y[g::3]) for g in range(3)), strict=True)
    mu = stats.t(*(np.ravel(part) for part in zip(*w, strict=True)))
    return model, (group, y), {"v": stats.invgamma(a, scale=b), "mu": mu}


class InverseWishart:
    """The entries' means and sds, which SciPy has."""

    def __init__(self, df, scale):
        self.mean, self.std = stats.invwishart(df, scale).mean, self._std
        self.variance = stats.invwishart(df, scale).var()

    def _std(self):
        return np.sqrt(self.variance)


@example
def normal_inverse_wishart(rng):
    psi = np.array([[2.0, 0.5], [0.5, 1.0]])

    def model(Y=None):
        cov = sample("cov", dist.InverseWishart(5.0, psi))
        mu = sample("mu", dist.MultivariateNormal(jnp.ones(2), cov / 0.5))
        sample("Y", dist.MultivariateNormal(mu, scale_tril=jnp.linalg.cholesky(cov)), obs=Y)

    Y = rng.normal(size=(20, 2))
    gap = Y.mean(axis=0) - 1
    scale = psi + 19 * np.cov(Y.T) + 0.5 * 20 / 20.5 * np.outer(gap, gap)
    mu = stats.t(24, (0.5 + Y.sum(axis=0)) / 20.5, np.sqrt(np.diag(scale) / 20.5 / 24))
    return model, (Y,), {"cov": InverseWishart(25, scale), "mu": mu}


@example
def covariance_with_a_known_mean(rng):
    def model(Y):
        cov = sample("cov", dist.InverseWishart(4.0, jnp.eye(2)))
        with plate("row", len(Y)):
            sample("Y", dist.MultivariateNormal(jnp.ones(2), 2 * cov), obs=Y)

    Y = rng.normal(size=(20, 2))
    return model, (Y,), {"cov": InverseWishart(24, np.eye(2) + (Y - 1).T @ (Y - 1) / 2)}


@example
def unrelated_parts_and_a_covariate_with_its_own_density(rng):
    def model(x, y, k):
        x = sample("x", dist.StudentT(4.0), obs=x)
        slope, rate = sample("slope", dist.Normal()), sample("rate", dist.Gamma(2.0, 1.0))
        sample("unused", dist.Beta(2.0, 5.0))
        sample("y", dist.Normal(jax.vmap(lambda x: slope * x)(x)), obs=y)
        sample("k", dist.Poisson(rate * jnp.exp(x)), obs=k)

    (x, y), k = rng.normal(size=(2, 7)), rng.poisson(2, 7)
    expected = {
        "slope": stats.norm(x @ y / (1 + x @ x), (1 + x @ x) ** -0.5),
        "rate": gamma(2 + k.sum(), 1 + np.exp(x).sum()),
        "unused": stats.beta(2, 5),
    }
    return model, (x, y, k), expected
