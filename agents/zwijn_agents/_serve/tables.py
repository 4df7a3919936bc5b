"""The open matches, and what a page may ask for in a new one."""

import itertools
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from werkzeug.exceptions import NotFound, ServiceUnavailable

from zwijn_agents._play.match import Match
from zwijn_agents._players.game import GAME_OPTIONS
from zwijn_agents._serve.table import OpenTable
from zwijn_agents._training.setting_fields import FIELDS
from zwijn_env import CARDS, GameConfig, InputError, notation
from zwijn_env._internal import MAX_SEED, check_integer, check_keys, make_config, shown

MAX_TABLES = 64
IDLE_SECONDS = 3600  # after which an unfinished match may make room for a new one

_CHOICES = {
    "grunt": ("auto", "manual"),
    "lucky_alone": ("match", "any"),
    "boar_pig": ("any", "match"),
}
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
        return {
            "agents": list(self._agents),
            "players": config.num_players,
            "options": [
                {"name": n, "label": label, "value": getattr(config, n), "choices": _CHOICES.get(n)}
                for n, label in _LABELS.items()
            ],
            "deck": list(zip(CARDS, config.card_counts, strict=True)),
            "rules": notation.rules(config),
        }

    def read_game(self, seats: object, options: object) -> tuple[list[str | None], GameConfig]:
        """`seats` has an agent's number for each seat, and first None if a person plays."""
        if not isinstance(seats, list) or not isinstance(options, Mapping):
            raise InputError(f"a match needs seats and options, not {shown([seats, options])}")
        check_keys("option", options, GAME_OPTIONS)
        given = {
            name: FIELDS[name].metadata["read"](name, value) for name, value in options.items()
        }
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
