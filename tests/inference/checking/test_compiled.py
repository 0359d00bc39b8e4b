import numpy as np

from conjugant.inference.checking import compiled
from conjugant.models.base import Program


def test_only_the_latest_compilations_are_kept(monkeypatch):
    monkeypatch.setattr(compiled, "MOST_KEPT", 2)
    traced = []

    @compiled.compile_once()
    def total(model, x):
        traced.append(len(x))
        return x.sum()

    sizes = [1, 2, 1, 3, 1, 2]
    assert [total(Program(print, {}), np.ones(n)) for n in sizes] == sizes
    assert traced == [1, 2, 3, 2]
