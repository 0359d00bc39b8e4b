import arviz_plots
import numpy as np
import pytest
from matplotlib import pyplot

import conjugant as cj
from conjugant.core import threads as parallel
from conjugant.inference import labelling


@pytest.mark.parametrize("model", [cj.MultivariateNormal(), cj.Normal()])
def test_draws_made_in_runs_are_right_and_ignore_the_threads(rng, monkeypatch, threads, model):
    monkeypatch.setattr(labelling, "RUN_CELLS", 1000)
    post = cj.exact(model, rng.normal(size=(20, 1 if model == cj.Normal() else 3)))
    draws = post.sample(8004, seed=1)
    assert len(np.unique(draws["mu"])) == draws["mu"].size
    cj.testing.assert_agrees(post, {k: x.reshape(4, -1, *x.shape[1:]) for k, x in draws.items()})
    monkeypatch.setattr(parallel, "cores", lambda: 1)
    np.testing.assert_equal(post.sample(8004, seed=1), draws)


def test_arviz_plots_the_trace_and_density_of_a_tree():
    tree = cj.exact(cj.Coin(), [1, 0, 1]).to_arviz()
    figure = arviz_plots.plot_trace_dist(tree, backend="matplotlib").viz["figure"].item()
    assert [bool(axes.lines) for axes in figure.axes] == [True, True]
    pyplot.close(figure)
