"""A comparison as text, CSV, Markdown and LaTeX. In each, a name stays text."""

import csv
import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from zwijn_agents._common.text import as_cell_text, format_columns, percent_with_interval, printable
from zwijn_agents._players.game import changed_rules
from zwijn_agents._storage.files import PathLike, check_output, write_atomically

if TYPE_CHECKING:
    from zwijn_agents._studies.compare import Comparison

_HEADER = ["group", "runs", "steps", "win rate", "difference", "chance of better"]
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


def _rows(result: "Comparison", escape: Callable[[str], str] = str) -> list[list[str]]:
    rows = []
    for group in result.groups:
        steps = "" if group.steps is None else f"{group.steps:,}"
        won, gap, chance = percent_with_interval(group.win_rate, group.win_rate_ci), "", ""
        if group.difference is not None and group.difference_ci is not None:
            points = (100 * share for share in (group.difference, *group.difference_ci))
            gap = "{:+.1f} ({:+.1f} to {:+.1f})".format(*points)
        if group.chance_of_better is not None:
            chance = f"{group.chance_of_better:.0%}"
        name = escape(printable(group.name))
        rows.append([name, str(len(group.win_rates)), steps, won, gap, chance])
    return rows


def _notes(result: "Comparison") -> list[str]:
    rules = f", with {flags}" if (flags := changed_rules(result.config)) else ""
    method = (
        f"Each run plays the same {result.matches:,} matches of {result.config.num_players} "
        f"players against {result.against}{rules}. "
        "The 95% intervals are over the seeds and the deals."
    )
    return [printable(line) for line in (method, *(f"Warning: {w}" for w in result.warnings))]


def _setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _notes_with_settings(result: "Comparison") -> list[str]:
    method, *warnings = _notes(result)
    differing = (
        f"They differ in {name}: " + ", ".join(f"{g} has {_setting(v)}" for g, v in values.items())
        for name, values in result.settings.items()
    )
    return [method, *(printable(f"{line}.") for line in differing), *warnings]


def as_text(result: "Comparison") -> str:
    method, *warnings = _notes(result)
    parts = [method, format_columns(_HEADER, _rows(result))]
    if result.settings:
        names = next(iter(result.settings.values()))
        rows = [[name, *map(_setting, values.values())] for name, values in result.settings.items()]
        parts.append(format_columns(["settings that differ", *names], rows))
    return "\n\n".join(parts + ["\n".join(warnings)] * bool(warnings))


def _as_csv(result: "Comparison") -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    header = "group against matches runs steps win_rate low high"
    header += " difference difference_low difference_high chance_of_better game_options"
    writer.writerow(header.split())
    options = json.dumps(result.config.to_dict())
    for group in result.groups:
        names = as_cell_text(group.name), as_cell_text(result.against)
        sizes = result.matches, len(group.win_rates), group.steps
        gaps = group.difference, *(group.difference_ci or (None, None)), group.chance_of_better
        writer.writerow([*names, *sizes, group.win_rate, *group.win_rate_ci, *gaps, options])
    return text.getvalue()


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#!@:]|(?<=www)\.", r"\\\g<0>", text)


def _as_markdown(result: "Comparison") -> str:
    rows = [_HEADER, ["---"] + ["---:"] * (len(_HEADER) - 1), *_rows(result, _escape_markdown)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([table, *map(_escape_markdown, _notes_with_settings(result))]) + "\n"


def _as_latex(result: "Comparison") -> str:
    def line(row: list[str]) -> str:
        figures = (re.sub(r"[+-](?=\d)", r"$\g<0>$", cell).replace("%", r"\%") for cell in row[1:])
        return " & ".join([row[0], *figures]) + r" \\"

    rows = map(line, _rows(result, lambda name: name.translate(_LATEX)))
    body = r"\hline", line(_HEADER), r"\hline", *rows, r"\hline"
    # TeX reads ^^M as the end of a line, also in a comment.
    notes = (f"% {note.replace('^', '^ ')}" for note in _notes_with_settings(result))
    return "\n".join([r"\begin{tabular}{lrrrrr}", *body, r"\end{tabular}", *notes, ""])


class _Format(NamedTuple):
    write: Callable[["Comparison"], str]
    opening: bytes


_FORMATS = {
    "csv": _Format(_as_csv, b'"group","against",'),
    "markdown": _Format(_as_markdown, b"| group | runs |"),
    "latex": _Format(_as_latex, b"\\begin{tabular}{lrrrrr}"),
}


def check(form: str, name: str, path: PathLike) -> Path:
    return check_output(name, path, "a comparison's table", _FORMATS[form].opening)


def save(form: str, result: "Comparison", path: PathLike) -> None:
    write_atomically(check(form, "the table", path), _FORMATS[form].write(result).encode())
