"""The games that a learner plays: one batch for each table size, seen as one."""

from typing import Any

import numpy as np

from zwijn_agents._compiled.legal import Array
from zwijn_agents._players.loading import resolve_agent
from zwijn_agents._players.runner import Runner
from zwijn_agents._training.settings import TrainSettings
from zwijn_env import BatchEnv, GameConfig, layout
from zwijn_env._config import POINTS_PER_REWARD

_ROUND_NOISE = 22.0  # the scale, in points, of one round's luck in `win_chances`


def win_chances(scores: Array, rounds_to_play: Array) -> Array:
    """A guess at each seat's chance of the match, from the scores between two rounds."""
    lags = scores - scores.min(axis=1, keepdims=True)
    weights = np.exp(-lags / (_ROUND_NOISE * np.sqrt(rounds_to_play[:, None])))
    chances: Array = weights / weights.sum(axis=1, keepdims=True)
    return chances


class _Table:
    """The games of one table size. Against an opponent, the learner has seat 0."""

    def __init__(self, config: GameConfig, games: int, seed: int, settings: TrainSettings) -> None:
        self.batch = BatchEnv(games, seed, copy=False, config=config)
        self.step = self.batch.reset()
        self._points_weight = settings.points_weight
        self._opponent = None
        if settings.opponent is not None:
            self._opponent = Runner(*resolve_agent(settings.opponent, seed, config))

    def learner_moves(self) -> Array:
        moves: Array = (self.step.player == 0) | (self._opponent is None)
        return moves

    def play(self, actions: Array) -> Array:
        """Step with the learner's actions and the opponent's, and return the rewards."""
        if self._opponent is not None and len(games := np.flatnonzero(~self.learner_moves())):
            actions[games] = self._opponent.choose(self.batch, self.step, games)
        scores_before = np.where(self.step.done[:, None], 0, self.step.scores)
        rounds_left = layout.read(self.step.observation, "rounds_left")[:, 0]
        self.step = self.batch.step(actions)
        if self._opponent is not None:
            self._opponent.forget(np.flatnonzero(self.step.done))
        rewards = self.step.rewards.copy()
        if self.batch.config.reward == "win":
            ended = np.flatnonzero(self.step.round_done)
            rewards[ended] += self._advance_pay(ended, scores_before[ended], rounds_left[ended])
        return rewards

    def _advance_pay(self, games: Array, before: Array, rounds_left: Array) -> Array:
        """Pay for the win round by round, by how much each round moved the chance of it.

        Over a match these payments cancel, which leaves the environment's own reward.
        """
        seats, after = self.batch.config.num_players, self.step.scores[games]
        chances = win_chances(after, np.maximum(rounds_left, 1))
        chances[rounds_left == 0] = 1 / seats
        gain = (chances - win_chances(before, rounds_left + 1)) * seats / (seats - 1)
        penalties = after - before
        points = (penalties.mean(axis=1, keepdims=True) - penalties) * seats / (seats - 1)
        pay: Array = gain + self._points_weight * points / POINTS_PER_REWARD
        return pay


class Tables:
    """Arrays have one row for each game, and `seats` columns, of which small tables use few."""

    def __init__(self, settings: TrainSettings, seeds: Array) -> None:
        self._rows = np.array_split(np.arange(settings.games), len(settings.players))
        self._tables = [
            _Table(config, len(rows), int(seed), settings)
            for config, rows, seed in zip(settings.tables, self._rows, seeds, strict=True)
        ]
        self.seats = max(settings.players)
        self._sizes = np.repeat(settings.players, [len(rows) for rows in self._rows])[:, None]

    def observe(self) -> tuple[Array, Array]:
        """The observations and the boolean masks."""
        observations = np.concatenate([table.step.observation for table in self._tables])
        masks = np.concatenate([table.step.action_mask for table in self._tables])
        return observations, masks.view(bool)

    def states(self) -> Array:
        states = [table.batch.state() for table in self._tables]
        return states[0] if len(states) == 1 else np.concatenate(states)

    def learner_moves(self) -> Array:
        return np.concatenate([table.learner_moves() for table in self._tables])

    def seats_from_mover(self) -> Array:
        """[games, seats]: the seat numbers in the order of play, that of the mover first."""
        players = np.concatenate([table.step.player for table in self._tables])
        places = np.arange(self.seats)
        return np.where(places < self._sizes, (players[:, None] + places) % self._sizes, places)

    def play(self, actions: Array) -> tuple[Array, Array]:
        """Step every game. Return the rewards by seat, and where a round ended."""
        rewards = np.zeros((len(actions), self.seats), np.float32)
        for table, rows in zip(self._tables, self._rows, strict=True):
            rewards[rows, : table.batch.config.num_players] = table.play(actions[rows])
        return rewards, np.concatenate([table.step.round_done for table in self._tables])

    def get_positions(self) -> list[list[dict[str, Any]]]:
        batches = [table.batch for table in self._tables]
        return [[batch.get_position(game) for game in range(batch.num_games)] for batch in batches]

    def set_positions(self, positions: list[list[dict[str, Any]]]) -> None:
        for table, of_table in zip(self._tables, positions, strict=True):
            table.step = table.batch.reset(positions=of_table)
