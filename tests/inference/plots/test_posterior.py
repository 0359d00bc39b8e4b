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


def test_of_ten_thousand_parameters_it_shows_the_clearest_and_says_so():
    heads = np.where(np.arange(10_000) == 4321, 9, 1)
    figure = cj.exact(cj.Coin(), heads, trials=10, by=np.arange(10_000)).plot()
    assert "12 of 10,000" in figure.get_suptitle()
    assert "theta[4321]" in titles(figure)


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
    figure = cj.exact(cj.Coin(), [0, 1], by=[r"$\nonsense$", "$x$"]).plot()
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
