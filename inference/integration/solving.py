"""From a plan to its posterior: search, integrate, and test what the quadrature could not."""

from functools import partial

import numpy as np
from scipy import special

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, ImproperPosteriorError, NotConjugateError
from conjugant.core.types import Array
from conjugant.inference.conjugate.peaks import Peak, climb
from conjugant.inference.conjugate.quadrature import TOLERANCE, Quadrature, integrate
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.integration.joint import Joint, centres_and_widths, concatenated
from conjugant.inference.integration.matching import Obstacle
from conjugant.inference.integration.nodes import Nodes
from conjugant.inference.integration.plan import Plan
from conjugant.inference.integration.search import find_modes, level_tail, unseen
from conjugant.inference.integration.tape import Tape

REMEDY = "Sample the program with cj.nuts"
#: The most numbers that may be computed for all the nodes together: a few minutes' work.
MOST_WORK = 2**33
#: The most entries of the conjugate latents that the quadrature is asked to watch.
MOST_WATCHED = 8


class _Density:
    """The log density of φ, summed over the cases. It is −inf where it cannot be computed.

    Attributes
    ----------
    left
        The work that may still be done.
    failed
        Whether it has met a point at which it cannot be computed.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.left, self.failed = plan, float(MOST_WORK), False

    @quietly
    def __call__(self, phi: Array) -> Array:
        plan = self.plan
        self.left -= len(phi) * len(plan.scalars.cases) * (plan.cells + plan.tape.cells)
        if self.left < 0:
            raise NotConjugateError(
                f"The integral over {listing(plan.scalars.names)} needs too many nodes for a "
                f"program of this size. {REMEDY}."
            )
        try:
            logs = special.logsumexp(plan.log_joint(phi), axis=1)
        except Obstacle as obstacle:
            raise NotConjugateError(
                f"The program is not conjugate at every value of {listing(plan.scalars.names)}: "
                f"{obstacle}. Name more latents in over=, or sample it with cj.nuts."
            ) from None
        self.failed |= bool(np.isnan(logs).any())
        return np.where(np.isfinite(logs), logs, -np.inf)


def _nowhere(plan: Plan) -> Exception:
    """Why the density is 0, or cannot be computed, wherever it was tried."""
    scalars = plan.scalars
    case = np.arange(max(len(scalars.cases), 64)) % len(scalars.cases)
    phi = np.random.default_rng(0).normal(0, 2, (len(case), len(scalars.links)))
    for site, logs in plan.densities:
        (found,), _ = Tape(plan.tape.inputs, [logs])(
            list(scalars.values(phi, case).values()), len(case)
        )
        if not np.isfinite(found).any() or (not scalars.links and np.isnan(found).any()):
            return DataError(
                f"The program gives {site} no finite density: look for a missing value in the "
                "arguments, an invalid parameter, or an observation outside its support."
            )
    if np.isnan(plan.given(phi[:1], case[:1]).factor.diagonal).all() and len(plan.normals.latents):
        return ImproperPosteriorError(
            f"The posterior is improper: the data do not determine all of "
            f"{listing(plan.columns.of_kind('Normal'))}, as with collinear columns or too few rows "
            "under a flat prior, or else a scale is not positive. Give them proper priors."
        )
    return DataError(
        "The program has no finite density wherever it was tried: look for a missing value in "
        "the arguments, an invalid parameter, or an observation outside its support."
    )


def _troubled(joint: Joint) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """The entries whose mixtures are rough, and those whose moments have not settled."""
    rough, unsettled, n = [], [], len(joint.nodes)
    for site, components in joint.components.items():
        moments = components.mean().reshape(n, -1), components.sd().reshape(n, -1)
        rough += [
            (site, int(i))
            for i in np.flatnonzero(joint.nodes.rough(*centres_and_widths(components)))
        ]
        unsettled += [(site, int(i)) for i in np.flatnonzero(joint.nodes.unsettled(*moments)[1])]
    return rough, unsettled


class _Watcher:
    """Some entries of the conjugate latents as functions of φ, in the most probable case."""

    def __init__(self, joint: Joint) -> None:
        top = np.argmax(joint.nodes.log_weights)
        self.plan, self.case, self.phi = joint.plan, joint.nodes.case[top], joint.nodes.phi[[top]]
        self.rough: list[tuple[str, int]] = []
        self.unsettled: list[tuple[str, int]] = []

    def _at(self, phi: Array, entries: list[tuple[str, int]]) -> Array:
        """The centres and the widths, (2, n, entries)."""
        plan, case = self.plan, np.full(len(phi), self.case)
        each = [plan.given(phi[span], case[span]).marginals() for span in plan.spans(len(phi))]
        both = {
            site: np.array(centres_and_widths(concatenated([part[site] for part in each])))
            for site in dict(entries)
        }
        return np.nan_to_num(np.stack([both[site][..., i] for site, i in entries], axis=-1))

    def locations(self, phi: Array) -> Array:
        centres, widths = self._at(np.vstack([self.phi, phi]), self.rough)
        return (centres[1:] - centres[0]) / np.minimum(widths[1:], widths[0])

    def watch(self, phi: Array) -> Array:
        own = [link.from_line(t) for link, t in zip(self.plan.scalars.links, phi.T, strict=True)]
        return np.column_stack([*own, *self._at(phi, self.unsettled)])


def _spread_out(entries: list[tuple[str, int]]) -> list[tuple[str, int]]:
    return entries[:: len(entries) // MOST_WATCHED + 1]


def _integrate(
    density: _Density, peaks: list[Peak], tolerance: float, watcher: _Watcher | None
) -> Quadrature:
    scalars, density.failed = density.plan.scalars, False
    run = partial(
        integrate,
        density,
        peaks[0].centre,
        peaks=peaks,
        links=scalars.links,
        tolerance=tolerance,
        locations=watcher.locations if watcher and watcher.rough else None,
        what=listing(scalars.names),
        remedy=REMEDY,
    )
    try:
        return run(watch=watcher.watch if watcher and watcher.unsettled else None)
    except NotConjugateError:
        if not density.failed:
            raise
    # A moment that grows as far as the density can be computed never settles, though the mass does.
    # The marginals then give that moment as nan.
    return run(watch=lambda phi: phi)


def _require_falling_tails(density: _Density, rule: Quadrature) -> None:
    if (direction := level_tail(density, rule)) is not None:
        each = zip(density.plan.scalars.owners, direction, strict=True)
        ways = (f"{site!r} {'rises' if way > 0 else 'falls'}" for site, way in each if way)
        raise ImproperPosteriorError(
            f"The posterior is improper: its mass stops falling as {' and '.join(ways)}. Use a "
            "proper prior."
        )


@quietly
def solve(plan: Plan, normalised: bool) -> Joint:
    """The posterior. Unless the priors are ``normalised``, its far tails are tested too."""
    links, density, what = plan.scalars.links, _Density(plan), listing(plan.scalars.names)
    if not links:
        if not np.isfinite(log_evidence := density(np.zeros((1, 0)))[0]):
            raise _nowhere(plan)
        return Joint(plan, Nodes.of(plan, None), float(log_evidence))
    search = find_modes(plan, density)
    if not search.peaks:
        raise _nowhere(plan)
    peaks, tolerance, watcher = search.peaks, TOLERANCE[len(links)], None
    for attempt in range(4):
        rule = _integrate(density, peaks, tolerance, watcher)
        if not normalised:
            _require_falling_tails(density, rule)
        if len(missed := unseen(rule, search)[:4]):
            narrow = rule.lattice.root * rule.lattice.steps / 16
            found = [
                climb(density, point, height, narrow)
                for point, height in zip(missed, density(missed), strict=True)
            ]
            peaks, tolerance = sorted([*peaks, *found], key=lambda p: -p.height), tolerance / 10
            cause = "its density has a spike or a jump between the nodes"
            continue
        joint = Joint(plan, Nodes.of(plan, rule), rule.log_evidence)
        rough, unsettled = _troubled(joint)
        if not rough and (not unsettled or (watcher and watcher.unsettled) or attempt == 3):
            density.left = np.inf
            return joint
        watcher = watcher or _Watcher(joint)
        if rough:
            cause = f"{rough[0][0]!r} is all but determined by it (name that in over= too)"
            tolerance /= 10 if watcher.rough else 1
        watcher.rough += _spread_out(rough)
        watcher.unsettled += _spread_out(unsettled)
    raise NotConjugateError(f"The integral over {what} has not settled: {cause}. {REMEDY}.")
