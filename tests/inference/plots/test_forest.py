import numpy as np

from conjugant.inference.distributions.continuous import Normal
from conjugant.inference.plots.forest import Forest, plot_forest


def forest(raw, groups=None):
    interval = np.array([raw - 2, raw + 2])
    pooled = Normal(np.nan_to_num(raw) / 2, 0.7)
    return Forest("theta", groups or range(len(raw)), pooled, raw, interval, Normal(0.0, 0.2))


def names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_each_raw_estimate_is_beside_its_pooled_one():
    figure = plot_forest(forest(np.array([-2.0, 4.0, np.nan]), ["a", "$b$", "empty"]))
    (axes,) = figure.axes
    assert names(axes) == [r"\$b\$", "empty", "a"]
    np.testing.assert_allclose(axes.lines[0].get_xdata(), [2, 0, -1])
    np.testing.assert_allclose(axes.lines[1].get_xdata(), [4, np.nan, -2])
    assert figure.png().startswith(b"\x89PNG")


def test_of_many_groups_both_extremes_are_shown(rng):
    raw = rng.normal(size=1000)
    figure = plot_forest(forest(raw))
    order = np.argsort(-raw)
    assert names(figure.axes[0]) == [str(i) for i in (*order[:15], *order[-15:])]
    assert "lowest of 1,000" in figure.get_suptitle()
