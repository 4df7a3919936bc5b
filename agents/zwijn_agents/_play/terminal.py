"""A person's match in the terminal: showing the table, reading their moves, and the loop."""

import contextlib
import difflib
import secrets
import sys
import textwrap
from collections.abc import Callable, Sequence
from itertools import product
from string import ascii_lowercase

from zwijn_agents._common.errors import AgentError
from zwijn_agents._play.hint import Hint
from zwijn_agents._play.match import (
    PERSON,
    Match,
    ends_round,
    format_deal,
    format_scores,
    format_turn,
    new_cards,
)
from zwijn_agents._play.review import MAX_MOVES, review
from zwijn_agents._storage.files import MEBIBYTE, PathLike
from zwijn_agents._storage.records import Record, RecordFile
from zwijn_env import Card, GameConfig, InputError, View
from zwijn_env._internal import (
    check_length,
    check_seed,
    count_cards,
    find_moves,
    format_demand,
    format_grunting,
    format_house_rules,
    narrow_moves,
    take_grunts,
)
from zwijn_env.actions import Kind, Move
from zwijn_env.notation import name_move, rules

_WIDTH = 80
# Text and background, from the 256-colour palette, so that any theme keeps the contrast.
_PIG_COLOURS = (16, 218)
_SPECIAL_COLOURS = {"farmer": (231, 26), "boar": (231, 124), "lucky": (16, 114), "dung": (231, 94)}
# Letters, because a number is a pig. People type the ones left out for draw, help and quit.
_LETTERS = [letter for letter in ascii_lowercase if letter not in "dhq"]
_LABELS = [*_LETTERS, *map("".join, product(_LETTERS, repeat=2))]
_LISTED_UNASKED = 12
_HINTS_SHOWN = 3
_COMMANDS = ("hint", "rules", "list", "table", "help", "quit")
_MOST_LINES = 1000  # for one move, where they come from a file or a pipe

_HOW_TO_GRUNT = "Grunt with your move, as `7 grunt` or `3 5 grunt grunt`. Nobody reminds you."

_HELP = """\
Type a move as you would say it, in any letter case, with English or Dutch card names:
  7                        match
  3 5   3+5   8-5=3        pair; `3 under 5` also says which goes on top
  lucky   lucky 5          a lucky pig alone, or in a pair; `lucky as 3` gives its value
  farmer   boar 9   boar   the last answers a boar
  dung 4   dung to 2       by its pig, or by who gets it: a name, or seats further on
  draw
{special}\
Or type the letter of a move in the list. These take no turn:
  list    every legal move       table   the table again
  hint    the best moves         rules   how the game goes
  help    this text              quit    leave the match"""

_FOR_HOUSE_RULES = {
    "lucky_alone": "Here `lucky as 7` lays a lucky pig alone, and makes the top 7.",
    "farmer_passes": "Here `farmer` also answers a farmer.",
    "boar_pig": "Here a boar's pig must match the top, so `boar` needs no number.",
}


class Screen:
    """The table as text, in colour or plain."""

    def __init__(self, colour: bool) -> None:
        self._colour = colour

    def cards(self, cards: Sequence[Card], label: str) -> str:
        """After a label, and on further lines if they do not fit on one."""
        plain = " ".join(f"[{card}]" for card in cards)
        lines = textwrap.wrap(plain, _WIDTH - len(label))
        rows = [" ".join(self._card(word.strip("[]")) for word in line.split()) for line in lines]
        return label + f"\n{' ' * len(label)}".join(rows)

    def table(self, view: View, names: Sequence[str], config: GameConfig) -> str:
        """What the seat to move sees. `names` start with its own."""
        width = max(map(len, names))
        lines = [self._bold(f"Round {view.round + 1} of {view.rounds}, draw pile {view.draw_pile}")]
        for place, name in enumerate(names):
            held = count_cards(view.hand_sizes[place])
            if place and view.known_dung[place]:
                held += f", {view.known_dung[place]} known to be dung"
            lines.append(f"  {name:<{width}}  score {view.scores[place]:>3}  {held}")
        top = f"{self._card('lucky')} as {view.top}" if view.top_is_lucky else self._card(view.top)
        lines += [f"Top:  {top}", self.cards(view.hand, "Hand: ")]
        if demand := format_demand(view, config):
            lines.append(self._bold(demand))
        return "\n".join(lines)

    def _card(self, card: object) -> str:
        if not self._colour:
            return f"[{card}]"
        text, background = _SPECIAL_COLOURS.get(str(card), _PIG_COLOURS)
        return f"\x1b[1;38;5;{text};48;5;{background}m {card} \x1b[0m"

    def _bold(self, text: str) -> str:
        return f"\x1b[1m{text}\x1b[0m" if self._colour else text


