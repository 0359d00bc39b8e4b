"""Point estimates by gradient ascent on a NumPyro program, which knows no closed form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from conjugant.core.arguments import listing, refuse, whole
from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.signatures import refuses_shared_keywords
from conjugant.core.types import Array, Data, Numbers, Sites
from conjugant.models.base import Model, Program
from conjugant.reading.arrays import floats

#: Up to this many coordinates the whole Hessian is used. Past it, random probes give their scales.
MOST_DENSE, PROBES = 256, 16

PLATEAU = (
    "The density has no peak this way: it levels off as a parameter grows without bound, as when "
    "a line separates the classes. Add data, or use target='map' with a proper prior."
)

Status = Literal["converged", "diverged", "unfinished"]


@dataclass(frozen=True, eq=False, repr=False)
class Ascent:
    """The outcome of :func:`optimize`.

    Attributes
    ----------
    status, reason
        "converged", "diverged" or "unfinished", and a sentence that says why.
    path
        Each site at the start and after each step, of shape (steps + 1, ...).
    objective
        The log likelihood, plus the log prior for a MAP, along the path.
    """

    status: Status
    reason: str
    path: Sites
    objective: Array

    @property
    def params(self) -> Sites:
        """The last point of the path. It is the estimate only if the run converged."""
        return {site: values[-1].copy() for site, values in self.path.items()}

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def diverged(self) -> bool:
        return self.status == "diverged"

    @property
    def steps(self) -> int:
        return len(self.objective) - 1

    def __repr__(self) -> str:
        return f"{self.status}: {self.reason}"


class _Curvature(NamedTuple):
    """The log density near a point.

    A unit step along a column of ``basis`` is about one standard error, ``distance`` is the
    length of Newton's ``step`` in that unit, and ``uphill`` leads off a saddle, if this is one.
    """

    basis: Array
    distance: float
    uphill: Array | None = None
    step: Numbers = 0.0


def _curvature(value: Array, gradient: Array, products: Array) -> _Curvature:
    """From the Hessian, or from its products with a few random vectors of ±1."""
    if not (np.isfinite(gradient).all() and np.isfinite(products).all()):
        return _Curvature(np.ones(len(gradient)), np.nan)
    whole_hessian = len(products) == len(gradient)
    # On a straight slope, this keeps a step from promising more than the size of the objective.
    damping = gradient**2 / (1 + np.abs(value))
    size = np.abs(np.diag(products)) if whole_hessian else np.sqrt((products**2).mean(axis=0))
    unit = 1 / np.sqrt(np.where(size + damping > 1e-200, size + damping, 1))
    if not whole_hessian:
        return _Curvature(unit, float(np.abs(unit * gradient).max()), step=unit**2 * gradient)
    values, axes = np.linalg.eigh((np.diag(damping) - products) * unit * unit[:, None])
    if values[0] < -1e-3:  # far from any peak, where only the scales are to be trusted
        return _Curvature(np.diag(unit), float(np.linalg.norm(unit * gradient)), unit * axes[:, 0])
    flat = np.abs(values) < 1e-14 * max(values[-1], 1)
    basis = unit[:, None] * axes / np.sqrt(np.where(flat, 1, np.abs(values)))
    return _Curvature(
        basis, float(np.linalg.norm(gradient @ basis)), step=basis @ (gradient @ basis)
    )


def _program(
    model: Callable[..., object], data: tuple[Data, ...], options: dict[str, Data]
) -> Program:
    if isinstance(model, Model):
        program = model.program(model.read(*data, **options))
        if not program.rows or not np.any(program.rows["weights"]):
            raise DataError("The observations are not given: an estimate needs some.")
        # Rows of weight zero pad the data to one of a few sizes, so few sizes compile.
        step = max(64, 2 ** (len(program).bit_length() - 3))
        size = max(-(-len(program) // step), 1) * step
        width = sum(np.prod(getattr(v, "shape", ())[1:]) for v in program.rows.values())
        require_room(size * width, "The rows", "Use cj.exact, whose map() and mle() need no copy")
        return program.window(0, size)
    if isinstance(model, type) or not callable(model):
        raise refuse("model", (), model, "be a model such as cj.Coin(), or a NumPyro function")
    from conjugant.inference.programs.calls import Call
    from conjugant.inference.programs.survey import bind

    return Program(bind(Call(model, data, options))[0].in_jax, {})


def _positive(value: Data, name: str) -> float:
    number = floats(value, name)
    if number.ndim or not 0 < number < np.inf:
        raise refuse(name, (), value, "be a positive number")
    return float(number)


@refuses_shared_keywords
def optimize(
    model: Callable[..., object],
    /,
    *data: Data,
    target: Literal["map", "mle"] = "map",
    learning_rate: float | None = None,
    steps: int = 1000,
    init: Mapping[str, Data] | None = None,
    tolerance: float = 1e-6,
    **options: Data,
) -> Ascent:
    """The MAP or the maximum-likelihood estimate, by gradient ascent on the model's program.

    Parameters
    ----------
    model, *data, **options
        A model or any NumPyro function, and its own arguments.
    target
        "map" climbs likelihood times prior, with no Jacobian. "mle" leaves out the priors, and
        every ``numpyro.factor`` whose name ends in ``_prior``.
    learning_rate
        η in the plain step u ← u + η ∇ log p, on unconstrained parameters. By default the method
        is L-BFGS, in coordinates that the curvature rescales, which needs no tuning.
    steps
        The most steps to take.
    init
        Starting values for some of the sites. The others start at 0 in unconstrained coordinates:
        a real number at 0, a variance at 1, probabilities all alike.
    tolerance
        The distance from the peak, in standard errors, that counts as converged.

    Examples
    --------
    >>> import conjugant as cj
    >>> run = cj.optimize(cj.Coin(10, 10), 2, trials=10)
    >>> run.converged, round(float(run.params["theta"]), 5)  # (2 + 9) / (10 + 18)
    (True, 0.39286)
    """
    from conjugant.inference.optimize import steps as ascent
    from conjugant.inference.programs.indexes import require_indexes_in_range
    from conjugant.inference.programs.survey import needing_gradients

    if target not in ("map", "mle"):
        raise refuse("target", (), target, "be 'map' or 'mle'")
    rate = None if learning_rate is None else _positive(learning_rate, "learning_rate")
    steps, tolerance = whole(steps, "steps", 1), _positive(tolerance, "tolerance")
    if not isinstance(init, Mapping | None):
        raise refuse("init", (), type(init).__name__, "map site names to values")
    given = {site: floats(value, f"init[{site!r}]") for site, value in (init or {}).items()}
    program = _program(model, data, options)
    free, sites, kinds = ascent.start(program, given)
    if unknown := [site for site in given if site not in free]:
        raise DataError(f"init has {listing(unknown)}, but the sites are {listing(list(free))}.")
    if absent := [site for site in free if program.rows.get(site, ()) is None]:
        raise DataError(f"{absent[0]} is not given: an estimate needs it for each row.")
    cells = (steps + 1) * sum(value.size for value in sites.values())
    require_room(cells, "The path", "Lower steps=")
    with needing_gradients(), np.errstate(all="ignore"):  # an overflow is reported as such
        run = _run(program, free, _flat(kinds), target == "map", rate, steps, tolerance)
    if not isinstance(model, Model):
        require_indexes_in_range(program.function, run.params)
    return run


def _flat(sites: Sites) -> Array:
    return np.concatenate([x.ravel() for x in sites.values()])


def _run(
    program: Program,
    free: Sites,
    kinds: Array,
    prior: bool,
    rate: float | None,
    steps: int,
    tolerance: float,
) -> Ascent:
    """Take rounds of steps, and measure the curvature after each."""
    from conjugant.inference.optimize import steps as ascent

    u = _flat(free)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, len(u)))
    probes = np.eye(len(u)) if len(u) <= MOST_DENSE else signs

    # Opening rounds move locations alone, then slopes. Else variances swell to cover their errors.
    openings = [kinds == kind for kind in (ascent.LOCATION, ascent.SLOPE)]
    openings = [moving for moving in openings if moving.any() and not moving.all() and not rate]

    def measure(u: Array, moving: Array | bool = True) -> _Curvature:
        value, gradient, products = ascent.examine(program, free, prior, u, probes * moving)
        curvature = _curvature(value, gradient * moving, products * moving)
        return curvature._replace(basis=(curvature.basis.T * moving).T)

    status: Status | None = None
    rounds: list[tuple[Array, Sites]] = []
    curvature, taken = measure(u), 0
    while status is None:
        curvature = measure(u, openings.pop(0)) if openings else curvature
        basis = curvature.basis if rate is None else np.ones(len(u))
        points, values, slopes, sites = ascent.climb(program, free, prior, u, basis, kinds, rate)
        finite = np.isfinite(values) & np.isfinite(slopes).all(axis=1)
        if not (rounds or finite[0]):
            raise DataError(
                "The log density or its gradient is not finite at the start: check the data, or "
                "pass init= with values inside each site's support."
            )
        last = int(np.clip(np.argmin(np.append(finite, False)) - 1, 0, steps - taken))
        if rate is None:
            last = _end_of_round(values[: last + 1], slopes[: last + 1], tolerance)
        new = slice(int(bool(rounds)), last + 1)
        rounds.append((values[new], {site: x[new] for site, x in sites.items()}))
        taken, u = taken + last, points[last]
        curvature = measure(u)
        level = curvature.distance <= tolerance
        if level and curvature.uphill is None:
            status = "converged"
        elif np.isnan(curvature.distance) or (
            not finite.all() and (rate or not (last or openings))
        ):
            status = "diverged"
        elif taken >= steps:
            status = "diverged" if rate and values[last] < rounds[0][0][0] else "unfinished"
        elif rate is None and _stalled(rounds):
            near = curvature.distance <= np.sqrt(tolerance) and curvature.uphill is None
            status = "converged" if near else "unfinished"
        elif rate is None and level and curvature.uphill is not None:
            u = u + curvature.uphill / 10
    objective = np.concatenate([values for values, _ in rounds])
    path = {site: np.concatenate([part[site] for _, part in rounds]) for site in free}

    def fall(move: Numbers) -> float:
        there = u + move * (kinds == ascent.LOCATION)
        return objective[-1] - ascent.examine(program, free, prior, there, probes)[0]

    if status == "converged" and _is_plateau(fall, objective[-1], u, curvature.step):
        return Ascent("diverged", PLATEAU, path, objective)
    return Ascent(status, _reason(status, objective, curvature.distance, rate), path, objective)


def _is_plateau(fall: Callable[[Numbers], float], height: float, u: Array, step: Numbers) -> bool:
    """Whether it is steep behind ``u`` and level ahead, along Newton's ``step`` or from the origin.

    ``fall(move)`` is how far the log density lies below ``height`` after that move.
    """
    rounding = 1e-13 * (1 + abs(height))
    return any(
        all(-1e-3 < fall(move / k) < rounding for k in (1, 2)) and fall(-move) > 0.5
        for move in (100 * step, 0.9999 * u)
    )


def _end_of_round(values: Array, slopes: Array, tolerance: float) -> int:
    """Where a round of L-BFGS ends: at its first level point, or else at its last highest."""
    level = np.linalg.norm(slopes, axis=1) < tolerance / 100
    high = values + 1e-13 * np.abs(values) >= values.max()
    return int(np.argmax(level) if level.any() else np.flatnonzero(high).max(initial=0))


def _stalled(rounds: list[tuple[Array, Sites]]) -> bool:
    """Whether three rounds have gained nothing, so that rounding hides what slope is left."""
    gains = np.concatenate([values for values, _ in rounds[-3:]])
    before = np.concatenate([[-np.inf], *(values for values, _ in rounds[:-3])])
    return bool(gains.max(initial=-np.inf) <= before.max())


def _reason(status: Status, objective: Array, distance: float, rate: float | None) -> str:
    steps = f"{len(objective) - 1:,} {'step' if len(objective) == 2 else 'steps'}"
    moved = f"the objective went from {objective[0]:.6g} to {objective[-1]:.6g} in {steps}"
    if status == "converged":
        return f"A peak was reached: {moved}."
    if status == "diverged" and rate:
        return f"The steps overshoot: {moved}. Lower learning_rate, or leave it out."
    if status == "diverged":
        return (
            f"The density has no peak this way: {moved}, and then overflowed. A variance or a "
            "probability may be heading for 0: add data, or use a prior that keeps it away."
        )
    remedy = "change learning_rate or leave it out" if rate else "pass init="
    return (
        f"No peak was reached: {moved}, and the slope points {distance:.2g} standard errors "
        f"further. Raise steps, or {remedy}."
    )
