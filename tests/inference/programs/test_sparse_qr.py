import tracemalloc

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import plate, sample
from scipy import sparse, stats

import conjugant as cj
from conjugant.inference.programs import forms, sparse_qr
from conjugant.inference.programs.sparse_qr import factorise


def random_map(rng, size):
    """A random linear function of a vector, written one of several ways, and its matrix."""
    rows, eye = int(rng.integers(1, 6)), np.eye(size)
    M, index, keep = (
        rng.normal(size=(rows, size)),
        rng.integers(-size, size, rows),
        rng.random(size),
    )
    ways = [
        (lambda x: M @ x, M),
        (lambda x: (x * M).sum(axis=1) / 3, M / 3),
        (lambda x: jnp.dot(x[None], M.T).T.reshape(-1), M),
        (lambda x: x[index], eye[index]),
        (lambda x: -jnp.cumsum(x[::-1]), -np.tri(size) @ eye[::-1]),
        (
            lambda x: jnp.where(keep > 0.5, x, x.mean()),
            np.where(keep[:, None] > 0.5, eye, 1 / size),
        ),
        (lambda x: jnp.concatenate([x[:1], 2 * x - x[0]]), np.vstack([eye[:1], 2 * eye - eye[0]])),
    ]
    return ways[rng.integers(len(ways))]


def random_network(rng):
    """Sites whose means are affine in earlier ones, and each as mean + factor @ white noise."""
    sites, means, factors, used = [], [], [], 0
    for i in range(rng.integers(3, 7)):
        maps = [(j, *random_map(rng, len(means[j]))) for j in rng.permutation(i)[:2]]
        size = max((len(M) for _, _, M in maps), default=3)
        maps = [(j, f, M) for j, f, M in maps if len(M) in (1, size)]
        offset, L = rng.normal(size=size), np.diag(rng.uniform(0.3, 2, size))
        if full := rng.random() < 0.4:
            L += np.tril(rng.normal(size=(size, size)), -1)
        factor = np.zeros((size, 60))
        factor[:, used : used + size], used = L, used + size
        means.append(offset + sum(M @ means[j] for j, _, M in maps))
        factors.append(factor + sum(M @ factors[j] for j, _, M in maps))
        sites.append((maps, offset, L, full))

    def model(data):
        values = []
        for i, (maps, offset, L, full) in enumerate(sites):
            loc = offset + sum(f(values[j]) for j, f, _ in maps)
            fn = dist.MultivariateNormal(loc, L @ L.T) if full else dist.Normal(loc, np.diag(L))
            values.append(jnp.asarray(sample(f"s{i}", fn, obs=data.get(i))))

    return model, means, factors


@pytest.mark.parametrize("seed", range(20))
def test_a_random_linear_gaussian_program_matches_dense_conditioning(seed):
    rng = np.random.default_rng(seed)
    model, means, factors = random_network(rng)
    seen = sorted(rng.permutation(len(means))[: rng.integers(1, len(means))].tolist())
    hidden = [i for i in range(len(means)) if i not in seen]
    data = {i: rng.normal(size=len(means[i])) for i in seen}
    post = cj.exact(model, data)

    (m, F), (n, G) = (
        (np.concatenate([means[i] for i in part]), np.vstack([factors[i] for i in part]))
        for part in (hidden, seen)
    )
    y, gain = np.concatenate(list(data.values())), F @ G.T @ np.linalg.inv(G @ G.T)
    expected = stats.multivariate_normal(m + gain @ (y - n), F @ F.T - gain @ G @ F.T)
    flat, draws = post._labelled.flatten, post.sample(5, seed)
    np.testing.assert_allclose(flat(post.mean()), expected.mean, atol=1e-8)
    np.testing.assert_allclose(flat(post.sd()), np.sqrt(np.diag(expected.cov)), rtol=1e-7)
    np.testing.assert_allclose(post.log_prob(draws), expected.logpdf(flat(draws)), atol=1e-6)
    assert post.log_evidence() == pytest.approx(stats.multivariate_normal(n, G @ G.T).logpdf(y))


