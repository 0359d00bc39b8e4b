import numpy as np
from scipy import integrate, special, stats

import conjugant as cj
from tests.cases import Case

BY = np.resize(list("cabdefgh"), 16)


def double_integral(log_joint, t, greatest):
    """Over the logit or log t of the mean, on an even grid, and over τ by Gauss-Legendre."""
    share, weights = special.roots_sh_legendre(100)
    logs = log_joint(t[:, None], greatest[:, None] * share)
    return special.logsumexp(logs, b=greatest[:, None] * weights * (t[1] - t[0]))


def log_spread(tau, scale, greatest):
    def x(tau):
        return (tau**-2 - (0.99 / greatest) ** 2) ** -0.5

    before = stats.halfcauchy(0, 4 * scale)
    return before.logpdf(x(tau)) - before.logcdf(x(greatest)) + 3 * np.log(x(tau) / tau)


def coin_grid(heads, trials, by):
    """The log density of (logit μ, τ) and the data, values of logit μ, and the greatest τ."""
    names = np.unique(by)

    def greatest(t):
        mu = special.expit(t)
        v = mu * (1 - mu)
        return v / np.sqrt(v + 3 / len(names) * (mu**2 + (1 - mu) ** 2))

    def log_joint(t, tau):
        mu = special.expit(t)
        v = mu * (1 - mu)
        a, b = mu * (v / tau**2 - 1), (1 - mu) * (v / tau**2 - 1)
        logs = stats.beta.logpdf(mu, 0.5, 0.5) + np.log(v) + log_spread(tau, v, greatest(t))
        for name in names:
            k, n = heads[by == name].sum(), trials[by == name].sum()
            logs = logs + sum(np.log(a + i) for i in range(k))
            logs += sum(np.log(b + i) for i in range(n - k))
            logs -= sum(np.log(a + b + i) for i in range(n))
        return logs + np.log(special.comb(trials, heads)).sum()

    t = np.linspace(-10, 10, 301)
    return log_joint, t, greatest(t)


def rate_grid(counts, exposure, by, prior_mean=2.0):
    names = np.unique(by)
    ratio = np.sqrt(len(names) / 3)

    def log_joint(t, tau):
        mu = np.exp(t)
        a, b = mu**2 / tau**2, mu / tau**2
        logs = stats.gamma.logpdf(mu, 0.5, 0, 2 * prior_mean) + t + log_spread(tau, mu, mu * ratio)
        for name in names:
            k, e = counts[by == name].sum(), exposure[by == name].sum()
            logs = logs + sum(np.log((a + i) / (b + e)) for i in range(k)) - a * np.log1p(e / b)
        return logs + np.sum(counts * np.log(exposure) - special.gammaln(counts + 1))

    t = np.linspace(-8, 6, 301)
    return log_joint, t, np.exp(t) * ratio


def meta_evidence(y, se, by):
    def density(tau):
        cov = np.diag(se**2) + tau**2 * (by[:, None] == by) + 5**2
        return stats.multivariate_normal.pdf(y, np.ones(len(y)), cov) * stats.halfcauchy.pdf(
            tau, 0, 2
        )

    return np.log(integrate.quad(density, 0, 500, points=[2, 5, 20], epsabs=0, epsrel=1e-11)[0])


def flips(rng):
    trials = rng.integers(10, 30, 16)
    return rng.binomial(trials, np.resize(np.linspace(0.15, 0.7, 8), 16)), trials, BY


def claims(rng):
    exposure = rng.uniform(2, 6, 16)
    return rng.poisson(exposure * np.resize(np.linspace(0.5, 5, 8), 16)), exposure, BY


def estimates(rng):
    se = rng.uniform(0.5, 1.5, 16)
    return rng.normal(np.resize(np.linspace(-3, 6, 8), 16), se), se, BY


CASES = [
    Case(
        "hierarchical-coin",
        cj.HierarchicalCoin(),
        flips,
        lambda *data: double_integral(*coin_grid(*data)),
        lambda _, trials, by: ({"trials": trials, "by": by}, {"heads": (16,), "theta": (8,)}),
        by=True,
        slow=True,
    ),
    Case(
        "hierarchical-rate",
        cj.HierarchicalRate(prior_mean=2),
        claims,
        lambda *data: double_integral(*rate_grid(*data)),
        lambda _, exposure, by: ({"exposure": exposure, "by": by}, {"counts": (16,), "rate": (8,)}),
        by=True,
        slow=True,
    ),
    Case(
        "meta-analysis",
        cj.MetaAnalysis(prior_mean=1, prior_sd=5, tau_scale=2),
        estimates,
        meta_evidence,
        lambda _, se, by: ({"se": se, "by": by}, {"y": (16,), "theta": (8,)}),
        by=True,
    ),
]
