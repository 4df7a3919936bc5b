"""The games that a learner plays, and its reward: one batch for each table size, seen as one."""

import copy
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from zwijn_agents._common.odds import win_progress
from zwijn_agents._players.loading import AgentLike, load_player
from zwijn_agents._players.neural import RecurrentAgent
from zwijn_agents._players.runner import Runner
from zwijn_agents._storage.checkpoints import MATCH_CRITIC
from zwijn_agents.features._critic import encode_states
from zwijn_agents.features._decisions import Decisions, split_forced
from zwijn_agents.features._match_critic import encode_matches
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import BatchEnv, GameConfig, layout
from zwijn_env._internal import Array


class States(NamedTuple):
    """Some `rows` of the games as they stood, with every hand."""

    all_games: Array
    rows: Array
    sizes: Array
    """[games, 1], each game's number of players."""
    with_opponent: Array
    whole_match: bool

    def describe(self) -> Array:
        """The critic's input."""
        if self.whole_match:
            return encode_matches(self.all_games, self.rows, self.with_opponent)
        return encode_states(self.all_games, self.rows, int(self.sizes.max()), self.with_opponent)

    def seats_from_mover(self) -> Array:
        """[rows, seats]: the seat numbers in the order of play, that of the mover first."""
        movers = self.all_games[self.rows, layout.SLICES["player"]].argmax(axis=1)[:, None]
        places, sizes = np.arange(self.sizes.max()), self.sizes[self.rows]
        return np.where(places < sizes, (movers + places) % sizes, places)


class _SameSize:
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
        self.opponent = None
        if opponent is not None:
            self.opponent = Runner(load_player(opponent, seed, config, settings.sample))
        opponents_share = 1 if settings.opponent else settings.pool_share
        self.self_play = np.arange(games) >= games * opponents_share
        self._points_weight = settings.points_weight
        self._pays_by_round = config.reward == "win" and settings.critic != MATCH_CRITIC

    def learner_to_move(self) -> Array:
        to_move: Array = (self.step.player == 0) | self.self_play
        return to_move

    def blank_copy(self) -> Self:
        """With games of its own, to copy these into, and with no opponent."""
        blank = copy.copy(self)
        blank.batch = BatchEnv(self.batch.num_games, 0, copy=False, config=self.batch.config)
        blank.opponent = None
        return blank

    def play(self, actions: Array, where: Array | None) -> Array:
        """Step with the learner's actions and the opponent's, and return the rewards."""
        if self.opponent is not None and len(games := np.flatnonzero(~self.learner_to_move())):
            actions[games] = self.opponent.choose(self.batch, self.step, games)
        rounds_left = layout.read(self.step.observation, "rounds_left")[:, 0]
        self.step = self.batch.step(actions, where)
        if self.opponent is not None:
            self.opponent.forget(np.flatnonzero(self.step.done))
        rewards = self.step.rewards.copy()
        if self._pays_by_round:  # each round pays what it did for the match
            ended = np.flatnonzero(self.step.round_done)
            results, after = self.batch.round_results(), self.step.scores[ended]
            before = after - results.penalties[ended]
            rewards[ended] = win_progress(before, after, rounds_left[ended])
            if self._points_weight:
                rewards += self._points_weight * results.points_rewards
        return rewards


