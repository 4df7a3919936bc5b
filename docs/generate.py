"""Writes the pages that come from the source: the commands, the settings, the API, the notebook."""

import argparse
import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import griffe
import jupytext

from zwijn_agents._cli.main import COMMANDS, command_parser
from zwijn_agents._common.numbers import as_list
from zwijn_agents.training._defaults import CASES
from zwijn_agents.training._settings import (
    SETTING_NAMES,
    SYNONYMS,
    describe_setting,
    setting_groups,
)

DOCS = Path(__file__).parent
SOURCES = [DOCS.parent, DOCS.parent / "agents"]
MODULES = {
    "zwijn_env": ["zwijn_v0", "actions", "layout", "notation", "openspiel"],
    "zwijn_agents": ["features", "networks", "training", "sb3"],
}
_NOTE = "<!-- `make docs` writes this page from the source. -->"
# No constructor is shown for these.
_MADE_BY_US = (
    *("Inputs", "CriticInputs", "StoredCritic", "Setup", "Rollout", "Batch"),
    *("Snapshot", "ZwijnState", "ExplicitState"),
)
_LINE = 100  # a longer signature gets a line for each argument

_COMMANDS_START = """\
Each command is `zwijn NAME`, and `zwijn NAME --help` prints the same as this page. In a clone,
`python train.py` is `zwijn train`, and `python evaluate.py` is `zwijn evaluate`.

Results go to standard output, and progress to standard error. With `--json`, standard output holds
nothing but the JSON.

| exit status | meaning |
|---|---|
| 0 | the command finished |
| 1 | it could not go on, for example because the disk is full |
| 2 | there was a mistake in the flags or a file. One message names it |
| 128 + a signal's number | that signal stopped it; Ctrl-C gives 130 |"""

_CASES_START = "What you set always wins. Where several rows apply, the later one does."
_SETTINGS_START = """\
Each setting is an argument of `TrainSettings`, a flag of `zwijn train` and a key of a `--config`
file. So `learning_rate` is also `--learning-rate`. [The trainer](trainer.md) explains the terms,
and [Formats](formats.md#settings-files) says how values are read. `mini` stands for the options of
[the mini game](../how-to/house-rules.md#the-mini-game)."""

_API_START = {
    "zwijn_env": "A function's `**options` are [the game's options](environment.md#options).",
    "zwijn_agents": """\
An `AgentLike` is an agent, or [anything that `load_agent` takes](agents.md). A `PathLike` is a path
or a string. With `progress=True`, a function shows a progress bar on standard error.""",
}


