import numpy as np
import pytest

import conjugant as cj


def test_hoffs_midge_wings(textbook):
    given, matches = textbook["midge_known_variance"]
    model = cj.NormalMean(given["variance"] ** 0.5, given["prior_mean"], given["prior_sd"])
    post = cj.exact(model, given["y"])
    matches(mean=post.mean()["mu"], variance=post.sd()["mu"] ** 2)


def test_a_sample_mean_with_its_count_as_weight(textbook):
    given, matches = textbook["hippocampus"]
    model = cj.NormalMean(given["sigma"], given["prior_mean"], given["prior_sd"])
    post = cj.exact(model, [given["sample_mean"]], weights=[given["n"]])
    matches(mean=post.mean()["mu"], variance=post.sd()["mu"] ** 2, sd=post.sd()["mu"])


@pytest.mark.parametrize("y", [[1, 2, 3], [[1], [2], [3]]])
def test_a_column_is_never_broadcast(y):
    post = cj.exact(cj.NormalMean(1, prior_sd=1), y)
    assert (post.mean()["mu"], post.sd()["mu"]) == pytest.approx((1.5, 0.5))


def test_each_point_adds_its_precision(rng):
    y = rng.normal(0.8, 0.1**0.5, 10)
    post = cj.exact(cj.NormalMean(0.1**0.5, prior_mean=-1, prior_sd=0.5))
    for n, value in enumerate(y, 1):
        post = post.update(value)
        assert post.sd()["mu"] ** -2 == pytest.approx(4 + 10 * n)
        assert post.mean()["mu"] == pytest.approx((-4 + 10 * y[:n].sum()) / (4 + 10 * n))
    assert post.predict().sd() ** 2 == pytest.approx(0.1 + 1 / 104)


@pytest.mark.parametrize("prior_sd", [1e6, np.inf])
def test_a_vague_prior_leaves_the_sample_mean(prior_sd):
    post = cj.exact(cj.NormalMean(2, prior_mean=50, prior_sd=prior_sd), [1, 2, 3, 6])
    assert (post.mean()["mu"], post.sd()["mu"]) == pytest.approx((3, 1))


def test_a_flat_prior_needs_a_measurement():
    with pytest.raises(cj.ImproperPosteriorError, match="finite prior_sd"):
        cj.exact(cj.NormalMean(1)).mean()
