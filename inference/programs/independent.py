"""A user's statement that separate calls of a function hold independent observations."""

import sys
from collections.abc import Callable
from functools import update_wrapper

from conjugant.core.arguments import refuse
from conjugant.core.types import Data
from conjugant.models.base import Model


class IndependentBatches:
    """A NumPyro function that does what the wrapped one does."""

    __wrapped__: Callable[..., object]

    def __init__(self, function: Callable[..., object]) -> None:
        update_wrapper(self, function, updated=())

    @property
    def fn(self) -> Callable[..., object]:
        """The wrapped function, under the name that NumPyro's handlers give theirs."""
        return self.__wrapped__

    def __call__(self, /, *data: Data, **options: Data) -> object:
        return self.fn(*data, **options)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndependentBatches) and self.fn == other.fn

    def __hash__(self) -> int:
        return hash(self.fn)

    def __reduce__(self) -> str | tuple[type, tuple[object]]:
        """As a decorator it takes the function's name, so it is then pickled by that name."""
        name = getattr(self, "__qualname__", "")
        decorates = getattr(sys.modules.get(self.__module__), name, None) is self
        return name if decorates else (IndependentBatches, (self.fn,))


def independent_batches(function: Callable[..., object]) -> Callable[..., object]:
    """Declare that, given the latents, each call of a function observes independent data.

    ``update``, ``merge``, ``score`` and ``cj.stream`` then multiply the likelihoods of the calls,
    and predictions take a call as it stands, with no comparison against one call on all the rows.

    Examples
    --------
    >>> import conjugant as cj, numpy as np, numpyro, numpyro.distributions as dist
    >>> @cj.independent_batches
    ... def trial(y):  # each trial starts at time 0
    ...     speed = numpyro.sample("speed", dist.Normal(0.0, 1.0))
    ...     numpyro.sample("y", dist.Normal(speed * np.arange(len(y)), 1.0), obs=y)
    >>> cj.exact(trial, [0.0, 2.0]).update([0.0, 4.0]).marginal("speed")
    Normal(loc=2, scale=0.57735)
    """
    if isinstance(function, type | Model) or not callable(function):
        raise refuse("function", (), function, "be a NumPyro function of your own")
    return IndependentBatches(function)
