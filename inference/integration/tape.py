"""Arrays that depend on the integrated scalars alone, and their values at many nodes at once.

Any function of the scalars is allowed. Its steps are recorded, vectorised by JAX and run in NumPy,
so that nothing is compiled but loops.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from conjugant.core.types import Array, Tensor
from conjugant.inference.programs.forms import Dependent, LatentLayout
from conjugant.inference.programs.interpreter import Interpreter
from conjugant.inference.programs.survey import in_float64

#: About the most numbers that the steps may hold for one batch of nodes.
BATCH_CELLS = 2**21
#: Log-gammas cancel within a density. Past this size, their rounding would change it visibly.
LARGEST_LOG_GAMMA = 1e13

_clock = count()


@dataclass(frozen=True, eq=False)
class Step:
    """``function(*operands)``, which returns a list. Steps are numbered as they are made.

    It is an ``equation`` of the user's program, or else it only ``moves`` entries, or neither.
    """

    function: Callable[..., Sequence[Tensor]]
    operands: Sequence["Array | Varying"]
    equation: JaxprEqn | None = None
    moves: bool = False
    number: int = field(default_factory=_clock.__next__)


@dataclass(frozen=True, eq=False)
class Varying(Dependent):
    """One output of a step or, if it has no step, the value of an integrated site."""

    shape: tuple[int, ...]
    dtype: np.dtype
    step: Step | None = None
    output: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def take(self, positions: Array) -> "Varying":
        """The entries at flat ``positions``, in the shape of those."""
        step = Step(lambda x: [x.ravel()[positions]], [self], moves=True)
        return Varying(positions.shape, self.dtype, step)


def derive(
    function: Callable[..., Tensor], shape: tuple[int, ...], *operands: Array | Varying
) -> Varying:
    """The real array ``function(*operands)``, for a function that JAX can trace."""
    return Varying(shape, np.dtype(float), Step(lambda *x: [function(*x)], operands))


def bind(equation: JaxprEqn, operands: Sequence[Tensor], **changes: object) -> list[Tensor]:
    """The outputs of an equation, computed by JAX, with some of its parameters changed."""
    primitive = equation.primitive
    results = primitive.bind(*operands, **primitive.get_bind_params(equation.params | changes))
    return results if primitive.multiple_results else [results]


class Tape:
    """The steps that lead from ``inputs`` to ``outputs``.

    Attributes
    ----------
    cells
        About how many numbers they compute for each node.
    """

    def __init__(self, inputs: Sequence[Varying], outputs: Sequence[Varying]) -> None:
        self.inputs, self.outputs = inputs, outputs
        steps: set[Step] = set()
        pending, self.cells = list(outputs), 1
        while pending:
            if (step := (x := pending.pop()).step) and step not in steps:
                steps.add(step)
                loops = step.equation.params.get("length", 1) if step.equation else 1
                self.cells += max(x.size, loops)
                pending += [x for x in step.operands if isinstance(x, Varying)]
        self.steps = sorted(steps, key=lambda step: step.number)
        self._traced: dict[int, ClosedJaxpr] = {}

    def constants(self) -> Array:
        """The known reals that the steps use, or up to a thousand from each array of them."""
        known = (x for step in self.steps for x in step.operands if isinstance(x, np.ndarray))
        found = [x.flat[:: x.size // 1000 + 1] for x in known if x.dtype.kind in "fi"]
        values = np.unique(np.concatenate([np.zeros(0), *found]))
        return values[np.isfinite(values)]

    def __call__(self, values: Sequence[Array], n: int) -> tuple[list[Array], Array]:
        """Each output (n, ...) for n values of each input, and where rounding has spared them."""
        if not (self.outputs and n):
            return [np.zeros((n, *x.shape), x.dtype) for x in self.outputs], np.ones(n, bool)
        # JAX traces again for each size of batch, so there are only two.
        most = int(np.clip(BATCH_CELLS // self.cells, 1, 512))
        size = most if n > most // 8 or self.cells < 1000 else most // 8
        batches = np.resize(np.arange(n), (-(-n // size), size))
        with in_float64(), np.errstate(all="ignore"):
            if size not in self._traced:
                shapes = (jax.ShapeDtypeStruct((size, *x.shape), x.dtype) for x in self.inputs)
                self._traced[size] = jax.make_jaxpr(jax.vmap(self._replay))(*shapes)
            run = Interpreter(LatentLayout({}, {})).run
            parts = [run(self._traced[size], [x[batch] for x in values]) for batch in batches]
        *outputs, log_gammas = (np.concatenate(each)[:n] for each in zip(*parts, strict=True))
        return outputs, ~(np.isfinite(log_gammas) & (log_gammas > LARGEST_LOG_GAMMA))

    def _replay(self, *values: Tensor) -> list[Tensor]:
        given, log_gammas = dict(zip(self.inputs, values, strict=True)), jnp.zeros(())
        results: dict[Step, Sequence[Tensor]] = {}

        def read(x: Array | Varying) -> Tensor:
            if isinstance(x, Varying):
                return results[x.step][x.output] if x.step else given[x]
            return x

        for step in self.steps:
            results[step] = step.function(*map(read, step.operands))
            if step.equation and step.equation.primitive.name == "lgamma":
                log_gammas += jnp.abs(results[step][0]).sum()
        return [*map(read, self.outputs), log_gammas]
