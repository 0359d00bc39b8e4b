"""The ``conjugant`` command: each model on real data, exact beside NUTS, with a verdict."""

import argparse
import gc
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

import platformdirs
from tqdm import tqdm

import conjugant as cj
from conjugant.core.lazy import pd
from conjugant.examples import EXAMPLES, Example
from conjugant.inference.plots.markup import Section, write_page
from conjugant.inference.plots.tables import report_table

MOST_ROWS = 12


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="conjugant",
        description="Fit each model to bundled real data, exactly and by NUTS, and compare.",
        epilog="The exit status is 0 if every model agrees, 1 if one does not, and 2 on misuse.",
    )
    parser.add_argument(
        "models", nargs="*", metavar="MODEL", help=f"any of {', '.join(EXAMPLES)} (default: all)"
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed of NUTS (default: 0)")
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="also write the tables and plots as one HTML page",
    )
    parser.add_argument("--version", action="version", version=f"conjugant {cj.__version__}")
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.models if name not in EXAMPLES]:
        parser.error(f"unknown model {unknown[0]!r}: choose from {', '.join(EXAMPLES)}")
    if arguments.seed < 0:
        parser.error(f"--seed is {arguments.seed}: it must be at least 0")
    if (path := arguments.report) and (path.is_dir() or not path.parent.is_dir()):
        parser.error(f"--report is {str(path)!r}: it must name a file in a folder that exists")
    return arguments


def cache_compilations() -> None:
    """Keep compiled samplers between runs, in the user's cache unless JAX has a folder already."""
    import jax

    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("conjugant"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def describe(name: str, example: Example, report: "cj.Report") -> str:
    assert report.posterior is not None
    groups, rows, note = report_table(report, MOST_ROWS)
    columns = pd.MultiIndex.from_tuples((g, column) for g in groups for column in groups[g])
    table = pd.DataFrame([cells for _, cells in rows], [label for label, _ in rows], columns)
    lines = [
        f"{name}: {example.question}",
        f"{report.posterior.model!r} on {report.posterior.n:,.0f} observations",
        *(line.rstrip() for line in table.to_string().splitlines()),
        *textwrap.wrap(note, 100),
        *textwrap.wrap(repr(report), 100),
    ]
    return "\n".join([*lines, ""])


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = parse(argv)
    gc.set_threshold(200_000)  # JAX's tracing would spend a sixth of the time collecting garbage
    cache_compilations()
    sections = []
    names = list(dict.fromkeys(arguments.models or EXAMPLES))
    with tqdm(names, unit="model", leave=False, disable=None) as progress:
        for name in progress:
            progress.set_description(name)
            example = EXAMPLES[name]()
            report = cj.check(example.model, *example.data, seed=arguments.seed, **example.options)  # type: ignore[arg-type]
            sections.append(Section(name, report, example.question))
            progress.write(describe(name, example, report))
    failed = [section.title for section in sections if not section.report]
    print(f"{len(names) - len(failed)} of {len(names)} models agree with NUTS.")
    if failed:
        print(f"Not in agreement: {', '.join(failed)}.")
    if arguments.report:
        try:
            write_page(arguments.report, sections)
        except OSError as error:
            print(f"conjugant: cannot write {arguments.report}: {error.strerror}", file=sys.stderr)
            return 2
        print(f"The report is in {arguments.report}.")
    return 1 if failed else 0
