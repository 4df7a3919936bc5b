"""Figures and tables as text, CSV, Markdown or LaTeX. In each, a name stays text."""

import csv
import io
import re
import shlex
import sys
from collections import Counter
from collections.abc import Mapping, Sequence


def percent_with_interval(rate: float, interval: Sequence[float]) -> str:
    return f"{rate:.1%} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def format_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, and the figures to the right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "   ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )


def as_cell_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running "=..." or reading "007" as a number."""
    text = printable(name)
    return text if text[:1].isalpha() and text.lower() not in ("true", "false") else f"'{text}"


def quoted(text: str) -> str:
    """For this system's shell. cmd.exe knows only double quotes."""
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w.:/\\-]+", text) else f'"{text}"'


def seat_names(names: Sequence[str]) -> list[str]:
    """Names that are safe in a terminal, with the seat's number after any that is used twice."""
    names = [name if name.strip() else "" for name in names]
    counts = Counter(name.lower() for name in names)
    return [
        printable(name if counts[name.lower()] == 1 and name else f"{name} {seat}".strip())
        for seat, name in enumerate(names)
    ]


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
