"""The memory that checks of A/B tests of 2 to 40 arms add to a process that has imported JAX.

The exit status is 1 if that is over the target.
"""

import resource
import sys

import numpy as np

import conjugant as cj
import conjugant.inference.checking.sampler

MOST_MEGABYTES = 400


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def main():
    rng, before = np.random.default_rng(0), peak_megabytes()
    for arms in range(2, 41):
        heads = rng.binomial(1000, 0.1, arms)
        report = cj.check(cj.Coin(), heads, [1000] * arms, by=range(arms), seed=arms)
        print(f"{arms} arms: {report.verdict}, {peak_megabytes() - before:.0f} MB", flush=True)
    return 0 if peak_megabytes() - before < MOST_MEGABYTES else 1


if __name__ == "__main__":
    raise SystemExit(main())
