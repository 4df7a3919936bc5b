"""The `zwijn` command: it picks a subcommand, and turns mistakes into one plain message."""

import argparse
import contextlib
import errno
import importlib.metadata
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from zwijn_agents import AgentError, TrainingError
from zwijn_agents._cli import evaluate, exploit, hint, play, replay, tournament, train
from zwijn_agents._errors import is_from_users_code
from zwijn_agents._imports import import_module
from zwijn_env import InputError
from zwijn_env._internal import suggest

_COMMANDS = {
    "train": train,
    "evaluate": evaluate,
    "tournament": tournament,
    "exploit": exploit,
    "play": play,
    "hint": hint,
    "replay": replay,
}
_FAILED, _MISTAKE, _INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # as in --scores -30,5

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def add_arguments(parser: argparse.ArgumentParser, command: ModuleType) -> None:
    """A command's own arguments, and those of every command."""
    command.add_arguments(parser)
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        metavar="MODULE",
        help="import this module first, so that a checkpoint finds its network's class in it",
    )


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="zwijn", description="Zwijntjeskermis for reinforcement learning.")
    version = importlib.metadata.version("zwijntjeskermis")
    parser.add_argument("--version", action="version", version=version)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    parsers = {}
    for name, command in _COMMANDS.items():
        parsers[name] = subparsers.add_parser(
            name, help=command.__doc__, description=command.__doc__
        )
        parsers[name].set_defaults(run=command.run)
        add_arguments(parsers[name], command)
    if not arguments or arguments[0] not in parsers:
        return parser.parse_args(arguments or ["--help"])

    chosen = parsers[arguments[0]]
    parsed, unknown = chosen.parse_known_intermixed_args(arguments[1:])
    if unknown:
        hint = suggest(unknown[0].partition("=")[0], list(chosen._option_string_actions))
        chosen.error(f"unknown argument {unknown[0]!r}" + (f"; {hint}" if "?" in hint else ""))
    return parsed


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"zwijn: warning: {message}", file=sys.stderr)


def _tell(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def main(arguments: Sequence[str] | None = None) -> int:
    if os.getcwd() not in sys.path:  # so that module:factory finds a module in this folder
        sys.path.append(os.getcwd())
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may hold what the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            parsed = _parse(sys.argv[1:] if arguments is None else arguments)
            with contextlib.redirect_stdout(sys.stderr):
                for module in parsed.imports or ():
                    import_module(module, "cannot --import it")
            parsed.run(parsed)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nzwijn: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except SystemExit as stop:  # after --help, or SIGTERM
        return int(stop.code or 0)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError, MemoryError, AgentError, TrainingError) as error:
        if is_from_users_code(error):
            raise
        print(f"zwijn: error: {_tell(error)}", file=sys.stderr)
        no_room = getattr(error, "errno", None) in (errno.ENOSPC, errno.EFBIG)
        return _FAILED if no_room or isinstance(error, TrainingError) else _MISTAKE
    return 0
