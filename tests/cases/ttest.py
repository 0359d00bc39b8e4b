import numpy as np
from scipy import integrate, special, stats

import conjugant as cj
from tests.cases import Case


def log_bayes_factor(t, df, size, scale=2**-0.5):
    """The noncentral t density of the statistic, averaged over the Cauchy, over the central one."""

    def joint(effect):
        return stats.nct.pdf(t, df, effect * np.sqrt(size)) * stats.cauchy.pdf(effect, 0, scale)

    centre = t / np.sqrt(size)
    ends = centre - 8 - abs(centre), centre + 8 + 3 * abs(centre)
    mass = integrate.quad(joint, *ends, points=[0, centre], epsabs=0, epsrel=1e-11, limit=200)[0]
    return np.log(mass) - stats.t.logpdf(t, df)


def evidence(y, by):
    a, b, n = y[by == "a"], y[by == "b"], len(y)
    t = stats.ttest_ind(b - 1, a).statistic
    squares = n * np.var(np.concatenate([a, b - 1]))
    null = special.gammaln((n - 1) / 2) - (n - 1) / 2 * np.log(np.pi * squares) - np.log(n) / 2
    return null + log_bayes_factor(t, n - 2, len(a) * len(b) / n)


def two_groups(rng):
    by = np.resize(list("abb"), 24)
    return rng.normal(5 + 2 * (by == "b"), 2), by


CASES = [Case("t-test", cj.TTest(null=1), two_groups, evidence, by=True)]
