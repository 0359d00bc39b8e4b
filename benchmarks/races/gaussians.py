"""Gaussians and gradient ascent"""

import numpy as np
from scipy import optimize, stats
from sklearn.covariance import EmpiricalCovariance

import conjugant as cj
from benchmarks.timing import Race


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


def univariate(y):
    yield Race(
        f"Normal mean and its interval, {len(y):,} values",
        lambda: cj.exact(cj.Normal(), y).marginal("mu").interval(),
        {"scipy ttest_1samp": lambda: stats.ttest_1samp(y, 0).confidence_interval()},
        same=close,
    )
    yield Race(
        f"NormalMean and its interval, {len(y):,} values",
        lambda: cj.exact(cj.NormalMean(2), y).marginal("mu").interval(),
        {"NumPy formula": lambda: stats.norm.interval(0.95, y.mean(), 2 / len(y) ** 0.5)},
        None,
        same=close,
    )


def multivariate(Y):
    size = f"{len(Y):,} × {Y.shape[1]}"
    yield Race(
        f"MultivariateNormal MLE, {size}",
        lambda: cj.exact(cj.MultivariateNormal(), Y).mle()["cov"],
        {
            "scikit-learn": lambda: EmpiricalCovariance().fit(Y).covariance_,
            "scipy fit": lambda: stats.multivariate_normal.fit(Y)[1],
        },
        same=close,
    )
    post = cj.exact(cj.MultivariateNormal(), Y)
    new, family = post.predict(), post.family
    peer = stats.multivariate_t(new.loc, new.root.T @ new.root, new.df)
    yield Race(
        f"Predictive log density, {size}",
        lambda: new.log_prob(Y),
        {"scipy multivariate_t": lambda: peer.logpdf(Y)},
        same=close,
    )
    draws = max(len(Y) // 100, 10)
    yield Race(
        f"{draws:,} draws of a covariance of {Y.shape[1]} columns",
        lambda: post.sample(draws, seed=0),
        {"scipy invwishart": lambda: stats.invwishart.rvs(family.df, family.scale, draws)},
    )


def ascent(y):
    def loss(u):
        return -stats.norm.logpdf(y, u[0], np.exp(u[1])).sum()

    def ours():
        return cj.optimize(cj.Normal(), y, target="mle").params["mu"]

    ours()
    return Race(
        f"Gradient ascent to a Normal's MLE, {len(y):,} values, once compiled",
        ours,
        {"scipy minimize": lambda: optimize.minimize(loss, [0, 0]).x[0]},
        None,
        same=close,
    )


def races(scale=1.0):
    rng = np.random.default_rng(0)
    yield from univariate(rng.normal(5, 2, max(int(1e7 * scale), 100)))
    yield from multivariate(rng.normal(5, 2, (max(int(1e6 * scale), 100), 20)))
    for rows in (100, max(int(1e5 * scale), 100)):
        yield ascent(rng.normal(5, 2, rows))
