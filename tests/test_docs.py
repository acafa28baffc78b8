"""Runs every example in the README and the manual. A command's output is checked where a page shows it."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from .test_cli import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "pycon")], ids=lambda page: page.name)
def test_python_examples(page):
    # Results have empty lines, which doctest would take for their end.
    text = "\n".join(block.replace("\n\n", "\n<BLANKLINE>\n") for block in blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "console")], ids=lambda page: page.name)
def test_commands(page):
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, _, shown = example.partition("\n")
        printed = run(*shlex.split(command)[1:])
        assert doctest.OutputChecker().check_output(shown or "...orders...", printed, FLAGS), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_example_is_left_unrun(page):
    text = page.read_text("utf-8")
    assert [link for link in re.findall(r"\]\(([^)#]+)", text) if not (page.parent / link).exists()] == []
    assert set(re.findall(r"^```(\w+)", text, re.MULTILINE)) <= {"pycon", "console", "json", "text"}
