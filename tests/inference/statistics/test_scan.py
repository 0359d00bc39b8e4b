import re
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import conjugant as cj
from conjugant.core import threads as parallel
from conjugant.inference.statistics import blocks as module
from conjugant.inference.statistics.scan import scan
from conjugant.reading.columns import unit_weights


@pytest.fixture
def routes(monkeypatch):
    """The passes that are made, with three threads and small blocks."""
    taken = []
    monkeypatch.setattr(parallel, "CELLS_PER_THREAD", 1000)
    monkeypatch.setattr(parallel, "cores", lambda: 3)
    monkeypatch.setattr(parallel, "is_alone", lambda: True)
    monkeypatch.setattr(module, "BLOCK_CELLS", 1000)
    monkeypatch.setattr("conjugant.inference.statistics.scan.SMALL_WORK", 0)
    for name in ("gram", "sparse_gram", "householder"):
        real = getattr(module.Blocks, name)
        monkeypatch.setattr(
            module.Blocks, name, lambda *a, name=name, real=real: taken.append(name) or real(*a)
        )
    return taken


def assert_moments(moments, Z, weights, rtol):
    """Against Gram-Schmidt in extended precision, whose diagonal is the part that is hard."""
    Z, weights = Z.astype(np.longdouble), weights.astype(np.longdouble)
    mean = weights @ Z / weights.sum()
    Q, R = (Z - mean) * np.sqrt(weights)[:, None], np.zeros((Z.shape[1],) * 2, np.longdouble)
    for j in range(len(R)):
        R[j, j:] = Q[:, j] @ Q[:, j:] / np.sqrt(Q[:, j] @ Q[:, j])
        Q[:, j + 1 :] -= np.outer(Q[:, j] / R[j, j], R[j, j + 1 :])
    np.testing.assert_allclose(moments.mean, mean.astype(float), rtol=1e-11)
    np.testing.assert_allclose(np.abs(np.diag(moments.root)), np.diag(R).astype(float), rtol=rtol)


@pytest.mark.parametrize(
    ("noise", "route", "rtol"),
    [(1, ["gram"], 1e-12), (1e-4, ["gram", "gram"], 1e-10), (1e-8, ["gram", "householder"], 1e-7)],
)
def test_a_near_perfect_fit_takes_a_route_that_keeps_its_digits(rng, routes, noise, route, rtol):
    X, weights = rng.normal(5, size=(3001, 3)), rng.integers(0, 3, size=3001).astype(float)
    y = X.sum(axis=1, keepdims=True) + noise * rng.normal(size=(3001, 1))
    assert_moments(scan([X, y], weights), np.hstack([X, y]), weights, rtol)
    assert routes == route


@pytest.mark.parametrize(
    ("offset", "density", "route"),
    [(0, 0.1, ["sparse_gram"]), (1e6, 0.1, ["sparse_gram"]), (1e6, 0.9, ["sparse_gram", "gram"])],
)
def test_sparse_columns_are_filled_in_only_if_they_are_mostly_full(
    rng, routes, offset, density, route
):
    X, weights = (
        sparse.random_array((3000, 4), density=density, format="csr", rng=rng),
        rng.random(3000),
    )
    y = offset + rng.normal(size=(3000, 1))
    assert_moments(scan([X, y], weights), np.hstack([X.toarray(), y]), weights, 1e-10)
    assert routes == route


def one_hot(codes, levels):
    return sparse.eye_array(levels, format="csr")[codes][:, 1:]


@pytest.mark.parametrize("weighted", [False, True])
def test_a_near_perfect_fit_to_dummies_and_years_stays_sparse_and_keeps_its_digits(
    rng, routes, weighted
):
    g, h = np.append(0, rng.integers(1, 30, 2999)), rng.integers(0, 9, 3000)
    year = rng.integers(2000, 2020, (3000, 1))
    X = sparse.hstack([one_hot(g, 30), year, one_hot(h, 9)], format="csr")
    y = X @ rng.normal(size=(X.shape[1], 1)) + 1e-5 * rng.normal(size=(3000, 1))
    weights = np.append(1.0, rng.integers(0, 4, 2999)) if weighted else unit_weights(3000)
    assert_moments(scan([X, y], weights), np.hstack([X.toarray(), y]), weights, 1e-9)
    assert routes == ["sparse_gram"]


def test_empty_and_nested_levels_stay_sparse_and_lose_their_rank(rng, routes):
    town = rng.integers(0, 30, 3000)
    X = sparse.hstack([one_hot(town // 10, 3), one_hot(town, 33)], format="csr")
    Z = np.c_[X.toarray(), rng.normal(size=3000)]
    root = scan([X, Z[:, -1:]], unit_weights(3000)).root
    np.testing.assert_allclose(root.T @ root, np.cov(Z.T, ddof=0) * 3000, atol=1e-9)
    assert np.linalg.matrix_rank(root, rtol=1e-14) == 29 + 1
    assert routes == ["sparse_gram"]


@pytest.mark.parametrize("small_kernels", [False, True])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("widths", [(1,), (5, 1), (2, 14, 0, 3), (1, 70)])
def test_blocks_of_any_layout_give_the_same_moments(
    rng, routes, monkeypatch, widths, order, small_kernels
):
    monkeypatch.setattr(module, "has_small_kernels", lambda: small_kernels)
    monkeypatch.setattr(module, "FOLD", 16)
    parts = [np.asarray(rng.normal(9, size=(1003, k)), np.float32, order) for k in widths]
    assert_moments(scan(parts, unit_weights(1003)), np.hstack(parts), np.ones(1003), 1e-12)
    assert routes == ["gram"]


@pytest.mark.parametrize("rows", [50, 50_000])
def test_rows_of_weight_zero_cost_no_digits(rng, rows):
    Z, weights = rng.normal(3, size=(rows, 2)), (np.arange(rows) % 7 == 3).astype(float)
    Z[weights == 0] = 1e150
    assert_moments(scan([Z], weights), Z[3::7], weights[3::7], 1e-12)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_squares_that_leave_the_range_of_floats_do_no_harm(rng, routes, unit):
    Z = rng.normal(3, size=(5000, 2))
    scaled, plain = (scan([k * Z], unit_weights(5000)) for k in (unit, 1))
    np.testing.assert_allclose(np.abs(scaled.root) / unit, np.abs(plain.root), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_fit_does_not_copy_its_input(dtype):
    X, y = np.random.default_rng(0).random((1_000_000, 10), dtype), np.arange(1e6)
    cj.exact(cj.LinearRegression(), X[:9], y[:9])
    tracemalloc.start()
    cj.exact(cj.LinearRegression(), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20 * (1 + parallel.cores())


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 40_001])
def test_a_large_array_that_is_not_finite_is_refused_at_its_cell(rng, threads, bad, row):
    X, y = rng.normal(size=(50_000, 3)), rng.normal(size=50_000)
    holed, post = X.copy(), cj.exact(cj.LinearRegression(), X, y)
    holed[row, 1] = bad
    for call, place in [
        (lambda: cj.exact(cj.LinearRegression(), holed, y), f"X[{row}, 1]"),
        (lambda: post.update(X, holed[:, 1]), f"y[{row}]"),
        (lambda: cj.exact(cj.MultivariateNormal(), holed.astype("f4")), f"Y[{row}, 1]"),
        (lambda: cj.exact(cj.Normal(), holed[:, 1]), f"y[{row}]"),
    ]:
        with pytest.raises(cj.DataError, match=re.escape(f"{place} is {bad}")):
            call()
