"""Each test runs in a process of its own, since it needs to know all the threads there are."""

import os
import subprocess
import sys

PREAMBLE = """
import threading
import numpy
from threadpoolctl import threadpool_info, threadpool_limits
from conjugant.core import threads

def blas():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

threads.cores()
threadpool_limits(2, "blas")
"""


def run(script):
    free = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    subprocess.run([sys.executable, "-c", PREAMBLE + script], check=True, env=free, timeout=60)


def test_a_lone_fit_takes_threads_and_gives_blas_its_own_back():
    run("""
import tqdm
bar = tqdm.tqdm(range(1))
assert threading.active_count() == 2
assert threads.over_rows(lambda a, b: (a, b, blas()), 10, 10**9) == [(0, 5, {1}), (5, 10, {1})]
assert blas() == {2}
""")


def test_another_thread_never_sees_a_limit_to_restore_or_to_fork_with():
    run("""
inside, entered, finished = threading.Event(), threading.Event(), threading.Event()
seen = []

def like_k_means():
    inside.wait()
    seen.append(blas())
    with threadpool_limits(1, "blas"):
        entered.set()
        finished.wait()

other = threading.Thread(target=like_k_means)
other.start()
threads.over_rows(lambda a, b: (inside.set(), entered.wait()), 10, 10**9)
finished.set()
other.join()
assert seen == [{2}] and blas() == {2}
""")
