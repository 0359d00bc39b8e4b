import numpy as np

import conjugant as cj
from tests.cases import Case

ALPHA = {"win": 2.0, "draw": 1.0, "loss": 1.5}


def urn(rolls, alpha):
    """The chain rule: predict each roll from those before it, by Pólya's urn."""
    balls, total = dict(alpha), 0.0
    for roll in rolls:
        total += np.log(balls[roll] / sum(balls.values()))
        balls[roll] += 1
    return total


CASES = [
    Case(
        "die-by-group",
        cj.Die(ALPHA),
        lambda rng: (rng.choice(list(ALPHA), 24, p=[0.5, 0.2, 0.3]), np.resize(list("ba"), 24)),
        lambda rolls, by: sum(urn(rolls[by == group], ALPHA) for group in "ab"),
        lambda rolls, by: ({"by": by}, {"rolls": (24,), "theta": (2, 3)}),
        by=True,
    ),
]
