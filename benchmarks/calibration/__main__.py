"""Count false alarms on right draws, and misses of planted faults.

Every run has its own data and seed. The exit status is 1 if a target is missed.
"""

import argparse
from collections import Counter
from itertools import cycle, islice

import numpy as np

import conjugant as cj
from benchmarks.calibration.right import OF_ANY_POSTERIOR, SPECIAL
from benchmarks.calibration.wrong import BAD_CHAINS, FAULTS
from tests.cases import all_cases

#: Of 2,000 right runs, the most that may disagree and that may be inconclusive.
MOST_DISAGREE, MOST_INCONCLUSIVE = 7, 20


def nuts_runs(runs, cases):
    """``cj.check`` on the conformance cases, one after another, so that each compiles once."""
    for seed in range(runs):
        case = cases[seed * len(cases) // runs]
        data = case.data(np.random.default_rng(seed))
        yield case.name, case.call(cj.check, data, case.model, seed=seed)


def other_runs(runs, cases):
    """Each kind of draws of each case, as far as the runs go round."""
    kinds = list(OF_ANY_POSTERIOR.items())
    for seed in range(runs):
        case, (name, kind) = cases[seed % len(cases)], kinds[seed // len(cases) % len(kinds)]
        draws = kind(case.fit(seed)[1], np.random.default_rng([1, seed]))
        yield f"{case.name}, {name}", cj.agreement(*draws)


def special_runs(runs, cases):
    for seed, (name, kind) in enumerate(islice(cycle(SPECIAL.items()), runs)):
        yield name, cj.agreement(*kind(np.random.default_rng([2, seed])))


RIGHT = {"nuts": nuts_runs, "models": other_runs, "special": special_runs}


def count_right(part, runs):
    count, small, cases = Counter(), 0, all_cases()
    for name, report in RIGHT[part](runs, cases):
        count[report.verdict] += 1
        small += report.p_value < 0.05
        if not report:
            print(f"  {name}: {report}", flush=True)
    print(f"{part}, {runs} right runs: {dict(count)}; p < 0.05 in {small / runs:.1%}", flush=True)
    scale = max(runs / 2000, 0.5)
    return (
        count["disagree"] <= MOST_DISAGREE * scale
        and count["inconclusive"] <= MOST_INCONCLUSIVE * scale
    )


def count_wrong(runs):
    met = []
    for name, plant in (FAULTS | BAD_CHAINS).items():
        count = Counter(cj.agreement(*plant(seed)).verdict for seed in range(runs))
        met.append(count["disagree" if name in FAULTS else "inconclusive"] >= 0.99 * runs)
        print(f"{name}: {dict(count)}", flush=True)
    shift = max(cj.check(cj.Coin(), 3, trials=10, seed=s).detectable_shift for s in range(runs))
    print(f"The detectable shift of a coin's check is at most {shift:.3f} sd.")
    return all(met) and shift < 0.07


def main():
    parts = [*RIGHT, "wrong"]
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="of each part; a fault gets 1/20")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    runs = arguments.runs
    met = [
        count_wrong(runs // 20) if p == "wrong" else count_right(p, runs) for p in arguments.only
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
