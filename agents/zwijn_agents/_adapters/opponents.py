"""Who sits in the other seats of each game."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from zwijn_agents._players.forks import survive_fork
from zwijn_agents._players.loading import AgentLike, load_player
from zwijn_agents._players.runner import Runner
from zwijn_agents._seeds import Purpose, derive_seed
from zwijn_env import BatchEnv, GameConfig, InputError, Step
from zwijn_env._internal import Array, OwnsArrays

Opponent: TypeAlias = AgentLike | Sequence[AgentLike]


class Opponents(OwnsArrays):
    """Games that were given the same opponent ask it together."""

    def __init__(self, opponent: Opponent, num_games: int, config: GameConfig) -> None:
        self._config = config
        self._seed: int | None = None
        self._changes = 0  # since that seed
        self.given: list[Any] = [None] * num_games
        self._runners: list[tuple[Any, Runner]] = []  # each with what it was loaded from
        self._runner_of = np.zeros((num_games, config.num_players - 1), np.int64)
        self.replace(dict.fromkeys(range(num_games), opponent))

    def replace(self, by_game: Mapping[int, Opponent]) -> None:
        """The new ones make the next move. If one cannot be loaded, nothing changes."""
        groups: dict[object, list[int]] = {}
        for game, opponent in by_game.items():
            key = opponent if isinstance(opponent, str) else id(opponent)
            groups.setdefault(key, []).append(game)
        runners, runner_of = list(self._runners), self._runner_of.copy()
        for games in groups.values():
            loaded = self._load(by_game[games[0]])
            runner_of[games] = len(runners) + np.arange(len(loaded))
            runners += loaded
        used, places = np.unique(runner_of, return_inverse=True)
        first_new = int(np.count_nonzero(used < len(self._runners)))
        self._runners = [runners[index] for index in used]
        self._runner_of = places.reshape(runner_of.shape)
        for game, opponent in by_game.items():
            self.given[game] = opponent
        self._changes += 1
        if self._seed is not None:  # so that a seeded run with a curriculum can be repeated
            for index in range(first_new, len(used)):
                self._reseed(index, derive_seed(self._seed, Purpose.AGENTS, index, self._changes))

    def reseed(self, seed: int) -> None:
        self._seed, self._changes = seed, 0
        for index in range(len(self._runners)):
            self._reseed(index, derive_seed(seed, Purpose.AGENTS, index))

    def forget(self, games: Array) -> None:
        for _, runner in self._runners:
            runner.forget(games)

    def choose(self, batch: BatchEnv, step: Step, waiting: Array) -> Array:
        """An action for each game, of which those in the `waiting` ones count."""
        survive_fork()
        actions, games = np.zeros(len(waiting), np.int64), np.flatnonzero(waiting)
        to_move = self._runner_of[games, step.player[games] - 1]
        for index, (_, runner) in enumerate(self._runners):
            if len(own := games[to_move == index]):
                actions[own] = runner.choose(batch, step, own)
        return actions

    def _load(self, opponent: Any) -> list[tuple[Any, Runner]]:
        """One for all the other seats, or one for each."""
        others, is_list = self._config.num_players - 1, isinstance(opponent, list | tuple)
        if is_list and len(opponent) != others:
            raise InputError(
                f"opponent must be one agent, or a list of {others}, one for each other seat, "
                f"not of {len(opponent)}"
            )
        agents = opponent if is_list else [opponent]
        return [(one, Runner(load_player(one, None, self._config))) for one in agents]

    def _reseed(self, index: int, seed: int) -> None:
        given, runner = self._runners[index]
        if runner.player.can_reseed:
            runner.player.reseed(seed)
        elif isinstance(given, str | os.PathLike):
            runner.player = load_player(given, seed, self._config)
