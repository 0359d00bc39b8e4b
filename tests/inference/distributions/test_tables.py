import numpy as np
import pandas as pd
import pytest
from scipy import stats

import conjugant as cj

PLAYERS = pd.DataFrame({"name": ["Zoe", "Al", "Mo"], "hits": [9, 1, 4], "tries": [10, 10, 20]})
POST = cj.exact(cj.Coin(), PLAYERS["hits"], trials=PLAYERS["tries"], by=PLAYERS["name"])
EXACT = stats.beta(PLAYERS["hits"] + 1, PLAYERS["tries"] - PLAYERS["hits"] + 1)


def test_a_summary_joins_each_row_to_its_own_group():
    joined = PLAYERS.join(POST["theta"].summary(0.9), on="name")
    expected = [EXACT.mean(), EXACT.std(), EXACT.median(), *EXACT.interval(0.9)]
    np.testing.assert_allclose(joined[["mean", "sd", "median", "low", "high"]].T, expected)


def test_any_result_can_be_labelled():
    theta, names = POST["theta"], PLAYERS["name"]
    np.testing.assert_allclose(names.map(POST.label(POST.mle())["theta"]), [0.9, 0.1, 0.2])
    np.testing.assert_allclose(names.map(theta.label(theta.sf(0.3))), EXACT.sf(0.3))
    quantiles = POST.label(POST.quantile([0.1, 0.9]))["theta"]
    np.testing.assert_allclose(quantiles.loc[names, 1], EXACT.ppf(0.9))
    np.testing.assert_allclose(names.map(POST.predict(10).summary()["mean"]), 10 * EXACT.mean())


def test_values_of_another_shape_get_no_labels():
    with pytest.raises(cj.DataError, match=r"must have shape \(3,\)"):
        POST["theta"].label([1, 2])
    with pytest.raises(cj.DataError, match=r"post\[site\].label"):
        POST.label(POST.mean()["theta"])


def test_predictions_keep_the_index_of_their_rows():
    birds = cj.datasets.penguins().dropna()
    new = birds.iloc[[300, 2, 150]]
    line = cj.exact(cj.LinearRegression("mass ~ flipper"), birds)
    assert line.predict(new).summary().index.equals(new.index)
    classifier = cj.exact(cj.NaiveBayes("gaussian"), birds[["flipper", "mass"]], birds["species"])
    table = classifier.predict(new[["flipper", "mass"]]).summary()
    assert table.index.equals(new.index)
    assert tuple(table.columns) == classifier.classes
    np.testing.assert_allclose(table, classifier.predict_proba(new[["flipper", "mass"]]))


def test_a_table_has_a_level_for_each_axis():
    post = cj.exact(cj.Die(), ["x", "y", "y"], by=["b", "b", "a"])
    means = post["theta"].summary()["mean"]
    assert means.index.names == ["group", "face"]
    assert means["a", "y"] == pytest.approx(2 / 3)


def test_a_repr_shows_numbers_and_stays_short():
    assert repr(POST.difference("Zoe", "Al")).startswith("<theta[Zoe] − theta[Al]: mean 0.6667")
    many = cj.exact(cj.Coin(), np.arange(5000), trials=5000, by=np.arange(5000) + 10)
    lines = repr(many["theta"]).splitlines()
    assert len(lines) == 14
    assert lines[8] == "(4,990 more)"
    assert lines[-1].split()[:2] == ["5009", "0.9996"]
    assert repr(cj.exact(cj.Die(), list("abb")).predict()).split()[-4:] == ["a", "0.4", "b", "0.6"]
