import numpy as np
import pytest
from scipy import signal, stats

import conjugant as cj
from conjugant.inference.distributions.continuous import Normal
from conjugant.inference.plots.gaps import Gap


def flagged(figure):
    """The labels of the panels with a point outside the band."""
    return [
        axes.get_xlabel()
        for axes in figure.axes
        if any(line.get_label() == "outside the band" for line in axes.lines)
    ]


@pytest.fixture
def line(rng):
    x = rng.normal(2, 1, 30)
    post = cj.exact(cj.LinearRegression(), x, x + rng.normal(size=30))
    return post, {k: v.reshape(4, 2500, *v.shape[1:]) for k, v in post.sample(10_000, 1).items()}


def test_right_draws_stay_in_the_band(line):
    assert flagged(cj.agreement(*line).plot()) == []


def test_the_curves_are_the_exact_density_and_the_difference_of_the_cdfs(rng):
    draws = rng.beta(3, 9, (2, 500))
    above, below = cj.agreement(cj.exact(cj.Coin(), 2, trials=10), {"theta": draws}).plot().axes
    x, density = above.lines[0].get_xydata().T
    np.testing.assert_allclose(density, stats.beta.pdf(x, 3, 9))
    x, gap = next(c for c in below.lines if c.get_label() == "difference").get_xydata().T
    expected = stats.ecdf(draws.ravel()).cdf.evaluate(x) - stats.beta.cdf(x, 3, 9)
    np.testing.assert_allclose(gap, expected, atol=1e-12)


def test_a_shift_of_a_tenth_of_an_sd_leaves_the_band(line):
    post, draws = line
    draws["w"][..., 1] += 0.1 * post.sd()["w"][1]
    assert flagged(cj.agreement(post, draws).plot()) == ["w[x0]"]


def test_a_wrong_dependence_gets_a_panel_of_its_own(line, rng):
    post, draws = line
    draws["w"][..., 1] = rng.permuted(draws["w"][..., 1], axis=1)
    (label,) = flagged(cj.agreement(post, draws).plot())
    assert label.startswith("conditional normal score of\nw[")


def test_the_one_wrong_parameter_of_many_is_picked(rng):
    post = cj.exact(cj.Coin(), np.full(200, 2), trials=10, by=np.arange(200))
    draws = rng.beta(3, 9, (2, 1000, 200))
    draws[..., 77] = rng.beta(4, 9, (2, 1000))
    figure = cj.agreement(post, {"theta": draws}).plot()
    assert flagged(figure) == ["theta[77]"]
    assert "6 of 200" in figure.get_suptitle()


def test_draws_far_from_the_posterior_are_in_view(rng):
    report = cj.agreement(cj.exact(cj.NormalMean(1), [0]), {"mu": rng.normal(50, 1, (2, 500))})
    low, high = report.plot().axes[0].get_xlim()
    assert low < -2
    assert high > 52


def test_the_band_allows_for_autocorrelation(rng):
    """A band for independent draws would be left by nearly all of these right runs."""
    noise = rng.normal(0, np.sqrt(1 - 0.9**2), (60, 2, 2200))
    runs = signal.lfilter([1], [1, -0.9], noise)[..., 200:]
    assert sum(Gap.of(Normal(0.0, 1.0), run, 1).outside.any() for run in runs) <= 2
