from functools import partial

import numpyro.distributions as dist
import pytest
from numpyro import handlers, sample

import conjugant as cj


def urn(red=None, draws=10, *, seed=0, steps=0, site=0, progress=0):
    sample("red", dist.Binomial(draws, sample("p", dist.Beta(1.0, 1.0))), obs=red)


@pytest.mark.parametrize("function", [urn, handlers.scope(urn, "a"), cj.independent_batches(urn)])
@pytest.mark.parametrize(
    ("call", "keyword"),
    [(cj.check, "draws"), (cj.nuts, "seed"), (cj.optimize, "steps"), (cj.stream, "progress")],
)
def test_a_keyword_of_both_the_call_and_the_function_is_refused(function, call, keyword):
    with pytest.raises(cj.DataError, match=f"{keyword}= is a keyword of both {call.__name__} and"):
        call(function, 7, **{keyword: 1000})


def test_the_methods_of_a_posterior_refuse_a_shared_keyword():
    post = cj.exact(urn, 7)
    with pytest.raises(cj.DataError, match="site= is a keyword of both"):
        post.predict(site="red")
    with pytest.raises(cj.DataError, match="seed= is a keyword of both"):
        post.sample_predictive(5, seed=1)


def test_a_keyword_that_the_function_already_has_is_the_calls_own():
    post = cj.exact(partial(urn, draws=20, seed=0), 7)
    assert post.mean()["p"] == pytest.approx(8 / 22)
    assert post.sample_predictive(5, seed=1)["red"].shape == (5,)

    def coin(site, y=None):
        sample("y", dist.Bernoulli(sample("p", dist.Beta(1.0, site))), obs=y)

    assert cj.exact(coin, 2.0, 1).predict(2.0, site="y").mean() == pytest.approx(2 / 4)
