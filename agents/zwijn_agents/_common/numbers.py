"""The one reader of numbers that people write: in a flag, in a file or as a keyword."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from zwijn_env import InputError
from zwijn_env._internal import as_scalar, check_integer, check_seed, is_integer, shown

_LARGEST = 1e30
_PLAIN = re.compile(r"[+-]?(\d[\d_]*\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)
_IN_THOUSANDS = re.compile(r"\+?[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*")
_DECIMAL_COMMA = re.compile(r"\d+,\d+")
_WITH_SUFFIX = re.compile(r"(\d+\.?\d*) ?([kmgb])", re.IGNORECASE)
_SUFFIXES = {"k": 10**3, "m": 10**6, "g": 10**9, "b": 10**9}
_LONGEST = 60  # characters


def read_integer(name: str, value: object, low: int | None, high: int | None = None) -> int:
    """From any scalar or text. 2e6 is an integer too."""
    number = as_integer(name, value)
    if low is not None:
        return check_integer(name, number, low, high)
    if not is_integer(number):
        raise InputError(f"{name} must be an integer, not {shown(number)}")
    return number


def read_seed(value: object) -> int:
    return check_seed(as_integer("seed", value))


def as_list(value: Any) -> list[Any]:
    """From a list, an array, a flag's "1,2" or one value."""
    if isinstance(value, str):
        if re.search(r",0\d\d\b", value):
            raise InputError(f"{shown(value)} cannot be read as a list; write 1,024 as 1024")
        return value.split(",")
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, Iterable) else [value]


def read_range(name: str, value: object, low: int, high: int) -> range:
    """From one integer, or from text such as "2-6"."""
    span = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", str(value))
    ends = span.groups() if span else (value, value)
    first, last = (read_integer(name, end, low, high) for end in ends)
    if first > last:
        raise InputError(f"a range of {name} starts with the lower, as 2-4, not {shown(value)}")
    return range(first, last + 1)


def as_integer(name: str, value: object) -> object:
    """An int, if the value stands for one. Anything else is left for a check to refuse."""
    number = _parse(name, value, whole=True)
    is_finite = isinstance(number, float | Decimal) and math.isfinite(number)
    return int(number) if is_finite and number == int(number) else _plain(number)  # type: ignore[call-overload]


def read_number(
    name: str, value: object, low: float | None = 0, high: float = _LARGEST, above: bool = False
) -> float:
    """From any scalar or text. With `above`, `low` itself is refused."""
    number, low = _plain(_parse(name, value, whole=False)), -_LARGEST if low is None else low
    if isinstance(number, int | float) and not isinstance(number, bool):
        if low <= number <= high and not (above and number == low):
            return float(number)
        if number > high:
            raise InputError(f"{name} must be from {low:g} to {high:g}, not {shown(number)}")
    limits = f"of {low:g} or more" if high == _LARGEST else f"from {low:g} to {high:g}"
    limits = f"above {low:g}" if above else limits
    limits = "" if low == -_LARGEST else f" {limits}"
    raise InputError(f"{name} must be a number{limits}, not {shown(number)}")


def _plain(number: object) -> object:
    return float(number) if isinstance(number, Decimal) else number


def _parse(name: str, value: object, whole: bool) -> object:
    """A number in place of its text. A spelling that means two things is refused with advice."""
    if not isinstance(value, str | Decimal):
        return as_scalar(value)
    text = str(value).strip()
    if len(text) > _LONGEST:
        return value
    if whole and _IN_THOUSANDS.fullmatch(text):
        advice = re.sub(r"\D", "", text)
    elif _PLAIN.fullmatch(text):
        return Decimal(text)
    elif _DECIMAL_COMMA.fullmatch(text) and not whole:
        advice = text.replace(",", ".")
        advice += f" or {text.replace(',', '')}" if _IN_THOUSANDS.fullmatch(text) else ""
    elif whole and (short := _WITH_SUFFIX.fullmatch(text)):
        advice = str(int(Decimal(short[1]) * _SUFFIXES[short[2].lower()]))
    else:
        return value
    raise InputError(f"{name} cannot be read from {text!r}; write it as {advice}")
