"""One open match, as its page may know it."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any

from werkzeug.exceptions import Conflict

from zwijn_agents._play.match import PERSON, Match
from zwijn_agents._play.story import format_turn, list_cards
from zwijn_agents._viewer.frames import round_result, table_frame
from zwijn_env import Card, InputError, notation
from zwijn_env._internal import (
    MOST_GRUNTS,
    check_integer,
    find_moves,
    illegal_action_message,
)
from zwijn_env.actions import NUM_ACTIONS, Kind, Move

_LOG_LINES = 200
_SECONDS_OF_WATCHING = 0.25  # of play among agents, for each request


class OpenTable:
    """`state` is all that the page gets. It is made from the person's view, so it hides the rest.

    Each request names the `version` of the state that it answers, so that a move happens only once.
    """

    def __init__(self, match: Match, has_person: bool) -> None:
        self._match, self._has_person = match, has_person
        self._lock = threading.Lock()
        self._log: deque[str] = deque(maxlen=_LOG_LINES)
        self._result: dict[str, Any] | None = None
        self._new_cards: list[Card] = []
        self._version = 0
        self._log_deal()
        self.state = self._describe()
        self.last_used = time.monotonic()

    @property
    def is_over(self) -> bool:
        return bool(self.state["phase"] == "over")

    def move(self, version: object, action: object, grunts: object) -> None:
        """The person's turn. With manual grunts it comes with theirs: to ask would remind them."""

        def play() -> None:
            view, chosen = self._match.view, check_integer("the action", action, 0, NUM_ACTIONS - 1)
            grunt = Move(Kind.GRUNT, grunts=check_integer("the grunts", grunts, 0, MOST_GRUNTS))
            if chosen not in (move.action for move in view.legal_moves):
                raise InputError(illegal_action_message(chosen, view, self._match.config))
            self._new_cards = []
            self._play(chosen)
            if self._match.view.grunt_due:
                self._play(grunt.action)

        self._change(version, ("person",), play)

    def advance(self, version: object) -> None:
        """Go on after a round's end, or let an agent take its turn."""

        def go_on() -> None:
            if not self._has_person:
                deadline = time.monotonic() + _SECONDS_OF_WATCHING
                while self._match.view.to_move is not None and time.monotonic() < deadline:
                    self._match.play(self._match.ask_agent())
            elif self._result:
                self._result = None
                self._log_deal()
            else:
                self._play(self._match.ask_agent())
                if self._match.view.grunt_due:
                    self._play(self._match.ask_agent())

        self._change(version, ("agent", "round_over"), go_on)

    def explain(self, version: object, cards: object) -> str:
        """Why these cards make no move. Empty if they do."""
        words = " ".join(map(str, cards if isinstance(cards, list) else [cards]))
        with self._lock:
            self._expect(version, ("person",))
            try:
                find_moves(words, self._match.view, self._match.config)
            except InputError as error:
                return str(error)
            return ""

    def hint(self, version: object) -> dict[str, Any]:
        with self._lock:
            self._expect(version, ("person",))
            return self._match.hint().to_dict()

    def record(self) -> dict[str, Any]:
        """Its seed gives away every card, so it waits for the match's end."""
        self._expect(self._version, ("over",))
        return self._match.record().to_dict()

    def _expect(self, version: object, phases: Sequence[str]) -> None:
        if version != self._version:
            raise Conflict("the match has moved on")
        if self.state["phase"] not in phases:
            raise Conflict("the match is not at that point")

    def _change(self, version: object, phases: Sequence[str], change: Callable[[], None]) -> None:
        with self._lock:
            self._expect(version, phases)
            change()
            self._version += 1
            self.state = self._describe()

    def _play(self, action: int) -> None:
        before = self._match.view
        self._match.play(action)
        after, names = self._match.view, self._match.names
        if words := format_turn(before, after, names):
            self._log.append(words)
        if result := round_result(before, after, names):
            points = ", ".join(f"{n} {p}" for n, p in zip(names, result["points"], strict=True))
            self._log.append(f"Round {result['round']} is over. Penalty points: {points}.")
            self._result, self._new_cards = result, []
        elif new := list((Counter(after.hand) - Counter(before.hand)).elements()):
            self._log.append(f"You got: {list_cards(new)}.")
            self._new_cards += new

    def _log_deal(self) -> None:
        view = self._match.view
        starter = self._match.names[view.to_move or 0]
        self._log.append(f"Round {view.round + 1} begins with {starter}. The top is {view.top}.")

    def _phase(self) -> str:
        if (to_move := self._match.view.to_move) is None:
            return "over"
        if self._result:
            return "round_over"
        return "person" if self._has_person and to_move == PERSON else "agent"

    def _describe(self) -> dict[str, Any]:
        view, names, config = self._match.view, self._match.names, self._match.config
        phase = self._phase()
        moves = [
            {
                "action": move.action,
                "cards": move.cards,
                "words": notation.name_move(move, view, names),
            }
            for move in (view.legal_moves if phase == "person" else ())
        ]
        return {
            "version": self._version,
            "phase": phase,
            "has_person": self._has_person,
            "table": table_frame(
                view, {PERSON: view.hand} if self._has_person else {}, names, config
            ),
            "result": self._result,
            "moves": moves,
            "new_cards": list(self._new_cards),
            "log": list(self._log),
            "manual_grunt": config.grunt == "manual",
            "rules": notation.rules(config),
        }
