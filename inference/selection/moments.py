"""The exact mean and covariance of the weights over all the subsets, summed back up the tree.

Within a subset, and given g and σ, the slopes are w = s · least squares + Normal(0, σ² s (XᵀX)⁻¹).
For z = (w, −s), each row j of the subset's triangular factor then says

    Tⱼⱼ zⱼ + Σ Tⱼₗ zₗ ~ Normal(0, σ² s),  where l runs over the later columns and y.

That row is the same in every subset below the node that takes column j. So the moments of zⱼ follow
from those of the later z at that node, and no subset's own weights are ever solved for.
"""

from typing import NamedTuple

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.selection.sweep import Nodes, triangles
from conjugant.inference.selection.weighing import Weigher


class Below(NamedTuple):
    """What the subsets below each node say of the z of its r undecided columns, y among them.

    The nodes are on the last axis. z is in reverse order, so that it grows at its end.

    Attributes
    ----------
    mass
        The probability of those subsets. The rest is conditional on them.
    mean, root
        Shapes (r, nodes) and (r, r, nodes). The covariance is rootᵀroot.
    sigma2, shrunk
        E[σ²] and E[σ² s].
    """

    mass: Array
    mean: Array
    root: Array
    sigma2: Array
    shrunk: Array

    def take(self, at: slice) -> "Below":
        return Below(*(values[..., at] for values in self))


def all_subsets(weigher: Weigher) -> Below:
    """The moments of every column's z, on an axis of one node."""
    tree = weigher.tree
    free = _below(weigher, tree.root, 0)
    return _taking(free, tree.factor[..., None], int(tree.root.width[0]))


def _below(weigher: Weigher, nodes: Nodes, depth: int) -> Below:
    tree = weigher.tree
    if depth == len(tree.levels):
        return _at_leaves(weigher, nodes)
    leaving, taking, children = tree.branch(nodes, depth)
    r, count, w = len(nodes.factor), len(nodes.subsets), tree.levels[depth].width
    parts = [_below(weigher, batch, depth + 1) for batch in children.batches()]
    if not parts:
        return _zeros(r, count)
    below = Below(*(np.concatenate(values, axis=-1) for values in zip(*parts, strict=True)))
    left = len(nodes.subsets[leaving])
    taken = _taking(below.take(slice(left, None)), nodes.factor[..., taking], w)
    without = _placed(below.take(slice(left)), leaving, r, count)
    return _either(_placed(taken, taking, r, count), without)


def _at_leaves(weigher: Weigher, leaves: Nodes) -> Below:
    """Given g, E[σ²] = (u + (1 − u) t) / (m − 2), and E[s t] = E[s] E[t] − Var[s]."""
    u = weigher.tree.unexplained(leaves)
    log_bayes_factor, s, t, variance = weigher.evidence.integrals(leaves.width, u)
    mass = weigher.probability(log_bayes_factor + weigher.subsets.log_prior(leaves.subsets))
    df = weigher.evidence.rows - 2
    sigma2, shrunk = (u + (1 - u) * t) / df, (u * s + (1 - u) * (s * t - variance)) / df
    return Below(mass, -s[None], np.sqrt(variance)[None, None], sigma2, shrunk)


def _zeros(r: int, count: int) -> Below:
    return Below(*(np.zeros((*shape, count)) for shape in [(), (r,), (r, r), (), ()]))


def _placed(below: Below, at: Array | slice, r: int, count: int) -> Below:
    """As the nodes ``at`` among ``count``, with weights of 0 up to r. The others have no mass."""
    placed = _zeros(r, count)
    for target, values in zip(placed, below, strict=True):
        target[(*map(slice, values.shape[:-1]), at)] = values
    return placed


def _taking(below: Below, T: Array, w: int) -> Below:
    """With the z of the first w columns of T too, by back substitution."""
    r = len(T)
    below = _placed(below, slice(None), r, len(below.mass))
    for j in reversed(range(w)):
        new, multiples = r - 1 - j, -T[j, :j:-1] / T[j, j]
        below.mean[new] = np.einsum("ln,ln->n", below.mean[:new], multiples)
        below.root[:new, new] = np.einsum("iln,ln->in", below.root[:new, :new], multiples)
        below.root[new, new] = np.sqrt(below.shrunk) / T[j, j]
    return below


def _either(a: Below, b: Below) -> Below:
    """With shares p and q, covariance = p Cₐ + q C_b + p q (meanₐ − mean_b)(meanₐ − mean_b)ᵀ."""
    mass = a.mass + b.mass
    p, q = np.array([a.mass, b.mass]) / np.where(mass > 0, mass, 1)
    between = np.sqrt(p * q) * (a.mean - b.mean)
    root = triangles(np.concatenate([np.sqrt(p) * a.root, np.sqrt(q) * b.root, between[None]]))
    sigma2, shrunk = p * a.sigma2 + q * b.sigma2, p * a.shrunk + q * b.shrunk
    return Below(mass, p * a.mean + q * b.mean, root, sigma2, shrunk)
