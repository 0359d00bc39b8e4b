"""Which subsets of a formula's terms are allowed, and how probable they are beforehand.

A subset is a whole number, with one bit for each term that is not kept in every subset.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np
from scipy import special

from conjugant.core.arguments import listing, refuse
from conjugant.core.errors import DataError
from conjugant.core.types import Array

MOST_TERMS = 30
ModelPrior: TypeAlias = Literal["beta-binomial", "uniform"]


class Term(NamedTuple):
    """A term such as ``x:g``, the ``factors`` that it multiplies, and its columns of the design."""

    name: Hashable
    factors: frozenset[Hashable]
    columns: range = range(0)


@dataclass(frozen=True, eq=False)
class Subsets:
    """The subsets that hold every kept term, and an interaction only with the terms inside it.

    Attributes
    ----------
    terms
        All of them, in the formula's order.
    free
        Those that are not kept, in the order of their bits. The widest are first, so that the
        sweep meets them while it has few subsets.
    """

    terms: tuple[Term, ...]
    free: tuple[Term, ...]
    model_prior: ModelPrior

    @classmethod
    def of(cls, terms: Sequence[Term], keep: Sequence[Hashable], model_prior: ModelPrior) -> Self:
        if not isinstance(model_prior, str) or model_prior not in get_args(ModelPrior):
            raise refuse("model_prior", (), model_prior, "be 'beta-binomial' or 'uniform'")
        kept = [_named(name, terms) for name in keep]
        free = [term for term in terms if not any(term.factors <= k.factors for k in kept)]
        if len(free) > MOST_TERMS:
            raise DataError(
                f"There are {len(free):,} terms to choose among, which make 2^{len(free)} subsets, "
                f"and the limit is {MOST_TERMS} terms. Drop some, name those that are certain in "
                "keep=, or shrink them all in one regression with prior=cj.Ridge()."
            )
        free.sort(key=lambda term: -len(term.columns))
        return cls(tuple(terms), tuple(free), model_prior)

    @property
    def kept(self) -> list[Term]:
        return [term for term in self.terms if term not in self.free]

    def bits(self, terms: Iterable[Term]) -> int:
        """The subset of some free terms."""
        return sum(1 << self.free.index(term) for term in terms)

    def holds(self, subsets: Array) -> Array:
        """Whether each subset holds each of ``terms``, of shape (subsets, terms)."""
        bits = np.array([self.bits([t]) if t in self.free else 0 for t in self.terms], dtype=int)
        return subsets[:, None] & bits == bits

    def to_columns(self, by_term: Array) -> Array:
        """Values (..., terms), with each repeated for the columns of its term."""
        return np.repeat(by_term, [len(term.columns) for term in self.terms], axis=-1)

    def log_prior(self, subsets: Array) -> Array:
        """Up to a constant. The beta-binomial splits one share among the subsets of each size."""
        sizes = np.arange(len(self.free) + 1)
        logs = -np.log(special.comb(len(self.free), sizes))
        return (0 * logs if self.model_prior == "uniform" else logs)[np.bitwise_count(subsets)]

    def require_own_columns(self, intercept: bool) -> None:
        """Refuse terms whose columns would be others in the formula of a subset.

        A factor loses a column wherever an earlier term spans it. In a:b + a:c, the columns of a:b
        span a, so those of a:c leave it out, and are not the whole of a:c without them.
        """
        present = {term.factors for term in self.terms}
        if intercept:
            present.add(frozenset())
        wide = [term for term in self.free if len(term.columns) > 1]
        others = [term for term in self.terms if term.columns]
        for first, second in combinations(others, 2) if wide else ():
            if first in wide and (shared := first.factors & second.factors) not in present:
                lacking = ":".join(sorted(map(str, shared))) or "an intercept"
                raise DataError(
                    f"Without {lacking} in the formula, the columns of {second.name!r} may depend "
                    f"on whether {first.name!r} is there. Add {lacking}, or pass "
                    f"keep=[{first.name!r}]."
                )


def _named(name: Hashable, terms: Sequence[Term]) -> Term:
    """The term of that name. An interaction's factors may be in any order."""
    factors = frozenset(part.strip() for part in str(name).split(":"))
    found = [t for t in terms if t.name == name] or [t for t in terms if t.factors == factors]
    if not found:
        names = listing([term.name for term in terms], MOST_TERMS)
        raise DataError(f"keep has {name!r}, which is not a term. The terms are {names}.")
    return found[0]
