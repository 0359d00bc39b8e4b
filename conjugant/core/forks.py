"""JAX's threads do not survive a fork, so a child of a process that has used JAX would hang."""

import os
import sys

from conjugant.core.errors import ForkError

_orphaned = False


def jax_has_started() -> bool:
    """Whether JAX has started its threads. It has no public way to ask."""
    bridge = sys.modules.get("jax._src.xla_bridge")
    return bool(getattr(bridge, "_backends", None))


def _note_fork() -> None:
    global _orphaned
    _orphaned = jax_has_started()


def require_working_jax() -> None:
    if _orphaned:
        raise ForkError(
            "This process was forked from one that had used JAX, which would hang here. Start "
            'workers with multiprocessing.get_context("spawn"), or use threads.'
        )


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_note_fork)
