import jax.numpy as jnp
import numpy as np
import pytest

import conjugant as cj
from benchmarks.calibration.right import NEAR_ONE, STANDARD, in_float32, independent
from conjugant.inference.checking.rounding import FORMATS, format_of

CASTS = {
    "bfloat16": lambda x: x.astype(jnp.bfloat16),
    "float16": lambda x: x.astype(np.float16),
    "6 digits": lambda x: np.strings.mod("%.6g", x),
    "float32": lambda x: x.astype(np.float32),
    "8 digits": lambda x: np.strings.mod("%.8g", x),
}


@pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.name)
def test_a_format_rounds_as_its_type_does_and_is_known_by_its_values(form, rng):
    x = rng.normal(size=1000) * 10 ** rng.uniform(-6, 3, 1000)
    rounded = CASTS[form.name](x).astype(float)
    np.testing.assert_allclose(form.round(x), rounded, rtol=1e-13)
    assert format_of(rounded) == form
    assert format_of(x).name == "float64"


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float16, np.float32])
@pytest.mark.parametrize("post", [STANDARD, NEAR_ONE], ids=["normal", "beta"])
def test_right_draws_agree_in_any_precision(post, dtype, rng):
    draws = {site: x.astype(dtype) for site, x in independent(post, rng)[1].items()}
    assert cj.agreement(post, draws).verdict == "agree"


def test_float32_draws_in_lists_get_the_same_verdict(rng):
    theta = in_float32(NEAR_ONE, rng)[1]["theta"]
    first, second = (cj.agreement(NEAR_ONE, {"theta": x}) for x in (theta, theta.tolist()))
    assert first.p_value == second.p_value


def test_cells_that_underflow_in_float64_agree(rng):
    post, draws = independent(cj.exact(cj.Die(0.001, faces=list("abcd"))), rng)
    assert (draws["theta"] == 0).mean() > 0.2
    assert cj.agreement(post, draws).verdict == "agree"


def test_rounding_that_hides_a_dependence_is_inconclusive_but_a_gross_fault_is_not(rng):
    x = 1e7 + rng.normal(size=30)
    post, draws = in_float32(
        cj.exact(cj.LinearRegression(sigma=1), x, x + rng.normal(size=30)), rng
    )
    report = cj.agreement(post, draws)
    assert report.verdict == "inconclusive"
    assert "rounded to float32" in report.reason
    assert cj.agreement(post, {"w": draws["w"] + np.float32([0, 50])}).verdict == "disagree"


def test_a_posterior_within_one_step_of_the_floats_cannot_agree(rng):
    post = cj.exact(cj.NormalMean(1e-9), [1.0])
    assert cj.agreement(*in_float32(post, rng)).verdict == "inconclusive"