def table(header: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [f"| `{name}` | {' '.join(meaning.split())} |" for name, meaning in rows]
    return "\n".join([f"| {header} | meaning |", "|---|---|", *lines])


def settings() -> Iterator[str]:
    yield from ("# Training settings", _NOTE, _SETTINGS_START)
    for title, names in setting_groups().items():
        rows = ((name, describe_setting(name)) for name in names)
        yield from (f"## {title.capitalize()}", table("setting", rows))
    yield from ("## Where the defaults give way", _CASES_START)
    cases = (f"| {case.label} | {_spelled(case.defaults)} |" for case in CASES)
    yield "\n".join(["| with | the defaults are |", "|---|---|", *cases])
    yield from ("## Other libraries' names", "These mean the same, and are taken too.")
    yield table("name", ((name, f"`{ours}`") for name, ours in SYNONYMS.items()))


def _spelled(values: Mapping[str, object]) -> str:
    pairs = ((name, ",".join(map(str, as_list(value)))) for name, value in values.items())
    return ", ".join(f"`{name}` {value}" for name, value in pairs)


def _flag(action: argparse.Action) -> tuple[str, str]:
    value = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
    several = "..." if action.nargs in ("*", "+") else ""
    return " ".join(filter(None, [*action.option_strings[:1], value, several])), action.help or ""


def commands() -> Iterator[str]:
    yield from ("# Commands", _NOTE, _COMMANDS_START)
    shared = {"in every command": "", "house rules": ""}
    for name in COMMANDS:
        parser = command_parser(name)
        groups = {group.title or "": group._group_actions for group in parser._action_groups}
        own = [a for title in groups if title not in shared for a in groups[title]]
        own = [
            action for action in own if action.dest != "help" and action.help != argparse.SUPPRESS
        ]
        yield from (f"## zwijn {name}", parser.description or "")
        if name == "train":
            own = [action for action in own if action.dest not in SETTING_NAMES]
            yield "Every [training setting](settings.md) is a flag too."
        yield table("argument", map(_flag, own))
        if "house rules" in groups:
            yield "It also takes the [house rules](#house-rules)."
        shared |= {t: table("flag", map(_flag, groups[t])) for t in shared if t in groups}
    for title, flags in shared.items():
        yield from (f"## {title.capitalize()}", flags)


def _doc(source: Any) -> str:
    text = source.docstring.value if source.docstring else ""
    return re.sub(r"docs/reference/([\w-]+)\.md", r"[the \1 page](\1.md)", text)


def _default(value: object, in_source: object) -> str:
    """A plain value itself; any other by its name in the source."""
    return repr(value) if isinstance(value, int | float | str | tuple | None) else str(in_source)


def _arguments(source: Any, function: Any, types: bool) -> list[str]:
    arguments: list[str] = []
    for name, argument in inspect.signature(function).parameters.items():
        if name == "self" or name.startswith("_"):
            continue
        if argument.kind == argument.KEYWORD_ONLY and not any(a[0] == "*" for a in arguments):
            arguments.append("*")
        written = source.parameters[name]
        text = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(argument.kind.name, "")
        text += f"{name}: {written.annotation}" if types else name
        if argument.default is not argument.empty:
            text += (" = " if types else "=") + _default(argument.default, written.default)
        arguments.append(text)
    return arguments


def _signature(name: str, source: Any, function: Any) -> str:
    arguments = _arguments(source, function, types=True)
    returns = "" if source.name == "__init__" else f" -> {source.returns}"
    text = f"{name}({', '.join(arguments)}){returns}"
    if len(text) > _LINE:
        text = "\n".join([f"{name}(", *(f"    {a}," for a in arguments), f"){returns}"])
    return f"```py\n{text}\n```"


def _members(source: Any, kind: type) -> Iterator[str]:
    fields = getattr(kind, "__dataclass_fields__", {})
    for name, member in source.all_members.items():
        if name.startswith("_") or (source.name == "TrainSettings" and name in SETTING_NAMES):
            continue
        # A method without a docstring is that of the library whose class this extends.
        if member.is_function and member.docstring:
            shown = f"{name}({', '.join(_arguments(member, getattr(kind, name), types=False))})"
        elif member.is_attribute and member.annotation:
            shown = f"{name}: {member.annotation}"
            if name in fields and fields[name].default is not dataclasses.MISSING:
                shown += f" = {_default(fields[name].default, member.value)}"
        else:
            continue
        yield " ".join([f"- `{shown}`", *_doc(member).split()])


def _class(name: str, source: Any, kind: Any) -> Iterator[str]:
    made_by = source.all_members.get("__init__")
    if made_by and made_by.lineno and name not in _MADE_BY_US:
        yield _signature(name, made_by, kind.__init__)
    yield _doc(source)
    if name == "TrainSettings":
        yield "Its keywords and fields are the [training settings](settings.md)."
    yield "\n".join(_members(source, kind))


def api(package: str) -> Iterator[str]:
    loader = griffe.GriffeLoader(search_paths=SOURCES, allow_inspection=False)
    loaded = {name: loader.load(name) for name in MODULES}
    yield from (f"# The API of `{package}`", _NOTE, _API_START[package])
    seen = set()
    for module in (loaded[package], *(loaded[package][name] for name in MODULES[package])):
        yield from (f"## {module.path}", _doc(module))
        for name in map(str, module.exports or ()):
            value = getattr(importlib.import_module(module.path), name)
            # Constants are explained by their module's docstring.
            if not (inspect.isclass(value) or inspect.isfunction(value)) or value in seen:
                continue
            seen.add(value)
            yield f"### {name}"
            if inspect.isclass(value):
                yield from _class(name, module[name], value)
            else:
                yield from (_signature(name, module[name], value), _doc(module[name]))


def notebook() -> str:
    """The tutorial, with cell ids that do not change from run to run."""
    made = jupytext.read(DOCS / "tutorial.md")
    for number, cell in enumerate(made.cells):
        cell.id = f"cell-{number}"
    made.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return str(jupytext.writes(made, fmt="ipynb")) + "\n"


def pages() -> dict[Path, str]:
    parts = {"commands": commands(), "settings": settings()}
    parts |= {package.replace("zwijn_", "api-"): api(package) for package in MODULES}
    texts = {
        DOCS / "reference" / f"{name}.md": "\n\n".join(filter(None, blocks)) + "\n"
        for name, blocks in parts.items()
    }
    return texts | {DOCS / "tutorial.ipynb": notebook()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
