"""Spare groups, which have no rows, so that nearby numbers of groups share one compilation."""

import math
from dataclasses import replace

import numpy as np

from conjugant.core.types import Sites
from conjugant.inference.conjugate.family import Family
from conjugant.models.base import Program

#: The numbers of groups that are compiled, as long as they have at most this many parameters.
WIDTHS, MOST_PARAMETERS = (8, 64, 128, 256), 256


def spare_groups(program: Program, family: Family) -> int:
    """How many to add, to reach one of ``WIDTHS``. Only groups that share no site can have any."""
    groups = program.settings.get("n_groups")
    if not groups or any(m.shape[:1] != (groups,) for m in family.marginals().values()):
        return 0
    each = sum(math.prod(m.shape[1:]) for m in family.marginals().values())
    width = next((width for width in WIDTHS if width >= groups), groups)
    return width - groups if width * each <= MOST_PARAMETERS else 0


def widen(program: Program, spare: int) -> Program:
    """The program with spare groups."""
    if not spare:
        return program
    groups = program.settings["n_groups"] + spare
    return replace(program, settings=program.settings | {"n_groups": groups})


def pad(values: Sites, spare: int) -> Sites:
    """Values (n, groups, ...) with spare groups, which all copy one value of the first group."""
    if not spare:
        return values
    return {
        site: np.concatenate([x, np.broadcast_to(x[:1, :1], (len(x), spare, *x.shape[2:]))], axis=1)
        for site, x in values.items()
    }
