import numpy as np
import pandas as pd
import pytest
from scipy import stats

import conjugant as cj
from tests.cases import over

BIRDS = cj.datasets.penguins().dropna()


@over()
def test_each_row_of_the_summary_names_its_distribution(case):
    _, post = case.fit()
    summary = post.summary()
    for name in summary.index[:: max(len(summary) // 3, 1)]:
        row = post[name].summary()
        assert list(row.index) == [name]
        np.testing.assert_allclose(row[summary.columns], summary.loc[[name]], rtol=1e-6)
    first = next(iter(post.mean()))
    np.testing.assert_array_equal(post[first].mean(), post.mean()[first])
    assert any(character.isdigit() for character in repr(post[first]).splitlines()[-1])


def test_a_weights_tail_is_half_the_classical_p_value():
    post = cj.exact(cj.LinearRegression("bill_depth ~ mass"), BIRDS.iloc[:12])
    classical = stats.linregress(BIRDS["mass"][:12], BIRDS["bill_depth"][:12])
    assert post["mass"].cdf(0) == pytest.approx(classical.pvalue / 2, rel=1e-8)
    assert post["w[mass]"].sf(0) == post["mass"].sf(0)


@pytest.mark.parametrize("name", ["fliper", "FLIPPER", "w[fliper]", "flip"])
def test_a_misspelt_name_is_answered_with_the_nearest(name):
    post = cj.exact(cj.LinearRegression("mass ~ flipper + species"), BIRDS)
    with pytest.raises(cj.DataError, match="nearest names are 'flipper'"):
        post[name]


def test_a_factors_name_is_answered_with_its_levels():
    post = cj.exact(cj.LinearRegression("mass ~ flipper + species"), BIRDS)
    with pytest.raises(cj.DataError, match=r"nearest names are .*Chinstrap.*Gentoo"):
        post["species"]


def test_a_name_with_two_meanings_is_refused_with_a_call_for_each(rng):
    post = cj.exact(cj.Normal(), BIRDS["mass"], by=BIRDS["species"])
    with pytest.raises(cj.DataError, match=r"'mu\[Gentoo\]'\] or post\['sigma2\[Gentoo\]'"):
        post["Gentoo"]
    frame = pd.DataFrame(rng.normal(size=(9, 2)), columns=["y", "w"])
    line = cj.exact(cj.LinearRegression("y ~ w"), frame)
    with pytest.raises(cj.DataError, match=r"post.marginal\('w'\) or post\['w\[w\]'\]"):
        line["w"]
    assert line["w[w]"].mean() == line.marginal("w").mean()[1]


def test_a_label_of_one_axis_keeps_the_labels_of_the_other():
    post = cj.exact(cj.Die(), ["x", "y", "y", "a, b"], by=[7, 7, 7, 3])
    assert post[7].summary()["mean"].to_dict() == {"a, b": 1 / 6, "x": 2 / 6, "y": 3 / 6}
    assert post["theta[:, y]"].summary()["mean"].to_dict() == {3: 1 / 4, 7: 3 / 6}
    assert post["theta[3, a, b]"].mean() == 2 / 4


def test_a_row_of_a_covariance_is_that_row():
    post = cj.exact(cj.MultivariateNormal(), BIRDS[["mass", "flipper"]])
    np.testing.assert_allclose(post["cov[flipper, :]"].quantile(0.1), post.quantile(0.1)["cov"][1])


def test_a_number_finds_the_label_that_equals_it():
    assert cj.exact(cj.Coin(), [1, 0], by=[4.0, 6.0])[4].mean() == 2 / 3


def test_a_posterior_is_not_a_sequence():
    with pytest.raises(TypeError, match="not iterable"):
        list(cj.exact(cj.Coin(), [1, 0], by=[0, 1]))
