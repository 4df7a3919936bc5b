"""The `zwijn` command: it picks a subcommand, and turns mistakes into one plain message."""

import argparse
import contextlib
import errno
import importlib.metadata
import io
import logging
import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TextIO

from zwijn_agents._common.errors import (
    IMPORT_FLAGS,
    AgentError,
    TrainingError,
    import_module,
    is_from_users_code,
)
from zwijn_agents._common.numbers import read_integer, read_number
from zwijn_agents._common.progress import showing_messages
from zwijn_agents._common.signals import raising_on_signals
from zwijn_agents._start import INTERRUPTED
from zwijn_env import InputError
from zwijn_env._internal import suggest

_log = logging.getLogger(__name__)

# Each is a module beside this one, with `add_arguments` and `run`.
COMMANDS = (
    *("train", "evaluate", "compare", "tournament", "bot", "exploit"),
    *("play", "hint", "replay", "review", "serve"),
)
_FAILED, _MISTAKE = 1, 2
# With these, nothing was wrong in the command: the machine could not do it.
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EIO, errno.ENOMEM)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # as in --scores -30,5
        self.register("type", int, _flag_reader(read_integer))
        self.register("type", float, _flag_reader(read_number))

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"^argument (--\S+): it ", r"\1 ", message)  # from `_flag_reader`
        raise InputError(f"{message} (see {self.prog} --help)")


def _flag_reader(read: Callable[[str, str, None], float]) -> Callable[[str], float]:
    """For any number. What uses it checks its range."""

    def convert(text: str) -> float:
        try:
            return read("it", text, None)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def command_parser(name: str) -> argparse.ArgumentParser:
    """With a command's own arguments, and those of every command. Only its module is imported."""
    command = importlib.import_module(f"zwijn_agents._cli.{name}")
    parser = _Parser(prog=f"zwijn {name}", description=command.__doc__)
    parser.set_defaults(run=command.run)
    command.add_arguments(parser)
    group = parser.add_argument_group("in every command")
    group.add_argument(
        "--import",
        dest="imports",
        action="append",
        metavar="MODULE",
        help="import this module first, so that a checkpoint finds its network's class in it",
    )
    group.add_argument("--quiet", action="store_true", help="show no progress")
    group.add_argument("--traceback", action="store_true", help="show where an error was raised")
    return parser


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    if not arguments or arguments[0] not in COMMANDS:
        parser: argparse.ArgumentParser
        parser = _Parser(prog="zwijn", description="Zwijntjeskermis for reinforcement learning.")
        version = importlib.metadata.version("zwijntjeskermis")
        parser.add_argument("--version", action="version", version=version)
        subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
        for name in COMMANDS:
            subparsers.add_parser(name, help=command_parser(name).description)
        return parser.parse_args(arguments or ["--help"])  # this prints, and exits

    parser = command_parser(arguments[0])
    parsed, unknown = parser.parse_known_intermixed_args(arguments[1:])
    if unknown:
        hint = suggest(unknown[0].partition("=")[0], list(parser._option_string_actions))
        parser.error(f"unknown argument {unknown[0]!r}" + (f"; {hint}" if "?" in hint else ""))
    return parsed


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _log.warning(f"zwijn: warning: {message}")


def _run(arguments: Sequence[str]) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        parsed = _parse(arguments)
        with contextlib.redirect_stdout(sys.stderr):
            for module in parsed.imports or ():
                import_module(module, "cannot --import it")
        IMPORT_FLAGS.extend(parsed.imports or ())
        try:
            parsed.run(parsed)
        except SystemExit as stop:
            if not stop.code:
                raise RuntimeError(
                    "sys.exit() was called before the command had finished"
                ) from stop
            raise
        finally:
            IMPORT_FLAGS.clear()
    sys.stdout.flush()


def _report(error: Exception, with_traceback: bool) -> int:
    """Tell an error that is no bug of ours, and return the exit status."""
    if with_traceback:
        traceback.print_exception(error)
    text = str(error)
    if isinstance(error, OSError) and error.strerror and error.filename:
        text = f"{error.filename}: {error.strerror}"
    elif isinstance(error, MemoryError):
        text = f"there is not enough memory. {text}"
    elif isinstance(error, AgentError) and error.__cause__ and not with_traceback:
        _log.warning("zwijn: --traceback shows where the agent raised this:")
    _log.warning(f"zwijn: error: {text}")
    no_room = getattr(error, "errno", None) in _NO_ROOM
    return _FAILED if no_room or isinstance(error, TrainingError | MemoryError) else _MISTAKE


def _was_interrupted(error: BaseException | None) -> bool:
    """An extension module that is importing turns Ctrl-C into an error of its own."""
    return isinstance(error, KeyboardInterrupt) or bool(
        error and _was_interrupted(error.__context__)
    )


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if os.getcwd() not in sys.path:  # so that a user's module is found in this folder
        sys.path.append(os.getcwd())
    level = logging.WARNING if "--quiet" in arguments else logging.INFO
    with forgiving_streams(), showing_messages(level):
        try:
            with raising_on_signals():
                _run(arguments)
        except SystemExit as stop:  # after --help, or a signal
            if not isinstance(stop.code, int | None):
                raise
            return stop.code or 0
        except (InputError, OSError, MemoryError, AgentError, TrainingError) as error:
            if is_from_users_code(error):
                raise
            return _report(error, "--traceback" in arguments)
        except BaseException as error:
            if not _was_interrupted(error):
                raise
            _log.warning("\nzwijn: interrupted")
            return INTERRUPTED
    return 0


# A closed pipe, the same on Windows, and a closed terminal.
_READER_IS_GONE = (errno.EPIPE, errno.EINVAL, errno.EIO)


class _Forgiving:
    """Once nobody reads the stream, the rest is dropped, and the command finishes its files."""

    def __init__(self, stream: TextIO, forgives_all: bool) -> None:
        self._stream, self._forgives_all, self._is_gone = stream, forgives_all, False
        if isinstance(stream, io.TextIOWrapper):  # a name may hold what a terminal cannot show
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._try("write", text)
        return len(text)

    def flush(self) -> None:
        self._try("flush")

    def _try(self, method: str, *arguments: str) -> None:
        try:
            if not self._is_gone:
                getattr(self._stream, method)(*arguments)
        except OSError as error:
            self._is_gone = True
            # Or Python would fail on what is still buffered when it exits.
            with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if not (self._forgives_all or error.errno in _READER_IS_GONE):
                raise OSError(error.errno, error.strerror, "standard output") from None


@contextlib.contextmanager
def forgiving_streams() -> Iterator[None]:
    """A result that is lost on a full disk is still an error. A lost message is none."""
    out: Any = _Forgiving(sys.stdout or io.StringIO(), forgives_all=False)
    err: Any = _Forgiving(sys.stderr or io.StringIO(), forgives_all=True)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield
