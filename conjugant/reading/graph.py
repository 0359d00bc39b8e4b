"""Directed acyclic graphs, given as a mapping from each node to its parents."""

from collections.abc import Hashable, Iterable, Mapping, Set
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from conjugant.core.arguments import listing, plain, refuse
from conjugant.core.errors import DataError
from conjugant.core.types import Data, Levels

Graph: TypeAlias = dict[Hashable, Levels]


def read_graph(parents: Data) -> Graph:
    """A user's graph, copied and checked."""
    if not isinstance(parents, Mapping) or not parents:
        example = "{'rain': [], 'wet': ['rain']}"
        raise refuse("parents", (), parents, f"map each node to its parents, as in {example}")
    graph: Graph = {}
    for node, given in parents.items():
        if not isinstance(plain(node), str | int):
            raise refuse("A node", (), node, "be a column's name: a string or an integer")
        if isinstance(given, str | set | frozenset) or not isinstance(given, Iterable):
            raise refuse("parents", [node], given, "be a list of nodes, which may be empty")
        graph[plain(node)] = listed = tuple(map(plain, given))
        for parent in listed:
            if not isinstance(parent, Hashable) or parent not in parents:
                raise DataError(
                    f"{parent!r} is a parent of {node!r}, but is not a node. Mend its name, or "
                    f"add {parent!r}: [] to parents."
                )
            if listed.count(parent) > 1:
                raise DataError(f"{node!r} has the parent {parent!r} twice: list it once.")
    if len(set(map(str, graph))) < len(graph):
        raise DataError(f"Two of the nodes {listing(list(graph))} print alike: rename one.")
    parents_first(graph)
    return graph


def parents_first(graph: Graph) -> Levels:
    """The nodes, each after all its parents. A cycle is refused."""
    try:
        return tuple(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = " → ".join(map(repr, error.args[1]))
        raise DataError(f"The graph has a cycle, {cycle}: remove one of these edges.") from None


def ancestors(graph: Graph, nodes: Iterable[Hashable]) -> set[Hashable]:
    """``nodes``, and every node from which a path leads to one of them."""
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending.extend(graph[node])
    return found


def require_node(graph: Graph, node: object, name: str) -> None:
    if not isinstance(node, Hashable) or node not in graph:
        raise refuse(name, (), node, f"be one of the nodes, {listing(list(graph), 20)}")


def unused(name: str, taken: Set[str]) -> str:
    """``name``, with as many underscores after it as keep it out of ``taken``."""
    while name in taken:
        name += "_"
    return name
