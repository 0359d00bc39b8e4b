"""The distribution of Σ cᵢ xᵢ over the entries x of one site, for each conjugate family.

If w | σ² ~ Normal(m, σ² F Fᵀ), then c · w | σ² ~ Normal(c · m, σ² |Fᵀc|²). Where hyperparameters
are integrated out, the result is the mixture of those over the nodes.
"""

from collections.abc import Hashable, Mapping
from functools import singledispatch

import numpy as np

from conjugant.core.arguments import listing, refuse
from conjugant.core.errors import DataError, NotConjugateError
from conjugant.core.types import Array, Data
from conjugant.inference.conjugate.diagonal import GaussianDiagonal
from conjugant.inference.conjugate.dirichlet import Dirichlet
from conjugant.inference.conjugate.effect import Effect
from conjugant.inference.conjugate.family import Elementwise, Family, Independent
from conjugant.inference.conjugate.gaussian import GaussianLinear, with_noise
from conjugant.inference.conjugate.shrinkage import Shrunk
from conjugant.inference.conjugate.wishart import GaussianWishart
from conjugant.inference.distributions.continuous import StudentT
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.groups.sums import die_sum, sum_of
from conjugant.inference.labelling import Axes, shapes_of
from conjugant.inference.lookup import find_one
from conjugant.reading.arrays import floats
from conjugant.reading.frames import by_label


def read_contrast(axes: Axes, given: Mapping[Hashable, Data]) -> tuple[str, Array, str]:
    """The site that the names belong to, a coefficient for each of its entries, and a title."""
    if not (named := by_label(given)):
        raise refuse("coefficients", (), given, "map names to numbers, as in {'b': 1, 'a': -1}")
    parts = [find_one(axes, name, usual=("w", "mu")) for name in named]
    if len(sites := list(dict.fromkeys(part.site for part in parts))) > 1:
        raise DataError(
            f"The names belong to the sites {listing(sites)}, and a contrast is of one site's "
            "entries. Across sites, combine the draws of post.sample()."
        )
    c, terms = np.zeros(shapes_of(axes)[sites[0]]), {}
    for part, (name, value) in zip(parts, named.items(), strict=True):
        if None in part.at:
            one = part._replace(at=tuple(i or 0 for i in part.at)).name(axes)
            raise DataError(f"{name!r} has several entries: name each one, such as {one!r}.")
        number = floats(value, f"coefficients[{name!r}]")
        if number.ndim or not np.isfinite(number):
            raise refuse(f"coefficients[{name!r}]", (), value, "be one finite number")
        if part in terms:
            raise DataError(f"{part.name(axes)} is named twice: give it one coefficient.")
        c[part.at] = terms[part] = float(number)
    if not c.any():
        raise DataError("Every coefficient is 0: give some entry another.")
    return sites[0], c, _title({part.name(axes): x for part, x in terms.items() if x})


def _title(terms: dict[str, float]) -> str:
    """Such as ``w[b] − 2 w[a]``."""
    each = (
        f"{'−' if c < 0 else '+'} {'' if abs(c) == 1 else f'{abs(c):.4g} '}{name}"
        for name, c in terms.items()
    )
    return " ".join(each).removeprefix("+ ")


@singledispatch
def combination(family: Family, site: str, c: Array) -> Distribution:
    """Σ c · site, for coefficients c of the site's shape. One entry needs only its marginal."""
    if np.count_nonzero(c) > 1:
        raise NotConjugateError(
            f"The entries of {site} depend on one another in a way for which no contrast is "
            "worked out. Combine the draws of post.sample(), which are exact."
        )
    return _of_independent(family, site, c)


def _of_independent(family: Family, site: str, c: Array) -> Distribution:
    marginal = family.marginals()[site]
    parts = [marginal.entry(*at) for at in np.argwhere(c).tolist()] if c.ndim else [marginal]
    return sum_of(parts, c[c != 0])


combination.register(Elementwise, _of_independent)
#: What a family does with the sites for which it has no rule of its own.
otherwise = combination.dispatch(Family)


@combination.register
def _product(family: Independent, site: str, c: Array) -> Distribution:
    return combination(next(part for part in family.parts if site in part.marginals()), site, c)


@combination.register
def _dirichlet(family: Dirichlet, site: str, c: Array) -> Distribution:
    """Each row of the table is a die of its own."""
    alpha = np.broadcast_to(family.alpha, c.shape).reshape(-1, c.shape[-1])
    rows = zip(alpha, c.reshape(alpha.shape), strict=True)
    dice = [die_sum(own, coefficients) for own, coefficients in rows if coefficients.any()]
    return sum_of(dice, np.ones(len(dice)))


def line_combination(family: GaussianLinear, c: Array) -> Distribution:
    """c · w, for each of the family's copies."""
    spread = np.hypot.reduce(c @ family.inverse_root, axis=-1, initial=0)
    return with_noise(family.noise, family.location @ c, spread)


@combination.register
def _gaussian(family: GaussianLinear, site: str, c: Array) -> Distribution:
    if family.scalar or site != family.site:  # its entries are groups
        return _of_independent(family, site, c)
    return line_combination(family, c) if c.ndim == 1 else otherwise(family, site, c)


@combination.register
def _shrunk(family: Shrunk, site: str, c: Array) -> Distribution:
    if site != "w":
        return otherwise(family, site, c)
    given: GaussianDiagonal = family.at_nodes
    z = c @ given.spectrum.basis  # c · w = z · v, and the entries of v are independent
    spread = np.hypot.reduce(np.sqrt(given.variance) * z, axis=1, initial=0)
    return family.mix(with_noise(given.noise, given.mean @ z, spread))


@combination.register
def _effect(family: Effect, site: str, c: Array) -> Distribution:
    return family.combinations(np.atleast_1d(c)) if site == "mu" else otherwise(family, site, c)


@combination.register
def _wishart(family: GaussianWishart, site: str, c: Array) -> Distribution:
    if site != family.site:
        return otherwise(family, site, c)
    spread = np.hypot.reduce(family.root @ c, initial=0)
    df = family.marginal_df
    return StudentT(df, family.location @ c, spread / np.sqrt(family.precision * df))
