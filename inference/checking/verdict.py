"""From draws and a closed form to one of three verdicts."""

from typing import Literal, NamedTuple

import numpy as np

from conjugant.core.types import Array, Sites
from conjugant.inference.checking.chains import Chains
from conjugant.inference.checking.normality import (
    Batches,
    Finding,
    detectable_shifts,
    examine,
    gross_fault,
)
from conjugant.inference.checking.repeats import find_atom, find_copies
from conjugant.inference.checking.rounding import Format, unround
from conjugant.inference.distributions.univariate import generator_of
from conjugant.inference.labelling import Labelled

#: Rounding is tried on this many times as many exact draws, up to this many numbers in all.
CONTROL_FACTOR, CONTROL_CELLS = 4, 2**22


class Judgement(NamedTuple):
    verdict: Literal["agree", "disagree", "inconclusive"]
    reason: str
    p_value: float = np.nan
    detectable_shift: float = np.inf
    effective_draws: float = np.nan


def judge(
    target: Labelled,
    draws: Sites,
    divergences: int,
    false_alarm: float,
    weights: Array | None = None,
) -> Judgement:
    """Whether ``draws`` (chain, draw, ...), with ``weights`` (chain, draw), are from ``target``."""
    chains, length = next(iter(draws.values())).shape[:2]
    if not (n := chains * length):
        return Judgement("inconclusive", "There are no draws: run longer chains.")
    flat = {site: x.reshape(n, *x.shape[2:]) for site, x in draws.items()}
    weights = np.full(n, 1 / n) if weights is None else weights.ravel() / weights.sum()
    # Chains of one draw each are one chain of independent draws.
    trial = _Trial(target, flat, (chains, length) if length > 1 else (1, n), weights, false_alarm)
    judgement = trial.judge(divergences)
    if judgement.verdict == "disagree" and trial.formats and _rounding_explains(trial):
        formats = " and ".join(sorted({form.name for form in trial.formats.values()}))
        reason = (
            f"The draws are rounded to {formats}, and exact draws that are rounded so fail too: "
            "keep more digits, or centre and scale the data."
        )
        return Judgement("inconclusive", reason)
    return judgement


