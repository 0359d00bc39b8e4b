import pickle

import numpy as np
import pytest
from scipy import sparse, stats

import conjugant as cj

NAN = np.nan
#: So few rows that p(class | x, θ) averages to something far from the predictive.
CASES = {
    "bernoulli": (
        np.tile([[1, 1, 0], [1, 0, 0], [0, 0, 1]], 4),
        np.tile([[1, 1, 1], [0, NAN, 1], [1, 1, 0]], 4).tolist(),
    ),
    "multinomial": ([[9, 1, 0], [7, 0, 0], [0, 0, 1]], [[2, 3, 1], [0, 0, 0], [1, 4, 0]]),
    "categorical": ([["u", "x"], ["u", "y"], ["v", "z"]], [["u", "z"], ["v", None], ["v", "x"]]),
    "gaussian": ([[0.0, 1, 5], [1, 3, 5], [2, 2, 5]], [[3.0, 6, 5], [NAN, -3, 9], [1.5, 2, 5]]),
}


@pytest.mark.parametrize("kind", CASES)
def test_each_rows_draws_have_its_exact_predictive(kind):
    X, new = CASES[kind]
    model = cj.NaiveBayes(kind, alpha=0.3, class_alpha=0.5, classes=["a", "b", "c"])
    predictive = cj.exact(model, X, ["a", "a", "b"]).predict(new * 20)
    draws = predictive.sample(500, seed=0).reshape(500, 20, 3, 1)
    shares = (draws == np.array(["a", "b", "c"])).mean(axis=1)  # which are independent
    error = shares.std(axis=0) / np.sqrt(len(shares))
    assert np.all(np.abs(shares.mean(axis=0) - predictive.probs[:3]) < 4 * error + 1e-3)


def test_the_share_of_a_class_among_many_rows_is_as_uncertain_as_its_probability():
    post = cj.exact(cj.NaiveBayes(), [1, 1, 1, 0] * 50, ["a", "a", "b", "b"] * 50)
    shares = (post.predict([1] * 5000).sample(300, seed=0) == "a").mean(axis=1)
    rng = np.random.default_rng(1)
    pi, a, b = (stats.beta(*x).rvs(10**5, rng) for x in ((101, 101), (101, 1), (51, 51)))
    chance = pi * a / (pi * a + (1 - pi) * b)
    expected = np.sqrt(chance.var() + np.mean(chance * (1 - chance)) / 5000)
    assert shares.std() == pytest.approx(expected, rel=0.15)  # independent rows give a sixth


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial", "gaussian"])
def test_draws_are_the_same_from_sparse_rows_a_pickle_or_rows_that_later_change(kind):
    X, new = (np.nan_to_num(x).astype(float) for x in CASES[kind])
    post = cj.exact(cj.NaiveBayes(kind), X, ["a", "a", "b"])
    predictive, expected = post.predict(new), post.predict(sparse.csr_array(new)).sample(20, 0)
    new[:] = 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(predictive)).sample(20, 0), expected)
