"""The interpreter for a program with integrated scalars.

What depends on those alone goes on the tape. It is expanded into columns where it meets a conjugate
latent, and the allow-list of ``programs/algebra.py`` then applies as if it were known.
"""

from collections.abc import Mapping, Sequence
from typing import cast

import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn

from conjugant.core.types import Array, Tensor
from conjugant.inference.integration.columns import Columns
from conjugant.inference.integration.tape import Step, Tape, Varying, bind, derive
from conjugant.inference.programs.algebra import MOVES, RULES, summing
from conjugant.inference.programs.forms import (
    Affine,
    Finding,
    Form,
    Opaque,
    all_known,
    broadcast,
    is_known,
    positions_of,
    require_coefficients,
    take,
)
from conjugant.inference.programs.interpreter import CUSTOM_DERIVATIVES, Interpreter, common_name
from conjugant.inference.programs.known import FILL, INDEXING, as_matrices, shape_of, type_of

_EXPONENTS = {"square": 2.0, "sqrt": 0.5, "rsqrt": -0.5}
#: Steps that are expanded through their operands, so that ``sigma * weights`` is one column.
_TRANSPARENT = {
    *MOVES,
    *INDEXING,
    *("add", "sub", "neg", "mul", "div", "dot_general", "select_n", "convert_element_type", "copy"),
    *("sqrt", "rsqrt"),
}
#: A longer chain of those steps is cut, and starts from new columns.
MOST_STEPS_BACK = 40


def is_free(form: Finding) -> bool:
    """Whether no conjugate latent enters it."""
    return is_known(form) or isinstance(form, Varying)


