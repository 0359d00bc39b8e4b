"""The check, with ArviZ's summary"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache

from benchmarks.checkers import PROBLEMS
from benchmarks.timing import Race

NUMPYRO = {f"NumPyro, {m}": (sys.executable, f"numpyro:{m}") for m in ("sequential", "vectorized")}


@cache
def measure(problem, python, tool):
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={empty}"}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        command = [python, "-m", "benchmarks.checkers", tool, problem]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def race(name, problem, job, peers, target):
    def theirs(peer):
        return measure(problem, *peer)[job]

    def ours():
        seconds, effective = measure(problem, sys.executable, "conjugant")[job]
        assert all(effective >= theirs(peer)[1] for peer in peers.values()), "fewer draws"
        return seconds

    timed = {label: lambda peer=peer: theirs(peer)[0] for label, peer in peers.items()}
    return Race(name, ours, timed, target, self_timed=True)


def races():
    python = os.environ.get("PYMC_PYTHON")
    for problem, (_, jobs) in PROBLEMS.items():
        for name, job, target in [
            (f"first check, {problem}", "first", 3),
            (f"next data set, {problem}", "next", 10),
            ("regression, 100,000 × 10, once compiled", "large", 30),
        ]:
            if job in jobs:
                yield race(name, problem, job, NUMPYRO, target)
            if python and "large" in jobs:
                yield race(name, problem, job, {"PyMC with nutpie": (python, "pymc")}, 2)
