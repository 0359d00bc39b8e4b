import gc
import importlib
import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

# Most of the suite's time is compilation, so keep what is compiled between runs.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".cache/jax"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
os.environ.setdefault("MPLBACKEND", "Agg")

gc.set_threshold(200_000)  # tracing makes many objects
importlib.import_module("numpyro")  # before any test imports ArviZ: see conjugant/core/lazy.py

settings.register_profile(
    "quick",
    max_examples=15,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def reference():
    """The folder of outside data with known answers."""
    folder = os.environ.get("CONJUGANT_REFERENCE_DATA")
    if not folder:
        pytest.skip("CONJUGANT_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def textbook(reference):
    """For each textbook case, its inputs and a function that asserts its published figures."""

    def load(case):
        def matches(**computed):
            assert computed.keys() == case["expected"].keys()
            for name, figure in case["expected"].items():
                top, _, bottom = figure["published"].partition("/")
                published = float(top) / float(bottom or 1)
                assert computed[name] == pytest.approx(published, abs=figure["tolerance"]), name

        return case["inputs"], matches

    cases = json.loads((reference / "textbook.json").read_text())["cases"]
    return {case["id"]: load(case) for case in cases}


@pytest.fixture
def threads(monkeypatch):
    """Three threads, even for small inputs."""
    monkeypatch.setattr("conjugant.core.threads.CELLS_PER_THREAD", 100)
    monkeypatch.setattr("conjugant.core.threads.cores", lambda: 3)
    monkeypatch.setattr("conjugant.core.threads.is_alone", lambda: True)  # xdist has a thread
