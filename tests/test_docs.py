"""Every example in the docstrings, the README and the docs runs, and every link works."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS


def modules_with_examples():
    for folder in ("conjugant", "models", "inference"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            if ">>>" in path.read_text(encoding="utf-8"):
                parts = path.relative_to(ROOT).with_suffix("").parts
                name = ".".join(parts if folder == "conjugant" else ("conjugant", *parts))
                yield name.removesuffix(".__init__")


def blocks(page):
    return re.findall(r"^```(python|pycon)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("name", sorted(set(modules_with_examples())))
def test_docstring_examples_give_the_output_shown(name):
    failed, attempted = doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_page_examples_run_and_give_the_output_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert (
                not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
            )
            names = example.globs


def test_no_recipe_is_longer_than_six_lines():
    recipes = [code for kind, code in blocks(ROOT / "docs" / "recipes.md") if kind == "pycon"]
    assert max(len(re.findall(r"^(>>>|\.\.\.) ", code, re.M)) for code in recipes) <= 6


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that stays inside the project."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in PAGES[1:]} <= linked
