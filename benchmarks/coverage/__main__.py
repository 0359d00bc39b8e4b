"""Print the coverage of the default priors, as Markdown. Exits with 1 if a target is missed."""

import argparse
import importlib
import pkgutil

import numpy as np

from benchmarks import coverage


def main() -> int:
    topics = [m.name for m in pkgutil.iter_modules(coverage.__path__) if m.name != "__main__"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(topics)} (default: all)")
    parser.add_argument("--runs", type=int, default=1000, help="data sets for each setting")
    arguments = parser.parse_args()
    missed = 0
    for topic in arguments.topics or topics:
        module = importlib.import_module(f"benchmarks.coverage.{topic}")
        print(f"\n### {module.__doc__.splitlines()[0]}\n")
        print("| Setting | Coverage | Standard error | Target |\n| --- | ---: | ---: | --- |")
        for name, run, target in module.settings():
            shares = [run(np.random.default_rng(seed)) for seed in range(arguments.runs)]
            share, error = np.mean(shares), np.std(shares) / np.sqrt(len(shares))
            missed += share < target
            verdict = f"{target:.0%}" + (" MISSED" if share < target else "")
            print(f"| {name} | {share:.1%} | {error:.1%} | {verdict} |", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
