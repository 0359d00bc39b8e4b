import mpmath
import numpy as np
import pytest

from conjugant.inference.groups.line import LogitBeta


@pytest.mark.parametrize(("a", "b"), [(0.001, 10), (2, 3), (150, 120), (7e11, 3e11), (1e12, 3)])
def test_the_density_keeps_its_digits_at_any_size(a, b):
    line = LogitBeta(float(a), float(b))
    t = line.mean() + line.sd() * np.array([-2, 0.5])
    with mpmath.workdps(50):
        A, B = mpmath.mpf(a), mpmath.mpf(b)
        kernel = [A * x - (A + B) * mpmath.log1p(mpmath.exp(x)) for x in t]
        expected = [float(k - mpmath.log(mpmath.beta(A, B))) for k in kernel]
    np.testing.assert_allclose(line.log_prob(t), expected, atol=1e-8)


def test_a_tail_is_followed_past_the_smallest_float():
    line = LogitBeta(0.001, 1.0)  # the CDF is θ^0.001
    assert line.cdf(-3000) == pytest.approx(np.exp(-3))
    assert line.quantile(np.exp(-3)) == pytest.approx(-3000)
