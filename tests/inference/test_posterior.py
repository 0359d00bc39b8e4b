"""What every posterior promises: it cannot be edited, and its scores keep their digits."""

import mpmath
import numpy as np
import pandas as pd
import pytest

import conjugant as cj
from tests.cases import over


def test_editing_what_a_posterior_shows_does_not_change_it():
    network = cj.exact(cj.BayesianNetwork({"a": ()}), pd.DataFrame({"a": ["x", "y", "y"]}))
    coins = cj.exact(cj.Coin(), [1, 0, 1], by=list("aab"))
    normals = cj.exact(cj.NormalMean(1), [1, 0, 1], by=list("aab"))
    with pytest.raises(ValueError, match="read-only"):
        network.counts["a"][0] = 100
    network.counts["a"] = np.array([100.0, 0.0])
    coins.sizes[0] = normals.sizes[0] = 100
    np.testing.assert_allclose(network.mle()["a"], [1 / 3, 2 / 3])
    assert coins.n == normals.n == 3


@over()
def test_a_fit_leaves_the_users_arrays_writable(case):
    data, post = case.fit()
    post.mean()
    assert all(part.flags.writeable for part in data if isinstance(part, np.ndarray))


def test_an_unknown_keyword_is_answered_with_the_models_own():
    with pytest.raises(cj.DataError, match=r"'by'.*'X', 'y', 'weights', 'precisions'"):
        cj.exact(cj.LinearRegression(), [1, 2, 3], [1, 3, 2], by=list("aab"))
    with pytest.raises(cj.DataError, match=r"'trails'.*'trials'"):
        cj.exact(cj.Coin(), [1, 0]).update(3, trails=4)


def test_scores_keep_their_digits_after_a_quadrillion_rows():
    n = 10**15
    coin = cj.exact(cj.Coin(), n // 2, trials=n)
    assert coin.score([1, 0, 1]) == pytest.approx(3 * np.log(0.5), rel=1e-12)
    die = cj.exact(cj.Die(), list("abc"), weights=[n, n, 2 * n])
    assert die.score(["a", "c"]) == pytest.approx(np.log(1 / 8), rel=1e-12)
    rate = cj.exact(cj.Rate(), 2 * n, exposure=n)
    assert rate.score([1]) == pytest.approx(np.log(2) - 2, rel=1e-12)
    standard = -np.log(2 * np.pi) / 2
    normal = cj.exact(cj.Normal(), [-1, 1], weights=[n, n])
    assert normal.score([0.5]) == pytest.approx(standard - 0.125, rel=1e-12)
    corners = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    vectors = cj.exact(cj.MultivariateNormal(), corners, weights=[n] * 4)
    assert vectors.score([[0.5, 0]]) == pytest.approx(2 * standard - 0.125, rel=1e-12)


def test_a_bayes_factor_keeps_its_digits_after_a_quadrillion_flips():
    n, heads = 10**15, 10**15 // 2 + 30_000_000
    with mpmath.workdps(50):
        expected = mpmath.beta(heads + 1, n - heads + 1) * mpmath.mpf(2) ** n
    found = cj.exact(cj.Coin(), heads, trials=n).bayes_factor(0.5)
    assert found == pytest.approx(float(expected), rel=1e-6)
