"""The games that a learner plays, at all its tables as one batch, and its pool of past selves."""

import copy
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from zwijn_agents._common.odds import win_progress
from zwijn_agents._gym.seat import Table
from zwijn_agents._players.loading import AgentLike
from zwijn_agents._players.neural import RecurrentAgent, network_agent
from zwijn_agents._players.runner import Runner
from zwijn_agents.features._decisions import Decisions, States, split_forced
from zwijn_agents.features._facts import read_only
from zwijn_agents.features._rules import encode_rules
from zwijn_agents.networks import Policy
from zwijn_agents.networks._base import TorchNetwork
from zwijn_agents.networks._loading import frozen_copy
from zwijn_agents.training._settings import SELF
from zwijn_env import GameConfig, layout
from zwijn_env._internal import Array, MixedBatch


class Step:
    """A move in all games. Read it before the next. Rewards are [games, seats], by seat number.

    A game that the move ended has gone on to its next round or match.
    """

    actions: Array
    """Each game's action id. In the copies of games, it is -1 where no move was made."""
    state_before: Array
    """[games, 350], read-only."""
    round_done: Array
    done: Array

    def __init__(self, games: "TrainingGames", actions: Array, state_before: Array) -> None:
        self._games, self._parts = games, list(zip(games._tables, games._rows, strict=True))
        self.actions, self.state_before = read_only(actions), state_before
        self.round_done = np.concatenate([table.step.round_done for table in games._tables])
        self.done = np.concatenate([table.step.done for table in games._tables])

    @property
    def mover(self) -> Array:
        """The seat that moved."""
        seats: Array = self.state_before[:, layout.SLICES["player"]].argmax(axis=1)
        return seats

    @property
    def state(self) -> Array:
        """[games, 350], read-only. Like any state, it is seen from the seat that is now to move."""
        return self._games.states().all_games

    @property
    def rewards(self) -> Array:
        """As the game's option `reward` pays them."""
        return self._by_seat(lambda table: table.step.rewards)

    @property
    def points(self) -> Array:
        """What `reward="points"` would pay."""
        return self._by_seat(lambda table: table.batch.round_results().points_rewards)

    @property
    def win_progress(self) -> Array:
        """What each round that ended did for the match. They add up to the win reward."""
        progress = np.zeros(self._games._memory.shape[:2])
        for table, rows in self._parts:
            if len(ended := np.flatnonzero(table.step.round_done)):
                after = table.step.scores[ended]
                before = after - table.batch.round_results().penalties[ended]
                rounds_left = layout.read(self.state_before[rows][ended], "rounds_left")[:, 0]
                progress[rows][ended, : after.shape[1]] = win_progress(before, after, rounds_left)
        return progress

    def _by_seat(self, of_table: Callable[[Table], Any]) -> Array:
        joined = np.zeros(self._games._memory.shape[:2])
        for table, rows in self._parts:
            joined[rows, : table.size] = of_table(table)
        return joined


