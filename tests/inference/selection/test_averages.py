import numpy as np
import pytest
from scipy import stats

from conjugant.inference.selection.averages import _TabulatedT


@pytest.mark.parametrize("df", [2.5, 46, 1e7])
def test_the_tabulated_cdf_is_that_of_student(rng, df):
    loc, scale = rng.normal(size=(2, 20_000)), rng.uniform(0.05, 2, size=(2, 20_000))
    x = np.append(rng.normal(size=19_998), [np.inf, -np.inf])
    found, expected = _TabulatedT(df, loc, scale).cdf(x), stats.t(df, loc, scale).cdf(x)
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-9)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
