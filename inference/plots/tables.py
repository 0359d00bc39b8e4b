"""The tables of posteriors and reports, cut to a size that can be read, as text cells."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjugant.core.lazy import arviz
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.plots.choice import clearest, furthest, within_reach

if TYPE_CHECKING:
    from conjugant.inference.checking.report import Report
    from conjugant.inference.posterior import Posterior

FIGURES = ("mean", "sd", "2.5%", "97.5%")


class TextTable(NamedTuple):
    """Column names under their group's, each row's label and cells, and what was left out."""

    groups: dict[str, tuple[str, ...]]
    rows: list[tuple[str, list[str]]]
    note: str


def number(value: float, spread: float) -> str:
    """``value`` to the place of the third digit of ``spread``, beyond which digits mean nothing."""
    if not math.isfinite(value):
        return str(value)
    if not 0 < spread < math.inf:
        return f"{value:.6g}"
    place = math.floor(math.log10(spread)) - 2
    if -8 <= place <= 5:
        return f"{value:z.{max(-place, 0)}f}"
    size = math.floor(math.log10(abs(value))) if value else place + 2
    return f"{value:.{min(max(size - place, 2), 15)}e}"


def _cells(marginal: Distribution, more: Sequence[float] = ()) -> list[str]:
    """The four exact figures and any ``more``, all to the same place."""
    sd, (low, high) = marginal.sd(), marginal.interval(0.95)
    spread = float(sd if np.isfinite(sd) else (high - low) / 4)
    positive = marginal.support[0] >= 0  # then a small value keeps two digits of its own
    return [
        number(value, min(spread, 10 * value) if positive else spread)
        for value in np.array([marginal.mean(), sd, low, high, *more])
    ]


def posterior_table(posterior: "Posterior", most: int) -> TextTable:
    target, partial = within_reach(posterior)
    choice, marginals = clearest(target, None, most), target.family.marginals()
    rows = [(label, _cells(marginals[site].entry(*at))) for site, at, label in choice.entries]
    return TextTable({"": FIGURES}, rows, f"{partial} {choice.note}".strip())


@quietly
def report_table(report: "Report", most: int) -> TextTable:
    """The exact figures beside those of the draws, with ArviZ's bulk ESS and R-hat."""
    array_stats = arviz("stats.base").array_stats
    choice = furthest(report.target, report.draws, None, most)
    marginals, rows = report.target.family.marginals(), []
    for entry in choice.entries:
        (site, at, label), draws = entry, entry.of(report.draws)
        chains, length = draws.shape
        figures = [math.nan] * 4
        if draws.size > 1:
            figures = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
        moving = length >= 4 and np.ptp(draws) > 0
        ess = f"{float(array_stats.ess(draws)):.0f}" if moving else "nan"
        r_hat = f"{float(array_stats.rhat(draws)):.3f}" if moving and chains > 1 else "nan"
        rows.append((label, [*_cells(marginals[site].entry(*at), figures), ess, r_hat]))
    return TextTable(
        {"exact": FIGURES, report.sampler: (*FIGURES, "ess", "r_hat")}, rows, choice.note
    )
