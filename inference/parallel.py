"""Threads over ranges of rows."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

#: Below this many cells a thread costs more than it saves.
CELLS_PER_THREAD = 2**19
_limiting = threading.Lock()  # the BLAS limit is process-wide, so its users take turns


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def cores() -> int:
    """How many threads to use: as many as BLAS may, so that ``OMP_NUM_THREADS`` holds here too."""
    return min((lib["num_threads"] for lib in _blas().info()), default=os.cpu_count() or 1)


def over_rows(work: Callable[[int, int], T], rows: int, cells: int) -> list[T]:
    """``work(start, stop)`` on consecutive ranges that cover ``rows``, one for each thread."""
    threads = min(cells // CELLS_PER_THREAD, rows)
    if threads < 2 or (threads := min(threads, cores())) < 2:
        return [work(0, rows)]
    first, *others = pairwise(rows * i // threads for i in range(threads + 1))
    with _limiting, _blas().limit(limits=1), ThreadPoolExecutor(len(others)) as pool:
        pending = [pool.submit(work, *span) for span in others]
        return [work(*first), *(future.result() for future in pending)]
