"""A command's result in files as well as on the screen, so that no failure loses the rest."""

import os
import warnings
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from zwijn_agents._cli.options import print_result
from zwijn_env import InputError


class Output(NamedTuple):
    flag: str
    value: str | None
    check: Callable[[str, str], Path]
    save: Callable[[Any, Path], None]


def print_and_save(compute: Callable[[], Any], outputs: Sequence[Output], as_json: bool) -> None:
    """Every file is checked before the work."""
    wanted = [(o, o.check(o.flag, o.value)) for o in outputs if o.value is not None]
    for _, path in wanted:
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: give a file in a folder that exists")
    for (first, path), (second, other) in combinations(wanted, 2):
        if os.path.realpath(path) == os.path.realpath(other):
            raise InputError(f"{first.flag} and {second.flag} name the same file")
    failures: list[BaseException] = []

    def compute_and_save() -> Any:
        result = compute()
        for output, path in wanted:
            try:
                output.save(result, path)
            except BaseException as error:  # it waits for the other files, and for the result
                failures.append(error)
        return result

    print_result(compute_and_save, as_json)
    for failure in failures[:-1]:
        warnings.warn(f"a file was not written: {failure}", stacklevel=1)
    if failures:
        raise failures[-1]
