import numpy as np
import pytest
from scipy import stats

import conjugant as cj


@pytest.mark.slow
def test_lp_is_the_log_density_of_the_unconstrained_parameters(rng):
    y = rng.normal(3, 2, 12)
    tree = cj.nuts(cj.Normal(), y)
    mu, sigma2 = (tree["posterior"][site].values for site in ("mu", "sigma2"))
    # The prior 1 / σ² cancels the Jacobian of log σ², which leaves the likelihood.
    expected = stats.norm.logpdf(y[:, None, None], mu, np.sqrt(sigma2)).sum(axis=0)
    assert np.ptp(tree["sample_stats"]["lp"].values - expected) < 1e-9
