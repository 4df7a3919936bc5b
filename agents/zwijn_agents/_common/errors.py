"""The errors that are not a mistake in the input, and a mark for those of the user's own code."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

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
