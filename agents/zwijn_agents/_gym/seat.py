"""A learner among opponents.

At a `Table`, which our own trainer uses, all games move together, whoever's turn it is. A `Seat` is
for libraries that know one learner: after its move, the opponents play on until its next turn.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from zwijn_agents._common.odds import win_shares
from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._common.threads import survive_fork
from zwijn_agents._players.loading import AgentLike, load_player
from zwijn_agents._players.neural import NeuralAgent, RecurrentAgent
from zwijn_agents._players.runner import Runner, check_actions
from zwijn_agents._players.scripted import RankingAgent
from zwijn_agents.features._rules import encode_rules
from zwijn_env import BatchEnv, GameConfig, IllegalActionError, InputError, Step, layout
from zwijn_env._internal import (
    MAX_GAMES,
    Array,
    OrderError,
    OwnsArrays,
    check_integer,
    check_memory,
)
from zwijn_env.actions import DRAW

Opponent: TypeAlias = AgentLike | Sequence[AgentLike]

LEARNER = 0  # as good as any seat, since the starter is random

_NOBODY = -1  # in place of a runner's index: the learner has this seat
_ALL = slice(None)
_PLAY_ANY_RULES = RankingAgent, NeuralAgent, RecurrentAgent  # side by side, in one batch
_GAME_BYTES = 20_000  # measured against the champion; a scripted opponent takes 8,000


class Table(OwnsArrays):
    """A batch, and the opponents in its games. The learner has every seat that they do not.

    Games that were given the same opponent ask it together.
    """

    step: Step
    """The batch's latest. Whoever steps or resets the batch sets it."""

    def __init__(self, batch: BatchEnv) -> None:
        self.batch, self.size = batch, batch.config.num_players
        self.given: list[Any] = [None] * batch.num_games
        """Each game's opponent, as it was named."""
        self.with_opponent = np.zeros(batch.num_games, bool)
        self.runners: list[Runner] = []
        self._sources: list[Any] = []  # what each runner was loaded from, and for which game
        self._runner_of = np.full((batch.num_games, self.size), _NOBODY)
        self._seed: int | None = None
        self._changes = 0  # since that seed

    def seat_opponents(
        self, by_game: Mapping[int, Opponent], seed: int | None = None, sample: bool = False
    ) -> None:
        """The new ones make the next move. If one cannot be loaded, nothing changes."""
        groups: dict[object, list[int]] = {}
        for game, opponent in by_game.items():
            key = opponent if isinstance(opponent, str) else id(opponent)
            groups.setdefault(key, []).append(game)
        runners, sources = list(self.runners), list(self._sources)
        runner_of = self._runner_of.copy()
        for games in groups.values():
            agents = self._one_or_each(by_game[games[0]])
            others = np.arange(LEARNER + 1, self.size)
            for agent, seats in zip(agents, np.array_split(others, len(agents)), strict=True):
                for runner, own in self._load(agent, games, seed, sample):
                    runner_of[np.array(own)[:, None], seats] = len(runners)
                    runners.append(runner)
                    sources.append((agent, self.batch._config_of(own[0])))
        used = np.unique(runner_of[runner_of != _NOBODY])  # those that were replaced are let go
        are_new = np.flatnonzero(used >= len(self.runners)).tolist()
        self.runners, self._sources = [runners[i] for i in used], [sources[i] for i in used]
        self._runner_of = np.where(runner_of == _NOBODY, _NOBODY, used.searchsorted(runner_of))
        for game, opponent in by_game.items():
            self.given[game], self.with_opponent[game] = opponent, True
        self._changes += 1
        if self._seed is not None:  # so that a seeded run with a curriculum can be repeated
            for index in are_new:
                self._reseed(index, derive_seed(self._seed, Purpose.AGENTS, index, self._changes))

    def reseed_opponents(self, seed: int) -> None:
        self._seed, self._changes = seed, 0
        for index in range(len(self.runners)):
            self._reseed(index, derive_seed(seed, Purpose.AGENTS, index))

    def opponents_to_move(self) -> Array:
        to_move: Array = self.with_opponent & (self.step.player != LEARNER)
        return to_move

    def ask_opponents(self, actions: Array, waiting: Array) -> Array:
        """The `actions`, with the opponents' own put in for the games that are `waiting`."""
        survive_fork()
        games = np.flatnonzero(waiting)
        to_move = self._runner_of[games, self.step.player[games]]
        for index, runner in enumerate(self.runners):
            if len(own := games[to_move == index]):
                actions[own] = runner.choose(self.batch, self.step, own)
        return actions

    def forget(self, where: Array, scores: Array | None = None) -> None:
        """The opponents start afresh in those games, whose matches are new."""
        for runner in self.runners:
            runner.forget(np.flatnonzero(where), scores)

    def positions(self) -> list[dict[str, Any]]:
        """For a run's checkpoint, which holds the game's options only once."""
        positions = [self.batch.get_position(game) for game in range(self.batch.num_games)]
        for position in positions:
            del position["game_options"]
        return positions

    def _load(
        self, agent: AgentLike, games: list[int], seed: int | None, sample: bool
    ) -> Iterator[tuple[Runner, list[int]]]:
        """Where games differ in their rules, an agent that is told those is loaded for each."""
        by_rules: dict[GameConfig, list[int]] = {}
        for game in games:
            by_rules.setdefault(self.batch._config_of(game), []).append(game)
        for config, own in by_rules.items():
            runner = Runner(load_player(agent, seed, config, sample))
            if len(by_rules) > 1 and isinstance(runner.player.agent, _PLAY_ANY_RULES):
                configs = map(self.batch._config_of, range(self.batch.num_games))
                runner.rules = np.stack(list(map(encode_rules, configs)))
                yield runner, games
                return
            yield runner, own

    def _one_or_each(self, opponent: Any) -> list[Any]:
        """One agent for all the other seats, or one for each."""
        if not isinstance(opponent, list | tuple):
            return [opponent]
        if len(opponent) != self.size - 1:
            raise InputError(
                f"opponent must be one agent, or a list of {self.size - 1}, one for each other "
                f"seat, not of {len(opponent)}"
            )
        return list(opponent)

    def _reseed(self, index: int, seed: int) -> None:
        runner, (source, config) = self.runners[index], self._sources[index]
        if runner.player.can_reseed:
            runner.player.reseed(seed)
        elif isinstance(source, str | os.PathLike):
            runner.player = load_player(source, seed, config)


