"""What became of each site, in words."""

from collections.abc import Mapping

from conjugant.inference.integration.joint import Joint
from conjugant.inference.programs.explanation import role_of
from conjugant.inference.programs.matching import family_name
from conjugant.inference.programs.tracing import label


def explain(joint: Joint, exact: Mapping[str, bool]) -> str:
    """One line for each latent, and for each deterministic site, which may be ``exact``."""
    plan, rule, lines = joint.plan, joint.nodes.rule, []
    given = f" given {', '.join(plan.scalars.names)}" if plan.scalars.names else ""
    for site, outline in plan.first.latents.items():
        start = f"{site}: its prior is {label(outline.kind)}, and it"
        if site in plan.scalars.discrete:
            lines.append(f"{start} is summed over its values.")
        elif rule and site in plan.scalars.continuous:
            lines.append(f"{start} is integrated over.")
        else:
            family = type(joint.components[site]).__name__.replace("StudentT", "Student-t")
            role = role_of(list(plan.uses[site]))
            lines.append(f"{start} {role}. Its posterior is {family_name(family)}{given}.")
    for site, affine in exact.items():
        how = (
            "affine in the latents, so its summary is exact" if affine else "summarised from draws"
        )
        lines.append(f"{site}: it is deterministic, and {how}.")
    if rule:
        lines.append(
            f"The quadrature has {len(rule.nodes):,} nodes, and an error of {rule.error:.1g}."
        )
    return "\n".join(lines)
