"""Streams, files, imports and the command"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np

import conjugant as cj
from benchmarks.races.regression import MODEL, data, ols
from benchmarks.timing import Race


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return lambda: subprocess.run(
        command, env=os.environ | environment, capture_output=True, check=True
    )


def files(folder, name, post, peer, theirs):
    ours, other = Path(folder, "fit"), Path(folder, "other")
    post.save(ours)

    def dump():
        with other.open("wb") as file:
            pickle.dump(theirs, file)
            file.flush()
            os.fsync(file.fileno())

    dump()
    yield Race(f"save, {name}", lambda: post.save(ours), {peer: dump})
    yield Race(
        f"load, {name}",
        lambda: cj.load(ours),
        {peer: lambda: pickle.loads(other.read_bytes())},
    )


def cold_command():
    with tempfile.TemporaryDirectory() as empty:
        python("-m", "conjugant", JAX_COMPILATION_CACHE_DIR=empty)()


def races():
    X, y = data(4_000_000, 10)
    whole = {"one fit in memory": lambda: cj.exact(MODEL, X, y)}
    batches = list(zip(np.split(X, 40), np.split(y, 40), strict=True))
    yield Race("stream, 40 batches of 100,000 × 10", lambda: cj.stream(MODEL, batches), whole, None)
    lazy = [da.from_array(part, chunks=(500_000, -1)[: part.ndim]) for part in (X, y)]
    peer = {"`dask.array.linalg.lstsq`": lambda: da.linalg.lstsq(*lazy)[0].compute()}
    yield Race("Dask threads, 4,000,000 × 10", lambda: cj.exact(MODEL, *lazy).mean(), peer)

    with tempfile.TemporaryDirectory() as folder:
        X, y = data(5000, 1000)
        post = cj.exact(MODEL, X, y)
        yield from files(folder, "5,000 × 1,000", post, "pickle of statsmodels' fit", ols(X, y))

        rows = "[[1], [2], [3], [4]], [1, 3, 2, 4]"
        ours = f"import conjugant as cj; cj.exact(cj.LinearRegression(), {rows}).mean()"
        theirs = f"from sklearn.linear_model import BayesianRidge as B; B().fit({rows})"
        yield Race(
            "import and first fit", python("-c", ours), {"BayesianRidge": python("-c", theirs)}
        )

        imports = {"importing NumPyro and ArviZ": python("-c", "import numpyro.infer, arviz_stats")}
        warm = python("-m", "conjugant", JAX_COMPILATION_CACHE_DIR=folder)
        yield Race("the command, cold", cold_command, imports, None)
        warm()
        yield Race("the command, warm", warm, imports, None)
