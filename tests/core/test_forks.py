import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal
import conjugant as cj
import jax
from conjugant.core.forks import jax_has_started

assert not jax_has_started()
jax.numpy.ones(1)
assert jax_has_started()
if not os.fork():
    signal.alarm(60)
    print(cj.exact(cj.Coin(), [1, 0]).mean()["theta"])
    for call in (cj.check, cj.nuts):
        try:
            call(cj.Coin(), [1, 0])
        except RuntimeError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_can_fit_but_refuses_to_sample():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("0.5")
    assert done.stdout.count('get_context("spawn")') == 2
