"""Each use of a Formulaic name that begins with an underscore. A test pins each of them."""

from collections.abc import Callable, Sequence

from formulaic import SimpleFormula
from formulaic.parser.types import Term

from conjugant.reading.formula.encoding import State


def dot_context(names: Sequence[str]) -> dict[str, list[str]]:
    """The parser's context under which a ``.`` stands for exactly these names."""
    return {"__formulaic_variables_available__": [*names], "__formulaic_variables_used_lhs__": []}


def in_order(terms: Sequence[Term]) -> SimpleFormula:
    """A formula that keeps the order of its terms."""
    return SimpleFormula(terms, _ordering="none")


def with_state(transform: Callable[..., object], state: State) -> Callable[..., object]:
    """A transform that fills ``state`` if that is empty, and otherwise obeys it."""
    return lambda *arguments, **keywords: transform(*arguments, **keywords, _state=state)


def sums_to_one(value: object) -> bool:
    """Whether a transform says that its columns sum to 1, as a spline with an intercept does."""
    metadata = getattr(value, "__formulaic_metadata__", None)
    return metadata is not None and bool(metadata.spans_intercept)
