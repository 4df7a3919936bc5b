"""Figures as text, and names that stay text."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Sequence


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
