"""The features that most set each class apart from all the others."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from conjugant.core.lazy import pd
from conjugant.core.types import Levels
from conjugant.inference.posteriors.naive_bayes.features import Features
from conjugant.inference.statistics.tables import spans

COLUMNS = ["class", "feature", "value", "rival", "log_ratio", "low", "high"]


def top_features(
    blocks: Sequence[Features],
    classes: Levels,
    n: int,
    prob: float,
    draws: int,
    rng: np.random.Generator,
) -> "pd.DataFrame":
    """Shortlist by exact moments, then draw each log likelihood ratio for its interval."""
    tails, rows = [(1 - prob) / 2, (1 + prob) / 2], []
    for block in blocks if len(classes) > 1 else ():
        rival, score = block.nearest_classes(special.ndtri(min(tails[1], 0.9999)))
        best = np.argsort(-score, axis=1, kind="stable")[:, : 2 * n]
        own, place = np.nonzero(np.take_along_axis(score, best, axis=1) > -np.inf)
        for span in spans(0, len(own), draws):
            c, j = own[span], best[own[span], place[span]]
            ratios = block.log_ratios(c, rival[c, j], j, draws, rng)
            figures = np.column_stack([ratios.mean(axis=0), *np.quantile(ratios, tails, axis=0)])
            rows += [
                (a, *block.describe(a, b), classes[rival[a, b]], *numbers)
                for a, b, numbers in zip(c, j, figures, strict=True)
            ]
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.sort_values(["class", "low"], ascending=[True, False]).groupby("class").head(n)
    table["class"] = [classes[c] for c in table["class"]]
    return table.set_index(["class", "feature"])
