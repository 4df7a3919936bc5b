"""Readers of the settings' values. Each takes what Python, a TOML file or a flag can give."""

import ast
import contextlib
import json
import os
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from zwijn_agents._common.numbers import read_integer, read_number
from zwijn_agents._storage.checkpoints import BUILT_IN
from zwijn_agents._storage.files import read_path
from zwijn_env import InputError
from zwijn_env._internal import (
    MAX_PLAYERS,
    MIN_PLAYERS,
    check_choice,
    shown,
)

# Takes a setting's name, and its value or a flag's text. Returns the value, checked.
Reader: TypeAlias = Callable[[str, Any], Any]


# What Stable-Baselines3, CleanRL and RLlib call our settings.
OTHER_LIBRARIES_NAMES = {
    alias: name
    for name, aliases in {
        "steps": "total_timesteps timesteps total_steps",
        "players": "num_players",
        "games": "n_envs num_envs",
        "rollout_steps": "n_steps num_steps rollout_fragment_length",
        "epochs": "n_epochs num_epochs update_epochs num_sgd_iter",
        "optimiser": "optimizer",
        "learning_rate": "lr",
        "gae_lambda": "lambda lambda_ lam",
        "clip": "clip_range clip_coef clip_param",
        "entropy": "ent_coef entropy_coef entropy_coeff",
        "kl_penalty": "kl_coef kl_coeff",
        "max_grad_norm": "grad_clip",
        "layers": "net_arch fcnet_hiddens",
        "policy_options": "policy_kwargs",
        "check_steps": "eval_freq",
        "check_matches": "n_eval_episodes",
        "keep_steps": "save_freq",
    }.items()
    for alias in aliases.split()
}


def integer(low: int, high: int | None = None) -> Reader:
    return lambda name, value: read_integer(name, value, low, high)


def number(high: float = 1e30, positive: bool = False) -> Reader:
    return lambda name, value: read_number(name, value, 0, high, above=positive)


def choice(*choices: str) -> Reader:
    def read(name: str, value: Any) -> Any:
        value = value.strip().lower() if isinstance(value, str) else value
        check_choice(name, value, choices)
        return value

    return read


def read_text(name: str, value: Any) -> str:
    """A name or a path. `read_path` makes a path of it where it is used."""
    if not isinstance(value, str | os.PathLike) or value == "":
        advice = ""
        if name in ("opponent", "check_against"):
            advice = '; a run stores its name, so save a live model and give "sb3:model.zip"'
        raise InputError(f"{name} must be text, not {shown(value)}{advice}")
    if any(character < " " for character in os.fsdecode(value)):
        raise InputError(
            f"{name} holds a control character: {shown(value)}. In TOML, write a path with / or "
            "in single quotes"
        )
    # A path must not turn into a built-in agent's name.
    text = value if isinstance(value, str) else os.path.join(os.curdir, read_path(name, value))
    # In a locale without accents, those of a flag arrive as bytes. A file holds them as text.
    return text.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _as_list(value: Any) -> list[Any]:
    """From a list, a flag's "1,2" or one value."""
    parts = value.split(",") if isinstance(value, str) else value
    parts = parts.tolist() if hasattr(parts, "tolist") else parts
    return list(parts) if isinstance(parts, list | tuple | range) else [parts]


def read_layers(name: str, value: Any) -> tuple[int, ...]:
    sizes = _as_list(value)
    if isinstance(value, str) and re.search(r",0\d\d\b", value):
        raise InputError(f"{name} cannot be read from {shown(value)}; write a width as 1024")
    if not 1 <= len(sizes) <= 16:
        raise InputError(f"{name} must list 1 to 16 layer widths, as 128,64, not {shown(value)}")
    return tuple(read_integer(f"a width in {name}", size, 1, 8192) for size in sizes)


def read_shares(name: str, value: Any) -> tuple[int, ...]:
    return tuple(read_integer(f"each of {name}", part, 1, 1000) for part in _as_list(value))


def read_table_sizes(name: str, value: Any) -> tuple[int, ...]:
    sizes: set[int] = set()
    for part in _as_list(value):
        span = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", str(part))
        ends = span.groups() if span else (part, part)
        low, high = (read_integer(name, end, MIN_PLAYERS, MAX_PLAYERS) for end in ends)
        sizes.update(range(min(low, high), max(low, high) + 1))
    if not sizes:
        raise InputError(f"{name} must name a table size, as 4, 2,4 or 2-6")
    return tuple(sorted(sizes))


def read_policy(name: str, value: Any) -> str | type:
    """A built-in network's name, "module:Class" or a class. Finding the class needs torch."""
    if isinstance(value, type):
        architecture = vars(value).get("_architecture", ":")
        return value if ":" in architecture else str(architecture)
    if not isinstance(value, str):
        raise InputError(
            f"{name} must be a network's name, module:Class, or a subclass of Policy (the class, "
            f"and not an instance), not {shown(value)}"
        )
    text = read_text(name, value).strip()
    plain = text.lower().replace("_", "-")
    return plain if plain in BUILT_IN else text


def read_options(name: str, value: Any) -> dict[str, Any] | None:
    """A constructor's keywords as JSON data, from a mapping, JSON or "width=64,layers=[8,8]"."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, str):
        entries = re.split(r"[,\s]+(?=[^\W\d][\w-]*\s*=)", value.strip())
        pairs = [entry.partition("=") for entry in entries]
        if not all(equals and text.strip() for _, equals, text in pairs):
            raise InputError(f"{name} must be written as width=128,depth=2, not {shown(value)}")
        value = {
            key.strip().replace("-", "_"): _option_value(text.strip()) for key, _, text in pairs
        }
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise InputError(f"{name} must map the names of options to values, not {shown(value)}")
    try:
        return json.loads(json.dumps(dict(value), default=_as_json)) or None
    except (AttributeError, TypeError, ValueError, RecursionError):
        raise InputError(
            f"{name} are stored with the run, so they may hold numbers, text, true, false, None "
            f"and lists of those, not {shown(value)}"
        ) from None


def _as_json(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else value.tolist()


def _option_value(text: str) -> Any:
    try:
        return ast.literal_eval(
            text.capitalize() if text.lower() in ("true", "false", "none") else text
        )
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text
