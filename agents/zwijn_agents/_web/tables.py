"""The open matches, as their pages may know them, and what a page may ask for in a new one."""

import itertools
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

from werkzeug.exceptions import Conflict, NotFound, ServiceUnavailable

from zwijn_agents._play.match import PERSON, Match, format_deal, format_turn, new_cards
from zwijn_agents._players.game import GAME_OPTIONS, read_option
from zwijn_agents._web.page import round_result, table_frame
from zwijn_env import CARDS, Card, GameConfig, InputError
from zwijn_env._internal import (
    MAX_SEED,
    MOST_GRUNTS,
    check_integer,
    check_keys,
    find_moves,
    illegal_action_message,
    make_config,
    shown,
)
from zwijn_env.actions import NUM_ACTIONS, Kind, Move
from zwijn_env.notation import name_move, rules

MAX_TABLES = 64
IDLE_SECONDS = 3600  # after which an unfinished match may make room for a new one

_LOG_LINES = 200
_SECONDS_OF_WATCHING = 0.25  # of play among agents, for each request
# In a player's words. An option that has none here is shown with its help.
_LABELS = {
    "rounds": "Rounds in a match",
    "grunt": "Grunting: done for you (auto), or up to you (manual)",
    "max_turns": "Turns after which a round ends",
    "hand_size": "Cards dealt to each player",
    "lucky_alone": "A lucky pig laid alone must match the top, or becomes any top",
    "farmer_passes": "A farmer may answer a farmer",
    "boar_pig": "A boar goes with any pig, or only with one that matches the top",
    "three_dung_score": "Points for all three dung heaps in one hand",
}


class OpenTable:
    """`state` is all that the page gets. It is made from the person's view, so it hides the rest.

    Each request names the `version` of the state that it answers, so that a move happens only once.
    """

    def __init__(self, match: Match, has_person: bool) -> None:
        self._match, self._has_person = match, has_person
        self._lock = threading.Lock()
        self._log: deque[str] = deque([format_deal(match.view, match.names)], _LOG_LINES)
        self._result: dict[str, Any] | None = None
        self._new_cards: list[Card] = []
        self._version = 0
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
                self._log.append(format_deal(self._match.view, self._match.names))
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
        elif new := new_cards(before, after):
            self._log.append(f"You got: {' '.join(map(str, new))}.")
            self._new_cards += new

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
            {"action": move.action, "cards": move.cards, "words": name_move(move, view, names)}
            for move in (view.legal_moves if phase == "person" else ())
        ]
        hands = {PERSON: view.hand} if self._has_person else {}
        return {
            "version": self._version,
            "phase": phase,
            "has_person": self._has_person,
            "table": table_frame(view, hands, names, config),
            "result": self._result,
            "moves": moves,
            "new_cards": list(self._new_cards),
            "log": list(self._log),
            "manual_grunt": config.grunt == "manual",
            "rules": rules(config),
        }


class Tables:
    """A page picks among `agents` by number, so it can never name a file or a module.

    With a `seed`, the first match has that seed, the second the next, and so on.
    """

    def __init__(
        self, agents: Sequence[str], config: GameConfig, seed: int | None, sample: bool
    ) -> None:
        self._agents, self._config, self._sample = agents, config, sample
        self._seeds = None if seed is None else itertools.count(seed)
        self._open: dict[str, OpenTable] = {}
        self._lock = threading.Lock()

    def offer(self) -> dict[str, Any]:
        """What the form for a new match holds."""
        config = self._config
        options = [
            {
                "name": name,
                "label": _LABELS.get(name, option.metadata["help"]),
                "value": getattr(config, name),
                "choices": get_args(option.type) or None,
            }
            for name, option in GAME_OPTIONS.items()
            if name != "deck"
        ]
        return {
            "agents": list(self._agents),
            "players": config.num_players,
            "options": options,
            "deck": list(zip(CARDS, config.card_counts, strict=True)),
            "rules": rules(config),
        }

    def read_game(self, seats: object, options: object) -> tuple[list[str | None], GameConfig]:
        """`seats` has an agent's number for each seat, and first None if a person plays."""
        if not isinstance(seats, list) or not isinstance(options, Mapping):
            raise InputError(f"a match needs seats and options, not {shown([seats, options])}")
        check_keys("option", options, GAME_OPTIONS)
        given = {name: read_option(name, value) for name, value in options.items()}
        config = make_config(self._config, given | {"num_players": len(seats)})
        last = len(self._agents) - 1
        agents = [
            None
            if (seat, number) == (0, None)
            else self._agents[check_integer("an agent", number, 0, last)]
            for seat, number in enumerate(seats)
        ]
        return agents, config

    def open(self, seats: object, options: object) -> str:
        agents, config = self.read_game(seats, options)
        # A short seed could be found by trying which one deals the hand that is shown.
        seed = secrets.randbits(64) if self._seeds is None else next(self._seeds)
        match = Match(agents, config, seed % (MAX_SEED + 1), self._sample)
        key, table = secrets.token_urlsafe(12), OpenTable(match, agents[0] is None)
        with self._lock:
            self._make_room()
            self._open[key] = table
        return key

    def find(self, key: str) -> OpenTable:
        if (table := self._open.get(key)) is None:
            raise NotFound("this match is no longer open: it was left, or the server was restarted")
        table.last_used = time.monotonic()
        return table

    def close(self, key: str) -> None:
        with self._lock:
            self._open.pop(key, None)

    def _make_room(self) -> None:
        if len(self._open) < MAX_TABLES:
            return
        long_ago = time.monotonic() - IDLE_SECONDS
        spare = [key for key, t in self._open.items() if t.is_over or t.last_used < long_ago]
        if not spare:
            raise ServiceUnavailable(f"{MAX_TABLES} matches are open, the limit; leave one first")
        del self._open[min(spare, key=lambda key: self._open[key].last_used)]
