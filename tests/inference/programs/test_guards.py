import pickle
from functools import partial
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpyro import deterministic, handlers, plate, sample

import conjugant as cj

X = np.array([0.0, 1.0, 3.0, 4.0, 7.0, 9.0])
Y = np.array([1.0, 2.0, 5.0, 9.0, 13.0, 19.0])
OLD, NEW = (X[:3], Y[:3]), (X[3:], Y[3:])
APART = "apart than together"


def line(x, y=None, sd=1.0):
    sample("y", dist.Normal(sample("b", dist.Normal(0, 10)) * x, sd), obs=y)


def slope(x, y, sd=1.0):
    return np.sum(x * y / sd**2) / (0.01 + np.sum(x**2 / sd**2))


def centred(x, y=None):
    line(x - x.mean(), y)


def centred_in_place(x, y=None):
    x -= x.mean()
    line(x, y)


def numbered(x, y=None):
    line(np.arange(len(x)), y)


def lagged(x, y):
    line(y[:-1], y[1:])


def with_a_constant(x, y):
    claim = sample("claim", dist.Gamma(2.0, 1.0))
    sample("earlier", dist.Poisson(claim), obs=10)
    sample("y", dist.Poisson(claim), obs=y)


def counted(N, x, y=None):
    b = sample("b", dist.Normal(0, 10))
    with plate("row", N):
        sample("y", dist.Normal(b * x, 1.0), obs=y)


def predictions(post):
    return post.predict, partial(post.sample_predictive, 1)


@pytest.mark.parametrize("function", [centred, centred_in_place, numbered, lagged, with_a_constant])
def test_batches_that_do_not_add_up_to_one_fit_are_refused(function):
    post = cj.exact(function, *OLD)
    for call in post.update, post.score:
        with pytest.raises(cj.DataError, match=APART):
            call(*NEW)


def test_the_way_that_arguments_are_given_changes_neither_a_refusal_nor_a_result():
    x, y = NEW
    ways = [((x,), {"y": y}), ((), {"y": y, "x": x}), ((pd.Series(x), list(y)), {})]
    for first in OLD, tuple(map(pd.Series, OLD)):
        bad, good = cj.exact(centred, *first), cj.exact(line, *first)
        for data, options in ways:
            with pytest.raises(cj.DataError, match=APART):
                bad.update(*data, **options)
            assert good.score(*data, **options, sd=1.0) == pytest.approx(good.score(x, y))


def test_a_batch_with_no_rows_does_not_hide_its_neighbours():
    with pytest.raises(cj.DataError, match=APART):
        cj.exact(numbered, *OLD).update(X[:0], Y[:0]).update(*NEW)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_the_rows_of_frames_must_stand_alone_too(table):
    def on_frames(function):
        def program(frame):
            names = getattr(frame, "column_names", frame)
            function(*(np.asarray(frame[name]) for name in "xy" if name in names))

        return cj.exact(program, table({"x": X[:3], "y": Y[:3]}))

    with pytest.raises(cj.DataError, match=APART):
        on_frames(centred).update(table({"x": X[3:], "y": Y[3:]}))
    post = on_frames(line)
    assert post.predict(table({"x": X})).mean() == pytest.approx(slope(*OLD) * X)


def test_a_count_of_the_rows_adds_up_with_them():
    def standardised(N, x, y):
        counted(N, (x - x.mean()) / x.std(), y)

    with pytest.raises(cj.DataError, match=APART):
        cj.exact(standardised, 3, *OLD).update(3, *NEW)
    post = cj.exact(counted, 3, *OLD).update(3, *NEW)
    assert post.mean()["b"] == pytest.approx(slope(X, Y))
    assert post.predict(2, np.array([1.0, 5.0])).mean() == pytest.approx(slope(X, Y) * np.r_[1, 5])


def test_numbers_that_differ_between_batches_stand_for_their_rows():
    def heads(n, k):
        sample("k", dist.Binomial(n, sample("p", dist.Beta(1.0, 1.0))), obs=k)

    post = cj.exact(heads, 5, 2).update(5, 2).update(3, 3)
    assert post.mean()["p"] == pytest.approx(8 / 15)
    post = cj.exact(line, *OLD).update(*NEW, sd=2.0)
    assert post.mean()["b"] == pytest.approx(slope(X, Y, np.repeat([1.0, 2.0], 3)))


def test_an_array_of_constants_may_be_as_long_as_the_rows():
    def faces(alpha, rolls):
        sample("rolls", dist.Categorical(sample("p", dist.Dirichlet(alpha))), obs=rolls)

    post = cj.exact(faces, np.ones(2), np.array([0, 1])).update(np.ones(2), np.array([1, 1]))
    np.testing.assert_allclose(post.mean()["p"], [2 / 6, 4 / 6])


def three_rows(x, y=None):
    counted(3, x, y)


@cj.independent_batches
def declared(x, y=None):
    counted(3, x, y)


def test_batches_that_cannot_be_joined_are_refused_unless_declared_independent():
    post = cj.exact(three_rows, *OLD)
    for call in post.update, post.score, *predictions(post):
        with pytest.raises(cj.DataError, match=r"cannot be shown.*cj\.independent_batches"):
            call(*NEW)
    for function in declared, cj.independent_batches(three_rows):
        post = pickle.loads(pickle.dumps(cj.exact(function, *OLD)))
        assert post.merge(cj.exact(function, *NEW)).mean()["b"] == pytest.approx(slope(X, Y))
        assert post.predict(X[3:]).mean() == pytest.approx(slope(*OLD) * X[3:])


