"""Reading JSON that people have edited, within a limit on its nesting."""

import json
import re
from typing import Any

from zwijn_env import InputError

MAX_DEPTH = 32

_TOKEN = re.compile(r'"(?:[^"\\]|\\.?)*+"?|[\[\]{}]|true|false|null', re.IGNORECASE)


def parse_json(text: str) -> Any:
    """JSON data with its keys in lower case. `TRUE`, `False` and `Null` are read too."""
    depth = 0

    def tidy(match: re.Match[str]) -> str:
        nonlocal depth
        token = match[0]
        depth += (token in "[{") - (token in "]}")
        if depth > MAX_DEPTH:
            raise InputError(f"its values are nested more than {MAX_DEPTH} deep")
        return token if token[0] == '"' else token.lower()

    tidied = _TOKEN.sub(tidy, text).replace("\N{NO-BREAK SPACE}", " ")
    return json.loads(tidied, object_pairs_hook=_with_normal_keys)


def lower_text(value: Any) -> Any:
    """Text in lower case, without outer spaces. Anything else stays as it is."""
    return value.strip().lower() if isinstance(value, str) else value


def _with_normal_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if lower_text(key) in values:
            raise InputError(f"the key {key[:40]!r} is given twice")
        values[lower_text(key)] = value
    return values
