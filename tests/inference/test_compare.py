import numpy as np
import pytest

import conjugant as cj
from tests.cases import over
from tests.cases.regression import PRIOR, frame


def fit(formula, data, prior=None):
    return cj.exact(cj.LinearRegression(formula, prior=prior), data)


def test_bayes_factors_under_the_g_prior_follow_from_r_squared(rng):
    (data,) = frame(rng)
    table = cj.compare({f: fit(f, data, cj.GPrior(len(data))) for f in ("y ~ 1", "y ~ v")})
    r2 = np.corrcoef(data["y"], data["v"])[0, 1] ** 2
    factor = 31 ** (28 / 2) * (1 + 30 * (1 - r2)) ** (-29 / 2)
    assert list(table.index) == ["y ~ v", "y ~ 1"]
    np.testing.assert_allclose(table["bayes_factor"], [1, 1 / factor])
    np.testing.assert_allclose(table["probability"], np.array([factor, 1]) / (factor + 1))


def test_evidences_that_are_not_comparable_are_refused(rng):
    (data,) = frame(rng)
    base = fit("y ~ u + v", data, cj.GPrior())
    for other, error, cause in [
        (fit("y ~ u", data[1:], cj.GPrior()), cj.DataError, "different data"),
        (fit("I(2 * y) ~ u", data, cj.GPrior()), cj.DataError, "different data"),
        (cj.exact(cj.Coin(), [1] * 30), cj.DataError, "different data"),
        (fit("y ~ u", data), cj.ImproperPosteriorError, "'other' cannot be compared"),
        (fit("y ~ u + v", data, PRIOR), cj.ImproperPosteriorError, "different parameters"),
        (fit("y ~ u - 1", data, cj.Ridge()), cj.ImproperPosteriorError, "different parameters"),
    ]:
        with pytest.raises(error, match=cause):
            cj.compare({"base": base, "other": other})


def test_one_rate_can_be_compared_with_a_rate_for_each_group():
    flips, arm = [1, 1, 0, 0], list("aabb")
    table = cj.compare(
        {"one": cj.exact(cj.Coin(), flips), "two": cj.exact(cj.Coin(), flips, by=arm)}
    )
    np.testing.assert_allclose(np.exp(table["log_evidence"]), [1 / 9, 1 / 30])
    with pytest.raises(cj.DataError, match="different data"):
        cj.compare({"a": cj.exact(cj.Coin(), flips), "b": cj.exact(cj.Coin(), [1, 1, 1, 0])})


def test_other_data_are_told_apart_at_a_large_offset(rng):
    (data,) = frame(rng)
    with pytest.raises(cj.DataError, match="different data"):
        cj.compare({k: fit(f"I({k} * y + 1e12) ~ u", data, cj.GPrior()) for k in (1, 1.5)})


@over(lambda case: case.evidence)
def test_every_model_knows_its_own_data_from_others(case):
    post, other = case.fit(0)[1], case.fit(1)[1]
    assert list(cj.compare({"a": post, "b": case.fit(0)[1]})["probability"]) == [0.5, 0.5]
    with pytest.raises(cj.DataError, match="different data"):
        cj.compare({"a": post, "b": other})


@pytest.mark.parametrize(
    "change", [lambda x: (x - x.mean()) / x.std(), lambda x: x.rank(method="first")]
)
def test_two_responses_are_told_apart_when_they_are_standardised_alike(change):
    birds = cj.datasets.penguins().dropna()[["mass", "bill_depth", "flipper"]].apply(change)
    fits = {
        name: cj.exact(cj.LinearRegression(f"{name} ~ flipper", prior=cj.GPrior(100)), birds)
        for name in ("mass", "bill_depth")
    }
    with pytest.raises(cj.DataError, match="different data"):
        cj.compare(fits)


def test_different_models_of_the_same_flips_are_compared():
    flips = [1, 0, 1, 1]
    fits = {
        "coin": cj.exact(cj.Coin(), flips),
        "die": cj.exact(cj.Die(), flips),
        "network": cj.exact(cj.BayesianNetwork({"flip": ()}), {"flip": flips}),
    }
    np.testing.assert_allclose(cj.compare(fits)["log_evidence"], np.log(1 / 20))
    assert len(cj.compare(fits | {"rate": cj.exact(cj.Rate(1, 1), flips)})) == 4
    with pytest.raises(cj.DataError, match="different data"):
        cj.compare(fits | {"other": cj.exact(cj.Coin(), [1, 0, 0, 1])})


def test_a_probability_is_not_compared_with_a_density():
    normal = cj.exact(cj.NormalMean(1, prior_sd=1), [1, 0, 1])
    with pytest.raises(cj.DataError, match="density"):
        cj.compare({"coin": cj.exact(cj.Coin(), [1, 0, 1]), "normal": normal})


def test_two_rankings_are_told_apart_without_a_formula_or_a_shared_input():
    birds = cj.datasets.penguins().dropna()
    ranks = birds[["mass", "bill_depth", "bill_length", "flipper"]].rank(method="first")
    model = cj.LinearRegression(prior=cj.GPrior(100))
    mass = cj.exact(model, ranks[["flipper"]], ranks["mass"])
    with pytest.raises(cj.DataError, match="different data"):
        cj.compare({"a": mass, "b": cj.exact(model, ranks[["flipper"]], ranks["bill_depth"])})
    with pytest.raises(cj.DataError, match="give them one name"):
        cj.compare({"a": mass, "b": fit("bill_depth ~ bill_length", ranks, model.prior)})
    renamed = cj.exact(model, ranks[["flipper"]], ranks["mass"].rename("weight"))
    assert list(cj.compare({"a": mass, "b": renamed})["probability"]) == [0.5, 0.5]
    assert len(cj.compare({"a": mass, "b": fit("`mass` ~ bill_length", ranks, model.prior)})) == 2
