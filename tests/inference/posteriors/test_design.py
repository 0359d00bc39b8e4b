import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import conjugant as cj

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "g": pd.Categorical(np.resize(list("abcd"), 48)),
        "h": np.repeat(list("uv"), 24),
        "x": RNG.uniform(0, 10, 48),
        "y": RNG.normal(size=48),
    }
)


@pytest.mark.parametrize("empty", "ad")
def test_a_level_with_no_rows_leaves_the_other_levels_predicted(empty):
    rows = FRAME[FRAME.g != empty]
    post = cj.exact(cj.LinearRegression("y ~ g"), rows)
    clean = cj.exact(cj.LinearRegression("y ~ g"), rows.astype({"g": str}))
    means = rows.groupby("g", observed=True)["y"].transform("mean")
    np.testing.assert_allclose(post.predict(rows).mean(), means)
    np.testing.assert_allclose(post.predict(rows).interval(), clean.predict(rows).interval())
    np.testing.assert_allclose(post.loo(rows), clean.loo(rows))
    assert post.score(rows[:5]) == pytest.approx(clean.score(rows[:5].astype({"g": str})))
    for call in (post.predict, post.score):
        with pytest.raises(cj.ImproperPosteriorError, match="do not determine row"):
            call(FRAME)
    with pytest.raises(cj.ImproperPosteriorError, match=f"g = '{empty}'"):
        post.predict(FRAME)


@pytest.mark.filterwarnings("ignore")  # statsmodels warns of the rank
@pytest.mark.parametrize("formula", ["y ~ g*h", "y ~ cr(x, df=4)", "y ~ x + I(1e6 * x)"])
def test_what_collinear_columns_determine_is_predicted_as_statsmodels_does(formula):
    rows = FRAME[(FRAME.g != "b") | (FRAME.h != "v")]
    expected = smf.ols(formula.replace("1e6", "2"), rows).fit().get_prediction(rows)
    found = cj.exact(cj.LinearRegression(formula), rows).predict(rows).interval()
    np.testing.assert_allclose(np.transpose(found), expected.conf_int(obs=True), rtol=1e-7)


def test_an_empty_cell_is_refused_by_its_levels():
    post = cj.exact(cj.LinearRegression("y ~ g*h"), FRAME[(FRAME.g != "b") | (FRAME.h != "v")])
    with pytest.raises(cj.ImproperPosteriorError, match="g = 'b', h = 'v'"):
        post.predict(FRAME)


@pytest.mark.parametrize("noise", [False, True])
def test_the_draws_of_predictions_share_one_draw_of_the_weights(noise):
    birds, formula = cj.datasets.penguins().dropna(), "mass ~ flipper + species + sex"
    pair = pd.DataFrame({"flipper": [200, 201], "species": "Adelie", "sex": birds["sex"].iloc[0]})
    post, peer = cj.exact(cj.LinearRegression(formula), birds), smf.ols(formula, birds).fit()
    step = np.diff(post.predict(pair, noise=noise).sample(40_000, seed=0))
    sd = np.sqrt(peer.bse["flipper"] ** 2 + 2 * noise * peer.scale)
    assert step.mean() == pytest.approx(peer.params["flipper"], abs=0.03 * sd)
    assert step.std() == pytest.approx(sd, rel=0.02)


def test_draws_are_refused_once_the_inputs_have_been_edited():
    X = np.array([[1.0], [2.0]])
    predictive = cj.exact(cj.LinearRegression(), FRAME[["x"]].to_numpy(), FRAME.y).predict(X)
    X += 1
    with pytest.raises(cj.DataError, match="edited"):
        predictive.sample(1)


def test_a_gap_in_a_row_to_predict_gets_a_remedy_that_predict_has():
    new = FRAME.assign(x=FRAME.x.mask(FRAME.index == 3))
    for fitted in (
        cj.exact(cj.LinearRegression("y ~ x"), FRAME),
        cj.exact(cj.LinearRegression(), FRAME[["x"]], FRAME.y),
        cj.select_variables("y ~ x", FRAME),
    ):
        with pytest.raises(cj.DataError, match=r"3.* is nan: .* leave the row out\.$"):
            fitted.predict(new[["x"]])


@pytest.mark.parametrize("empty", "ad")
@pytest.mark.parametrize("factor", ["g", "C(g)", "C(g, Treatment('d'))"])
@pytest.mark.parametrize("prior", [None, cj.GPrior()])
def test_the_refusal_to_summarise_names_the_level_with_no_rows(empty, factor, prior):
    rows, model = FRAME[FRAME.g != empty], cj.LinearRegression(f"y ~ x + {factor}", prior=prior)
    with pytest.raises(cj.ImproperPosteriorError, match=f"no row has .*g.* = '{empty}'"):
        cj.exact(model, rows).summary()
