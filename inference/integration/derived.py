"""The deterministic sites of a posterior: exact where they are affine, and otherwise from draws."""

import math
from collections.abc import Mapping

import numpy as np

from conjugant.core.errors import NotConjugateError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.types import Sites
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.integration import outputs
from conjugant.inference.integration.joint import Joint
from conjugant.inference.labelling import Axes, Labelled

#: A site that is not affine is summarised from this many draws, or from fewer if it is so large
#: that they would have more than ``DRAWN_CELLS`` numbers.
DRAWS, LEAST_DRAWS, DRAWN_CELLS = 20_000, 1_000, 2**25


class Derived:
    def __init__(self, joint: Joint, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.joint, self.shapes = joint, shapes
        self.axes: Axes = {
            site: {f"{site}_dim_{axis}": range(size) for axis, size in enumerate(shape)}
            for site, shape in shapes.items()
        }
        self._exact: dict[str, Distribution | None] = {}

    def exact(self, site: str) -> Distribution | None:
        if site not in self._exact:
            self._exact[site] = outputs.deterministic(self.joint, site)
        return self._exact[site]

    def require_exact(self, site: str) -> Distribution:
        if (found := self.exact(site)) is None:
            raise NotConjugateError(
                f"The deterministic site {site!r} has no closed form here. It is in summary(), "
                "from draws, and in sample()."
            )
        return found

    def values(self, draws: Sites, sites: list[str]) -> Sites:
        """Some deterministic sites at each of n draws of the latents."""
        recording, n = self.joint.plan.first, len(next(iter(draws.values())))
        require_room(
            n * sum(math.prod(self.shapes[site]) for site in sites), "The draws", "Ask for fewer"
        )
        found = recording.at_draws(draws, {site: ["value"] for site in sites}) if sites else {}
        return {site: parts["value"] for site, parts in found.items()}

    @quietly
    def after(self, latents: "pd.DataFrame", prob: float) -> "pd.DataFrame":
        """The summary of the latents, followed by that of these sites."""
        if not self.shapes:
            return latents
        exact = {site: m for site in self.shapes if (m := self.exact(site)) is not None}
        table = {site: np.array([m.mean(), m.sd(), *m.interval(prob)]) for site, m in exact.items()}
        if drawn := [site for site in self.shapes if site not in exact]:
            size = len(latents) + sum(math.prod(self.shapes[site]) for site in drawn)
            n = int(np.clip(DRAWN_CELLS // size, LEAST_DRAWS, DRAWS))
            for site, x in self.values(
                self.joint.sample(n, np.random.default_rng(0)), drawn
            ).items():
                ends = np.quantile(x := x.astype(float), [(1 - prob) / 2, (1 + prob) / 2], axis=0)
                table[site] = np.array([x.mean(axis=0), x.std(axis=0, ddof=1), *ends])
        named = Labelled(self.joint, self.axes)
        both = pd.concat(
            [latents, pd.DataFrame(named.flatten(table).T, named.labels(), latents.columns)]
        )
        if drawn:
            marks = named.flatten(
                {site: np.full(shape, site in drawn) for site, shape in self.shapes.items()}
            )
            both["from_draws"] = np.append(np.zeros(len(latents), bool), marks)
        return both