class Leaving(Exception):
    """The person quit, or the input has ended."""


class _EndlessInputError(InputError):
    """Asking again would not help."""


class Person:
    """Asks a person for a move. It gets that seat's view, and nothing else.

    `names` start with the person's own, and `advise` ranks the moves of the table as it lies.
    """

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
            print(_help_text(self._config))
        elif line in ("rules", "regels"):
            print(rules(self._config))
            if self._config.grunt == "manual":
                print(_HOW_TO_GRUNT)
        elif line == "hint":
            advice = self._advise()
            print("The best moves, with the champion's probability and the cost in points:")
            for (move, _, liking), cost in zip(
                advice.moves[:_HINTS_SHOWN], advice.costs, strict=False
            ):
                print(f"  {liking:>4.0%} {100 * cost:>5.1f}  {name_move(move, view, self._names)}")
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


def _help_text(config: GameConfig) -> str:
    special = [line for name, line in _FOR_HOUSE_RULES.items() if name in config.house_rules]
    special += [_HOW_TO_GRUNT] * (config.grunt == "manual")
    return _HELP.format(special="".join(f"{line}\n" for line in special))


def play_match(
    opponents: Sequence[str],
    config: GameConfig,
    seed: int | None,
    screen: Screen,
    record: PathLike | None,
    sample: bool,
) -> None:
    """`opponents` has an agent for each other seat. A match that is left is recorded too."""
    seed = secrets.randbelow(10**9) if seed is None else check_seed(seed)
    file = None if record is None else RecordFile(record)
    match = Match([None, *opponents], config, seed, sample)
    try:
        _play(match, screen)
    except Leaving:
        print("You left the match.")
    except AgentError as error:
        raise AgentError(error._without_cards) from error.__cause__
    finally:
        played, saved = match.record(), ""
        if file and played.actions:
            file.append([played])
            saved = f" It is saved in {record}."
        print(f"\n--seed {seed} deals this match again.{saved}", flush=True)
    if played.over and len(played.actions) <= MAX_MOVES:
        _offer_review(played)


def _offer_review(record: Record) -> None:
    """Only a person at a terminal is asked: a program that pipes its moves expects the end."""
    if not sys.stdin.isatty():
        print("zwijn review shows what each move cost, in a match that --record has kept.")
        return
    with contextlib.suppress(EOFError):
        if input("Review the match? [y/N] ").strip().lower() in ("y", "yes", "j", "ja"):
            print(f"\n{review(record, progress=True)}")


def _play(match: Match, screen: Screen) -> None:
    config, names = match.config, match.names
    person = Person(config, names, screen, match.hint)
    print(f"You play against {', '.join(names[1:])}. `help` says what you can type.")
    if house_rules := format_house_rules(config):
        print(house_rules)
    if config.grunt == "manual":
        print(format_grunting(manual=True), _HOW_TO_GRUNT, sep="\n")
    print(f"\n{format_deal(match.view, names)}")
    while (before := match.view).to_move is not None:
        match.play(person.choose(before).action if before.to_move == PERSON else match.ask_agent())
        after = match.view
        if words := format_turn(before, after, names):
            print(f"* {words}")
        if ends_round(before, after):
            print("", *format_scores(before, after, names), sep="\n")
            if after.to_move is not None:
                print(f"\n{format_deal(after, names)}")
        elif before.to_move == PERSON and (drawn := new_cards(before, after)):
            print(screen.cards(drawn, "  New: "))
