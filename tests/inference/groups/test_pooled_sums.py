import numpy as np
import pytest

import conjugant as cj

BY = [(shop, day) for shop in "ab" for day in (1, 2, 3)]
COUNTS = [0, 9, 4, 20, 7, 12]
FITS = {
    "coins": lambda: cj.exact(cj.HierarchicalCoin(), COUNTS, trials=40, by=BY),
    "rates": lambda: cj.exact(cj.HierarchicalRate(), COUNTS, by=BY),
    "studies": lambda: cj.exact(cj.MetaAnalysis(), COUNTS, [3, 5, 2, 4, 4, 6], by=BY),
}


@pytest.mark.parametrize(
    "kind", [*(pytest.param(k, marks=pytest.mark.slow) for k in ("coins", "rates")), "studies"]
)
def test_a_contrast_of_pooled_groups_is_that_of_their_joint_draws(kind):
    post, c = FITS[kind](), np.array([1, -1, 0, -1, 1.5, 0])
    exact, q = post.contrast(dict(zip(BY, c, strict=True))), [0.05, 0.5, 0.95]
    draws = post.sample(20_000, seed=0)[post.site] @ c
    np.testing.assert_allclose(exact.cdf(np.quantile(draws, q)), q, atol=0.012)
    assert exact.sd() == pytest.approx(draws.std(), rel=0.03)

    # A coefficient that is nearly −1 takes the general route, and the difference another.
    nearly, gap = post.contrast({BY[0]: 1, BY[2]: -1 + 1e-12}), post.difference(BY[0], BY[2])
    x = gap.mean() + gap.sd() * np.array([-2, 0, 1])
    np.testing.assert_allclose(nearly.cdf(x), gap.cdf(x), atol=1e-4)
    assert post.contrast({BY[0]: -2, BY[2]: 2}).sf(-2 * x[0]) == pytest.approx(gap.cdf(x[0]))


def test_groups_of_several_columns_are_predicted_by_their_labels():
    post = FITS["coins"]()
    both = post.predict(10, by={"shop": ["b", "c"], "day": [1, 1]})
    assert both.mean()[0] == pytest.approx(post.predict(10, by=("b", 1)).mean())
    assert both.mean()[1] == pytest.approx(10 * post.new_group().mean())
