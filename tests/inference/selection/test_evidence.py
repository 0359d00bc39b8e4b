import mpmath as mp
import numpy as np
import pytest

import conjugant as cj
from conjugant.inference.selection.evidence import Evidence


def by_mpmath(n, k, u, scale):
    """log B, E[1 − s] and Var[s], by Gauss-Legendre rules on short pieces of log g."""
    b = mp.mpf(n) * scale**2 / 2

    def log_term(x):
        g = mp.exp(x)
        fit = (n - 1 - k) * mp.log1p(g) / 2 - (n - 1) * mp.log1p(g * u) / 2
        return fit + mp.log(b / mp.pi) / 2 - x / 2 - b / g

    with mp.workdps(30):
        cuts = np.arange(-25, 150, 1.0)
        heights = np.array([float(log_term(x)) for x in cuts])
        peak, (nodes, weights) = heights.max(), np.polynomial.legendre.leggauss(12)
        x = (cuts[heights > peak - 32, None] + (nodes + 1) / 2 - 0.5).ravel()
        terms = np.array([float(mp.exp(log_term(at) - peak)) for at in x])
    terms *= np.resize(weights / 2, len(x))
    t = 1 / (1 + np.exp(x))
    lost = terms @ t / terms.sum()
    return peak + np.log(terms.sum()), lost, terms @ (t - lost) ** 2 / terms.sum()


@pytest.mark.parametrize(
    ("n", "k", "u", "scale"),
    [
        (47, 7, 0.17, 1),
        (47, 1, 1.0, 1),
        (30, 12, 1 - 1e-9, 1),
        (30, 3, 1e-24, 1),
        (6, 4, 1e-12, 1),
        (13, 12, 1e-26, 1),
        (10**6, 2, 0.99999, 1),
        (10**6, 20, 0.5, 0.3),
        (200, 9, 0.8, 0.01),
        (20, 2, 0.4, 100),
    ],
)
def test_the_integral_and_its_table_match_an_independent_quadrature(n, k, u, scale):
    log_b, lost, variance = by_mpmath(n, k, u, scale)
    direct = Evidence(cj.GPrior(scale=scale), n, n - 1)
    table = direct.tabulated(k, u / 3, 2**30)
    assert table is not direct
    for evidence in direct, table:
        found = evidence.integrals(np.array([k]), np.array([u]))
        assert found.log_bayes_factor[0] == pytest.approx(log_b, abs=1e-7)
        assert evidence.log_bayes_factor(np.array([k]), np.array([u])) == found.log_bayes_factor
        assert found.kept[0] == pytest.approx(1 - lost, rel=1e-7)
        assert found.lost[0] == pytest.approx(lost, rel=1e-6, abs=1e-20 * u)
        assert found.variance[0] == pytest.approx(variance, rel=1e-6, abs=1e-20 * u)


def test_no_columns_have_a_bayes_factor_of_1():
    evidence = Evidence(cj.GPrior(), 50, 49)
    assert evidence.log_bayes_factor(np.array([0]), np.ones(1)) == pytest.approx(0, abs=1e-10)