class Expansion(Interpreter):
    """Works out arrays as known, as :class:`Varying`, as :class:`Affine` in columns, or opaque."""

    layout: Columns
    #: A function of the scalars that has at most this many entries gets columns of its own.
    least_size = 1

    def __init__(self, layout: Columns, scalars: Mapping[str, Varying]) -> None:
        super().__init__(layout)
        self.scalars = scalars
        self._recorded: dict[tuple[int, ...], tuple[Step, list]] = {}
        self._expanded: dict[Varying, Affine] = {}

    def value(self, site: str) -> Finding:
        """What an unobserved site stands for."""
        if site in self.layout.shapes:
            return self.layout.value(site)
        unknown = Opaque(f"depends on {site!r}, which is not observed", (site,))
        return cast(Finding, self.scalars.get(site, unknown))

    def tape(self, *others: Varying) -> Tape:
        """The tape whose outputs are those that the columns need, and then the ``others``."""
        needed = [source for _, source in self.layout.sources if isinstance(source, Varying)]
        return Tape(list(self.scalars.values()), [*needed, *others])

    def factors(self, outputs: Sequence[Array], n: int) -> Array:
        """The g (columns, n) of every column, from the outputs of :meth:`tape`."""
        g, taped = np.ones((self.layout.width, n)), iter(outputs)
        for span, source in self.layout.sources:
            g[span] = next(taped).reshape(n, -1).T if isinstance(source, Varying) else source(g)
        return g

    def expand(self, form: Finding | Varying, depth: int = 0) -> Finding:
        """A function of the scalars in terms of columns. Any other form stays as it is."""
        if not isinstance(form, Varying):
            return form
        if form not in self._expanded:
            simple = form.size > self.least_size and form.dtype == float and depth < MOST_STEPS_BACK
            found = self._through_operands(form, depth + 1) if simple else None
            self._expanded[form] = found if isinstance(found, Affine) else self.layout.fresh(form)
        return self._expanded[form]

    def _through_operands(self, form: Varying, depth: int) -> Finding | None:
        step = form.step
        name = step.equation.primitive.name if step and step.equation else ""
        if not step or not (step.moves or name in _TRANSPARENT):
            return None
        varying = [x for x in step.operands if isinstance(x, Varying)]
        if any(x.dtype != float or x.size > form.size for x in varying):
            return None
        if name in ("mul", "div", "dot_general") and len(varying) > 1:
            return None
        operands = [self.expand(x, depth) for x in step.operands]
        if step.equation:
            return self._combine(step.equation, operands, "")[form.output]
        joined = cast(Affine, self.layout.joined(operands))
        ends = np.cumsum([x.size for x in step.operands])
        places = np.split(np.arange(ends[-1]), ends[:-1])
        return joined.take(np.reshape(step.function(*places)[0], form.shape))

    def _follow(self, equation: JaxprEqn, operands: list[Finding], within: str) -> list[Finding]:
        name = equation.primitive.name
        if all(map(is_free, operands)) and not all_known(operands):
            if name in CUSTOM_DERIVATIVES:
                return self.run(equation.params["call_jaxpr"], operands, within)
            return self._record(equation, operands)
        if name == "scan" or any(isinstance(x, Opaque) for x in operands):
            return super()._follow(equation, operands, within)
        if name not in RULES:
            reason = f"passes {{}} through {within or common_name(equation)}"
            return [self._opaque(reason, operands)] * len(equation.outvars)
        chosen = None
        if name == "select_n" and isinstance(operands[0], Varying):
            chosen = self._select(*operands)
        elif name in INDEXING and all(map(is_free, operands[1:])) and not all_known(operands[1:]):
            chosen = self._look_up(equation, *cast(list, operands))
        if chosen:
            return [chosen]
        return self._combine(equation, [self.expand(x) for x in operands], within)

    def _record(self, equation: JaxprEqn, operands: list) -> list[Finding]:
        """An equation that a loop repeats on the same operands is recorded once."""
        key = id(equation), *map(id, operands)
        if key not in self._recorded:
            step = Step(lambda *x: bind(equation, x), operands, equation)
            types = enumerate(map(type_of, equation.outvars))
            self._recorded[key] = step, [Varying(t.shape, t.dtype, step, i) for i, t in types]
        return list(self._recorded[key][1])

    def _combine(self, equation: JaxprEqn, operands: list[Finding], within: str) -> list[Finding]:
        """A primitive of the allow-list, on operands that are known or affine."""
        if found := self._nonlinear(equation, *cast(list[Form], operands)):
            return [found]
        operands = [x if is_known(x) else cast(Affine, self.layout.affine(x)) for x in operands]
        outcome = RULES[equation.primitive.name](self.layout, equation, *operands)
        if not isinstance(outcome, str):
            return list(outcome)
        # Unlike the parent, this cannot take a form without latents to be known.
        return [self._opaque(outcome, operands)] * len(equation.outvars)

    def _nonlinear(self, equation: JaxprEqn, a: Form, *others: Form) -> Affine | None:
        name, layout, shape = equation.primitive.name, self.layout, shape_of(equation)
        b = others[0] if others else np.asarray(equation.params.get("y", _EXPONENTS.get(name, 0)))
        if name in ("pow", "integer_pow", *_EXPONENTS) and isinstance(a, Affine):
            if is_known(b) and b.size == 1:
                return layout.raised(broadcast(a, shape), b.item())
        elif name == "div" and isinstance(b, Affine):
            inverse = layout.raised(b, -1.0)
            return inverse and layout.product(broadcast(a, shape), broadcast(inverse, shape))
        elif name == "mul" and not (is_known(a) or is_known(b)):
            return layout.product(broadcast(a, shape), broadcast(b, shape))
        elif name == "dot_general" and not (is_known(a) or is_known(b)):
            contracted, batch = equation.params["dimension_numbers"]
            left = as_matrices(positions_of(a.shape), batch[0], contracted[0])[:, :, None]
            right = as_matrices(positions_of(b.shape), batch[1], contracted[1])[:, None]
            require_coefficients(np.broadcast(left, right).size)
            left, right = np.broadcast_arrays(left, right)
            return self._inner(take(a, left), take(b, right), shape)
        return None

    def _inner(self, a: Form, b: Form, shape: tuple[int, ...]) -> Affine | None:
        """Σ a · b over the last axis."""
        if not (terms := self.layout.product(a, b)):
            return None
        return cast(Affine, summing(self.layout, terms, 1.0, positions_of(terms.shape), shape)[0])

    def _choose(self, choice: Varying, options: Affine) -> Affine | None:
        """For each entry, the one of ``options`` (..., k) that it chooses: a sum of 0s and a 1."""
        each = np.arange(options.shape[-1])

        def indicators(chosen: Tensor) -> Tensor:  # nan, from an index out of range, stays nan
            return (chosen[..., None] == each) + 0.0 * chosen[..., None]

        ones = self.layout.fresh(derive(indicators, (*choice.shape, len(each)), choice))
        return self._inner(broadcast(ones, options.shape), options, options.shape[:-1])

    def _select(self, which: Varying, *cases: Finding) -> Affine | None:
        options = cast(Affine, self.layout.joined([self.expand(case) for case in cases]))
        places = positions_of((len(cases), *cast(Form, cases[0]).shape))
        return self._choose(which, options.take(np.moveaxis(places, 0, -1)))

    def _look_up(self, equation: JaxprEqn, source: Affine, *indexes: Varying) -> Affine | None:
        places, shape = positions_of(source.shape), shape_of(equation)
        fill = {"fill_value": np.nan} if equation.params.get("mode") == FILL else {}

        def place(*at: Tensor) -> Tensor:
            return bind(equation, [jnp.asarray(places, float), *at], **fill)[0]

        options = broadcast(source.take(places.ravel()), (*shape, places.size))
        return self._choose(derive(place, shape, *indexes), options)

    def _stack(self, forms: Sequence[Finding], shape: tuple[int, ...]) -> Finding:
        if not all(map(is_free, forms)):
            return super()._stack([self.expand(x) for x in forms], shape)
        if all_known(forms):
            return super()._stack(forms, shape)

        def stack(*parts: Array) -> list[Tensor]:
            return [(np if all(isinstance(x, np.ndarray) for x in parts) else jnp).stack(parts)]

        operands = cast(list[Varying], forms)
        return cast(Finding, Varying(shape, operands[0].dtype, Step(stack, operands, moves=True)))