class _Trial:
    """The tests of draws (n, ...), in order. The first that has something to say decides.

    Attributes
    ----------
    formats
        Those of the sites at which rounding could matter.
    deviation
        The size of the fault that was found, in standard errors.
    """

    def __init__(
        self, target: Labelled, draws: Sites, shape: tuple[int, int], weights: Array, rate: float
    ) -> None:
        self.target, self.shape, self.weights, self.false_alarm = target, shape, weights, rate
        # A draw of no weight may lie anywhere, so another takes its place.
        kept = np.where(weights > 0, np.arange(len(weights)), np.argmax(weights))
        self.given = {site: x[kept] for site, x in draws.items()}
        self.rng = generator_of(target.flatten(self.given))
        self.draws, mass, self.formats = unround(target.family, self.given, self.rng)
        self.mass, self.deviation = target.flatten(mass), np.inf

    def judge(self, divergences: int) -> Judgement:
        if impossible := _impossible(self.target, self.given):
            return Judgement("disagree", impossible, 0.0)
        scores = self.target.flatten(self.target.family.scores(self.draws))
        self.free = np.flatnonzero(~np.isnan(scores).all(axis=0))
        if not self.free.size:
            return Judgement("inconclusive", "The model has no free parameter to compare.")
        given, mass = self.target.flatten(self.given)[:, self.free], self.mass[:, self.free]
        # Where an interval expects more than one draw, its repeats mean nothing.
        values = np.where((mass * len(mass) > 1) | (self.weights == 0)[:, None], np.nan, given)
        values = np.where(np.ptp(given, axis=0) == 0, given, values)
        copies = find_copies(values, self.weights, self.rng)
        chains = Chains(self.shape, values, scores[:, self.free], self.weights, copies, self.name)

        obstacle = chains.dependence()
        if divergences:
            obstacle = (
                f"{divergences:,} transitions diverged, so the draws may miss part of the "
                "posterior: use smaller steps or other coordinates."
            )
        if not obstacle and (atom := find_atom(values)):
            reason = (
                f"The posterior is continuous, but {atom[2]:,} draws of {self.name(atom[0])} are "
                f"exactly {atom[1]:.6g}: look for clipping, or for a few values that are reused."
            )
            return Judgement("disagree", reason, 0.0)
        if degeneracy := chains.degeneracy():
            return Judgement("inconclusive", degeneracy, effective_draws=chains.effective)
        if trouble := obstacle or chains.trouble():
            return self._poor(chains, trouble, 0 if obstacle else chains.effective)
        return self._good(chains, mass)

    def name(self, position: int) -> str:
        return self.target.label(int(self.free[position]))

    def _poor(self, chains: Chains, trouble: str, effective: float) -> Judgement:
        """The verdict on chains that could show only a gross fault."""
        found = gross_fault(chains.scores, self.weights, effective, self.false_alarm)
        # Chains that never left their starts say nothing about where they would have gone.
        by_chain = chains.values.reshape(*self.shape, -1)
        if found.p_value >= self.false_alarm or np.all(by_chain == by_chain[:, :1]):
            return Judgement("inconclusive", trouble, effective_draws=effective or np.nan)
        alone = gross_fault(self._marginal_scores(), self.weights, effective, self.false_alarm)
        return Judgement("disagree", self._fault(found, alone), found.p_value, np.inf, effective)

    def _good(self, chains: Chains, mass: Array) -> Judgement:
        order, batches = chains.batches()
        found = examine(chains.scores[order], batches, self.false_alarm)
        shift = self._detectable_shift(chains.scores[order], batches, mass)
        figures = found.p_value, shift, chains.effective
        if found.p_value >= self.false_alarm:
            reason = (
                f"The draws match the exact posterior (p = {found.p_value:.2g}; the largest "
                f"deviation, at {self.name(found.positions[0])}, is {found.deviation:.1f} standard "
                f"errors). A shift of {shift:.2g} sd would have shown."
            )
            return Judgement("agree", reason, *figures)
        alone = examine(self._marginal_scores()[order], batches, self.false_alarm, joint=False)
        return Judgement("disagree", self._fault(found, alone), *figures)

    def _detectable_shift(self, scores: Array, batches: Batches, mass: Array) -> float:
        """Rounding hides the share of a shift that takes place within the intervals."""
        visible = np.maximum(1 - self.weights @ mass**2, 1e-9)
        return float(np.max(detectable_shifts(scores, batches, self.false_alarm) / visible))

    def _marginal_scores(self) -> Array:
        marginals = self.target.family.marginals()
        scores = {site: marginal.scores(self.draws[site]) for site, marginal in marginals.items()}
        return self.target.flatten(scores)[:, self.free]

    def _fault(self, joint: Finding, alone: Finding) -> str:
        """A conditional score mixes parameters. A marginal one that fails too names the culprit."""
        self.deviation = joint.deviation
        named, given = alone, ""
        if alone.p_value >= self.false_alarm:
            named, given = joint, "given the other parameters, "
        return (
            f"In the draws, {given}{named.fault.format(*map(self.name, named.positions))}, by "
            f"{named.deviation:.1f} standard errors (p = {joint.p_value:.2g})."
        )


def _rounding_explains(trial: _Trial) -> bool:
    """Whether exact draws fail as badly, once they are rounded in the same way.

    Rounding can hide a dependence that is tighter than its steps, and no marginal brings it back.
    """
    target = trial.target
    n = max(min(CONTROL_FACTOR * len(trial.weights), CONTROL_CELLS // target.size), 1000)
    exact = _rounded(target.sample(n, trial.rng), trial.formats)
    control = _Trial(target, exact, (1, n), np.full(n, 1 / n), trial.false_alarm)
    return control.judge(0).verdict == "disagree" and control.deviation >= trial.deviation / 2


def _rounded(draws: Sites, formats: dict[str, Format]) -> Sites:
    return draws | {site: form.round(draws[site]) for site, form in formats.items()}


def _impossible(target: Labelled, draws: Sites) -> str:
    """A sentence about a draw that the posterior rules out, or nothing if there is none."""
    marginals = target.family.marginals()
    outside = {
        s: (draws[s] < m.support[0]) | (draws[s] > m.support[1]) for s, m in marginals.items()
    }
    if (entries := target.flatten(outside).any(axis=0)).any():
        return f"Some draws of {target.label(int(np.argmax(entries)))} lie outside its support."
    return target.family.violation(draws)
