"""Reading JSON that people have edited."""

import json
import re
import unicodedata
from typing import Any

from zwijn_agents._files import check_decoded
from zwijn_env import InputError
from zwijn_env._internal import shown

# No position or record comes near this. Parsed, each takes thirty times the room of its text.
MAX_PARTS = 10_000

_UNDECODED = re.compile("[\ud800-\udfff]")
_TOO_COMPLEX = f"it has over {MAX_PARTS:,} lists, objects and keys, or is nested more than 32 deep"


class NotJsonError(InputError):
    def __init__(self, error: json.JSONDecodeError) -> None:
        self.line, self.is_at_end = error.lineno, error.pos >= len(error.doc)
        found = error.doc[error.pos : error.pos + 1]
        # A word processor's spaces and quotes look just like the right ones.
        cause = error.msg if found.isascii() else f"a {unicodedata.name(found, ascii(found))}"
        super().__init__(f"it is not JSON ({cause}, at column {error.colno})")


def parse_json(text: str) -> Any:
    """JSON data with its keys in lower case, from the text of `open_text`."""
    if sum(map(text.count, "[{:")) > MAX_PARTS:
        raise InputError(_TOO_COMPLEX)
    if not text.isascii() and (odd := _UNDECODED.search(text)):
        check_decoded("it", text[max(odd.start() - 8, 0) : odd.end() + 8])
    try:
        return json.loads(text, object_pairs_hook=_with_normal_keys)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise NotJsonError(error) from None
    except RecursionError:
        raise InputError(_TOO_COMPLEX) from None
    except ValueError:
        raise InputError("it holds a number with thousands of digits") from None


def lower_text(value: Any) -> Any:
    """Text in lower case, without outer spaces. Anything else stays as it is."""
    return value.strip().lower() if isinstance(value, str) else value


def _with_normal_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if lower_text(key) in values:
            raise InputError(f"the key {shown(key)} is given twice")
        values[lower_text(key)] = value
    return values
