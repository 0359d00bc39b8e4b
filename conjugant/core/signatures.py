"""The parameters of a user's function, whose keywords share a call with the library's own."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter
from typing import ParamSpec, TypeVar

from conjugant.core.errors import DataError

P = ParamSpec("P")
R = TypeVar("R")


def parameters_of(function: object) -> list[Parameter]:
    """The named parameters of a callable, or of the one that a NumPyro handler wraps."""
    while callable(inner := getattr(function, "fn", None)):
        function = inner
    if not callable(function):
        return []
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # a callable that is written in C may have no signature
        return []
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _open_keywords(function: object, positional: int) -> list[str]:
    """The keywords that a function can still take after so many positional arguments."""
    bound = function.keywords if isinstance(function, partial) else {}
    return [
        p.name
        for i, p in enumerate(parameters_of(function))
        if p.name not in bound
        and (p.kind is p.KEYWORD_ONLY or (p.kind is p.POSITIONAL_OR_KEYWORD and i >= positional))
    ]


def refuses_shared_keywords(call: Callable[P, R]) -> Callable[P, R]:
    """Make ``call(model, *data, **options)`` refuse a keyword that it and the model both take.

    The first argument is a function, or a posterior of one.
    """
    own = parameters_of(call)
    keywords = {p.name for p in own if p.kind is p.KEYWORD_ONLY}
    leading = len(own) - len(keywords)

    @wraps(call)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        if args and (given := keywords & kwargs.keys()):
            model = args[0] if callable(args[0]) else getattr(args[0], "model", None)
            function = getattr(model, "function", model)
            for name in given.intersection(_open_keywords(function, len(args) - leading)):
                raise DataError(
                    f"{name}= is a keyword of both {call.__name__} and your function, so it could "
                    "be meant for either. Give the function's by position, or fix it with "
                    f"functools.partial(function, {name}=...), or rename it."
                )
        return call(*args, **kwargs)

    return checked
