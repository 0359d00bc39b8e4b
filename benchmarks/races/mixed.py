"""Mixed models"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import conjugant as cj
from benchmarks.timing import Race, best

#: R with lme4, and a Python with mixedlm-rs, Bambi and nutpie. A peer that is absent is skipped.
RSCRIPT = os.environ.get("CONJUGANT_RSCRIPT") or shutil.which("Rscript")
PYTHON = os.environ.get("CONJUGANT_PEER_PYTHON", sys.executable)

# Each peer reads the rows, fits them a few times, and prints its least time. So the times leave out
# starting, reading and compiling.
LME4 = """
suppressMessages(library(lme4))
rows <- read.csv("{path}")
for (name in c({groups})) rows[[name]] <- factor(rows[[name]])
fit <- function() system.time(vcov(lmer({formula}, rows)))[["elapsed"]]
cat(min(replicate(2, fit())))
"""
IN_PYTHON = """
import time, pandas
rows = pandas.read_csv({path!r})
{setup}
times = []
for _ in range(3):
    start = time.perf_counter()
    {call}
    times.append(time.perf_counter() - start)
print(min(times))
"""
BAMBI = """
import bambi, nutpie
model = bambi.Model({formula!r}, rows, categorical=["Subject"])
model.build()
compiled = nutpie.compile_pymc_model(model.backend.model)
"""
NUTPIE = "draws = nutpie.sample(compiled, chains=4, progress_bar=False).posterior; "
NUTPIE += "draws.mean(('chain', 'draw')), draws.std(('chain', 'draw'))"


def output(*command):
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def runs(*command):
    try:
        output(*command)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


def lme4(path, formula, *groups):
    code = LME4.format(path=path, formula=formula, groups=", ".join(map(repr, groups)))
    return {"lme4": lambda: float(output(RSCRIPT, "-e", code))}


def in_python(name, modules, path, setup, call):
    if not runs(PYTHON, "-c", f"import {modules}"):
        return {}
    code = IN_PYTHON.format(path=str(path), setup=setup, call=call)
    return {name: lambda: float(output(PYTHON, "-c", code).split()[-1])}


def from_lme4(name, folder):
    """One of lme4's data sets, which its licence keeps out of this repository."""
    path = Path(folder, f"{name}.csv")
    output(RSCRIPT, "-e", f'write.csv(lme4::{name}, "{path}", row.names = FALSE)')
    return path, pd.read_csv(path)


def ours(formula, rows, *sites):
    """A fit is timed up to the means and sds of ``sites``, which by default are all."""
    model = cj.MixedRegression(formula)

    def fit():
        post = cj.exact(model, rows)
        return [(post[site].mean(), post[site].sd()) for site in sites or post.axes]

    return lambda: best(fit)[0]


def intercepts(folder, has_lme4):
    rng, path = np.random.default_rng(0), Path(folder, "intercepts.csv")
    X, g = rng.standard_normal((1_000_000, 5)), rng.integers(10_000, size=1_000_000)
    y = X.sum(axis=1) + rng.standard_normal(10_000)[g] + rng.standard_normal(len(g))
    rows, fixed = pd.DataFrame(X, columns=list("abcde")).assign(g=g, y=y), "y ~ a + b + c + d + e"
    call = f"mixedlm_rs.mixedlm({fixed!r}, rows, groups=rows['g']).fit().bse"
    rust = in_python("mixedlm-rs", "mixedlm_rs", path, "import mixedlm_rs", call)
    r = lme4(path, f"{fixed} + (1 | g)", "g") if has_lme4 else {}
    if r or rust:
        rows.to_csv(path, index=False, float_format="%.6f")
    name = "fit, 1,000,000 rows, 5 slopes, 10,000 intercepts"
    for peers, target in (r, 30), (rust, 2):
        yield Race(name, ours(f"{fixed} + (1 | g)", rows), peers, target, self_timed=True)


def sleepstudy(folder):
    (path, rows), formula = from_lme4("sleepstudy", folder), "Reaction ~ Days + (Days | Subject)"
    setup = BAMBI.format(formula=formula)
    bambi = in_python("Bambi with nutpie, compiled", "bambi, nutpie", path, setup, NUTPIE)

    def mixed_lm():
        return smf.mixedlm("Reaction ~ Days", rows, "~Days", groups="Subject").fit().bse

    name = "fit, sleepstudy with correlated slopes"
    for peers, target in (bambi, 20), ({"statsmodels MixedLM": lambda: best(mixed_lm)[0]}, 1):
        yield Race(name, ours(formula, rows), peers, target, self_timed=True)


def insteval(folder):
    (path, rows), formula = from_lme4("InstEval", folder), "y ~ service + (1 | s) + (1 | d)"
    fit, peers = ours(formula, rows, "w", "sd_s", "sd_d"), lme4(path, formula, "s", "d")
    yield Race("weights and sds, InstEval, 2,972 × 1,128 crossed", fit, peers, 1, self_timed=True)


def races():
    has_lme4 = bool(RSCRIPT) and runs(RSCRIPT, "-e", "library(lme4)")
    with tempfile.TemporaryDirectory() as folder:
        on_its_data = [*sleepstudy(folder), *insteval(folder)] if has_lme4 else []
        yield from (race for race in [*intercepts(folder, has_lme4), *on_its_data] if race.peers)
