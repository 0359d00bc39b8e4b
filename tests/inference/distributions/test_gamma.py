import numpy as np
import pytest
from scipy import stats

from conjugant.inference.distributions.gamma import Gamma


def test_gamma_matches_scipy():
    a, b, x = np.array([0.5, 1.0, 40.0]), np.array([2.0, 0.1, 7.0]), np.array([0.3, 9.0, 5.0])
    ours, theirs = Gamma(a, b), stats.gamma(a, scale=1 / b)
    assert ours.mean() == pytest.approx(theirs.mean())
    assert ours.sd() == pytest.approx(theirs.std())
    assert ours.quantile(0.2) == pytest.approx(theirs.ppf(0.2))
    assert ours.log_prob(x) == pytest.approx(theirs.logpdf(x))
    assert ours.cdf(x) == pytest.approx(theirs.cdf(x))
    assert ours.sf(20 * x) == pytest.approx(theirs.sf(20 * x), rel=1e-9, abs=0)
    assert ours.mode() == pytest.approx([0, 0, 39 / 7])
    assert stats.kstest(theirs.cdf(ours.sample(3000, 0)).ravel(), "uniform").pvalue > 0.001
