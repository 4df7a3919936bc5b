"""A batch as one seat plays it: the opponents move in between. Every adapter is built on this."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from zwijn_agents._odds import win_shares
from zwijn_agents._players.loading import AgentLike, load_player
from zwijn_agents._players.runner import Runner, check_actions
from zwijn_agents._seeds import Purpose, derive_seed
from zwijn_env import BatchEnv, GameConfig, IllegalActionError, InputError, Step, View, layout
from zwijn_env._internal import (
    Array,
    Renderer,
    Rendering,
    check_choice,
    illegal_action_message,
    make_config,
    warn_of_no_mode,
)
from zwijn_env.actions import DRAW

Opponents: TypeAlias = AgentLike | Sequence[AgentLike]
OnIllegal: TypeAlias = Literal["raise", "forfeit"]

LEARNER = 0  # as good as any seat, since the starter is random


class Seat:
    """Between calls, each game waits for the learner or is over. None restarts by itself."""

    def __init__(
        self,
        num_games: int,
        opponent: Opponents,
        on_illegal: OnIllegal,
        config: GameConfig | None,
        options: Mapping[str, Any],
    ) -> None:
        check_choice("on_illegal", on_illegal, ("raise", "forfeit"))
        self.config = make_config(config, options)
        self.batch = BatchEnv(num_games, copy=False, autoreset=False, config=self.config)
        self.moves = 0  # by any seat
        self.unpaid = np.zeros(num_games)  # the learner's rewards since its last step
        self.forfeited = np.zeros(num_games, bool)
        self._on_illegal = on_illegal
        self._step: Step | None = None

        others = self.config.num_players - 1
        self._opponents: list[Any] = (
            list(opponent) if isinstance(opponent, list | tuple) else [opponent]
        )
        if isinstance(opponent, list | tuple) and len(opponent) != others:
            raise InputError(
                f"opponent must be one agent, or a list of {others}, one for each other seat, "
                f"not of {len(opponent)}"
            )
        self._runners = [Runner(load_player(one, None, self.config)) for one in self._opponents]
        last = len(self._runners) - 1
        self._runner_by_seat = np.array([-1, *(min(index, last) for index in range(others))])

    @property
    def _now(self) -> Step:
        if self._step is None:
            raise RuntimeError("call reset() first")
        return self._step

    def reset(
        self,
        seed: int | None = None,
        *,
        seeds: Sequence[int] | None = None,
        positions: Sequence[Mapping[str, Any]] | None = None,
        where: Array | None = None,
    ) -> None:
        """Start matches as `BatchEnv.reset` does. A seed for all games also seeds the opponents."""
        self._step = self.batch.reset(seeds, seed=seed, positions=positions, where=where)
        first_seed = seed if seeds is None else seeds[0]
        if first_seed is not None and where is None:
            self.reseed_opponents(first_seed)
        games = np.arange(self.batch.num_games) if where is None else np.flatnonzero(where)
        self.unpaid[games], self.forfeited[games] = 0, False
        for runner in self._runners:
            runner.forget(games)
        self._let_opponents_move()

    def play(self, actions: Any, where: Array | None = None) -> tuple[Array, Array]:
        """The learner's move and the replies. Return its rewards, and which matches have ended.

        With a tiny `max_turns`, a match can end before the learner's first move. Its action is
        then ignored, and it is paid all the same.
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
            self._refuse(offenders, actions[offenders[0]])
        self._move(checked, moving & legal)
        self._let_opponents_move()
        rewards = np.where(stepping, self.unpaid, 0)
        self.unpaid[stepping] = 0
        return rewards, stepping & (self._now.done | self.forfeited)

    def observations(self) -> Array:
        """A new array: Stable-Baselines3 learns nonsense from one that is reused."""
        now = self._now
        return self.batch.observe(LEARNER) if now.done.any() else now.observation.copy()

    def masks(self) -> Array:
        """A finished match allows the draw alone, so that a masked policy can always sample."""
        masks, over = self._now.action_mask.copy(), self._now.done | self.forfeited
        if over.any():
            masks[over] = 0
            masks[over, DRAW] = 1
        return masks

    def facts(self) -> dict[str, Array]:
        """PettingZoo's infos for the learner, by game, and its share of the win."""
        now = self._now
        return {
            "score": now.scores[:, LEARNER].copy(),
            "round": layout.read(now.observation, "round")[:, 0],
            "forfeited": self.forfeited.astype(np.int64),
            "win": now.done * win_shares(now.scores)[:, LEARNER],
        }

    def render(
        self, game: int, renderer: Renderer, mode: str | None, seat: int | None, fps: float
    ) -> Rendering:
        """One game as `seat` sees it, or with every hand."""
        if mode is None:
            warn_of_no_mode()
            return None
        observer = seat or 0
        view = View.of(self.batch.observe(observer)[game])
        if seat is None:
            hands = dict(enumerate(self.batch.get_position(game)["hands"]))
        else:
            hands = {seat: view.hand}
        forfeiter = LEARNER if self.forfeited[game] else None
        return renderer.render(mode, view, observer, hands, forfeiter=forfeiter, fps=fps)

    def get_state(self) -> dict[str, Any]:
        """The games as JSON data, for a run's checkpoint."""
        positions = [self.batch.get_position(game) for game in range(self.batch.num_games)]
        return {"positions": positions, "unpaid": self.unpaid.tolist()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """A match that ended before the learner's first move is replaced by the next."""
        going_on = np.array([not position["over"] for position in state["positions"]])
        self.reset(positions=state["positions"], where=going_on)
        self.unpaid[going_on] = np.array(state["unpaid"])[going_on]

    def _move(self, actions: Array, where: Array) -> None:
        self._step = self.batch.step(actions, where)
        self.unpaid += self._step.rewards[:, LEARNER]
        self.moves += int(np.count_nonzero(where))

    def _opponents_waiting(self) -> Array:
        waiting: Array = (self._now.player != LEARNER) & ~self._now.done
        return waiting

    def _let_opponents_move(self) -> None:
        while (waiting := self._opponents_waiting()).any():
            actions = np.zeros(self.batch.num_games, np.int64)
            to_move = self._runner_by_seat[self._now.player]
            for index, runner in enumerate(self._runners):
                if len(games := np.flatnonzero(waiting & (to_move == index))):
                    actions[games] = runner.choose(self.batch, self._now, games)
            self._move(actions, waiting)

    def reseed_opponents(self, seed: int) -> None:
        for index, (given, runner) in enumerate(zip(self._opponents, self._runners, strict=True)):
            own_seed = derive_seed(seed, Purpose.AGENTS, index)
            if runner.player.can_reseed:
                runner.player.reseed(own_seed)
            elif isinstance(given, str | os.PathLike):
                runner.player = load_player(given, own_seed, self.config)

    def _refuse(self, games: Array, first_action: object) -> None:
        now = self._now
        view = View.of(now.observation[games[0]], now.action_mask[games[0]])
        message = illegal_action_message(first_action, view)
        if self.batch.num_games > 1:
            message = f"game {games[0]}: {message}"
        if self._on_illegal == "raise":
            raise IllegalActionError(message)
        more = f", and so are {len(games) - 1} more" if len(games) > 1 else ""
        warnings.warn(f"{message}. The match is forfeited{more}.", stacklevel=4)
        self.forfeited[games] = True
        rounds = layout.read(now.observation[games], "round")[:, 0]
        self.unpaid[games] += [self.config.forfeit_reward(scored) for scored in rounds.tolist()]
