"""The README and the docs say what is so: their code runs, and their links and lists are whole."""

import importlib
import io
import re
import runpy
import shlex
from fnmatch import fnmatch
from pathlib import Path

import pytest

from zwijn_agents._cli.main import main
from zwijn_agents._storage.runs import COLUMNS
from zwijn_agents.features import (
    MOVE_NAMES,
    RACE_MOVE_NAMES,
    RACE_SITUATION_NAMES,
    RULE_NAMES,
    SITUATION_NAMES,
)

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
TUTORIAL = DOCS / "tutorial.md"

# What a documented command gets instead of its budget, so that it ends in seconds.
SMALL = {
    "train": ["--minutes=0.001", "--check-matches=0"],
    "evaluate": ["--matches=6"],
    "compare": ["--matches=6"],
    "tournament": ["--matches=12"],
    "exploit": ["--minutes=0.001", "--matches=6"],
    "play": [],
    "hint": [],
    "replay": [],
    "review": [],
}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


def run_command(line):
    words = shlex.split(line, comments=True)
    if words and words[0].endswith("zwijn"):
        small = SMALL[words[1]]
        if "--resume" in words:  # its budget is a total, so it must be larger
            small = ["--steps=40000"]
        assert main([*words[1:], *small]) == 0, line


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python", "sh") and page != TUTORIAL],
    ids=name_of,
)
def test_a_pages_code_and_commands_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    """A block whose first line is a comment with a file's name is saved as that file."""
    if page.stem in ("exploitability", "openspiel"):
        pytest.importorskip("pyspiel")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())  # a person who leaves at once
    namespace = {}
    for language, code in blocks(page, "python", "toml", "sh"):
        if name := re.match(r"# (\w+\.(py|toml))\n", code):
            Path(name[1]).write_text(code, "utf-8")
            importlib.invalidate_caches()
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in code.splitlines():
                run_command(line)


@pytest.mark.slow
def test_the_tutorials_notebook_runs_and_prints_what_the_page_shows(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(DOCS / "tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output["text"] for output in outputs if output.get("name") == "stdout")
    assert [text for _, text in blocks(TUTORIAL, "text") if text not in printed] == []
    rates = {name: int(rate) for name, rate in re.findall(r"against (\w+): (\d+)%", printed)}
    assert rates["greedy"] > 75
    assert rates["expert"] > 50 > rates["champion"]


@pytest.mark.slow
def test_the_generated_pages_are_those_of_the_source():
    for module in ("griffe", "jupytext", "pyspiel"):
        pytest.importorskip(module)
    pages = runpy.run_path(str(DOCS / "generate.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert stale == [], "run: make docs"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere_as_a_plain_file_too(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_picture_is_shown_and_has_a_command_that_makes_it():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    scripts = "".join(file.read_text("utf-8") for file in (ROOT / "benchmarks").glob("*.py"))
    for name in (picture.name for picture in (DOCS / "pictures").glob("[!.]*")):
        assert f"pictures/{name})" in text
        assert f" docs/pictures/{name}" in text or re.sub(r"\d", "{players}", name) in scripts, name


def test_every_metric_is_documented():
    page = (DOCS / "reference" / "trainer.md").read_text("utf-8")
    more = "clip_fraction", "explained_variance", "learning_rate", "grad_norm", "round_length"
    assert [name for name in (*COLUMNS, *more) if f"`{name}`" not in page] == []


def test_every_public_name_is_in_the_api():
    text = "".join(page.read_text("utf-8") for page in DOCS.glob("reference/api-*.md"))
    for module in re.findall(r"^## (.*)", text, re.MULTILINE):
        names = pytest.importorskip(module).__all__
        assert [name for name in names if not re.search(rf"[ `.]{name}[`\n]", text)] == []


def test_every_feature_is_documented():
    page = (DOCS / "reference" / "features.md").read_text("utf-8")
    listed = re.findall(r"`([\w*]+)`", page)
    own = [re.sub(r"^(next|second|previous|shortest|leader)_", "", n) for n in SITUATION_NAMES]
    own += RACE_SITUATION_NAMES[len(own) :]
    assert [
        n
        for n in (*own, *RACE_MOVE_NAMES, *RULE_NAMES)
        if not any(fnmatch(n, p) for p in listed if p != "*")
    ] == []
    page = (DOCS / "reference" / "networks.md").read_text("utf-8")
    assert f"[rows, {len(SITUATION_NAMES)}]" in page
    assert f"[moves, {len(MOVE_NAMES)}]" in page
    assert f"[rows, {len(RACE_SITUATION_NAMES)}]`, `[moves, {len(RACE_MOVE_NAMES)}]" in page
