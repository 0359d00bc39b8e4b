"""The source's annotations say what things are."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def modules():
    for folder in ("conjugant", "models", "inference"):
        for path in (ROOT / folder).rglob("*.py"):  # which does not follow the symlinks
            yield ast.parse(path.read_text("utf-8"))


def mentions(annotation, names):
    return not names.isdisjoint(re.findall(r"\w+", ast.unparse(annotation)))


def vague_names(trees):
    """``Any``, and each type alias that is built from it, however indirectly."""
    aliases = [
        (
            ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0]),
            node.value,
        )
        for tree in trees
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
    ]
    names = {"Any"}
    while more := {name for name, value in aliases if mentions(value, names)} - names:
        names |= more
    return names


def share_of_any(trees):
    names, annotations = vague_names(trees), []
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.arg) and node.annotation:
            annotations.append(node.annotation)
        elif isinstance(node, ast.FunctionDef) and node.returns:
            annotations.append(node.returns)
    return sum(mentions(annotation, names) for annotation in annotations) / len(annotations)


def test_the_count_sees_through_aliases_and_quotes():
    source = (
        "A = Any\nB: TypeAlias = list[A]\ndef f(a: 'B', b: int, *c: dict[str, Any]) -> None: ..."
    )
    assert share_of_any([ast.parse(source)]) == 0.5


def test_under_three_percent_of_the_annotations_in_signatures_contain_any():
    assert share_of_any(list(modules())) < 0.03
