"""Pseudo-rows of regression, autoregression and the multivariate Normal."""

from dataclasses import replace

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.checking.pseudo_rows.base import Surrogate, rows_with, surrogate
from conjugant.inference.conjugate.wishart import GaussianWishart
from conjugant.inference.distributions.covariance import square
from conjugant.inference.labelling import Labelled
from conjugant.inference.posteriors.design import DesignPosterior
from conjugant.inference.posteriors.multivariate_normal import MultivariateNormalPosterior
from conjugant.inference.statistics.named import NamedMoments
from conjugant.models.multivariate_normal import MultivariateNormal, NormalInverseWishart, Vectors
from conjugant.models.regression import Design, regression_program


@surrogate.register
def _regression(post: DesignPosterior, most: int, rng: np.random.Generator) -> Surrogate:
    rows, weights, precisions = rows_with(post.moments)
    design = Design(rows[:, :-1], rows[:, -1], weights, precisions=precisions)
    prior = getattr(post.model, "prior", None)
    return Surrogate(regression_program(design, post.intercept, prior, post.sigma), post._labelled)


@surrogate.register
def _vectors(post: MultivariateNormalPosterior, most: int, rng: np.random.Generator) -> Surrogate:
    """Of too many columns, some. Each one left out costs the others a degree of freedom."""
    d, known = post.stats.width, post._known_root is not None
    kept = min(d, max(2, most if known else int((np.sqrt(4 * most + 1) - 1) / 2)))
    part = post if kept == d else _of_columns(post, np.sort(rng.choice(d, kept, replace=False)))
    rows, weights, precisions = rows_with(part.stats.moments)
    program = part.model.program(Vectors(rows, weights, kept, precisions=precisions))
    family = part.family
    if post.model.prior is None and isinstance(family, GaussianWishart):  # no ν to take them from
        power = program.settings["power"] + (d - kept) / 2
        program = replace(program, settings=program.settings | {"power": power})
        family = replace(family, df=family.df - (d - kept))
    coverage = "" if kept == d else f"{kept} of {d:,} columns"
    return Surrogate(program, Labelled(family, part.axes), coverage)


def _of_columns(post: MultivariateNormalPosterior, chosen: Array) -> MultivariateNormalPosterior:
    """The fit of some columns, under their part of the prior."""
    cov = None if post._known_root is None else square(post._known_root[:, chosen].T)
    smaller, d = None, post.stats.width
    if (prior := post.model.settled(d)) is not None:
        smaller = NormalInverseWishart(
            mean=prior.mean[chosen],
            precision=prior.precision,
            df=prior.df - (d - len(chosen)) if cov is None else None,
            scale=square(prior.root[:, chosen].T),
        )
    names = tuple(post.columns[j] for j in chosen)
    stats = NamedMoments(post.stats.moments.take(chosen), len(names), names)
    return MultivariateNormalPosterior(MultivariateNormal(smaller, cov), stats)