class TrainingGames:
    """Arrays have one row for each game, and `seats` columns, of which small tables use few."""

    def __init__(
        self,
        settings: TrainSettings,
        seeds: Array,
        opponent: AgentLike | None = None,
        memory_size: int = 0,
    ) -> None:
        edges = accumulate(settings.games_by_table, initial=0)
        self._rows = [slice(start, stop) for start, stop in pairwise(edges)]
        self._parts = [
            _SameSize(config, games, int(seed), settings, opponent)
            for config, games, seed in zip(
                settings.tables, settings.games_by_table, seeds, strict=True
            )
        ]
        self.seats = max(settings.players)
        self._sizes = np.repeat(settings.players, settings.games_by_table)[:, None]
        self._with_opponent = ~np.concatenate([part.self_play for part in self._parts])
        self._memory = np.zeros((settings.games, self.seats, memory_size), np.float32)
        self._matches_ended = np.zeros(settings.games, np.int64)
        self._whole_match = settings.critic == MATCH_CRITIC
        self._copies: TrainingGames | None = None
        self._states: Array | None = None  # until the next move

    def observe(self) -> tuple[Array, Array]:
        """The observations and the masks, until the next move."""
        return self._joined("observation"), self._joined("action_mask")

    def decisions(self, where: Array | bool = True) -> tuple[Array, Decisions]:
        """The forced actions, and the games in which the learner's policy is to be asked."""
        # A state starts with the observation, so one copy serves the policy and the critic.
        observations, masks = self.states().all_games, self._joined("action_mask")
        actions, rows = split_forced(observations, masks, ask_anyway=self._memory.size > 0)
        asked = np.concatenate([part.learner_to_move() for part in self._parts]) & where
        return actions, Decisions(observations, masks, rows[asked[rows]])

    def recall(self, rows: Array) -> tuple[Array, Array]:
        """The movers' memories, and a number for each that stands for its game, match and seat."""
        movers = self._joined("player")[rows]
        numbers = (self._matches_ended[rows] * len(self._memory) + rows) * self.seats + movers
        return self._memory[rows, movers], numbers

    def remember(self, rows: Array, memory: Array) -> None:
        self._memory[rows, self._joined("player")[rows]] = memory

    def states(self, rows: Array | None = None) -> States:
        """Of those rows, or of all. Later moves do not change them."""
        if self._states is None:
            states = [part.batch.state() for part in self._parts]
            self._states = states[0] if len(states) == 1 else np.concatenate(states)
        rows = np.arange(len(self._sizes)) if rows is None else rows
        return States(self._states, rows, self._sizes, self._with_opponent, self._whole_match)

    def play(self, actions: Array, where: Array | None = None) -> tuple[Array, Array]:
        """Step those games, or all. Return the rewards by seat, and where an episode ended."""
        outcome = self._step(actions, where)
        over = np.flatnonzero(self._joined("done"))
        self._memory[over] = 0
        self._matches_ended[over] += 1
        return outcome

    def rounds_ended(self) -> Array:
        """Where the last step ended a round."""
        return self._joined("round_done").copy()

    def copies(self) -> "TrainingGames":
        """The games as they stand, without an opponent. The next call overwrites them."""
        if self._copies is None:
            self._copies = copy.copy(self)
            self._copies._parts = [part.blank_copy() for part in self._parts]
        copies = self._copies
        for blank, part in zip(copies._parts, self._parts, strict=True):
            blank.step = blank.batch.restore(part.batch.save())
        copies._memory, copies._matches_ended = self._memory.copy(), self._matches_ended.copy()
        copies._states = None
        return copies

    def warm_up(self) -> None:
        """Compile the features' kernels now, and not on the run's clock."""
        decisions = self.decisions()[1]
        decisions.legal.best(decisions.moves()[:, 0])
        self.states().describe()
        self._parts[0].batch.round_results()

    def start_rollout(self, generator: np.random.Generator) -> None:
        """Let all that follows depend on the games and on `generator`, which a checkpoint keeps."""
        self._matches_ended[:] = 0
        for part in self._parts:
            if part.opponent is not None and part.opponent.player.can_reseed:
                part.opponent.player.reseed(int(generator.integers(2**63)))

    def get_state(self) -> dict[str, Any]:
        """The positions as JSON data, and what recurrent networks remember as arrays."""
        batches = [part.batch for part in self._parts]
        state: dict[str, Any] = {
            "positions": [[b.get_position(game) for game in range(b.num_games)] for b in batches]
        }
        if self._memory.size:
            state["memory"] = self._memory
        for name, runner in self._recurrent_opponents().items():
            keys = sorted(runner.memories)
            state[f"{name}_seats"] = np.array(keys, np.int64)
            state[f"{name}_memory"] = np.array([runner.memories[key] for key in keys], np.float32)
        return state

    def set_state(self, state: Mapping[str, Any]) -> None:
        for part, positions in zip(self._parts, state["positions"], strict=True):
            part.step = part.batch.reset(positions=positions)
        self._states = None
        if self._memory.size:
            self._memory[:] = state["memory"]
        for name, runner in self._recurrent_opponents().items():
            keys = map(tuple, state[f"{name}_seats"].tolist())
            runner.memories = dict(zip(keys, state[f"{name}_memory"], strict=True))

    def _recurrent_opponents(self) -> dict[str, Runner]:
        return {
            f"opponent_{index}": part.opponent
            for index, part in enumerate(self._parts)
            if part.opponent and isinstance(part.opponent.player.agent, RecurrentAgent)
        }

    def _step(self, actions: Array, where: Array | None) -> tuple[Array, Array]:
        rewards, self._states = np.zeros((len(actions), self.seats), np.float32), None
        for part, rows in zip(self._parts, self._rows, strict=True):
            earned = part.play(actions[rows], None if where is None else where[rows])
            rewards[rows, : part.batch.config.num_players] = earned
        return rewards, self._joined("done" if self._whole_match else "round_done").copy()

    def _joined(self, field: str) -> Array:
        arrays: list[Array] = [getattr(part.step, field) for part in self._parts]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
