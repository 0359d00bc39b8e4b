import numpy as np
import pytest

from conjugant.inference.statistics.scan import scan


@pytest.mark.parametrize(("rows", "columns"), [(50, 1), (50, 4), (30, 70), (300, 70)])
@pytest.mark.parametrize("cut", [0, 1, 20])
def test_merged_moments_have_the_scatter_of_all_the_rows(rng, rows, columns, cut):
    Z = rng.normal(3, 1, (rows, columns))
    first, second = (scan([part], np.ones(len(part))) for part in (Z[:cut], Z[cut:]))
    before, both = first.root.copy(), first.merge(second)
    centred = Z - Z.mean(axis=0)
    np.testing.assert_allclose(both.root.T @ both.root, centred.T @ centred, atol=1e-10)
    assert not np.tril(both.root, -1).any()
    np.testing.assert_array_equal(first.root, before)
