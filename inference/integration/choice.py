"""The fewest scalars given which the rest of a program is conjugate."""

import heapq
import math
from collections.abc import Iterable, Sequence

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, NotConjugateError
from conjugant.inference.integration.matching import Obstacle
from conjugant.inference.integration.plan import Plan, conjugate_kind
from conjugant.inference.integration.recording import Recording
from conjugant.inference.integration.scalars import MOST_SCALARS

#: The most sets of scalars that are tried.
MOST_TRIES = 40


def _size(recording: Recording, sites: Iterable[str]) -> int:
    return sum(math.prod(recording.latents[site].shape) for site in sites)


def _named(recordings: Sequence[Recording], over: Sequence[str]) -> Plan:
    latents = list(recordings[0].latents)
    if unknown := [site for site in over if site not in latents]:
        raise DataError(f"over names {listing(unknown)}: it must name some of {listing(latents)}.")
    if (size := _size(recordings[0], over)) > MOST_SCALARS:
        raise DataError(
            f"over names {size:,} scalars, and the limit is {MOST_SCALARS}. Leave it out, or "
            "sample the program with cj.nuts."
        )
    try:
        return Plan(recordings, over)
    except Obstacle as obstacle:
        raise NotConjugateError(
            f"The program is not conjugate given {listing(over) or 'nothing'}: {obstacle}. Leave "
            "over out, so that the scalars are found, or sample the program with cj.nuts."
        ) from None


def choose_plan(recordings: Sequence[Recording], over: Sequence[str] | None) -> Plan:
    """The plan for the sites ``over``, or else for the fewest that have one.

    It starts from the latents whose priors have no rule, and adds a suspect of each obstacle.
    """
    first = recordings[0]
    for site in first.latents:
        if site.endswith("_unobserved") and site.removesuffix("_unobserved") in first.deterministic:
            raise NotConjugateError(
                f"obs_mask makes the latent {site!r}, which cannot be integrated over. In its "
                "place, put numpyro.handlers.mask around the observed site."
            )
    if over is not None:
        return _named(recordings, over)
    kinds = {site: conjugate_kind(first, site) for site in first.latents}
    forced = tuple(sorted(site for site, kind in kinds.items() if not kind))
    if (size := _size(first, forced)) > MOST_SCALARS:
        raise NotConjugateError(
            f"No rule covers the priors of {listing(forced)}, which are {size:,} scalars, and "
            f"cj.integrate takes at most {MOST_SCALARS}. An unobserved site is a latent: if it is "
            "data, pass its values. Otherwise sample the program with cj.nuts."
        )
    # Of two sets of one size, that with fewer Normal latents comes first: those have cheap updates.
    pending, seen, obstacles = [(size, 0, forced)], {forced}, list[str]()
    while pending and len(obstacles) < MOST_TRIES:
        chosen = heapq.heappop(pending)[-1]
        try:
            return Plan(recordings, chosen)
        except Obstacle as obstacle:
            obstacles.append(str(obstacle))
            for suspect in obstacle.suspects:
                more = tuple(sorted({*chosen, suspect}))
                fits = _size(first, more) <= MOST_SCALARS and first.fixed[suspect]["elementwise"]
                if fits and more not in seen:
                    normal = sum(kinds[site] == "Normal" for site in more)
                    heapq.heappush(pending, (_size(first, more), normal, more))
                    seen.add(more)
    given = f"given {listing(forced)}, " if forced else ""
    remedy = "Name them with over=, or sample" if pending else "Sample"
    raise NotConjugateError(
        f"No {MOST_SCALARS} scalars or fewer were found that make the rest of the program "
        f"conjugate: {given}{obstacles[0]}. {remedy} the program with cj.nuts."
    )
