"""Readers of the settings' values. Each takes what Python, a TOML file or a flag can give."""

import ast
import contextlib
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from zwijn_env._internal import (
    MAX_PLAYERS,
    MIN_PLAYERS,
    check_choice,
    check_integer,
    is_integer,
    shown,
)

# Takes a setting's name, and its value or a flag's text. Returns the value, checked.
Reader: TypeAlias = Callable[[str, Any], Any]


def _as_number(value: Any) -> Any:
    """A number from a flag's text, with 2e6 as an integer. Anything else stays as it is."""
    if isinstance(value, str):
        try:
            value = int(value) if value.strip().isdecimal() else float(value)
        except ValueError:
            return value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def integer(low: int, high: int | None = None) -> Reader:
    return lambda name, value: check_integer(name, _as_number(value), low, high)


def number(high: float = 1e30, positive: bool = False) -> Reader:
    def read(name: str, value: Any) -> float:
        given = _as_number(value)
        is_number = is_integer(given) or (isinstance(given, float) and math.isfinite(given))
        if not is_number or not 0 <= given <= high or (positive and given == 0):
            limits = (
                "above 0" if positive else f"from 0 to {high:g}" if high < 1e30 else "of 0 or more"
            )
            raise ValueError(f"{name} must be a number {limits}, not {shown(value)}")
        return float(given)

    return read


def choice(*choices: str) -> Reader:
    def read(name: str, value: Any) -> Any:
        value = value.strip().lower() if isinstance(value, str) else value
        check_choice(name, value, choices)
        return value

    return read


def read_text(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise ValueError(f"{name} must be text, not {shown(value)}")
    if any(character < " " for character in os.fspath(value)):
        raise ValueError(
            f"{name} holds a control character: {shown(value)}. In TOML, write a path with / or "
            "in single quotes"
        )
    # A path must not turn into a built-in agent's name.
    return value if isinstance(value, str) else os.path.join(os.curdir, value)


def _as_list(value: Any) -> list[Any]:
    """From a list, a flag's "1,2" or one value."""
    parts = value.split(",") if isinstance(value, str) else value
    return list(parts) if isinstance(parts, list | tuple) else [parts]


def read_layers(name: str, value: Any) -> tuple[int, ...]:
    sizes = _as_list(value)
    if not 1 <= len(sizes) <= 16:
        raise ValueError(f"{name} must list 1 to 16 layer widths, as 128,64, not {shown(value)}")
    return tuple(check_integer(f"a width in {name}", _as_number(size), 1, 8192) for size in sizes)


def read_shares(name: str, value: Any) -> tuple[int, ...]:
    return tuple(
        check_integer(f"each of {name}", _as_number(part), 1, 1000) for part in _as_list(value)
    )


def read_table_sizes(name: str, value: Any) -> tuple[int, ...]:
    sizes: set[int] = set()
    for part in _as_list(value):
        span = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", str(part))
        ends = span.groups() if span else (part, part)
        low, high = (check_integer(name, _as_number(end), MIN_PLAYERS, MAX_PLAYERS) for end in ends)
        sizes.update(range(min(low, high), max(low, high) + 1))
    if not sizes:
        raise ValueError(f"{name} must name a table size, as 4, 2,4 or 2-6")
    return tuple(sorted(sizes))


def read_deck(name: str, value: Any) -> Any:
    """Card counts as a mapping, from a flag's "boar=0,10=6". `GameConfig` checks them."""
    if not isinstance(value, str):
        return value
    entries = [re.split("[=:]", entry) for entry in value.split(",")]
    if any(len(entry) != 2 for entry in entries) or len(dict(entries)) < len(entries):
        raise ValueError(f"{name} must name each card once, as boar=0,10=6, not {shown(value)}")
    return {card: _as_number(count) for card, count in entries}


def read_switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, not {shown(value)}")
    return bool(value)


def read_policy(name: str, value: Any) -> str | type:
    """A built-in network's name, "module:Class" or a class. Finding the class needs torch."""
    if isinstance(value, type):
        architecture = vars(value).get("_architecture", ":")
        return value if ":" in architecture else str(architecture)
    if not isinstance(value, str):
        raise ValueError(
            f"{name} must be a network's name, module:Class, or a subclass of Policy (the class, "
            f"and not an instance), not {shown(value)}"
        )
    text = read_text(name, value).strip()
    return text if ":" in text else text.lower().replace("_", "-")


def read_options(name: str, value: Any) -> dict[str, Any] | None:
    """A constructor's keywords as JSON data, from a mapping, JSON or "width=64,layers=[8,8]"."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with contextlib.suppress(json.JSONDecodeError):
            value = json.loads(value)
    if isinstance(value, str):
        entries = re.split(r"[,\s]+(?=[^\W\d][\w-]*\s*=)", value.strip())
        pairs = [entry.partition("=") for entry in entries]
        if not all(equals and text.strip() for _, equals, text in pairs):
            raise ValueError(f"{name} must be written as width=128,depth=2, not {shown(value)}")
        value = {
            key.strip().replace("-", "_"): _option_value(text.strip()) for key, _, text in pairs
        }
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise ValueError(f"{name} must map the names of options to values, not {shown(value)}")
    try:
        return json.loads(json.dumps(dict(value), default=lambda given: given.tolist())) or None
    except (AttributeError, TypeError, ValueError):
        raise ValueError(
            f"{name} are stored with the run, so they may hold numbers, text, true, false, None "
            f"and lists of those, not {shown(value)}"
        ) from None


def _option_value(text: str) -> Any:
    try:
        return ast.literal_eval(
            text.capitalize() if text.lower() in ("true", "false", "none") else text
        )
    except (SyntaxError, ValueError):
        return text
