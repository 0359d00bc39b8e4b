import numpy as np
import pandas as pd

import conjugant as cj
from tests.cases import Case
from tests.cases.die import urn

PARENTS = {"wet": ["rain", "hose"], "rain": [], "hose": []}
STATES = {"wet": ["yes", "no"], "rain": [0, 1, 2], "hose": [False, True]}


def data(rng):
    rain, hose = rng.integers(3, size=40), rng.random(40) < 0.4
    wet = np.where(rng.random(40) < 0.2 + 0.2 * rain + 0.3 * hose, "yes", "no")
    return (pd.DataFrame({"rain": rain, "hose": hose, "wet": wet}),)


def urns(frame):
    """An urn for each node and each setting of its parents, with BDeu's share of 18 balls."""
    total = 0.0
    for node, parents in PARENTS.items():
        each = 18 / np.prod([len(STATES[v]) for v in (node, *parents)])
        for _, part in frame.groupby(parents) if parents else [(None, frame)]:
            total += urn(part[node], dict.fromkeys(STATES[node], each))
    return total


CASES = [
    Case(
        "network",
        cj.BayesianNetwork(PARENTS, bdeu=18, states=STATES),
        data,
        urns,
        lambda frame: ({"size": 7}, {"wet_observed": (7,), "wet": (3, 2, 2)}),
    ),
]
