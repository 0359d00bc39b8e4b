import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import conjugant as cj
from tests.cases import over


def curves(axes):
    return {line.get_label().split()[0]: line.get_xydata().T for line in axes.lines}


def titles(figure):
    return [axes.get_xlabel() for axes in figure.axes]


def test_the_three_curves_are_the_prior_the_likelihood_and_the_posterior():
    drawn = curves(cj.exact(cj.Coin(10, 10), 2, trials=10).plot().axes[0])
    x, posterior = drawn["posterior"]
    np.testing.assert_allclose(posterior, stats.beta.pdf(x, 12, 18))
    np.testing.assert_allclose(drawn["prior"][1], stats.beta.pdf(x, 10, 10))
    likelihood = stats.binom.pmf(2, 10, x)
    scaled = likelihood / likelihood.max() * posterior.max()
    np.testing.assert_allclose(drawn["scaled"][1], scaled, rtol=1e-3)


def test_an_improper_prior_is_owned_up_to():
    figure = cj.exact(cj.NormalMean(1), [1, 2]).plot()
    assert list(curves(figure.axes[0])) == ["posterior"]
    assert "flat" in figure.get_suptitle()


def test_a_prior_in_conflict_with_the_data_shares_the_panel_with_them():
    low, high = cj.exact(cj.NormalMean(1, 10, 0.5), [0] * 4).plot().axes[0].get_xlim()
    assert low < -1
    assert high > 11


def test_a_vague_prior_does_not_squeeze_the_posterior():
    low, high = cj.exact(cj.NormalMean(1, 0, 1e6), [5] * 4).plot().axes[0].get_xlim()
    assert 2 < low < high < 8


def test_a_density_over_many_decades_is_drawn_per_decade():
    axes = cj.exact(cj.Coin(0.1, 1), 0, trials=10).plot().axes[0]
    x, density = curves(axes)["posterior"]
    assert axes.get_xscale() == "log"
    assert np.trapezoid(density, np.log10(x)) == pytest.approx(1, abs=0.01)


def test_a_perfect_fit_is_a_point_mass():
    post = cj.exact(cj.AutoRegression(2, intercept=False), np.sin(0.3 * np.arange(50)))
    assert curves(post.plot("lag 2").axes[0])["point"][0] == pytest.approx(-1)


def rows(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_two_arms_share_one_axis():
    arms = pd.Series(["B", "_A"], name="arm")
    figure = cj.exact(cj.Coin(), [30, 8], trials=100, by=arms).plot()
    (axes,) = figure.axes
    for arm, heads in ("B", 30), ("_A", 8):
        x, density = curves(axes)[arm]
        np.testing.assert_allclose(density, stats.beta.pdf(x, heads + 1, 101 - heads))
    (legend,) = figure.legends
    assert [text.get_text().strip() for text in legend.get_texts()] == ["B", "_A", "prior"]
    assert legend.get_title().get_text() == "arm"


def test_a_die_has_a_panel_of_groups_for_each_face():
    figure = cj.exact(cj.Die(), list("xyy"), by=list("aab")).plot()
    assert titles(figure) == ["theta[:, x]", "theta[:, y]"]


def test_eighteen_groups_are_all_in_a_forest():
    (axes,) = cj.exact(cj.Coin(), np.arange(18), trials=45, by=np.arange(18)).plot().axes
    assert rows(axes) == [str(i) for i in reversed(range(18))]
    np.testing.assert_allclose(axes.lines[0].get_xdata()[0], stats.beta.median(18, 29))


def test_of_ten_thousand_groups_it_shows_both_extremes_and_says_so():
    heads = np.full(10_000, 5)
    heads[[4321, 77]] = 9, 0
    figure = cj.exact(cj.Coin(), heads, trials=10, by=np.arange(10_000)).plot()
    assert "lowest of 10,000" in figure.get_suptitle()
    assert rows(figure.axes[0])[::29] == ["4321", "77"]


def test_many_weights_are_a_forest_without_the_intercept(rng):
    X = rng.normal(size=(200, 14))
    post = cj.exact(cj.LinearRegression(), X, 1e4 + X @ np.arange(-7, 7) + rng.normal(size=200))
    figure = post.plot()
    assert titles(figure) == ["w", "w[intercept]", "sigma2"]
    assert rows(figure.axes[0]) == [f"x{j}" for j in reversed(range(14))]


def test_of_a_large_table_it_shows_the_clearest_and_says_so():
    X = np.zeros((40, 50))
    X[:20, 43] = 1
    figure = cj.exact(cj.NaiveBayes(), X, ["a"] * 20 + ["b"] * 20).plot("theta")
    assert "12 of 100" in figure.get_suptitle()
    assert any("43" in title for title in titles(figure))


@pytest.mark.parametrize("order", [2, 4])
def test_a_posterior_too_large_to_hold_shows_a_part_and_says_so(order):
    post = cj.exact(cj.NGram(order, alpha=1), [f"a{i} b{i}" for i in range(10_000)])
    assert "too large" in post.plot().get_suptitle()
    assert "too large" in post._repr_html_()


@pytest.fixture(scope="module")
def classifier():
    words = pd.DataFrame({"free": [1, 0, 1], "a, b": [0, 0, 1]})
    return cj.exact(cj.NaiveBayes(), words, ["spam", "ham", "spam"])


@pytest.mark.parametrize(
    ("parameters", "shown"),
    [
        ("pi", ["pi[ham]", "pi[spam]"]),
        ("free", ["theta[ham, free]", "theta[spam, free]"]),
        (["theta[spam, a, b]", "pi[ham]", "pi[ham]"], ["theta[spam, a, b]", "pi[ham]"]),
    ],
)
def test_parameters_are_named_by_site_label_or_row(classifier, parameters, shown):
    assert titles(classifier.plot(parameters)) == shown


@pytest.mark.parametrize(("parameters", "words"), [("pie", "'pie'.*'pi'"), ([], "0 names")])
def test_unknown_parameters_are_refused(classifier, parameters, words):
    with pytest.raises(cj.DataError, match=words):
        classifier.plot(parameters)


def test_a_name_is_never_read_as_mathematics():
    post = cj.exact(cj.Coin(), [0, 1], by=pd.Series([r"$\nonsense$", "$x$"], name=r"$\by$"))
    assert post.plot().png()
    figure = post.plot(post.groups)
    assert titles(figure) == [r"theta[\$\nonsense\$]", r"theta[\$x\$]"]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_pyplot_learns_of_a_figure_only_when_it_is_shown(monkeypatch):
    before = pyplot.get_fignums()
    figure = cj.exact(cj.Coin(), [1]).plot()
    assert pyplot.get_fignums() == before
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf()))
    figure.show()
    pyplot.close(figure)
    assert shown == [figure]


@over()
def test_every_model_plots_and_tabulates_under_its_own_names(case):
    _, post = case.fit()
    labels = post._labelled.labels()
    assert titles(post.plot([labels[-1]])) == [labels[-1]]
    assert "<table>" in post._repr_html_()
