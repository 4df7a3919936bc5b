"""The TOML file of a run's settings."""

import json
import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import tomli_w

from zwijn_agents._common.numbers import as_integer
from zwijn_agents._storage.files import PathLike, check_decoded, read_path, read_text
from zwijn_env import InputError
from zwijn_env._internal import shown

SETTINGS_FORMAT = 1
_MOST_DOTS = 1000


def read(path: PathLike) -> dict[str, Any]:
    """The file's values by their settings' names. `TrainSettings` checks them."""
    if read_path("the settings file", path).is_dir():
        raise InputError(f"{path} is a folder; give a TOML file, such as its settings.toml")
    text = read_text(path)
    # The parser's time and memory grow with the square of a dotted key's parts.
    if len(re.findall("[.=]", re.sub(r"(?m)^[ \t]*#.*", "", text))) > _MOST_DOTS:
        raise InputError(
            f"{path} has over {_MOST_DOTS:,} dots and equals signs outside its comment lines"
        )
    try:
        values = _normal_keys(tomllib.loads(text, parse_float=Decimal))  # so that 1.000 is not 1.0
        for name, value in values.items():
            check_decoded(name, json.dumps(value, ensure_ascii=False, default=str))
    except RecursionError:
        raise InputError(f"{path}: its values are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}; {_advice(text, str(error))}") from None
    except ArithmeticError:
        raise InputError(f"{path}: a number's exponent is too large") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    version = values.pop("format", SETTINGS_FORMAT)
    if version != SETTINGS_FORMAT:
        raise InputError(
            f"{path}: its format is {shown(version)}, and this release reads {SETTINGS_FORMAT}"
        )
    return values


def _advice(text: str, error: str) -> str:
    """For the line that the parser's error names."""
    number = re.search(r"line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    name, _, value = line.partition("#")[0].partition("=")
    if "\N{NO-BREAK SPACE}" in line:
        return "that line has a no-break space, which TOML does not take for a space"
    try:
        as_integer(name.strip(), value)
    except InputError as misspelt:
        return str(misspelt)
    if re.match(r"\s*\d+,\d", value):
        return "write a number as 1.5, and a list as [1, 5]"
    return "in TOML, text such as '2-6' or a path goes in single quotes"


def is_as_written(path: PathLike) -> bool:
    """Whether writing its values again would lose nothing, such as a comment."""
    text = read_text(path)
    return tomli_w.dumps(tomllib.loads(text)) == text


def dumps(values: Mapping[str, Any]) -> str:
    written = {"format": SETTINGS_FORMAT, **values}
    try:
        return tomli_w.dumps(written)
    except TypeError:  # TOML has no None, so options that hold one are written as JSON
        return tomli_w.dumps(written | {"policy_options": json.dumps(values["policy_options"])})


def _normal_keys(values: dict[str, Any]) -> dict[str, Any]:
    """Keys may be spelled as flags are, and in any letter case."""
    normal: dict[str, Any] = {}
    for key, value in values.items():
        name = key.strip().lower().replace("-", "_")
        if name in normal:
            raise InputError(f"{name} is set twice")
        normal[name] = value
    return normal
