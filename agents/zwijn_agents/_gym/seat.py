"""A batch as one seat plays it: the opponents move in between."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from zwijn_agents._common.odds import win_shares
from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._common.threads import survive_fork
from zwijn_agents._players.loading import AgentLike, load_player
from zwijn_agents._players.runner import Runner, check_actions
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


LEARNER = 0  # as good as any seat, since the starter is random

_ALL = slice(None)
_GAME_BYTES = 20_000  # measured against the champion; a scripted opponent takes 8,000


class Seat(OwnsArrays):
    """Between calls, each game waits for the learner or is over. None restarts by itself."""

    def __init__(self, num_games: int, opponent: Opponent, config: GameConfig) -> None:
        num_games = check_integer("num_envs", num_games, 1, MAX_GAMES)
        check_memory(f"num_envs={num_games}", num_games * _GAME_BYTES)
        self.config = config
        self.batch = self._new_batch(num_games, None)
        self.opponents = Opponents(opponent, num_games, config)
        self.moves = 0  # by any seat
        self.unpaid = np.zeros(num_games)  # the learner's rewards since its last step
        self.forfeited = np.zeros(num_games, bool)
        self._step: Step | None = None

    @property
    def started(self) -> bool:
        return self._step is not None

    @property
    def _now(self) -> Step:
        if self._step is None:
            raise OrderError("call reset() first")
        return self._step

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
        batch = self.batch if afresh is None else self._new_batch(count, afresh)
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
        self.batch, self._step = batch, step

        first = next((each for each in (one, *seeds, afresh) if each is not None), None)
        if first is not None and is_whole:
            self.reseed_opponents(first)
        self.unpaid[chosen], self.forfeited[chosen] = 0, False
        self.opponents.forget(np.flatnonzero(chosen))
        self._let_opponents_move()

    def play(
        self, actions: Any, object_to: Callable[..., None], where: Array | None = None
    ) -> tuple[Array, Array]:
        """The learner's move and the replies. Return its rewards, and which matches have ended.

        With small hands or few turns, a match can end before the learner's first move. Its action
        is then ignored, and it is paid all the same. `object_to` hears of an illegal move first.
        """
        games = self.batch.num_games
        if self._opponents_waiting().any():  # or the learner would make an opponent's move
            raise RuntimeError("an opponent failed to move; call reset()")
        if np.shape(actions) != (games,):
            raise IllegalActionError(
                f"actions must hold one integer for each of the {games} games, not have the shape "
                f"{np.shape(actions)}"
            )
        stepping = np.ones(games, bool) if where is None else where
        moving = stepping & ~self._now.done & ~self.forfeited
        checked, legal = check_actions(actions, self._now.action_mask, np.arange(games))
        if len(offenders := np.flatnonzero(moving & ~legal)):
            first, now = offenders[0], self._now
            name = f"game {first}: " if games > 1 else ""
            object_to(actions[first], name, now.observation[first], now.action_mask[first])
            self._forfeit(offenders)
        self._move(checked, moving & legal)
        self._let_opponents_move()
        rewards = np.where(stepping, self.unpaid, 0)
        self.unpaid[stepping] = 0
        return rewards, stepping & (self._now.done | self.forfeited)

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
        positions = [self.batch.get_position(game) for game in range(self.batch.num_games)]
        return {"positions": positions, "unpaid": self.unpaid.tolist()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """A match that ended before the learner's first move is replaced by the next."""
        going_on = np.array([not position["over"] for position in state["positions"]])
        self.reset(positions=state["positions"], where=going_on)
        self.unpaid[going_on] = np.array(state["unpaid"])[going_on]

    def reseed_opponents(self, seed: int) -> None:
        self.opponents.reseed(seed)

    def _new_batch(self, num_games: int, seed: int | None) -> BatchEnv:
        return BatchEnv(num_games, seed, copy=False, autoreset=False, config=self.config)

    def _move(self, actions: Array, where: Array) -> None:
        self._step = self.batch.step(actions, where)
        self.unpaid += self._step.rewards[:, LEARNER]
        self.moves += int(np.count_nonzero(where))

    def _opponents_waiting(self) -> Array:
        waiting: Array = (self._now.player != LEARNER) & ~self._now.done
        return waiting

    def _let_opponents_move(self) -> None:
        while (waiting := self._opponents_waiting()).any():
            self._move(self.opponents.choose(self.batch, self._now, waiting), waiting)

    def _forfeit(self, games: Array) -> None:
        self.forfeited[games] = True
        rounds = layout.read(self._now.observation[games], "round")[:, 0]
        self.unpaid[games] += [self.config.forfeit_reward(scored) for scored in rounds.tolist()]
