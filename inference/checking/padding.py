"""Spare groups, which have no rows, so that nearby numbers of groups share one compilation."""

from dataclasses import replace

import numpy as np

from conjugant.core.types import Sites
from conjugant.inference.conjugate.family import Family
from conjugant.models.base import Program

LEAST_GROUPS = 8


def spare_groups(program: Program, family: Family) -> int:
    """How many to add, to reach a power of two. Only groups that share no site can have any."""
    groups = program.settings.get("n_groups")
    if not groups or any(m.shape[:1] != (groups,) for m in family.marginals().values()):
        return 0
    return max(LEAST_GROUPS, 1 << (groups - 1).bit_length()) - groups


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
