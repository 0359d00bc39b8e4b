"""Side-by-side timing. Each module of ``benchmarks/races`` yields its rows from ``races()``."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Race:
    """One call of ours against the fastest of its peers.

    Attributes
    ----------
    name
        The call and the size of its input.
    ours, peers
        Functions of no arguments. Peers run at their defaults.
    target
        The least ratio of the fastest peer's time to ours. None for a baseline that is no peer.
    self_timed
        Whether each function is run once and returns its own seconds, as for a cold start.
    same
        ``same(our_result, first_peer_result)`` raises if they are not the same answer.
    """

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    target: float | None = 2.0
    self_timed: bool = False
    same: Callable[[Any, Any], Any] | None = None


def best(function: Callable[[], Any], budget: float = 0.5) -> tuple[float, Any]:
    """The least time of repeated calls, and the result.

    It repeats for ``budget`` seconds and at least three times, unless the calls pass 3 seconds.
    """
    gc.collect()
    time.sleep(0.15)  # let the last contestant's BLAS threads stop spinning
    times: list[float] = []
    total = 0.0
    while total < budget or (len(times) < 3 and total < 3):
        result = None
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return min(times), result


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def run(race: Race) -> tuple[str, bool]:
    """A row of the Markdown table, and whether the target was met."""
    (ours, answer), *theirs = (
        (function(), None) if race.self_timed else best(function)
        for function in (race.ours, *race.peers.values())
    )
    if race.same:
        race.same(answer, theirs[0][1])
    fastest, peer = min(zip((seconds for seconds, _ in theirs), race.peers, strict=True))
    ratio = fastest / ours
    met = race.target is None or ratio >= race.target
    target = "baseline" if race.target is None else f"{race.target:g}×{'' if met else ', missed'}"
    shown = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
    cells = race.name, duration(ours), peer, duration(fastest), f"{shown}×", target
    return f"| {' | '.join(cells)} |", met
