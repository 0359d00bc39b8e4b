import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import sample

import conjugant as cj
from conjugant.inference.programs.survey import unwrap


def test_numpyros_masks_are_read_with_the_axes_that_they_lack():
    inner, outer = np.array([True, False, True]), np.array([False, True])
    base, masks = unwrap(dist.Normal(jnp.zeros((2, 3))).mask(inner).to_event(1).mask(outer))
    assert type(base) is dist.Normal
    assert [(mask.tolist(), axes) for mask, axes in masks] == [
        ([False, True], 1),
        ([[True, False, True]] * 2, 0),
    ]


@pytest.mark.parametrize("call", [cj.exact, cj.nuts, cj.optimize])
def test_arguments_of_different_lengths_and_python_branches_are_refused(call):
    def line(x, y):
        sample("y", dist.Normal(sample("b", dist.Normal()) * x), obs=y)

    with pytest.raises(cj.DataError, match=r"y has shape \(2,\), but .* shape \(3,\)"):
        call(line, np.ones(3), np.ones(2))
    with pytest.raises(cj.DataError, match="cannot be traced"):
        call(lambda: line(1.0 if sample("a", dist.Normal()) > 0 else 2.0, 0.0))
