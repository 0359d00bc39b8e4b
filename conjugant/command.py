"""The ``conjugant`` command: each model on real data, exact beside NUTS, with a verdict."""

import argparse
import textwrap
from collections.abc import Sequence

import platformdirs
from tqdm import tqdm

import conjugant as cj
from conjugant.examples import EXAMPLES, Example

COLUMNS = {
    "exact_mean": ("exact", "mean"),
    "exact_sd": ("exact", "sd"),
    "exact_low": ("exact", "2.5%"),
    "exact_high": ("exact", "97.5%"),
    "mean": ("NUTS", "mean"),
    "sd": ("NUTS", "sd"),
    "eti95_lb": ("NUTS", "2.5%"),
    "eti95_ub": ("NUTS", "97.5%"),
    "ess_bulk": ("NUTS", "ess"),
    "r_hat": ("NUTS", "r_hat"),
}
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
    parser.add_argument("--version", action="version", version=f"conjugant {cj.__version__}")
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.models if name not in EXAMPLES]:
        parser.error(f"unknown model {unknown[0]!r}: choose from {', '.join(EXAMPLES)}")
    if arguments.seed < 0:
        parser.error(f"--seed is {arguments.seed}: it must be at least 0")
    return arguments


def cache_compilations() -> None:
    """Keep compiled samplers between runs, in the user's cache unless JAX has a folder already."""
    import jax

    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("conjugant"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def number(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:#.4g}"


def describe(name: str, example: Example, report: "cj.Report") -> str:
    summary = report.summary()
    table = summary[list(COLUMNS)].head(MOST_ROWS)
    table.columns = table.columns.map(COLUMNS)
    lines = [
        f"{name}: {example.question}",
        f"{example.model!r} on {report.posterior.n:,.0f} observations",
        *(line.rstrip() for line in table.to_string(float_format=number).splitlines()),
    ]
    if len(summary) > MOST_ROWS:
        lines.append(f"... and {len(summary) - MOST_ROWS} more, which the verdict covers")
    return "\n".join([*lines, textwrap.fill(repr(report), 100), ""])


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    arguments = parse(argv)
    cache_compilations()
    reports = {}
    names = list(dict.fromkeys(arguments.models or EXAMPLES))
    with tqdm(names, unit="model", leave=False, disable=None) as progress:
        for name in progress:
            progress.set_description(name)
            example = EXAMPLES[name]()
            reports[name] = cj.check(example.model, *example.data, seed=arguments.seed)
            progress.write(describe(name, example, reports[name]))
    failed = [name for name, report in reports.items() if not report]
    print(f"{len(names) - len(failed)} of {len(names)} models agree with NUTS.")
    if failed:
        print(f"Not in agreement: {', '.join(failed)}.")
    return 1 if failed else 0
