"""The result of a check."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from conjugant.core.lazy import arviz, pd
from conjugant.core.types import Data, Sites
from conjugant.inference.labelling import Labelled
from conjugant.inference.posterior import Posterior

if TYPE_CHECKING:
    from conjugant.inference.checking.bayes_rule import BayesRule
    from conjugant.inference.plots.canvas import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """How draws compare with an exact posterior.

    Attributes
    ----------
    verdict
        "agree", "disagree" or "inconclusive".
    reason
        Why, in a sentence that names the worst parameter.
    p_value
        For all the tests of the draws together; nan if they were not run.
    detectable_shift
        The least shift of a mean, in posterior sd, that would be caught 99 times in 100.
    effective_draws
        The fewest that any parameter has.
    posterior
        The exact posterior. None for a target of ``cj.testing`` that is no model's.
    target, draws, coverage
        The part of it that was compared, its draws (chain, draw, ...), and that part in words.
        Weighted draws are resampled here, for the tables and plots. The verdict used the weights.
    bayes_rule
        The test of the program against the closed form. None for another sampler's draws.
    """

    verdict: str
    reason: str
    p_value: float
    detectable_shift: float
    effective_draws: float
    posterior: Posterior | None
    target: Labelled
    draws: Sites
    coverage: str
    bayes_rule: "BayesRule | None"
    make_tree: Callable[[], Any]

    def __repr__(self) -> str:
        covered = f" The draws cover {self.coverage}." if self.coverage else ""
        return f"{self.verdict}: {self.reason}{covered}"

    def _repr_html_(self) -> str:
        from conjugant.inference.plots.markup import report_html

        return report_html(self)

    def __bool__(self) -> bool:
        """True only on agreement, so that ``assert report`` cannot pass by accident."""
        return self.verdict == "agree"

    @property
    def sampler(self) -> str:
        """What tables and plots call the draws: "NUTS" if they are our own, else "draws"."""
        return "draws" if self.bayes_rule is None else "NUTS"

    @cached_property
    def tree(self) -> Any:
        """The draws as an ArviZ DataTree."""
        return self.make_tree()

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """The exact values, as ``exact_mean`` and so on, beside ArviZ's summary of the draws."""
        import xarray

        exact = self.target.summary(prob).add_prefix("exact_")
        # One variable, so that the rows keep this order whatever the sites' dimensions.
        flat = xarray.Dataset({"x": (("chain", "draw", "entry"), self.target.flatten(self.draws))})
        sampled = arviz("stats").summary(flat, ci_prob=prob, ci_kind="eti", round_to="none")
        return pd.concat([exact, sampled.set_axis(exact.index)], axis=1)

    def plot(self, parameters: Data = None) -> "Figure":
        """The exact density over the draws, and the difference of their CDFs within a band.

        ``parameters`` is as for :meth:`Posterior.plot`. Of more than 6, the worst are shown.
        """
        from conjugant.inference.plots.comparison import plot_report

        return plot_report(self, parameters)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the verdict, the table and the plots as one self-contained page."""
        from conjugant.inference.plots.markup import Section, write_page

        title = "Target" if self.posterior is None else type(self.posterior.model).__name__
        write_page(path, [Section(title, self)])
