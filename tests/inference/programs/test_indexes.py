from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.contrib.control_flow import scan

import conjugant as cj

GROUP, Y = np.array([1, 2, 3, 1]), np.array([1.0, 2.0, 3.0, 5.0])
brief_nuts = partial(cj.nuts, chains=1, draws=10, warmup=10)


def means(pick, mask=True):
    def program(group, y):
        mu = numpyro.sample("mu", dist.Normal(0.0, 1.0).expand([3]).to_event(1))
        numpyro.sample("y", dist.Normal(pick(mu, group), 1.0).mask(mask), obs=y)

    return program


@pytest.mark.parametrize("call", [cj.exact, brief_nuts, cj.optimize])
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


@pytest.mark.parametrize("call", [brief_nuts, cj.optimize])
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
        (means(lambda mu, group: mu[group] * (group < 3)), [0, 6 / 3, 2 / 2]),
        (means(lambda mu, group: mu.at[group].get(mode="clip")), [0, 6 / 3, 5 / 3]),
        (means(lambda mu, group: mu[group - 4]), [6 / 3, 2 / 2, 3 / 2]),
    ],
)
def test_an_index_that_is_masked_clipped_or_negative_is_no_error(program, expected):
    np.testing.assert_allclose(cj.optimize(program, GROUP, Y).params["mu"], expected, atol=1e-5)


def test_an_index_that_follows_a_latent_is_judged_at_the_answer():
    def lookup(y):
        x = numpyro.sample("x", dist.Normal(300.0, 1.0))
        noise = jnp.ones(100)[jnp.floor(x - 250).astype(int)]
        numpyro.sample("y", dist.Normal(x, noise), obs=y)

    assert cj.optimize(lookup, 303.0).params["x"] == pytest.approx(301.5, abs=1e-4)


@pytest.mark.slow
def test_a_choice_among_many_cases_is_followed():
    def pick(mu, group):
        return jax.lax.select_n(jnp.asarray(group), *(mu[0] * jnp.full(4, k) for k in range(70)))

    expected = GROUP @ Y / (1 + GROUP @ GROUP)
    assert cj.optimize(means(pick), GROUP, Y).params["mu"][0] == pytest.approx(expected, abs=1e-5)


def in_a_scan(mu, group):
    return jax.lax.scan(lambda carry, g: (carry, mu[g]), 0, group)[1]


def in_a_loop(mu, group):
    def fill(state):
        i, values = state
        return i + 1, values.at[i].set(jnp.arange(3.0)[jnp.asarray(group)[i]])

    return mu[0] + jax.lax.while_loop(lambda state: state[0] < 4, fill, (0, jnp.zeros(4)))[1]


HIDDEN = {
    "scan": in_a_scan,
    "scan of data": lambda mu, group: mu[0] + in_a_scan(jnp.arange(3.0), group),
    "while": in_a_loop,
    "integers": lambda mu, group: mu[jnp.array([0, 0, 1])[group]],
    "integers, taken": lambda mu, group: mu[0] + jnp.take(jnp.array([0, 0, 1]), group),
    "booleans": lambda mu, group: jnp.where(jnp.array([True, False, True])[group], mu[0], 0),
    "checkpoint": lambda mu, group: jax.checkpoint(lambda mu: mu[group])(mu),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_an_index_is_checked_in_loops_and_in_arrays_of_any_type(name):
    with pytest.raises(cj.DataError, match=r"y\[2\] depends on an index"):
        cj.exact(means(HIDDEN[name]), GROUP, Y)
    assert cj.exact(means(HIDDEN[name]), GROUP - 1, Y).n == 4


@pytest.mark.slow
@pytest.mark.parametrize("call", [brief_nuts, cj.optimize])
def test_an_index_is_checked_at_a_site_inside_a_scan(call):
    def program(group, y):
        mu = numpyro.sample("mu", dist.Normal(0.0, 1.0).expand([3]))

        def step(carry, row):
            return carry, numpyro.sample("y", dist.StudentT(4, mu[row[0]]), obs=row[1])

        scan(step, 0, (group, y))

    with pytest.raises(cj.DataError, match=r"y\[2\] depends on an index"):
        call(program, GROUP, Y)
