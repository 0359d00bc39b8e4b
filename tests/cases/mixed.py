import numpy as np
import pandas as pd
from scipy import integrate, stats

import conjugant as cj
from tests.cases import Case

PRIOR = cj.NormalInverseGamma(mean=[1, 0], precision=[0.2, 0.5], shape=3, scale=2)


def frame(rng):
    g, x = rng.permutation(np.resize(np.arange(8), 36)), rng.normal(size=36)
    y = 1 + x + np.linspace(-3, 3, 8)[g] + rng.normal(size=36)
    return (pd.DataFrame({"y": y, "x": x, "g": np.array(list("abcdefgh"))[g]}),)


def evidence(rows):
    """Given sd/σ, y itself is a Student-t of as many dimensions as rows."""
    X = np.column_stack([np.ones(len(rows)), rows["x"]])
    shared = rows["g"].to_numpy()[:, None] == rows["g"].to_numpy()

    def joint(ratio):
        spread = np.eye(len(X)) + X / PRIOR.precision @ X.T + ratio**2 * shared
        law = stats.multivariate_t(X @ PRIOR.mean, 2 / 3 * spread, df=6)
        return law.pdf(rows["y"]) * stats.halfcauchy.pdf(ratio)

    return np.log(integrate.quad(joint, 0, 100, points=[1, 3, 10], epsabs=0, epsrel=1e-10)[0])


def generate(rows):
    return {"frame": rows[["x", "g"]]}, {"y": (36,), "u_g": (8,), "sd_g": ()}


CASES = [
    Case("mixed", cj.MixedRegression("y ~ x + (1 | g)", prior=PRIOR), frame, evidence, generate)
]
