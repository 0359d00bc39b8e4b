"""From a model to its posterior."""

from collections.abc import Callable
from typing import TYPE_CHECKING, overload

from conjugant.core.errors import NotConjugateError
from conjugant.core.types import Data
from conjugant.inference.posterior import posterior_of
from conjugant.models.base import Model, P
from conjugant.reading.arrays import is_dask

if TYPE_CHECKING:
    from conjugant.inference.programs.posterior import FunctionPosterior


def as_model(model: object) -> Model:
    """The first argument of :func:`exact` and of the check."""
    if isinstance(model, Model):
        return model
    if callable(model) and not isinstance(model, type):
        from conjugant.inference.programs.posterior import Function

        return Function(model)
    hint = f": write {model.__name__}(...)" if isinstance(model, type) else ""
    raise NotConjugateError(
        f"model is {model!r}, but it must be a NumPyro function or a model such as cj.Coin(){hint}."
    )


@overload
def exact(model: Model[P], /, *data: Data, **options: Data) -> P: ...
@overload
def exact(model: Callable[..., object], /, *data: Data, **options: Data) -> "FunctionPosterior": ...
def exact(model: object, /, *data: Data, **options: Data) -> object:
    """The closed-form posterior of a model.

    Parameters
    ----------
    model
        Such as ``cj.Coin()``, or any NumPyro function that is conjugate.
    *data, **options
        The model's own arguments, as NumPyro would pass them. With none, the result is the prior.

    Returns
    -------
    Posterior

    Raises
    ------
    NotConjugateError
        For a function with no closed form that can be proved. It names the site and the reason.

    Examples
    --------
    >>> import conjugant as cj
    >>> cj.exact(cj.Coin(), [1, 0, 0, 1, 1]).summary().round(2)
           mean    sd   low  high
    theta  0.57  0.17  0.22  0.88

    >>> import numpyro, numpyro.distributions as dist
    >>> def claims(exposure, counts=None):
    ...     rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
    ...     numpyro.sample("counts", dist.Poisson(rate * exposure), obs=counts)
    >>> cj.exact(claims, [1.0, 2.5, 0.5], [3, 4, 0]).marginal("rate")
    Gamma(a=9, b=5)
    """
    model = as_model(model)
    if any(map(is_dask, (*data, *options.values()))):
        from conjugant.inference.cluster import exact_on_dask

        return exact_on_dask(exact, model, data, options)
    try:
        rows = model.read(*data, **options)
        posterior = posterior_of(model, rows, model._names(*data, **options))
    except NotConjugateError as error:
        from conjugant.inference.integration.posterior import with_remedy

        raise with_remedy(error, model, data, options) from error.__cause__
    posterior.require_closed_form()
    return posterior
