"""Asking a person for a move. It gets that seat's view, and nothing else."""

import difflib
import sys
from collections.abc import Callable, Sequence
from itertools import product
from string import ascii_lowercase

from zwijn_agents._play.help import HOW_TO_GRUNT, help_text
from zwijn_agents._play.hint import Hint
from zwijn_agents._play.screen import Screen
from zwijn_agents._storage.files import MEBIBYTE
from zwijn_env import GameConfig, InputError, View
from zwijn_env._internal import check_length, find_moves, narrow_moves, take_grunts
from zwijn_env.actions import Kind, Move
from zwijn_env.notation import name_move, rules

# Letters, because a number is a pig. People type the ones left out for draw, help and quit.
_LETTERS = [letter for letter in ascii_lowercase if letter not in "dhq"]
_LABELS = [*_LETTERS, *map("".join, product(_LETTERS, repeat=2))]
_LISTED_UNASKED = 12
_HINTS_SHOWN = 3
_COMMANDS = ("hint", "rules", "list", "table", "help", "quit")
_MOST_LINES = 1000  # for one move, where they come from a file or a pipe


class Leaving(Exception):
    """The person quit, or the input has ended."""


class _EndlessInputError(InputError):
    """Asking again would not help."""


class Person:
    """`names` start with the person's own, and `advise` ranks the moves of the table as it lies."""

    def __init__(
        self, config: GameConfig, names: Sequence[str], screen: Screen, advise: Callable[[], Hint]
    ) -> None:
        self._config, self._names, self._screen, self._advise = config, names, screen, advise
        self._has_listed, self._lines = False, 0
        self._grunts: int | None = None

    def choose(self, view: View) -> Move:
        if view.grunt_due:  # a question would be a reminder
            return Move(Kind.GRUNT, grunts=self._grunts or 0)
        self._show_table(view)
        self._lines = 0
        while True:
            self._grunts = None
            try:
                if move := self._take_line(view):
                    return move
            except _EndlessInputError:
                raise
            except InputError as error:
                print(f"No: {error}.".replace("?.", "?"))

    def _take_line(self, view: View) -> Move | None:
        """A move, or None after a line that takes no turn."""
        line = self._ask("Your move: ")
        if not line and self._grunts is not None:
            raise InputError("a grunt goes with your move, as `7 grunt`")
        if self._obey(line or "list", view):
            return None
        if (options := _picked(line, view.legal_moves)) and not self._has_listed:
            raise InputError("a letter picks from the list; type `list` to see it")
        options = options or self._find(line, view)
        while len(options) > 1:
            print(_question(options))
            self._list(options, view)
            line = self._ask("Your choice, or Enter to go back: ")
            if not line or line == "back":
                return None
            if not self._obey(line, view, options):
                options = self._narrow(line, options, view)
        return options[0]

    def _find(self, line: str, view: View) -> list[Move]:
        try:
            return find_moves(line, view, self._config, self._names)
        except InputError:
            if nearest := difflib.get_close_matches(line, _COMMANDS, n=1, cutoff=0.7):
                raise InputError(f"{line!r} is no move; did you mean {nearest[0]!r}?") from None
            raise

    def _ask(self, prompt: str) -> str:
        """A line in lower case. Its grunts are counted, and taken out."""
        try:
            line = input(prompt) if sys.stdin.isatty() else self._read_piped(prompt)
        except EOFError:
            print()
            raise Leaving from None
        check_length(line)
        line, grunts = take_grunts(line)
        if grunts is not None:
            self._grunts = grunts
        return line

    def _read_piped(self, prompt: str) -> str:
        """As `input`, which would hold a line of any length."""
        print(prompt, end="", flush=True)
        if not (line := sys.stdin.readline(MEBIBYTE + 1)):
            raise EOFError
        print()  # no terminal has echoed the line's end
        self._lines += 1
        if len(line) > MEBIBYTE:
            raise _EndlessInputError("standard input has a line of over 1 MiB, which is no move")
        if self._lines > _MOST_LINES:
            raise _EndlessInputError(f"standard input has {_MOST_LINES:,} lines without a move")
        return line.rstrip("\r\n")

    def _obey(self, line: str, view: View, options: Sequence[Move] = ()) -> bool:
        """Carry out a command, if the line is one. `options` are those of an open question."""
        line = line.rstrip("?") or line
        if line in ("quit", "q", "exit", "stop"):
            raise Leaving
        if line in ("list", "moves"):
            if not options:
                self._list(view.legal_moves, view)
                self._has_listed = True
        elif line == "table":
            print(self._screen.table(view, self._names, self._config))
        elif line in ("help", "h", "?"):
            print(help_text(self._config))
        elif line in ("rules", "regels"):
            print(rules(self._config))
            if self._config.grunt == "manual":
                print(HOW_TO_GRUNT)
        elif line == "hint":
            best = self._advise().moves[:_HINTS_SHOWN]
            print("The champion would play:")
            for move, _, probability in best:
                print(f"  {probability:>4.0%}  {name_move(move, view, self._names)}")
            if self._config.grunt == "manual":
                print("Any grunt is up to you.")
        else:
            return False
        return True

    def _narrow(self, line: str, options: list[Move], view: View) -> list[Move]:
        """The options that an answer fits: a letter, a card, an opponent or a whole move."""
        try:
            fitting = _picked(line, options) or narrow_moves(line, options, self._names)
            if not fitting:
                fitting = [move for move in self._find(line, view) if move in options]
        except InputError:
            fitting = []
        if not fitting:
            print("No: that is none of these.")
        return fitting or options

    def _show_table(self, view: View) -> None:
        print(f"\n{self._screen.table(view, self._names, self._config)}")
        self._has_listed = len(view.legal_moves) <= _LISTED_UNASKED
        if self._has_listed:
            self._list(view.legal_moves, view)
        else:
            print(f"  `list` shows your {len(view.legal_moves)} moves")

    def _list(self, moves: Sequence[Move], view: View) -> None:
        for label, move in zip(_LABELS, moves, strict=False):
            print(f"  {label:>2}) {name_move(move, view, self._names)}")


def _picked(line: str, moves: Sequence[Move]) -> list[Move]:
    return [move for label, move in zip(_LABELS, moves, strict=False) if label == line.strip(")")]


def _question(options: Sequence[Move]) -> str:
    if len({move.target for move in options}) > 1:
        return "Who gets the dung heap?"
    if all(move.lucky for move in options):
        return "Which value does the lucky pig take?"
    return "Which card goes on top?"
