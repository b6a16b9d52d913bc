"""The examples in the README and the docs work as written, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from comp_ltl_ros.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(yaml|sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OFFLINE_COMMAND = re.compile(r"^(?:\./run )?comp-ltl ((?:check|plan|run|skill|world) .*)", re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", code)):
            Path(name[1]).write_text(code)
        elif language == "python" and "nodes" not in code and "rclpy" not in code:
            exec(code, variables)
        elif language == "sh":
            for command in OFFLINE_COMMAND.findall(code.replace("\\\n", " ")):
                assert main(shlex.split(command, comments=True)) == 0, command


def test_links():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
    ]
    assert links
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), f"{page.name}: {link}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in slugs, f"{page.name}: {link}"


def test_every_pattern_in_the_table_has_a_plan(tmp_path):
    page = (ROOT / "docs" / "formulas.md").read_text()
    (tmp_path / "arena.yaml").write_text(
        next(code for language, code in BLOCK.findall(page) if language == "yaml")
    )
    table = page.partition("## Mission patterns")[2].partition("\n## ")[0]
    formulas = re.findall(r"^\|[^|]+\| `(.+?)` \|", table, re.MULTILINE)
    assert len(formulas) > 10
    for formula in formulas:
        assert main(["plan", str(tmp_path / "arena.yaml"), formula.replace("\\|", "|")]) == 0, formula
