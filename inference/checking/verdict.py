"""From draws and a closed form to one of three verdicts."""

from typing import Literal, NamedTuple

import numpy as np

from conjugant.core.types import Sites
from conjugant.inference.checking.mixing import mixing
from conjugant.inference.checking.normality import examine
from conjugant.inference.labelling import Labelled

MOST_R_HAT = 1.05
LEAST_EFFECTIVE_DRAWS = 400
LEAST_DRAWS_PER_CHAIN = 20


class Judgement(NamedTuple):
    verdict: Literal["agree", "disagree", "inconclusive"]
    reason: str
    p_value: float = np.nan
    detectable_shift: float = np.inf
    effective_draws: float = np.nan


def judge(target: Labelled, draws: Sites, divergences: int, false_alarm: float) -> Judgement:
    """Whether ``draws`` (chain, draw, ...) come from ``target``."""
    chains, length = next(iter(draws.values())).shape[:2]
    if divergences:
        return Judgement(
            "inconclusive",
            f"{divergences:,} transitions diverged, so the draws may miss part of the posterior: "
            "use smaller steps or other coordinates.",
        )
    if length < LEAST_DRAWS_PER_CHAIN or chains * length < LEAST_EFFECTIVE_DRAWS:
        return Judgement(
            "inconclusive", f"{chains} × {length} draws are too few: run longer chains."
        )
    flat = {site: x.reshape(chains * length, *x.shape[2:]) for site, x in draws.items()}
    if impossible := _impossible(target, flat):
        return Judgement("disagree", impossible, 0.0)

    scores = target.flatten(target.family.scores(flat)).reshape(chains, length, -1)
    free = np.flatnonzero(~np.isnan(scores).all(axis=(0, 1)))
    if not free.size:
        return Judgement("inconclusive", "The model has no free parameter to compare.")
    scores = scores[..., free]
    location, spread = mixing(scores), mixing(np.abs(scores - scores.mean(axis=(0, 1))))
    r_hat, time = np.maximum(location, spread)
    effective = chains * length / max(time.max(), 1)
    if not r_hat.max() <= MOST_R_HAT:
        name = target.label(free[np.argmax(r_hat)])
        how = f"R-hat is {r_hat.max():.3g}" if np.isfinite(r_hat.max()) else "a chain is stuck"
        reason = (
            f"The chains have not mixed: for {name}, {how}. Mend the sampler, or run it longer."
        )
        return Judgement("inconclusive", reason, effective_draws=effective)
    if effective < LEAST_EFFECTIVE_DRAWS:
        reason = (
            f"{target.label(free[np.argmax(time)])} has {effective:.0f} effective draws, and a "
            f"verdict needs {LEAST_EFFECTIVE_DRAWS}: run longer chains."
        )
        return Judgement("inconclusive", reason, effective_draws=effective)

    found = examine(scores, time.max(), false_alarm)
    figures = found.p_value, found.detectable_shift, effective
    if found.p_value >= false_alarm:
        reason = (
            f"The draws match the exact posterior (p = {found.p_value:.2g}; the largest deviation, "
            f"at {target.label(free[found.positions[0]])}, is {found.deviation:.1f} standard "
            f"errors). A shift of {found.detectable_shift:.2g} sd would have shown."
        )
        return Judgement("agree", reason, *figures)

    # A conditional score mixes parameters. A marginal one, if it fails too, names the culprit.
    marginal = {site: m.scores(flat[site]) for site, m in target.family.marginals().items()}
    marginal_scores = target.flatten(marginal).reshape(chains, length, -1)[..., free]
    alone = examine(marginal_scores, time.max(), false_alarm, joint=False)
    named, given = (
        (alone, "") if alone.p_value < false_alarm else (found, "given the other parameters, ")
    )
    fault = named.fault.format(*(target.label(free[i]) for i in named.positions))
    reason = (
        f"In the draws, {given}{fault}, by {named.deviation:.1f} standard errors "
        f"(p = {found.p_value:.2g})."
    )
    return Judgement("disagree", reason, *figures)


def _impossible(target: Labelled, draws: Sites) -> str:
    """A sentence about a draw that the posterior rules out, or nothing if there is none."""
    marginals = target.family.marginals()
    outside = {
        s: (draws[s] < m.support[0]) | (draws[s] > m.support[1]) for s, m in marginals.items()
    }
    if (entries := target.flatten(outside).any(axis=0)).any():
        return f"Some draws of {target.label(int(np.argmax(entries)))} lie outside its support."
    return target.family.violation(draws)
