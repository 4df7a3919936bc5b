"""A table of results as CSV, Markdown or LaTeX. In each, a name stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from zwijn_agents._common.text import printable

_LATEX_WORDS = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_LATEX = str.maketrans(
    _LATEX_WORDS
    | {special: f"\\{special}" for special in "#$%&_{}"}
    # In braces, these start no optional argument and form no ligature.
    | {active: f"{{{active}}}" for active in "[]*-`'\""}
)


def format_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """A column for each key of any row. Put names through `as_cell_text` first."""
    text, columns = io.StringIO(), dict.fromkeys(key for row in rows for key in row)
    writer = csv.DictWriter(text, list(columns), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def format_markdown(header: list[str], rows: Sequence[list[str]], notes: Sequence[str]) -> str:
    """A row is a name and its figures. Each note is a paragraph below the table."""

    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#!@:]|(?<=www)\.", r"\\\g<0>", printable(text))

    rule = ["---"] + ["---:"] * (len(header) - 1)
    lines = header, rule, *([escape(name), *figures] for name, *figures in rows)
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join([table, *map(escape, notes)]) + "\n"


def format_latex(header: list[str], rows: Sequence[list[str]], notes: Sequence[str]) -> str:
    """A `tabular` that needs no package. A row is a name and its figures. Notes become comments."""

    def line(name: str, *figures: str) -> str:
        cells = (re.sub(r"[+-](?=\d)", r"$\g<0>$", cell).replace("%", r"\%") for cell in figures)
        return " & ".join([printable(name).translate(_LATEX), *cells]) + r" \\"

    begin = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    body = r"\hline", line(*header), r"\hline", *(line(*row) for row in rows), r"\hline"
    # TeX reads ^^M as the end of a line, also in a comment.
    comments = (f"% {printable(note).replace('^', '^ ')}" for note in notes)
    return "\n".join([begin, *body, r"\end{tabular}", *comments, ""])
