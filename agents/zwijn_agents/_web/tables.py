"""The open matches, as their pages may know them."""

import itertools
import secrets
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any

from werkzeug.exceptions import Conflict, NotFound, ServiceUnavailable

from zwijn_agents._play.match import (
    PERSON,
    Match,
    ends_round,
    format_deal,
    format_turn,
    name_winners,
    new_cards,
)
from zwijn_agents._storage.records import Record
from zwijn_agents._web.form import Form
from zwijn_agents._web.page import move_frame, round_result, table_frame
from zwijn_env import Card, GameConfig, InputError, View
from zwijn_env._internal import (
    MAX_SEED,
    MOST_GRUNTS,
    check_integer,
    find_moves,
    format_demand,
    illegal_action_message,
    read_cards,
)
from zwijn_env.actions import NUM_ACTIONS, Kind, Move, decode
from zwijn_env.notation import name_move, rules

MAX_TABLES = 64
IDLE_SECONDS = 3600  # after which an unfinished match may make room for a new one

_LOG_LINES = 200
_SPECIALS: dict[Card, str] = {"farmer": "farmer", "boar": "boar", "dung": "dung heap"}
_SECONDS_OF_WATCHING = 0.25  # of play among agents, for each request


class OpenTable:
    """`state` is all that the page gets. It is made from the person's view, so it hides the rest.

    Each request names the `version` of the state that it answers, so that a move happens only once.
    """

    def __init__(self, match: Match, names: Sequence[str], made: Sequence[int] = ()) -> None:
        """`names` go by seat number. The match goes on after the moves that were `made`."""
        self._match = match
        self._seat_names, self._names = names, match.from_seat(names)
        self._lock = threading.Lock()
        self._log: deque[str] = deque([format_deal(match.view, self._names)], _LOG_LINES)
        self._result: dict[str, Any] | None = None
        self._rounds: list[list[int]] = []
        self._new_cards: list[Card] = []
        self._version = 0
        for action in made:
            self._new_cards = []
            self._play(action)
            if self._result:
                self._next_round()
        if made:  # others made those, so the log would name the wrong players
            self._log = deque([f"You take over at move {len(made) + 1}."], _LOG_LINES)
        self._inherited = len(made)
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
            if not self._match.has_person:
                deadline = time.monotonic() + _SECONDS_OF_WATCHING
                while self._match.view.to_move is not None and time.monotonic() < deadline:
                    self._match.play(self._match.ask_agent())
            elif self._result:
                self._next_round()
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
            return _why_no_move(
                read_cards(words), self._match.view, self._match.config, self._names
            )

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

    def _next_round(self) -> None:
        self._result = None
        self._log.append(format_deal(self._match.view, self._names))

    def _play(self, action: int) -> None:
        before, position = self._match.view, self._match.position()
        self._match.play(action)
        after, names = self._match.view, self._names
        if words := format_turn(before, after, names):
            self._log.append(words)
        if ends_round(before, after):
            result = round_result(position, action, words, self._seat_names)
            result |= {key: self._match.from_seat(result[key]) for key in ("hands", "points")}
            self._rounds.append(result["points"])
            points = ", ".join(f"{n} {p}" for n, p in zip(names, result["points"], strict=True))
            self._log.append(
                f"Round {result['round']} is over. {result['reason']}. Points: {points}."
            )
            if after.to_move is None:
                winners = " and ".join(name_winners(after, names))
                self._log.append(f"The match is over: {winners} won.")
            self._result, self._new_cards = result, []
        elif new := new_cards(before, after):
            self._log.append(f"You got: {' '.join(map(str, new))}.")
            self._new_cards += new

    def _phase(self) -> str:
        if (to_move := self._match.view.to_move) is None:
            return "over"
        if self._result:
            return "round_over"
        return "person" if self._match.has_person and to_move == PERSON else "agent"

    def _describe(self) -> dict[str, Any]:
        view, names, config = self._match.view, self._names, self._match.config
        phase = self._phase()
        moves = view.legal_moves if phase == "person" else ()
        hands = {PERSON: view.hand} if self._match.has_person else {}
        return {
            "version": self._version,
            "phase": phase,
            "has_person": self._match.has_person,
            "inherited": self._inherited,
            "table": table_frame(view, hands, names, config),
            "result": self._result,
            "rounds": list(self._rounds),
            "moves": [move_frame(move, view, names) for move in moves],
            "new_cards": list(self._new_cards),
            "log": list(self._log),
            "manual_grunt": config.grunt == "manual",
            "rules": rules(config),
        }


def _why_no_move(cards: list[Card], view: View, config: GameConfig, names: Sequence[str]) -> str:
    """With the legal move that is most like the choice."""
    chosen, pigs = Counter(cards), [card for card in cards if card not in _SPECIALS]
    if any(Counter(move.cards) == chosen for move in view.legal_moves):
        return ""
    if demand := format_demand(view, config):
        fault = demand.removesuffix(".")
    elif cards == ["dung"]:
        sizes = " or ".join(map(str, sorted(set(view.opponent_hand_sizes))))
        fault = f"a dung heap goes with a pig that counts an opponent's cards, here {sizes}"
    elif len(pigs) > 1 and (special := next((c for c in cards if c in ("boar", "dung")), None)):
        fault = f"a {_SPECIALS[special]} goes with just one pig, and a lucky pig counts as that one"
    else:
        try:
            find_moves(" ".join(map(str, cards)), view, config)
            fault = "these cards make no move"
        except InputError as error:
            fault = str(error)
    laying = [move for move in view.legal_moves if move.cards] or view.legal_moves
    likeness = {card: 2 + (card in _SPECIALS) for card in cards}
    nearest = max(laying, key=lambda m: sum(likeness.get(card, -1) for card in set(m.cards)))
    return f"{fault}. This would do: {name_move(nearest, view, names)}"


class Tables:
    """With a `seed`, the first new match has that seed, the second the next, and so on."""

    def __init__(
        self, agents: Sequence[str], config: GameConfig, seed: int | None, sample: bool
    ) -> None:
        self.form, self._sample = Form(agents, config), sample
        self._seeds = None if seed is None else itertools.count(seed)
        self._open: dict[str, OpenTable] = {}
        self._lock = threading.Lock()

    def open(self, seats: object, options: object) -> str:
        agents, config = self.form.read(seats, options)
        # A short seed could be found by trying which one deals the hand that is shown.
        seed = secrets.randbits(64) if self._seeds is None else next(self._seeds)
        return self._add(Match(agents, config, seed % (MAX_SEED + 1), self._sample), ())

    def play_on(self, record: Record, made: object, seat: object, opponent: object) -> str:
        """The person takes that seat, after that many of the record's moves.

        Without an `opponent`, the others are the record's own, as far as the server has them.
        """
        count = check_integer("the moves made", made, 0, len(record.actions) - record.over)
        agents: list[str | None] = [
            self.form.stand_in(name) if opponent is None else self.form.agent(opponent)
            for name in record.players
        ]
        agents[check_integer("the seat", seat, 0, len(agents) - 1)] = None
        if any(decode(action).kind == Kind.GRUNT for action in record.actions[count:][:1]):
            count -= 1  # here a grunt comes with its turn
        return self._add(
            Match(agents, record.config, record.seed, self._sample), record.actions[:count]
        )

    def _add(self, match: Match, made: Sequence[int]) -> str:
        key = secrets.token_urlsafe(12)
        table = OpenTable(match, self.form.names(match.players), made)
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
