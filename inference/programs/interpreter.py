"""Run a jaxpr on forms in place of numbers."""

from collections.abc import Sequence
from typing import cast

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Var, jaxprs_in_params

from conjugant.core.arguments import listing
from conjugant.core.types import Array
from conjugant.inference.programs.algebra import RULES
from conjugant.inference.programs.forms import (
    Finding,
    LatentLayout,
    Opaque,
    all_known,
    is_known,
    positions_of,
)
from conjugant.inference.programs.known import (
    INDEXING,
    StandIn,
    evaluate,
    is_out_of_range,
    look_up,
    type_of,
)

#: Primitives that only call their jaxpr. Custom derivatives are not among them: NUTS would follow
#: the derivative, which need not belong to the function.
_CALLS = {"jit": "jaxpr", "pjit": "jaxpr", "closed_call": "call_jaxpr", "remat2": "jaxpr"}
CUSTOM_DERIVATIVES = "custom_jvp_call", "custom_vjp_call"


def _array(value: Array, variable: Var | Literal) -> Array:
    """A constant in NumPy, unless it is a random key."""
    dtype = type_of(variable).dtype
    return np.asarray(value, dtype) if isinstance(dtype, np.dtype) else value


class Interpreter:
    """Works out each output of a jaxpr as a function of the latents in ``layout``.

    An index out of range is moved to the nearest end, as in JAX, unless there is a ``stand_in``.

    Attributes
    ----------
    out_of_range
        Whether any index has been out of range.
    """

    def __init__(self, layout: LatentLayout, stand_in: StandIn | None = None) -> None:
        self.layout, self.stand_in = layout, stand_in
        self.out_of_range = False

    def run(
        self,
        closed: ClosedJaxpr,
        inputs: Sequence[Finding],
        within: str = "",
        only: Sequence[int] | None = None,
    ) -> list[Finding]:
        """The outputs, or ``only`` those at some positions.

        ``within`` is the function that the user called, such as ``clip``, for messages.
        """
        if not hasattr(closed, "consts"):  # the body of a checkpoint comes without constants
            closed = ClosedJaxpr(cast(Jaxpr, closed), [])
        jaxpr, constants = closed.jaxpr, closed.consts
        values: dict[Var, Finding] = {
            v: _array(c, v) for v, c in zip(jaxpr.constvars, constants, strict=True)
        }
        values.update(zip(jaxpr.invars, inputs, strict=True))

        def read(variable: Var | Literal) -> Finding:
            if isinstance(variable, Literal):
                return _array(variable.val, variable)
            return values[variable]

        wanted = jaxpr.outvars if only is None else [jaxpr.outvars[i] for i in only]
        for equation in _needed(jaxpr, wanted):
            outputs = self._apply(equation, [read(v) for v in equation.invars], within)
            values.update(zip(equation.outvars, outputs, strict=True))
        return [read(v) for v in wanted]

    def _apply(self, equation: JaxprEqn, operands: list[Finding], within: str) -> list[Finding]:
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            called = within or params.get("name", "").strip("_<>")
            return self.run(params[_CALLS[name]], operands, called)
        if name == "cond" and is_known(operands[0]):
            return self.run(params["branches"][int(operands[0])], operands[1:], within)
        if name in INDEXING and all_known(at := operands[1:]) and is_out_of_range(equation, at):
            self.out_of_range = True
            if self.stand_in and all_known(operands):
                return list(look_up(equation, operands, self.stand_in))
        if all_known(operands):
            if name in CUSTOM_DERIVATIVES:
                return self.run(params["call_jaxpr"], operands, within)
            # JAX runs a loop faster, but would not tell of an index out of range inside it.
            if not (_can_unroll(equation) and _has_indexing(equation)):
                return list(evaluate(equation, operands))
            if name == "while":
                return self._while(equation, operands, within)
        return self._follow(equation, operands, within)

    def _follow(self, equation: JaxprEqn, operands: list[Finding], within: str) -> list[Finding]:
        """A loop to unroll, or a primitive with an operand that depends on the latents."""
        name = equation.primitive.name
        if name == "scan" and equation.params["length"]:
            return self._scan(equation, operands, within)
        if opaque := next((x for x in operands if isinstance(x, Opaque)), None):
            return [opaque] * len(equation.outvars)
        if name in RULES:
            outcome = RULES[name](self.layout, equation, *operands)
        else:
            outcome = f"passes {{}} through {within or common_name(equation)}"
        if not isinstance(outcome, str):
            return list(outcome)
        if not self.layout.sites_of(*operands):  # the latents have cancelled
            return list(evaluate(equation, [self.layout.constant(x) for x in operands]))
        return [self._opaque(outcome, operands)] * len(equation.outvars)

    def _opaque(self, reason: str, operands: Sequence[Finding]) -> Opaque:
        sites = self.layout.sites_of(*operands)
        return Opaque(reason.replace("{}", listing(sites)), sites)

    def _scan(self, equation: JaxprEqn, operands: list[Finding], within: str) -> list[Finding]:
        """Unroll the loop. What is scanned over, or stacked, has one more axis than in the body."""
        body, length = equation.params["jaxpr"], equation.params["length"]

        def unstacked(outer: Sequence[Var | Literal], inner: Sequence[Var | Literal]) -> int:
            return sum(
                type_of(a).ndim == type_of(b).ndim for a, b in zip(outer, inner, strict=True)
            )

        held = unstacked(equation.invars, body.jaxpr.invars)
        carried = unstacked(equation.outvars, body.jaxpr.outvars)
        fixed, carry = operands[: held - carried], operands[held - carried : held]
        scanned = [
            (x, positions_of(type_of(v).shape))
            for x, v in zip(operands[held:], equation.invars[held:], strict=True)
        ]
        steps: list[list[Finding]] = [[]] * length
        for t in range(length)[:: -1 if equation.params["reverse"] else 1]:
            items = [
                x if isinstance(x, Opaque) else x[t, ...] if is_known(x) else x.take(at[t, ...])
                for x, at in scanned
            ]
            outputs = self.run(body, [*fixed, *carry, *items], within)
            carry, steps[t] = outputs[:carried], outputs[carried:]
        stacked = zip(zip(*steps, strict=True), equation.outvars[carried:], strict=True)
        return carry + [self._stack(forms, type_of(variable).shape) for forms, variable in stacked]

    def _while(self, equation: JaxprEqn, operands: Sequence[Finding], within: str) -> list[Finding]:
        params = equation.params
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry = list(operands[second:])
        while self.run(params["cond_jaxpr"], [*operands[:first], *carry], within)[0]:
            carry = self.run(params["body_jaxpr"], [*operands[first:second], *carry], within)
        return carry

    def _stack(self, forms: Sequence[Finding], shape: tuple[int, ...]) -> Finding:
        if all_known(forms):
            return (jax.numpy if isinstance(forms[0], jax.Array) else np).stack(forms)
        if joined := self.layout.joined(forms):
            return joined.take(positions_of(shape))
        sites = self.layout.sites_of(*forms)
        mixed = Opaque(f"mixes sums and powers of {listing(sites)}", sites)
        return next((x for x in forms if isinstance(x, Opaque)), mixed)


def _can_unroll(equation: JaxprEqn) -> bool:
    """Whether it is a scan that has steps, or a while loop with one condition and not a batch."""
    if equation.primitive.name == "while":
        return not equation.params["cond_jaxpr"].out_avals[0].shape
    return equation.primitive.name == "scan" and equation.params["length"] > 0


def _has_indexing(equation: JaxprEqn) -> bool:
    inner = (step for jaxpr in jaxprs_in_params(equation.params) for step in jaxpr.eqns)
    return equation.primitive.name in INDEXING or any(map(_has_indexing, inner))


def _needed(jaxpr: Jaxpr, outputs: Sequence[Var | Literal]) -> list[JaxprEqn]:
    """The equations that the outputs depend on."""
    live, equations = {v for v in outputs if not isinstance(v, Literal)}, []
    for equation in reversed(jaxpr.eqns):
        if not live.isdisjoint(equation.outvars):
            equations.append(equation)
            live.update(v for v in equation.invars if not isinstance(v, Literal))
    return equations[::-1]


def common_name(equation: JaxprEqn) -> str:
    name = equation.primitive.name
    if name in ("eq", "ne", "lt", "le", "gt", "ge"):
        return "a comparison"
    return "a function with a custom derivative" if name.startswith("custom_") else name
