"""Draws of the classes of several rows, which share one draw of the parameters θ.

A row's own features x say something about θ, so p(c | x, θ) does not average to the predictive
p(c | x, data) over θ | data. It does so over θ | data, x. One step of a Gibbs sampler draws from
that exactly, since it starts from the predictive itself:

    c₀ ~ p(c | x, data)
    θ′ ~ p(θ | data, x, c₀)    the shared θ, moved by this one more observation
    c  ~ p(c | x, θ′)

The more data there are, the less θ′ differs from θ.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet, one_more
from conjugant.inference.conjugate.family import Independent
from conjugant.inference.distributions.discrete import draw_positions
from conjugant.inference.posteriors.naive_bayes.features import Features
from conjugant.inference.statistics.tables import spans
from conjugant.reading.features import Block


def each_draw(
    pi: Dirichlet, features: Sequence[Features], n: int, rng: np.random.Generator
) -> Iterator[Sites]:
    """``n`` draws of all the parameters, which are never all held at once."""
    family = Independent((pi, *(f.family for f in features)))
    for run in spans(0, n, sum(f.table.values.size for f in features)):
        drawn = family.sample(run.stop - run.start, rng)
        for i in range(run.stop - run.start):
            yield {site: x[i] for site, x in drawn.items()}


def draw_classes(
    pi: Dirichlet,
    features: Sequence[Features],
    blocks: Sequence[Block],
    log_probs: Array,
    n: int,
    rng: np.random.Generator,
) -> Array:
    """Codes (n, rows) for the rows in ``blocks``, whose predictive is ``log_probs``."""
    rows, classes = log_probs.shape
    row_cells = classes * (1 + sum(block.values.size for block in blocks) / rows)
    codes = np.empty((n, rows), np.intp)
    for out, theta in zip(codes, each_draw(pi, features, n, rng), strict=True):
        scorers = [
            (f.likelihood(block, theta), f.moved_likelihood(block, theta, rng))
            for f, block in zip(features, blocks, strict=True)
        ]
        for span in spans(0, rows, row_cells):
            first = draw_positions(log_probs[span], rng)
            is_first = np.arange(classes)[:, None] == first
            total = np.full(len(first), pi.alpha.sum())
            logs = np.log(one_more(theta["pi"][:, None], is_first, total, rng))
            for shared, moved in scorers:
                logs += np.where(is_first, moved(span), shared(span))
            out[span] = draw_positions(logs.T, rng)
    return codes
