"""Which sites are drawn with their entries on one axis, so that those can be compared."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from conjugant.core.types import Data
from conjugant.inference.labelling import Labelled, as_names
from conjugant.inference.lookup import Part
from conjugant.inference.plots.overlay import MOST_OVERLAID

MOST_FORESTS = 4


class Sharing(NamedTuple):
    """The parts that get one axis each, and the names of what is left for panels of its own."""

    overlays: list[Part]
    forests: list[Part]
    others: list[str] | None
    note: str = ""


def sharing(target: Labelled, parameters: Data, most: int) -> Sharing:
    """Groups always share an axis. So does a vector, if the figure would have over ``most`` panels.

    An entry that is asked for by its own name keeps its own panel.
    """
    shapes = target.shapes
    names = list(shapes) if parameters is None else as_names(parameters)
    crowded = sum(math.prod(shapes.get(name, ())) for name in names) > most
    overlays: list[Part] = []
    forests: list[Part] = []
    others, among = [], 0
    for name in dict.fromkeys(names):
        shape = shapes.get(name, ())
        grouped = shape and next(iter(target.axes[name])).endswith("group") and shape[0] > 1
        if not grouped and not (crowded and len(shape) == 1 and shape[0] > MOST_OVERLAID):
            others.append(name)
            continue
        parts = [Part(name, (None, *at)) for at in islice(np.ndindex(shape[1:]), most)]
        (overlays if shape[0] <= MOST_OVERLAID else forests).extend(parts)
        among += math.prod(shape[1:])
    if not among:
        return Sharing([], [], None if parameters is None else names)
    overlays, forests = overlays[:most], forests[:MOST_FORESTS]
    shown = len(overlays) + len(forests)
    note = f"Showing the first {shown} of {among:,} comparisons." if shown < among else ""
    return Sharing(overlays, forests, others, note)
