"""The games that a learner plays: one batch for each table size, seen as one."""

import copy
from typing import Any, Self

import numpy as np

from zwijn_agents._odds import win_progress
from zwijn_agents._players.loading import AgentLike, resolve_agent
from zwijn_agents._players.runner import Runner
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents.features._critic import describe_states
from zwijn_env import BatchEnv, GameConfig, layout
from zwijn_env._internal import Array


class _Table:
    """The games of one table size. Against an opponent, the learner has seat 0."""

    def __init__(
        self,
        config: GameConfig,
        games: int,
        seed: int,
        settings: TrainSettings,
        opponent: AgentLike | None,
    ) -> None:
        self.batch = BatchEnv(games, seed, copy=False, config=config)
        self.step = self.batch.reset()
        self.opponent = None if opponent is None else Runner(*resolve_agent(opponent, seed, config))
        self.self_play = np.arange(games) >= games * (
            1 if settings.opponent else settings.pool_share
        )
        self._points_weight = settings.points_weight

    def learner_moves(self) -> Array:
        moves: Array = (self.step.player == 0) | self.self_play
        return moves

    def twin(self) -> Self:
        """A table with games of its own, to copy these into, and with no opponent."""
        twin = copy.copy(self)
        twin.batch = BatchEnv(self.batch.num_games, 0, copy=False, config=self.batch.config)
        twin.opponent = None
        return twin

    def play(self, actions: Array, where: Array | None = None) -> Array:
        """Step with the learner's actions and the opponent's, and return the rewards."""
        if self.opponent is not None and len(games := np.flatnonzero(~self.learner_moves())):
            actions[games] = self.opponent.choose(self.batch, self.step, games)
        rounds_left = layout.read(self.step.observation, "rounds_left")[:, 0]
        self.step = self.batch.step(actions, where)
        if self.opponent is not None:
            self.opponent.forget(np.flatnonzero(self.step.done))
        rewards = self.step.rewards.copy()
        if self.batch.config.reward == "win":
            ended = np.flatnonzero(self.step.round_done)
            results, after = self.batch.round_results(), self.step.scores[ended]
            before = after - results.penalties[ended]
            rewards[ended] = win_progress(before, after, rounds_left[ended])
            rewards += self._points_weight * results.points_rewards
        return rewards


class Tables:
    """Arrays have one row for each game, and `seats` columns, of which small tables use few."""

    def __init__(
        self, settings: TrainSettings, seeds: Array, opponent: AgentLike | None = None
    ) -> None:
        self._rows = np.split(np.arange(settings.games), np.cumsum(settings.games_by_table)[:-1])
        self._tables = [
            _Table(config, len(rows), int(seed), settings, opponent)
            for config, rows, seed in zip(settings.tables, self._rows, seeds, strict=True)
        ]
        self.seats = max(settings.players)
        self._sizes = np.repeat(settings.players, [len(rows) for rows in self._rows])[:, None]
        self._with_opponent = ~np.concatenate([table.self_play for table in self._tables])
        self._twins: Self | None = None

    def observe(self) -> tuple[Array, Array]:
        """The observations and the boolean masks."""
        observations = np.concatenate([table.step.observation for table in self._tables])
        masks = np.concatenate([table.step.action_mask for table in self._tables])
        return observations, masks.view(bool)

    def describe(self, rows: Array) -> Array:
        """The critic's input for those rows."""
        states = [table.batch.state() for table in self._tables]
        joined = states[0] if len(states) == 1 else np.concatenate(states)
        return describe_states(joined, rows, self.seats, self._with_opponent)

    def learner_moves(self) -> Array:
        return np.concatenate([table.learner_moves() for table in self._tables])

    def seats_from_mover(self) -> Array:
        """[games, seats]: the seat numbers in the order of play, that of the mover first."""
        players = np.concatenate([table.step.player for table in self._tables])
        places = np.arange(self.seats)
        return np.where(places < self._sizes, (players[:, None] + places) % self._sizes, places)

    def play(self, actions: Array, where: Array | None = None) -> tuple[Array, Array]:
        """Step every game, or some. Return the rewards by seat, and where a round ended."""
        rewards = np.zeros((len(actions), self.seats), np.float32)
        for table, rows in zip(self._tables, self._rows, strict=True):
            earned = table.play(actions[rows], None if where is None else where[rows])
            rewards[rows, : table.batch.config.num_players] = earned
        return rewards, np.concatenate([table.step.round_done for table in self._tables])

    def play_in_twins(self, actions: Array, rows: Array) -> tuple[Self, Array, Array]:
        """Step those rows in a copy of the games. Return the copy, and what `play` returns."""
        if self._twins is None:
            self._twins = copy.copy(self)
            self._twins._tables = [table.twin() for table in self._tables]
        for twin, table in zip(self._twins._tables, self._tables, strict=True):
            twin.step = twin.batch.restore(table.batch.save())
        where = np.zeros(len(actions), bool)
        where[rows] = True
        return self._twins, *self._twins.play(actions, where)

    def reseed_opponents(self, generator: np.random.Generator) -> None:
        """Tie their choices to the run's generator, which a checkpoint keeps."""
        for table in self._tables:
            if table.opponent is not None and hasattr(table.opponent.agent, "reseed"):
                table.opponent.agent.reseed(int(generator.integers(2**63)))

    def get_positions(self) -> list[list[dict[str, Any]]]:
        batches = [table.batch for table in self._tables]
        return [[batch.get_position(game) for game in range(batch.num_games)] for batch in batches]

    def set_positions(self, positions: list[list[dict[str, Any]]]) -> None:
        for table, of_table in zip(self._tables, positions, strict=True):
            table.step = table.batch.reset(positions=of_table)
