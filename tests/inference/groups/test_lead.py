import numpy as np
import pytest
from scipy import integrate, stats

import conjugant as cj


def poll(*counts):
    faces = list("abc")[: len(counts)]
    return cj.exact(cj.Die(faces=faces), faces, weights=counts)


@pytest.mark.parametrize("counts", [(480, 440, 80), (3, 0, 1), (2, 9, 4000), (5e5, 4.99e5, 3)])
def test_a_lead_matches_an_integral_over_the_other_face(counts):
    """Given θ_b, θ_a / (1 − θ_b) is Beta(a, c): another factoring than the library's."""
    (a, b, c), lead = np.add(counts, 1), poll(*counts).difference("a", "b")

    def cdf(d):
        def given(u):
            other = stats.beta.ppf(u, b, a + c)
            return stats.beta.cdf((d + other) / (1 - other), a, c)

        return integrate.quad(given, 0, 1, epsabs=1e-10, limit=200)[0]

    assert cdf(lead.quantile(0.3)) == pytest.approx(0.3, abs=1e-8)
    assert lead.sf(0) == pytest.approx(stats.beta.sf(0.5, a, b), rel=1e-9)
    dirichlet, weights = stats.dirichlet([a, b, c]), np.array([1, -1, 0])
    assert lead.mean() == pytest.approx(dirichlet.mean() @ weights)
    assert lead.sd() == pytest.approx(np.sqrt(weights @ dirichlet.cov() @ weights))
    x, step = lead.quantile(0.6), lead.sd() / 1000
    slope = (lead.cdf(x + step) - lead.cdf(x - step)) / (2 * step)
    assert np.exp(lead.log_prob(x)) == pytest.approx(slope, rel=1e-5)


def test_with_two_faces_the_lead_is_a_stretched_beta():
    lead, exact = poll(7, 2).difference("a", "b"), stats.beta(8, 3, loc=-1, scale=2)
    np.testing.assert_allclose(lead.interval(0.9), exact.interval(0.9))
    assert lead.log_prob(0.3) == pytest.approx(exact.logpdf(0.3))
    assert stats.kstest(lead.sample(2000, 0), exact.cdf).pvalue > 0.001


def test_the_lift_of_a_face_is_beta_prime():
    lift = poll(30, 20, 50).lift("a", "b")
    assert lift.cdf(0.2) == pytest.approx(stats.betaprime(31, 21).cdf(1.2), rel=1e-9)


def test_with_groups_each_has_its_own_lead():
    post = cj.exact(cj.Die(), list("abcabc"), weights=[5, 3, 1, 2, 8, 4], by=list("NNNEEE"))
    table = post.difference("a", "b").summary()
    np.testing.assert_allclose(table.loc["N"], poll(5, 3, 1).difference("a", "b").summary().iloc[0])
    with pytest.raises(cj.DataError, match=r"are groups.*post.face"):
        post.difference("N", "E")
    with pytest.raises(cj.DataError, match="one of the faces 'a', 'b', 'c'"):
        post.difference("a", "d")