class Seat(Table):
    """Between calls, each game waits for the learner or is over. None restarts by itself."""

    def __init__(self, num_games: int, opponent: Opponent, config: GameConfig) -> None:
        num_games = check_integer("num_envs", num_games, 1, MAX_GAMES)
        check_memory(f"num_envs={num_games}", num_games * _GAME_BYTES)
        super().__init__(_new_batch(num_games, None, config))
        self.seat_opponents(dict.fromkeys(range(num_games), opponent))
        self.started = False
        self.moves = 0  # by any seat
        self.unpaid = np.zeros(num_games)  # the learner's rewards since its last step
        self.forfeited = np.zeros(num_games, bool)

    @property
    def _now(self) -> Step:
        if not self.started:
            raise OrderError("call reset() first")
        return self.step

    def reset(
        self,
        seed: int | list[int | None] | None = None,
        *,
        positions: Sequence[Any] = (),
        where: Array | None = None,
        afresh: int | None = None,
    ) -> None:
        """Start matches as `BatchEnv.reset` does. A reset of all games seeds the opponents too.

        Lists may hold None. `afresh` seeds whatever has no seed or generator of its own.
        """
        count, is_whole = self.batch.num_games, where is None or not self.started
        batch = self.batch if afresh is None else _new_batch(count, afresh, self.batch.config)
        one, seeds = (None, seed) if isinstance(seed, list) else (seed, [])
        placed = [position is not None for position in positions]
        for_all = positions if placed and all(placed) else None
        step = batch.reset(seed=one, positions=for_all, where=where)
        chosen = np.ones(count, bool) if where is None else where
        if any(placed) and not all(placed):
            step = batch.reset(seed=one, positions=positions, where=chosen & placed)
        if seeds:
            seeded = chosen & [each is not None for each in seeds]
            step = batch.reset([each or 0 for each in seeds], positions=for_all, where=seeded)
        self.batch, self.step, self.started = batch, step, True

        first = next((each for each in (one, *seeds, afresh) if each is not None), None)
        if first is not None and is_whole:
            self.reseed_opponents(first)
        self.unpaid[chosen], self.forfeited[chosen] = 0, False
        self.forget(chosen)
        self._let_opponents_move()

    def play(
        self, actions: Any, object_to: Callable[..., None], where: Array | None = None
    ) -> tuple[Array, Array]:
        """The learner's move and the replies. Return its rewards, and which matches have ended.

        With small hands or few turns, a match can end before the learner's first move. Its action
        is then ignored, and it is paid all the same. `object_to` hears of an illegal move first.
        """
        games, now = self.batch.num_games, self._now
        if (
            self.opponents_to_move() & ~now.done
        ).any():  # or the learner would make an opponent's move
            raise RuntimeError("an opponent failed to move; call reset()")
        if np.shape(actions) != (games,):
            raise IllegalActionError(
                f"actions must hold one integer for each of the {games} games, not have the shape "
                f"{np.shape(actions)}"
            )
        stepping = np.ones(games, bool) if where is None else where
        moving = stepping & ~now.done & ~self.forfeited
        checked, legal = check_actions(actions, now.action_mask, np.arange(games))
        if len(offenders := np.flatnonzero(moving & ~legal)):
            first = offenders[0]
            name = f"game {first}: " if games > 1 else ""
            object_to(actions[first], name, now.observation[first], now.action_mask[first])
            self._forfeit(offenders)
        self._move(checked, moving & legal)
        self._let_opponents_move()
        self.forget(self.step.done, self.step.scores)
        rewards = np.where(stepping, self.unpaid, 0)
        self.unpaid[stepping] = 0
        return rewards, stepping & (self.step.done | self.forfeited)

    def observations(self) -> Array:
        """A new array: Stable-Baselines3 learns nonsense from one that is reused."""
        now = self._now
        return self.batch.observe(LEARNER) if now.done.any() else now.observation.copy()

    def masks(self, games: Array | slice = _ALL) -> Array:
        """A finished match allows the draw alone, so that a masked policy can always sample."""
        masks = self._now.action_mask[games].copy()
        over = (self._now.done | self.forfeited)[games]
        if over.any():
            masks[over] = 0
            masks[over, DRAW] = 1
        return masks

    def facts(self, games: Array | slice = _ALL, ended: bool = False) -> dict[str, Array]:
        """By game: PettingZoo's infos for the learner, its share of the win, and its mask."""
        now = self._now
        scores = now.scores[games]
        facts = {
            "score": scores[:, LEARNER].copy(),
            "round": layout.read(now.observation[games], "round")[:, 0],
            "forfeited": self.forfeited[games].astype(np.int64),
            "win": now.done[games] * win_shares(scores)[:, LEARNER],
            "action_mask": self.masks(games),
        }
        return facts | {"is_success": facts["win"] > 0} if ended else facts

    def skip_finished(self) -> None:
        """Replace the matches that ended before the learner's first move by later ones."""
        while self._now.done.any():
            self.reset(where=self._now.done.copy())

    def get_state(self) -> dict[str, Any]:
        """The games as JSON data, for a run's checkpoint."""
        return {"positions": self.positions(), "unpaid": self.unpaid.tolist()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """A match that ended before the learner's first move is replaced by the next."""
        going_on = np.array([not position["over"] for position in state["positions"]])
        self.reset(positions=state["positions"], where=going_on)
        self.unpaid[going_on] = np.array(state["unpaid"])[going_on]

    def _move(self, actions: Array, where: Array) -> None:
        self.step = self.batch.step(actions, where)
        self.unpaid += self.step.rewards[:, LEARNER]
        self.moves += int(np.count_nonzero(where))

    def _let_opponents_move(self) -> None:
        while (waiting := self.opponents_to_move() & ~self.step.done).any():
            self._move(self.ask_opponents(np.zeros(len(waiting), np.int64), waiting), waiting)

    def _forfeit(self, games: Array) -> None:
        self.forfeited[games] = True
        rounds = layout.read(self.step.observation[games], "round")[:, 0].tolist()
        self.unpaid[games] += [self.batch.config.forfeit_reward(scored) for scored in rounds]


def _new_batch(num_games: int, seed: int | None, config: GameConfig) -> BatchEnv:
    return BatchEnv(num_games, seed, copy=False, autoreset=False, config=config)
