"""Run a jaxpr on forms in place of numbers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from conjugant.core.arguments import listing
from conjugant.inference.programs.algebra import RULES
from conjugant.inference.programs.forms import Form, LatentLayout, Opaque, is_known, positions_of
from conjugant.inference.programs.known import evaluate, unclamped

#: Primitives that only call their jaxpr. Custom derivatives are not among them: NUTS would follow
#: the derivative, which need not belong to the function.
_CALLS = {"jit": "jaxpr", "pjit": "jaxpr", "closed_call": "call_jaxpr"}


def _array(value: Any, variable: Any) -> Any:
    dtype = variable.aval.dtype
    return np.asarray(value, dtype) if isinstance(dtype, np.dtype) else value


class Interpreter:
    """Works out each output of a jaxpr as a function of the latents in ``layout``.

    An index out of range into known reals finds ``fill``. If that is None, it is clamped as in JAX.
    """

    def __init__(self, layout: LatentLayout, fill: float | None = np.nan) -> None:
        self.layout = layout
        self._evaluate = evaluate if fill is None else partial(unclamped, fill=fill)

    def run(self, closed: Any, inputs: Sequence[Form], within: str = "") -> list[Form]:
        """``within`` is the function that the user called, such as ``clip``, for messages."""
        jaxpr = closed.jaxpr
        values = {v: _array(c, v) for v, c in zip(jaxpr.constvars, closed.consts, strict=True)}
        values.update(zip(jaxpr.invars, inputs, strict=True))

        def read(variable: Any) -> Form:
            literal = isinstance(variable, Literal)
            return _array(variable.val, variable) if literal else values[variable]

        for equation in _needed(jaxpr):
            outputs = self._apply(equation, [read(v) for v in equation.invars], within)
            values.update(zip(equation.outvars, outputs, strict=True))
        return [read(v) for v in jaxpr.outvars]

    def _apply(self, equation: Any, operands: list[Form], within: str) -> list[Form]:
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            called = within or params.get("name", "").strip("_<>")
            return self.run(params[_CALLS[name]], operands, called)
        if name == "cond" and is_known(operands[0]):
            return self.run(params["branches"][int(operands[0])], operands[1:], within)
        if all(map(is_known, operands)):
            if name == "custom_jvp_call":
                return self.run(params["call_jaxpr"], operands, within)
            return self._evaluate(equation, operands)
        if name == "scan" and params["length"]:
            return self._scan(equation, operands, within)
        if opaque := next((x for x in operands if isinstance(x, Opaque)), None):
            return [opaque] * len(equation.outvars)
        if name in RULES:
            outcome = RULES[name](self.layout, equation, *operands)
        else:
            outcome = f"passes {{}} through {within or _common_name(equation)}"
        if not isinstance(outcome, str):
            return outcome
        sites = self.layout.sites_of(*operands)
        if not sites:  # the latents have cancelled
            return evaluate(equation, [self._constant(x) for x in operands])
        return [Opaque(outcome.replace("{}", listing(sites)), sites)] * len(equation.outvars)

    def _constant(self, form: Form) -> Form:
        return form if is_known(form) else self.layout.affine(form).offset  # type: ignore[union-attr]

    def _scan(self, equation: Any, operands: list[Form], within: str) -> list[Form]:
        """Unroll the loop. What is scanned over, or stacked, has one more axis than in the body."""
        body, length = equation.params["jaxpr"], equation.params["length"]

        def unstacked(outer: Any, inner: Any) -> int:
            return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outer, inner, strict=True))

        held = unstacked(equation.invars, body.jaxpr.invars)
        carried = unstacked(equation.outvars, body.jaxpr.outvars)
        fixed, carry = operands[: held - carried], operands[held - carried : held]
        scanned = [
            (x, None if isinstance(x, Opaque) else positions_of(x.shape)) for x in operands[held:]
        ]
        steps: list[Any] = [None] * length
        for t in range(length)[:: -1 if equation.params["reverse"] else 1]:
            items = [
                x if at is None else x[t, ...] if is_known(x) else x.take(at[t, ...])
                for x, at in scanned
            ]
            outputs = self.run(body, [*fixed, *carry, *items], within)
            carry, steps[t] = outputs[:carried], outputs[carried:]
        stacked = zip(zip(*steps, strict=True), equation.outvars[carried:], strict=True)
        return carry + [self._stack(forms, variable.aval.shape) for forms, variable in stacked]

    def _stack(self, forms: Sequence[Form], shape: tuple[int, ...]) -> Form:
        if all(map(is_known, forms)):
            return (jax.numpy if isinstance(forms[0], jax.Array) else np).stack(forms)
        if joined := self.layout.joined(forms):
            return joined.take(positions_of(shape))
        sites = self.layout.sites_of(*forms)
        mixed = Opaque(f"mixes sums and powers of {listing(sites)}", sites)
        return next((x for x in forms if isinstance(x, Opaque)), mixed)


def _needed(jaxpr: Any) -> list[Any]:
    """The equations that the outputs depend on."""
    live, equations = {v for v in jaxpr.outvars if not isinstance(v, Literal)}, []
    for equation in reversed(jaxpr.eqns):
        if not live.isdisjoint(equation.outvars):
            equations.append(equation)
            live.update(v for v in equation.invars if not isinstance(v, Literal))
    return equations[::-1]


def _common_name(equation: Any) -> str:
    name = equation.primitive.name
    if name in ("eq", "ne", "lt", "le", "gt", "ge"):
        return "a comparison"
    return "a function with a custom derivative" if name.startswith("custom_") else name
