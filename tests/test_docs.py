"""The README and the docs say what is so: their code runs, and their links and lists are whole."""

import importlib
import io
import re
import shlex
from fnmatch import fnmatch
from pathlib import Path

import pytest

from zwijn_agents._cli.main import main
from zwijn_agents._runs.metrics_file import COLUMNS
from zwijn_agents._training.settings import SETTING_NAMES, describe_setting
from zwijn_agents.features import MOVE_NAMES, SITUATION_NAMES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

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
    "page", [page for page in PAGES if blocks(page, "python", "sh")], ids=lambda page: page.name
)
def test_a_pages_code_and_commands_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    """A block whose first line is a comment with a file's name is saved as that file."""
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


@each_page
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_setting_and_metric_is_documented():
    page = (ROOT / "docs" / "training.md").read_text("utf-8")
    for name in SETTING_NAMES:
        assert f"| `{name}` | {describe_setting(name)} |" in page
    assert [name for name in COLUMNS if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    "package", ["zwijn_env", "zwijn_agents", "zwijn_agents.features", "zwijn_agents.networks"]
)
def test_every_public_name_is_documented(package):
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = importlib.import_module(package).__all__
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []


def test_every_feature_is_documented():
    page = (ROOT / "docs" / "features.md").read_text("utf-8")
    listed = re.findall(r"`([\w*]+)`", page)
    own = [re.sub(r"^(next|second|previous|shortest|leader)_", "", n) for n in SITUATION_NAMES]
    assert [
        n for n in (*own, *MOVE_NAMES) if not any(fnmatch(n, p) for p in listed if p != "*")
    ] == []
    page = (ROOT / "docs" / "networks.md").read_text("utf-8")
    assert f"[rows, {len(SITUATION_NAMES)}]" in page
    assert f"[moves, {len(MOVE_NAMES)}]" in page
