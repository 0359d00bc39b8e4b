"""The check, with ArviZ's summary"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache

from benchmarks.timing import Race

NUMPYRO = {f"NumPyro, {m}": (sys.executable, f"numpyro:{m}") for m in ("sequential", "vectorized")}


@cache
def measure(python, tool):
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={empty}"}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        command = [python, "-m", "benchmarks.checkers", tool]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def race(name, job, peers, target):
    def ours():
        seconds, effective = measure(sys.executable, "conjugant")[job]
        assert all(effective >= measure(*peer)[job][1] for peer in peers.values()), "fewer draws"
        return seconds

    timed = {label: lambda peer=peer: measure(*peer)[job][0] for label, peer in peers.items()}
    return Race(name, ours, timed, target, self_timed=True)


def races():
    python = os.environ.get("PYMC_PYTHON")
    for name, job, target in [
        ("first check, 100 × 10", "first", 2),
        ("next data set, 100 × 10", "next", 10),
        ("100,000 × 10, once compiled", "large", 30),
    ]:
        yield race(name, job, NUMPYRO, target)
        if python:
            yield race(name, job, {"PyMC with nutpie": (python, "pymc")}, 2)
