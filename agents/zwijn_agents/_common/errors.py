"""Errors other than a mistake in the input: a run's, an agent's, an import's, the user's own."""

import contextlib
import importlib.util
import json
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from zwijn_env import InputError
from zwijn_env._internal import shown

_USERS_CODE = "This was raised by"


class TrainingError(RuntimeError):
    """A run could not go on. Its last checkpoint is unspoilt."""


class AgentError(RuntimeError):
    """An agent raised, or chose an illegal move. `position` is the game in which it did."""

    def __init__(self, message: str, position: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.position = position
        self._without_cards = message  # what may be told to a person who plays against the agent

    def __str__(self) -> str:
        where = f". The position: {json.dumps(self.position)}" if self.position else ""
        return super().__str__() + where


def one_line(error: BaseException) -> str:
    """A library's message, to quote in one of ours."""
    return " ".join(str(error).split())


@contextlib.contextmanager
def users_code(name: str) -> Iterator[None]:
    """Mark what the block raises, so that the command shows its traceback whatever its class."""
    try:
        yield
    except Exception as error:
        error.add_note(f"{_USERS_CODE} {name}.")
        raise


def is_from_users_code(error: BaseException | None) -> bool:
    if error is None:
        return False
    notes = getattr(error, "__notes__", ())
    return any(note.startswith(_USERS_CODE) for note in notes) or is_from_users_code(
        error.__cause__
    )


IMPORT_FLAGS: list[str] = []  # what `--import` has named, for worker processes


def import_module(name: str, failure: str) -> ModuleType:
    """A missing module is a mistake, told after `failure`. Its own errors are left alone."""
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(
            f"{failure}: {shown(name)} is not a module's name; write nets/mine.py as nets.mine"
        )
    try:
        with users_code(f"the module {name}"):
            return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # it is the module that lacks another
            raise
        raise InputError(
            f"{failure}: there is no module {name!r} in the current folder, or on PYTHONPATH"
        ) from None


def require(purpose: str, *modules: str) -> None:
    """Refuse, before any work, what the install without torch cannot do."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{purpose} needs {module}, which is not installed. Add the libraries for training "
                "with: pip install torch tensorboard sb3-contrib"
            )
