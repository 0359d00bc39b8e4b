"""The conformance table. Each module here lists its model's rows as ``CASES``."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import conjugant as cj


@dataclass(frozen=True)
class Case:
    """A model with one prior.

    Attributes
    ----------
    data
        ``data(rng)`` gives the positional arguments, each with one entry for each row.
    evidence
        ``evidence(*data)`` by a route that shares no code with the library. None where the prior
        is improper.
    generate
        ``generate(*data)`` gives the keywords with which ``Predictive`` makes new data, and the
        shape of each site that it must then return. None where the prior is improper.
    by
        Whether the last of the data are the labels of ``by=``.
    exchangeable
        Whether a row of weight 2 equals that row given twice.
    heavy
        The sites whose tails are too heavy for the moments of draws to settle.
    slow
        Whether its tests run only among the slow ones.
    """

    name: str
    model: Any
    data: Callable
    evidence: Callable | None = None
    generate: Callable | None = None
    by: bool = False
    exchangeable: bool = True
    heavy: tuple[str, ...] = ()
    slow: bool = False

    def fit(self, seed=0):
        """Some data, and their posterior."""
        data = self.data(np.random.default_rng(seed))
        return data, self.call(cj.exact, data, self.model)

    def call(self, function, data, *first, **options):
        """``function(*first, *data)``, with ``by=`` where the case has groups."""
        if self.by:
            return function(*first, *data[:-1], by=data[-1], **options)
        return function(*first, *data, **options)


def take(data, rows):
    """Some rows of each argument."""
    return tuple(
        [part[i] for i in rows]
        if isinstance(part, list)
        else getattr(part, "iloc", part)[list(rows)]
        for part in data
    )


def length(data):
    return data[0].shape[0] if hasattr(data[0], "shape") else len(data[0])


def all_cases():
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return [case for module in modules for case in module.CASES]


def over(wanted=None):
    """Parametrise a test by ``case``, over the cases that are ``wanted``."""
    cases = [
        pytest.param(case, id=case.name, marks=[pytest.mark.slow] if case.slow else [])
        for case in filter(wanted, all_cases())
    ]
    return pytest.mark.parametrize("case", cases)


def assert_same(first, second):
    assert first.n == pytest.approx(second.n)
    a, b = first.summary(), second.summary()
    assert list(a.index) == list(b.index)
    np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12)
    assert first.log_marginal() == pytest.approx(second.log_marginal(), rel=1e-9)
