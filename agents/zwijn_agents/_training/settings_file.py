"""The TOML file of a run's settings."""

import json
import os
import tomllib
from collections.abc import Mapping
from typing import Any

import tomli_w

from zwijn_agents._files import PathLike, read_text
from zwijn_env import InputError
from zwijn_env._internal import shown

SETTINGS_FORMAT = 1


def read(path: PathLike) -> dict[str, Any]:
    """The file's values by their settings' names. `TrainSettings` checks them."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; give a TOML file, such as its settings.toml")
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    try:
        values = _normal_keys(tomllib.loads(text))
    except RecursionError:
        raise InputError(f"{path}: its values are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        hint = "in TOML, text such as '2-6' or a path goes in single quotes"
        raise InputError(f"{path}: {error}; {hint}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    version = values.pop("format", SETTINGS_FORMAT)
    if version != SETTINGS_FORMAT:
        raise InputError(
            f"{path}: its format is {shown(version)}, and this release reads {SETTINGS_FORMAT}"
        )
    return values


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