@pytest.mark.parametrize("per_row", [1, 2, 3, 20])
def test_the_sparse_factor_is_that_of_the_dense_problem(per_row, rng):
    links = np.zeros((500, 300))
    np.put_along_axis(links, rng.integers(300, size=(500, per_row)), rng.normal(size=(500, 1)), 1)
    A, t = np.vstack([np.eye(300), links]), rng.normal(size=800)
    location, root, inverse = factorise(sparse.csr_array(A), t)
    np.testing.assert_allclose(location, np.linalg.lstsq(A, t)[0], atol=1e-11)
    np.testing.assert_allclose((root.T @ root).toarray(), A.T @ A, atol=1e-11)
    np.testing.assert_allclose((root @ inverse).toarray(), np.eye(300), atol=1e-11)
    assert np.log(root.diagonal()).sum() == pytest.approx(np.linalg.slogdet(A.T @ A)[1] / 2)


def test_a_hundred_thousand_groups_under_one_mean_take_memory_in_rows_plus_latents(rng):
    groups, rows = 100_000, 200_000

    def model(group, y):
        mu = sample("mu", dist.Normal(0.0, 10.0))
        with plate("group", groups):
            theta = sample("theta", dist.Normal(mu, 2.0))
        sample("y", dist.Normal(theta[group], 1.0), obs=y)

    group = rng.integers(groups, size=rows)
    y = rng.normal(3, 2, groups)[group] + rng.normal(size=rows)
    tracemalloc.start()
    post = cj.exact(model, group, y)
    mean, sd, peak = post.mean(), post.sd(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * (rows + groups)

    n, total = np.bincount(group, minlength=groups), np.bincount(group, y, groups)
    precision = 0.01 + (n / (1 + 4 * n)).sum()
    mu, given = (total / (1 + 4 * n)).sum() / precision, 1 / (n + 0.25)
    assert (mean["mu"], sd["mu"]) == pytest.approx((mu, precision**-0.5), rel=1e-9)
    np.testing.assert_allclose(mean["theta"], given * (total + mu / 4), atol=1e-9)
    np.testing.assert_allclose(sd["theta"] ** 2, given + (given / 4) ** 2 / precision, rtol=1e-9)


def test_a_long_local_level_matches_the_kalman_smoother(rng):
    def model(y):
        sample("y", dist.Normal(sample("x", dist.GaussianRandomWalk(0.5, len(y))), 1.0), obs=y)

    y = rng.normal(size=20_000).cumsum()
    mean, variance, m, v = np.empty(len(y)), np.empty(len(y)), 0.0, 0.0
    for t in range(len(y)):
        v = 1 / (1 / (v + 0.25) + 1)
        mean[t], variance[t] = m, v = m + v * (y[t] - m), v
    for t in reversed(range(len(y) - 1)):
        gain = variance[t] / (variance[t] + 0.25)
        mean[t] += gain * (mean[t + 1] - mean[t])
        variance[t] += gain**2 * (variance[t + 1] - variance[t] - 0.25)
    post = cj.exact(model, y)
    np.testing.assert_allclose(post.mean()["x"], mean, atol=1e-9)
    np.testing.assert_allclose(post.sd()["x"] ** 2, variance, rtol=1e-9)


def regression(X, y):
    w = sample("w", dist.Normal(0.0, 1e9).expand([X.shape[1]]))
    sample("y", dist.Normal(X @ w, 1e-3), obs=y)


def test_raw_powers_of_the_year_keep_their_digits():
    X = np.vander(np.arange(1990.0, 2020), 3)
    w = np.array([0.5, -3.0, 7.0])  # XᵀX has a condition number of 1e22
    np.testing.assert_allclose(cj.exact(regression, X, X @ w).mean()["w"], w, rtol=1e-4)


def test_programs_past_the_limits_are_refused(monkeypatch, rng):
    X, y = rng.normal(size=(30, 5)), rng.normal(size=30)
    monkeypatch.setattr(sparse_qr, "MOST_DENSE_COLUMNS", 4)
    with pytest.raises(cj.DataError, match="ties 5 Normal latents"):
        cj.exact(regression, X, y)
    monkeypatch.setattr(forms, "MOST_COEFFICIENTS", 149)
    with pytest.raises(cj.DataError, match="by 150 coefficients"):
        cj.exact(regression, X, y)
