"""Print conjugant's speed beside its peers', as Markdown. Exits with 1 if a target is missed."""

import argparse
import importlib
import pkgutil

from benchmarks import races
from benchmarks.timing import run


def main() -> int:
    topics = [module.name for module in pkgutil.iter_modules(races.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(topics)} (default: all)")
    parser.add_argument("--only", default="", help="run the rows whose name contains this")
    arguments = parser.parse_args()
    missed = 0
    for topic in arguments.topics or topics:
        module = importlib.import_module(f"benchmarks.races.{topic}")
        print(f"\n### {module.__doc__}\n")
        print("| Call | conjugant | Fastest peer | Its time | Ratio | Target |")
        print("| --- | ---: | --- | ---: | ---: | --- |")
        for race in module.races():
            if arguments.only in race.name:
                row, met = run(race)
                missed += not met
                print(row, flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
