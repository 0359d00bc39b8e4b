"""Programs that are conjugate given a few scalars, in the styles in which people write them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, factor, handlers, plate, sample
from numpyro.contrib.control_flow import scan
from numpyro.distributions import constraints
from numpyro.infer.reparam import LocScaleReparam


class Entry(NamedTuple):
    program: object
    data: tuple
    over: tuple[str, ...]


GALLERY: dict[str, Entry] = {}


def entry(over, *data):
    def add(program):
        GALLERY[program.__name__] = Entry(program, data, tuple(over.split()))
        return program

    return add


def flat(*shape, support=constraints.real):
    return dist.ImproperUniform(support, (), shape)


rng = np.random.default_rng(0)
x = rng.normal(size=40)
X = np.column_stack([np.ones(40), x, rng.normal(size=40)])
y = X @ [1.0, 2.0, -0.5] + rng.normal(0, 0.8, 40)
group = np.arange(40) % 8
grouped = y + rng.normal(0, 1.5, 8)[group] + rng.normal(0, 1.2, 8)[group] * x
series = np.cumsum(rng.normal(0, 0.7, 30)) + rng.normal(0, 1.0, 30)
trials = rng.integers(15, 40, 12)
successes = rng.binomial(trials, rng.beta(3, 6, 12))
exposure = rng.uniform(1, 10, 12)
events = rng.poisson(rng.gamma(2, 1, 12) * exposure)
before_and_after = rng.poisson(np.where(np.arange(30) < 12, 4.0, 1.8))
shifted = rng.normal(np.where(np.arange(24) < 9, 0.0, 1.5), 1.0)
inputs = np.linspace(-3, 3, 12)
curve = np.sin(1.3 * inputs) + rng.normal(0, 0.3, 12)
#: Rubin (1981).
SCHOOLS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18]), np.array([28.0, 8, -3, 7, -1, 1, 18, 12])


@entry("sigma", X, y)
def half_normal_regression(X, y=None):
    w = sample("w", dist.Normal(0.0, 5.0).expand([X.shape[1]]).to_event(1))
    sigma = sample("sigma", dist.HalfNormal(2.0))
    with plate("row", len(X)):
        sample("y", dist.Normal(X @ w, sigma), obs=y)


@entry("sigma", x, y)
def exponential_regression(x, y=None):
    a = sample("a", dist.Normal(0.0, 2.0))
    b = sample("b", dist.Normal(0.0, 2.0))
    sigma = sample("sigma", dist.Exponential(1.0))
    sample("y", dist.Normal(deterministic("mu", a + b * x), sigma), obs=y)


@entry("sigma", X, y)
def flat_regression(X, y=None):
    w = sample("w", flat(X.shape[1]))
    sigma = sample("sigma", flat(support=constraints.positive))
    sample("y", dist.Normal(jnp.dot(X, w), sigma), obs=y)


@entry("log_sigma", x, np.exp(y))
def log_normal_regression(x, y=None):
    a, b = sample("ab", dist.MultivariateNormal(np.zeros(2), np.array([[4.0, 1], [1, 4]])))
    sigma = deterministic("sigma", jnp.exp(sample("log_sigma", dist.Normal(0.0, 1.0))))
    sample("y", dist.LogNormal(a + b * x, sigma), obs=y)


@entry("tau", x, np.where(np.arange(40) % 7, y, np.nan), rng.uniform(0.5, 2, 40))
def weighted_regression_with_gaps(x, y, weights):
    a = sample("a", dist.Normal(0.0, 100.0))
    b = sample("b", dist.Normal(0.0, 100.0))
    tau = sample("tau", dist.Gamma(0.01, 0.01))
    with handlers.mask(mask=~np.isnan(y)):
        sample("y", dist.Normal(a + b * x, 1 / jnp.sqrt(tau * weights)), obs=np.nan_to_num(y))


@entry("a sigma", x + 3, y)
def student_intercept(x, y=None):
    a = sample("a", dist.StudentT(3.0, 0.0, 10.0))
    b = sample("b", dist.Normal(0.0, 5.0))
    sample("y", dist.Normal(a + b * x, sample("sigma", dist.Uniform(0.0, 20.0))), obs=y)


@entry("scale", X, y)
def ridge_with_conjugate_variance(X, y=None):
    sigma = jnp.sqrt(sample("sigma2", dist.InverseGamma(2.0, 1.0)))
    scale = sample("scale", dist.HalfCauchy(1.0))
    w = sample("w", dist.Normal(jnp.zeros(3), scale * sigma))
    sample("y", dist.Normal(X @ w, sigma), obs=y)


@entry("s", x, y)
def heteroscedastic(x, y=None):
    w = sample("w", dist.Normal(0.0, 3.0).expand([2]))
    s = sample("s", dist.Normal(0.0, 0.5).expand([2]))
    sample("y", dist.Normal(w[0] + w[1] * x, jnp.exp(s[0] + s[1] * x)), obs=y)


@entry("decay sigma", inputs + 3, 3 * np.exp(-0.7 * (inputs + 3)) + rng.normal(0, 0.15, 12))
def exponential_decay(t, y=None):
    height = sample("height", dist.Normal(0.0, 5.0))
    decay = sample("decay", dist.LogNormal(0.0, 0.5))
    sigma = sample("sigma", dist.HalfNormal(1.0))
    sample("y", dist.Normal(height * jnp.exp(-decay * t), sigma), obs=y)


@entry("tau", *SCHOOLS)
def centred_schools(sigma, y=None):
    mu = sample("mu", dist.Normal(0.0, 5.0))
    tau = sample("tau", dist.HalfCauchy(5.0))
    with plate("school", len(sigma)):
        theta = sample("theta", dist.Normal(mu, tau))
        sample("y", dist.Normal(theta, sigma), obs=y)


@entry("tau", *SCHOOLS)
def noncentred_schools(sigma, y=None):
    mu = sample("mu", dist.Normal(0.0, 5.0))
    tau = sample("tau", dist.HalfCauchy(5.0))
    with plate("school", len(sigma)):
        theta = deterministic("theta", mu + tau * sample("z", dist.Normal()))
        sample("y", dist.Normal(theta, sigma), obs=y)


@entry("tau", *SCHOOLS)
def reparametrised_schools(sigma, y=None):
    with handlers.reparam(config={"theta": LocScaleReparam(0)}):
        centred_schools(sigma, y)


@entry("sigma", series)
def ar2_with_scan(y):
    a1, a2, const = (sample(name, dist.Normal(0.0, 1.0)) for name in ("a1", "a2", "const"))
    sigma = sample("sigma", dist.HalfNormal(1.0))

    def step(carry, _):
        now = sample("y", dist.Normal(const + a1 * carry[0] + a2 * carry[1], sigma))
        return (now, carry[0]), None

    with handlers.condition(data={"y": y[2:]}):
        scan(step, (y[1], y[0]), jnp.arange(len(y) - 2))


@entry("phi kappa", trials, successes)
def beta_binomial(n, k=None):
    phi = sample("phi", dist.Uniform(0.0, 1.0))
    kappa = sample("kappa", dist.Pareto(1.0, 1.5))
    with plate("player", len(n)):
        theta = sample("theta", dist.Beta(phi * kappa, (1 - phi) * kappa))
        sample("k", dist.Binomial(n, theta), obs=k)


@entry("alpha beta", exposure, events)
def gamma_poisson(time, failures=None):
    alpha = sample("alpha", dist.Exponential(1.0))
    beta = sample("beta", dist.Gamma(0.1, 1.0))
    with plate("pump", len(time)):
        theta = sample("theta", dist.Gamma(alpha, beta))
        sample("failures", dist.Poisson(theta * time), obs=failures)


@entry("ab", trials, successes)
def tumours_with_a_factor(n, y=None):
    ab = sample("ab", flat(2, support=constraints.positive))
    factor("prior", -2.5 * jnp.log(ab.sum()))
    deterministic("log_ratio", jnp.log(ab[0] / ab[1]))
    deterministic("log_sum", jnp.log(ab.sum()))
    theta = sample("theta", dist.Beta(ab[0], ab[1]).expand([len(n)]))
    sample("y", dist.Binomial(n, theta), obs=y)


@entry("strength", group % 4, rng.choice(3, 40, p=[0.6, 0.3, 0.1]))
def dirichlet_hierarchy(group, answer=None):
    strength = sample("strength", dist.Gamma(4.0, 1.0))
    with plate("group", 4):
        theta = sample("theta", dist.Dirichlet(strength * jnp.ones(3)))
    sample("answer", dist.Categorical(theta[group]), obs=answer)


@entry("shape", rng.gamma(3, 2, 25))
def gamma_with_unknown_shape(y):
    shape = sample("shape", dist.HalfNormal(5.0))
    sample("y", dist.Gamma(shape, sample("rate", dist.Gamma(1.0, 1.0))), obs=y)


@entry("slope", x, rng.poisson(3 * np.exp(0.4 * x)))
def poisson_with_a_conjugate_baseline(x, counts=None):
    baseline = sample("baseline", dist.Gamma(2.0, 0.5))
    slope = sample("slope", dist.Normal(0.0, 1.0))
    sample("counts", dist.Poisson(baseline * jnp.exp(slope * x)), obs=counts)


@entry("sd_a sd_b sigma", group, x, grouped)
def varying_intercepts_and_slopes(group, x, y=None):
    mu_a, mu_b = sample("mu_a", dist.Normal(0.0, 10.0)), sample("mu_b", dist.Normal(0.0, 10.0))
    sd_a, sd_b = sample("sd_a", dist.HalfNormal(3.0)), sample("sd_b", dist.HalfNormal(3.0))
    with plate("group", 8):
        a, b = sample("a", dist.Normal(mu_a, sd_a)), sample("b", dist.Normal(mu_b, sd_b))
    sigma = sample("sigma", dist.HalfNormal(3.0))
    sample("y", dist.Normal(a[group] + b[group] * x, sigma), obs=y)


@entry("scales", group, np.arange(40) // 8, grouped)
def crossed_effects(row, column, y=None):
    scales = sample("scales", dist.LogNormal(0.0, 0.5).expand([3]))
    u, v = sample("u", dist.Normal().expand([8])), sample("v", dist.Normal().expand([5]))
    mean = sample("mu", dist.Normal(0.0, 5.0)) + scales[0] * u[row] + (scales[1] * v)[column]
    sample("y", dist.Normal(mean, scales[2]), obs=y)


@entry("q r", series)
def local_level(y):
    q, r = sample("q", dist.InverseGamma(3.0, 1.0)), sample("r", dist.InverseGamma(3.0, 2.0))
    level = sample("level", dist.GaussianRandomWalk(jnp.sqrt(q), len(y)))
    sample("y", dist.Normal(level, jnp.sqrt(r)), obs=y)


@entry("rho step noise", series[:12])
def latent_autoregression_with_scan(y):
    rho = sample("rho", dist.TruncatedNormal(0.5, 0.3, low=-1.0, high=1.0))
    step, noise = (sample(name, dist.LogNormal(-0.3, 0.3)) for name in ("step", "noise"))

    def transition(state, observed):
        state = sample("state", dist.Normal(rho * state, step))
        sample("y", dist.Normal(state, noise), obs=observed)
        return state, None

    scan(transition, 0.0, y)


@entry("day", before_and_after)
def change_point(counts):
    early, late = sample("early", dist.Exponential(0.3)), sample("late", dist.Exponential(0.3))
    day = sample("day", dist.DiscreteUniform(1, len(counts) - 1))
    rate = jnp.where(jnp.arange(len(counts)) < day, early, late)
    sample("counts", dist.Poisson(rate), obs=counts)


@entry("day sigma", shifted)
def change_of_mean(y):
    day = sample("day", dist.Categorical(jnp.ones(len(y)) / len(y)))
    means = sample("means", dist.Normal(0.0, 2.0).expand([2]))
    sigma = sample("sigma", dist.HalfCauchy(1.0))
    sample("y", dist.Normal(means[(jnp.arange(len(y)) >= day).astype(int)], sigma), obs=y)


@entry("included sigma", X[:, 2], y - 2 * x + 0.3 * X[:, 2])
def spike_and_slab(x, y=None):
    included = sample("included", dist.Bernoulli(0.5))
    a, b = sample("a", dist.Normal(0.0, 2.0)), sample("b", dist.Normal(0.0, 0.5))
    sample("y", dist.Normal(a + included * b * x, sample("sigma", dist.Exponential(1.0))), obs=y)


def kernel(x, variance, length):
    return variance * jnp.exp(-0.5 * ((x[:, None] - x) / length) ** 2)


@entry("variance length noise", inputs, curve)
def gaussian_process(x, y=None):
    variance, length, noise = (
        sample(name, dist.LogNormal(0.0, 1.0)) for name in ("variance", "length", "noise")
    )
    K = kernel(x, variance, length) + noise**2 * jnp.eye(len(x))
    sample("y", dist.MultivariateNormal(jnp.zeros(len(x)), K), obs=y)


@entry("length noise", inputs, curve)
def latent_gaussian_process(x, y=None):
    length, noise = sample("length", dist.Gamma(8.0, 8.0)), sample("noise", dist.Gamma(6.0, 15.0))
    L = jnp.linalg.cholesky(kernel(x, 1.0, length) + 1e-6 * jnp.eye(len(x)))
    f = deterministic("f", L @ sample("z", dist.Normal().expand([len(x)])))
    sample("y", dist.Normal(f, noise), obs=y)


@entry("rho sigma", x[:15], y[:15])
def correlated_errors(x, y=None):
    w = sample("w", dist.Normal(0.0, 3.0).expand([2]))
    rho, sigma = sample("rho", dist.Beta(2.0, 2.0)), sample("sigma", dist.HalfNormal(2.0))
    lags = np.abs(np.arange(len(x))[:, None] - np.arange(len(x)))
    sample("y", dist.MultivariateNormal(w[0] + w[1] * x, sigma**2 * rho**lags), obs=y)


#: Racine and others (1986), as in Bayesian Data Analysis.
@entry("alpha beta", np.array([-0.86, -0.3, -0.05, 0.73]), np.full(4, 5), np.array([0, 1, 3, 5]))
def bioassay(dose, animals, deaths=None):
    alpha, beta = sample("alpha", flat()), sample("beta", flat())
    sample("deaths", dist.Binomial(animals, logits=alpha + beta * dose), obs=deaths)


@entry("mu sigma nu", y)
def robust_mean(y):
    mu, sigma = sample("mu", dist.Normal(0.0, 5.0)), sample("sigma", dist.HalfNormal(5.0))
    sample("y", dist.StudentT(sample("nu", dist.Gamma(2.0, 0.1)), mu, sigma), obs=y)


@entry("a b", x, (y > 1 + rng.normal(0, 2, 40)).astype(int))
def probit(x, y=None):
    a, b = sample("a", dist.Normal(0.0, 2.0)), sample("b", dist.Normal(0.0, 2.0))
    sample("y", dist.Bernoulli(jax.scipy.special.ndtr(a + b * x)), obs=y)
