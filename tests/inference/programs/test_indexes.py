import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

import conjugant as cj

GROUP, Y = np.array([1, 2, 3, 1]), np.array([1.0, 2.0, 3.0, 5.0])


def means(pick, mask=True):
    def program(group, y):
        mu = numpyro.sample("mu", dist.Normal(0.0, 1.0).expand([3]).to_event(1))
        numpyro.sample("y", dist.Normal(pick(mu, group), 1.0).mask(mask), obs=y)

    return program


@pytest.mark.parametrize("call", [cj.exact, cj.nuts, cj.optimize])
@pytest.mark.parametrize(
    ("pick", "row"),
    [
        (lambda mu, group: mu[group], 2),
        (lambda mu, group: mu[3] * jnp.ones(4), 0),
        (lambda mu, group: mu[0] + jnp.arange(3.0)[group], 2),
    ],
)
def test_groups_counted_from_one_are_refused(call, pick, row):
    with pytest.raises(cj.DataError, match=rf"y\[{row}\].*index.*out of range"):
        call(means(pick), GROUP, Y)


@pytest.mark.parametrize("call", [cj.nuts, cj.optimize])
def test_an_index_out_of_range_is_found_behind_a_scale_and_a_link(call):
    def logistic(group, y):
        tau = numpyro.sample("tau", dist.HalfNormal(1.0))
        z = numpyro.sample("z", dist.Normal(0.0, tau).expand([3]))
        numpyro.sample("y", dist.Bernoulli(logits=jnp.tanh(z[group])), obs=y)

    with pytest.raises(cj.DataError, match=r"y\[2\] depends on an index"):
        call(logistic, GROUP.tolist(), [0, 1, 1, 0])


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (means(lambda mu, group: mu[group], GROUP < 3), [0, 6 / 3, 2 / 2]),
        (means(lambda mu, group: mu.at[group].get(mode="clip")), [0, 6 / 3, 5 / 3]),
        (means(lambda mu, group: mu[group - 4]), [6 / 3, 2 / 2, 3 / 2]),
    ],
)
def test_an_index_that_is_masked_clipped_or_negative_is_no_error(program, expected):
    np.testing.assert_allclose(cj.optimize(program, GROUP, Y).params["mu"], expected, atol=1e-5)


def test_a_density_that_is_nan_at_zero_for_another_reason_is_no_error():
    def root(y):
        x = numpyro.sample("x", dist.Normal(5.0, 1.0))
        numpyro.sample("y", dist.Normal(jnp.sqrt(x - 1), 1.0), obs=y)

    assert cj.optimize(root, 2.0, init={"x": 3.0}).params["x"] == pytest.approx(5, abs=1e-4)
