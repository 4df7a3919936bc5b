"""One match as its seed and its moves."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from zwijn_agents._json import lower_text
from zwijn_env import ENV_VERSION, BatchEnv, GameConfig, InputError, View, zwijn_v0
from zwijn_env._internal import (
    check_integer,
    check_keys,
    check_seed,
    illegal_action_message,
    is_integer,
    make_config,
    shown,
)
from zwijn_env.actions import NUM_ACTIONS

RECORD_FORMAT = 1

_ACTIONS = frozenset(range(NUM_ACTIONS))
_SHORT = 512  # moves
_KEYS = ("format", "env_version", "game_options", "players", "seed", "over", "scores", "actions")


@dataclass(frozen=True)
class Record:
    """A match. Its seed fixes every card, so it shows all hands to whoever replays it."""

    config: GameConfig
    players: tuple[str, ...]
    """A name for each seat."""
    seed: int
    actions: tuple[int, ...] = field(repr=False)
    scores: tuple[int, ...]
    """The penalty points of the finished rounds."""
    over: bool = True
    """False if the match was left before its end."""

    def replay(self, **options: Any) -> Iterator[Any]:
        """One PettingZoo environment, yielded at the start and after each move. It moves on, so
        take what you need from it within the loop.

        The keywords, such as `render_mode`, are those of `zwijn_v0.raw_env`.
        """
        named: dict[str, Any] = {"render_names": self.players} | options
        env = zwijn_v0.raw_env(config=self.config, **named)
        try:
            env.reset(seed=self.seed)
            yield env
            for action in self.actions:
                env.step(action)
                yield env
        finally:
            env.close()

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data: one line of a file of records."""
        return {
            "format": RECORD_FORMAT,
            "env_version": ENV_VERSION,
            "game_options": self.config.to_dict(),
            "players": list(self.players),
            "seed": str(self.seed),  # as text, since many JSON readers round integers this large
            "over": bool(self.over),
            "scores": [int(score) for score in self.scores],
            "actions": [int(action) for action in self.actions],
        }

    @classmethod
    def from_dict(cls, data: object) -> Self:
        """Read what `to_dict` wrote. This checks its form, and does not play its moves."""
        if not isinstance(data, Mapping) or "actions" not in data:
            is_position = isinstance(data, Mapping) and "hands" in data
            raise InputError(
                "it is a position, not the record of a match"
                if is_position
                else "it is not the record of a match: a JSON object with 'actions'"
            )
        for key, known in (("format", RECORD_FORMAT), ("env_version", ENV_VERSION)):
            if not is_integer(data.get(key, known)):
                raise InputError(f"{key} must be an integer, as {known}, not {shown(data[key])}")
            if data.get(key, known) != known:
                raise InputError(f"its {key} is {shown(data[key])}, and this release reads {known}")
        check_keys("key", data, _KEYS)
        if missing := [key for key in _KEYS if key not in data]:
            raise InputError(f"it lacks the key {missing[0]!r}")

        options, seed = data["game_options"], data["seed"]
        if not isinstance(options, Mapping):
            raise InputError(f"game_options must be an object, not {shown(options)}")
        config = make_config(None, {name: lower_text(value) for name, value in options.items()})
        for key, kind, fits in (("players", "name", _is_text), ("scores", "integer", is_integer)):
            values = data[key]
            if not _is_list(values, config.num_players) or not all(map(fits, values)):
                raise InputError(f"{key} must list one {kind} for each seat, not {shown(values)}")
        if not isinstance(data["over"], bool):
            raise InputError(f"over must be true or false, not {shown(data['over'])}")
        is_digits = _is_text(seed) and seed.strip().isdecimal() and len(seed) < 30
        return cls(
            config,
            tuple(data["players"]),
            check_seed(int(seed) if is_digits else seed),
            _read_actions(data["actions"]),
            tuple(data["scores"]),
            data["over"],
        )


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_list(value: object, length: int) -> bool:
    return isinstance(value, list) and len(value) == length


def _read_actions(actions: object) -> tuple[int, ...]:
    if not isinstance(actions, list):
        raise InputError(f"actions must be a list, not {shown(actions)}")
    if set(map(type, actions)) - {int} or not set(actions) <= _ACTIONS:  # quick, for long lines
        for number, action in enumerate(actions, start=1):
            if type(action) is not int or action not in _ACTIONS:
                check_integer(f"move {number}", action, 0, NUM_ACTIONS - 1)
    return tuple(actions)


def find_faults(records: Sequence[Record]) -> list[str | None]:
    """For each record, why it does not replay to the end that it states, or None if it does."""
    groups = defaultdict(list)  # by length too: a batch takes as many steps as its longest match
    for place, record in enumerate(records):
        groups[record.config, (len(record.actions) // _SHORT).bit_length()].append(place)
    faults: dict[int, str] = {}
    for (config, _), places in groups.items():
        found = _replay_together([records[place] for place in places], config)
        faults |= {places[game]: fault for game, fault in found.items()}
    return [faults.get(place) for place in range(len(records))]


def _replay_together(records: Sequence[Record], config: GameConfig) -> dict[int, str]:
    games = np.arange(len(records))
    batch = BatchEnv(len(records), 0, copy=False, autoreset=False, config=config)
    step = batch.reset(seeds=np.array([record.seed for record in records], np.uint64))
    lengths = np.array([len(record.actions) for record in records])
    starts = lengths.cumsum() - lengths
    moves = np.concatenate([np.array(record.actions, np.int64) for record in records])
    faults, made = {}, 0
    while (moving := made < lengths).any():
        actions = moves[np.where(moving, starts + made, 0)]
        made += 1
        for game in np.flatnonzero(moving & (step.action_mask[games, actions] == 0)).tolist():
            view = View.of(step.observation[game], step.action_mask[game])
            cause = illegal_action_message(actions[game], view, config)
            faults[game] = f"move {made}: {'the match is over' if step.done[game] else cause}"
            moving[game], lengths[game] = False, 0
        step = batch.step(actions, moving)

    for game, record in enumerate(records):
        scores = step.scores[game].tolist()
        if record.over != step.done[game]:
            ending = "stop before the end" if record.over else "finish the match"
            faults.setdefault(game, f"its moves {ending}, but 'over' says otherwise")
        elif list(record.scores) != scores:
            faults.setdefault(game, f"its moves score {scores}, not {shown(list(record.scores))}")
    return faults
