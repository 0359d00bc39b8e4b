"""Threads over ranges of rows."""

import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from itertools import pairwise
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

#: Below this many cells a thread costs more than it saves.
CELLS_PER_THREAD = 2**19
#: A block of this many float64 cells stays in a core's own cache.
BLOCK_CELLS = 2**16
#: The threads that these packages start serve a notebook or a progress bar, and compute nothing.
SERVICES = ("ipykernel", "IPython", "tqdm")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def has_small_kernels() -> bool:
    """Whether BLAS multiplies small matrices in place, as OpenBLAS does with AVX-512."""
    kernels = {lib.get("architecture") for lib in _blas().info()}
    return bool(kernels & {"SkylakeX", "Cooperlake", "SapphireRapids"})


def cores() -> int:
    """How many threads to use: as many as BLAS may, so that ``OMP_NUM_THREADS`` holds here too."""
    return min([lib["num_threads"] for lib in _blas().info()] or [os.cpu_count() or 1])


def is_alone() -> bool:
    """Whether no other thread of this process could use BLAS, or fork."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    for frame in frames.values():
        modules = [call.f_globals.get("__name__", "") for call, _ in traceback.walk_stack(frame)]
        starter = next((name for name in reversed(modules) if name != "threading"), "")
        if starter.partition(".")[0] not in SERVICES:
            return False
    return True


def over_rows(work: Callable[[int, int], T], rows: int, cells: int) -> list[T]:
    """``work(start, stop)`` on consecutive ranges that cover ``rows``, one for each thread.

    Every thread has the caller's ``np.errstate``. Meanwhile BLAS is held to one thread, and that
    setting belongs to the whole process: another thread could copy it and later put it back, or
    fork with it. So beside other threads there is one range, and BLAS is left as it is.
    """
    threads = min(cells // CELLS_PER_THREAD, rows)
    if threads > 1:
        threads = min(threads, cores()) if is_alone() else 1
    if threads < 2:
        return [work(0, rows)]
    first, *others = pairwise(rows * i // threads for i in range(threads + 1))
    with _blas().limit(limits=1), ThreadPoolExecutor(len(others)) as pool:
        pending = [pool.submit(copy_context().run, partial(work, *span)) for span in others]
        return [work(*first), *(future.result() for future in pending)]


def over_blocks(work: Callable[[slice], None], rows: int, width: int) -> None:
    """``work(span)`` on cache-sized runs that cover ``rows`` of ``width`` cells, in threads."""
    height = max(BLOCK_CELLS // width, 256)

    def run(start: int, stop: int) -> None:
        for first in range(start, stop, height):
            work(slice(first, min(first + height, stop)))

    over_rows(run, rows, rows * width)
