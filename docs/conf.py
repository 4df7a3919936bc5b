"""Sphinx's settings for `make docs`."""

import re

from sphinx.application import Sphinx

project = html_title = "Zwijntjeskermis"
root_doc = "README"
extensions = ["myst_parser"]
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = False
html_copy_source = False


def add_sidebar(app: Sphinx, name: str, source: list[str]) -> None:
    """The sidebar is the front page's lists, so that the page stays plain Markdown."""
    if name != root_doc:
        return
    for section in source[0].split("\n## ")[1:]:
        pages = re.findall(r"^- \[.*?\]\((.*?)\.md\)", section, re.MULTILINE)
        lines = ["```{toctree}", f":caption: {section.splitlines()[0]}", ":hidden:", *pages, "```"]
        source[0] += "\n" + "\n".join(lines) + "\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_sidebar)
