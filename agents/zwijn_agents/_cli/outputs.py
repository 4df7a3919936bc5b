"""A command's result in files as well as on the screen, so that no failure loses the rest."""

import argparse
import warnings
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

from zwijn_agents._cli.options import print_result
from zwijn_agents._storage.files import Output
from zwijn_env import InputError


def print_and_save(
    compute: Callable[[], Any],
    arguments: argparse.Namespace,
    **files: Callable[[str, bool], Output],
) -> None:
    """Print what `compute` returns, or what it had finished when it was stopped.

    Each of the `files` is a flag with what checks its path, which is done before the work. The
    result writes `heat_map` with its `save_heat_map`, and so on.
    """
    outputs = {
        flag: check(path, arguments.overwrite)
        for flag, check in files.items()
        if (path := getattr(arguments, flag)) is not None
    }
    _check_places(outputs)
    failures: list[BaseException] = []

    def compute_and_save() -> Any:
        try:
            result = compute()
        except BaseException as stop:
            if (result := getattr(stop, "partial_result", None)) is None:
                raise
            failures.append(stop)
        for flag, output in outputs.items():
            try:
                getattr(result, f"save_{flag}")(output.path, overwrite=arguments.overwrite)
            except BaseException as error:  # it waits for the other files, and for the result
                failures.append(error)
        return result

    print_result(compute_and_save, arguments.json)
    for failure in failures[1:]:
        warnings.warn(f"a file was not written: {failure}", stacklevel=1)
    if failures:
        raise failures[0]


def _check_places(outputs: Mapping[str, Output]) -> None:
    for output in outputs.values():
        if not output.path.parent.is_dir():
            raise InputError(f"cannot write {output.path}: give a file in a folder that exists")
    for first, second in combinations(outputs, 2):
        if outputs[first].path.resolve() == outputs[second].path.resolve():
            raise InputError(f"--{first} and --{second} name the same file".replace("_", "-"))
