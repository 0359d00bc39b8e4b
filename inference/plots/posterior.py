"""Prior, scaled likelihood and posterior; or groups and weights side by side."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from conjugant.core.types import Array, Data
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.labelling import Labelled
from conjugant.inference.lookup import Part
from conjugant.inference.plots.canvas import (
    BLUE,
    GREY,
    RED,
    Band,
    Figure,
    banded_page,
    caption,
    legend,
    panel,
)
from conjugant.inference.plots.choice import Choice, Entry, clearest, within_reach
from conjugant.inference.plots.forest import Forest, draw_forest, forest_layout
from conjugant.inference.plots.overlay import draw_overlay
from conjugant.inference.plots.sharing import sharing
from conjugant.inference.plots.window import Window, ceiling

if TYPE_CHECKING:
    from conjugant.inference.posterior import Posterior

MOST_PANELS = 12
#: To take in the prior and the likelihood, a panel grows by at most this many posterior widths,
#: and by more where the two are in conflict.
REACH, CONFLICT_REACH = 2.0, 12.0


def plot_posterior(posterior: "Posterior", parameters: Data) -> Figure:
    target, part = within_reach(posterior, parameters)
    return plot_marginals(
        target,
        None if part else posterior.prior_marginals,
        parameters,
        part,
        posterior.names.groups,
    )


def plot_marginals(
    target: Labelled,
    prior_marginals: Callable[[], dict[str, Distribution]] | None,
    parameters: Data,
    part: str,
    grouped_by: str | None = None,
) -> Figure:
    """``part`` is a sentence for the heading, if ``target`` stands in for a larger posterior."""
    overlays, shared, others, note = sharing(target, parameters, MOST_PANELS)
    marginals = target.family.marginals()
    forests: list[Forest] = []
    for vector in shared:
        forest, apart = _forest(vector.of(marginals[vector.site], target.axes), grouped_by)
        forests, others = [*forests, forest], [*apart, *(others or [])]
    shares = overlays or forests
    choice = Choice([]) if shares and not others else clearest(target, others, MOST_PANELS)
    small: list[Part | Entry] = [*overlays, *choice.entries]
    priors = prior_marginals() if prior_marginals and small else {}
    extremes, height = forest_layout(forests)
    heading = [part, note, extremes, choice.note]
    if overlays:
        heading.append("Each group's 95% interval is shaded.")
    if prior_marginals and any(entry.site not in priors for entry in choice.entries):
        heading.append(
            "An improper prior is not drawn. Where it is flat, the scaled likelihood is the "
            "posterior itself."
        )
    bands = [
        Band(len(forests), height, 2),
        Band(len(small), 2.0 if len(small) > 1 or forests else 2.8),
    ]
    figure, (tall, cells) = banded_page(bands, heading)
    for cell, forest in zip(tall, forests, strict=True):
        draw_forest(panel(figure, cell), forest)
    for cell, shown in zip(cells, small, strict=True):
        axes, site = panel(figure, cell), shown.site
        if isinstance(shown, Part):
            groups = shown.of(marginals[site], target.axes)
            each = [groups.entry(i) for i in range(groups.shape[0])]
            draw_overlay(axes, list(groups.labels), each, _shared_prior(shown, priors, target))  # type: ignore[arg-type]
            axes.set_xlabel(caption(groups.name))
        else:
            prior = priors[site].entry(*shown.at) if site in priors else None
            _draw(axes, marginals[site].entry(*shown.at), prior)
            axes.set_xlabel(caption(shown.label))
        if cell.is_first_col():
            axes.set_ylabel("density")
    return legend(figure, grouped_by if overlays and not choice.entries else None)


def _forest(vector: Distribution, grouped_by: str | None) -> tuple[Forest, list[str]]:
    """The forest of a vector, and the name of its intercept, which is on a scale of its own."""
    ((axis, labels),), name = (vector.axes or {}).items(), str(vector.name)
    if axis != "coefficient":
        kind = grouped_by or "" if axis == "group" else axis.removesuffix("_group")
        return Forest(name, labels, vector, centre=None, kind=kind), []
    if labels[0] != "intercept":
        return Forest(name, labels, vector), []
    return Forest(name, labels[1:], vector._take(np.arange(1, len(labels)))), [f"{name}[intercept]"]


def _shared_prior(
    part: Part, priors: dict[str, Distribution], target: Labelled
) -> Distribution | None:
    """The prior of the first group, if the others have it too."""
    if part.site not in priors:
        return None
    rest = [int(i or 0) for i in part.at[1:]]
    first, *others = (priors[part.site].entry(i, *rest) for i in range(target.shapes[part.site][0]))
    quartiles = first.quantile([0.25, 0.75])
    same = all(np.allclose(other.quantile([0.25, 0.75]), quartiles, atol=0) for other in others)
    return first if same else None


def _draw(axes: Axes, posterior: Distribution, prior: Distribution | None) -> None:
    own = window = Window.around(posterior)
    axes.set_yticks([])
    if own.is_point:
        axes.axvline(float(posterior.quantile(0.5)), color=BLUE, lw=2, label="point mass")
        own.frame(axes)
        return
    if prior is not None:
        window = _with_causes(own, posterior, prior)
    window = window.widened(0.03, posterior)
    x = np.union1d(window.grid(), own.grid(100))
    density = window.density(posterior, x)
    top = ceiling(own.density(posterior, own.grid()))
    if prior is not None:
        before = window.density(prior, x)
        axes.plot(x, before, color=GREY, ls=":", lw=2, label="prior", zorder=4)
        shape = _likelihood(posterior, prior, x)
        label = "scaled likelihood (posterior / prior)"
        axes.plot(x, top * shape, color=RED, ls="--", label=label, zorder=3)
        top = np.clip(ceiling(window.density(prior, window.grid())), top, 2 * top)
    axes.plot(x, density, color=BLUE, lw=2, label="posterior")
    low, high = posterior.interval(0.95)
    inside = list((low <= x) & (x <= high))
    axes.fill_between(x, density, where=inside, color=BLUE, alpha=0.15, lw=0, label="95% interval")
    axes.set_ylim(0, 1.08 * top)
    window.frame(axes)


@quietly
def _likelihood(posterior: Distribution, prior: Distribution, x: Array) -> Array:
    """Posterior over prior, with a peak of 1: the likelihood, averaged over other parameters."""
    ratio = posterior.log_prob(x) - prior.log_prob(x)
    ratio = np.where(np.isfinite(ratio), ratio, -np.inf)
    return np.nan_to_num(np.exp(ratio - ratio.max()))


def _with_causes(own: Window, posterior: Distribution, prior: Distribution) -> Window:
    """The window that also holds the prior and the likelihood's peak, where they are near."""
    low, high = own.position(np.array(prior.interval(0.99)))
    window, reach = own, REACH
    if high - low < 1.5 * own.width:  # a prior this firm may be in conflict with the data
        apart = abs(low + high - own.low - own.high) / 2
        reach = float(np.clip(3 * apart / own.width, REACH, CONFLICT_REACH))
        if apart < reach * own.width:
            window = own.including(low, high)
    limit = own.widened(reach, posterior)
    x = limit.grid()
    shape = _likelihood(posterior, prior, x)
    if shape.min() < 0.05 and (shape >= 0.02).any():
        window = window.including(*own.position(x[shape >= 0.02][[0, -1]]))
    return window
