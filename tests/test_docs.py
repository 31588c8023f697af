"""The docs' links, names and flags exist, and the API page's example runs."""

import pkgutil
import re
from pathlib import Path

import pytest
import typer

from glu_fast.cli import COMMANDS, build_app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


@each_page
def test_commands_have_the_flags_shown(page):
    commands = typer.main.get_command(build_app()).commands
    text = page.read_text("utf-8").replace("\\\n", " ")
    for name, rest in re.findall(rf"glu-fast ({'|'.join(COMMANDS)}) ([^`#|\n]*)", text):
        known = {"--help", *(flag for parameter in commands[name].params for flag in parameter.opts)}
        assert set(re.findall(r"(?<!\S)--?[a-z][\w-]*", rest)) <= known, (name, rest)


def test_the_api_page(capsys):
    text = (ROOT / "docs/api.md").read_text("utf-8")
    for name in re.findall(r"`(glu_\w+(?:\.\w+)+)", text):
        assert callable(pkgutil.resolve_name(name)), name
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    assert "Kept 5,000 of 20,000 rows" in capsys.readouterr().out