class TrainingGames:
    """Arrays have a row for each game, and a column for each seat of the largest table.

    The learner has every seat, or seat 0 in a game with an opponent. It has a memory for each.
    """

    def __init__(
        self, tables: Sequence[Sequence[GameConfig]], seeds: Array, memory_size: int
    ) -> None:
        """`tables` has the rules of each game, by table size."""
        self._configs, self._seeds, counts = tables, seeds.tolist(), list(map(len, tables))
        self._tables = list(map(Table, map(MixedBatch, tables, self._seeds)))
        self._rules = np.stack([encode_rules(config) for table in tables for config in table])
        for table in self._tables:
            table.step = table.batch.reset()
            table.batch.round_results()  # compiles now, and not on the run's clock
        self._rows = [slice(*edges) for edges in pairwise(accumulate(counts, initial=0))]
        self._sizes = np.repeat([table.size for table in self._tables], counts)[:, None]
        self._with_opponent = self._joined(lambda table: table.with_opponent)
        self._memory = np.zeros((len(self), self._sizes.max(), memory_size), np.float32)
        self._matches_ended = np.zeros(len(self), np.int64)
        self._copies: TrainingGames | None = None
        self._state: Array | None = None  # until the next move

    def __len__(self) -> int:
        return len(self._sizes)

    def seat_opponents(self, shares: Sequence[tuple[AgentLike, float]], sample: bool) -> None:
        """Each in its share of every table's games. `SELF` stands for self-play."""
        agents, totals = [agent for agent, _ in shares], np.cumsum([share for _, share in shares])
        for table, seed in zip(self._tables, self._seeds, strict=True):
            stops = np.ceil(table.batch.num_games * totals / totals[-1])
            owners = stops.searchsorted(range(table.batch.num_games), side="right")
            given = {game: agents[owner] for game, owner in enumerate(owners)}
            table.seat_opponents(
                {g: agent for g, agent in given.items() if agent != SELF}, seed, sample
            )
        self._with_opponent = self._joined(lambda table: table.with_opponent)

    def start_rollout(self, generator: np.random.Generator) -> None:
        """Let all that follows depend on the games and on `generator`, which a checkpoint keeps."""
        self._matches_ended[:] = 0
        for runner in (runner for table in self._tables for runner in table.runners):
            if runner.player.can_reseed:
                runner.player.reseed(int(generator.integers(2**63)))

    def states(self, rows: Array | None = None) -> States:
        """Of those rows, or of all. Later moves do not change them."""
        if self._state is None:
            self._state = read_only(self._joined(lambda table: table.batch.state()))
        rows = np.arange(len(self)) if rows is None else rows
        return States(self._state, rows, self._sizes, self._with_opponent, self._rules)

    def decisions(self, where: Array | bool = True) -> tuple[Array, Decisions]:
        """The forced actions, and the games in which the learner's policy is to be asked."""
        # A state starts with the observation, so one copy serves the policy and the critic.
        states, masks = self.states().all_games, self._joined(lambda table: table.step.action_mask)
        actions, rows = split_forced(states, masks, ask_anyway=self._memory.size > 0)
        asked = ~self._joined(Table.opponents_to_move) & where
        return actions, Decisions(states, masks, rows[asked[rows]], self._rules)

    def recall(self, rows: Array) -> tuple[Array, Array]:
        """The movers' memories, and a number for each that stands for its game, match and seat."""
        movers, seats = self._movers()[rows], self._memory.shape[1]
        numbers = (self._matches_ended[rows] * len(self) + rows) * seats + movers
        return self._memory[rows, movers], numbers

    def remember(self, rows: Array, memory: Array) -> None:
        self._memory[rows, self._movers()[rows]] = memory

    def step(self, actions: Array, where: Array | None = None) -> Step:
        """Make one move in those games, or in all. Where an opponent is to move, it chooses."""
        before, self._state = self.states().all_games, None
        for table, rows in zip(self._tables, self._rows, strict=True):
            if table.runners:
                table.ask_opponents(actions[rows], table.opponents_to_move())
            table.step = table.batch.step(actions[rows], None if where is None else where[rows])
            table.forget(table.step.done, table.step.scores)
        step = Step(self, actions, before)
        self._memory[step.done] = 0
        self._matches_ended += step.done
        return step

    def copies(self) -> "TrainingGames":
        """The games as they stand, without an opponent. The next call overwrites them."""
        if self._copies is None:
            self._copies = copy.copy(self)
            self._copies._tables = [Table(MixedBatch(table, 0)) for table in self._configs]
        copies = self._copies
        for blank, table in zip(copies._tables, self._tables, strict=True):
            blank.step = blank.batch.restore(table.batch.save())
        copies._memory, copies._matches_ended = self._memory.copy(), self._matches_ended.copy()
        copies._state = self._state
        return copies

    def get_state(self) -> dict[str, Any]:
        """The positions as JSON data, and what recurrent networks remember as arrays."""
        state: dict[str, Any] = {"positions": [table.positions() for table in self._tables]}
        if self._memory.size:
            state["memory"] = self._memory
        for name, runner in self._recurrent_opponents().items():
            keys = sorted(runner.memories)
            state[f"{name}_seats"] = np.array(keys, np.int64)
            state[f"{name}_memory"] = np.array([runner.memories[key] for key in keys], np.float32)
        return state

    def set_state(self, state: Mapping[str, Any]) -> None:
        for table, positions in zip(self._tables, state["positions"], strict=True):
            table.step = table.batch.reset(positions=positions)
        self._state = None
        if self._memory.size:
            self._memory[:] = state["memory"]
        for name, runner in self._recurrent_opponents().items():
            keys = map(tuple, state[f"{name}_seats"].tolist())
            runner.memories = dict(zip(keys, state[f"{name}_memory"], strict=True))

    def _recurrent_opponents(self) -> dict[str, Runner]:
        return {
            f"opponent_{index}" + f"_{number}" * (number > 0): runner
            for index, table in enumerate(self._tables)
            for number, runner in enumerate(table.runners)
            if isinstance(runner.player.agent, RecurrentAgent)
        }

    def _movers(self) -> Array:
        return self._joined(lambda table: table.step.player)

    def _joined(self, of_table: Callable[[Table], Array]) -> Array:
        arrays = list(map(of_table, self._tables))
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


_NEWEST_SHARE = 0.5  # of the updates are played against the newest snapshot


class Pool:
    """The latest `size` snapshots of a policy, taken `every` so many updates."""

    def __init__(self, policy: Policy, options: Mapping[str, Any], size: int, every: int) -> None:
        self._every = every
        self._playing, *self._snapshots = (frozen_copy(policy, options) for _ in range(size + 1))
        self.agent = network_agent(TorchNetwork(self._playing), sample=True)

    @property
    def stored(self) -> dict[str, Policy]:
        """The networks by their names in a run's folder."""
        snapshots = {f"pool._snapshots.{i}": policy for i, policy in enumerate(self._snapshots)}
        return {"pool._playing": self._playing} | snapshots

    def next_update(self, policy: Policy, update: int, generator: np.random.Generator) -> None:
        """Take a snapshot if one is due, and choose the one that `agent` plays."""
        taken, since = divmod(update, self._every)
        newest = taken % len(self._snapshots)
        if since == 0:
            self._snapshots[newest].load_state_dict(policy.state_dict())
        older = int(generator.integers(min(taken + 1, len(self._snapshots))))
        chosen = newest if generator.random() < _NEWEST_SHARE else older
        self._playing.load_state_dict(self._snapshots[chosen].state_dict())