def test_rows_inside_an_object_are_not_passed_unchecked():
    post = cj.exact(lambda d: centred(d.x, d.y), SimpleNamespace(x=X, y=Y))
    with pytest.raises(cj.DataError, match="cannot be shown"):
        post.predict(SimpleNamespace(x=X[:2], y=None))


def test_a_prior_that_follows_the_data_cannot_be_updated():
    def model(y):
        sample("y", dist.Normal(sample("mu", dist.Normal(y.mean())), 1.0), obs=y)

    with pytest.raises(cj.DataError, match="different priors"):
        cj.exact(model, X).update(Y)


@pytest.mark.parametrize("function", [centred, centred_in_place, numbered])
def test_a_prediction_does_not_depend_on_the_rows_predicted_with_it(function):
    post = cj.exact(function, X, Y)
    x = np.arange(6.0) if function is numbered else X - 4
    assert post.predict(X).mean() == pytest.approx(slope(x, Y) * x)
    for call in predictions(post):
        with pytest.raises(cj.DataError, match=APART):
            call(X[3:])


def test_a_prediction_may_have_other_settings_and_a_site_for_each_row():
    def looped(x, y=None):
        b = sample("b", dist.Normal(0, 10))
        for i in range(len(x)):
            sample(f"y{i}", dist.Normal(b * x[i], 1.0), obs=None if y is None else y[i])

    found = cj.exact(looped, *OLD).predict(X[4:], site="y1").mean()
    assert found == pytest.approx(9 * slope(*OLD))
    assert cj.exact(line, *OLD).predict(np.zeros(1), sd=3.0).sd() == pytest.approx([3.0])


def test_new_rows_may_be_a_grid_or_a_single_vector():
    assert cj.exact(line, *OLD).predict(X.reshape(2, 3)).shape == (2, 3)
    with pytest.raises(cj.DataError, match=APART):
        cj.exact(centred, *OLD).predict(X.reshape(2, 3))
    post = cj.exact(lambda rows, y=None: line(rows @ np.ones(2), y), np.c_[X, X], Y)
    assert post.predict(np.array([1.0, 2.0])).mean() == pytest.approx(3 * slope(2 * X, Y))


def test_more_rows_by_number_must_leave_the_first_as_they_were():
    def trend(times):
        return cj.exact(lambda n, y=None: line(times(n), y), 6, Y)

    assert trend(np.arange).predict(8).mean()[7] == pytest.approx(7 * slope(np.arange(6), Y))
    with pytest.raises(cj.DataError, match=APART):
        trend(partial(np.linspace, 0, 1)).predict(8)


@pytest.mark.parametrize("wrap", [lambda function: function, cj.independent_batches])
def test_a_function_whose_global_has_changed_is_refused(wrap):
    settings = {"shift": 1.0}
    post = cj.exact(wrap(lambda x, y=None: line(x - settings["shift"], y)), *OLD)
    settings["shift"] = 2.0
    for call in post.update, post.score, *predictions(post), lambda *_: cj.check(post):
        with pytest.raises(cj.DataError, match="changed since it was fitted"):
            call(*NEW)
    settings["shift"] = 1.0
    assert post.predict(X).mean() == pytest.approx(slope(X[:3] - 1, Y[:3]) * (X - 1))


@pytest.mark.parametrize("wrap", [lambda function: function, cj.independent_batches])
def test_the_latents_of_fitted_rows_serve_no_other_rows(wrap):
    def function(unrelated, x, y=None):
        with plate("row", len(x)):
            sample("y", dist.Normal(sample("t", dist.Normal(2.0 * x, 1)), 1), obs=y)

    x, unrelated = np.array([1.0, 2.0, 3.0]), np.zeros(50)
    post = cj.exact(wrap(function), unrelated, x, 4 * x)
    np.testing.assert_allclose(post.predict(unrelated, x).mean(), 3 * x)
    for call in predictions(post):
        with pytest.raises(cj.DataError, match="belong to the fitted rows"):
            call(unrelated, 100 * x)
    with pytest.raises(cj.DataError, match="'t' grow with the data"):
        post.update(unrelated, x, 4 * x)


def rates(group, exposure, counts=None):
    rate = sample("rate", dist.Gamma(jnp.full(3, 2.0), 1.0))
    sample("counts", dist.Poisson(rate[group] * exposure), obs=counts)


@pytest.mark.parametrize(
    ("group", "exposure", "message"),
    [
        (99, 1.0, r"counts\[1\] depends on an index"),
        (1, np.nan, r"rate of counts\[1\]"),
        (1, -1.0, r"rate of counts\[1\]"),
    ],
)
def test_both_kinds_of_prediction_refuse_the_same_inputs(group, exposure, message):
    post = cj.exact(rates, np.arange(3), np.ones(3), np.array([1, 0, 4]))
    for call in predictions(post):
        with pytest.raises(cj.DataError, match=message):
            call(np.array([0, group]), np.array([1.0, exposure]))


def test_a_deterministic_site_is_not_drawn_from_an_index_out_of_range():
    def function(group, y=None):
        mu = sample("mu", dist.Normal(jnp.zeros(2)))
        deterministic("chosen", mu[group])
        sample("y", dist.Normal(mu[0]), obs=y)

    with pytest.raises(cj.DataError, match="chosen depends on an index"):
        cj.exact(function, 0, 1.0).sample_predictive(1, 2)


def test_a_handler_around_the_function_keeps_its_signature():
    post = cj.exact(handlers.scope(line, "a"), *OLD).update(y=Y[3:], x=X[3:])
    assert post.mean()["a/b"] == pytest.approx(slope(X, Y))
